"""Fitting single trees."""

import treecore_py as tc
from benchmarks.suite.datasets import generated


class Trees:
    params = ([1_000, 30_000], ["unpruned", "absolute", "pruned", "monotone", "linear"])
    param_names = ("rows", "tree")

    def setup(self, rows: int, tree: str) -> None:
        self.task = generated(rows, 10, "regression")
        options = {
            "unpruned": {"prune": None},
            "absolute": {"prune": None, "criterion": "absolute_error"},
            "pruned": {},
            "monotone": {"monotone_constraints": self.task.directions},
            "linear": {"linear_leaves": True},
        }
        self.tree = tc.TreeRegressor(n_jobs=1, random_state=0, **options[tree])

    def time_fit(self, rows: int, tree: str) -> None:
        self.tree.fit(self.task.X, self.task.y)
