from treecore.split.criteria import Criterion
from treecore.split.members import Members

class Medians(Criterion):
    def __init__(self, members: Members, capacity: int) -> None: ...
