import numpy as np

from treecore_py.model.trees import Lists, Trees

class Flat:
    n_trees: int
    n_nodes: int
    n_columns: int
    n_sums: int
    n_keys: int
    width: int
    depth: int
    def __init__(self, trees: Trees, codes: Lists) -> None: ...
    def reach(self) -> np.ndarray: ...
    def sends_left(self, nodes: np.ndarray, keys: np.ndarray) -> np.ndarray: ...
