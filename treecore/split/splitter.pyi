from collections.abc import Iterable

import numpy as np

from treecore.codes import Codes
from treecore.keys import Judge, KeySearch
from treecore.nodes import Nodes
from treecore.split.finder import Finder
from treecore.team import Team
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
    def pair(self, twin: Splitter | None, team: Team | None) -> None: ...
    def plant(self, start: np.ndarray, seeds: np.ndarray) -> tuple[int, int]: ...
    def split(self, first: int, last: int) -> tuple[int, int]: ...
    def lend(self, other: Splitter, parents: Iterable[int]) -> None: ...
    def resume(self) -> tuple[int, int]: ...
    def graft(self, other: Splitter) -> None: ...
    def clear(self) -> None: ...
    def add(self, n_rows: int, values: np.ndarray, scores: np.ndarray) -> None: ...
