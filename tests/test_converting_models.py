"""Converted models predict and explain as their originals do, on thresholds, gaps and categories too."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import treecore_py as tc
from treecore_py.model.trees import THRESHOLD

ROWS = 600
LGB = {"n_estimators": 8, "num_leaves": 12, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
LGB |= {"min_data_per_group": 5, "cat_smooth": 1}
XGB = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1}
FEW = {"n_estimators": 5, "random_state": 0}


def numbers(gaps=True):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(ROWS, 2)), rng.integers(-2, 3, ROWS), rng.integers(12, size=ROWS)])
    score = X[:, 0] - X[:, 1] ** 2 + (X[:, 2] == 0) + np.sin(5 * X[:, 3]) + rng.normal(size=ROWS) / 3
    if gaps:
        hidden = (rng.random(X.shape) < 0.1) & [True, False, True, True]
        X[hidden], score = np.nan, score + hidden[:, 0] * 2
    return X, score


def frame(levels=("own", "rent", "free", "other")):
    rng, (X, score) = np.random.default_rng(1), numbers()
    home, grade, branch = (rng.integers(-1, size, ROWS) for size in (4, 3, 9))
    table = pd.DataFrame(
        {
            "net income": X[:, 0],
            "grade": pd.Categorical.from_codes(grade, ["low", "mid", "high"], ordered=True),
            "home": pd.Categorical.from_codes(home, list(levels)),
            "insured": X[:, 1] > 0,
            "branch": pd.Categorical.from_codes(branch, np.arange(90, 0, -10)),
        }
    )
    return table, score + grade + 2 * (home % 2) + branch % 3


def target(score, kind):
    return {
        "number": score,
        "count": np.exp(score / 3).round(),
        "two numbers": np.column_stack([score, np.abs(score)]),
        "binary": (score > np.median(score)).astype(int),
        "text": np.where(score > np.median(score), "bad", "good"),
        "three": np.digitize(score, np.quantile(score, [0.3, 0.7])),
    }[kind]


def on_thresholds(model, X):
    """Rows moved onto each threshold, and one float64 and one float32 either side."""
    trees, rows = model.model_.trees, []
    for node in np.flatnonzero((trees.kind == THRESHOLD) & (np.abs(trees.threshold) < 1e30))[:150]:
        cut = trees.threshold[node]
        near = [np.nextafter(kind(cut), kind(end)) for kind in (float, np.float32) for end in (-9e9, 9e9)]
        for value in (cut, *near):
            rows.append(X[node % 100 :: 100].copy())
            rows[-1][:, trees.feature[node]] = value
    return np.concatenate([X, *rows])


def assert_same(original, model, X):
    close = (
        {"rtol": 1e-5, "atol": 1e-5} if "xgboost" in type(original).__module__ else {"atol": 1e-12, "rtol": 0}
    )
    if is_classifier(original):
        np.testing.assert_array_equal(model.classes_, original.classes_)
        np.testing.assert_allclose(model.predict_proba(X), original.predict_proba(X), **close)
        np.testing.assert_array_equal(model.predict(X), original.predict(X))
    else:
        np.testing.assert_allclose(model.predict(X), original.predict(X), **close)


ON_NUMBERS = [
    (lgb.LGBMRegressor(**LGB), "number"),
    (lgb.LGBMRegressor(**LGB, zero_as_missing=True), "number"),
    (lgb.LGBMRegressor(**LGB, use_missing=False), "number"),
    (lgb.LGBMRegressor(**LGB, objective="tweedie"), "count"),
    (lgb.LGBMRegressor(**LGB, objective="quantile", boosting_type="dart"), "number"),
    (lgb.LGBMRegressor(**LGB, min_split_gain=1e9), "number"),
    (lgb.LGBMClassifier(**LGB, sigmoid=0.7), "text"),
    (lgb.LGBMClassifier(**LGB), "three"),
    (lgb.LGBMClassifier(**LGB, boosting_type="rf", subsample=0.5, subsample_freq=1), "three"),
    (xgb.XGBRegressor(**XGB), "number"),
    (xgb.XGBRegressor(**XGB, missing=0), "number"),
    (xgb.XGBRegressor(**XGB, objective="count:poisson"), "count"),
    (xgb.XGBRegressor(**XGB, booster="dart", rate_drop=0.3), "number"),
    (xgb.XGBRegressor(**XGB, tree_method="exact", gamma=5), "number"),
    (xgb.XGBRegressor(**XGB), "two numbers"),
    (xgb.XGBRegressor(**XGB, multi_strategy="multi_output_tree"), "two numbers"),
    (xgb.XGBRegressor(**XGB, objective="reg:quantileerror", quantile_alpha=[0.45, 0.5]), "number"),
    (xgb.XGBRegressor(**XGB, feature_types=["q", "q", "q", "c"], enable_categorical=True), "number"),
    (xgb.XGBClassifier(**XGB), "binary"),
    (xgb.XGBClassifier(**XGB), "three"),
    (xgb.XGBClassifier(**XGB, objective="multi:softmax"), "three"),
    (xgb.XGBRFClassifier(**XGB), "three"),
    (tree.DecisionTreeRegressor(), "two numbers"),
    (tree.DecisionTreeClassifier(), "text"),
    (tree.ExtraTreeClassifier(max_depth=6, random_state=0), "three"),
    (ensemble.RandomForestRegressor(**FEW), "number"),
    (ensemble.RandomForestClassifier(**FEW, class_weight="balanced"), "three"),
    (ensemble.ExtraTreesClassifier(**FEW), "text"),
    (ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.2, random_state=0), "number"),
    (ensemble.GradientBoostingClassifier(**FEW), "three"),
    (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), "text"),
    (ensemble.GradientBoostingClassifier(**FEW, init="zero"), "text"),
    (ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), "count"),
    (ensemble.HistGradientBoostingClassifier(max_iter=5, categorical_features=[3]), "three"),
]


@pytest.mark.parametrize(("original", "kind"), ON_NUMBERS, ids=lambda item: type(item).__name__)
def test_predictions_are_the_originals_at_every_threshold(original, kind):
    X, score = numbers(gaps=not type(original).__name__.startswith("GradientBoosting"))
    original.fit(X, target(score, kind))
    model = pickle.loads(pickle.dumps(tc.convert(original)))
    rows = on_thresholds(model, X)
    if np.isnan(X).any():
        rows[::7, 1] = np.nan  # a column that had no gaps
    if getattr(original, "zero_as_missing", False):
        rows[np.abs(rows) < 1e-34] = 0  # for LightGBM these too are missing
    rows[::11, 3] = 40  # a category that was never seen
    assert_same(original, model, rows)


@pytest.mark.parametrize(
    "original",
    [
        lgb.LGBMClassifier(**LGB),
        xgb.XGBClassifier(**XGB, enable_categorical=True),
        xgb.XGBClassifier(**XGB, enable_categorical=True, booster="dart", max_cat_to_onehot=20),
        ensemble.HistGradientBoostingClassifier(max_iter=8),
    ],
    ids=lambda original: type(original).__name__,
)
def test_frames_keep_their_names_and_levels(original, tmp_path):
    X, score = frame()
    original.fit(X, target(score, "binary"))
    tc.convert(original).save(tmp_path / "model")
    model = tc.load(tmp_path / "model")
    assert_same(original, model, X)
    as_text = X.astype({"home": object, "grade": object})[X.columns[::-1]]
    np.testing.assert_array_equal(model.predict_proba(as_text), model.predict_proba(X))
    assert tc.convert(original, X.head(0)).feature_names_in_.tolist() == X.columns.tolist()


def test_levels_that_the_library_lost_come_from_the_frame():
    X, score = frame(["été", "日本", "c", "d"])
    original = xgb.XGBRegressor(**XGB, enable_categorical=True).fit(X, score)
    with pytest.raises(ValueError, match=r"'home'.*convert\(model, X\)"):
        tc.convert(original)
    assert_same(original, tc.convert(original, X), X)

    X.insert(1, "children", X["grade"].cat.codes.sample(frac=1, random_state=0).abs().to_numpy() * 2 % 3)
    original = lgb.LGBMRegressor(**LGB).fit(X, score)
    with pytest.raises(ValueError, match=r"convert\(model, X\)"):
        tc.convert(original)
    assert_same(original, tc.convert(original, X), X)
    with pytest.raises(ValueError, match="where the model was fitted with"):
        tc.convert(original, X[X.columns[::-1]])


@pytest.mark.parametrize("original", [lgb.LGBMRegressor(**LGB), xgb.XGBRegressor(**XGB)], ids=["zero", "gap"])
def test_absent_sparse_cells_mean_what_they_did(original):
    X, score = numbers(gaps=False)
    X = sparse.csr_matrix(X)
    assert_same(original.fit(X, score), pickle.loads(pickle.dumps(tc.convert(original))), X)


def test_boosters_stop_where_their_own_predict_stops():
    X, score = numbers()
    noise = [(X, np.random.default_rng(0).permutation(score))]
    light = lgb.train(
        {
            "verbose": -1,
            "num_threads": 1,
            "early_stopping_round": 3,
            "objective": "multiclass",
            "num_class": 2,
        },
        lgb.Dataset(X, score > 0, categorical_feature=[3]),
        valid_sets=[lgb.Dataset(X, noise[0][1] > 0)],
        keep_training_booster=True,
    )
    assert light.best_iteration < light.current_iteration()
    np.testing.assert_allclose(tc.convert(light).predict_proba(X), light.predict(X), atol=1e-12)

    wrapper = xgb.XGBRegressor(**XGB, early_stopping_rounds=3).fit(X, score, eval_set=noise, verbose=False)
    booster = wrapper.get_booster()
    assert wrapper.best_iteration + 1 < booster.num_boosted_rounds()
    assert_same(wrapper, tc.convert(wrapper), X)
    np.testing.assert_allclose(tc.convert(booster).predict(X), booster.inplace_predict(X), atol=1e-5)


@pytest.mark.parametrize("kind", ["binary", "three"])
def test_shap_values_are_the_originals(kind):
    X, score = frame()
    light = lgb.LGBMClassifier(**LGB).fit(X, target(score, kind))
    boosted = xgb.XGBClassifier(**XGB, enable_categorical=True).fit(X, target(score, kind))
    from_xgboost = boosted.get_booster().predict(xgb.DMatrix(X, enable_categorical=True), pred_contribs=True)
    for original, theirs, close in [
        (light, light.predict(X, pred_contrib=True), 1e-12),
        (boosted, from_xgboost, 1e-5),
    ]:
        model, theirs = tc.convert(original), theirs.reshape(ROWS, -1, X.shape[1] + 1).swapaxes(1, 2)
        np.testing.assert_allclose(model.shap_values(X), theirs[:, :-1].squeeze(), atol=close)
        np.testing.assert_allclose(model.expected_value_, theirs[0, -1].squeeze(), atol=close)


@pytest.mark.parametrize(
    "original",
    [
        lgb.LGBMClassifier(**LGB, mc=[1, 0, -1, 0]),
        xgb.XGBClassifier(**XGB, monotone_constraints=(1, 0, -1)),
        ensemble.RandomForestClassifier(**FEW, monotonic_cst=[1, 0, -1, 0]),
        ensemble.HistGradientBoostingClassifier(max_iter=5, monotonic_cst=[1, 0, -1, 0]),
    ],
    ids=lambda original: type(original).__name__,
)
def test_constraints_come_along(original):
    X, score = numbers(gaps=False)
    model = tc.convert(original.fit(X, target(score, "binary")))
    assert model.model_.directions.tolist() == [1, 0, -1, 0]
    assert tc.verify_monotone(model).holds is True


@pytest.mark.parametrize(
    ("original", "kind", "name"),
    [
        (lgb.LGBMRegressor(**LGB, linear_tree=True), "number", "linear_tree"),
        (lgb.LGBMRegressor(**LGB, reg_sqrt=True), "number", "reg_sqrt"),
        (lgb.LGBMClassifier(**LGB, objective="multiclassova"), "three", "multiclassova"),
        (xgb.XGBRegressor(booster="gblinear", n_estimators=2, n_jobs=1), "number", "gblinear"),
        (xgb.XGBRegressor(**XGB, objective="reg:logistic"), "binary", "predicts probabilities"),
        (xgb.XGBClassifier(**XGB, objective="binary:hinge"), "binary", "hinge"),
        (xgb.XGBClassifier(**XGB, objective="binary:logitraw"), "binary", "no probabilities"),
        (ensemble.GradientBoostingRegressor(**FEW, init=LinearRegression()), "number", "LinearRegression"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(original, kind, name):
    X, score = numbers(gaps=False)
    original.fit(X, target(score, kind))
    with pytest.raises(ValueError, match=name):
        tc.convert(original)


def test_other_things_are_refused():
    X, score = frame(["own", "own ", "c", "d"])
    with pytest.raises(ValueError, match="'own ' of column 'home'"):
        tc.convert(lgb.LGBMRegressor(**LGB).fit(X, score))
    for unfitted in (lgb.LGBMRegressor(), xgb.XGBRegressor(), tree.DecisionTreeRegressor()):
        with pytest.raises(NotFittedError):
            tc.convert(unfitted)
    for other in ("model.txt", LinearRegression(), lgb.Dataset(X), xgb.DMatrix(np.eye(2))):
        with pytest.raises(TypeError, match=type(other).__name__):
            tc.convert(other)
    with pytest.raises(TypeError, match="fit the original"):
        tc.convert(tree.DecisionTreeRegressor().fit([[0]], [0])).fit([[0]], [0])
