"""Fitting and predicting on linked tables."""

import treecore_py as tc
from benchmarks.suite.calls import EveryCall, build
from benchmarks.suite.linked_sets import ledger
from benchmarks.suite.linked_shapes import SHAPES, first_parent, shaped

ESTIMATORS = ["BoostingClassifier", "ForestClassifier", "TreeClassifier"]


class LinkedFit:
    params = (None, "simple", "random", "global", "rrhcca")
    param_names = ("aggregate_search",)

    def setup(self, search):
        self.task = ledger(2_000, 100_000)
        self.forest = tc.ForestClassifier(10, aggregate_search=search, random_state=0, n_jobs=1)

    def time_forest(self, search):
        self.forest.fit(self.task.relational(), self.task.y)

    def peakmem_forest(self, search):
        self.forest.fit(self.task.relational(), self.task.y)


class Linked(EveryCall):
    params = (SHAPES, ESTIMATORS)

    def prepare(self, shape: str, estimator: str):
        table = shaped(shape)
        self.model, self.X, self.one = build(estimator, 2), table.X, first_parent(table.X)
        return self.model, table.X, table.labels

    def time_relational(self, *_):
        tc.Relational(self.X.main, self.X.tables, time=self.X.time)

    def time_top_aggregates(self, *_):
        self.model.top_aggregates(self.X)

    def time_one_parent(self, *_):
        self.model.predict_proba(self.one)
