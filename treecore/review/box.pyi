from collections.abc import Iterable

from treecore_py.review.proof.space import Space

class Box:
    def __init__(self, space: Space) -> None: ...
    def after(self, splits: Iterable[tuple[int, bool]]) -> dict[int, tuple[float, float, int, list[int]]]: ...
