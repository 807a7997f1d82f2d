from collections.abc import Callable, Sequence

import numpy as np

from treecore.boost.rows import Rows
from treecore.codes import Codes
from treecore.nodes import Nodes
from treecore.team import Team

def rule_of(nodes: Nodes, index: int) -> tuple: ...

class RemoteRows(Rows):
    def __init__(
        self,
        table: Codes,
        team: Team,
        part: Callable[[int], None],
        fetch: Callable[[int], Sequence[np.ndarray]],
    ) -> None: ...

class Replica:
    nodes: Nodes
    def __init__(self, rows: Rows) -> None: ...
    def plant(self) -> None: ...
    def split(self, parent: int, rule: tuple) -> None: ...
    def histograms(self, nodes: Sequence[int]) -> np.ndarray: ...
