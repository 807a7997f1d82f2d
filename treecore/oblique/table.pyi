from typing import Any

import numpy as np

class Table:
    n_rows: int
    n_columns: int
    def __init__(self, data: Any, absent: np.ndarray | None = None) -> None: ...
