"""Regression trees with a linear model in each leaf."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treecore_py as tc
from treecore_py import TreeRegressor


def linear_tree(**options):
    return TreeRegressor(linear_leaves=True, random_state=0, **options)


def test_a_plane_is_one_leaf_with_the_least_squares_slopes():
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(800, 4)) * [1, 1e-6, 1e6, 1], rng.uniform(0.1, 2, 800)
    y = X @ [2, 1e6, -3e-6, 0] + 5 + 0.1 * rng.normal(size=800)
    tree = linear_tree(one_standard_error=True).fit(X, y, w)
    design = np.column_stack([X / X.std(axis=0), np.ones(800)])
    fitted = design @ np.linalg.lstsq(design * np.sqrt(w)[:, None], y * np.sqrt(w), rcond=None)[0]
    assert tree.n_leaves_ == 1
    np.testing.assert_allclose(tree.predict(X), fitted, atol=5e-3)


def test_two_planes_with_gaps_codes_dates_and_categories(tmp_path):
    rng = np.random.default_rng(0)
    x, days, kind = rng.uniform(0, 4, 900), rng.integers(0, 300, 900), rng.choice(["a", "b"], 900)
    y = np.where(kind == "a", 30 + 2 * x, -x) + days / 100
    X = pd.DataFrame(
        {"x": x, "twin": x, "day": np.datetime64("2020-01-01") + days, "kind": kind, "none": 1.0}
    )
    X["noise"] = rng.choice([np.nan, -7, 0, 1, 2], 900)
    X["wild"] = rng.choice([np.inf, 0, 1e300], 900)
    linear_tree(missing_values=[-7]).fit(X, y + 0.01 * rng.normal(size=900)).save(tmp_path / "tree")
    tree = tc.load(tmp_path / "tree").pruned(2)
    np.testing.assert_allclose(tree.predict(X), y, atol=0.02)
    unknown = tree.predict(X.assign(x=np.nan, twin=-7.0))
    assert unknown[kind == "a"].mean() == pytest.approx(y[kind == "a"].mean(), abs=0.02)


def test_the_impurity_is_the_training_error_at_every_size():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((500, 3)) < 0.1, np.nan, rng.normal(size=(500, 3)))
    y = np.nansum(np.abs(X), axis=1) + 0.2 * rng.normal(size=500)
    tree = linear_tree(prune=None).fit(X, y)
    for size, impurity in zip(tree.pruning_path_["n_leaves"], tree.pruning_path_["impurity"], strict=True):
        assert np.mean((tree.pruned(size).predict(X) - y) ** 2) == pytest.approx(impurity)


def test_wide_sparse_tables_beat_constant_leaves():
    X = sparse.random(1200, 60, 0.5, "csr", random_state=0)
    y = (X @ (np.arange(60) >= 54)) + 0.05 * np.random.default_rng(0).normal(size=1200)
    linear = linear_tree(prune="holdout").fit(X[:900], y[:900])
    assert linear.score(X[900:], y[900:]) > 0.98 > TreeRegressor(cv=3).fit(X, y).pruned(30).score(X, y)


@pytest.mark.parametrize(
    ("options", "width", "reason"),
    [
        ({"monotone_constraints": [1]}, 1, "border"),
        ({"criterion": "poisson"}, 1, "squared"),
        ({}, 2, "single"),
    ],
)
def test_what_linear_leaves_cannot_do_is_refused(options, width, reason):
    with pytest.raises(ValueError, match=reason):
        linear_tree(**options).fit(np.arange(30)[:, None], np.ones((30, width)).squeeze())


def test_sparse_input_is_pruned_as_dense_input_is():
    X = sparse.random(500, 80, 0.2, "csr", random_state=0)
    X.data = np.where(X.data < 0.1, -7, X.data)
    y = X @ (np.arange(80) % 9 == 0) + np.random.default_rng(0).normal(size=500)
    packed, dense = (
        TreeRegressor(linear_leaves=True, missing_values=[-7], cv=3, random_state=0).fit(table, y)
        for table in (X, X.toarray())
    )
    np.testing.assert_allclose(packed.pruning_path_["loss"], dense.pruning_path_["loss"])


def test_either_instruction_set_gives_the_same_planes(portable):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(700, 9)), rng.lognormal(size=700)
    y = np.abs(X) @ rng.normal(size=9)
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = TreeRegressor(linear_leaves=True, prune=None).fit(X, y, weights).predict(X)
    portable()
    found = TreeRegressor(linear_leaves=True, prune=None).fit(X, y, weights).predict(X)
    np.testing.assert_array_equal(found, expected)
