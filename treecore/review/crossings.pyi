from collections.abc import Callable

import numpy as np

from treecore_py.review.proof.space import Space

class Crossings:
    def __init__(
        self,
        space: Space,
        directions: np.ndarray,
        lows: np.ndarray,
        highs: np.ndarray,
        expired: Callable[[], bool],
    ) -> None: ...
    def find(self, tree: int, most: int) -> np.ndarray: ...
