"""Columns of nearly all zeros or gaps are stored apart. The model must be the one that plain bytes give."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treecore_py as tc
from support import every_kind, outputs
from treecore_py.growth.thin import Thin


def mostly_empty(n_rows=900, filler=0.0):
    """Three ordinary columns, an empty one, and 66 with 2% of their cells filled, the last with levels."""
    rng = np.random.default_rng(0)
    shape = (n_rows, 70)
    values = np.where(rng.random(shape) < 0.4, rng.choice([-1, 2, 0, np.nan], shape), rng.normal(size=shape))
    values[:, -1] = rng.integers(1, 5, n_rows)
    X = np.where(rng.random(shape) < 0.02, values, filler)
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = rng.normal(size=n_rows), rng.integers(3, size=n_rows), filler, 0
    X[::2, 3] = np.nan
    score = (
        0.3 * X[:, 0] + 2 * np.nansum(X[:, 4:30], axis=1) + 3 * (X[:, -1] % 2 == 1) + rng.normal(size=n_rows)
    )
    return X, score


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a fit with thin columns, checking that it found some, and again without."""

    def run(fit):
        found, find = [], Thin.find
        monkeypatch.setattr(Thin, "find", lambda *given: found.append(find(*given)) or found[-1])
        thin = fit()
        assert len(found[0].columns) > 30
        monkeypatch.setattr(Thin, "find", lambda *_: None)
        return thin, fit()

    return run


@every_kind()
@pytest.mark.parametrize(
    ("form", "filler", "codes"),
    [
        (sparse.csr_array, 0, None),
        (sparse.csr_array, 0, [0]),
        (np.asarray, 0, [2]),
        (pd.DataFrame, np.nan, None),
    ],
)
def test_the_model_is_that_of_plain_bytes(kind, form, filler, codes, both_ways):
    X, score = mostly_empty(filler=filler)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    options = {"missing_values": codes, "categorical_features": [1, 69], "max_leaf_nodes": 12}
    thin, plain = both_ways(lambda: kind.fit(form(X), score, weights, **options))
    np.testing.assert_allclose(outputs(thin, form(X)), outputs(plain, X), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples_leaf": 4},
        {"max_features": 1.0, "max_bins": None},
        {"max_thresholds": 2},
        {"monotone_constraints": [0] * 4 + [1, -1] * 33},
    ],
)
def test_full_trees_are_those_of_plain_bytes(options, both_ways):
    X, score = mostly_empty()
    thin, plain = both_ways(lambda: tc.ForestRegressor(4, random_state=0, **options).fit(X, score))
    np.testing.assert_array_equal(thin.apply(X), plain.apply(X))


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("filler", [0, np.nan])
def test_boosting_gives_the_same_bits(n_jobs, filler, both_ways):
    X, score = mostly_empty(12_000, filler)
    held_out = {"X_val": sparse.csr_array(X[:500]), "y_val": score[:500]}
    options = {"max_leaf_nodes": 900, "min_samples_leaf": 3, "subsample": 0.8, "max_features": 0.6}
    model = tc.BoostingRegressor(3, n_jobs=n_jobs, random_state=0, **options)
    thin, plain = both_ways(lambda: (model.fit(X, score, **held_out).predict(X), model.validation_loss_))
    for own, other in zip(thin, plain, strict=True):
        np.testing.assert_array_equal(own, other)


@pytest.mark.parametrize("estimator", [tc.BoostingRegressor(3), tc.ForestRegressor(2, min_samples_leaf=20)])
def test_no_column_has_enough_cells_for_a_leaf(estimator):
    X, y = sparse.eye_array(300, format="csr"), np.arange(300.0)
    assert np.ptp(estimator.fit(X, y).predict(X)) == 0


@pytest.mark.parametrize("estimator", [tc.BoostingClassifier(3), tc.ForestClassifier(2, max_features=None)])
def test_a_sparse_table_too_large_to_be_dense(estimator):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    columns = np.where(y, rng.integers(3, size=len(y)), rng.integers(3, 20_000, size=len(y)))
    X = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), columns)))
    assert estimator.set_params(max_depth=3).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("estimator", [tc.BoostingRegressor(40, min_samples_leaf=2), tc.ForestRegressor(3)])
@pytest.mark.parametrize("ordinary", [slice(0, 70), slice(4, 70)], ids=["mixed", "thin alone"])
@pytest.mark.parametrize(("filler", "codes"), [(0, None), (0, [0, 2]), (np.nan, None)])
def test_every_way_of_routing_agrees(estimator, ordinary, filler, codes, portable):
    X, score = mostly_empty(filler=filler)
    X = X[:, ordinary]
    X[700:720, :-1] = np.random.default_rng(1).normal(size=X[700:720, :-1].shape)  # too full to go as a set
    model = estimator.set_params(missing_values=codes, categorical_features=[X.shape[1] - 1]).fit(X, score)
    for call in (model.apply, model.predict):
        few_at_a_time = np.concatenate([call(rows) for rows in np.split(X, 100)])
        for form in (np.ascontiguousarray, np.asfortranarray, sparse.csr_array):
            np.testing.assert_array_equal(call(form(X)), few_at_a_time)
    portable()
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), few_at_a_time)


@pytest.mark.parametrize("oblique", [False, True])
def test_out_of_bag_importances_of_a_sparse_table(oblique):
    X, score = mostly_empty()
    forest = tc.ForestRegressor(3, max_leaf_nodes=30, oblique=oblique, oob_importances=True, random_state=0)
    given = X.copy()
    dense, stored = (forest.fit(form, score).oob_importances_ for form in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(X, given)
    assert np.count_nonzero(dense) > 10
    np.testing.assert_allclose(stored, dense, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_full_class_trees_are_those_of_plain_bytes(criterion, n_classes, both_ways):
    X, score = mostly_empty()
    y, weights = score.argsort().argsort() * n_classes // len(X), np.exp(X[:, 0])
    forest = tc.ForestClassifier(
        3, criterion=criterion, max_features=None, min_samples_leaf=2, random_state=0
    )
    thin, plain = both_ways(lambda: forest.fit(X, y, weights).apply(X))
    np.testing.assert_array_equal(thin, plain)
