"""Every public call of each plain estimator, on tables of many shapes and through each kind of input."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import treecore_py as tc
from benchmarks.suite.datasets import generated

SIZES = {"200 rows": 200, "20,000 rows": 20_000, "200,000 rows": 200_000}
SHAPES = [
    *(f"{size}, {form}" for size in SIZES for form in ("NumPy", "pandas", "polars")),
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
ESTIMATORS = ["boosting", "forest", "tree"]
ROUNDS, TREES = 30, 6


def shaped(shape: str) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    size, _, form = shape.rpartition(", ")
    if size in SIZES:
        task = generated(SIZES[size], 20)
        frames = {"NumPy": np.asarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}
        return frames[form](
            task.X if form == "NumPy" else {f"c{j}": v for j, v in enumerate(task.X.T)}
        ), task.y
    if shape == "30,000 sparse columns":  # as words are: a few common, most rare
        cells = np.repeat(np.arange(10_000), 40), (30_000 ** rng.random(400_000)).astype(int)
        X = sparse.csr_matrix((rng.random(400_000), cells), shape=(10_000, 30_000))
        return X, (X @ rng.normal(size=30_000) > 0).astype(int)
    rows, columns = {"2,000 columns": (2000, 2000), "100 classes": (5000, 20)}.get(shape, (40_000, 20))
    task = generated(rows, 400 if shape.startswith("mostly") else columns, "regression")
    X, score = task.X, task.y
    if shape == "100 classes":
        return X, score.argsort().argsort() * 100 // rows
    if shape == "10,000 levels":
        shop = rng.integers(10_000, size=rows)
        X = pd.DataFrame(X).add_prefix("c").assign(shop=pd.Categorical(shop))
        score = score + rng.normal(size=10_000)[shop]
    elif shape.startswith("mostly"):
        X[rng.random(X.shape) < 0.98] = 0
        score = X[:, :100].sum(axis=1) + 0.5 * rng.normal(size=rows)
        X = (
            np.where(X == 0, np.nan, X)
            if "gaps" in shape
            else sparse.csr_matrix(X)
            if form == "sparse"
            else X
        )
    elif shape == "heavy ties":
        X = np.round(X / 2)
    elif shape == "sorted rows":
        X, score = X[score.argsort()], np.sort(score)
    return X, (score > np.median(score)).astype(int)


def build(estimator: str, threads: int) -> Any:
    if estimator == "tree":
        return tc.TreeClassifier(prune=None, n_jobs=threads)
    kind, size = (tc.BoostingClassifier, ROUNDS) if estimator == "boosting" else (tc.ForestClassifier, TREES)
    return kind(size, n_jobs=threads, random_state=0)


def calls(model: Any, X: Any, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    """The calls that a peer with scikit-learn's interface has too. `model` is fitted."""
    saved = pickle.dumps(model)
    return {
        "fit": lambda: model.fit(X, y),
        "predict": lambda: model.predict_proba(X),
        "apply": lambda: model.apply(X) if hasattr(model, "apply") else model.predict(X, pred_leaf=True),
        "importances": lambda: model.feature_importances_,
        "save": lambda: pickle.dumps(model),
        "load": lambda: pickle.loads(saved),
    }


class Shapes:
    params = (SHAPES, ESTIMATORS)
    param_names = ("shape", "estimator")
    repeat, warmup_time = (1, 3, 2.0), 0

    def setup(self, shape: str, estimator: str) -> None:
        self.X, y = shaped(shape)
        self.model = build(estimator, 2).fit(self.X, y)
        self.calls = calls(self.model, self.X, y)

    def time_fit(self, *_) -> None:
        self.calls["fit"]()

    def peakmem_fit(self, *_) -> None:
        self.calls["fit"]()

    def time_predict(self, *_) -> None:
        self.calls["predict"]()

    def time_apply(self, *_) -> None:
        self.calls["apply"]()

    def time_importances(self, *_) -> None:
        self.calls["importances"]()

    def time_save_and_load(self, *_) -> None:
        self.calls["save"]()
        self.calls["load"]()

    def time_shap(self, *_) -> None:
        self.model.shap_values(self.X[:20])

    def time_text(self, *_) -> None:
        self.model.to_text()


def time_import() -> None:
    subprocess.run([sys.executable, "-c", "import treecore_py"], check=True)
