from typing import Any

import numpy as np

class Neighbours:
    def __init__(self, members: Any) -> None: ...
    def leaf_means(self, values: np.ndarray) -> np.ndarray: ...
    def barycentres(
        self, leaves: np.ndarray, low: np.ndarray, scale: np.ndarray, shape: np.ndarray, out: np.ndarray
    ) -> None: ...
    def mixtures(
        self,
        leaves: np.ndarray,
        values: np.ndarray,
        ends: np.ndarray,
        index: np.ndarray,
        out_levels: np.ndarray,
        out_values: np.ndarray,
    ) -> None: ...
    def count_members(self, leaves: np.ndarray, most: int) -> np.ndarray: ...
