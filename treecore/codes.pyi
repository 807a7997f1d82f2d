from typing import Any

import numpy as np

from treecore.bins import Bins

class Codes:
    n_rows: int
    n_columns: int
    def __init__(
        self,
        bins: Bins,
        narrow: np.ndarray,
        by_row: np.ndarray,
        by_column: np.ndarray | None,
        wide: np.ndarray,
        directions: np.ndarray,
        exact: bool,
    ) -> None: ...
    @staticmethod
    def of_sparse(
        bins: Bins, by_column: Any, zero_code: np.ndarray, directions: np.ndarray, exact: bool
    ) -> Codes: ...
