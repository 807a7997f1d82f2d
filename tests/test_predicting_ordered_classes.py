"""Ordered classes: the guarantee in every estimator, the rank criteria, and MonotoneTreeClassifier."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import treecore_py as tc

ORDER = ["poor", "fair", "good", "best"]
DIRECTIONS = {"a": 1, "b": -1, "c": 1}
MODELS = {
    "mmt": lambda **more: tc.MonotoneTreeClassifier(prune=None, **more),
    "pruned mmt": lambda **more: tc.MonotoneTreeClassifier(prune=None, ccp_alpha=1e-3, l1=0.1, **more),
    "tree": lambda **more: tc.TreeClassifier(prune=None, **more),
    "forest": lambda **more: tc.ForestClassifier(5, **more),
    "boosting": lambda **more: tc.BoostingClassifier(n_estimators=30, min_samples_leaf=5, **more),
}


def graded(rows, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((rows, 4)), columns=["a", "b", "c", "free"])
    X["town"] = rng.choice(["x", "y", "z"], rows)
    score = X.a - X.b + 0.5 * X.c + X.free * (X.town == "x") + noise * rng.standard_normal(rows)
    for column in ("a", "c", "free"):
        X.loc[rng.random(rows) < 0.06, column] = rng.choice([np.nan, -9])
    return X, np.array(ORDER)[np.digitize(score, [-1.5, 0, 1.5])]


def worst_falls(model):
    """How far any P(class >= k), and any label, falls as one column moves in its direction."""
    X, steps = graded(150, seed=1)[0], [-np.inf, -1e300, *np.linspace(-3, 3, 25), 1e300, np.inf]
    X.loc[:9, "free"], X.loc[5:14, "b"] = np.inf, -np.inf
    falls = []
    for column, direction in DIRECTIONS.items():
        moved = pd.concat([X.assign(**{column: direction * step}) for step in steps])
        shares = pd.DataFrame(model.predict_proba(moved), columns=model.classes_)[ORDER[::-1]]
        labels = pd.Categorical(model.predict(moved), ORDER).codes
        tracks = (shares.cumsum(axis=1).to_numpy(), labels)
        falls.append([-np.diff(track.reshape(len(steps), -1), axis=0).min() for track in tracks])
    return np.max(falls, axis=0)


@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_each_cumulative_probability_and_the_label_are_monotone(make, oblique):
    shared = {"oblique": oblique, "class_order": ORDER, "missing_values": [-9], "random_state": 0}
    model = make(monotone_constraints=DIRECTIONS, **shared).fit(*graded(500))
    assert bool(len(model.model_.trees.sums)) == oblique
    assert (worst_falls(model) <= [1e-15, 0]).all()  # adding the classes' shares up again rounds
    assert tc.verify_monotone(model).holds
    control = make(monotone_constraints={}, **shared).fit(*graded(500))
    assert (worst_falls(control) > [0.01, 0]).all()
    assert tc.verify_monotone(control, DIRECTIONS).holds is False


@pytest.mark.parametrize("estimator", [tc.TreeRegressor, tc.ForestRegressor, tc.BoostingRegressor])
def test_oblique_regressors_are_monotone(estimator):
    X, y = graded(400)
    size = {"prune": None} if estimator is tc.TreeRegressor else {"n_estimators": 10}
    model = estimator(monotone_constraints=DIRECTIONS, oblique=True, missing_values=[-9], **size)
    model.set_params(random_state=0).fit(X, pd.Categorical(y, ORDER).codes)
    assert len(model.model_.trees.sums)
    path = np.array([model.predict(X.assign(b=b)) for b in np.linspace(3, -3, 30)])
    assert np.diff(path, axis=0).min() == 0 < np.diff(path, axis=0).max()
    assert tc.verify_monotone(model).holds


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_text_labels_are_never_ordered_by_their_spelling(make):
    X, y = graded(200)
    shared = {"monotone_constraints": DIRECTIONS, "random_state": 0}
    with pytest.raises(ValueError, match="class_order"):
        make(**shared).fit(X, y)
    stated = make(class_order=ORDER, **shared).fit(X, y)
    carried = make(**shared).fit(X, pd.Series(pd.Categorical(y, ORDER, ordered=True)))
    numbered = make(**shared).fit(X, pd.Categorical(y, ORDER).codes)
    assert stated.classes_.tolist() == sorted(ORDER)
    np.testing.assert_array_equal(stated.predict(X), carried.predict(X))
    np.testing.assert_array_equal(stated.predict(X), np.array(ORDER)[numbered.predict(X)])


def by_dominance_sets(criterion, side, y):
    """The measure from each row's set of rows that are at least as good, by side and by class."""
    on_side, in_class = side[None] >= side[:, None], y[None] >= y[:, None]
    both = (on_side & in_class).sum(axis=1)
    if criterion == "rank_gini":
        return np.sum(both / on_side.sum(axis=1) - in_class.mean(axis=1))
    return np.log(len(y) * both / (on_side.sum(axis=1) * in_class.sum(axis=1))).sum()


@pytest.mark.parametrize("direction", [1, -1, 0])
@pytest.mark.parametrize("criterion", ["rank_mutual_information", "rank_gini"])
def test_rank_criteria_agree_with_their_definitions(criterion, direction):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x = rng.integers(0, 12, 90)
        y = np.digitize((direction or (-1) ** seed) * (x - 5.5) + rng.normal(0, 3, 90), [-4, -1, 1, 4])
        stump = tc.MonotoneTreeClassifier(
            monotone_constraints=[direction], criterion=criterion, oblique=False, prune=None, max_depth=1
        )
        trees = stump.fit(x[:, None], y).model_.trees
        scores = [
            max(
                by_dominance_sets(criterion, sign * (x > cut), y)
                for sign in ([direction] if direction else [1, -1])
            )
            for cut in [trees.threshold[0], *range(11)]
        ]
        assert scores[0] == pytest.approx(max(scores))
        assert trees.gain[0] == pytest.approx(scores[0], rel=1e-5)


def test_by_default_every_ordered_column_rises_and_a_dict_frees_the_rest():
    X, y = graded(200)
    for given, expected in ((None, [1, 1, 1, 1, 0]), ({"b": -1}, [0, -1, 0, 0, 0]), ({}, [0] * 5)):
        tree = tc.MonotoneTreeClassifier(monotone_constraints=given, cv=3, random_state=0)
        assert tree.fit(X, pd.Categorical(y, ORDER).codes).model_.directions.tolist() == expected


def sloping(rows=1500):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 8))
    return X, np.digitize(X @ [1, 1, 0.6, 0.1, 0.1, 0.1, 0, 0] + 0.5 * rng.standard_normal(rows), [-1, 0, 1])


def test_sums_give_a_smaller_and_better_tree_on_a_slope():
    X, y = sloping()
    mmt, single = (
        tc.MonotoneTreeClassifier(oblique=oblique, cv=3, random_state=0).fit(X[:700], y[:700])
        for oblique in (True, False)
    )
    assert mmt.n_leaves_ < single.n_leaves_ / 2
    assert mmt.score(X[700:], y[700:]) > single.score(X[700:], y[700:]) + 0.05


def test_a_table_made_by_rules_gets_the_univariate_tree():
    X = np.array(list(itertools.product(range(4), repeat=5)))
    y = (X[:, :3] > 0).all(axis=1) * (1 + (X[:, 3:] > 1).all(axis=1))
    tree = tc.MonotoneTreeClassifier(cv=3, random_state=0).fit(X, y)
    assert (tree.l1_, tree.n_leaves_, tree.score(X, y)) == (1, 6, 1)


def test_l1_shortens_the_sums_whatever_the_units():
    X, y = sloping()
    sizes = []
    for l1 in (0, 0.2, 0.7, 1):
        stump = tc.MonotoneTreeClassifier(l1=l1, max_depth=1, prune=None)
        used = stump.fit(X, y).model_.trees.sums.column.tolist()
        assert stump.fit(X * np.geomspace(3e-7, 7e8, 8), y).model_.trees.sums.column.tolist() == used
        sizes.append(len(used))
    assert sizes == [6, 3, 2, 0]


@pytest.mark.parametrize("prune", ["cv", "holdout", None])
def test_l1_is_chosen_by_cross_validation(prune):
    X, y = sloping(600)
    tree = tc.MonotoneTreeClassifier(l1="cv", prune=prune, cv=KFold(3).split(X), random_state=0).fit(X, y)
    assert 0 <= tree.l1_ < 1
    assert tree.l1 == "cv"
    again = tc.MonotoneTreeClassifier(l1=tree.l1_, prune=prune, cv=KFold(3), random_state=0).fit(X, y)
    np.testing.assert_array_equal(tree.predict_proba(X), again.predict_proba(X))


@pytest.mark.parametrize("l1", [0.0, "cv"])
def test_one_row_or_one_class_fits(l1):
    for X in (np.ones((1, 2)), np.eye(12)):
        assert tc.MonotoneTreeClassifier(l1=l1).fit(X, [7] * len(X)).predict(X[:1]) == [7]


@pytest.mark.parametrize("l1", [-0.1, np.nan, "auto", None])
def test_a_bad_l1_is_refused(l1):
    with pytest.raises(ValueError, match="l1 must be"):
        tc.MonotoneTreeClassifier(l1=l1).fit(*sloping(20))
