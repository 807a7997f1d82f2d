import numpy as np

from treecore.columns import Columns
from treecore.keys import Keys
from treecore_py.model.trees import Lists, Trees

class Walker:
    depth: float
    n_used: int
    def __init__(self, trees: Trees, codes: Lists, n_levels: np.ndarray) -> None: ...
    def run(
        self,
        columns: Columns,
        start: int,
        stop: int,
        first_tree: int,
        last_tree: int,
        out: np.ndarray,
        sums: Keys | None = None,
        aggregates: Keys | None = None,
        slopes: Keys | None = None,
    ) -> None: ...
