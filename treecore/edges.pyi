import numpy as np

from treecore.columns import Columns
from treecore_py.model.trees import Lists

def gather(columns: Columns, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray: ...
def find_edges(
    columns: np.ndarray,
    start: np.ndarray,
    values: np.ndarray,
    zeros: np.ndarray,
    max_bins: np.ndarray,
    rows_per_bin: int,
    codes: Lists,
    exact: bool,
) -> tuple[np.ndarray, np.ndarray]: ...
