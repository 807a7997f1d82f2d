import numpy as np

def run_losses(
    start: np.ndarray,
    count: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    centres: np.ndarray,
    criterion: str,
) -> np.ndarray: ...
def sum_upwards(child: np.ndarray, by_node: np.ndarray) -> None: ...
def merge_up(child: np.ndarray, weight: np.ndarray, means: np.ndarray, squares: np.ndarray) -> None: ...
