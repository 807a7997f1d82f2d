"""Trees and forests whose response is a distribution, or whose prediction is."""

import pickle
import sqlite3
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import treecore_py as tc

LEVELS = np.r_[0, 1e-4, np.random.default_rng(0).random(40).round(4) + 1e-5, 1]
LEVELS.sort()


def table(kind, rows=300, seed=0):
    """The response rises with `up`, falls with `down`, and spreads with `up` and with `shop`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(rows, 3)), columns=["up", "down", "noise"])
    X["shop"] = rng.choice(list("abc"), rows)
    centre = (4 * X.up - 2 * X.down).to_numpy() + 0.3 * rng.normal(size=rows)
    spread = (0.3 + X.up + (X.shop == "b")).to_numpy()
    X.loc[rng.random(rows) < 0.1, "up"] = X.loc[rng.random(rows) < 0.1, "noise"] = np.nan
    if kind == "numbers":
        return X, centre + spread * rng.normal(size=rows)
    if kind == "intervals":
        return X, tc.Distributions.from_intervals(centre - spread, centre + spread)
    values = [
        np.sort(c + s * rng.normal(size=rng.integers(3, 40))) for c, s in zip(centre, spread, strict=True)
    ]
    if kind == "samples":
        return X, tc.Distributions.from_samples(values)
    return X, tc.Distributions.from_histograms(values, [rng.random(len(row) - 1) for row in values])


def tree(**parameters):
    return tc.DistributionTree(**{"cv": 3, "random_state": 0} | parameters)


def forest(**parameters):
    return tc.DistributionForest(**{"n_estimators": 12, "random_state": 0} | parameters)


CASES = [
    (tree, "samples", "w2"),
    (tree, "histograms", "w2"),
    (tree, "histograms", "w1"),
    (forest, "samples", "w2"),
    (forest, "samples", "w1"),
    (forest, "histograms", "w2"),
    (forest, "intervals", "w2"),
    (forest, "numbers", "w2"),
]
DIRECTIONS = {"up": 1, "down": -1}
every_case = pytest.mark.parametrize(("make", "kind", "criterion"), CASES)
free_and_constrained = pytest.mark.parametrize("constraints", [None, DIRECTIONS])


@pytest.mark.parametrize("criterion", ["w2", "w1"])
@pytest.mark.parametrize("kind", ["samples", "histograms"])
def test_a_leaf_of_one_row_returns_that_row(kind, criterion):
    X, y = table(kind)
    assert not tc.wasserstein(tree(prune=None, criterion=criterion).fit(X, y).predict(X), y).any()


@pytest.mark.parametrize("kind", ["samples", "histograms"])
def test_a_leaf_is_the_weighted_barycentre_of_its_rows(kind):
    X, y = table(kind, 60)
    weights = np.random.default_rng(1).uniform(0.1, 3, 60)
    model = tree(prune=None, max_depth=2).fit(X, y, weights)
    shares = (model.apply(X)[:, None] == model.apply(X)) * weights
    expected = shares @ y.quantile(LEVELS) / shares.sum(axis=1, keepdims=True)
    assert_allclose(model.predict(X).quantile(LEVELS), expected, atol=1e-12)


def test_a_very_long_barycentre_stays_within_its_bound():
    _, y = table("histograms")
    nothing = np.zeros((300, 1))
    predicted = tree().fit(nothing, y).predict(nothing[:1])
    low, high = (y.quantile((LEVELS + shift).clip(0, 1)).mean(axis=0) for shift in (-0.001, 0.001))
    assert ((low - 1e-12 <= predicted.quantile(LEVELS)) & (predicted.quantile(LEVELS) <= high + 1e-12)).all()
    assert_allclose(predicted.quantile([0, 1])[0], y.quantile([0, 1]).mean(axis=0))
    assert len(pickle.dumps(predicted)) < 30_000


def test_w1_leaves_are_medians_that_an_outlier_does_not_move():
    values = np.sort(np.random.default_rng(0).normal(size=(41, 8)))
    values[0] += 1e12
    X, y = np.zeros((41, 1)), tc.Distributions.from_samples(values)
    for model in (tree(criterion="w1"), forest(criterion="w1", bootstrap=False)):
        assert_allclose(model.fit(X, y).predict(X[:1]).quantile(np.arange(1, 9) / 8)[0], np.median(values, 0))


def test_the_w2_tree_is_the_multi_output_tree_on_quantiles():
    rng = np.random.default_rng(0)
    X, values = rng.integers(0, 50, (200, 4)), np.sort(rng.normal(size=(200, 4)))
    model = tree(prune=None, max_depth=3, min_samples_leaf=8).fit(X, tc.Distributions.from_samples(values))
    peer = DecisionTreeRegressor(max_depth=3, min_samples_leaf=8).fit(X, values)
    assert_allclose(model.predict(X).quantile([0.25, 0.5, 0.75, 1]), peer.predict(X))
    assert_allclose(model.pruning_path_["impurity"][-1], values.var(axis=0).mean())


def forest_shares(model, X):
    together = model.apply(X)[:, None] == model.apply(X)
    return (together / together.sum(axis=1, keepdims=True)).mean(axis=2)


@pytest.mark.parametrize("depth", [1, None])
@pytest.mark.parametrize("kind", ["samples", "histograms", "intervals"])
def test_a_forest_predicts_the_barycentre_of_its_leaves(kind, depth):
    X, y = table(kind)
    model = forest(bootstrap=False, max_depth=depth, max_features=2).fit(X, y)
    shares, predicted = forest_shares(model, X), model.predict(X)
    width = 0 if kind == "intervals" else 0.01
    low, high = (shares @ y.quantile((LEVELS + shift).clip(0, 1)) for shift in (-width, width))
    assert ((low - 1e-5 <= predicted.quantile(LEVELS)) & (predicted.quantile(LEVELS) <= high + 1e-5)).all()
    assert_allclose(predicted.quantile([0, 1]), shares @ y.quantile([0, 1]), atol=1e-5)
    assert_allclose(predicted.mean(), shares @ y.mean(), atol=0.01 if kind == "histograms" else 1e-5)


@pytest.mark.parametrize(("depth", "bound"), [(None, 1e-12), (1, 0.02)])
def test_on_plain_numbers_a_forest_predicts_the_mixture_of_its_leaves(depth, bound):
    X, y = table("numbers", 700)
    model = forest(bootstrap=False, max_depth=depth, max_features=2).fit(X, y)
    shares, points = forest_shares(model, X), np.linspace(-4, 7, 30)
    assert_allclose(model.predict(X).cdf(points), shares @ (y[:, None] <= points), atol=bound)
    assert_allclose(model.predict(X).mean(), shares @ y, atol=1e-9)


@pytest.mark.parametrize("criterion", ["w2", "w1"])
@pytest.mark.parametrize("difference", ["spread", "skew", "modes"])
def test_groups_with_equal_means_are_recovered(difference, criterion):
    rng = np.random.default_rng(0)
    X, plain = rng.uniform(size=(400, 5)), rng.normal(size=(400, 60))
    other = {
        "spread": 1.5 * plain,
        "skew": rng.exponential(size=plain.shape) - 1,
        "modes": 0.95 * rng.choice([-1, 1], plain.shape) + np.sqrt(1 - 0.95**2) * plain,
    }[difference]
    group = X[:, 2] > 0.5
    y = tc.Distributions.from_samples(np.where(group[:, None], other, plain))
    settings = {"one_standard_error": True, "min_samples_leaf": 10, "random_state": 0}
    model = tc.DistributionTree(criterion=criterion, **settings).fit(X, y)
    assert model.n_leaves_ == 2
    assert np.mean((model.apply(X) == 2) == group) > 0.98
    assert tc.TreeRegressor(**settings).fit(X, y.mean()).n_leaves_ == 1
    assert forest(criterion=criterion, oob_importances=True).fit(X, y).oob_importances_.argmax() == 2


def test_splits_on_plain_numbers_see_spread_beside_a_strong_trend():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(6000, 6))
    y = 10 * X[:, 0] + np.where(X[:, 1] > 0.5, 3, 1) * rng.normal(size=6000)
    model = forest(n_estimators=30, min_samples_leaf=20).fit(X[:4000], y[:4000])
    low, high = model.predict(X[4000:]).quantile([0.1, 0.9]).T
    inside, wild = (low <= y[4000:]) & (y[4000:] <= high), X[4000:, 1] > 0.5
    assert abs(inside[wild].mean() - 0.8) < 0.06
    assert abs(inside[~wild].mean() - 0.8) < 0.08
    means = tc.ForestRegressor(30, min_samples_leaf=20, max_features=0.75, random_state=0).fit(
        X[:4000], y[:4000]
    )
    crossed = X[4000:] + np.where(wild, -0.5, 0.5)[:, None] * np.eye(6)[1]
    ours, theirs = (np.mean(m.apply(X[4000:]) == m.apply(crossed)) for m in (model, means))
    assert ours < 0.6 * theirs  # the share of leaves that do not tell wild rows from calm ones


def falls(model, X):
    """Whether any quantile moves against a direction, by however little."""
    before = model.predict(X).quantile(LEVELS)
    assert (np.diff(before) >= 0).all()
    moves = [
        X.assign(**{name: X[name] + sign * step}) for name, sign in DIRECTIONS.items() for step in (0.02, 0.3)
    ]
    return any((model.predict(moved).quantile(LEVELS) < before).any() for moved in moves)


@pytest.mark.parametrize("oblique", [False, True])
@every_case
def test_every_quantile_is_exactly_monotone(make, kind, criterion, oblique):
    (X, y), (new, truth) = table(kind), table(kind, 1000, seed=1)
    free = make(criterion=criterion, oblique=oblique).fit(X, y)
    bound = clone(free).set_params(monotone_constraints=DIRECTIONS).fit(X, y)
    assert falls(free, new)
    assert not falls(bound, new)
    assert tc.verify_monotone(bound).holds
    assert not tc.verify_monotone(free, DIRECTIONS).holds
    assert bound.score(new, truth) > free.score(new, truth) - 0.1


def test_constraints_keep_a_common_value_and_whole_numbers():
    X, y = table("numbers", 600)
    model = forest(monotone_constraints=DIRECTIONS)
    zeros = model.fit(X, y.clip(0)).predict(X)
    assert abs((zeros.cdf(0) - zeros.cdf(-1e-9)).mean() - np.mean(y <= 0)) < 0.03
    assert set(model.fit(X, y.round()).predict(X).quantile(LEVELS).ravel()) <= set(y.round())


@free_and_constrained
@every_case
def test_threads_saving_and_rows_without_weight_change_nothing(make, kind, criterion, constraints, tmp_path):
    X, y = table(kind, 200)
    weights = np.random.default_rng(0).choice([0, 0.01, 1, 30], 200)
    model = make(criterion=criterion, monotone_constraints=constraints, n_jobs=1).fit(X, y, weights)
    kept = weights > 0
    other = clone(model).set_params(n_jobs=3).fit(X[kept], y[kept], weights[kept])
    model.save(tmp_path / "model")
    for same in (other, tc.load(tmp_path / "model")):
        assert_array_equal(same.predict(X).quantile(LEVELS), model.predict(X).quantile(LEVELS))
    assert model.score(X, y, weights) == pytest.approx(model.score(X[kept], y[kept], weights[kept]))
    assert model.predict(X[:0]).quantile(LEVELS).shape == (0, len(LEVELS))


@free_and_constrained
@every_case
def test_one_row_or_one_response_fits(make, kind, criterion, constraints):
    X, y = table(kind, 20)
    model = make(criterion=criterion, monotone_constraints=constraints)
    for rows in (1, 20):
        same = y[np.zeros(rows, int)]
        ends = [same[0]] * 2 if kind == "numbers" else same.quantile([0, 1])[0]
        assert_allclose(model.fit(X[:rows], same).predict(X).quantile([0, 1])[7], ends, rtol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9), (1e100, 0)])
@pytest.mark.parametrize(("make", "numbers"), [(tree, False), (forest, False), (forest, True)])
def test_units_do_not_matter(make, numbers, scale, shift):
    X, y = table("samples")
    values = y.quantile(LEVELS[::4])

    def score(values):
        y = values[:, 5] if numbers else tc.Distributions.from_samples(values)
        return make().fit(X[:200], y[:200]).score(X[200:], y[200:])

    assert score(values * scale + shift) == pytest.approx(score(values), abs=0.02)


def test_one_far_row_does_not_hide_the_shapes_of_the_others():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200) == 0, rng.uniform(size=(200, 3))])
    values = np.where(X[:, 2:3] > 0.5, 3, 1) * np.linspace(-1, 1, 30) + 1e12 * X[:, :1]
    y = tc.Distributions.from_samples(values)
    assert tc.wasserstein(tree(prune=None, max_depth=2).fit(X, y).predict(X), y).max() < 1e-9


def test_scores_are_the_shares_of_w2_variance_and_of_crps():
    X, y = table("samples", 100)
    model, fine = forest().fit(X, y), y.quantile((np.arange(20_000) + 0.5) / 20_000)
    expected = 1 - np.mean(tc.wasserstein(y, model.predict(X)) ** 2) / fine.var(axis=0).mean()
    assert model.score(X, y) == pytest.approx(expected, abs=1e-4)
    X, y = table("numbers", 100)
    expected = 1 - model.fit(X, y).predict(X).crps(y).mean() / (abs(y - y[:, None]).mean() / 2)
    assert model.score(X, y) == pytest.approx(expected)


@free_and_constrained
@pytest.mark.parametrize("kind", ["samples", "numbers"])
def test_out_of_bag_figures_estimate_those_on_new_rows(kind, constraints):
    X, y = table(kind, 800)
    model = forest(n_estimators=60, oob_score=True, oob_importances=True, monotone_constraints=constraints)
    model = pickle.loads(pickle.dumps(model.fit(X, y, np.arange(800) > 0)))
    assert model.oob_score_ == pytest.approx(model.score(*table(kind, 2000, seed=1)), abs=0.05)
    assert_array_equal(model.oob_rows_, np.arange(1, 800))
    errors = (
        model.oob_prediction_.crps(y[1:])
        if kind == "numbers"
        else tc.wasserstein(model.oob_prediction_, y[1:]) ** 2
    )
    assert model.oob_error_ == pytest.approx(errors.mean())
    assert model.oob_importances_[0] > 10 * model.oob_importances_[2]


@pytest.mark.parametrize("make", [tree, forest])
def test_scikit_learn_tools_take_distributions(make):
    X, y = table("samples")
    assert cross_val_score(make(), X, y, cv=3).min() > 0.4
    assert GridSearchCV(make(), {"max_depth": [1, 5]}, cv=3).fit(X, y).best_params_ == {"max_depth": 5}
    predicted = cross_val_predict(make(), X, y, cv=KFold(3, shuffle=True, random_state=0))
    assert stats.pearsonr(predicted.mean(), y.mean())[0] > 0.7


def test_pruning_takes_a_splitter_and_its_path_gives_other_sizes():
    X, y = table("samples")
    path = tree(cv=KFold(3)).fit(X, y).pruning_path_
    assert tree(ccp_alpha=path["ccp_alpha"][-4]).fit(X, y).n_leaves_ == path["n_leaves"][-4]


@pytest.mark.parametrize("make", [tree, forest])
def test_rules_and_sql_show_the_predicted_quantiles(make):
    X, y = table("histograms")
    model = make(max_depth=3).fit(X, y)
    assert "q0.9 = " in model.to_text()
    database = sqlite3.connect(":memory:")
    X.to_sql("data", database, index=False)
    found = database.execute(model.to_sql("sqlite", quantiles=[0.2, 0.975])).fetchall()
    database.close()
    assert_allclose(found, model.predict(X).quantile([0.2, 0.975]), atol=1e-9)
    assert_allclose(
        model.shap_values(X).sum(axis=1) + model.expected_value_, model.predict(X).mean(), atol=1e-9
    )


@pytest.mark.parametrize(("make", "numbers"), [(tree, False), (forest, False), (forest, True)])
def test_linked_tables_are_searched(make, numbers):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"shop": np.repeat(np.arange(300), 4), "spent": rng.uniform(size=1200)})
    X = tc.Relational(pd.DataFrame({"shop": np.arange(300)}), tables={"visits": tc.Table(visits, key="shop")})
    centre = 20 * visits.groupby("shop").spent.mean().to_numpy()
    y = centre if numbers else tc.Distributions.from_intervals(centre, 2 * centre)
    model = make(monotone_constraints={"visits.spent": 1}).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.7


@every_case
@free_and_constrained
def test_many_rows_get_the_same_answers_as_few(make, kind, criterion, constraints):
    X, y = table(kind, 150)
    model = make(criterion=criterion, monotone_constraints=constraints, n_jobs=2).fit(X, y)
    few, rows = model.predict(X), np.arange(4500) % len(X)
    for levels in (LEVELS[::-1], [0], [1], [0.5, 0.005, 0.5, 0.99]):
        many = model.predict(X.iloc[rows])
        for _ in range(2):
            assert_array_equal(many.quantile(levels), few.quantile(levels)[rows])
    many = model.predict(X.iloc[rows])
    assert len(many) == len(rows) and len(many[:7]) == 7
    assert_array_equal(many[:7].quantile(0.3), few[:7].quantile(0.3))
    assert_array_equal(pickle.loads(pickle.dumps(model.predict(X.iloc[rows]))).mean(), few.mean()[rows])


@pytest.mark.parametrize(("sizes", "bytes_per_value"), [([200], 8), ([199, 200, 201], 16)])
def test_a_saved_tree_holds_each_number_once(sizes, bytes_per_value):
    rng = np.random.default_rng(0)
    X, samples = rng.random((200, 1)), [rng.random(size) for size in rng.choice(sizes, 200)]
    y = tc.Distributions.from_samples(samples)
    saved = pickle.dumps(tree(prune=None).fit(X, y))
    assert len(saved) < (bytes_per_value + 2) * sum(map(len, samples))
    assert not tc.wasserstein(pickle.loads(saved).predict(X), y).any()


def test_a_saved_forest_is_far_smaller_than_its_leaves_quantiles():
    model = forest(n_estimators=100).fit(*table("samples"))
    assert len(pickle.dumps(model)) < model.n_leaves_ * 100 * 8 / 8


@pytest.mark.parametrize(
    ("make", "damage"),
    [
        (tree, lambda s: replace(s, pieces=replace(s.pieces, index=s.pieces.index + 1))),
        (tree, lambda s: replace(s, pieces=replace(s.pieces, level=s.pieces.level / 2))),
        (tree, lambda s: replace(s, pieces=s.pieces.take(slice(1, None)))),
        (forest, lambda s: replace(s, members=replace(s.members, sources=s.members.sources + 1))),
        (forest, lambda s: replace(s, shape=s.shape[:, 1:])),
        (forest, lambda s: None),
    ],
)
def test_a_damaged_file_is_refused(make, damage, tmp_path):
    model = make().fit(*table("samples", 100))
    model.leaves_ = damage(model.leaves_)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"out of range|levels|each leaf|shape"):
        tc.load(tmp_path / "model")


def test_worker_processes_grow_the_same_forest():
    X, y = table("numbers")
    with joblib.parallel_config("loky", n_jobs=2):
        spread = forest(n_estimators=20).fit(X, y)
    assert not tc.wasserstein(spread.predict(X), forest(n_estimators=20).fit(X, y).predict(X)).any()


def test_mistakes_are_named():
    X, y = table("samples", 50)
    with pytest.raises(NotFittedError):
        forest().predict(X)
    with pytest.raises(ValueError, match="X has 50 rows, but y has 49"):
        forest().fit(X, y[1:])
    with pytest.raises(TypeError, match="use DistributionForest"):
        tree().fit(X, y.mean())
    with pytest.raises(ValueError, match="y must be a Distributions"):
        forest(criterion="w1").fit(X, y.mean())
    with pytest.raises(ValueError, match="not a sum over trees"):
        forest().fit(X, y.mean()).to_sql("sqlite")
    with pytest.raises(TypeError, match="DistributionForest"):
        tc.ForestRegressor().fit(X, y)
