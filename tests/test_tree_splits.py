"""A tree takes the best split: checked against trying every split, and against scikit-learn."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr, xlogy
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from support import skip_if_scikit_learn_differs
from treecore_py import TreeClassifier, TreeRegressor

CODE = -9


def shares(y, w):
    return np.bincount(y, w, minlength=4) / w.sum()


def absolute_error(y, w):
    return sum((np.abs(column[:, None] - column) @ w).min() for column in y.T)


def ordered_gini(y, w):
    below = np.cumsum(shares(y, w))
    return w.sum() * (below * (1 - below)).sum()


RISKS = {
    "gini": lambda y, w: w.sum() * (1 - (shares(y, w) ** 2).sum()),
    "ordered gini": ordered_gini,
    "entropy": lambda y, w: w.sum() * entr(shares(y, w)).sum(),
    "squared_error": lambda y, w: (w @ (y - w @ y / w.sum()) ** 2).sum(),
    "absolute_error": absolute_error,
    "poisson": lambda y, w: (w @ xlogy(y, y / (w @ y / w.sum()))).sum(),
}


def rank_gain(criterion, y, w, high):
    """From each row's dominance sets: the rows at least as high in class, and in the split."""
    by_class, by_split = y >= y[:, None], high >= high[:, None]
    both, classes, split = (by_class & by_split) @ w, by_class @ w, by_split @ w
    if criterion == "rank_gini":
        return w @ (both / split - classes / w.sum())
    return w @ np.log(w.sum() * both / (classes * split))


def gain(criterion, y, w, left, direction):
    if criterion.startswith("rank"):
        sides = {1: [~left], -1: [left], 0: [left, ~left]}[direction]
        return max(rank_gain(criterion, y, w, high) for high in sides)
    risk = RISKS[criterion]
    return risk(y, w) - risk(y[left], w[left]) - risk(y[~left], w[~left])


def every_split(column, direction):
    """Each split's left rows, and the direction that it must obey."""
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
        for size in range(1, len(set(codes))):
            yield from ((np.isin(codes, subset), 0) for subset in combinations(set(codes), size))
        return
    x = column.to_numpy()
    present = ~np.isnan(x) & (x != CODE)
    for threshold, nan_left, code_left in product(np.unique(x[present]), [False, True], [False, True]):
        left = np.where(present, x <= threshold, np.where(x == CODE, code_left, nan_left))
        yield left, direction if threshold < x[present].max() else 0


def random_column(rng, kind, n_rows):
    if kind == "category":
        return pd.Series(rng.choice(["a", "b", "c", "d", None], n_rows), dtype="category")
    x = rng.integers(0, 12, n_rows) * 1.0
    return pd.Series(
        np.where(rng.random(n_rows) < 0.3 * (kind == "gaps"), rng.choice([np.nan, CODE], n_rows), x)
    )


CLASSES = [("gini", 2), ("gini", 4), ("ordered gini", 4), ("entropy", 2), ("entropy", 4)]
RANKS = [("rank_gini", 2), ("rank_gini", 4), ("rank_mutual_information", 2), ("rank_mutual_information", 4)]
NUMBERS = list(product(["squared_error", "absolute_error", "poisson"], [1, 2]))


@pytest.mark.parametrize("kind", ["number", "gaps", "category"])
@pytest.mark.parametrize(("criterion", "width"), CLASSES + RANKS + NUMBERS)
def test_the_root_split_is_the_best_allowed(criterion, width, kind):
    rng = np.random.default_rng(width)
    numeric = (criterion, width) in NUMBERS
    directed = kind != "category" and (criterion, width) != ("gini", 4)
    for direction, weighted, fewest in product([0, 1, -1] if directed else [0], [False, True], [1, 6]):
        n_rows = rng.integers(16, 70)
        column, w = random_column(rng, kind, n_rows), rng.uniform(0.2, 3, n_rows) ** weighted
        y = rng.gamma(2, size=(n_rows, width)) if numeric else rng.permutation(np.arange(n_rows) % width)
        if kind == "category":
            fewest = 1  # levels sorted by mean can miss the best subset that is large enough
        response = y.mean(axis=1) if numeric else y
        response = rankdata(response) if criterion == "absolute_error" else response

        def rise(left, response=response, w=w):
            return np.average(response[~left], weights=w[~left]) - np.average(response[left], weights=w[left])

        options = {"class_order": range(width)} if criterion.startswith(("rank", "ordered")) else {}
        tree = (TreeRegressor if numeric else TreeClassifier)(
            criterion=criterion.split()[-1],
            prune=None,
            max_depth=1,
            min_samples_leaf=fewest,
            missing_values=[CODE],
            monotone_constraints=[direction],
            **options,
        ).fit(column.to_frame("x"), y, w)
        allowed = {
            left.tobytes(): gain(criterion, y, w, left, direction)
            for left, sign in every_split(column, direction)
            if fewest <= left.sum() <= n_rows - fewest and sign * rise(left) >= -1e-12
        }
        left = tree.apply(column.to_frame("x")) == 1
        found = allowed[left.tobytes()] if tree.n_leaves_ > 1 else 0
        assert found == pytest.approx(max([0, *allowed.values()]), abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_several_columns_for_many_ordered_classes(seed):
    rng, criterion = np.random.default_rng(seed), "rank_mutual_information"
    X, w = rng.normal(size=(90, 4)), rng.lognormal(size=90)
    y = (rankdata(X @ [1, -1, 1, -1] * (seed % 2) + rng.normal(size=90)) * 9 // 91).astype(int)
    tree = TreeClassifier(criterion=criterion, prune=None, max_depth=1, class_order=range(9)).fit(X, y, w)
    best = max(gain(criterion, y, w, column <= cut, 0) for column in X.T for cut in np.sort(column)[:-1])
    assert gain(criterion, y, w, tree.apply(X) == 1, 0) == pytest.approx(best)


@pytest.mark.parametrize(("criterion", "width"), [("gini", 2), ("gini", 4), ("entropy", 4), *NUMBERS])
@pytest.mark.parametrize("limit", [{"max_depth": 4}, {"max_leaf_nodes": 12}])
def test_the_same_tree_as_scikit_learn(criterion, width, limit):
    skip_if_scikit_learn_differs(criterion)
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 900, 5)).astype(np.float32)
    X[:, :2] = X[:, :2].round(1)  # columns of few values are counted, and the rest sorted
    score, w = X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(size=900), rng.uniform(0.5, 2, 900)
    numeric = (criterion, width) in NUMBERS
    y = np.exp(score[:, None] / 3 + X[:, 2 : 2 + width] / 3) if numeric else rankdata(score) * width // 901
    options = {"criterion": criterion, "min_samples_leaf": 15, **limit}
    ours = (TreeRegressor if numeric else TreeClassifier)(prune=None, **options).fit(X, y, w)
    theirs = (DecisionTreeRegressor if numeric else DecisionTreeClassifier)(**options).fit(X, y, w)
    predict = "predict" if numeric else "predict_proba"
    np.testing.assert_allclose(getattr(ours, predict)(new), getattr(theirs, predict)(new), atol=1e-12)
    impurities = np.sort(ours.model_.trees.impurity), np.sort(theirs.tree_.impurity)
    np.testing.assert_allclose(*impurities, atol=1e-9)
