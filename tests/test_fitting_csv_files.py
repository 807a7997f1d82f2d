"""A CSV file as people save it gives the clean file's model, or a message that names the cause."""

import csv
import datetime as dt
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import treecore_py as tc

HEADER = ["income", "rate", "late", "city", "owner", "opened", "y"]


def clean_rows(n_rows):
    rng = np.random.default_rng(0)
    rows = []
    for i in range(n_rows):
        income, late, city, owner, day = rng.integers([1000, 0, 0, 0, 0], [90_000, 4, 3, 2, 900]).tolist()
        rate = round(rng.uniform(-3, 9), 2)
        y = round(income / 2e4 - late + 2 * city + owner + day / 300 + rate / 3, 2)
        opened = dt.date(2020, 1, 13) + dt.timedelta(day)
        name = "" if i % 5 == 2 else ["Köln", "New York", "Oslo"][city]
        rows.append([income, "" if i % 4 == 1 else rate, late, name, ["false", "true"][owner], opened, y])
    return [[str(cell) for cell in row] for row in rows]


def cells(names, change):
    at = [HEADER.index(name) for name in names.split()]
    return lambda rows: [[change(cell) if j in at else cell for j, cell in enumerate(row)] for row in rows]


def first_cell(name, text):
    return lambda rows: cells(name, lambda _: text)(rows[:1]) + rows[1:]


def dates(form):
    return cells("opened", lambda cell: dt.date.fromisoformat(cell).strftime(form))


# How the rows change, how the file is written, and what a message must name; None if there may be none.
VARIANTS = {
    "semicolons": (list, {"delimiter": ";"}, None),
    "tabs and CRLF": (list, {"delimiter": "\t", "lineterminator": "\r\n"}, None),
    "all quoted": (list, {"quoting": csv.QUOTE_ALL}, "'rate'.*''"),
    "padded text": (cells("city", lambda cell: f" {cell} "), {}, None),
    "padded numbers": (cells("late", lambda cell: f" {cell} "), {}, "'late'.*' "),
    "separate accents": (cells("city", lambda cell: unicodedata.normalize("NFD", cell)), {}, None),
    "no-break spaces": (cells("city", lambda cell: cell.replace(" ", "\u00a0")), {}, None),
    "capital booleans": (cells("owner", str.upper), {}, None),
    "whole numbers with a point": (cells("income late", lambda cell: f"{cell}.0"), {}, None),
    "N/A in text": (cells("city", lambda cell: cell or "N/A"), {}, None),
    "NA in text": (cells("city", lambda cell: cell or "NA"), {}, None),
    "n/a in numbers": (cells("rate", lambda cell: cell or "n/a"), {}, "'rate'.*'n/a'"),
    "dashes in numbers": (cells("rate", lambda cell: cell or "-"), {}, "'rate'.*'-'"),
    "spreadsheet error": (first_cell("late", "#DIV/0!"), {}, "'late'.*DIV"),
    "word in a number": (first_cell("income", "about 900"), {}, "'income'.*about"),
    "decimal commas": (
        cells("rate", lambda cell: cell.replace(".", ",")),
        {"delimiter": ";"},
        r"'rate'.*\d,\d",
    ),
    "thousands": (cells("income", lambda cell: f"{int(cell):,}"), {}, r"'income'.*\d,\d"),
    "currency": (cells("income", lambda cell: f"{cell} €"), {}, "'income'.*€"),
    "commas in the target": (cells("y", lambda cell: cell.replace(".", ",")), {}, r"y .*\d,\d"),
    "dates with month names": (dates("%d %b %Y"), {}, "'opened'.*202"),
    "empty rows at the end": (lambda rows: [*rows, [""] * 7, [""] * 7], {}, "y contains NaN in row"),
    "header repeated": (lambda rows: [*rows[:3], HEADER, *rows[3:]], {}, "'income'|'opened'"),
}


def read(library, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([HEADER, *rows])
    file, separator = io.BytesIO(text.getvalue().encode()), dialect.get("delimiter", ",")
    if library == "pandas":
        frame = pd.read_csv(file, sep=separator, parse_dates=["opened"], date_format="ISO8601")
    else:
        frame = pl.read_csv(file, separator=separator, try_parse_dates=True)
    return frame[HEADER[:-1]], frame["y"]


def fit(X, y):
    return tc.ForestRegressor(n_estimators=5, min_samples_leaf=1, random_state=0, n_jobs=1).fit(X, y)


def outcome(action):
    try:
        return action()
    except ValueError as error:
        return error


@pytest.mark.parametrize("n_rows", [8, 60])
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_model_or_a_message(variant, library, n_rows):
    change, dialect, cause = VARIANTS[variant]
    clean, y = read("pandas", clean_rows(n_rows))
    reference = fit(clean, y)
    X, y = read(library, change(clean_rows(n_rows)), **dialect)
    refitted = outcome(lambda: fit(X, y).predict(clean))
    predicted = outcome(lambda: reference.predict(X)[:n_rows])
    for result in (refitted, predicted):
        if isinstance(result, ValueError):
            with pytest.raises(ValueError, match=cause or "no message is expected"):
                raise result
        else:
            assert_array_equal(result, reference.predict(clean))
