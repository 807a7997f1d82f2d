"""Boosting from Parquet files, and learning from a stream."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import sklearn

import treecore_py as tc
from benchmarks.suite.datasets import generated
from benchmarks.suite.shapes import shaped

DENSE_SHAPES = [
    "200 rows, pandas",
    "200,000 rows, pandas",
    "2,000 columns",
    "100 classes",
    "10,000 levels",
    "mostly gaps",
]


def write_shape(shape: str, folder: Path) -> list[str]:
    """Four files whose column `y` holds the classes. Those that are there already are kept."""
    paths = [folder / f"{shape} {part}.parquet" for part in range(4)]
    if not paths[-1].exists():
        table = shaped(shape)
        frame = pd.DataFrame(table.X).rename(columns=str).assign(y=table.labels)
        for path, rows in zip(paths, np.array_split(frame.index, len(paths)), strict=True):
            frame.loc[rows].to_parquet(path, index=False)
    return list(map(str, paths))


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


class ParquetShapes:
    params = (DENSE_SHAPES,)
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        self.dataset = ds.dataset(write_shape(shape, Path()))  # asv runs in a folder of its own
        self.model = tc.BoostingClassifier(5, n_jobs=1).fit(self.dataset, "y")

    def time_fit(self, shape: str) -> None:
        self.model.fit(self.dataset, "y")

    def time_predict(self, shape: str) -> None:
        self.model.predict_proba(self.dataset)


class Stream:
    params = (5, 28)
    param_names = ("columns",)

    def setup(self, columns: int) -> None:
        self.task = generated(200_000, columns)

    def time_batches_of_1000(self, columns: int) -> None:
        tree, X, y = tc.StreamingTreeClassifier(), self.task.X, self.task.y
        for first in range(0, len(y), 1000):
            tree.partial_fit(X[first : first + 1000], y[first : first + 1000])
