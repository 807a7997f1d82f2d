import numpy as np

def count_pairs(
    ranks: np.ndarray, start: int, stop: int, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def count_sparse_pairs(
    target: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    ranks: np.ndarray,
    signs: np.ndarray,
    start: int,
    stop: int,
    others: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]: ...
