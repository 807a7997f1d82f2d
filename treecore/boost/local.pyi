from treecore.boost.gradients import Gradients
from treecore.boost.lists import RowLists
from treecore.boost.rows import Rows
from treecore.codes import Codes

class LocalRows(Rows):
    def __init__(self, table: Codes, lists: RowLists, gradients: Gradients) -> None: ...
