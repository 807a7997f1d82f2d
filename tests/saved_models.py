"""Small fitted models that, between them, use every part of the model format."""

from functools import cache

import numpy as np
import polars as pl

import treecore_py as tc

GRADES = ["low", "mid", "high"]


def loans(n_rows=120):
    """A frame with every family of column, and a score that depends on each."""
    rng = np.random.default_rng(0)
    income, debt = rng.normal(size=(2, n_rows))
    city, grade, day = rng.integers(0, [[5], [3], [900]], (3, n_rows))
    score = income - debt + city % 2 + grade / 2 + day / 900
    columns = {
        'income, "net"': np.where(rng.random(n_rows) < 0.1, np.nan, income),
        "debt": np.where(rng.random(n_rows) < 0.1, -7, debt),
        "city": np.array(["Köln", "東京", "a'b", "[c]", "d"])[city],
        "grade": pl.Series(np.array(GRADES)[grade], dtype=pl.Enum(GRADES)),
        "opened": day.astype("M8[D]"),
    }
    return pl.DataFrame(columns), score


@cache
def fitted_models():
    """By name: an estimator, and rows for it."""
    X, score = loans()
    grades = np.array(GRADES)[np.digitize(score, [0.5, 2])]
    shared = {"missing_values": [-7], "max_depth": 3, "random_state": 0, "n_jobs": 1}
    few = {**shared, "n_estimators": 3}
    ordinal = {"monotone_constraints": {"debt": -1, "grade": 1}, "class_order": GRADES}
    costs = np.abs(np.subtract.outer(range(3), range(3)))
    fits = {
        "forest": (tc.ForestRegressor(**few), X, score),
        "forest of classes": (tc.ForestClassifier(**few), X, grades),
        "ordinal forest": (tc.ForestClassifier(**few, **ordinal, cost_matrix=costs), X, grades),
    }
    return {name: (estimator.fit(rows, y), rows) for name, (estimator, rows, y) in fits.items()}
