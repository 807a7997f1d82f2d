import numpy as np

from treecore.linked.climb import Climber
from treecore.linked.evaluate import Evaluator

class Scatterer(Climber):
    def __init__(
        self, evaluator: Evaluator, processes: np.ndarray, tested: np.ndarray, typical: np.ndarray
    ) -> None: ...
    def scatter(self, count: int, seed: int) -> np.ndarray: ...

class Known:
    def __init__(self, columns: list[np.ndarray]) -> None: ...

class PoolClimber(Climber):
    def __init__(
        self,
        evaluator: Evaluator,
        processes: np.ndarray,
        tested: np.ndarray,
        typical: np.ndarray,
        effort: tuple[int, int, int],
        known: Known,
        reach: tuple[int, int, int, int],
    ) -> None: ...
