from typing import Any

from treecore.columns import Columns

class StoredCells(Columns):
    @staticmethod
    def of(table: Any) -> StoredCells: ...
