import numpy as np

from treecore.bins import Bins
from treecore.columns import Columns
from treecore_py.model.trees import Trees

class BlockPredictor:
    def __init__(
        self, trees: Trees, n_columns: int, bins: Bins, axis_of: np.ndarray, bin_of: np.ndarray
    ) -> None: ...
    def run(self, columns: Columns, start: int, stop: int, out: np.ndarray) -> None: ...
