"""SHAP values against Shapley's own formula, and the reason codes made from them."""

import gc
import weakref
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from handmade import EVERY_KIND, NUMBERS, edge_rows, random_model
from scipy import sparse
from scipy.special import logit
from sklearn.exceptions import NotFittedError

import treecore_py as tc
from treecore.cpu import use_avx2
from treecore_py.data.schema import Column
from treecore_py.data.tables import encode
from treecore_py.model.trees import LEAF, SUBSET, Sums, offsets
from treecore_py.review.convert import ConvertedRegressor


def weighted(link="identity", columns=EVERY_KIND, **options):
    """A random model whose nodes have weights that add up, some of them zero."""
    model = random_model(link, columns, **options).model_
    trees, rng = model.trees, np.random.default_rng(0)
    weight, left = rng.integers(0, 9, len(trees.kind)).astype(float) ** 2, trees.left()
    for node in np.flatnonzero(trees.kind != LEAF)[::-1]:
        weight[node] = weight[left[node]] + weight[left[node] + 1]
    return ConvertedRegressor()._adopt(model_=replace(model, trees=replace(trees, weight=weight)))


def worth(model, row, known):
    """The raw score's mean when only the `known` columns are, by walking every path."""
    trees, left, total = model.trees, model.trees.left(), model.baseline.copy()

    def gap(j):
        codes = model.schema.columns[j].codes
        return 0 if np.isnan(row[j]) else 1 + codes.index(row[j]) if row[j] in codes else None

    due = [(root, 1.0, output) for root, output in zip(trees.start, trees.output, strict=False)]
    for node, share, output in due:
        j = trees.feature[node]
        if trees.kind[node] == LEAF:
            total[output : output + trees.values.shape[1]] += share * trees.values[j]
            for term in range(*trees.slopes.start[j : j + 2]) if trees.slopes else ():
                column = trees.slopes.column[term]
                value = row[column] if column in known and gap(column) is None else trees.slopes.fill[term]
                total += share * trees.slopes.weight[term] * value
        elif j not in known:
            weights = trees.weight[left[node] : left[node] + 2]
            parts = weights / weights.sum() if weights.sum() else (0.5, 0.5)
            due += [(left[node] + side, share * parts[side], output) for side in (0, 1)]
        elif gap(j) is not None:
            due.append((left[node] + 1 - (int(trees.gaps[node]) >> gap(j) & 1), share, output))
        elif trees.kind[node] == SUBSET:
            due.append(
                (left[node] + (row[j] not in trees.subsets[int(trees.threshold[node])]), share, output)
            )
        else:
            due.append((left[node] + (row[j] > trees.threshold[node]), share, output))
    return total / model.divisor


def shapley(model, row):
    n = len(row)
    worths = {frozenset(s): worth(model, row, s) for k in range(n + 1) for s in combinations(range(n), k)}
    return [
        sum((worths[s | {j}] - worths[s]) / (n * comb(n - 1, len(s))) for s in worths if j not in s)
        for j in range(n)
    ]


@pytest.mark.parametrize("link", ["identity", "softmax", "at_least", "shares", "linear"])
def test_values_are_shapleys(link):
    columns = (*NUMBERS[:2], Column("other"), *EVERY_KIND[3:5])
    estimator = weighted(link, columns, sizes=(14, 1, 30), oblique=False)
    X = edge_rows(columns, 35)
    rows = encode(estimator.model_.schema, X).to_matrix()
    values = estimator.shap_values(X).reshape(35, len(columns), -1)
    for i in (0, 1, 2, 17, 31, 33, 34):
        np.testing.assert_allclose(values[i], shapley(estimator.model_, rows[i]), atol=1e-12)
    np.testing.assert_allclose(estimator.expected_value_, worth(estimator.model_, rows[0], ()), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        *({"link": link} for link in ("identity", "exp", "sorted", "logit", "softmax", "shares", "at_least")),
        {"sizes": (1,)},
        {"sizes": (1501,), "shape": "chain"},
        {"sizes": (400,), "shape": "chain", "columns": tuple(Column(f"c{j}") for j in range(300))},
    ],
    ids=lambda options: options.get("link", options.get("sizes")),
)
def test_values_add_up_to_the_score(options):
    estimator = weighted(**options)
    model, X = estimator.model_, edge_rows(options.get("columns", EVERY_KIND), 70)
    raw = model.predictor.raw(encode(model.schema, X))
    total = estimator.shap_values(X).sum(axis=1) + estimator.expected_value_
    np.testing.assert_allclose(total, (np.sort(raw) if model.link == "sorted" else raw).squeeze(), atol=1e-11)


@pytest.mark.parametrize("options", [{}, {"link": "shares", "oblique": False}])
def test_results_depend_on_neither_threads_nor_processor_nor_batch(options):
    estimator, X = weighted(**options), edge_rows(EVERY_KIND, 2000)
    values = estimator.set_params(n_jobs=1).shap_values(X)
    np.testing.assert_array_equal(estimator.set_params(n_jobs=3).shap_values(X), values)
    np.testing.assert_array_equal(estimator.shap_values(X.slice(77, 1)), values[77:78])
    assert estimator.shap_values(X.slice(0, 0)).shape == (0, *values.shape[1:])
    try:
        use_avx2(False)
        np.testing.assert_array_equal(estimator.shap_values(X), values)
    finally:
        use_avx2(True)


def test_an_oblique_split_credits_the_columns_that_pushed_the_row_to_its_side():
    estimator = weighted(columns=tuple(map(Column, "abcd")), sizes=(2,))
    stump = {"kind": np.uint8([3, 0, 0]), "feature": np.int32([0, 0, 1]), "threshold": np.zeros(3)}
    stump |= {"gaps": np.uint16([1, 0, 0]), "weight": np.array([2.0, 1, 1]), "values": np.array([[0.0], [8]])}
    sums = Sums(offsets([3]), np.int32([0, 1, 2]), np.array([1.0, -2, 1]), np.zeros(3))
    estimator.model_ = replace(estimator.model_, trees=replace(estimator.model_.trees, **stump, sums=sums))
    X = pd.DataFrame([[1, -1.5, -1, 9], [np.nan, 1, 1, 9], [np.inf, -1, 0, 9]], columns=list("abcd"))
    np.testing.assert_allclose(
        estimator.shap_values(X), [[1, 3, 0, 0], [0, -4, 0, 0], [4, 0, 0, 0]], atol=1e-12
    )


def loans(rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.normal(size=rows),
            "late": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(4, size=rows)),
            "home": rng.choice(["own", "rent"], rows),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D"),
        }
    )
    return X, X["late"].fillna(4) - X["income"] + (X["home"] == "rent") + X["opened"].dt.month / 4


def test_fitted_models_add_up_to_what_they_predict():
    X, risk = loans()
    samples = tc.Distributions.from_samples(risk.to_numpy()[:, None] + [-1, 0, 2])
    for model, y, score in [
        (tc.TreeRegressor(oblique=True), risk, lambda m: m.predict(X)),
        (tc.TreeRegressor(linear_leaves=True), risk, lambda m: m.predict(X)),
        (tc.BoostingRegressor(n_estimators=9, loss="poisson"), risk.abs(), lambda m: np.log(m.predict(X))),
        (
            tc.BoostingRegressor(n_estimators=9, loss="quantile", quantile=[0.5, 0.51]),
            risk,
            lambda m: m.predict(X),
        ),
        (tc.BoostingClassifier(n_estimators=9), risk > 4, lambda m: logit(m.predict_proba(X)[:, 1])),
        (tc.DistributionForest(3), samples, lambda m: m.predict(X).mean()),
    ]:
        model.set_params(random_state=0).fit(X, y)
        np.testing.assert_allclose(
            model.shap_values(X).sum(axis=1) + model.expected_value_, score(model), atol=1e-9
        )
        assert any(model.reason_codes(X))


def test_reason_codes_are_the_largest_adverse_values():
    X, risk = loans()
    model = tc.ForestClassifier(n_estimators=10, random_state=0).fit(X, np.where(risk > 4, "bad", "good"))
    harm = -model.shap_values(X)
    np.testing.assert_allclose(
        model.expected_value_ - harm.sum(axis=1), model.predict_proba(X)[:, 1], atol=1e-12
    )
    for i, reasons in enumerate(model.reason_codes(X, top=2, adverse="bad")):
        worst = [j for j in np.argsort(-harm[i])[:2] if harm[i, j] > 1e-12]
        cells = [None if pd.isna(X.iat[i, j]) else X.iat[i, j] for j in worst]
        assert reasons == list(zip(X.columns[worst], cells, harm[i, worst], strict=True))
    assert model.reason_codes(X, adverse="low") == model.reason_codes(X, adverse="bad")
    assert model.reason_codes(X) == model.reason_codes(X, adverse="good")
    for bad in ({"adverse": "worse"}, {"top": 0}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            model.reason_codes(X, **bad)


def test_reason_codes_for_several_classes():
    X, risk = loans()
    grade = np.array(["fine", "watch", "bad"])[np.digitize(risk, [3, 5])]
    model = tc.ForestClassifier(n_estimators=5, random_state=0).fit(X, grade)
    with pytest.raises(ValueError, match="must name one of"):
        model.reason_codes(X)
    first = [reasons[0].contribution if reasons else 0 for reasons in model.reason_codes(X, adverse="bad")]
    np.testing.assert_allclose(first, model.shap_values(X)[:, :, 0].max(axis=1).clip(0), atol=1e-12)

    model.set_params(class_order=["fine", "watch", "bad"]).fit(X, grade)
    rank = model.predict_proba(X) @ [2, 0, 1]
    up, down = (model.reason_codes(X, adverse=end) for end in ("bad", "fine"))
    moves = [
        sum(r.contribution for r in a) - sum(r.contribution for r in b) for a, b in zip(up, down, strict=True)
    ]
    np.testing.assert_allclose(moves + model.expected_value_.sum(), rank, atol=1e-9)


def test_aggregates_credit_the_columns_that_they_read():
    rng = np.random.default_rng(0)
    payments = pd.DataFrame({"id": rng.integers(200, size=900), "amount": rng.random(900), "same": 1.0})
    main = pd.DataFrame({"id": np.arange(200), "age": rng.random(200)})
    X = tc.Relational(main, {"payments": tc.Table(payments, "id")})
    y = payments.groupby("id")["amount"].max().reindex(main["id"]).fillna(0)
    model = tc.ForestRegressor(n_estimators=5, max_features=None, random_state=0).fit(X, y)
    values = model.shap_values(X)
    assert model.shap_columns_ == ["age", "payments.amount", "payments.same", "payments"]
    np.testing.assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X), atol=1e-12)
    assert np.abs(values[:, 1]).sum() > 0.6 * np.abs(values).sum()
    assert model.reason_codes(X[[y.argmax()]])[0][0][:2] == ("payments.amount", None)


def test_columns_that_no_split_reads_change_nothing():
    X, risk = loans()
    wide = X.assign(a=0.0, b="same")[["a", "income", "b", "late", "home", "opened"]]
    model, padded = (
        tc.TreeRegressor(prune=None, min_samples_leaf=20).fit(table, risk) for table in (X, wide)
    )
    values = padded.shap_values(wide)
    np.testing.assert_array_equal(values[:, [1, 3, 4, 5]], model.shap_values(X))
    assert not values[:, [0, 2]].any() and padded.shap_columns_ == list(wide)
    assert padded.reason_codes(wide) == model.reason_codes(X)


def test_sparse_rows_refitting_and_no_model():
    X = sparse.random_array((200, 6), density=0.4, random_state=0).tocsr()
    model = tc.ForestRegressor(n_estimators=3, random_state=0)
    with pytest.raises(NotFittedError):
        model.shap_values(X)
    values = model.fit(X, X.sum(axis=1)).shap_values(X)
    np.testing.assert_array_equal(values, model.shap_values(X.toarray()))
    assert model.reason_codes(X) == model.reason_codes(X.toarray())
    old = weakref.ref(model.model_.trees)
    assert not model.fit(X, np.ones(200)).shap_values(X).any()
    gc.collect()
    assert old() is None
