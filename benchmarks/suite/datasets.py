"""Generated tables, and the public data sets in the folder that TREECORE_DATA names."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss


@dataclass
class Task:
    name: str
    kind: str  # regression, binary, ordinal or multiclass
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    directions: list[int]  # one per column


def generated(rows: int, columns: int, kind: str = "binary", seed: int = 0) -> Task:
    """Normal columns. The response rises with two of them, falls with two, and bends with up to 16 more."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    score = X[:, 0] - np.tanh(2 * X[:, 1]) + np.maximum(X[:, 2], 0) * (X[:, 4] > 0) - 0.5 * X[:, 3]
    for j in range(4, min(columns, 20) - 1):
        score += (np.sin(2 * X[:, j]) + 0.5 * X[:, j] * X[:, j + 1]) * 3 / j
    score += 0.6 * rng.logistic(size=rows)
    classes = {"regression": 0, "binary": 2}.get(kind, 5)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score) if classes else score
    return Task(f"{rows:,} x {columns}", kind, X, y, [1, -1, 1, -1] + [0] * (columns - 4))


def folder(*parts: str) -> Path:
    if "TREECORE_DATA" not in os.environ:
        raise NotImplementedError("set TREECORE_DATA to the folder of public data sets")  # asv skips on this
    return Path(os.environ["TREECORE_DATA"], *parts)


def meta(group: str, name: str) -> dict:
    return json.loads(folder(group, name, "meta.json").read_text())


def table(group: str, name: str, part: str = "data") -> pd.DataFrame:
    return pd.read_parquet(folder(group, name, f"{part}.parquet"))


def names(group: str, *kinds: str) -> list[str]:
    found = sorted(path.name for path in folder(group).iterdir())
    return [name for name in found if not kinds or meta(group, name)["task"] in kinds]


def public(group: str, name: str) -> Task:
    """A single-table set, with its text as categoricals so that every peer takes it."""
    about, X = meta(group, name), table(group, name)
    y = X.pop(about["target"]).to_numpy()
    X = X.astype({column: "category" for column in X if not pd.api.types.is_numeric_dtype(X[column])})
    return Task(name, about["task"], X, y, [about["monotone"].get(column, 0) for column in X])


def train_and_test(table: str, test_rows: int = 100_000) -> tuple[Task, Task]:
    """The flights, or a generated table such as "2000x10"; a final r means regression, and m five classes."""
    if table == "flights":
        task = public("large", "flights")
        order = np.random.default_rng(0).permutation(len(task.y))
        parts = [np.sort(rows) for rows in np.split(order, [len(order) * 4 // 5])]
        return tuple(replace(task, X=task.X.iloc[rows], y=task.y[rows]) for rows in parts)
    kind = {"r": "regression", "m": "multiclass"}.get(table[-1], "binary")
    rows, columns = map(int, table.rstrip("rm").split("x"))
    task, name = generated(rows + test_rows, columns, kind), f"{rows:,} x {columns}, {kind}"
    return tuple(
        replace(task, name=name, X=task.X[at], y=task.y[at]) for at in (slice(rows), slice(rows, None))
    )


def scorer(model: Any) -> Callable:
    return getattr(model, "predict_proba", model.predict)


def held_out_loss(model: Any, test: Task) -> float:
    """Log loss, or mean squared error."""
    scores = scorer(model)(test.X)
    return float(np.mean((scores - test.y) ** 2) if test.kind == "regression" else log_loss(test.y, scores))
