"""A model's SQL, run in each real engine, gives what `predict` gives."""

import datetime as dt
import sqlite3
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from engines import DIALECTS, run
from handmade import EVERY_KIND, NUMBERS, SHAPES, WITH_DURATION, Handmade, edge_rows, random_model

from treecore_py.data.schema import Column, Schema
from treecore_py.export.sql.dialects import find_dialect

each_engine = pytest.mark.parametrize("dialect", DIALECTS)


def assert_same(dialect, model, rows):
    _, found = run(dialect, model.to_sql(dialect), data=rows)
    numbers, labels = model.results(rows)
    if labels is not None:
        assert [row[-1] for row in found] == labels.tolist()
    found = np.array([row[: numbers.shape[1]] for row in found], float)
    if model.model_.link in ("identity", "sorted", "shares"):
        np.testing.assert_array_equal(found, numbers)
    else:
        np.testing.assert_allclose(found, numbers, rtol=1e-14, atol=1e-15)


@each_engine
@pytest.mark.parametrize("link", [*SHAPES, "linear", "costs"])
def test_rows_on_and_beside_every_threshold(dialect, link):
    columns = EVERY_KIND if dialect == "sqlite" else WITH_DURATION
    assert_same(dialect, random_model(link, columns, seed=len(link)), edge_rows(columns))


@each_engine
def test_literals_are_the_same_double(dialect):
    rng = np.random.default_rng(0)
    bits = rng.integers(2**63, size=1500).view(np.float64)
    short = [float(f"{x:.{digits}g}") for x in rng.lognormal(0, 9, 100) for digits in range(1, 17)]
    values = [*bits[np.isfinite(bits)], *-np.array(short), 5e-324, np.finfo(float).max, np.inf, -np.inf, 0.0]
    literals = map(find_dialect(dialect).number, values)
    _, found = run(dialect, "VALUES " + ", ".join(f"({literal})" for literal in literals))
    assert [row[0] for row in found] == values


@each_engine
def test_infinities_are_ordered_and_opposite_ones_go_left(dialect):
    rng = np.random.default_rng(0)
    rows = {column.name: rng.choice([np.inf, -np.inf, 1.0, np.nan], 200) for column in NUMBERS[:3]}
    assert_same(dialect, random_model(columns=NUMBERS), pa.table(rows | {"flag": [True, False] * 100}))


@each_engine
@pytest.mark.parametrize("link", ["logit", "softmax"])
def test_extreme_scores_neither_overflow_nor_underflow(dialect, link):
    model = random_model(link, NUMBERS).model_
    model = replace(model, trees=replace(model.trees, values=model.trees.values * 500))
    assert_same(dialect, Handmade(model), edge_rows(NUMBERS))


@each_engine
@pytest.mark.parametrize(("sizes", "shape"), [([1501], "chain"), ([2] * 2100, "random"), ([1], "random")])
def test_deep_trees_many_trees_and_one_leaf(dialect, sizes, shape):
    assert_same(dialect, random_model(columns=NUMBERS, sizes=sizes, shape=shape), edge_rows(NUMBERS, 50))


@each_engine
@pytest.mark.parametrize("spelling", [int, str])
def test_many_levels(dialect, spelling):
    columns = (Column("code", "category", tuple(map(spelling, range(1000, 1600)))),)
    assert_same(dialect, random_model(columns=columns, sizes=[8], oblique=False), edge_rows(columns))


def test_sqlite_parses_up_to_the_stated_nesting_and_more_is_refused():
    fits = random_model("linear", NUMBERS, sizes=[1, 2**12], shape="full")
    assert_same("sqlite", fits, edge_rows(NUMBERS, 20))
    with pytest.raises(ValueError, match="nested 13 deep, and SQLite parses 12"):
        random_model(columns=NUMBERS, sizes=[2**13], shape="full", oblique=False).to_sql("sqlite")


@each_engine
def test_kept_columns_come_first_and_classes_are_sorted(dialect):
    model, rows = random_model("softmax", NUMBERS), edge_rows(NUMBERS, 5)
    query = model.to_sql(dialect, "loans", keep=['"id"', "flag"])
    names, found = run(dialect, query, loans=rows.append_column('"id"', pa.array(list("abcde"))))
    assert names == [
        '"id"',
        "flag",
        *(f"probability_{c}" for c in sorted(model.model_.classes)),
        "prediction",
    ]
    assert [row[0] for row in found] == list("abcde")


def test_classes_that_differ_only_in_case_get_numbered_columns():
    model = Handmade(replace(random_model("softmax", NUMBERS).model_, classes=np.array(["a", "A", "b"])))
    assert_same("duckdb", model, edge_rows(NUMBERS, 20))
    assert '"probability_2"' in model.to_sql("duckdb")


def test_sqlite_reads_schemas_time_zones_and_the_gaps_of_a_csv_import():
    columns = (Column("seen", "datetime"), Column("amount"))
    model = random_model(columns=columns, oblique=False)
    seen = [
        "2023-11-14T23:13:20+01:00",
        "2023-11-14T22:13:20.000001Z",
        "2023-11-14 17:13:20.9996-05:00",
        "2022-01-08",
    ]
    moments = [dt.datetime.fromisoformat(text) for text in seen]
    rows = {
        "seen": [m if m.tzinfo else m.replace(tzinfo=dt.UTC) for m in moments],
        "amount": [0.1, None, 13, None],
    }
    query = model.to_sql("sqlite", ("main", "data"))
    _, found = run("sqlite", query, data={"seen": seen, "amount": ["0.1", "", "13", None]})
    np.testing.assert_array_equal(found, model.results(rows)[0])


def test_sqlite_does_not_take_an_absent_column_for_text():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run("sqlite", random_model(columns=NUMBERS).to_sql("sqlite"), data=edge_rows(NUMBERS[1:], 3))


def test_what_cannot_be_written_is_refused_by_name():
    model = random_model(columns=NUMBERS).model_

    def renamed(*names):
        return Handmade(replace(model, schema=Schema(tuple(map(Column, names)), True)))

    with pytest.raises(ValueError, match="durations such as 'wait'"):
        random_model(columns=WITH_DURATION).to_sql("sqlite")
    with pytest.raises(ValueError, match="cannot tell the columns 'age' and 'Age'"):
        renamed("age", "Age", "c", "d").to_sql("duckdb")
    with pytest.raises(ValueError, match="'mixed' has levels such as 1 and '1'"):
        random_model(columns=(Column("mixed", "category", (1, "1")),), oblique=False).to_sql("duckdb")
    with pytest.raises(ValueError, match="NUL"):
        renamed("a\0", "b", "c", "d").to_sql("postgresql")
    with pytest.raises(ValueError, match="not 'oracle'"):
        Handmade(model).to_sql("oracle")
    with pytest.raises(ValueError, match="tables= names 'fees'"):
        Handmade(model).to_sql("duckdb", tables={"fees": "f"})
    wide = tuple(Column(f"c{j}") for j in range(1900))
    with pytest.raises(ValueError, match="PostgreSQL allows 1,600"):
        random_model(columns=wide, sizes=[5000], oblique=False).to_sql("postgresql")
