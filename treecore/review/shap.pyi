from collections.abc import Callable
from typing import final

import numpy as np

from treecore.columns import Columns
from treecore.keys import Keys
from treecore.review.flat import Flat
from treecore_py.model.model import Model
from treecore_py.model.trees import Sums

def quadrature(points: int) -> np.ndarray: ...

@final
class Shapley:
    def __init__(
        self,
        flat: Flat,
        model: Model,
        columns: Columns,
        sum_keys: Keys | None,
        aggregate_keys: Keys | None,
        shares: Sums,
        places: np.ndarray,
    ) -> None: ...
    def explain(self, first: int, out: np.ndarray, check_stop: Callable[[], None]) -> None: ...
