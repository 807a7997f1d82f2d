import numpy as np

from treecore.keys import Keys

class Columns(Keys):
    n_rows: int
    n_columns: int
    def __init__(self, data: np.ndarray | list[np.ndarray], n_rows: int) -> None: ...
