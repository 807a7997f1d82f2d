from treecore_py.growth.targets import RowStatistics

CRITERIA: dict[str, int]

class Members:
    def __init__(self, statistics: RowStatistics, capacity: int, centred: bool) -> None: ...
