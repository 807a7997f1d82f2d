"""Tables of every library become the same numbers, or are refused with the cause."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from treecore_py.data.tables import count_rows, decode, encode, read_table

NAN = np.nan
DAY = 86_400e6
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda table: table.to_pandas().convert_dtypes(),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
    "arrow-chunked": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "dict": lambda table: table.to_pydict(),
}
NOON = dt.datetime(1970, 1, 2, 12)
# The column, its kind, its encoding, and what that decodes to.
COLUMNS = {
    "float": (pa.array([1.5, None, -np.inf]), "number", [1.5, NAN, -np.inf], [1.5, None, -np.inf]),
    "float32": (pa.array([0.5, None, 2], pa.float32()), "number", [0.5, NAN, 2], [0.5, None, 2]),
    "int": (pa.array([20240101, None, -3]), "number", [20240101, NAN, -3], [20240101, None, -3]),
    "uint8": (pa.array([255, 0, 1], pa.uint8()), "number", [255, 0, 1], [255, 0, 1]),
    "uint32": (pa.array([2**32 - 1, 0, 1], pa.uint32()), "number", [2**32 - 1, 0, 1], [2**32 - 1, 0, 1]),
    "decimal": (pa.array([Decimal("1.10"), None, Decimal(2)]), "number", [1.1, NAN, 2], [1.1, None, 2]),
    "whole": (pa.array([1, None, -4], pa.decimal128(38)), "number", [1, NAN, -4], [1, None, -4]),
    "huge": (pa.array([1, 0, 2**70], pa.decimal128(38)), "number", [1, 0, 2.0**70], [1, 0, 2**70]),
    "boolean": (pa.array([True, None, False]), "boolean", [1, NAN, 0], [True, None, False]),
    "date": (pa.array([NOON.date(), None, None]), "date", [DAY, NAN, NAN], [NOON.date(), None, None]),
    "zoned": (
        pa.array([NOON, None, NOON], pa.timestamp("ms", "Asia/Tokyo")),
        "datetime",
        [1.5 * DAY, NAN, 1.5 * DAY],
        [NOON, None, NOON],
    ),
    "time": (pa.array([NOON.time(), None, None]), "time", [DAY / 2, NAN, NAN], [NOON.time(), None, None]),
    "duration": (
        pa.array([dt.timedelta(-1), None, dt.timedelta(2)]),
        "duration",
        [-DAY, NAN, 2 * DAY],
        [dt.timedelta(-1), None, dt.timedelta(2)],
    ),
    "text": (pa.array(["東京 ", None, "a,'[b]'"]), "category", [1, NAN, 0], ["東京", None, "a,'[b]'"]),
    "category": (pa.array(["z", "b", None]).dictionary_encode(), "category", [1, 0, NAN], ["z", "b", None]),
}


def numbers(schema, X):
    table = encode(schema, X)
    table.columns()  # raises unless the kernels can read it
    return table.to_matrix()


def one_column(values, **options):
    schema, table = read_table({"v": values}, **options)
    return schema.columns[0], table.to_matrix()[:, 0]


@pytest.mark.parametrize("repeats", [1, 20, 1500])  # each length is read in another way
@pytest.mark.parametrize("library", LIBRARIES)
def test_every_kind_of_column_from_every_library(library, repeats):
    arrays, kinds, encodings, values = zip(*COLUMNS.values(), strict=True)
    X = LIBRARIES[library](pa.concat_tables([pa.table(list(arrays), list(COLUMNS))] * repeats))
    expected = np.tile(np.transpose(encodings), (repeats, 1))
    schema, table = read_table(X)
    assert count_rows(X) == table.n_rows == 3 * repeats
    assert [(column.name, column.kind) for column in schema.columns] == list(zip(COLUMNS, kinds, strict=True))
    assert_array_equal(table.to_matrix(), expected)
    assert_array_equal(numbers(schema, X), expected)
    assert [decode(c, e) for c, e in zip(schema.columns, encodings, strict=True)] == list(values)


@pytest.mark.parametrize("n_rows", [0, 1, 100, 5000])
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("text", [False, True])
def test_columns_are_matched_by_name(library, n_rows, text):
    values = np.random.default_rng(0).integers(0, 3, (5000, 8))
    X = {f"c{j}": values[:, j].astype(["f8", "f4", "i8", "i1"][j % 4]) for j in range(8)}
    if text:
        X["c3"] = np.array(list("abc"))[values[:, 3]]
    schema, _ = read_table(X)
    later = pa.table({"note": ["x"] * 5000, **dict(reversed(X.items()))})[:n_rows]
    columns = list(encode(schema, LIBRARIES[library](later)).each_column())
    assert_array_equal(np.transpose(columns), values[:n_rows])


class PublicFrame(pd.DataFrame):
    """As in a version of pandas that lacks the private method."""

    _get_column_array = None


@pytest.mark.parametrize("n_rows", [5, 40, 2500])
@pytest.mark.parametrize("library", [pd.DataFrame, PublicFrame, pl.DataFrame])
def test_a_wide_frame_is_read_as_its_columns_are_one_by_one(library, n_rows):
    rng = np.random.default_rng(0)
    types = ["f8", "f4", "i8", "u1", "?", "M8[us]"] * 10
    columns = {f"c{j}": rng.integers(0, 3, n_rows).astype(dtype) for j, dtype in enumerate(types)}
    columns["holes"] = [None, *range(1, n_rows)]
    options = {"categorical_features": ["c2"], "missing_values": {"c6": 1}}
    schema, table = read_table(library(columns), **options)
    expected, one_by_one = read_table(columns, **options)
    assert schema == expected and list(schema.special) == [2, 5, 6, *range(11, 60, 6)]
    assert [column.kind for column in schema.columns[2:6]] == ["category", "number", "boolean", "datetime"]
    for found in table, encode(schema, library(dict(reversed(columns.items())))):
        assert_array_equal(found.to_matrix(), one_by_one.to_matrix())


@pytest.mark.parametrize(("dtype", "omitted"), [(float, 0), (bool, False), (int, 0), (int, 1), (float, NAN)])
@pytest.mark.parametrize("library", [pd.DataFrame, PublicFrame])
def test_a_frame_of_sparse_columns_stays_sparse_if_it_omits_zeros(library, dtype, omitted):
    dense = pd.DataFrame(np.random.default_rng(0).integers(3, size=(40, 4)), columns=list("abcd")).astype(
        dtype
    )
    stored, options = (
        library(dense.astype(pd.SparseDtype(dtype, omitted))),
        {"categorical_features": "b", "rows": np.arange(30)},
    )
    (schema, table), (expected, whole) = read_table(stored, **options), read_table(dense, **options)
    assert schema == expected and table.sparse == (omitted == 0)
    for found in table, encode(schema, stored.iloc[:30, ::-1]):
        assert_array_equal(found.to_matrix(), whole.to_matrix())


def test_missing_and_duplicate_names_are_refused():
    schema, _ = read_table(pd.DataFrame({"income": [1], "age": [2]}))
    with pytest.raises(ValueError, match=r"lacks the column 'income'.*nearest name is 'Income '"):
        encode(schema, pd.DataFrame({"id": [0], "Income ": [1], "age": [2]}))
    twice = pd.DataFrame([[1, 2, 3]], columns=["age", "income", "age"])
    for read in (read_table, lambda X: encode(schema, X)):
        with pytest.raises(ValueError, match="2 columns named 'age'"):
            read(twice)
    assert_array_equal(
        numbers(schema, pd.DataFrame([[0, 0, 1, 2]], columns=["x", "x", *schema.names])), [[1, 2]]
    )


@pytest.mark.parametrize("labels", [[2020, 2021], [0, 1], [("a", 1), ("a", 2)]])
def test_labels_that_are_not_text_still_identify_columns(labels):
    X = pd.DataFrame([[1.0, 2.0]] * 20, columns=pd.Index(labels))
    assert_array_equal(numbers(read_table(X)[0], X.iloc[:, ::-1]), X)


def test_an_array_is_matched_by_position_with_a_warning():
    X = pd.DataFrame({"n": [1.5, 2.5], "t": ["b", "a"]})
    schema, _ = read_table(X)
    with pytest.warns(UserWarning, match="by position"):
        assert_array_equal(numbers(schema, X.to_numpy()), [[1.5, 1], [2.5, 0]])
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="'t' held text in fitting"):
        encode(schema, np.array([[1.5, 0]]))
    with pytest.raises(ValueError, match=r"X has 1 features, but \w+ is expecting 2"):
        encode(schema, np.zeros((1, 1)))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i1", "?"])
def test_numbers_are_not_copied(dtype):
    X = np.ones((5000, 6), dtype, order="F")
    X.flags.writeable = False
    for view in (X, X[::2, ::-1], pd.DataFrame(X, columns=list("abcdef"), copy=False)):
        schema, table = read_table(view, missing_values=[-7])
        for encoded in (table, encode(schema, view)):
            assert all(np.shares_memory(column, X) for column in encoded.each_column())


@pytest.mark.parametrize("categorical", [None, [1]])
@pytest.mark.parametrize(
    "form",
    [
        *(lambda X, dtype=dtype: X.astype(dtype) for dtype in ["f2", ">f8", "u2", "u8", "g", object]),
        np.ndarray.tolist,
        np.ma.masked_invalid,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.dok_array,
        lambda X: sparse.csr_array(X.astype("u1")),
    ],
)
def test_forms_of_an_array_are_alike(form, categorical):
    X = np.array([[0.0, 7, 2], [3, 0, 0], [0, 5, 1]])
    schema, table = read_table(form(X), categorical)
    expected = np.column_stack([X[:, 0], [2, 0, 1] if categorical else X[:, 1], X[:, 2]])
    assert schema == read_table(X, categorical)[0]
    assert_array_equal(table.to_matrix(), expected)
    assert_array_equal(numbers(schema, form(X)), expected)


def test_masked_structured_and_string_arrays():
    assert_array_equal(read_table(np.ma.array([[1, 2]], mask=[[0, 1]]))[1].to_matrix(), [[1, NAN]])
    records = np.array([(1, 2.5, "b"), (2, 3.5, "a")], [("i", "i1"), ("f", "f8"), ("t", "U1")])
    schema, table = read_table(records)
    assert schema.names == ["i", "f", "t"]
    assert_array_equal(numbers(schema, records), [[1, 2.5, 1], [2, 3.5, 0]])
    schema, table = read_table(np.array([[1.5, "b"], [NAN, "a"]]))
    assert_array_equal(table.to_matrix(), [[1.5, 1], [NAN, 0]])


def test_repeated_sparse_entries_add_up_and_the_input_is_unchanged():
    X = sparse.csr_array(([1.0, 2, 4], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert_array_equal(read_table(X)[1].to_matrix(), [[2, 5]])
    assert X.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.zeros(3), ValueError, "Reshape your data"),
        (np.zeros((0, 3)), ValueError, r"0 sample\(s\)"),
        (np.zeros((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1"),
        (np.zeros((2, 2), complex), ValueError, "Complex data not supported"),
        ([[1, 2], [3]], ValueError, "row 1 of X"),
        ({"a": [1, 2], "b": [3]}, ValueError, "'b'"),
        ({"a": [1, 10**400]}, ValueError, "column 'a'"),
        (pd.DataFrame({"a": [{}, 1]}), TypeError, r"column 'a'.*argument must be .* string.* number"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, r"column 'a'.*not list"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        ("loans.csv", ValueError, "Read the file"),
        ([{"a": 1}, {"a": 2}], ValueError, "list of dicts"),
        (pd.Series([1, 2]), ValueError, r"Series.*iloc"),
    ],
)
def test_what_is_not_a_table_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        read_table(X)


@pytest.mark.parametrize("repeats", [1, 300])
def test_levels_match_whatever_their_codes_or_type(repeats):
    schema, _ = read_table(pd.DataFrame({"v": pd.Categorical([10, 2, 1], categories=[10, 5, 2, 1])}))
    assert schema.columns[0].levels == (1, 2, 10)
    values, texts = [2, 10, 5, None] * repeats, ["2", " 10.0", "5", "n/a"] * repeats
    forms = [
        values,
        texts,
        np.array(values, float),
        pd.Categorical(values),
        pl.Series(texts, dtype=pl.Categorical),
    ]
    for form in forms:
        assert_array_equal(numbers(schema, {"v": form})[:, 0], [1, 2, NAN, NAN] * repeats)


def test_text_codes_match_the_numbers_that_they_spell():
    schema, _ = read_table({"zip": ["02139", "10001", "X"]})
    assert_array_equal(numbers(schema, {"zip": [10001, 2139, 5]})[:, 0], [1, 0, NAN])
    assert_array_equal(numbers(schema, {"zip": ["2139", "new"]})[:, 0], [NAN, NAN])
    with pytest.raises(ValueError, match="several levels"):
        encode(read_table({"v": ["07", "7"]})[0], {"v": [7]})
    assert_array_equal(numbers(read_table({"v": [1, "a", 2]})[0], {"v": ["2", "a", "b"]})[:, 0], [2, 0, NAN])


def test_ordered_columns_keep_their_declared_levels():
    order, values = ("None", "low", "N/A", "high"), ["high", None, "None"]
    ordered = pd.Categorical(values, order, ordered=True)
    for form in (ordered, pa.array(ordered), pl.Series(values, dtype=pl.Enum(order))):
        column, encoded = one_column(form, missing_values=["N/A", -7])
        assert (column.kind, column.levels, column.codes) == ("ordered", order, (2.0,))
        assert_array_equal(encoded, [3, NAN, 0])
    assert one_column(ordered, categorical_features=["v"])[0].kind == "category"
    assert one_column(pd.cut([1, 15], [0, 2, 10, 20]))[0].levels == ("(0, 2]", "(2, 10]", "(10, 20]")


def test_seventy_thousand_levels():
    codes = np.random.default_rng(0).permutation(70_000)
    X = pl.DataFrame({"v": [f"id{code:05}" for code in codes]})
    schema, table = read_table(X)
    assert_array_equal(table.to_matrix()[:, 0], codes)
    assert_array_equal(numbers(schema, X.to_pandas().astype("category")[:20])[:, 0], codes[:20])


def test_dropped_rows_leave_no_trace():
    X = pd.DataFrame({"t": ["a", "z", "b"], "c": pd.Categorical(["q", "p", "r"]), "n": [1.5, "oops", 2.5]})
    schema, table = read_table(X, rows=np.array([0, 2]))
    assert schema == read_table(pd.DataFrame({"t": ["a", "b"], "c": ["q", "r"], "n": [1.5, 2.5]}))[0]
    assert_array_equal(table.to_matrix(), [[0, 0, 1.5], [1, 1, 2.5]])


def test_time_units_and_zones_are_alike():
    moments = pd.Series(pd.to_datetime(["2024-03-31 00:30:01", "1950-01-01 00:00:00"]))
    schema, table = read_table(moments.to_frame("t"))
    zoned = moments.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    for form in (
        moments.dt.as_unit("s"),
        moments.dt.as_unit("ns"),
        zoned,
        zoned.astype(object),
        zoned.astype(str),
    ):
        assert_array_equal(numbers(schema, form.to_frame("t")), table.to_matrix())
    latencies = pl.DataFrame({"t": np.array([200, 700], "m8[ns]")})
    assert_array_equal(numbers(read_table(latencies)[0], latencies)[:, 0], [0.2, 0.7])


@pytest.mark.parametrize("library", ["pandas-nullable", "pandas-category", "polars", "arrow", "dict"])
def test_huge_integers_stay_apart_or_are_refused(library):
    values = [2**60 + 1, None, 2**60]
    if library.startswith("pandas"):
        X = pd.DataFrame({"id": pd.array(values, "Int64"), "x": 0.5})
        X["id"] = (
            pd.Categorical.from_codes([1, -1, 0], [2**60, 2**60 + 1]) if "category" in library else X["id"]
        )
    else:
        X = LIBRARIES[library](pa.table({"id": values, "x": [0.5] * 3}))
    if "category" not in library:
        with pytest.raises(ValueError, match=rf"'id' holds integers beyond 2\*\*53.*{2**60 + 1}"):
            read_table(X)
    assert_array_equal(numbers(read_table(X, ["id"])[0], X)[:, 0], [1, NAN, 0])


def test_huge_integers_that_float64_tells_apart_are_numbers():
    assert read_table(np.array([[2**60], [2**60 + 10**9]]))[0].columns[0].kind == "number"
    with pytest.raises(ValueError, match="'x1' holds integers"):
        read_table(np.array([[0, 2**60], [0, 2**60 + 1]]))


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([f"{n},5" for n in range(300)] + ["n/a"], "0,5"),
        (["1,5", "2", "3"], "1,5"),
        (["1.5", "n/a", "2.5"], "n/a"),
        (["1", "2", "?"], r"\?"),
        ([1.5, 2.5, "missing"], "missing"),
        (["1", " 2", "3"], " 2"),
        (["1", "v", "2"], "v"),
        (["$1,200", "$900"], "1,200"),
        (["10%", "12%"], "10%"),
        (["31", "45", "27", "52", "38", "forty"], "forty"),
        ([f"{n} kg" for n in range(50)], "0 kg"),
        ([str(n) for n in range(100)], "0"),
        ([str(n) for n in range(300)] * 3, "0"),
        (["2024-01-31", "2024-02-01"], "2024-01-31"),
        (["01/02/2024", "n/a"], "01/02/2024"),
        (["5 Jan 2024", "Feb 3, 2024 10:00"], "5 Jan 2024"),
        (["09:30", "17:45"], "09:30"),
    ],
)
def test_measurements_as_text_are_refused_unless_declared(values, shown):
    with pytest.raises(ValueError, match=f"column 'v' holds .* as text.*{shown}.*categorical_features"):
        one_column(values)
    assert one_column(values, categorical_features=["v"])[0].kind == "category"


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3"],
        [str(n) for n in range(150)] * 3,
        [f"{n}c" for n in range(30)],
        ["2", "3", "4", "5more"],
        ["<18", "18-25", ">25"],
        ["36 months", "60 months"],
        [f"{n:05}" for n in range(300)],
        ["NA", "EU", "APAC"],
        ["None", "Mild", "unknown"],
        ["Jan", "Feb", "May"],
    ],
)
def test_labels_that_resemble_numbers_or_gaps_are_levels(values):
    assert one_column(values)[0].levels == tuple(sorted(set(values)))


def test_texts_that_look_the_same_are_one_level():
    spellings = ["Ko\u0308ln Süd", "Köln Süd", "Köln\u00a0Süd"]
    assert len(one_column(spellings)[0].levels) == 1
    for spelling in spellings:
        schema, _ = read_table({"v": [spelling, "Aachen"]})
        assert schema.columns[0].levels == ("Aachen", spelling)
        assert_array_equal(numbers(schema, {"v": [*spellings, "Koln Sud"]})[:, 0], [1, 1, 1, NAN])


def test_blanks_and_gap_words_are_gaps():
    column, encoded = one_column(["red", " red ", "", "  ", "N/A", "NA", None, NAN, pd.NA, pd.NaT])
    assert column.levels == ("red",)
    assert_array_equal(encoded, [0, 0] + [NAN] * 8)


@pytest.mark.parametrize("n_rows", [1, 30])
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (1.5, "1,5"),
        (1.5, NOON),
        (NOON, 5),
        (NOON, "01/02/2024"),
        (NOON, dt.timedelta(1)),
        ("a", 1),
        (True, "yes"),
    ],
)
def test_a_column_that_changed_type_is_refused(fitted, later, n_rows):
    schema, _ = read_table({"v": [fitted]})
    with pytest.raises(ValueError, match=r"column 'v' held .* in fitting, but now holds"):
        encode(schema, pd.DataFrame({"v": [later] * n_rows}))


@pytest.mark.parametrize("fitted", [1.5, True, NOON, "a", None])
def test_a_column_of_gaps_suits_any_kind(fitted):
    schema, _ = read_table({"v": [fitted]})
    for gaps in ([None], [NAN], [""], np.array(["NaT"], "M8[s]"), pl.Series([None]), pa.nulls(1)):
        assert_array_equal(numbers(schema, {"v": gaps}), [[NAN]])


def test_missing_value_codes():
    X = {"n": [-8, 3], "t": ["a", "-8"], "d": [dt.date(9999, 12, 31), NOON.date()], "b": [True, False]}
    schema, table = read_table(X, missing_values=[-7, -8, 0, NAN, "9999-12-31"])
    assert [column.codes for column in schema.columns] == [(-8, -7, 0), (), (table.to_matrix()[0, 2],), ()]
    assert [column.codes for column in read_table(X, missing_values={"n": -8})[0].columns] == [
        (-8,),
        (),
        (),
        (),
    ]
    for given, message in [
        ({"m": [1]}, "nearest"),
        ({"n": ["?"]}, "cannot hold"),
        (range(16), "limit is 15"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_table(X, missing_values=given)


def test_a_code_is_found_in_float32():
    X = np.array([[-999.9], [1]])
    schema, table = read_table(X.astype("f4"), missing_values=[-999.9])
    assert_array_equal(table.to_matrix(), X)
    for form in (X, X.astype("f4"), pd.DataFrame(X, dtype="f4"), sparse.csr_array(X.astype("f4"))):
        assert_array_equal(numbers(schema, form), X)
