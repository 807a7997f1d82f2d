from treecore.codes import Codes
from treecore_py.growth.limits import Limits
from treecore_py.growth.targets import RowStatistics

class Finder:
    def __init__(self, table: Codes, statistics: RowStatistics, limits: Limits, capacity: int) -> None: ...
