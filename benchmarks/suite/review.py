"""SHAP values, proofs of monotonicity, conversion and the data check."""

from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import treecore_py as tc
from benchmarks.suite.shapes import UNUSUAL, shaped

SHAPES = ["200 rows, NumPy", "20,000 rows, pandas", "20,000 rows, polars", "200,000 rows, NumPy", *UNUSUAL]
MODELS = {
    "boosting": tc.BoostingClassifier(30),
    "forest": tc.ForestClassifier(3),
    "tree": tc.TreeClassifier(prune=None),
    "oblique": tc.ForestClassifier(2, oblique=True),
    "distributions": tc.DistributionForest(3),
}


def rows_to_explain(model: Any) -> int:
    """From 32 for large models to 200."""
    return min(200, max(32, 500_000 // model.n_leaves_))


class OnShapes:
    """Each of MODELS, with two constraints, on each shape. Only subclasses have anything to time."""

    params = (SHAPES, list(MODELS))
    param_names = ("shape", "model")
    repeat, warmup_time = (1, 3, 2.0), 0

    def setup(self, shape: str, name: str) -> None:
        table, model = shaped(shape), clone(MODELS[name])
        model.set_params(monotone_constraints={0: +1, 1: -1}, random_state=0)
        y = table.labels
        if not is_classifier(model):
            y = tc.Distributions.from_intervals(table.numbers, table.numbers + 1)
        self.model, self.X = model.fit(table.X, y).set_params(n_jobs=1), table.X


class Review(OnShapes):
    def time_shap_values(self, *_) -> None:
        self.model.shap_values(self.X[: rows_to_explain(self.model)])

    def time_one_reason_code(self, *_) -> None:
        self.model.reason_codes(self.X[:1])

    def time_proof(self, *_) -> None:
        tc.verify_monotone(self.model)

    def time_counterexample(self, *_) -> None:
        tc.verify_monotone(self.model, {1: +1})


class Tables:
    params = SHAPES
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        self.table = shaped(shape)

    def time_data_check(self, _: str) -> None:
        tc.check_monotone_data(self.table.X, self.table.labels, max_pairs=1e8, n_jobs=1)


class Convert:
    params = (["20,000 rows, NumPy", "2,000 columns", "100 classes"], ["boosting", "forest"])
    param_names = ("shape", "model")

    def setup(self, shape: str, name: str) -> None:
        table = shaped(shape)
        model = (
            HistGradientBoostingClassifier(max_iter=10) if name == "boosting" else RandomForestClassifier(6)
        )
        self.original = model.set_params(random_state=0).fit(table.X, table.labels)

    def time_convert(self, *_) -> None:
        tc.convert(self.original)
