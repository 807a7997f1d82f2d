"""Leaf values are projected onto the true order: checked by enumerating inputs and by a general solver."""

import itertools

import numpy as np
import pytest
from scipy.optimize import isotonic_regression, nnls

from treecore.monotone.isotonic import isotonic
from treecore.monotone.projector import Projector
from treecore.nodes import NODE, Nodes
from treecore_py.model.trees import AGGREGATE, SUBSET, THRESHOLD, Lists

# A rising column with a code, a free one, a category, a falling one, and a rising derived key.
DIRECTIONS, N_CODES, N_LEVELS = [1, 0, 0, -1, 1], [1, 0, 0, 0], [0, 0, 3, 0]
SIZES = [5, 3, 3, 4, 3]
NAN, CODE = -1, -2
GRID = np.array(list(itertools.product(*(range(CODE if j == 0 else NAN, n) for j, n in enumerate(SIZES)))))


def random_tree(rng, n_leaves):
    """Nodes, and the leaf of every point of the grid. Half the trees never split off gaps alone."""
    hollow = rng.random() < 0.5
    table, leaf_of, subsets, size = np.zeros(2 * n_leaves - 1, NODE), np.zeros(len(GRID), int), [], 1
    while size < len(table):
        at, column, gaps = rng.choice(leaf_of), rng.integers(5), rng.integers(4)
        key, threshold = GRID[:, column], rng.choice([*range(SIZES[column] - 1), np.inf])
        kind, feature, left = THRESHOLD, column, key <= threshold
        if column == 2:
            subsets.append(np.flatnonzero(rng.random(3) < 0.5))
            kind, threshold, left = SUBSET, len(subsets) - 1, np.isin(key, subsets[-1])
        elif column == 4:
            kind, feature = AGGREGATE, 2_000_000_000
        left = np.select([key == NAN, key == CODE], [gaps & 1, gaps >> 1], left).astype(bool)
        here = leaf_of == at
        counted = left[here & (hollow | (key >= 0))]
        if counted.any() and not counted.all():
            direction = DIRECTIONS[column] if threshold < np.inf else 0
            rule = table[["child", "kind", "feature", "threshold", "gaps", "direction"]]
            rule[at] = size, kind, feature, threshold, gaps, direction
            leaf_of[here] = size + ~left[here]
            size += 2
    lists = Lists.of(subsets)
    return Nodes(table, lists.start, lists.items), leaf_of


def enumerated_pairs(leaf_of):
    cube = leaf_of.reshape([len(set(column)) for column in GRID.T])
    pairs = []
    for column in np.flatnonzero(DIRECTIONS):
        present = np.moveaxis(cube, column, 0)[-SIZES[column] :][:: DIRECTIONS[column]]
        pairs.append(np.column_stack([present[:-1].ravel(), present[1:].ravel()]))
    pairs = np.unique(np.concatenate(pairs), axis=0)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def quadratic_programme(values, weights, pairs):
    """The dual is a non-negative least-squares problem in one multiplier per pair."""
    if not len(pairs):
        return values
    incidence = (np.eye(len(values))[pairs[:, 0]] - np.eye(len(values))[pairs[:, 1]]).T
    root = np.sqrt(weights)
    multipliers = nnls(incidence / root[:, None], values * root, maxiter=100_000)[0]
    return values - incidence @ multipliers / weights


def projected(nodes, values, weights, **options):
    values = values.copy()
    Projector(N_CODES, N_LEVELS, **options).project(nodes, np.zeros(1, np.int64), values, weights)
    return values


@pytest.mark.parametrize("n_leaves", [1, 2, 5, 8, 12, 31, 90])
def test_small_trees_get_the_least_squares_solution(n_leaves):
    rng = np.random.default_rng(n_leaves)
    for trial in range(12):
        nodes, leaf_of = random_tree(rng, n_leaves)
        pairs = enumerated_pairs(leaf_of)
        values = rng.normal(size=(len(nodes), 1)).round(0 if trial % 2 else 9)
        weights = rng.integers(1, 4, len(nodes)) * 1.0 if trial % 2 else rng.lognormal(0, 2, len(nodes))
        fitted = projected(nodes, values, weights)[:, 0]
        assert np.all(fitted[pairs[:, 0]] <= fitted[pairs[:, 1]])
        np.testing.assert_allclose(fitted, quadratic_programme(values[:, 0], weights, pairs), atol=1e-8)


@pytest.mark.parametrize("exact_leaves", [7, 1000])
@pytest.mark.parametrize("step", [1, -1])
def test_columns_in_order_are_projected_as_each_is_alone(exact_leaves, step):
    rng = np.random.default_rng(exact_leaves)
    nodes, _ = random_tree(rng, 120)
    values = np.sort(rng.random((len(nodes), 30)) + rng.random((len(nodes), 1)))[:, ::step]
    weights = rng.lognormal(size=len(nodes))
    alone = [projected(nodes, column[:, None], weights, exact_leaves=exact_leaves) for column in values.T]
    expected = (np.maximum if step > 0 else np.minimum).accumulate(np.hstack(alone), axis=1)
    np.testing.assert_allclose(projected(nodes, values, weights, exact_leaves=exact_leaves), expected)


@pytest.mark.parametrize("exact_leaves", [2, 7, 40, 1000])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("by_rank", [False, True])
def test_order_holds_exactly_at_any_size_and_for_any_weights(exact_leaves, step, by_rank):
    rng = np.random.default_rng(exact_leaves)
    for _ in range(3):
        nodes, leaf_of = random_tree(rng, 150)
        pairs = enumerated_pairs(leaf_of)
        values = np.sort(rng.choice([0, 0.1, 0.1 + 2e-17, 0.3, 1], (len(nodes), 6)))[:, ::step]
        weights = 10.0 ** rng.uniform(-30, 30, len(nodes)) * (rng.random(len(nodes)) > 0.1)
        fitted = projected(nodes, values, weights, exact_leaves=exact_leaves, by_rank=by_rank)
        assert np.all(fitted[pairs[:, 0]] <= fitted[pairs[:, 1]])
        assert np.all(np.diff(fitted) * step >= 0)
        assert fitted.min() >= 0 and fitted.max() <= 1


@pytest.mark.parametrize("exact_leaves", [100, 5000])
def test_a_tree_3000_deep(exact_leaves):
    table = np.zeros(6001, NODE)
    splits = table[:-1:2]
    splits["child"], splits["threshold"] = np.arange(1, 6000, 2), np.arange(3000)
    splits["kind"], splits["direction"] = THRESHOLD, 1
    leaves = np.flatnonzero(table["child"] == 0)
    values = np.arange(6001.0)[:, None] + np.random.default_rng(0).normal(0, 30, (6001, 1))
    fitted = projected(Nodes(table), values, np.ones(6001), exact_leaves=exact_leaves)[leaves, 0]
    assert np.all(np.diff(fitted) >= 0)
    best = isotonic_regression(values[leaves, 0]).x
    assert np.abs(fitted - best).mean() < (1e-9 if exact_leaves > 3000 else 30)


def test_an_explicit_order():
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.argwhere(np.triu(rng.random((60, 60)) < 0.08, 1)))
    values, weights = rng.normal(size=(60, 2)), rng.uniform(0.1, 5, 60)
    for fitted, raw in zip(isotonic(values, weights, pairs).T, values.T, strict=True):
        np.testing.assert_allclose(fitted, quadratic_programme(raw, weights, pairs), atol=1e-9)
    with pytest.raises(ValueError, match="i < j"):
        isotonic(values, weights, [(3, 2)])
