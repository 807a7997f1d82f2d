import numpy as np

from treecore.columns import Columns

FOUND: np.dtype

def unusual_cells(
    columns: Columns, start: int, stop: int, chosen: np.ndarray, usual: np.ndarray
) -> np.ndarray: ...

class ThinCodes:
    columns: np.ndarray
    def __init__(
        self,
        n_rows: int,
        columns: np.ndarray,
        usual: np.ndarray,
        start: np.ndarray,
        rows: np.ndarray,
        codes: np.ndarray,
        fewest: int,
    ) -> None: ...
