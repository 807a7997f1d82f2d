"""Aggregates over linked tables, in SQL and in words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import DIALECTS, run
from linked_support import Oracle, bank, link
from matplotlib.figure import Figure

import treecore_py as tc
from treecore.linked.rules import FUNCTIONS
from treecore_py.export.sql.aggregates import AggregateWriter
from treecore_py.export.sql.dialects import find_dialect
from treecore_py.export.sql.steps import Steps
from treecore_py.linked import Aggregate, Condition

each_engine = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="module")
def tables():
    """Amounts are multiples of 1/8, so that their sums do not depend on the order of addition."""
    loans, payments, fees = bank(90)
    payments["amount"] = (payments["amount"] * 8).round() / 8
    payments.loc[::7, "days_late"] = -9
    fees["size"] = (fees["size"] * 8).round() / 8
    return {"data": loans, "payments": payments, "fees": fees}


@pytest.fixture(scope="module")
def forest(tables):
    y = np.random.default_rng(0).normal(size=len(tables["data"]))
    model = tc.ForestRegressor(
        n_estimators=5, min_samples_leaf=1, missing_values=[-9], random_state=0, n_jobs=1
    )
    return model.fit(link(*tables.values()), y)


def every_function(linkage):
    """Each function under each kind of condition, and both inside and around another."""
    payments, fees = linkage.links
    amount, late, kind, age = payments.columns
    size = fees.columns[0]
    recent = (Condition(age, high=90 * 86_400e6), Condition(kind, levels=(0, 2)))
    choices = [(), recent, (Condition(late, -20, 10),), (Condition(late, gap=1),), (Condition(kind, gap=0),)]
    views = []
    for k, function in enumerate(FUNCTIONS):
        counted = function in ("count", "share")
        for conditions, column in zip(choices, [late, amount, late, amount, amount], strict=True):
            views.append(Aggregate(payments, function, None if counted else column, None, conditions))
        inner = Aggregate(fees, function, None if counted else size, None, (Condition(size, low=-0.5),))
        views.append(Aggregate(payments, FUNCTIONS[2 + k % 8], None, inner, choices[k % 2]))
    return views


def evaluated(dialect, linkage, views, tables):
    """(aggregates, main rows)"""
    steps = Steps(find_dialect(dialect))
    writer = AggregateWriter(steps, linkage, {"payments": "payments", "fees": "fees"}, views)
    writer.main = steps.last = steps.add("inputs", writer.main_columns("data"), "data", stored=True)
    columns, joins = writer.join(range(len(views)))
    _, found = run(dialect, steps.finish(columns, joins + " ORDER BY row_id"), **tables)
    return np.array(found, float).T


@each_engine
def test_every_function_equals_its_definition(dialect, tables, forest):
    linkage, oracle = forest.model_.linkage, Oracle(link(*tables.values()))
    views = every_function(linkage)
    for view, column in zip(views, evaluated(dialect, linkage, views, tables), strict=True):
        np.testing.assert_allclose(column, oracle.column(view), 1e-9, 1e-9, err_msg=str(view))


@each_engine
def test_infinite_values_aggregate_as_in_predict(dialect, tables, forest):
    amounts = np.random.default_rng(0).choice([np.inf, -np.inf, 1, 2, 3], len(tables["payments"]))
    tables, model = tables | {"payments": tables["payments"].assign(amount=amounts)}, forest.model_
    expected = forest.top_aggregates(link(*tables.values()), 1000)
    views = [model.trees.aggregates.view(i, model.linkage) for i in range(len(model.trees.aggregates))]
    views = [view for view in views if view.column and view.column.name == "amount"]
    found = evaluated(dialect, model.linkage, views, tables)
    np.testing.assert_allclose(found, expected[list(map(str, views))].T)


@each_engine
def test_the_query_gives_the_predictions_in_the_order_of_the_rows(dialect, tables, forest):
    query = forest.to_sql(dialect, keep="account", tables={"fees": "charges"})
    _, found = run(dialect, query, data=tables["data"], payments=tables["payments"], charges=tables["fees"])
    assert [row[0] for row in found] == tables["data"]["account"].tolist()
    np.testing.assert_array_equal([row[1] for row in found], forest.predict(link(*tables.values())))


@each_engine
def test_a_row_with_no_cutoff_gets_no_prediction(dialect, tables):
    X, loans = link(*tables.values()), tables["data"].copy()
    model = tc.ForestClassifier(n_estimators=1, max_depth=2, class_order=[0, 1, 2], random_state=0)
    model.fit(X, np.arange(len(loans)) % 3)
    loans.loc[0, "granted"] = pd.NaT
    _, found = run(dialect, model.to_sql(dialect), **tables | {"data": loans})
    assert [row[-1] for row in found] == [None, *model.predict(X)[1:]]


@each_engine
@pytest.mark.parametrize(
    ("keys", "own"), [(["a", "b ", "", "c"], [" a", "b", "", "a"]), ([1, 2, np.nan, 3], [1, 2, np.nan, 1])]
)
def test_keys_match_as_in_predict(dialect, keys, own):
    data, orders = pa.table({"key": keys}), pa.table({"key": own, "amount": [1.0, 2.0, 4.0, 8.0]})
    X = tc.Relational(data, {"orders": tc.Table(orders, "key")})
    model = tc.TreeRegressor(prune=None, random_state=0).fit(X, [2, 1, 0, 0])
    _, found = run(dialect, model.to_sql(dialect), data=data, orders=orders)
    assert [row[0] for row in found] == model.predict(X).tolist() == [2, 1, 0, 0]


def test_importances_show_families_of_aggregates(forest):
    ax = tc.plot_importances(forest, max_columns=3, ax=Figure().subplots()).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()[:3]] == list(forest.linked_importances())[:3]


def test_rules_name_the_aggregates(forest):
    model = forest.model_
    text = forest.to_text()
    assert all(str(model.trees.aggregates.view(i, model.linkage)) in text for i in range(5))


def test_onnx_refuses_aggregates(forest):
    with pytest.raises(ValueError, match="aggregates over linked tables"):
        forest.to_onnx()
