import numpy as np

from treecore.bins import Bins
from treecore.thin import ThinCodes

class Codes:
    n_rows: int
    n_columns: int
    n_narrow: int
    n_dense: int
    def __init__(
        self,
        bins: Bins,
        narrow: np.ndarray,
        by_row: np.ndarray,
        by_column: np.ndarray | None,
        wide: np.ndarray,
        words: np.ndarray,
        thin: ThinCodes | None,
        directions: np.ndarray,
        exact: bool,
    ) -> None: ...
