"""Fitting and predicting on linked tables."""

import numpy as np

import treecore_py as tc
from benchmarks.suite.linked_sets import ledger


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


class LinkedPredict:
    def setup(self):
        task = ledger(2_000, 100_000)
        self.X, self.one = task.relational(), task.subset(np.arange(1)).relational()
        self.model = tc.BoostingClassifier(100, random_state=0, n_jobs=1).fit(self.X, task.y)

    def time_all_rows(self):
        self.model.predict_proba(self.X)

    def time_one_row(self):
        self.model.predict_proba(self.one)
