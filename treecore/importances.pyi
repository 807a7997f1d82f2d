import numpy as np

from treecore_py.model.trees import Trees

def gain_shares(trees: Trees, n_columns: int) -> np.ndarray: ...
