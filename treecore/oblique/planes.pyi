import numpy as np

from treecore.keys import Keys

class Moments:
    def __init__(self, values: np.ndarray) -> None: ...
    def of(
        self, start: np.ndarray, count: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...

def own_keys(keys: Keys, rules: np.ndarray, rows: np.ndarray) -> np.ndarray: ...
