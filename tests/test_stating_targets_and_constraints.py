"""Targets, weights, costs and constraints are read as stated, or refused with the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.class_weight import compute_sample_weight

from treecore_py.data.constraints import find_column, read_directions, read_interactions
from treecore_py.data.tables import read_table
from treecore_py.data.targets import (
    apply_class_weight,
    encode_classes,
    normalise,
    read_classes,
    read_costs,
    read_numbers,
    read_weights,
)

GRADES = ["low", "mid", "high"]
VECTORS = [list, np.array, pd.Series, pl.Series, pa.array, lambda values: np.array(values, object)]
SCHEMA, _ = read_table(
    {"city": ["a"], "income": [1], "grade": pd.Categorical(["low"], GRADES, ordered=True), "age": [2]}
)


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize(
    "y", [[3, -1, 3], [10**12, 5, 5], [True, False, True], [2.0, 1.0, 2.0], ["b", " a", "b"]]
)
def test_classes_are_those_of_numpy(vector, y):
    classes, codes = np.unique(y, return_inverse=True)
    labels = read_classes(vector(y), 3)
    assert [(type(c), c) for c in labels.classes.tolist()] == [(type(c), c) for c in classes.tolist()]
    assert not labels.ordered and labels.codes.dtype == np.int32
    assert_array_equal(labels.codes, codes)
    assert_array_equal(encode_classes(labels, vector(y[::-1])), codes[::-1])


def test_where_classes_get_their_order():
    y = ["high", "low", "mid"]
    ordered = [
        read_classes(y, 3, class_order=["none", *GRADES]),
        read_classes(pd.Categorical(y, GRADES, ordered=True), 3, constrained=True),
        read_classes(pl.Series(y, dtype=pl.Enum(GRADES)), 3, constrained=True),
    ]
    for labels in ordered:
        assert (labels.ordered, labels.classes.tolist(), labels.codes.tolist()) == (True, GRADES, [2, 0, 1])
    assert read_classes([5, 1, 3], 3, constrained=True).ordered
    assert read_classes(pd.Categorical(y, GRADES, ordered=True), 3).classes.tolist() == sorted(GRADES)
    assert read_classes([0.5, 1.5], 2, class_order=[1.5, 0.5]).codes.tolist() == [1, 0]


def test_dropped_rows_bring_no_class():
    labels = read_classes(["a", None, "z", "b"], 4, rows=np.array([0, 3]))
    assert (labels.classes.tolist(), labels.codes.tolist()) == (["a", "b"], [0, 1])
    with pytest.raises(ValueError, match="'z' in row 1"):
        encode_classes(labels, ["a", "z"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["bad", "good", "bad"], {"constrained": True}, "pass class_order"),
        (GRADES, {"class_order": ["low", "high"]}, r"lacks.*'mid'"),
        (GRADES, {"class_order": [*GRADES, "low"]}, "twice"),
        (GRADES, {"class_order": set(GRADES)}, "from low to high"),
        ([0.5, 1, 2], {}, "Unknown label type: continuous"),
        ([1, "a", 2], {}, "mixes"),
        ([0, np.nan, 1], {}, "NaN in row 1"),
        ([0, np.inf, 1], {"rows": np.array([1, 2])}, "inf in row 1"),
        (["a", "b", np.nan], {}, "row 2"),
        (pl.Series(["a", "", "b"]), {}, "row 1"),
        (["yes", "n/a", "no"], {}, "'n/a' in row 1"),
        (["yes", "yes ", "no"], {}, "white space"),
        ([0, 1], {}, "X has 3 rows, but y has 2"),
        (np.zeros((3, 2)), {}, "1d array"),
        (None, {}, "requires y to be passed"),
    ],
)
def test_bad_labels_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        read_classes(y, 3, **options)


@pytest.mark.parametrize("vector", VECTORS)
def test_numeric_targets_and_weights(vector):
    for read in (read_numbers, read_weights):
        assert read(vector([1, 0, 2**40]), 3).tolist() == [1.0, 0.0, 2.0**40]
        for values, message in [([1.0, None], "NaN"), ([1.0, np.inf], "infinity"), (["1", "1,5"], "'1,5'")]:
            with pytest.raises(ValueError, match=f"{message} in row 1"):
                read(vector(values), 2)


def test_shapes_of_a_numeric_target():
    assert read_numbers(pl.DataFrame({"a": [1, 2], "b": [3, 4]}), 2, several=True).tolist() == [
        [1, 3],
        [2, 4],
    ]
    with pytest.warns(DataConversionWarning):
        assert read_numbers([[1], [2]], 2).shape == (2,)
    with pytest.raises(ValueError, match="not duration"):
        read_numbers(np.array([1], "m8[D]"), 1)


@pytest.mark.parametrize(
    ("weights", "message"), [([1, -1], "negative in row 1"), ([0, 0], "weight is zero"), ([[1], [1]], "1d")]
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, 2)


@pytest.mark.parametrize("factor", [1e-300, 1e-6, 1e40, 4e307])
def test_the_scale_of_weights_is_irrelevant(factor):
    assert normalise(np.full(5, factor)) is None
    assert_allclose(normalise(np.array([1.0, 4, 4]) * factor), [1 / 3, 4 / 3, 4 / 3], rtol=1e-15)


def test_class_weights():
    y = np.array(["a", "b", "b", "c", "b"])
    labels = read_classes(y, 5, class_order=["c", "b", "a"])
    for given in ("balanced", {"a": 3}, {"a": 1, "b": 2, "c": 3, "absent": 4}):
        expected = normalise(compute_sample_weight(given, y))
        assert_allclose(normalise(apply_class_weight(None, labels, given)), expected)
    totals = np.bincount(labels.codes, apply_class_weight(np.arange(1.0, 6), labels, "balanced"))
    assert_allclose(totals, totals[0])
    for given, message in [({"A": 2}, "'A'"), ({"a": -1}, "negative"), ("balance", "'balanced'")]:
        with pytest.raises(ValueError, match=message):
            apply_class_weight(None, labels, given)


def test_costs_follow_the_classes():
    costs = np.array([[0, 1, 2], [3, 0, 1], [6, 3, 0]])
    stated = read_classes(GRADES, 3, class_order=GRADES)
    assert_array_equal(read_costs(costs, stated, True), costs)
    assert_array_equal(read_costs(costs, read_classes(GRADES[::2], 2, GRADES), True), costs[::2, ::2])
    own_order = read_classes(pd.Categorical(GRADES, GRADES, ordered=True), 3, constrained=True)
    alphabetical = np.argsort(GRADES)
    assert_array_equal(read_costs(costs[alphabetical][:, alphabetical], own_order, True), costs)
    assert_array_equal(read_costs(1 - np.eye(3), stated, False), 1 - np.eye(3))
    shuffled = pd.DataFrame(costs, columns=sorted(GRADES))
    for bad, message in [(1 - np.eye(3), "not monotone"), (np.eye(2), "shape"), (shuffled, "in the order")]:
        with pytest.raises(ValueError, match=message):
            read_costs(bad, stated, True)


@pytest.mark.parametrize(
    "given",
    [{"grade": 1, "income": -1}, {2: 1.0, 1: -1}, [0, -1, 1, 0], pd.Series({"grade": 1, "income": -1})],
)
def test_a_direction_follows_its_column(given):
    assert read_directions(SCHEMA, given).tolist() == [0, -1, 1, 0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"incom": 1}, r"'incom'.*nearest name is 'income'"),
        ({"city": 1}, "'city', an unordered category"),
        ({"age": np.nan}, "nan for 'age'"),
        ({"age": 2}, "2 for 'age'"),
        ({"age": 1, 3: -1}, "twice"),
        ({4: 1}, "position 4"),
        ([1, 0], "length 2, but X has 4"),
        ("increasing", "must be a dict"),
    ],
)
def test_bad_directions_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        read_directions(SCHEMA, given)


def test_an_integer_that_is_both_a_name_and_a_position_is_refused():
    schema, _ = read_table(pd.DataFrame([[0, 0, 0]], columns=[1, 2, 2020]))
    assert [find_column(schema, key, "it") for key in (2020, "1", 0)] == [2, 0, 0]
    with pytest.raises(ValueError, match="name of one column and the position of another"):
        find_column(schema, 1, "it")


def test_interaction_groups():
    groups = read_interactions(SCHEMA, [{"income", "age"}, [1, 0]])
    assert groups.astype(int).tolist() == [[0, 1, 0, 1], [1, 1, 0, 0], [0, 0, 1, 0]]
    assert_array_equal(read_interactions(SCHEMA, "no_interactions"), np.eye(4))
    assert read_interactions(SCHEMA, "pairwise").sum(axis=1).tolist() == [2] * 6
    with pytest.raises(ValueError, match="lists of columns"):
        read_interactions(SCHEMA, ["income", "age"])
