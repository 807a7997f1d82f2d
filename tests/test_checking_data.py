"""The data check, against a comparison of every pair of rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr

from treecore_py import check_monotone_data


def every_pair(X, y, directions, match_free=False, codes=()):
    a, b = X[:, None], X[None]
    gap = np.isnan(X) | np.isin(X, codes)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    better = np.where(np.array(directions) > 0, a > b, a < b) & ~gap[:, None] & ~gap[None]
    fine = np.where(directions, same | better, same | (not match_free))
    dominates = fine.all(axis=2) & ~np.eye(len(y), dtype=bool)
    clash = dominates & (y[:, None] < y[None])
    pairs = len(y) * (len(y) - 1)
    return (dominates | dominates.T).sum() / pairs, (clash | clash.T).sum() / pairs, (clash | clash.T).sum(1)


@pytest.mark.parametrize("match_free", [False, True])
@pytest.mark.parametrize("directions", [[1, -1, 0], [0, 0, 0], [1, -1, 0, 1] * 5])
def test_the_counts_are_those_of_every_pair(directions, match_free):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 5, (300, 1)) * np.array(directions)
    X = level + (rng.random(level.shape) < 0.1) * 1.0
    X[:, :2] = np.where(rng.random((300, 2)) < 0.2, rng.choice([np.nan, -9, np.inf], (300, 2)), X[:, :2])
    y = level[:, 0] + rng.integers(0, 3, 300)
    check = check_monotone_data(X, y, directions, match_free=match_free, missing_values=[-9])
    comparable, clashing, clashes = every_pair(X, y, directions, match_free, [-9])
    assert clashing > 0
    assert (check.comparable, check.clashing) == pytest.approx((comparable, clashing))
    assert check.comparable_error == check.clashing_error == 0
    np.testing.assert_array_equal(check.clashes, clashes)


def test_a_sample_states_its_error():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    y = X.sum(axis=1) + rng.standard_normal(2000)
    exact = check_monotone_data(X, y)
    checks = [check_monotone_data(X, y, max_pairs=4e5, random_state=seed) for seed in range(60)]
    misses = [
        [
            (c.comparable - exact.comparable) / c.comparable_error,
            (c.clashing - exact.clashing) / c.clashing_error,
        ]
        for c in checks
    ]
    np.testing.assert_allclose(np.sqrt(np.mean(np.square(misses), axis=0)), 1, atol=0.3)
    assert "a sample of 200" in repr(checks[0])


def test_a_large_table_takes_little_memory_and_still_shows_its_worst_row():
    X = np.random.default_rng(0).random((50_000, 2))
    y = X.sum(axis=1)
    X[777], y[777] = 2, -1
    tracemalloc.start()
    check = check_monotone_data(X, y, max_pairs=1e7, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert check.worst_rows[0] == 777
    assert peak < 20 * X.nbytes


def test_a_wrong_direction_is_pointed_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((500, 3)), columns=["income", "debt", "noise"])
    X["town"] = rng.choice(["a", "b"], 500)
    rank = np.digitize(X.income - X.debt, [-1, 1])
    order = ["poor", "fair", "good"]
    check = check_monotone_data(X, np.array(order)[rank], class_order=order)
    assert check.apparent == {"income": 1, "debt": -1, "noise": 0}
    assert check.contradicted == ["debt"]
    assert check.correlations["debt"] == pytest.approx(spearmanr(X.debt, rank).statistic)
    assert "debt    rising   falling" in repr(check)
    for levels in (order, [2.5, 0.5, 1.5]):
        ordered = pd.Series(pd.Categorical.from_codes(rank, levels, ordered=True))
        assert check_monotone_data(X, ordered, {"income": 1, "debt": -1}).clashing == 0
    with pytest.raises(ValueError, match="class_order"):
        check_monotone_data(X, np.array(order)[rank])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("columns", "density"), [(4, 0.3), (150, 0.01)])
@pytest.mark.parametrize("codes", [[], [0, -1]])
def test_tables_of_mostly_zeros(form, columns, density, codes):
    rng = np.random.default_rng(0)
    X = rng.choice([-1, 1, 2, 3, np.nan], (200, columns)) * (rng.random((200, columns)) < density)
    X[np.isnan(X) & (rng.random(X.shape) > density)] = 0
    X[100:] = X[:100] + (rng.random((100, columns)) < density / 2)
    y, directions = np.arange(200) % 3, rng.choice([-1, 0, 1], columns)
    check = check_monotone_data(form(X), y, directions, match_free=True, missing_values=codes)
    comparable, clashing, clashes = every_pair(X, y, directions, True, codes)
    assert clashing > 0 and (check.comparable, check.clashing) == pytest.approx((comparable, clashing))
    np.testing.assert_array_equal(check.clashes, clashes)
    for values, found in zip(X.T, check.correlations.values(), strict=True):
        known = ~np.isnan(values) & ~np.isin(values, codes)
        varied = len(set(values[known])) > 1 and len(set(y[known])) > 1
        assert found == pytest.approx(
            spearmanr(values[known], y[known]).statistic if varied else 0, abs=1e-12
        )


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="one row"):
        check_monotone_data([[1]], [1])
    with pytest.raises(ValueError, match="max_pairs"):
        check_monotone_data([[1], [2]], [1, 2], max_pairs=0)
    with pytest.raises(ValueError, match="row 1"):
        check_monotone_data([[1], [2]], [1.5, np.nan])
