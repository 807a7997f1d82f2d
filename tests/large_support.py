"""A table with every kind of column, and a comparison of fitted models."""

import numpy as np
import pandas as pd

from treecore_py import storage

RISING = {"income": 1, "grade": -1}


def loans(n_rows=3000, seed=0):
    """Sorted by branch, so that most batches lack most levels. `late` has its only gaps near the end."""
    rng = np.random.default_rng(seed)
    grades = pd.CategoricalDtype(["c", "a", "b"], ordered=True)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)).astype(np.float32),
            "age": np.where(rng.random(n_rows) < 0.05, -7, rng.integers(18, 80, n_rows)),
            "late": pd.array(rng.integers(0, 5, n_rows), "Int64"),
            "branch": np.char.add("branch ", np.sort(rng.integers(0, 300, n_rows)).astype(str)),
            "city": rng.choice(["Oslo", "Lima ", "Lima", "n/a", None], n_rows),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n_rows), dtype=grades),
            "zip": rng.integers(0, 6, n_rows) * 1000,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
            "owner": rng.random(n_rows) < 0.4,
        }
    )
    X.loc[n_rows - 20 :, "late"] = pd.NA
    score = (
        X.income.fillna(1)
        - 0.6 * X.grade.cat.codes
        + (X.city == "Oslo")
        + (X.age == -7)
        + X.zip % 3000 / 2000
    )
    score += X.branch.str.endswith("7") + rng.normal(size=n_rows)
    return X, score.to_numpy(np.float64)


def assert_same_fit(model, expected):
    """Bit for bit, in everything that is saved."""
    assert model.model_.schema == expected.model_.schema
    np.testing.assert_array_equal(model.model_.trees.feature, expected.model_.trees.feature)
    np.testing.assert_array_equal(model.model_.trees.values, expected.model_.trees.values)
    assert storage.dumps(model) == storage.dumps(expected)
