"""The aggregates that a fit may choose from."""

import numpy as np

from treecore.linked.evaluate import Evaluator
from treecore.linked.pool import Known, Scatterer
from treecore.linked.rules import FIRST_GAP, OTHER, RULE
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.children import Children
from treecore_py.linked.columns import prepare_fields, useful_columns
from treecore_py.linked.linkage import Linkage
from treecore_py.linked.plain import BY_KIND, level_counts, processes, with_function

POOL_RULES = (100, 3000)  # fewest and most
POOL_CELLS = 1 << 24  # or half as many as the child tables have, if that is more
# Each part's share of the pool, and its functions. Sums are drawn twice as often as the others.
POOL_PARTS = ((0.2, ("count", "share")), (0.8, ("sum", "sum", "mean", "min", "max")))
POOL_SEED = 0  # nodes draw from the pool with their own seeds


class Space:
    """`processes` are the rules with no conditions. Conditions look for `typical` codes in `tested`."""

    def __init__(self, linkage: Linkage, children: Children, n_threads: int) -> None:
        self.linkage, self.children, self.n_threads = linkage, children, n_threads
        self.frequencies = self._count_codes()
        self.processes = processes(linkage, np.flatnonzero(self.frequencies[:, :FIRST_GAP].any(axis=1)))
        self.tested = np.flatnonzero(np.count_nonzero(self.frequencies, axis=1) > 1)
        self.typical = _typical_codes(self.frequencies)
        sizes = [runs.stop - runs.first for runs in children.tables]
        self.rows_seen = sum(own.sum() / max(1, np.count_nonzero(own)) for own in sizes)  # by a usual parent

    def evaluator(self) -> Evaluator:
        """Of any rule, for one thread."""
        every = range(len(self.frequencies))
        return Evaluator(self.linkage.layout(), self.children, self.processes[:0], every, every, False)

    def compute(self, rules: Aggregates) -> tuple[Aggregates, list[np.ndarray]]:
        """Those of `rules` that say something new, and their columns."""
        return useful_columns(rules, self.linkage, self.children, self.n_threads)

    def plain(self) -> Aggregates:
        """Where two give the same column, the more familiar comes first."""
        whole = with_function(self.processes, self.linkage, "count", *BY_KIND["number"])
        return Aggregates.of(np.concatenate([whole, level_counts(self.linkage, self.frequencies)]))

    def pool(self) -> tuple[Aggregates, Known]:
        """Rules with random conditions, and their values."""
        cells = sum(self.children.tables[table].n_rows for table in self.linkage.owners.tolist())
        size = np.clip(max(POOL_CELLS, cells // 2) // len(self.children), *POOL_RULES)
        parts = [(share, with_function(self.processes, self.linkage, *names)) for share, names in POOL_PARTS]
        parts = [(share, kinds) for share, kinds in parts if len(kinds)]
        unit = size / sum(share for share, _ in parts)
        drawn = [
            Scatterer(self.evaluator(), kinds, self.tested, self.typical).scatter(
                int(share * unit), POOL_SEED
            )
            for share, kinds in parts
        ]
        # Sorted, so that a node's draws, one from each equal run, cover every table, column and function.
        ordered = np.unique(np.concatenate(drawn).view(f"V{RULE.itemsize}"))
        rules, values = self.compute(Aggregates.of(ordered))
        return rules, Known(values)

    def _count_codes(self) -> np.ndarray:
        """(columns, 256): how many child rows have each code. Every bin of an age counts once."""
        counts = np.zeros((len(self.linkage.owners), 256), np.int64)
        prepare_fields(self.linkage, self.children, [], range(len(counts)), self.n_threads)
        for j in range(len(counts)):
            link, place = self.linkage.locate(j)
            if link.columns[place] is link.age:
                counts[j, : len(link.cuts[place]) + 1] = 1
            else:
                counts[j] = self.children.field(j).coded()[1]
        return counts


def _typical_codes(frequencies: np.ndarray) -> np.ndarray:
    """256 codes for each column, in which a code's share is that of the root of its frequency."""
    weights = np.sqrt(frequencies)
    weights[:, OTHER] = 0
    marks = (np.arange(256) + 0.5) / 256
    return np.array([np.searchsorted(row, marks * row[-1]) for row in weights.cumsum(axis=1)], np.uint8)
