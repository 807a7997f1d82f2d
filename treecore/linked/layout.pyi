from typing import Any

import numpy as np

KINDS: tuple[str, ...]

class Layout:
    def __init__(self, parent: Any, depth: Any, owner: Any, kind: Any, direction: Any, cuts: Any) -> None: ...
    def directed(self, records: np.ndarray) -> np.ndarray: ...
    def first_fault(self, records: np.ndarray, n_gaps: np.ndarray) -> str | None: ...
