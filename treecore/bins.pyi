import numpy as np

from treecore.columns import Columns
from treecore_py.model.trees import Lists

class Bins:
    size: int
    def __init__(self, columns: np.ndarray, n_levels: np.ndarray, edges: Lists, codes: Lists) -> None: ...
    def code_runs(self, axes: np.ndarray, start: np.ndarray, values: np.ndarray) -> np.ndarray: ...
    def write(
        self,
        columns: Columns,
        start: int,
        stop: int,
        axes: np.ndarray,
        by_row: np.ndarray | None,
        by_column: np.ndarray | None,
        to: int,
    ) -> None: ...
