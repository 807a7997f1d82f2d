"""Generated tables of many shapes, each with a response for classifiers and one for regressors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from benchmarks.suite.datasets import generated

SIZES = {"200 rows": 200, "20,000 rows": 20_000, "200,000 rows": 200_000}
FORMS = {"NumPy": None, "pandas": pd.DataFrame, "polars": pl.DataFrame}
USUAL = [f"{size}, {form}" for size in SIZES for form in FORMS]
UNUSUAL = [
    "2,000 columns",
    "100 classes",
    "10,000 levels",
    "mostly gaps",
    "mostly zeros",
    "mostly zeros, sparse",
    "30,000 sparse columns",
    "heavy ties",
    "sorted rows",
]
SHAPES = USUAL + UNUSUAL


@dataclass
class Shaped:
    X: Any
    numbers: np.ndarray
    classes: int = 2

    @property
    def labels(self) -> np.ndarray:
        """The numbers, cut into classes of equal size."""
        return self.numbers.argsort().argsort() * self.classes // len(self.numbers)

    @property
    def coded(self) -> Any:
        """The table with categories as their codes, for peers that take none."""
        if not isinstance(self.X, pd.DataFrame):
            return self.X
        return self.X.assign(**{name: self.X[name].cat.codes for name in self.X.select_dtypes("category")})


def shaped(shape: str) -> Shaped:
    rng = np.random.default_rng(0)
    size, _, form = shape.rpartition(", ")
    if size in SIZES:
        task = generated(SIZES[size], 20, "regression")
        frame = FORMS[form]
        return Shaped(frame({f"c{j}": v for j, v in enumerate(task.X.T)}) if frame else task.X, task.y)
    if shape == "30,000 sparse columns":  # as words are: a few common, most rare
        cells = np.repeat(np.arange(10_000), 40), (30_000 ** rng.random(400_000)).astype(int)
        X = sparse.csr_matrix((rng.random(400_000), cells), shape=(10_000, 30_000))
        return Shaped(X, X @ rng.normal(size=30_000))
    rows, columns = {"2,000 columns": (2000, 2000), "100 classes": (5000, 20)}.get(shape, (40_000, 20))
    task = generated(rows, 400 if shape.startswith("mostly") else columns, "regression")
    X, score = task.X, task.y
    if shape == "10,000 levels":
        shop = rng.integers(10_000, size=rows)
        X = pd.DataFrame(X).add_prefix("c").assign(shop=pd.Categorical(shop))
        score = score + rng.normal(size=10_000)[shop]
    elif shape.startswith("mostly"):
        X[rng.random(X.shape) < 0.98] = 0
        score = X[:, :100].sum(axis=1) + 0.5 * rng.normal(size=rows)
        if shape == "mostly gaps":
            X[X == 0] = np.nan
        elif form == "sparse":
            X = sparse.csr_matrix(X)
    elif shape == "heavy ties":
        X = np.round(X / 2)
    elif shape == "sorted rows":
        X, score = X[score.argsort()], np.sort(score)
    return Shaped(X, score, 100 if shape == "100 classes" else 2)
