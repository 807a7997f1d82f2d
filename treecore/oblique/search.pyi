from typing import Any

import numpy as np

from treecore.keys import KeySearch
from treecore.oblique.table import Table

class SumSearch(KeySearch):
    def __init__(self, table: Table, directions: np.ndarray, settings: dict[str, Any]) -> None: ...
    def kept(self) -> list[np.ndarray]: ...
    def absorb(self, other: SumSearch) -> int: ...
