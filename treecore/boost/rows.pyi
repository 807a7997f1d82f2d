from treecore.codes import Codes
from treecore.team import Team

class Rows:
    n_bins: int
    def __init__(self, table: Codes, team: Team) -> None: ...
