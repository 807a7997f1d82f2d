"""When growth stops, and how much of the table a node may look at."""

import math
from dataclasses import dataclass
from numbers import Integral

UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Limits:
    max_depth: int = UNLIMITED
    max_leaf_nodes: int = UNLIMITED
    min_samples_leaf: int = 1  # distinct rows, whatever their weights
    min_weight_fraction: float = 0.0  # of the root's weight, in each leaf
    max_features: int = UNLIMITED
    max_thresholds: int = 0  # drawn per key and node; 0 tries them all
    l2: float = 0.0
    # In a node with more rows than this, a split with a direction competes at a gain smaller in proportion.
    # Such a split orders everything below it, which costs a deep tree more the higher up it stands.
    undiscounted_rows: float = math.inf


def share_of(total: int, given: int | float | str | None) -> int:
    """A count that was given as itself, as a fraction of `total`, as "sqrt" or "log2", or as None for all."""
    if given is None:
        return total
    if isinstance(given, str):
        return max(1, int(math.sqrt(total) if given == "sqrt" else math.log2(max(total, 1))))
    return min(int(given), UNLIMITED) if isinstance(given, Integral) else max(1, int(given * total))


def read_limits(
    max_depth: int | None, max_leaf_nodes: int | None, min_samples_leaf: int | float, n_rows: int
) -> Limits:
    """From the parameters of the same names. A fraction of the rows is rounded up."""
    fewest = (
        min_samples_leaf if isinstance(min_samples_leaf, Integral) else math.ceil(min_samples_leaf * n_rows)
    )
    return Limits(
        share_of(UNLIMITED, max_depth), share_of(UNLIMITED, max_leaf_nodes), share_of(UNLIMITED, fewest)
    )
