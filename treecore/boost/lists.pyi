import numpy as np

from treecore.codes import Codes
from treecore.nodes import Nodes
from treecore.team import Team

SPARE_ROWS: int

class RowLists:
    def __init__(
        self,
        table: Codes,
        weights: np.ndarray | None,
        room: np.ndarray,
        positions: np.ndarray | None,
        team: Team,
    ) -> None: ...
    def start(self, root: int, seed: int, fraction: float) -> None: ...
    def learning_spans(self) -> np.ndarray: ...
    def add(self, nodes: Nodes, values: np.ndarray, scores: np.ndarray) -> None: ...
