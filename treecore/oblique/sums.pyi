from treecore.columns import Columns
from treecore.keys import Keys
from treecore_py.model.trees import Lists, Sums

class SumKeys(Keys):
    def __init__(self, sums: Sums, columns: Columns, codes: Lists) -> None: ...
