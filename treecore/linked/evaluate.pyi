from collections.abc import Iterable
from typing import Any

import numpy as np

from treecore.keys import Keys
from treecore.linked.layout import Layout

class Evaluator(Keys):
    def __init__(
        self,
        layout: Layout,
        children: Any,
        records: np.ndarray,
        columns: Iterable[int],
        reuse: bool,
    ) -> None: ...

def stops_before(time: np.ndarray, first: np.ndarray, stop: np.ndarray, cutoff: np.ndarray) -> None: ...
