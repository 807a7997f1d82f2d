from collections.abc import Iterable
from typing import Any

import numpy as np

from treecore.keys import Keys
from treecore.linked.layout import Layout

SPARE_TIMES: int

class Evaluator(Keys):
    def __init__(
        self,
        layout: Layout,
        children: Any,
        records: np.ndarray,
        valued: Iterable[int],
        tested: Iterable[int],
        reuse: bool,
    ) -> None: ...
    def columns(self, first: int, last: int, start: int, stop: int) -> np.ndarray: ...

def stops_before(time: np.ndarray, first: np.ndarray, stop: np.ndarray, cutoff: np.ndarray) -> None: ...
