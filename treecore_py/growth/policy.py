"""The order in which nodes are split. Every kind of tree, on rows kept anywhere, grows through here."""

from heapq import heappop, heappush
from typing import Protocol

from treecore.nodes import Nodes
from treecore_py.growth.limits import UNLIMITED
from treecore_py.threads import check_stop

CACHED_ROWS = 16_384


class Splits(Protocol):
    """Holds rows, and searches every node that it makes for its best split."""

    nodes: Nodes

    def split(self, first: int, last: int) -> tuple[int, int]:
        """Split those of the nodes `first:last` that can be, and return the range of their children."""


def grow(
    splitter: Splits, roots: tuple[int, int], max_leaf_nodes: int, cached_rows: int = CACHED_ROWS
) -> None:
    if max_leaf_nodes == UNLIMITED:
        grow_by_level(splitter, roots, cached_rows)
    else:
        for root in range(*roots):
            grow_best_first(splitter, root, max_leaf_nodes)


def grow_by_level(splitter: Splits, roots: tuple[int, int], cached_rows: int) -> None:
    """Split until nothing can be. A frontier too large for the cache is finished one half at a time."""
    frontiers = [roots]
    while frontiers:
        first, last = frontiers.pop()
        rows = splitter.nodes.rows_to_split(first, last)
        if rows > cached_rows and last - first > 1:
            middle = (first + last) // 2
            frontiers += [(middle, last), (first, middle)]
        elif rows:
            check_stop()
            frontiers.append(splitter.split(first, last))


def grow_best_first(splitter: Splits, root: int, max_leaf_nodes: int) -> None:
    """Split the leaf with the highest gain, and of two equal ones the older, until there are enough."""
    gain = splitter.nodes.gain
    leaves = [(-gain(root), root)]
    while len(leaves) < max_leaf_nodes and leaves[0][0] <= 0:
        check_stop()
        _, node = heappop(leaves)
        left, _ = splitter.split(node, node + 1)
        heappush(leaves, (-gain(left), left))
        heappush(leaves, (-gain(left + 1), left + 1))
