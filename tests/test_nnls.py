"""The least squares kernel behind oblique splits, against SciPy and scikit-learn."""

import numpy as np
import pytest
import scipy.optimize
from sklearn.linear_model import Lasso

from treecore.cpu import use_avx2
from treecore.oblique.nnls import nnls

KINDS = ["plain", "correlated", "collinear", "constant", "badly scaled", "wide"]


def problem(kind, seed):
    rng = np.random.default_rng(seed)
    rows, columns = (7, 25) if kind == "wide" else (61, 11)
    X = rng.standard_normal((rows, columns))
    if kind == "correlated":
        X = 0.03 * X + rng.standard_normal((rows, 2)) @ rng.standard_normal((2, columns))
    if kind == "collinear":
        X[:, 3], X[:, 4], X[:, 5] = X[:, 0], X[:, 1] + X[:, 2], X[:, 1] - 2 * X[:, 6]
    if kind == "constant":
        X[:, 0], X[:, 1], X[:, 2] = 0, 1, 3
    y = X @ rng.standard_normal(columns) + rng.standard_normal(rows)
    if kind == "badly scaled":
        X *= 10.0 ** rng.integers(-12, 13, columns)
    return X, y, rng.integers(-1, 2, columns).astype(np.int8)


def lengths(X):
    return np.where(X.any(axis=0), np.linalg.norm(X, axis=0), 1)


@pytest.mark.parametrize("kind", KINDS)
def test_non_negative_weights_agree_with_scipy(kind):
    for seed in range(40):
        X, y, signs = problem(kind, seed)
        expected = scipy.optimize.nnls(X / lengths(X), y)[0] / lengths(X)
        found = nnls(X, y, np.ones_like(signs))
        assert (found >= 0).all()
        np.testing.assert_allclose(X @ found, X @ expected, atol=1e-6)
        if kind in ("plain", "correlated", "badly scaled"):  # elsewhere many weights give the same fit
            np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_free_weight_is_the_difference_of_two_non_negative_ones(kind):
    for seed in range(40):
        X, y, signs = problem(kind, seed)
        unit = X / lengths(X)
        doubled = np.hstack([unit[:, signs >= 0], -unit[:, signs <= 0]])
        found = nnls(X, y, signs)
        assert (found * signs >= 0).all()
        best = scipy.optimize.lsq_linear(doubled, y, (0, np.inf), method="bvls").x
        np.testing.assert_allclose(X @ found, doubled @ best, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("l1", [0.01, 0.3])
def test_penalised_weights_meet_the_conditions_for_a_minimum(kind, l1):
    for seed in range(40):
        X, y, signs = problem(kind, seed)
        found = nnls(X, y, signs, l1)
        start, end = (np.where(signs, signs * s, abs(s)) for s in [y, y - X @ found] @ (X / lengths(X)))
        penalty = l1 * max(start.max(), 0)
        assert (found * signs >= 0).all()
        assert (end <= penalty + 1e-6).all()
        np.testing.assert_allclose(end[found != 0], penalty, atol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
def test_penalised_weights_agree_with_the_lasso(positive):
    X, y, signs = problem("plain", 0)
    X /= lengths(X)
    strongest = (y @ X).max() if positive else abs(y @ X).max()
    lasso = Lasso(0.2 * strongest / len(y), fit_intercept=False, positive=positive, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(nnls(X, y, np.full_like(signs, positive), 0.2), lasso.coef_, atol=1e-8)


def test_both_instruction_sets_give_the_same_bits():
    found = []
    for wanted in (False, True):
        use_avx2(wanted)
        found.append(nnls(*problem("correlated", 0)))
    np.testing.assert_array_equal(*found)
