"""What one fit needs to split on aggregates: ready-made columns, and a search for each thread."""

import hashlib
import math
from typing import Literal

import numpy as np

from treecore.linked.climb import STRATEGIES, Climber
from treecore.linked.evaluate import Evaluator
from treecore.linked.rules import FIRST_GAP, FUNCTIONS, OTHER
from treecore_py.data.encoded import Encoded
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.linkage import Linkage
from treecore_py.linked.plain import level_counts, processes

SEARCHES = (*STRATEGIES, "simple")
Role = Literal["tree", "forest", "boosting"]
EFFORT = [1, 16, 256]


class AggregateSearch(Climber):
    def rules(self) -> Aggregates:
        """The rules that were kept."""
        return Aggregates.of(self.records())


class AggregateKeys:
    """Made once for a fit, and shared by its threads."""

    def __init__(self, linkage: Linkage, encoded: Encoded, search: str | None, role: Role) -> None:
        if search is not None and search not in SEARCHES:
            raise ValueError(f"aggregate_search must be None or one of {SEARCHES}, not {search!r}")
        self.linkage, self.children, self.strategy, self.role = linkage, encoded.linked, search, role
        self.frequencies = self._count_codes()
        self.tested = np.flatnonzero(np.count_nonzero(self.frequencies, axis=1) > 1)
        self.processes = processes(linkage, np.flatnonzero(self.frequencies[:, :FIRST_GAP].any(axis=1)))
        self.typical = _typical_codes(self.frequencies)

    def columns(self) -> tuple[list[np.ndarray], np.ndarray, Aggregates]:
        """The aggregates that every node may split on, as columns, less those that are constant or repeated."""
        whole = self.processes[~(self.processes["functions"] == FUNCTIONS.index("share")).any(axis=1)]
        rules = Aggregates.of(np.concatenate([whole, level_counts(self.linkage, self.frequencies)]))
        found: dict[bytes, tuple[int, np.ndarray]] = {}
        for i, column in enumerate(rules.each_column(self.linkage, self.children)):
            if (column.view(np.int64) != column.view(np.int64)[0]).any():
                found.setdefault(hashlib.sha1(column.data, usedforsecurity=False).digest(), (i, column))
        rules = rules.take(np.array([i for i, _ in found.values()], np.intp))
        return [column for _, column in found.values()], rules.directions, rules

    def search(self) -> AggregateSearch | None:
        """A new search for one thread, or None if nodes need none."""
        if self.strategy == "simple":
            return None
        every = range(len(self.frequencies))
        evaluator = Evaluator(self.linkage.layout(), self.children, self.processes[:0], every, False)
        effort = (math.ceil(EFFORT[0] * math.sqrt(len(self.processes))), EFFORT[1], EFFORT[2])
        return AggregateSearch(
            evaluator, self.processes, self.tested, self.typical, self.strategy or "random", effort
        )

    def _count_codes(self) -> np.ndarray:
        """(columns, 256): how many child rows have each code. Ages have no codes, so each of theirs has one."""
        counts = np.zeros((len(self.linkage.owners), 256), np.int64)
        for j in range(len(counts)):
            link, place = self.linkage.locate(j)
            if link.columns[place] is link.age:
                counts[j, : len(link.cuts[place]) + 1] = 1
            else:
                counts[j] = self.children.field(j).frequencies
        return counts


def _typical_codes(frequencies: np.ndarray) -> np.ndarray:
    """256 codes for each column, in which a code's share is that of the root of its frequency."""
    weights = np.sqrt(frequencies)
    weights[:, OTHER] = 0
    marks = (np.arange(256) + 0.5) / 256
    return np.array([np.searchsorted(row, marks * row[-1]) for row in weights.cumsum(axis=1)], np.uint8)
