import numpy as np

def count_pairs(
    ranks: np.ndarray, start: int, stop: int, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
