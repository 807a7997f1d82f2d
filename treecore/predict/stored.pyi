from typing import Any

from treecore.columns import Columns

class StoredCells(Columns):
    @staticmethod
    def of(table: Any) -> StoredCells: ...

class Masks:
    def __init__(self, cells: StoredCells, n_used: int, start: int, stop: int) -> None: ...
