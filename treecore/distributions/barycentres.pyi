import numpy as np

from treecore.distributions.pieces import Reader

def barycentres(
    reader: Reader, start: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]: ...

class Merger: ...
