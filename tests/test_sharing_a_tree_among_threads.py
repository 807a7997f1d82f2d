"""Several threads grow the tree that one does."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse

import treecore_py as tc
from support import CODES, DIRECTIONS, awkward_table
from treecore_py.growth import grower


@pytest.fixture(autouse=True)
def small_tables_are_shared(monkeypatch):
    monkeypatch.setattr(grower, "CELLS_PER_THREAD", 1)


def assert_same_for_any_threads(model, X, y, weights=None):
    expected = asdict(model.set_params(n_jobs=1).fit(X, y, weights).subtrees_.tree)
    for n_jobs in (2, 7):
        tree = model.set_params(n_jobs=n_jobs).fit(X, y, weights).subtrees_.tree
        np.testing.assert_equal(asdict(tree), expected)


@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1},
        {"max_depth": 6},
        {"max_leaf_nodes": 40},
        {"min_weight_fraction_leaf": 0.01},
        {"criterion": "absolute_error", "monotone_constraints": DIRECTIONS},
    ],
    ids=str,
)
def test_every_node_and_rule_is_the_same(oblique, options):
    X, score = awkward_table(4000)
    model = tc.TreeRegressor(prune=None, oblique=oblique, missing_values=CODES, **options)
    assert_same_for_any_threads(model, X, score, np.random.default_rng(0).lognormal(size=len(X)))


def test_a_long_chain_of_splits_and_a_single_leaf():
    X = sparse.random(1500, 200, 0.01, "csr", random_state=0)
    labels = np.digitize(X @ np.ones(200), [0.1, 1])
    assert_same_for_any_threads(tc.TreeClassifier(prune=None), X, labels)
    assert_same_for_any_threads(tc.TreeClassifier(prune=None), X, 0 * labels)
