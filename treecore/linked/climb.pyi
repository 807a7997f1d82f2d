import numpy as np

from treecore.keys import KeySearch
from treecore.linked.evaluate import Evaluator
from treecore.linked.rules import RULE as RULE

STRATEGIES: tuple[str, ...]

class Climber(KeySearch):
    def __init__(
        self,
        evaluator: Evaluator,
        processes: np.ndarray,
        tested: np.ndarray,
        typical: np.ndarray,
        strategy: str,
        effort: tuple[int, int, int],
    ) -> None: ...
    def records(self) -> np.ndarray: ...
