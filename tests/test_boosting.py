import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_gamma_deviance, mean_pinball_loss, mean_poisson_deviance

import treecore_py as tc
from support import awkward_table
from treecore_py.model.trees import LEAF


def coarse_table(n_rows, n_columns=5, seed=0):
    """Few enough distinct values that every library bins them alike."""
    rng = np.random.default_rng(seed)
    X = rng.integers(40, size=(n_rows, n_columns)).astype(float)
    score = np.sin(X[:, 0] / 5) + X[:, 1] * X[:, -1] / 800 + rng.normal(0, 0.5, n_rows)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, score


@pytest.mark.parametrize("l2", [0.0, 7.0])
@pytest.mark.parametrize("n_columns", [3, 31, 45, 120])
def test_the_trees_are_those_of_scikit_learn(l2, n_columns):
    X, y = coarse_table(3000, n_columns)
    shared = {"max_leaf_nodes": 9, "l2_regularization": l2, "learning_rate": 0.3, "min_samples_leaf": 30}
    peer = HistGradientBoostingRegressor(max_iter=5, **shared).fit(X, y)
    np.testing.assert_allclose(
        tc.BoostingRegressor(5, **shared).fit(X, y).predict(X), peer.predict(X), atol=1e-5
    )
    peer = HistGradientBoostingClassifier(max_iter=5, **shared).fit(X, y > 1)
    ours = tc.BoostingClassifier(5, **shared).fit(X, y > 1)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("n_columns", [7, 40])
def test_packed_histograms_find_the_same_tree_and_count_rows_exactly(n_columns):
    X, y = coarse_table(30_000, n_columns)
    ours = tc.BoostingRegressor(1, max_leaf_nodes=8, min_samples_leaf=2500, learning_rate=1.0).fit(X, y)
    peer = tc.TreeRegressor(prune=None, max_leaf_nodes=8, min_samples_leaf=2500).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), atol=1e-4)
    leaves, sizes = np.unique(ours.apply(X), return_counts=True)
    assert sizes.min() >= 2500
    np.testing.assert_array_equal(ours.model_.trees.weight[leaves], sizes)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ({"loss": "poisson"}, mean_poisson_deviance),
        ({"loss": "gamma"}, mean_gamma_deviance),
        ({"loss": "absolute_error"}, mean_pinball_loss),
        ({"loss": "quantile", "quantile": 0.9}, lambda y, p: mean_pinball_loss(y, p, alpha=0.9)),
    ],
)
def test_each_loss_does_as_well_as_scikit_learn(loss, metric):
    X, score = coarse_table(8000)
    y, weights = np.exp(score), np.random.default_rng(0).uniform(0.5, 2, 4000)
    ours, peer = tc.BoostingRegressor(40, **loss), HistGradientBoostingRegressor(max_iter=40, **loss)
    errors = [metric(y[4000:], m.fit(X[:4000], y[:4000], weights).predict(X[4000:])) for m in (ours, peer)]
    assert errors[0] < 1.03 * errors[1]


def test_multiclass_does_as_well_as_scikit_learn():
    X, score = coarse_table(8000)
    y = np.array(["d", "a", "c", "b"])[np.digitize(score, [0, 0.7, 1.4])]
    ours, peer = tc.BoostingClassifier(30), HistGradientBoostingClassifier(max_iter=30)
    errors = [log_loss(y[4000:], m.fit(X[:4000], y[:4000]).predict_proba(X[4000:])) for m in (ours, peer)]
    assert errors[0] < 1.01 * errors[1]
    np.testing.assert_allclose(softmax(ours.decision_function(X), axis=1), ours.predict_proba(X))


def test_ordered_classes_reach_the_cumulative_logit_fit():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=3000)
    y = np.digitize(2 * x + rng.logistic(size=3000), [-1, 0.5, 3])

    def shares(p):
        return -np.diff(expit(p[0] * x[:, None] - np.r_[-np.inf, p[1:], np.inf]), axis=1)

    best = minimize(lambda p: log_loss(y, shares(p)), [2, -1, 0.5, 3]).x
    names = np.array(["low", "fair", "high", "best"])
    model = tc.BoostingClassifier(150, class_order=list(names)).fit(x[:, None], names[y])
    np.testing.assert_allclose(model.predict_proba(x[:, None]), shares(best)[:, np.argsort(names)], atol=1e-3)


def test_quantiles_cover_their_share_and_never_cross():
    X, y = coarse_table(12_000)
    levels = [0.1, 0.5, 0.501, 0.9]
    predicted = (
        tc.BoostingRegressor(40, loss="quantile", quantile=levels).fit(X[:8000], y[:8000]).predict(X[8000:])
    )
    assert (np.diff(predicted) >= 0).all()
    np.testing.assert_allclose((y[8000:, None] <= predicted).mean(axis=0), levels, atol=0.03)


def test_whole_weights_are_repeats():
    X, y = coarse_table(500)
    times = np.random.default_rng(0).integers(1, 4, 500)
    model = tc.BoostingRegressor(5, min_samples_leaf=1, max_leaf_nodes=6)
    repeated = model.fit(X.repeat(times, axis=0), y.repeat(times)).predict(X)
    np.testing.assert_allclose(model.fit(X, y, times).predict(X), repeated, atol=1e-6)


def test_class_weights_and_costs_move_the_decision():
    X, y = np.zeros((100, 1)), np.arange(100) < 20
    assert tc.BoostingClassifier(3, class_weight="balanced").fit(X, y).predict_proba(X)[
        0, 1
    ] == pytest.approx(0.5)
    labels = [
        tc.BoostingClassifier(3, cost_matrix=[[0, 1], [c, 0]]).fit(X, y).predict(X)[0] for c in (3.9, 4.1)
    ]
    assert labels == [False, True]


def test_paths_keep_to_one_group_of_columns():
    X, y = coarse_table(2000)
    trees = tc.BoostingRegressor(10, interaction_constraints=[[0, 1], [1, 4]]).fit(X, y).model_.trees
    above, left = {}, trees.left()
    for node in np.flatnonzero(trees.kind != LEAF):
        above[left[node]] = above[left[node] + 1] = above.get(node, frozenset()) | {trees.feature[node]}
    assert all(path <= {0, 1} or path <= {1, 4} or path <= {2, 3} for path in above.values())
    assert {frozenset({0, 1}), frozenset({1, 4})} <= set(above.values())


def test_sampling_uses_its_share_and_follows_the_seed():
    X, y = coarse_table(4000)
    fits = [
        tc.BoostingRegressor(20, subsample=0.3, max_features=1, random_state=s).fit(X, y) for s in (0, 0, 1)
    ]
    trees = fits[0].model_.trees
    assert trees.weight[trees.start[:-1]].mean() == pytest.approx(1200, rel=0.03)
    assert len(set(trees.feature[trees.start[:-1]])) > 3
    assert np.array_equal(fits[0].predict(X), fits[1].predict(X))
    assert not np.array_equal(fits[0].predict(X), fits[2].predict(X))


@pytest.mark.parametrize("options", [{}, {"oblique": True}, {"class_order": [0, 1, 2]}, {"subsample": 0.5}])
def test_early_stopping_keeps_the_round_that_was_best_on_the_given_rows(options):
    X, score = awkward_table(700)
    y, weights = np.digitize(score, [-1, 1]), np.random.default_rng(0).random(300)
    model = tc.BoostingClassifier(500, learning_rate=0.3, n_iter_no_change=4, random_state=0, **options)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:], sample_weight_val=weights)
    stages = list(model.staged_predict_proba(X[400:]))
    assert (
        len(stages)
        == model.n_estimators_
        == np.argmin(model.validation_loss_) + 1
        == len(model.validation_loss_) - 4
    )
    losses = [log_loss(y[400:], stage, sample_weight=weights) for stage in stages]
    np.testing.assert_allclose(model.validation_loss_[: len(stages)], losses)
    np.testing.assert_array_equal(stages[-1], model.predict_proba(X[400:]))
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


def test_nothing_is_learned_from_validation_rows():
    X, y = coarse_table(1000)
    model = tc.BoostingRegressor(10, early_stopping=False, loss="huber")
    alone = model.fit(X[:600], y[:600]).predict(X)
    np.testing.assert_allclose(
        model.fit(X[:600], y[:600], X_val=X[600:] + 9, y_val=y[600:] * 50).predict(X), alone, atol=1e-7
    )


@pytest.mark.parametrize("options", [{}, {"n_estimators": 2000, "early_stopping": True}])
def test_inner_validation_does_not_fit_noise(options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 5)), rng.normal(size=2000)
    model = tc.BoostingRegressor(random_state=0, **options).fit(X[:1000], y[:1000])
    assert model.n_estimators_ < 100
    assert model.score(X[1000:], y[1000:]) > -0.05


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2], "row 1"),
        ({"loss": "poisson"}, [0, 0, 0], "above 0"),
        ({"loss": "gamma"}, [1, 2, 0], "row 2"),
        ({"loss": "quantile"}, [1, 2, 3], "quantile must"),
        ({"loss": "quantile", "quantile": [0.9, 0.1]}, [1, 2, 3], "ascending"),
        ({"quantile": 0.9}, [1, 2, 3], "loss='quantile'"),
        ({"loss": "l2"}, [1, 2, 3], "'squared_error'"),
        ({"learning_rate": np.nan}, [1, 2, 3], "learning_rate"),
        ({"n_estimators": 2.5}, [1, 2, 3], "n_estimators"),
    ],
)
def test_mistakes_are_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        tc.BoostingRegressor(**options).fit(np.eye(3), y)


def test_drawn_thresholds_vary_and_still_part_the_rows_as_they_were_scored():
    X, y = coarse_table(1000)
    model = tc.BoostingRegressor(60, max_thresholds=1, learning_rate=0.2, max_leaf_nodes=6, random_state=0)
    trees, leaves = model.fit(X, y).model_.trees, model.apply(X)
    sizes = np.bincount((leaves + trees.start[:-1]).ravel(), minlength=len(trees.kind))
    np.testing.assert_array_equal(sizes[trees.kind == LEAF], trees.weight[trees.kind == LEAF])
    assert model.score(*coarse_table(1000, seed=1)) > 0.55
    roots = {model.set_params(random_state=s).fit(X[:, :1], y).model_.trees.threshold[0] for s in range(12)}
    assert len(roots) > 5


@pytest.mark.parametrize("n_levels", [255, 256, 3000])
def test_batches_and_single_rows_agree_on_many_levels(n_levels):
    rng = np.random.default_rng(0)
    shop = rng.permutation(30_000) % n_levels
    X = np.column_stack([np.where(rng.random(30_000) < 0.02, np.nan, shop), rng.normal(size=30_000)])
    y = rng.normal(size=n_levels)[shop] + X[:, 1] + 2 * np.isnan(X[:, 0])
    model = tc.BoostingRegressor(8, categorical_features=[0]).fit(X, y)
    new = np.vstack([X[:599], [-5, 0]])
    for call in (model.predict, model.apply):
        np.testing.assert_array_equal(call(new), np.concatenate([call(rows) for rows in np.split(new, 60)]))


def test_separable_classes_take_longer_steps_to_the_same_loss():
    X, y = load_wine(return_X_y=True)
    automatic = tc.BoostingClassifier(random_state=0).fit(X, y)
    steady = tc.BoostingClassifier(learning_rate=automatic.settings_["learning_rate"], random_state=0).fit(
        X, y
    )
    assert automatic.n_estimators_ < 0.6 * steady.n_estimators_
    assert automatic.validation_loss_.min() < 1.1 * steady.validation_loss_.min()
