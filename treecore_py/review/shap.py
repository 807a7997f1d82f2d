"""Exact SHAP values of a flat model, credited to the user's columns."""

from weakref import WeakKeyDictionary

import numpy as np

from treecore.review.flat import Flat
from treecore.review.shap import Shapley
from treecore_py.data.encoded import Encoded
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Sums, offsets
from treecore_py.review.reading import all_columns, reduced
from treecore_py.threads import check_stop, count_threads, map_threads, runs

LANES = 32  # the rows that the kernel takes at once
SERIAL_VISITS = 100_000  # rows times nodes below which a second thread costs more than it saves
VISITS_PER_CALL = 10_000_000  # small enough to share out evenly


class Explainer:
    """Threads may share it. `names` are the credited columns, and `expected` has one value for each score."""

    def __init__(self, model: Model) -> None:
        self.model = reduced(model)
        self.predictor = self.model.predictor
        self.flat = Flat(self.model.trees, self.predictor.codes)
        links = model.linkage.links if model.linkage else ()
        self.names = [*(column.name for column in all_columns(model)), *(link.name for link in links)]
        self.shares = _aggregate_shares(self.model, self.names)
        self.expected = self._expected()

    def values(self, table: Encoded, n_jobs: int | None) -> np.ndarray:
        """(rows, names, scores)."""
        values = np.empty((table.n_rows, len(self.names), len(self.expected)))
        for rows, block in table.blocks():
            self._fill(block, values[rows], n_jobs)
        if self.model.divisor != 1:
            values /= self.model.divisor
        if self.model.link == "sorted":
            _share_out_sorting(values, self.predictor.raw(table, n_jobs))
        return values

    def _fill(self, table: Encoded, out: np.ndarray, n_jobs: int | None) -> None:
        trees, columns = self.model.trees, table.columns()

        def work(rows: tuple[int, int]) -> None:
            sum_keys, aggregate_keys, _ = self.predictor.keys(table, columns)
            shapley = Shapley(
                self.flat,
                columns,
                sum_keys,
                aggregate_keys,
                trees.sums,
                self.shares,
                trees.slopes,
                *out.shape[1:],
            )
            shapley.explain(rows[0], out[slice(*rows)], check_stop)

        visits = table.n_rows * self.flat.n_nodes * self.flat.width
        n_threads = count_threads(n_jobs) if visits > SERIAL_VISITS else 1
        pieces = n_threads * (1 + visits // (VISITS_PER_CALL * n_threads))
        map_threads(work, runs(table.n_rows, LANES * (1 + table.n_rows // (LANES * pieces))), n_threads)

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


def _share_out_sorting(values: np.ndarray, raw: np.ndarray) -> None:
    """Where quantiles cross, what sorting moves each by goes to the columns in proportion to their values."""
    change = np.sort(raw, axis=1) - raw
    crossed = np.flatnonzero(change.any(axis=1))
    sizes = np.abs(values[crossed])
    sizes += ~sizes.any(axis=1, keepdims=True)
    values[crossed] += change[crossed, None] * sizes / sizes.sum(axis=1, keepdims=True)
