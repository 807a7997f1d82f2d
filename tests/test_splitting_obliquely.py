"""Oblique splits: what the sums look like, on clean and awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treecore_py as tc
from support import CODES, awkward_table
from treecore.cpu import use_avx2
from treecore_py.boosting.rounds import KeyedRounds
from treecore_py.model.trees import LEAF, OBLIQUE

MODELS = {
    "tree": lambda **more: tc.TreeRegressor(prune=None, oblique=True, **more),
    "forest": lambda **more: tc.ForestRegressor(5, oblique=True, random_state=0, **more),
    "boosting": lambda **more: tc.BoostingRegressor(n_estimators=20, oblique=True, random_state=0, **more),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def plane(rows=600, columns=4):
    X = np.random.default_rng(0).standard_normal((rows, columns))
    return X, X[:, 0] - 2 * X[:, 1] + 0.5 * X[:, 2]


def root_sum(X, y, sample_weight=None, **more):
    """The root's weight for each column."""
    trees = MODELS["tree"](max_depth=1, **more).fit(X, y, sample_weight).model_.trees
    assert trees.kind[0] == OBLIQUE
    return dict(zip(trees.sums.column.tolist(), trees.sums.weight.tolist(), strict=True))


def assert_rows_reach_the_leaves_they_made(tree, X):
    trees = tree.model_.trees
    assert (trees.kind == OBLIQUE).any()
    reached = np.bincount(tree.apply(X), minlength=len(trees.kind))
    np.testing.assert_array_equal(reached, np.where(trees.kind == LEAF, trees.weight, 0))


def test_a_sum_is_short_and_in_the_columns_own_units():
    X, y = plane()
    assert root_sum(X, y) == {1: -1, 0: 0.5, 2: 0.25}
    assert root_sum(X * [1e6, 1, 3e-3, 1] + [1e15, 0, 0, 0], y * 1e-9) == {1: -1, 0: 5e-7, 2: 83.3}


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_extreme_magnitudes_give_the_same_sum(scale):
    X, y = plane()
    assert root_sum(X * scale, y) == root_sum(X, y)


def test_close_columns_keep_the_digits_that_their_difference_needs():
    X, _ = plane()
    close = np.column_stack([X[:, 0], (X[:, 0] + 1e-4 * X[:, 1]) / 1.23456789])
    y = X[:, 1] + 0.3 * X[:, 0]
    weights = root_sum(close, y)
    assert np.corrcoef(close @ [weights[0], weights[1]], y)[0, 1] > 0.99


def test_a_weight_never_opposes_its_constraint():
    X, y = plane()
    assert set(root_sum(X, y, monotone_constraints=[1, -1, -1, 0])) == {0, 1}


def test_row_weights_decide_the_sum():
    X, y = plane()
    y[:300] = X[:300, 3] * 5
    assert root_sum(X, y, np.repeat([1e-9, 1], 300)) == {1: -1, 0: 0.5, 2: 0.25}


def test_the_few_useful_columns_are_found_among_thousands():
    X, y = plane(400, 2000)
    weights = root_sum(X, y + 0.3 * np.random.default_rng(1).standard_normal(400))
    assert list(weights)[:3] == [1, 0, 2]
    assert len(weights) < 10


@every_model
def test_sums_beat_single_columns_on_a_slope(make):
    X, y = plane(1200)
    errors = [
        np.mean((make().set_params(oblique=oblique).fit(X[:600], y[:600]).predict(X[600:]) - y[600:]) ** 2)
        for oblique in (True, False)
    ]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_gaps_codes_and_infinities_route_in_prediction_as_in_fitting(dtype):
    X, y = plane(5000)
    rng, huge = np.random.default_rng(1), np.finfo(dtype).max
    odd = rng.choice([np.nan, -9, np.inf, -np.inf, huge, -huge], X.shape)
    X = np.where(rng.random(X.shape) < 0.02, odd, X).astype(dtype)
    given = X.copy()
    assert_rows_reach_the_leaves_they_made(MODELS["tree"](missing_values=[-9]).fit(X, y), X)
    np.testing.assert_array_equal(X, given)


def test_a_gap_or_code_takes_the_mean_of_the_node():
    X, y = plane()
    X[:, 0] += 100
    X[:20, 0], X[20:40, 0] = np.nan, -9
    sums = MODELS["tree"](max_depth=1, missing_values=[-9]).fit(X, y).model_.trees.sums
    assert sums.fill[sums.column == 0] == pytest.approx(X[40:, 0].mean(), abs=0.01)


def test_every_ordered_kind_of_column_can_join_a_sum():
    rng = np.random.default_rng(0)
    days, size, flag = rng.integers(0, 100, 500), rng.integers(0, 3, 500), rng.random(500) < 0.5
    X = pd.DataFrame(
        {
            "town": rng.choice(["a", "b", "c"], 500),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "size": pd.Categorical.from_codes(size, ["s", "m", "l"], ordered=True),
            "flag": flag,
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    y = days / 50 + size + flag
    assert root_sum(X, y) == {2: 1, 1: 2.31e-13, 3: 1}
    assert_rows_reach_the_leaves_they_made(MODELS["tree"]().fit(X, y), X)


@every_model
@pytest.mark.parametrize("codes", [None, [0, 1]])
def test_sparse_input_gives_the_same_model(make, codes):
    X, y = plane()
    rare = sparse.random(len(X), 30, 0.01, random_state=0).toarray()  # most nodes store none of their cells
    X = np.hstack([rare, np.where(np.abs(X) < 0.6, 0, X.round(1))])
    dense, packed = (make(missing_values=codes).fit(table, y) for table in (X, sparse.csr_array(X)))
    assert len(packed.model_.trees.sums)
    np.testing.assert_array_equal(dense.predict(X), packed.predict(sparse.csr_array(X)))


@every_model
def test_tables_with_nothing_to_add_up_still_fit(make):
    words = np.tile(["a", "b"], 40)
    for X in (pd.DataFrame({"word": words}), pd.DataFrame({"word": words, "x": np.arange(80) % 7})):
        predicted = make().fit(X, (words == "b") * 1.0).predict(X)
        np.testing.assert_array_equal(predicted > 0.5, words == "b")


@every_model
def test_threads_and_instruction_sets_change_nothing(make):
    X, y = plane(5000, 9)
    predictions = []
    for n_jobs, avx2 in ((1, False), (3, True)):
        use_avx2(avx2)
        predictions.append(make(n_jobs=n_jobs).fit(X, y).predict(X + 0.1))
    np.testing.assert_array_equal(*predictions)


@pytest.mark.parametrize("thin", [False, True])
def test_boosting_scores_the_rows_that_a_tree_left_out_as_prediction_does(thin, monkeypatch):
    X, y = awkward_table(3000)
    if thin:
        X["rare"] = np.where(np.arange(len(y)) % 30, 0, y)
    runs, model = [], KeyedRounds.model
    monkeypatch.setattr(KeyedRounds, "model", lambda run, n_rounds: runs.append(run) or model(run, n_rounds))
    boosting = tc.BoostingRegressor(8, oblique=True, subsample=0.4, missing_values=CODES, random_state=0)
    boosting.fit(X[:2500], y[:2500], X_val=X[2500:], y_val=y[2500:])
    (run,) = runs
    predictor = run.course.predictors.inputs.model(run.trees(8)).predictor
    expected = np.concatenate([predictor.raw(table)[:, 0] for table in run.course.tables])
    np.testing.assert_allclose(run.share.scores[0], run.loss.baseline + expected, atol=1e-12)
