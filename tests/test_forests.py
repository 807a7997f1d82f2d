import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import treecore_py as tc
from support import awkward_table
from treecore_py.growth.forest import Bags


@pytest.mark.parametrize("max_bins", [255, None])
def test_as_accurate_as_scikit_learn(max_bins):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    pair = tc.ForestRegressor(max_bins=max_bins), RandomForestRegressor(max_features=0.5)
    ours, peer = (m.set_params(n_estimators=40, random_state=0).fit(X[:1000], y[:1000]) for m in pair)
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(peer.score(X[1000:], y[1000:]), abs=0.01)
    np.testing.assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=0.03)
    X, y = load_digits(return_X_y=True)
    pair = (
        tc.ForestClassifier(60, max_bins=max_bins, random_state=0),
        RandomForestClassifier(60, random_state=0),
    )
    ours, peer = (m.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for m in pair)
    assert ours > peer - 0.015


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_with_enough_bins_a_binned_tree_is_the_exact_one(criterion):
    X, y = load_digits(return_X_y=True)
    forest = tc.ForestClassifier(1, criterion=criterion, bootstrap=False, max_features=None, max_depth=3)
    exact = tc.TreeClassifier(criterion=criterion, prune=None, max_depth=3)
    np.testing.assert_allclose(forest.fit(X, y).predict_proba(X), exact.fit(X, y).predict_proba(X))


def test_out_of_bag_predictions_come_from_the_trees_that_never_saw_the_row():
    X, y = awkward_table(150)
    weights = np.r_[0, np.random.default_rng(0).random(149)]
    forest = tc.ForestRegressor(4, oob_score=True, max_samples=0.8, random_state=0).fit(X, y, weights)
    trees, bags = forest.model_.trees, Bags(forest.seed_, 149, 119)
    by_tree = trees.values[trees.feature[forest.apply(X[1:]) + trees.start[:-1]], 0]
    seen = np.column_stack([np.isin(np.arange(149), bags.sample(tree)[0]) for tree in range(4)])
    np.testing.assert_allclose(
        by_tree[seen], np.tile(y[1:, None], 4)[seen]
    )  # full trees return their own rows
    expected = np.ma.array(by_tree, mask=seen).mean(axis=1).filled(np.nan)
    np.testing.assert_allclose(forest.oob_prediction_, np.r_[np.nan, expected])
    scored = ~np.isnan(forest.oob_prediction_)
    assert forest.oob_score_ == pytest.approx(
        r2_score(y[scored], forest.oob_prediction_[scored], sample_weight=weights[scored])
    )


def test_out_of_bag_figures_are_not_fooled_by_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=1500), rng.normal(size=1500)])
    y = np.where((X[:, 0] == 1) ^ (rng.random(1500) < 0.2), "yes", "no")
    forest = tc.ForestClassifier(30, max_bins=None, oob_score=True, oob_importances=True, random_state=0).fit(
        X, y
    )
    assert forest.feature_importances_[1] > forest.feature_importances_[0]
    assert forest.oob_importances_[0] > 0.1 > 3 * abs(forest.oob_importances_[1])
    assert (
        forest.oob_score_ == np.mean(forest.classes_[forest.oob_decision_function_.argmax(axis=1)] == y) < 0.8
    )


@pytest.mark.parametrize("oblique", [False, True])
def test_a_warm_start_gives_the_forest_of_one_fit(oblique):
    X, y = awkward_table(200)
    options = {"oblique": oblique, "oob_score": True, "random_state": 0, "monotone_constraints": {"up": 1}}
    whole = tc.ForestRegressor(13, **options).fit(X, y)
    grown = tc.ForestRegressor(5, warm_start=True, **options).fit(X, y).set_params(n_estimators=13).fit(X, y)
    np.testing.assert_array_equal(grown.predict(X), whole.predict(X))
    assert grown.oob_score_ == whole.oob_score_
    for change, rows, message in [
        ({"n_estimators": 3}, slice(None), "at least the 13"),
        ({"n_estimators": 20}, slice(150), "same rows"),
        ({"n_estimators": 20}, slice(None, None, -1), "same rows"),
        ({"monotone_constraints": {"down": -1}}, slice(None), "same columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            grown.set_params(**change).fit(X[rows], y[rows])


def test_several_outputs():
    X, y = make_friedman1(400, random_state=0)
    Y = np.column_stack([y, -3 * y])
    predicted = tc.ForestRegressor(10, random_state=0).fit(X, Y).predict(X)
    np.testing.assert_allclose(predicted[:, 1], -3 * predicted[:, 0])
    assert r2_score(Y, predicted) > 0.9


def test_out_of_bag_figures_need_a_bootstrap():
    with pytest.raises(ValueError, match="bootstrap=True"):
        tc.ForestRegressor(bootstrap=False, oob_score=True).fit(np.eye(3), [1, 2, 3])


def test_drawn_thresholds_do_as_well_as_extra_trees():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    pair = tc.ForestRegressor(max_thresholds=1, bootstrap=False), ExtraTreesRegressor(max_features=0.5)
    ours, peer = (m.set_params(n_estimators=40, random_state=0).fit(X[:1000], y[:1000]) for m in pair)
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(peer.score(X[1000:], y[1000:]), abs=0.01)
    trees = ours.model_.trees
    assert np.std(trees.threshold[trees.start[:-1]]) > 0.15


@pytest.mark.parametrize("usual", [0.0, -9.0, 9.0])
def test_exact_splits_on_columns_that_are_mostly_one_value(usual):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((3000, 4)) < 0.25, rng.normal(size=(3000, 4)), usual).astype(np.float32)
    y = np.sin(X).sum(axis=1) + rng.normal(size=3000)
    ours = tc.ForestRegressor(1, bootstrap=False, max_features=None, max_bins=None, min_samples_leaf=40)
    peer = DecisionTreeRegressor(min_samples_leaf=40)
    np.testing.assert_allclose(ours.fit(X, y).predict(X), peer.fit(X, y).predict(X))


def test_a_target_too_large_to_sum_is_refused():
    with pytest.raises(ValueError, match="row 2"):
        tc.ForestRegressor().fit(np.eye(3), [1, 2, -1e308], [0, 1, 1])
