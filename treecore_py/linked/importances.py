"""Which aggregates, columns and tables a model's gain came from."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.linkage import Linkage
from treecore_py.linked.source import full_name
from treecore_py.model.importances import gain_shares
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE, Trees

MAIN = "main table"
Credits = Iterator[tuple[str, float]]


def by_gain(trees: Trees) -> tuple[Aggregates, np.ndarray]:
    """The distinct aggregates in use, best first, and the share of all gain that each has."""
    nodes = np.flatnonzero(trees.kind == AGGREGATE)
    rules, positions = (trees.aggregates or Aggregates()).take(trees.feature[nodes]).distinct()
    shares = np.bincount(positions, trees.gain[nodes], len(rules)) / (trees.gain.sum(dtype=np.float64) or 1.0)
    order = np.argsort(-shares, kind="stable")
    return rules.take(order), shares[order]


def importances(model: Model, by: str) -> dict[str, float]:
    if by not in GROUPINGS:
        raise ValueError(f"by must be one of {tuple(GROUPINGS)}, not {by!r}")
    totals: Counter[str] = Counter()
    own = zip(model.schema.names, gain_shares(model.trees, len(model.schema.columns)).tolist(), strict=True)
    main = [(MAIN if by == "table" else name, share) for name, share in own]
    for name, share in (*main, *GROUPINGS[by](*by_gain(model.trees), model.linkage)):
        totals[name] += share  # type: ignore[assignment]
    return dict((+totals).most_common())


def _by_aggregate(rules: Aggregates, shares: np.ndarray, linkage: Linkage) -> Credits:
    return ((str(rules.view(i, linkage)), share) for i, share in enumerate(shares.tolist()))


def _by_family(rules: Aggregates, shares: np.ndarray, linkage: Linkage) -> Credits:
    families, positions = rules.families().distinct()
    return _by_aggregate(families, np.bincount(positions, shares, len(families)), linkage)


def _by_table(rules: Aggregates, shares: np.ndarray, linkage: Linkage) -> Credits:
    totals = np.bincount(rules.records["table"], shares, len(linkage.links))
    return zip((link.name for link in linkage.links), totals.tolist(), strict=True)


def _by_column(rules: Aggregates, shares: np.ndarray, linkage: Linkage) -> Credits:
    """The columns that an aggregate reads share its gain equally. A plain count's goes to its table."""
    columns = rules.columns()
    read = columns >= 0
    sizes = read.sum(axis=1)
    totals = np.bincount(columns[read], np.repeat(shares / np.maximum(sizes, 1), sizes), len(linkage.owners))
    names = [full_name(link.name, column.name) for link in linkage.links for column in link.columns]
    yield from zip(names, totals.tolist(), strict=True)
    yield from _by_table(rules, shares * (sizes == 0), linkage)


GROUPINGS: dict[str, Callable[[Aggregates, np.ndarray, Linkage], Credits]] = {
    "aggregate": _by_aggregate,
    "family": _by_family,
    "column": _by_column,
    "table": _by_table,
}
