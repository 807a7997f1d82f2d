import numpy as np

from treecore.codes import Codes
from treecore.keys import Judge, KeySearch
from treecore.nodes import Nodes
from treecore.split.finder import Finder
from treecore_py.growth.limits import Limits
from treecore_py.growth.targets import RowStatistics

class NodeJudge(Judge):
    def __init__(self, whole: Finder, part: Finder, capacity: int) -> None: ...

class Splitter:
    nodes: Nodes
    def __init__(
        self,
        table: Codes,
        statistics: RowStatistics,
        limits: Limits,
        rows: np.ndarray,
        weights: np.ndarray,
        capacity: int,
        sums: KeySearch | None = None,
        aggregates: KeySearch | None = None,
    ) -> None: ...
    def plant(self, start: np.ndarray, seeds: np.ndarray) -> tuple[int, int]: ...
    def split(self, first: int, last: int) -> tuple[int, int]: ...
