"""The guarantee, for every estimator and for random combinations of options."""

import pickle

import numpy as np
import pytest

import treecore_py as tc
from support import CODES, DIRECTIONS, KINDS, awkward_table, every_kind, level, outputs, worst_fall


@every_kind(unless=["classes"])
def test_constraints_hold_where_a_free_model_breaks_them(kind):
    X, score = awkward_table()
    weights = np.random.default_rng(0).lognormal(size=len(X))
    model = kind.fit(X, score, weights, monotone_constraints=DIRECTIONS, missing_values=CODES)
    assert worst_fall(model, X) == 0
    assert np.corrcoef(level(model, X), score)[0, 1] > 0.4
    unpruned = {"prune": None} if "prune" in model.get_params() else {}
    assert worst_fall(kind.fit(X, score, weights, missing_values=CODES, **unpruned), X) > 0


@every_kind(unless=["classes"])
def test_constraints_hold_on_the_paths_of_larger_tables(kind):
    X, score = awkward_table(9000, seed=1)
    model = kind.fit(X, score, monotone_constraints=DIRECTIONS, missing_values=CODES, n_jobs=2)
    assert worst_fall(model, X, n_rows=20) == 0


OPTIONS = {
    "oblique": [False, True],
    "max_depth": [None, 1, 4],
    "max_leaf_nodes": [None, 2, 9],
    "min_samples_leaf": [1, 5, 0.1],
    "max_features": [None, 1, "sqrt"],
    "max_thresholds": [None, 1, 3],
    "max_bins": [None, 2, 16, 255, 1000],
    "missing_values": [None, CODES],
    "class_weight": [None, "balanced"],
    "prune": [None, "cv", "holdout"],
    "linear_leaves": [False, False, True],
    "bootstrap": [True, False],
    "subsample": [0.5, 1.0],
    "l2_regularization": [0, 5],
    "early_stopping": [False, True],
    "interaction_constraints": [None, None, "pairwise"],
    "monotone_constraints": [DIRECTIONS, DIRECTIONS, {"down": -1}, {}],
}
REASONS = "linear|interaction_constraints"


@pytest.mark.parametrize("seed", range(120))
def test_any_combination_keeps_the_guarantee_and_survives_saving_or_is_refused(seed):
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    chosen = {name: OPTIONS[name][rng.integers(len(OPTIONS[name]))] for name in OPTIONS}
    chosen = {name: value for name, value in chosen.items() if name in kind.build().get_params()}
    X, score = awkward_table(int(rng.choice([12, 90, 300])), seed)
    weights = rng.integers(3, size=len(X)) if seed % 3 == 0 else None
    if (chosen.get("linear_leaves") and (chosen["monotone_constraints"] or "median" in kind.name)) or (
        chosen.get("interaction_constraints") and chosen["oblique"]
    ):
        with pytest.raises(ValueError, match=REASONS):
            kind.fit(X, score, weights, **chosen)
        return
    model = pickle.loads(pickle.dumps(fitted := kind.fit(X, score, weights, **chosen)))
    np.testing.assert_array_equal(outputs(model, X), outputs(fitted, X))
    assert np.isfinite(outputs(model, X)).all()
    if chosen["monotone_constraints"]:
        assert worst_fall(model, X, chosen["monotone_constraints"], n_rows=15) == 0
        assert tc.verify_monotone(model).holds


@every_kind("binary", "number")
def test_a_constraint_that_the_data_defy_gives_a_flat_model(kind):
    x = np.linspace(0, 1, 200)[:, None]
    assert np.ptp(outputs(kind.fit(x, -x[:, 0], monotone_constraints=[1]), x), axis=0).max() == 0


@every_kind()
@pytest.mark.parametrize(
    ("constraints", "message"),
    [([1, 0], "length 2"), ({"up": np.nan}, "'up'"), ({"dwon": 1}, "'down'"), ({"job": 1}, "unordered")],
)
def test_meaningless_constraints_are_refused(kind, constraints, message):
    with pytest.raises(ValueError, match=message):
        kind.fit(*awkward_table(30), monotone_constraints=constraints)


def test_boosting_does_not_stall_on_splits_that_the_projection_undoes():
    from sklearn.ensemble import HistGradientBoostingRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 6))
    y = 2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + np.sin(3 * X[:, 4]) * X[:, 5]
    ours = tc.BoostingRegressor(100, monotone_constraints=[1, 1, 0, -1, 0, 0])
    peer = HistGradientBoostingRegressor(monotonic_cst=[1, 1, 0, -1, 0, 0], early_stopping=False)
    errors = [np.mean((m.fit(X[:6000], y[:6000]).predict(X[6000:]) - y[6000:]) ** 2) for m in (ours, peer)]
    assert errors[0] < 1.01 * errors[1]
