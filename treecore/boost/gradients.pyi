import numpy as np

from treecore.team import Team
from treecore_py.boosting.grid import Grid

LOSSES: dict[str, int]

class Gradients:
    n_rows: int
    def __init__(
        self,
        loss: str,
        y: np.ndarray,
        weights: np.ndarray | None,
        scores: np.ndarray,
        slopes: np.ndarray,
        normalisers: np.ndarray | None,
        team: Team,
    ) -> None: ...
    def compute(self, output: int, settings: np.ndarray) -> tuple[float, float]: ...
    def quantise(self, grid: Grid, unit: float) -> tuple[int, int, int]: ...
