from typing import Any

import numpy as np

class Neighbours:
    def __init__(self, members: Any) -> None: ...
    def barycentres(
        self, leaves: np.ndarray, low: np.ndarray, scale: np.ndarray, shape: np.ndarray
    ) -> np.ndarray: ...
    def mixtures(
        self, leaves: np.ndarray, values: np.ndarray, ends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
