from treecore.thin import ThinCodes

class Stored:
    def __init__(self, thin: ThinCodes, n_rows: int, share: float) -> None: ...
