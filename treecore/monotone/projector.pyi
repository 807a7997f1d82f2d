import numpy as np
from numpy.typing import ArrayLike

from treecore.nodes import Nodes

class Projector:
    def __init__(
        self, n_codes: ArrayLike, n_levels: ArrayLike, exact_leaves: int = ..., by_rank: bool = ...
    ) -> None: ...
    def project(
        self, nodes: Nodes, roots: np.ndarray, values: np.ndarray, weights: np.ndarray | None
    ) -> None: ...
