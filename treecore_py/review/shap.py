"""Exact SHAP values of a flat model, credited to the user's columns."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from treecore.review.flat import Flat
from treecore.review.shap import Shapley
from treecore_py.data.encoded import Encoded
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed, take_columns
from treecore_py.model.trees import LEAF, Sums, offsets
from treecore_py.review.reading import linked_columns, links_of, with_one_share
from treecore_py.threads import check_stop, count_threads, map_threads, runs

LANES = 32  # the rows that the kernel takes at once
SERIAL_VISITS = 100_000  # rows times nodes below which a second thread costs more than it saves
VISITS_PER_CALL = 10_000_000  # small enough to share out evenly


class Explainer:
    """Threads may share it. `model` has only the columns in use, and `expected` one value for each score.

    `names` are the columns that can get credit, and `places` their positions among all `width` of them.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.columns = narrowed(with_one_share(model), slice(1))  # a table needs a column
        self.predictor = self.model.predictor
        self.flat = Flat(self.model.trees, self.predictor.codes)
        self.names = credited_names(self.model)
        self.width = len(model.directions) + len(self.names) - len(self.columns)
        self.places = np.append(self.columns, np.arange(len(model.directions), self.width))
        self.shares = _aggregate_shares(self.model, self.names)
        self.expected = self._expected()

    def values(self, table: Encoded, n_jobs: int | None) -> np.ndarray:
        """(rows, width, scores)."""
        values = np.zeros((table.n_rows, self.width, len(self.expected)))
        for rows, block in self.blocks(table):
            self.fill(block, values[rows], self.places, n_jobs)
        return values

    def blocks(self, table: Encoded) -> Iterator[tuple[slice, Encoded]]:
        """Runs of rows, with the columns of `model`."""
        if table.sparse:
            return take_columns(table, self.columns).blocks()
        return ((rows, take_columns(block, self.columns)) for rows, block in table.blocks())

    def fill(self, block: Encoded, out: np.ndarray, places: np.ndarray, n_jobs: int | None) -> None:
        """Write the values of one of `blocks` to `out[:, places]`."""
        model, columns = self.model, block.columns()

        def work(rows: tuple[int, int]) -> None:
            sum_keys, aggregate_keys, _ = self.predictor.keys(block, columns)
            shapley = Shapley(self.flat, model, columns, sum_keys, aggregate_keys, self.shares, places)
            shapley.explain(rows[0], out[slice(*rows)], check_stop)

        visits = block.n_rows * self.flat.n_nodes * self.flat.width
        if visits <= SERIAL_VISITS:
            work((0, block.n_rows))
        else:
            n_threads = count_threads(n_jobs)
            pieces = n_threads * (1 + visits // (VISITS_PER_CALL * n_threads))
            map_threads(work, runs(block.n_rows, LANES * (1 + block.n_rows // (LANES * pieces))), n_threads)
        if model.link == "sorted":
            out[:, places] = _with_sorting(out[:, places], self.predictor.raw(block, n_jobs))

    def _expected(self) -> np.ndarray:
        trees, total = self.model.trees, self.model.baseline.copy()
        values = trees.values
        if trees.slopes is not None:
            owner = np.repeat(np.arange(len(values)), np.diff(trees.slopes.start))
            values = (
                values + np.bincount(owner, trees.slopes.weight * trees.slopes.fill, len(values))[:, None]
            )
        leaves = np.flatnonzero(trees.kind == LEAF)
        reach, output = self.flat.reach()[leaves], np.repeat(trees.output, np.diff(trees.start))[leaves]
        for k in range(values.shape[1]):
            total += np.bincount(output + k, reach * values[trees.feature[leaves], k], len(total))
        return total / self.model.divisor


_explainers: WeakKeyDictionary[Model, Explainer] = WeakKeyDictionary()


def explainer_of(model: Model) -> Explainer:
    """Built once for each model, and dropped with it."""
    if model not in _explainers:
        _explainers[model] = Explainer(model)
    return _explainers[model]


def credited_names(model: Model) -> list[str]:
    """The main table's columns, those of linked tables, and the linked tables themselves."""
    linked = [column.name for column in linked_columns(model)]
    return [*model.schema.names, *linked, *(link.name for link in links_of(model))]


def _aggregate_shares(model: Model, names: list[str]) -> Sums:
    """Equal shares for the columns that an aggregate reads; its table's own, if it only counts rows."""
    place = {name: j for j, name in enumerate(names)}
    credited = []
    for i in range(len(model.trees.aggregates or ())):
        steps = model.trees.aggregates.view(i, model.linkage).steps()
        read = {
            place[f"{step.link.name}.{column.name}"]
            for step in steps
            for column in (step.column, *(test.column for test in step.conditions))
            if column is not None
        }
        credited.append(sorted(read) or [place[steps[-1].link.name]])
    sizes = np.array([len(columns) for columns in credited], np.int64)
    column = np.array([j for columns in credited for j in columns], np.int32)
    return Sums(offsets(sizes), column, 1 / np.repeat(sizes, sizes), np.zeros(len(column)))


def _with_sorting(values: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Where quantiles cross, what sorting moves each by goes to the columns in proportion to their values."""
    change = np.sort(raw, axis=1) - raw
    crossed = np.flatnonzero(change.any(axis=1))
    sizes = np.abs(values[crossed])
    sizes += ~sizes.any(axis=1, keepdims=True)
    values[crossed] += change[crossed, None] * sizes / sizes.sum(axis=1, keepdims=True)
    return values
