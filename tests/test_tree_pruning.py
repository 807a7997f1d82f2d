"""Choosing and changing the size of a single tree."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecore_py as tc
from support import skip_if_scikit_learn_differs
from treecore_py import TreeClassifier, TreeRegressor

COSTS = np.array([[0, 1, 4], [3, 0, 2], [9, 4, 0.5]])


def table(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32)
    y = X[:, 0] - X[:, 1] + 2 * np.sin(2 * X[:, 2]) + rng.normal(size=n_rows)
    return X, y, rng.uniform(0.3, 3, n_rows)


def classes(y):
    return np.digitize(y, [-1, 1])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"])
def test_the_path_is_scikit_learns(criterion):
    skip_if_scikit_learn_differs(criterion)
    X, y, w = table()
    numeric = criterion not in ("gini", "entropy")
    y = np.exp(np.column_stack([y, X[:, 3]]) / 3) if numeric else classes(y)
    options = {"criterion": criterion, "min_samples_leaf": 8}
    ours = (TreeRegressor if numeric else TreeClassifier)(prune=None, **options).fit(X, y, w)
    theirs = (DecisionTreeRegressor if numeric else DecisionTreeClassifier)(random_state=0, **options)
    path = theirs.cost_complexity_pruning_path(X, y, w)
    real = path.ccp_alphas > 1e-12  # scikit-learn can split a pure node for a gain of rounding error
    found = pd.DataFrame(ours.pruning_path_).query("ccp_alpha > 1e-12")
    np.testing.assert_allclose(found.ccp_alpha, path.ccp_alphas[real])
    np.testing.assert_allclose(found.impurity, path.impurities[real])
    for alpha in [0, *path.ccp_alphas[real][::5] * 1.0001]:
        fitted = clone(ours).set_params(ccp_alpha=alpha).fit(X, y, w)
        np.testing.assert_allclose(
            fitted.predict(X), theirs.set_params(ccp_alpha=alpha).fit(X, y, w).predict(X)
        )


def squared(tree, X, y):
    return (tree.predict(X) - y) ** 2


def cost(tree, X, y):
    return COSTS[y, tree.predict(X)]


def brier(tree, X, y):
    return ((tree.predict_proba(X) - np.eye(3)[y]) ** 2).sum(axis=1)


def ranked_brier(tree, X, y):
    return (np.cumsum(tree.predict_proba(X) - np.eye(3)[y], axis=1) ** 2).sum(axis=1)


MONOTONE = {"monotone_constraints": [1, -1, 0, 0]}


@pytest.mark.parametrize(
    ("tree", "loss"),
    [
        (TreeRegressor(), squared),
        (TreeRegressor(**MONOTONE), squared),
        (TreeRegressor(linear_leaves=True), squared),
        (TreeRegressor(criterion="absolute_error"), lambda *a: np.sqrt(squared(*a))),
        (TreeClassifier(), brier),
        (TreeClassifier(**MONOTONE), ranked_brier),
        (TreeClassifier(cost_matrix=COSTS), cost),
        (TreeClassifier(cost_matrix=COSTS, **MONOTONE), cost),
    ],
)
def test_the_held_out_loss_is_that_of_the_models_that_users_get(tree, loss):
    X, y, w = table(250)
    y = classes(y) if isinstance(tree, TreeClassifier) else y
    w[::17] = 0
    tree = clone(tree).set_params(cv=KFold(3), min_samples_leaf=2).fit(X, y, w)
    path = tree.pruning_path_
    folds = [
        (clone(tree).set_params(prune=None).fit(X[train], y[train], w[train]), test)
        for train, test in KFold(3).split(X)
    ]
    alphas = np.append(np.sqrt(path["ccp_alpha"][:-1]) * np.sqrt(path["ccp_alpha"][1:]), 1e9)
    scored = np.flatnonzero(~np.isnan(path["loss"]))
    assert len(scored) > 5 and scored[0] == 0 and scored[-1] == len(alphas) - 1
    for step in scored[::2]:
        alpha = alphas[step]
        losses = np.concatenate([loss(fold.pruned(ccp_alpha=alpha), X[at], y[at]) for fold, at in folds])
        mean = np.average(losses, weights=w)
        assert path["loss"][step] == pytest.approx(mean)
        variance = np.average((losses - mean) ** 2, weights=w) * (w**2).sum() / w.sum() ** 2
        assert path["standard_error"][step] == pytest.approx(np.sqrt(variance))
    chosen = path["loss"][path["n_leaves"] == tree.n_leaves_]
    assert chosen == pytest.approx(np.nanmin(path["loss"]), rel=0.002 if tree.monotone_constraints else 1e-9)


def test_a_cross_validated_cost_by_hand():
    """Either half of the rows has a leaf of class 0, and one in which a third are of class 1."""
    X, y = np.tile([0, 0, 0, 1, 1, 1], 2)[:, None], np.tile([0, 0, 0, 0, 0, 1], 2)
    tree = TreeClassifier(cost_matrix=[[0, 1], [4, 0]], cv=KFold(2)).fit(X, y)
    assert tree.pruning_path_["n_leaves"].tolist() == [2, 1]
    assert tree.pruning_path_["loss"] == pytest.approx([2 / 6, 4 / 6])
    assert tree.predict([[0], [1]]).tolist() == [0, 1]
    assert TreeClassifier(cv=KFold(2)).fit(X, y).predict([[0], [1]]).tolist() == [0, 0]


@pytest.mark.parametrize("prune", ["cv", "holdout"])
def test_pruning_finds_the_true_size(prune):
    X, _, _ = table(1500)
    noise = np.random.default_rng(1).normal(size=1500)
    y = 3 * (X[:, 0] > 0) * (1 + (X[:, 1] > 0)) + noise
    tree = TreeRegressor(prune=prune, one_standard_error=True, random_state=0)
    assert tree.fit(X, y).n_leaves_ == 3
    assert tree.fit(X, noise).n_leaves_ == 1


def test_one_standard_error_takes_the_smallest_tree_within_it():
    X, y, _ = table(1000)
    tree = TreeRegressor(one_standard_error=True, random_state=0).fit(X, y)
    path = pd.DataFrame(tree.pruning_path_)
    best = path.loc[path.loss.idxmin()]
    assert tree.n_leaves_ == path.n_leaves[path.loss <= best.loss + best.standard_error].min() < best.n_leaves


def mixed_table(n_rows, seed):
    X, y, _ = table(n_rows, seed)
    frame = pd.DataFrame(X, columns=list("abcd"), dtype=float)
    frame["d"] = np.array(list("pqrs"))[np.digitize(X[:, 3], [-1, 0, 1])]
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.1)
    return frame, y + np.abs(X[:, 3])


@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson", "gini", "entropy"])
def test_every_size_is_monotone_after_saving_and_loading(criterion, oblique, tmp_path):
    (X, y), (new, _) = mixed_table(500, 0), mixed_table(600, 1)
    numeric = criterion not in ("gini", "entropy")
    tree = (TreeRegressor if numeric else TreeClassifier)(
        monotone_constraints={"a": 1, "b": -1}, criterion=criterion, oblique=oblique, prune="holdout"
    )
    tree.set_params(random_state=0).fit(X, np.exp(y / 3) if numeric else classes(y)).save(tmp_path / "tree")
    loaded = tc.load(tmp_path / "tree")

    def scores(model, rows):
        return model.predict(rows) if numeric else np.cumsum(model.predict_proba(rows)[:, ::-1], axis=1)

    np.testing.assert_array_equal(scores(loaded.pruned(tree.n_leaves_), new), scores(tree, new))
    for size in (2, 5, 11, 30, 70, 10_000):
        model = loaded.pruned(size)
        assert model.n_leaves_ <= size
        for moved in (new.assign(a=new.a + 0.3), new.assign(b=new.b - 0.3)):
            assert np.all(scores(model, moved) >= scores(model, new))


def test_another_size_is_the_one_that_refitting_gives():
    X, y = mixed_table(400, 0)
    tree = TreeRegressor(random_state=0).fit(X, y)
    before = tree.predict(X)
    for size in (1, 6, 90):
        other = pickle.loads(pickle.dumps(tree)).pruned(size)
        np.testing.assert_array_equal(other.predict(X), clone(other).fit(X, y).predict(X))
        assert other.n_leaves_ == max(n for n in tree.pruning_path_["n_leaves"] if n <= size)
        assert tree.pruned(size).n_leaves_ == len(set(other.apply(X)))
    np.testing.assert_array_equal(tree.predict(X), before)


@pytest.mark.parametrize("y", [["a"], ["a"] * 5, ["a", "b"], ["b"] * 20 + ["c"] * 20 + ["a"]])
@pytest.mark.parametrize("prune", ["cv", "holdout"])
def test_rare_classes_and_few_rows(y, prune):
    X = np.arange(len(y))[:, None]
    tree = TreeClassifier(prune=prune, random_state=0).fit(X, y)
    assert tree.classes_.tolist() == sorted(set(y))
    assert tree.predict_proba(X).mean(axis=0) == pytest.approx(np.unique(y, return_counts=True)[1] / len(y))


@pytest.mark.parametrize("options", [{}, MONOTONE, {"linear_leaves": True}])
def test_units_threads_and_rows_without_weight_change_nothing(options):
    X, y, w = table(6000)
    tree = TreeRegressor(random_state=0, cv=2, min_samples_leaf=25, n_jobs=1, **options)
    expected = tree.fit(X, y, w).predict(X)
    np.testing.assert_array_equal(clone(tree).set_params(n_jobs=2).fit(X, y, w).predict(X), expected)
    padded = np.vstack([X[:50] + 1, X]), np.append(y[:50], y), np.append(np.zeros(50), w)
    np.testing.assert_array_equal(tree.fit(*padded).predict(X), expected)
    for scale in (1e-200, 1e200):
        np.testing.assert_allclose(tree.fit(X, y * scale, w * 1e40).predict(X) / scale, expected, atol=1e-8)
    np.testing.assert_allclose(tree.fit(X, y + 1e9, w * 1e-6).predict(X) - 1e9, expected, atol=1e-4)


def test_one_wild_target_does_not_move_a_monotone_median_tree():
    X, y, _ = table(600)
    tree = TreeRegressor(criterion="absolute_error", random_state=0, **MONOTONE)
    clean = np.abs(tree.fit(X, y).predict(X) - y)[1:].mean()
    assert np.abs(tree.fit(X, np.append(1e12, y[1:])).predict(X) - y)[1:].mean() < 1.2 * clean


def test_five_points_on_a_rising_cubic():
    x = np.arange(-2.0, 3)
    tree = TreeRegressor(monotone_constraints=[1], prune=None).fit(x[:, None], x**3)
    assert tree.predict(x[:, None]).tolist() == (x**3).tolist()


def test_a_tree_1500_deep():
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    tree = TreeClassifier(cv=2, random_state=0).fit(X, y)
    assert tree.pruned(ccp_alpha=0).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    "cv", [1, "ten", GroupKFold(2), [], [([0, 1], [400])], [([0.5], [1])], [3], [([True], [False])]]
)
def test_bad_folds_are_refused(cv):
    with pytest.raises(ValueError, match="cv "):
        TreeRegressor(cv=cv).fit(*table())


@pytest.mark.parametrize("size", [{}, {"n_leaves": 0}, {"ccp_alpha": -1}, {"n_leaves": 2, "ccp_alpha": 1}])
def test_bad_sizes_are_refused(size):
    with pytest.raises(ValueError, match=r"n_leaves|ccp_alpha"):
        TreeRegressor(prune=None).fit(*table()).pruned(**size)


def test_an_unpruned_tree_is_its_own_path():
    X, y, _ = table()
    tree = TreeRegressor(prune=None).fit(X, y)
    assert tree.model_ is tree.subtrees_.full
    tree = pickle.loads(pickle.dumps(tree))
    np.testing.assert_allclose(tree.pruned(1).predict(X), y.mean())
    np.testing.assert_array_equal(tree.pruned(3).pruned(ccp_alpha=0).predict(X), y)


def test_a_tree_can_be_handed_on_without_its_path(tmp_path):
    X, y, _ = table(3000)
    tree = TreeRegressor(prune="holdout", random_state=0).fit(X, y)
    tree.save(tmp_path / "whole")
    tree.without_path().save(tmp_path / "bare")
    bare = tc.load(tmp_path / "bare")
    np.testing.assert_array_equal(bare.predict(X), tree.predict(X))
    assert (tmp_path / "bare").stat().st_size < (tmp_path / "whole").stat().st_size / 5
    with pytest.raises(AttributeError, match="without_path"):
        bare.pruned(3)


def test_every_size_is_monotone_in_a_linked_column():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"id": np.arange(300), "age": rng.normal(size=300)})
    fees = pd.DataFrame({"id": rng.integers(300, size=900), "amount": rng.gamma(2, size=900)})
    y = np.bincount(fees.id, fees.amount, 300) * np.sin(loans.age + 1) + rng.normal(size=300)
    X, more = (
        tc.Relational(loans, tables={"fees": tc.Table(fees.assign(amount=fees.amount + rise), key="id")})
        for rise in (0, rng.random(900))
    )
    tree = TreeRegressor(monotone_constraints={"fees.amount": 1}, cv=3, random_state=0).fit(X, y)
    assert tree.score(X, y) > 0.6
    for size in (4, 15, 60, 300):
        assert np.all(tree.pruned(size).predict(more) >= tree.pruned(size).predict(X))


def test_a_damaged_path_is_refused_on_loading(tmp_path):
    tree = TreeRegressor(prune=None).fit(*table())
    tree.subtrees_ = replace(tree.subtrees_, gain=tree.subtrees_.gain[1:])
    tree.save(tmp_path / "tree")
    with pytest.raises(ValueError, match="gain has shape"):
        tc.load(tmp_path / "tree")
