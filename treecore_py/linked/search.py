"""What one fit needs to split on aggregates: ready-made columns, and a search for each thread."""

import math
from typing import Any, NamedTuple

import numpy as np

from treecore.linked.climb import STRATEGIES, Climber
from treecore.linked.evaluate import Evaluator
from treecore.linked.pool import Known, PoolClimber, Scatterer
from treecore.linked.rules import FIRST_GAP, FUNCTIONS, OTHER
from treecore_py.data.encoded import Encoded
from treecore_py.growth.predictors import Inputs
from treecore_py.growth.targets import Target
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.columns import each_column, useful_columns
from treecore_py.linked.linkage import Linkage
from treecore_py.linked.plain import level_counts, processes
from treecore_py.linked.scouting import scout

SEARCHES = (*STRATEGIES, "simple")
POOL_RULES = 3000
POOL_CELLS = 1 << 24  # or half as many as the child tables have, if that is more
FEWEST_POOL_RULES = 100
POOL_FUNCTIONS = ("sum", "min", "max", "mean")
POOL_COUNTS = 0.2  # the share of the pool that counts rows
P = dict(k=1, r=1, e=(2, 12, 256))
SEED = 0  # of the pool, which the nodes then draw from with their own seeds


class Effort(NamedTuple):
    climbs: int
    steps: int
    sample: int  # rows


class Rules:
    records: Any

    def rules(self) -> Aggregates:
        """The rules that were kept."""
        return Aggregates.of(self.records())


class ClimbingSearch(Climber, Rules):
    pass


class PoolSearch(PoolClimber, Rules):
    pass


class AggregateKeys:
    """Made once for a fit, and shared by its threads. `role` is "tree", "forest" or "boosting".

    Nothing but `scout` looks at the target outside a node, so out-of-bag and cross-validated scores are fair.
    """

    def __init__(
        self, linkage: Linkage, encoded: Encoded, search: str | None, role: str, n_threads: int = 1
    ) -> None:
        if search is not None and search not in SEARCHES:
            raise ValueError(f"aggregate_search must be None or one of {SEARCHES}, not {search!r}")
        self.linkage, self.children, self.n_threads = linkage, encoded.linked, n_threads
        self.strategy, self.role = search, role
        frequencies = self._count_codes()
        self.tested = np.flatnonzero(np.count_nonzero(frequencies, axis=1) > 1)
        self.processes = processes(linkage, np.flatnonzero(frequencies[:, :FIRST_GAP].any(axis=1)))
        self.typical = _typical_codes(frequencies)
        whole = self.processes[self._innermost() != FUNCTIONS.index("share")]
        plain = Aggregates.of(np.concatenate([whole, level_counts(linkage, frequencies)]))
        self.computed, self.values = self._compute(plain, np.float64)
        self.pool, self.known = self._draw_pool() if search is None else (Aggregates(), Known([]))

    def columns(self) -> tuple[list[np.ndarray], np.ndarray, Aggregates]:
        """The aggregates that are split on like ordinary columns: their values, directions and rules."""
        return self.values, self.computed.directions, self.computed

    def search(self) -> ClimbingSearch | PoolSearch | None:
        """A new search for one thread, or None if nodes need none."""
        if self.strategy == "simple" or self.role == "boosting" or not len(self.tested):
            return None
        alone = self.role == "tree"  # a single tree has no others to make up for what its nodes miss
        if self.strategy is not None:
            climbs = math.ceil(math.sqrt(len(self.processes)) * (3 if alone else 1))
            effort = Effort(min(climbs, len(self.processes)), 32 if alone else 16, 512 if alone else 128)
            return ClimbingSearch(
                self._evaluator, self.processes, self.tested, self.typical, self.strategy, effort
            )
        if not len(self.pool):
            return None
        effort = Effort(6, 64, 1024) if alone else Effort(*P["e"])
        draws = (len(self.pool), 4) if alone else (math.ceil(P["k"] * math.sqrt(len(self.pool))), P["r"])
        return PoolSearch(
            self._evaluator, self.pool.records, self.tested, self.typical, effort, self.known, draws
        )

    def scout(self, inputs: Inputs, target: Target, seed: int) -> None:
        """Add the conditional aggregates of a small forest to `columns`, for boosting, whose nodes do not search."""
        role, self.role = self.role, "forest"
        found = Aggregates() if self.search() is None else scout(inputs, target, self, seed, self.n_threads)
        self.role, self.pool, self.known = role, Aggregates(), Known([])
        found, values = self._compute(found, np.float64)
        self.computed, self.values = Aggregates.join([self.computed, found]), self.values + values

    @property
    def _evaluator(self) -> Evaluator:
        return Evaluator(
            self.linkage.layout(), self.children, self.processes[:0], range(len(self.typical)), False
        )

    def _compute(self, rules: Aggregates, dtype: Any) -> tuple[Aggregates, list[np.ndarray]]:
        return useful_columns(rules, each_column(rules, self.linkage, self.children, self.n_threads), dtype)

    def _innermost(self) -> np.ndarray:
        """The function of each process that reads child rows, not a nested aggregate."""
        depths = np.array([len(self.linkage.path(table)) - 1 for table in range(len(self.linkage.links))])
        return self.processes["functions"][np.arange(len(self.processes)), depths[self.processes["table"]]]

    def _draw_pool(self) -> tuple[Aggregates, Known]:
        cells = sum(self.children.size(table) for table in self.linkage.owners.tolist())
        count = min(POOL_RULES, max(FEWEST_POOL_RULES, max(POOL_CELLS, cells // 2) // len(self.children)))
        counts = self.processes[self.processes["column"] < 0]
        summaries = self.processes[np.isin(self._innermost(), list(map(FUNCTIONS.index, POOL_FUNCTIONS)))]
        n_counts = round(POOL_COUNTS * count) if len(summaries) else count
        drawn = [
            Scatterer(self._evaluator, kinds, self.tested, self.typical).scatter(size, SEED)
            for kinds, size in ((counts, n_counts), (summaries, count - n_counts))
        ]
        pool, values = self._compute(Aggregates.of(np.concatenate(drawn)).distinct()[0], np.float32)
        return pool, Known(values)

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
