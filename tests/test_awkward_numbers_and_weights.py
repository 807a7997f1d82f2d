"""Values and weights at the edges of floating point, for every estimator."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treecore_py as tc
from support import awkward_table, every_kind, level, outputs

LARGEST = np.finfo(float).max


def plain_table(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 2 * X[:, 0] + np.sign(X[:, 1]) + 0.3 * rng.normal(size=n_rows)


def two_groups(kind, low, high, **parameters):
    """Fit on a column that is `low` or `high`, with a response that follows it."""
    X = np.repeat([low, high], 60)[:, None]
    return kind.fit(X, np.repeat([0.0, 4.0], 60) + np.tile(np.linspace(0, 0.5, 60), 2), **parameters)


@every_kind()
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (1_700_000_000, 1_700_000_001),
        (20240101.0, 20240102.0),
        (0.0, 1e-8),
        (0.0, 5e-324),
        (1.0, np.nextafter(1.0, 2)),
        (np.nextafter(LARGEST, 0), LARGEST),
        (-LARGEST, LARGEST),
        (LARGEST, np.inf),
        (-np.inf, -LARGEST),
        (np.inf, np.nan),
    ],
)
def test_any_two_values_can_be_told_apart(kind, low, high):
    below, above = level(two_groups(kind, low, high), np.array([[low], [high]]))
    assert below < above


@every_kind()
def test_where_only_missingness_matters_any_value_counts_as_present(kind):
    x = np.concatenate([np.tile([1.0, 2.0, 3.0], 20), np.full(60, np.nan)])[:, None]
    model = kind.fit(x, np.repeat([0.0, 4.0], 60) + np.tile(np.repeat(np.linspace(0, 0.5, 20), 3), 2))
    *present, missing = level(model, np.array([[2.0], [-np.inf], [-1e9], [1e9], [np.inf], [np.nan]]))
    assert np.abs(np.subtract(present, present[0])).max() < 0.3 * (missing - present[0])


@every_kind("number", "binary")
def test_each_missing_value_code_is_learned_on_its_own(kind):
    x = np.concatenate([np.linspace(-10, 10, 200), np.repeat([-8.0, -7.0, np.nan], 60)])[:, None]
    score = np.concatenate([np.linspace(-1, 1, 200), np.repeat([3.0, -3.0, 0.0], 60)])
    model = kind.fit(x, score, monotone_constraints=[1], missing_values=[-8, -7])
    first, between, second = level(model, np.array([[-8.0], [-7.5], [-7.0]]))
    assert first > between >= second - 1e-3


@every_kind("number")
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1, 1e9), (1e120, 0), (1e-120, 0)])
def test_the_unit_and_origin_of_the_target_do_not_matter(kind, factor, offset):
    if kind.name == "quantile forest":
        factor = min(factor, 1e135)  # distributions refuse values beyond 1e140
    X, y = plain_table()
    plain = np.mean((level(kind.fit(X, y), X) - y) ** 2)
    moved = np.mean(((level(kind.fit(X, y * factor + offset), X) - offset) / factor - y) ** 2)
    assert moved == pytest.approx(plain, rel=0.15, abs=1e-9)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_one_huge_target_does_not_move_a_robust_loss(loss, n_rows):
    X, y = plain_table(n_rows)
    model = tc.BoostingRegressor(40, loss=loss, learning_rate=0.2, monotone_constraints=[1, 1, 0])
    clean = np.mean(np.abs(model.fit(X, y).predict(X) - y))
    spoiled = np.mean(np.abs(model.fit(X, np.r_[1e12, y[1:]]).predict(X) - y))
    assert spoiled < 1.05 * clean


@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_one_huge_target_or_weight_does_not_round_the_other_rows_away(n_rows):
    X, y = plain_table(n_rows)
    X[0] = 99  # so that one split can set the row aside
    model = tc.BoostingRegressor(1, learning_rate=1.0, min_samples_leaf=1, max_bins=None)
    assert model.fit(X, np.r_[1e12, y[1:]]).score(X[1:], y[1:]) > 0.9
    assert model.fit(X, y, np.r_[1e9, np.ones(n_rows - 1)]).score(X[1:], y[1:]) > 0.9


@every_kind()
def test_rows_of_weight_zero_are_as_if_absent(kind):
    X, score = awkward_table(330)
    X.loc[300:, ["up", "region"]] = 1e9, "nowhere"
    y, weights = kind.target(score), np.r_[np.random.default_rng(0).lognormal(size=300), np.zeros(30)]
    absent = kind.build().fit(X[:300], y[np.arange(300)], weights[:300])
    np.testing.assert_array_equal(outputs(kind.build().fit(X, y, weights), X), outputs(absent, X))


@every_kind()
def test_equal_weights_of_any_size_are_no_weights(kind):
    X, score = plain_table()
    expected = outputs(kind.fit(X, score), X)
    for weight in (1e-6, 1e40):
        np.testing.assert_array_equal(outputs(kind.fit(X, score, np.full(300, weight)), X), expected)


@every_kind()
def test_bad_weights_and_targets_are_refused_by_row(kind):
    X, score = plain_table(20)
    for bad in (-1, np.nan):
        with pytest.raises(ValueError, match="row 7"):
            kind.fit(X, score, np.where(np.arange(20) == 7, bad, 1))
    for bad in (np.nan, np.inf) if kind.response != "distribution" else ():
        with pytest.raises(ValueError, match="row 7"):
            kind.build().fit(X, np.where(np.arange(20) == 7, bad, kind.target(score)))


@every_kind()
def test_one_row_and_columns_that_say_nothing(kind):
    X, score = plain_table(40)
    for rows in (X[:1], np.column_stack([np.ones(40), np.full(40, np.nan)])):
        predicted = outputs(kind.fit(rows, score[: len(rows)]), np.vstack([rows, rows + 1]))
        assert np.isfinite(predicted).all() and np.ptp(predicted, axis=0).max() == 0


@every_kind("classes", "ordered")
def test_a_class_with_one_row_keeps_its_column(kind):
    X, score = plain_table(60)
    y = np.r_[1, np.where(score[1:] > 0, 2, 0)]
    automatic = {"n_estimators": None} if "boosting" in kind.name else {}
    model = kind.build(**automatic).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.8


@every_kind()
def test_the_layout_of_an_array_does_not_matter_and_it_is_never_changed(kind):
    X, score = plain_table(120)
    X[np.abs(X) < 0.5] = 0
    expected = outputs(kind.fit(X, score), X)
    X.flags.writeable = score.flags.writeable = False
    for form in (
        X,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        sparse.csr_array(X),
        sparse.csc_matrix(X),
    ):
        np.testing.assert_array_equal(outputs(kind.fit(form, score), form), expected)


@every_kind()
def test_levels_count_by_value_and_unseen_ones_are_gaps(kind):
    X, score = awkward_table(200)
    model = kind.fit(X, score)
    recoded = X.assign(job=X.job.cat.reorder_categories(list("dcab")), region=X.region.astype("category"))
    np.testing.assert_array_equal(outputs(kind.fit(recoded, score), X), outputs(model, X))
    np.testing.assert_array_equal(outputs(model, recoded.iloc[:, ::-1].assign(extra=1)), outputs(model, X))
    for spelling in ("aaa", "zzz"):
        np.testing.assert_array_equal(
            outputs(model, X.assign(job=spelling)), outputs(model, X.assign(job=None))
        )


@every_kind("number", "classes")
@pytest.mark.parametrize("n_levels", [33, 65, 257])
def test_every_level_of_a_large_category_is_learned(kind, n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=12 * n_levels)
    X, score = pd.DataFrame({"shop": pd.Categorical(codes)}), rng.normal(size=n_levels)[codes]
    model = kind.fit(X, score)
    truth = kind.target(score)
    assert np.corrcoef(model.predict(X) if kind.response == "classes" else level(model, X), truth)[0, 1] > 0.9


@pytest.mark.parametrize(
    "estimator", [tc.TreeClassifier(cv=2), tc.ForestClassifier(2), tc.BoostingClassifier(2)]
)
def test_an_identifier_does_not_win_every_split(estimator):
    x = np.random.default_rng(0).random(70_000)
    X = pd.DataFrame({"customer": pd.Categorical(np.arange(70_000)), "x": x})
    y = np.floor(5 * x + np.random.default_rng(1).normal(0, 0.2, 70_000)).clip(0, 4)
    estimator.set_params(max_depth=8, **({"max_features": None} if hasattr(estimator, "bootstrap") else {}))
    assert estimator.fit(X, y).score(X.assign(customer=None), y) > 0.8
