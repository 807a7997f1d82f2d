"""Boosting from Parquet files, and learning from a stream."""

import pandas as pd
import pyarrow.dataset as ds
import sklearn

import treecore_py as tc
from benchmarks.suite.datasets import generated


class Parquet:
    params = (16, 1024)
    param_names = ("working_memory",)

    def setup_cache(self) -> str:
        task = generated(500_000, 28)
        pd.DataFrame(task.X).add_prefix("c").assign(y=task.y).to_parquet("rows.parquet")
        return "rows.parquet"

    def time_fit(self, path: str, working_memory: int) -> None:
        with sklearn.config_context(working_memory=working_memory):
            tc.BoostingClassifier(20, n_jobs=1).fit(ds.dataset(path), "y")


class Stream:
    params = (5, 28)
    param_names = ("columns",)

    def setup(self, columns: int) -> None:
        self.task = generated(200_000, columns)

    def time_batches_of_1000(self, columns: int) -> None:
        tree, X, y = tc.StreamingTreeClassifier(), self.task.X, self.task.y
        for first in range(0, len(y), 1000):
            tree.partial_fit(X[first : first + 1000], y[first : first + 1000])
