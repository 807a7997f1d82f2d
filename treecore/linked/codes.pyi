from collections.abc import Sequence

import numpy as np

def code_values(
    values: np.ndarray, cuts: np.ndarray, missing_codes: Sequence[float], category: bool
) -> tuple[np.ndarray, np.ndarray]: ...
