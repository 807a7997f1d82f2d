"""Every estimator, fitted on a frame as users load one, exports what it predicts."""

import runpy
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import DIALECTS, run
from matplotlib import pyplot

import treecore_py as tc

CODED = {"missing_values": {"debts": [-9]}, "random_state": 0, "n_jobs": 1}
RISING = CODED | {"monotone_constraints": {"income": 1}}
LEVELS = [0.1, 0.5, 0.9]
ESTIMATORS = {
    "tree with costs": (
        tc.TreeClassifier(cost_matrix=[[0, 1, 2], [3, 0, 1], [2, 1, 0]], prune=None, **CODED),
        "text",
    ),
    "oblique tree": (tc.TreeClassifier(oblique=True, prune=None, max_depth=3, **RISING), "ranks"),
    "linear leaves": (tc.TreeRegressor(linear_leaves=True, prune=None, max_depth=2, **CODED), "number"),
    "one class": (tc.TreeClassifier(**CODED), "constant"),
    "MMT": (tc.MonotoneTreeClassifier(prune=None, max_depth=3, **CODED), "ranks"),
    "forest": (tc.ForestClassifier(4, max_depth=4, **CODED), "text"),
    "two outputs": (tc.ForestRegressor(3, max_depth=4, **RISING), "pair"),
    "ordinal boosting": (tc.BoostingClassifier(4, **RISING), "ranks"),
    "softmax boosting": (tc.BoostingClassifier(2, **CODED), "text"),
    "poisson": (tc.BoostingRegressor(4, loss="poisson", **RISING), "ranks"),
    "quantiles": (tc.BoostingRegressor(2, loss="quantile", quantile=LEVELS, **CODED), "number"),
    "distribution tree": (tc.DistributionTree(prune=None, max_depth=3, **CODED), "samples"),
    "distribution forest": (tc.DistributionForest(3, max_depth=3, **RISING), "samples"),
    "converted": (lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), "text"),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=300), "debts": rng.choice([-9.0, 0, 1, 2], 300)})
    X["region"] = rng.choice(["north", "south ", "it's"], 300)
    score = X["income"] + (X["debts"] == -9) - (X["region"] == "south ") + rng.normal(size=300) / 3
    X.loc[::9, "income"], X.loc[::11, "region"] = np.nan, None
    ranks = np.digitize(score, [-0.5, 0.5])
    return X, {
        "number": score,
        "ranks": ranks,
        "text": np.array(["b", "c", "a"])[ranks],
        "constant": np.ones(300, int),
        "pair": np.column_stack([score, ranks]),
        "samples": tc.Distributions.from_samples(np.add.outer(score.to_numpy(), rng.normal(size=5))),
    }


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request, table):
    (model, target), (X, targets) = ESTIMATORS[request.param], table
    if request.param == "converted":
        return tc.convert(model.fit(X.astype({"region": "category"}), targets[target])), X
    return model.fit(X, targets[target]), X


def assert_predicts(model, X, numbers, labels):
    expected = model.predict(X)
    if hasattr(model, "classes_"):
        assert list(labels) == expected.tolist()
        expected = model.predict_proba(X)
    elif isinstance(expected, tc.Distributions):
        expected = expected.quantile(LEVELS)
    np.testing.assert_allclose(np.array(numbers, float).reshape(expected.shape), expected, 1e-12, 1e-14)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql(fitted, dialect):
    model, X = fitted
    _, rows = run(dialect, model.to_sql(dialect), data=X)
    numbers = [row[:-1] for row in rows] if hasattr(model, "classes_") else rows
    assert_predicts(model, X, numbers, [row[-1] for row in rows])


def test_onnx(fitted):
    model, X = fitted
    feed = {name: X[name].to_numpy() for name in X} | {"region": X["region"].fillna("").to_numpy(object)}
    found = onnxruntime.InferenceSession(model.to_onnx().SerializeToString()).run(None, feed)
    assert_predicts(model, X, found[-1], found[0])


def test_text_rules_and_picture_have_every_leaf(fitted):
    model, _ = fitted
    assert len(model.rules()["rule"]) == model.n_leaves_
    assert model.to_text().count("[n = ") == len(model.model_.trees.kind)
    figure = tc.plot_tree(model, max_leaves=3)
    assert len(figure.axes[0].collections[1].get_segments()) == min(3, len(model.rules(0)["rule"]))
    pyplot.close(figure)


def test_a_code_that_float32_rounds_is_still_a_code():
    X = pd.DataFrame({"x": np.array([-9.99, -20, 1, 2] * 5, np.float32)})
    model = tc.TreeRegressor(prune=None, missing_values=[-9.99]).fit(X, [5, 0, 1, 2] * 5)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert session.run(None, {"X": X.to_numpy(float)})[0].tolist() == [5, 0, 1, 2] * 5
    assert run("duckdb", model.to_sql("duckdb"), data=X)[1] == [(5,), (0,), (1,), (2,)] * 5


def test_a_mixture_of_leaves_has_rules_but_no_sql(table):
    X, targets = table
    model = tc.DistributionForest(2, max_depth=2, **CODED).fit(X, targets["number"])
    assert "mixture" in model.to_text() and "quantile_0.25" in model.rules(quantiles=[0.25, 0.75])
    with pytest.raises(ValueError, match="mixture"):
        model.to_sql("duckdb")


def test_the_credit_example(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parent.parent / "examples" / "credit_review.py"))["main"](tmp_path)
    pyplot.close("all")
    printed = capsys.readouterr().out
    assert "Monotonicity holds" in printed and printed.count(": 0 of 5,000 decisions differ") == 2
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_quantiles_are_named_as_they_were_fitted():
    model = tc.BoostingRegressor(2, loss="quantile", quantile=[0.2, 0.7]).fit({"x": range(50)}, range(50))
    query = model.set_params(quantile=[0.1, 0.9]).to_sql("sqlite")
    assert '"quantile_0.7"' in query and "quantile_0.9" not in query
