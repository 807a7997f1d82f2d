from treecore.split.members import Members

class Criterion:
    def __init__(self, members: Members, min_count: float, few_levels: int) -> None: ...
