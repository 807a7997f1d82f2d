from typing import final

import numpy as np

from treecore.codes import Codes
from treecore.columns import Columns
from treecore.nodes import Nodes
from treecore_py.growth.targets import RowStatistics
from treecore_py.stream.state import Rules

@final
class Learner:
    def __init__(
        self,
        table: Codes,
        statistics: RowStatistics,
        rules: Rules,
        nodes: Nodes,
        histograms: np.ndarray,
        totals: np.ndarray,
    ) -> None: ...
    def learn(self, columns: Columns, labels: np.ndarray, weights: np.ndarray, row: int) -> int: ...
