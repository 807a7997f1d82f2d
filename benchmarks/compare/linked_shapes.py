"""Every call on linked tables of many shapes, beside group-bys in polars and then LightGBM or scikit-learn.

python -m benchmarks.compare.linked_shapes [--shapes ...] [--estimators ...] [--search simple]
"""

import argparse
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.compare.shapes import peer, ratios
from benchmarks.suite.calls import CALLS, build
from benchmarks.suite.linked import ESTIMATORS
from benchmarks.suite.linked_shapes import SHAPES, first_parent, shaped

THREADS = 2
COUNTED_LEVELS = 32


def as_polars(frame: Any) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)


class GroupBys:
    """`model` on the count of rows and of each common level, and five functions of each number and of age."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: tc.Relational, y: np.ndarray) -> Self:
        self.levels: dict[str, list[Any]] = {}
        self.model.fit(self.features(X), y)
        return self

    def predict_proba(self, X: tc.Relational) -> np.ndarray:
        return self.model.predict_proba(self.features(X))

    def predict(self, X: tc.Relational) -> np.ndarray:
        return self.model.predict(self.features(X))

    def apply(self, X: tc.Relational) -> np.ndarray:
        leaves = getattr(self.model, "apply", None) or partial(self.model.predict, pred_leaf=True)
        return leaves(self.features(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.model.feature_importances_

    def features(self, X: tc.Relational) -> np.ndarray:
        main = self._widened(X, None, as_polars(X.main)).drop("id", X.time or "id")
        return main.collect().cast(pl.Float32).to_numpy()

    def _widened(self, X: tc.Relational, name: str | None, frame: pl.DataFrame) -> pl.LazyFrame:
        """A table with the aggregates of its children."""
        wide = frame.lazy()
        for child, table in X.tables.items():
            if table.parent != name:
                continue
            data = as_polars(table.data)
            rows = self._widened(X, child, data)
            if table.time:
                rows = rows.join(frame.lazy().select("id", X.time), left_on=table.key, right_on="id")
                age = (pl.col(X.time) - pl.col(table.time)).dt.total_seconds()
                rows = rows.filter(pl.col(table.time) < pl.col(X.time)).with_columns(age=age)
            numbers = cs.numeric() - cs.by_name(table.key, "payment", require_all=False)
            wanted = [getattr(numbers, f)().name.suffix(f) for f in ("mean", "min", "max", "std", "sum")]
            for column in data.select(cs.categorical() | cs.enum()):
                if column.name not in self.levels:
                    self.levels[column.name] = list(column.value_counts(sort=True)[:COUNTED_LEVELS, 0])
                tests = {f"{column.name} {v}": pl.col(column.name) == v for v in self.levels[column.name]}
                rows = rows.with_columns(**tests)
                wanted.append(pl.col(list(tests)).sum())
            groups = rows.group_by(table.key).agg(pl.len(), *wanted)
            wide = wide.join(
                groups, left_on=table.parent_key, right_on=table.key, how="left", maintain_order="left"
            )
        return wide


def compare(shape: str, estimator: str, search: str | None) -> None:
    table, new = shaped(shape), shaped(shape, seed=1)
    ours = build(estimator, THREADS).set_params(aggregate_search=search)
    theirs = GroupBys(peer(estimator, THREADS))
    cells = ratios((ours, table.X, table.labels), (theirs, table.X, table.labels))
    one = first_parent(table.X)
    for own, other in [
        (partial(ours.top_aggregates, table.X), partial(theirs.features, table.X)),
        (partial(ours.predict_proba, one), partial(theirs.predict_proba, one)),
    ]:
        times, _ = race({"ours": own, "peer": other}, 0.02)
        cells.append(f"{times['peer'] / times['ours']:.2g}")
    scores = [np.mean(model.predict_proba(new.X).argmax(axis=1) == new.labels) for model in (ours, theirs)]
    row([shape, estimator, *cells, "{:.1%} / {:.1%}".format(*scores)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", default=SHAPES)
    parser.add_argument("--estimators", nargs="*", default=ESTIMATORS)
    parser.add_argument("--search", help="treecore's aggregate_search")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    header("tables", "estimator", "our fit, s", *CALLS, "top_aggregates", "one parent", "accuracy")
    for estimator in given.estimators:
        for shape in given.shapes:
            compare(shape, estimator, given.search)
