import numpy as np

from treecore.columns import Columns
from treecore_py.model.trees import Lists

def gather(columns: Columns, rows: np.ndarray, chosen: np.ndarray, codes: Lists) -> np.ndarray: ...
def find_edges(values: np.ndarray, max_bins: int, exact: bool, more_zeros: int = 0) -> np.ndarray: ...
