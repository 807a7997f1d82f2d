"""Oblique splits, and the data check."""

import treecore_py as tc
from benchmarks.suite.datasets import generated

MODELS = {
    "mmt": (tc.MonotoneTreeClassifier, {"prune": None}),
    "forest": (tc.ForestClassifier, {"n_estimators": 10}),
    "boosting": (tc.BoostingClassifier, {"n_estimators": 20}),
}


class Oblique:
    params = ([1_000, 30_000], list(MODELS))
    param_names = ("rows", "model")

    def setup(self, rows: int, model: str) -> None:
        self.task = generated(rows, 20, "ordinal")
        estimator, size = MODELS[model]
        shared = {"monotone_constraints": self.task.directions, "n_jobs": 1, "random_state": 0}
        self.model = estimator(oblique=True, **shared, **size).fit(self.task.X, self.task.y)

    def time_fit(self, rows: int, model: str) -> None:
        self.model.fit(self.task.X, self.task.y)

    def time_predict(self, rows: int, model: str) -> None:
        self.model.predict(self.task.X)


class DataCheck:
    params = (10_000, 300_000)
    param_names = ("rows",)

    def setup(self, rows: int) -> None:
        self.task = generated(rows, 10, "ordinal")

    def time_check(self, rows: int) -> None:
        tc.check_monotone_data(self.task.X, self.task.y, n_jobs=1)

    def peakmem_check(self, rows: int) -> None:
        self.time_check(rows)
