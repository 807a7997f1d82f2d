"""The order in which nodes are split. Every kind of tree, on rows kept anywhere, grows through here."""

from collections.abc import Callable
from heapq import heappop, heappush
from threading import Lock
from typing import Protocol

import numpy as np

from treecore.nodes import Nodes
from treecore.split.splitter import Splitter
from treecore_py.growth.limits import UNLIMITED
from treecore_py.threads import check_stop, map_threads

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


def grow_top(splitter: Splits, roots: tuple[int, int], most_rows: int) -> list[np.ndarray]:
    """Split the nodes of over `most_rows` rows. Returns those left to split, in batches of about as many."""
    waiting, stems, sizes = list(range(*roots)), [], []
    while waiting:
        node = waiting.pop()
        rows = splitter.nodes.rows_to_split(node, node + 1)
        if rows > most_rows:
            check_stop()
            waiting += range(*splitter.split(node, node + 1))
        elif rows:
            stems.append(node)
            sizes.append(rows)
    return np.split(stems, np.flatnonzero(np.diff(np.cumsum(sizes) // most_rows)) + 1)


def grow_branches(
    splitter: Splitter,
    batches: list[np.ndarray],
    new_splitter: Callable[[], Splitter],
    cached_rows: int,
    n_threads: int,
) -> None:
    """Finish each batch of nodes in a splitter of its own. Only the nodes' numbers depend on the threads."""
    lock = Lock()

    def finish(stems: np.ndarray) -> None:
        own = new_splitter()
        with lock:
            splitter.lend(own, stems)
        grow_by_level(own, own.resume(), cached_rows)
        with lock:
            splitter.graft(own)

    map_threads(finish, batches, n_threads)
