from typing import Any

import numpy as np

from treecore.nodes import Nodes

def flatten(nodes: Nodes, roots: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]: ...
