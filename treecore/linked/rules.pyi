import numpy as np

DEEPEST: int
FIRST_GAP: int
OTHER: int
FUNCTIONS: tuple[str, ...]
TESTS: tuple[str, ...]
CONDITION: np.dtype
RULE: np.dtype

def first_equal(records: np.ndarray) -> np.ndarray: ...
