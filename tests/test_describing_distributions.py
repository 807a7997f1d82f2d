"""Building distributions, reading figures off them, and measuring distances."""

import pickle

import numpy as np
import ot
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.model_selection import train_test_split

from treecore_py import Distributions, wasserstein

LEVELS = np.linspace(0, 1, 41)


def samples(seed, rows=30):
    rng = np.random.default_rng(seed)
    values = [rng.gamma(2, size=size).round(1) for size in rng.integers(1, 25, rows)]
    return values, [rng.integers(0, 4, len(row)) + np.eye(len(row))[0] for row in values]


def histograms(seed, rows=8):
    rng = np.random.default_rng(seed)
    edges = [np.cumsum(rng.uniform(0.1, 2, size + 1)) for size in rng.integers(1, 7, rows)]
    weights = [rng.integers(0, 4, len(row) - 1) + np.eye(len(row) - 1)[-1] for row in edges]
    laws = [stats.rv_histogram(pair, density=False) for pair in zip(weights, edges, strict=True)]
    return Distributions.from_histograms(edges, weights), laws


def test_samples_agree_with_numpy():
    values, weights = samples(0)
    y = Distributions.from_samples(values, weights)
    repeated = [np.repeat(row, counts.astype(int)) for row, counts in zip(values, weights, strict=True)]
    levels, edges = np.r_[0, np.random.default_rng(0).random(20), 1], [0, 0.5, 1, 2.5, 4]
    assert_array_equal(y.quantile(levels), [np.quantile(r, levels, method="inverted_cdf") for r in repeated])
    assert_allclose(y.mean(), [row.mean() for row in repeated])
    assert_allclose(y.std(), [row.std() for row in repeated], atol=1e-12)
    assert_allclose(y.exceedance(1.5), [np.mean(row > 1.5) for row in repeated], atol=1e-12)
    assert_allclose(y.histogram(edges), [np.histogram(r, edges)[0] / len(r) for r in repeated], atol=1e-12)
    assert not wasserstein(y, Distributions.from_samples(repeated)).any()


def test_histograms_agree_with_scipy():
    y, laws = histograms(1)
    levels, points = np.random.default_rng(0).random(20), np.linspace(-1, 12, 50)
    assert_allclose(y.quantile(levels), [law.ppf(levels) for law in laws])
    assert_allclose(y.cdf(points), [law.cdf(points) for law in laws], atol=1e-12)
    assert_allclose(y.mean(), [law.mean() for law in laws])
    assert_allclose(y.std(), [law.std() for law in laws])


def test_distances_between_samples_agree_with_pot_and_scipy():
    (a, a_weights), (b, b_weights) = samples(2), samples(3)
    first, second = Distributions.from_samples(a, a_weights), Distributions.from_samples(b, b_weights)
    rows = list(zip(a, b, a_weights, b_weights, strict=True))
    assert_allclose(wasserstein(first, second, p=1), [stats.wasserstein_distance(*row) for row in rows])
    squares = [ot.wasserstein_1d(u, v, s / s.sum(), t / t.sum(), p=2) for u, v, s, t in rows]
    assert_allclose(wasserstein(first, second) ** 2, squares)


@pytest.mark.parametrize("p", [1, 2])
def test_distances_between_histograms_agree_with_integration(p):
    (a, a_laws), (b, b_laws) = histograms(4), histograms(5)
    u = (np.arange(100_000) + 0.5) / 100_000
    expected = [np.mean(abs(f.ppf(u) - g.ppf(u)) ** p) for f, g in zip(a_laws, b_laws, strict=True)]
    assert_allclose(wasserstein(a, b, p) ** p, expected, rtol=1e-4)


def test_crps_agrees_with_its_definitions():
    values, _ = samples(6)
    expected = [abs(row - 1.5).mean() - abs(row - row[:, None]).mean() / 2 for row in values]
    assert_allclose(Distributions.from_samples(values).crps(np.full(30, 1.5)), expected, atol=1e-12)
    y, laws = histograms(7)
    below, above = np.linspace(-1, 3, 20_001), np.linspace(3, 15, 20_001)
    areas = [
        integrate.trapezoid(f.cdf(below) ** 2, below) + integrate.trapezoid(f.sf(above) ** 2, above)
        for f in laws
    ]
    assert_allclose(y.crps(np.full(8, 3)), areas, rtol=1e-5)


def test_close_levels_never_cross():
    y, _ = histograms(8)
    levels = np.sort((LEVELS[1:-1, None] + np.arange(-200, 200) * 2.0**-54).ravel())
    assert (np.diff(y.quantile(levels)) >= 0).all()


def test_a_large_offset_or_tiny_weights_lose_nothing():
    y = Distributions.from_samples([[1e9 + 1, 1e9 + 3]] * 2, [[1e-320, 1e-320], [1e308, 1e308]])
    assert_array_equal(y.std(), [1, 1])


@pytest.mark.parametrize("wrap", [list, pd.Series, pl.Series, pa.array, iter, np.array, pd.DataFrame])
def test_samples_come_in_any_container(wrap):
    assert_array_equal(Distributions.from_samples(wrap([[3.0, 1.0], [4.0, 8.0]])).mean(), [2, 6])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_long_table_follows_the_order_of_the_predictors(table):
    lines = table(
        {
            "to": ["b", "a", "b", None, "a"],
            "day": [1, 1, 1, 1, 2],
            "x": [4, 1, 0, 9, 3],
            "end": [6, 2, 4, 9, 5],
        }
    )
    X = table({"to": ["b", "a", "a", "b"], "day": [1.0, 2.0, 1.0, 1.0]})
    assert_array_equal(Distributions.from_frame(lines, "to", "x", order=X["to"]).mean(), [2, 2, 2, 2])
    bins = Distributions.from_frame(lines, ["to", "day"], ("x", "end"), order=X, weight="end")
    assert_allclose(bins.mean(), [3.8, 4, 1.5, 3.8])
    with pytest.raises(ValueError, match="key 'c' is empty"):
        Distributions.from_frame(lines, "to", "x", order=["a", "c"])


def test_keys_of_a_long_table_match_as_those_of_linked_tables_do():
    lines = pd.DataFrame({"shop": [7, 8, 7, None], "day": ["mo", "mo", "tu", "mo"], "x": [1, 2, 4, 8]})
    pairs = Distributions.from_frame(lines, ["shop", "day"], "x", order=[(7, "tu"), (8, "mo"), (7, "tu")])
    assert_array_equal(pairs.mean(), [4, 2, 4])
    with pytest.raises(ValueError, match=r"'shop' in order holds text.*same type"):
        Distributions.from_frame(lines, "shop", "x", order=["7", "eight"])
    with pytest.raises(ValueError, match=r"key \(None, 'mo'\) is empty"):
        Distributions.from_frame(lines, ["shop", "day"], "x", order=lines)


def test_rows_are_indexed_like_an_array():
    y = Distributions.from_samples(samples(9)[0])
    means = y.mean()
    for rows in (3, -1, slice(2, None, 3), [4, 4, 0], means > 2, (np.array([1, 2]), Ellipsis), []):
        assert_array_equal(y[rows].mean(), np.atleast_1d(means[rows]))
    part, _, part_means, _ = train_test_split(y, means, random_state=0)
    assert_array_equal(pickle.loads(pickle.dumps(part)).mean(), part_means)
    assert_array_equal(np.concatenate([y[5:], histograms(0)[0], y[:5]]).mean()[-5:], means[:5])
    assert len(list(y)) == 30
    assert len(repr(y).splitlines()) == 13


def test_later_changes_to_the_input_do_not_reach_the_distributions():
    values = np.array([[2.0, 1.0]])
    y = Distributions.from_samples(values)
    assert values.tolist() == [[2, 1]]
    values[:] = np.nan
    assert y.mean() == 1.5


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        ("samples", ([[1], []],), "row 1 is empty"),
        ("samples", ([[1], [2, np.nan]],), "row 1 has a value that is missing"),
        ("samples", (np.ma.masked_equal([[1, 2], [3, -9]], -9),), "row 1 has a value that is missing"),
        ("samples", ([[1], ["a"]],), "row 1 must be numbers"),
        ("samples", ([1, 2],), "row 0 must be a flat sequence"),
        ("samples", ([[1], [2, 3]], [[1], [1, -1]]), "row 1 has a weight that is negative"),
        ("samples", ([[1], [2, 3]], [[1], [1]]), "row 1 needs 2 weights"),
        ("histograms", ([0, 1], [[1], [0]]), "row 1 has no mass"),
        ("histograms", ([[0, 1], [0, 2, 1]], [[1], [1, 0]]), "row 1 has unsorted edges"),
        ("histograms", ([0, 1, np.inf], [[1, 1]]), "row 0 has a value that is missing, infinite"),
        ("histograms", ([0, 1], [[1], [1, 1]]), "row 1 needs 3 edges"),
        ("intervals", ([0, 3], [1, 2]), "row 1 has unsorted edges"),
    ],
)
def test_bad_input_is_refused_by_row(build, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(Distributions, f"from_{build}")(*arguments)


def test_bad_questions_are_refused():
    y = Distributions.from_intervals([0, 1, 2], [3, 4, 5])
    with pytest.raises(ValueError, match="between 0 and 1, not 90"):
        y.quantile([0.5, 90])
    with pytest.raises(ValueError, match="3 and 2 rows"):
        wasserstein(y, y[:2])
    with pytest.raises(ValueError, match="p must be 1 or 2"):
        wasserstein(y, y, p=3)
    with pytest.raises(TypeError, match="DistributionTree"):
        np.asarray(y)
