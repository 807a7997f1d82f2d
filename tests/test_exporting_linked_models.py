"""Aggregates over linked tables, in SQL and in words."""

import numpy as np
import pandas as pd
import pytest
from engines import DIALECTS, run
from linked_support import Oracle, bank, link

import treecore_py as tc
from treecore.linked.rules import FUNCTIONS
from treecore_py.export.sql.aggregates import AggregateWriter
from treecore_py.export.sql.dialects import find_dialect
from treecore_py.export.sql.steps import Steps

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


@each_engine
def test_every_function_equals_its_definition(dialect, tables, forest):
    model, steps = forest.model_, Steps(find_dialect(dialect))
    views = {
        f"a{i}": model.trees.aggregates.view(i, model.linkage) for i in range(len(model.trees.aggregates))
    }
    one_of_each = {tuple(step.function for step in view.steps()): name for name, view in views.items()}
    views = {name: views[name] for name in one_of_each.values()}
    assert {step.function for view in views.values() for step in view.steps()} == set(FUNCTIONS)
    assert any(view.inner and view.inner.conditions for view in views.values())
    writer = AggregateWriter(steps, model.linkage, {"payments": "payments", "fees": "fees"})
    writer.main = steps.last = steps.add("inputs", writer.main_columns("data"), "data", stored=True)
    columns, joins = writer.join(views)
    _, found = run(dialect, steps.finish(columns, joins + " ORDER BY row_id"), **tables)
    oracle = Oracle(link(*tables.values()))
    for name, column in zip(columns, np.array(found, float).T, strict=True):
        np.testing.assert_allclose(column, oracle.column(views[name]), 1e-9, 1e-9, err_msg=str(views[name]))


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


def test_rules_name_the_aggregates(forest):
    model = forest.model_
    text = forest.to_text()
    assert all(str(model.trees.aggregates.view(i, model.linkage)) in text for i in range(20))


def test_onnx_refuses_aggregates(forest):
    with pytest.raises(ValueError, match="aggregates over linked tables"):
        forest.to_onnx()
