"""verify_monotone against exhaustive enumeration, on fitted models, and on damaged ones."""

from dataclasses import replace
from itertools import product

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from handmade import EVERY_KIND, NUMBERS, cuts_for, random_model
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import treecore_py as tc
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Column, Schema
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, OBLIQUE, THRESHOLD, Sums, Trees, offsets
from treecore_py.review.convert import ConvertedClassifier, ConvertedRegressor
from treecore_py.review.proof import audit

SMALL = (NUMBERS[1], NUMBERS[3], EVERY_KIND[5], Column("kind", "category", ("a", "b", "c")))


def holding(model):
    return (ConvertedRegressor() if model.classes is None else ConvertedClassifier())._adopt(model_=model)


def with_trees(estimator, **changes):
    return holding(replace(estimator.model_, trees=replace(estimator.model_.trees, **changes)))


def ordinary(column):
    """A value from every interval that the thresholds of a random model can make."""
    if column.kind == "number":
        values = np.append(cuts_for(column), np.nextafter(cuts_for(column), np.inf))
        values = np.append(values, np.nextafter(column.codes, -np.inf))
    else:
        values = np.arange(len(column.levels) or 2.0)
    return np.setdiff1d(values, column.codes)


def steps(model, j):
    """The change in the raw score at every step up column j, for every value of the others."""
    columns = model.schema.columns
    axes = [[*ordinary(c), *(() if k == j else (np.nan, *c.codes))] for k, c in enumerate(columns)]
    rows = np.array(list(product(*axes)))
    raw = model.predictor.raw(Encoded(rows, len(rows)))
    return np.diff(raw.reshape(*map(len, axes), -1), axis=j)


def assert_refuted(estimator, constraints=None):
    verdict = tc.verify_monotone(estimator, constraints)
    assert verdict.holds is False and not verdict, verdict
    rows, schema = verdict.counterexample, estimator.model_.schema
    before, after = estimator._encode(rows).to_matrix()
    [j] = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
    direction = estimator.model_.directions[j] if constraints is None else constraints[verdict.column]
    assert schema.names[j] == verdict.column and np.sign(after[j] - before[j]) == direction
    assert not {before[j], after[j]} & set(schema.columns[j].codes)
    if estimator.model_.classes is None:
        scores = estimator.predict(rows)
    else:
        shares = estimator.predict_proba(rows)[
            :, np.searchsorted(estimator.classes_, estimator.model_.classes)
        ]
        scores = np.column_stack([np.cumsum(shares[:, :0:-1], axis=1), estimator.predict(rows)])
    assert (scores[1] < scores[0]).any()
    return verdict


def staircase(trees, column, height):
    """`trees`, and a stump for each threshold of a column that adds `height` above it."""
    cuts = cuts_for(SMALL[column])
    stumps = [by_hand((column, cut, 0, height)).model_.trees for cut in cuts[np.isfinite(cuts)]]
    return Trees.join([trees, *stumps])


def by_hand(*roots, sums=None, slopes=None):
    """A tree is a number, or (key, threshold, left, right). The keys -1 and -2 are sums."""
    nodes, sizes = [], []
    for root in roots:
        due = [root]
        for item in due:
            if isinstance(item, tuple):
                nodes.append(
                    (THRESHOLD if item[0] >= 0 else OBLIQUE, max(item[0], ~item[0]), len(due), item[1])
                )
                due += item[2:]
            else:
                nodes.append((LEAF, 0, 0, item))
        sizes.append(len(due))
    kind, feature, child, number = map(np.array, zip(*nodes, strict=True))
    feature[kind == LEAF] = np.arange(np.count_nonzero(kind == LEAF))
    trees = Trees(
        offsets(sizes), np.zeros(len(sizes), np.int32), kind.astype(np.uint8), feature.astype(np.int32),
        child.astype(np.int32), number * 1.0, np.ones(len(kind), np.uint16), np.ones(len(kind)),
        np.ones(len(kind), np.float32), number[kind == LEAF, None] * 1.0, sums=sums or Sums(), slopes=slopes,
    )  # fmt: skip
    return holding(Model(Schema((Column("a"), Column("b")), True), trees, np.zeros(1), np.int8([1, 0])))


def linear(*weights):
    size = len(weights)
    return Sums(offsets([2] * size), np.int32([0, 1] * size), np.ravel(weights) * 1.0, np.zeros(2 * size))


@pytest.fixture
def no_sampling(monkeypatch):
    """Leaves the finding of counterexamples to the exact search."""
    monkeypatch.setattr(audit.Audit, "_near", lambda *_: ())


def test_single_trees_agree_with_enumeration():
    outcomes = []
    for seed in range(150):
        model = random_model(
            "at_least" if seed % 3 else "identity", SMALL, (3 + seed % 19,), seed, oblique=False
        )
        model, j, direction = model.model_, seed // 3 % 3, seed % 2 * 2 - 1
        outcomes.append((direction * steps(model, j)).min() >= 0)
        if outcomes[-1]:
            assert tc.verify_monotone(holding(model), {SMALL[j].name: direction}).holds is True
        else:
            assert_refuted(holding(model), {SMALL[j].name: direction})
    assert 40 < sum(outcomes) < 110


@pytest.mark.parametrize("seed", range(12))
def test_ensembles_agree_with_enumeration_at_the_margin(seed, no_sampling):
    model, j = random_model("identity", SMALL, (19, 14, 26, 12), seed, oblique=False).model_, seed % 3
    worst = -steps(model, j).min()
    for height in (worst + 1e-9, worst - 1e-9):
        repaired = replace(model, trees=staircase(model.trees, j, height))
        if steps(repaired, j).min() >= 0:
            verdict = tc.verify_monotone(holding(repaired), {SMALL[j].name: 1})
            assert verdict.holds is True
        else:
            assert_refuted(holding(repaired), {SMALL[j].name: 1})


def test_a_fall_in_one_corner_of_many_is_found():
    """Each of 24 columns must be on one side for the sum to fall, which sampling would not find."""
    columns = tuple(Column(f"c{j}") for j in range(25))
    trees = by_hand((0, 0, 0.5, 0), *[(1, 0, (0, 0, 0, 1), 0)] * 24).model_.trees
    feature = trees.feature.copy()
    feature[trees.start[1:-1]] = np.arange(1, 25)
    model = holding(
        Model(Schema(columns, True), replace(trees, feature=feature), np.zeros(1), np.zeros(25, "i1"))
    )
    assert (assert_refuted(model, {"c0": 1}).counterexample.iloc[:, 1:] > 0).all(axis=None)


def test_trees_that_cancel_exactly_hold_and_no_time_is_undecided():
    model = by_hand((0, 0, (1, 0, 3, 1), 0), (1, 0, (0, 0, 0, 3), (0, 0, 0, 1)))
    assert str(tc.verify_monotone(model)) == "holds: the sum of the trees never falls"
    for any_model in (model, by_hand((0, 0, 0, 1))):
        verdict = tc.verify_monotone(any_model, time_limit=0)
        assert verdict.holds is None and not verdict and "time_limit" in verdict.reason


def test_ordered_oblique_splits_can_still_cross():
    sums = linear([1, 1], [1, -1])
    assert_refuted(by_hand((-1, 1, (1, 0.5, 0, 2), (0, 0.8, 1, 3)), sums=sums), {"a": 1, "b": 1})
    assert (
        tc.verify_monotone(by_hand((-1, 1, (1, 0.5, 0, 1), (0, 0.8, 1, 3)), sums=sums), [1, 1]).holds is True
    )
    assert tc.verify_monotone(by_hand((-2, 0, 0, 1), sums=sums), [1, -1]).holds is True
    assert assert_refuted(by_hand((-2, 0, 0, 1), sums=sums), {"a": 1, "b": 1}).column == "b"
    assert_refuted(by_hand((-1, 7e6, 0, (-1, 7e6 + 1e-3, -1, 5)), sums=sums))


def test_linear_leaves_are_checked_inside_and_at_their_borders():
    assert tc.verify_monotone(by_hand((0, 1, 0, -1), slopes=linear([1, 3], [2.5, 3]))).holds is True
    assert_refuted(by_hand((0, 1, 0, -2), slopes=linear([1, 3], [2.5, 3])))
    assert_refuted(by_hand((0, 1, 0, 5), slopes=linear([1, 3], [1, 2])))
    assert_refuted(by_hand((1, 1, 0, 5), slopes=linear([1, 3], [-1, 2])))


def test_a_very_deep_tree_and_a_single_leaf():
    root = 1500
    for cut in range(1500)[::-1]:
        root = (0, cut, cut, root)
    model = by_hand(root, 7)
    assert tc.verify_monotone(model).holds is True
    values = model.model_.trees.values.copy()
    values[1400] = np.nextafter(values[1399], 0)
    verdict = assert_refuted(with_trees(model, values=values))
    assert verdict.counterexample["a"].tolist() == [1399, 1400] and "from 1399 to 1400" in verdict.reason


def applicants(rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(size=rows)),
            "home": rng.choice(["own", "rent", "free", None], rows),
            "late": rng.choice([-8, -7, 0, 1, 2, 3, 4], rows),
            "grade": pd.Categorical.from_codes(rng.integers(-1, 3, rows), list("cab"), ordered=True),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D"),
        }
    )
    return X, X["late"].abs() / 2 - X["income"].fillna(1) + X["grade"].cat.codes + rng.normal(size=rows)


DIRECTIONS = {"income": -1, "late": 1, "grade": 1, "opened": 1}
FAMILIES = {"Tree": {"prune": None}, "Forest": {"n_estimators": 3}, "Boosting": {"n_estimators": 20}}


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_fitted_models_hold_until_they_are_damaged(classes, oblique, family):
    X, y = applicants()
    y = pd.qcut(y, classes, labels=False) if classes else y
    options = {
        "missing_values": {"late": [-8, -7]},
        "oblique": oblique,
        "random_state": 0,
        **FAMILIES[family],
    }
    free = getattr(tc, family + ("Classifier" if classes else "Regressor"))(**options).fit(X, y)
    for name in ("income", "late", "opened"):
        assert_refuted(free, {name: DIRECTIONS[name]})
    model = free.set_params(monotone_constraints=DIRECTIONS).fit(X, y)
    assert str(tc.verify_monotone(model)) == "holds: every tree is monotone"
    assert_refuted(model, {"income": 1})
    assert_refuted(with_trees(model, values=np.random.default_rng(0).permutation(model.model_.trees.values)))


@pytest.mark.parametrize("named", [False, True])
def test_a_counterexample_has_round_values_in_every_column_of_a_wide_table(named):
    X = np.random.default_rng(0).normal(size=(300, 400))
    y = X[:, 250] + X[:, 300] / 3
    model = tc.TreeRegressor(prune=None, max_depth=5).fit(pd.DataFrame(X).add_prefix("c") if named else X, y)
    directions = pd.Series({"c250" if named else "x250": -1})
    rows = np.asarray(assert_refuted(model, directions).counterexample)
    assert rows.shape == (2, 400) and np.count_nonzero(rows != rows.round(1)) <= 4


def test_every_quantile_is_checked():
    X, y = applicants()
    samples = tc.Distributions.from_samples(y.to_numpy()[:, None] + np.outer(X["late"], [-1, 0, 1]))
    for model, response in [
        (tc.BoostingRegressor(loss="quantile", quantile=[0.1, 0.5, 0.9], n_estimators=10), y),
        (tc.DistributionTree(prune=None), samples),
        (tc.DistributionForest(3), samples),
        (tc.DistributionForest(3), y),
    ]:
        model.set_params(random_state=0).fit(X, response)
        predicted = model.predict(tc.verify_monotone(model, DIRECTIONS).counterexample)
        first, second = (
            predicted if type(predicted) is np.ndarray else predicted.quantile(np.arange(999) / 998)
        )
        assert (second < first).any()
        assert tc.verify_monotone(model.set_params(monotone_constraints=DIRECTIONS).fit(X, response)).holds


def test_costs_that_reorder_the_labels_are_not_passed():
    X, y = applicants()
    model = tc.ForestClassifier(n_estimators=3, monotone_constraints=DIRECTIONS, random_state=0).fit(X, y > 2)
    damaged = holding(replace(model.model_, costs=np.eye(2)))
    verdict = tc.verify_monotone(damaged)
    assert damaged.predict(verdict.counterexample).tolist() == [True, False]


def test_lightgbms_advanced_method_is_caught_on_gaps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=2000)
    X[rng.random(X.shape) < 0.2] = np.nan
    settings = {"n_estimators": 30, "monotone_constraints": [1, 1, 0, 0], "verbose": -1, "n_jobs": 1}
    assert tc.verify_monotone(tc.convert(lgb.LGBMRegressor(**settings).fit(X, y))).holds is True
    original = lgb.LGBMRegressor(**settings, monotone_constraints_method="advanced").fit(X, y)
    first, second = original.booster_.predict(assert_refuted(tc.convert(original)).counterexample)
    assert second < first


def test_linked_columns():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=900), "D")
    payments = pd.DataFrame({"id": rng.integers(200, size=900), "no": range(900), "on": days})
    payments = payments.assign(late=rng.random(900), way=rng.choice(["card", "cash"], 900))
    fees = pd.DataFrame({"payment": rng.integers(900, size=700), "size": rng.random(700)})
    main = pd.DataFrame({"id": range(200), "age": rng.random(200), "granted": pd.Timestamp("2021-01-01")})
    tables = {
        "payments": tc.Table(payments, "id", time="on"),
        "fees": tc.Table(fees, "payment", parent="payments", parent_key="no"),
    }
    X = tc.Relational(main, tables, time="granted")
    y = np.bincount(payments["id"], payments["late"], 200) + main["age"] + rng.normal(size=200)
    directions = {"age": 1, "payments.late": 1, "fees.size": -1}
    model = tc.ForestRegressor(n_estimators=5, random_state=0).fit(X, y)
    for name, direction in directions.items():
        verdict = tc.verify_monotone(model, {name: direction})
        first, second = model.predict(pair := verdict.counterexample)
        assert verdict.column == name and second < first
        table, _, column = name.rpartition(".")
        values = (pair.tables[table].data if table else pair.main)[column].fillna(0).to_numpy()
        assert (direction * (values[1::2] - values[::2]) >= 0).all()
    model.set_params(monotone_constraints=directions).fit(X, y)
    assert tc.verify_monotone(model).holds is True
    assert tc.verify_monotone(model, {"payments.late": -1}).holds is False


def test_questions_without_a_meaning():
    X, y = applicants()
    model = tc.ForestClassifier(n_estimators=2, random_state=0)
    with pytest.raises(NotFittedError):
        tc.verify_monotone(model)
    with pytest.raises(TypeError, match=r"convert\(model\)"):
        tc.verify_monotone(lgb.LGBMRegressor())
    with pytest.raises(TypeError, match="best_estimator_"):
        tc.verify_monotone(GridSearchCV(model, {}, cv=2).fit(X, y > 2))
    model.fit(X, np.array(["x", "y", "z"])[np.digitize(y, [1, 3])])
    with pytest.warns(UserWarning, match="nothing to verify"):
        tc.verify_monotone(model)
    for constraints, fault in [
        ({"income": 1}, "no order"),
        ({"incom": 1}, "'income'"),
        ({"home": 1}, "unordered"),
    ]:
        with pytest.raises(ValueError, match=fault):
            tc.verify_monotone(model, constraints)
