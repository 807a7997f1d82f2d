"""A saved model predicts as before, and a damaged file is refused with its fault."""

import copy
import datetime as dt
import io
import json
import os
import pickle
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fuzz_load import seal, split
from numpy.testing import assert_array_equal
from saved_models import GRADES, fitted_models, loans, outputs
from sklearn.base import clone
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import treecore_py as tc
from treecore_py.data.schema import Column, ColumnList, Schema
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, SUBSET, THRESHOLD, Lists, Sums, Trees
from treecore_py.storage import dumps, loads, stored


@stored
@dataclass
class Parcel:
    content: object


def through_a_file(estimator, folder):
    estimator.save(folder / "model.treecore")
    return tc.load(str(folder / "model.treecore"))


@pytest.fixture
def forest():
    return fitted_models()["forest"][0]


@pytest.mark.parametrize(
    "copy_of",
    [through_a_file, lambda e, _: pickle.loads(pickle.dumps(e)), lambda e, _: copy.deepcopy(e)],
    ids=["file", "pickle", "deepcopy"],
)
def test_a_copy_predicts_the_same_bits(copy_of, tmp_path):
    for name, (estimator, X) in fitted_models().items():
        other = copy_of(estimator, tmp_path)
        assert_array_equal(outputs(other, X), outputs(estimator, X), err_msg=name, strict=True)
        assert other.model_.schema == estimator.model_.schema
        assert repr(other) == repr(estimator)
        assert dumps(other) == dumps(estimator)


def test_open_files_hold_the_same_bytes_as_paths(forest, tmp_path):
    forest.save(tmp_path / "model")
    forest.save(buffer := io.BytesIO())
    assert buffer.getvalue() == (tmp_path / "model").read_bytes()
    with open(tmp_path / "model", "rb") as file:
        assert dumps(tc.load(file)) == buffer.getvalue()
    for call in forest.save, tc.load:
        with pytest.raises(TypeError, match="binary mode"):
            call(io.StringIO())


@pytest.mark.parametrize("name", ["note", "note_"])
def test_a_pickle_keeps_what_a_user_added(forest, name):
    noted = copy.copy(forest)
    setattr(noted, name, Path("loans.csv"))
    other = pickle.loads(pickle.dumps(noted))
    assert getattr(other, name) == Path("loans.csv") and dumps(other.model_) == dumps(forest.model_)


def test_parameters_from_pandas_refit_the_same_model_after_loading():
    X, score = loans()
    y = pd.cut(score, 3)
    estimator = tc.ForestClassifier(
        n_estimators=3,
        monotone_constraints=pd.Series({"grade": 1, "debt": -1}),
        categorical_features=pd.Index(["city"]),
        class_order=y.categories,
        missing_values=range(-9, -6),
        random_state=np.int64(4),
    ).fit(X, y)
    assert_array_equal(clone(loads(dumps(estimator))).fit(X, y).predict_proba(X), estimator.predict_proba(X))


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        ShuffleSplit(2, test_size=0.3, random_state=1),
        TimeSeriesSplit(3, gap=2),
        PredefinedSplit(np.arange(120) % 3),
    ],
)
def test_a_splitter_is_saved(cv):
    X, y = loans()
    loaded = loads(dumps(tc.TreeRegressor(cv=cv).fit(X, y)))
    np.testing.assert_equal(list(loaded.cv.split(X)), list(cv.split(X)))


def test_a_parameter_that_files_cannot_hold_does_not_stop_a_save():
    X, y = loans()
    tree = tc.TreeRegressor(cv=KFold(3).split(X)).fit(X, y)
    loaded = loads(dumps(tree))
    assert_array_equal(loaded.predict(X), tree.predict(X))
    with pytest.raises(ValueError, match=r"cv.*NotSaved.*generator"):
        loaded.fit(X, y)


def test_python_values_survive():
    moment = dt.datetime(2024, 2, 29, 1, 2, 3, 4, dt.timezone(dt.timedelta(hours=-5)))
    values = [None, True, 2**80, -0.0, 0.1, float("nan"), -np.inf, "\ud800\0é", b"\0\xff", Decimal("1.10")]
    values += [moment, moment.date(), moment.time(), dt.timedelta(-3, 4, 5), ((), [{1}], frozenset("a"))]
    values += [
        {(1, 2): {None: 1}, "array": 2},
        np.float32(0.1),
        np.bool_(True),
        np.str_("a"),
        np.datetime64("2020"),
    ]
    assert repr(loads(dumps(Parcel(values))).content) == repr(values)
    state = np.random.RandomState(3)
    state.normal()
    assert_array_equal(loads(dumps(Parcel(state))).content.normal(size=3), state.normal(size=3))


@pytest.mark.parametrize(
    "array",
    [
        *(
            np.arange(9000).astype(dtype)
            for dtype in ["?", "u8", "f2", "f8", "U5", "S5", "M8[ns]", "m8[D]", object]
        ),
        *(np.r_[np.ones(9000), odd, 1] for odd in [-0.0, np.nan, 0.5, 0.1, 1e300, -np.inf]),
        *(
            np.r_[np.ones(2000), edge]
            for edge in [-1, -129, 256, 2**16, 2**31, -(2**31) - 1, 2**52, -(2**53)]
        ),
        np.arange(9000.0).astype(">f8"),
        *(np.r_[np.zeros(2000, int), edge] for edge in [-1, -129, 256, 2**16, 2**31, -(2**63)]),
        np.arange(60.0).reshape(3, 4, 5).T[::2],
        np.zeros((0, 3)),
        np.array([(1, [0.5, 2], "a")], np.dtype([("a", "u1"), ("b", "f8", 2), ("c", "U2")], align=True)),
    ],
)
def test_arrays_survive_narrowing(array):
    loaded = loads(dumps(Parcel(array))).content
    array = array.astype(array.dtype.newbyteorder("="))
    assert_array_equal(loaded, array, strict=True)
    assert array.dtype.kind != "f" or loaded.tobytes() == array.tobytes()
    assert loaded.flags.c_contiguous and loaded.flags.aligned


@pytest.mark.parametrize("last", [7, -(2**63), 2**63, True, 0.5, "a"])
def test_long_tuples_keep_their_types(last):
    values = (*range(100), last)
    assert repr(loads(dumps(Parcel(values))).content) == repr(values)


def test_a_model_that_occurs_again_is_written_once(forest):
    once, twice = (dumps(Parcel([forest.model_] * n)) for n in (1, 2))
    first, second = loads(twice).content
    assert first is second and len(twice) < len(once) + 30
    many = loads(dumps(Parcel([forest.model_] * 9))).content
    assert {dumps(model) for model in many} == {dumps(forest.model_)}


def test_small_numbers_take_little_room():
    assert len(dumps(Parcel([np.arange(10_000) % 200, np.arange(10_000.0)]))) < 31_000


def test_what_cannot_be_saved_is_named():
    with pytest.raises(TypeError, match="content: a function cannot be saved"):
        dumps(Parcel([outputs]))


def test_a_failed_save_leaves_the_old_file(forest, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        forest.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_saving_keeps_permissions_and_links(forest, tmp_path):
    usual, path, link = tmp_path / "usual", tmp_path / "model", tmp_path / "latest"
    usual.touch()
    forest.save(path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    forest.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and path.read_bytes() == dumps(forest)
    with pytest.raises(ValueError, match="not a regular file"):
        forest.save(tmp_path)


def test_truncation_and_flipped_bits_are_noticed(forest):
    data = dumps(forest)
    for at in [*range(40), *range(40, len(data), 61)]:
        with pytest.raises(ValueError, match="truncated"):
            loads(data[:at])
        with pytest.raises(ValueError, match="model file"):
            loads(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
    with pytest.raises(ValueError, match="newer format version 3"):
        loads(data[:8] + b"\3" + data[9:])
    with pytest.raises(ValueError, match="not a treecore model file"):
        loads(pickle.dumps(GRADES))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"array": ["f8", [2**40], "f8"]}, "size beyond the end"),
        ({"array": ["f8", [-1], "f8"]}, "impossible size"),
        ({"array": ["f8", [2**40, 0], "f8"]}, "huge size"),
        ({"tuple": {"array": ["f8", [2**20, 0], "f8"]}}, "not a list"),
        ({"array": ["O", [1], "O"]}, "unknown type"),
        ({"array": ["U99999999", [1], "u1"]}, "cannot be written as"),
        ({"objects": [[2**40], []]}, "size"),
        ({"records": [[1], 2**30, [["a", 0, {"array": ["f8", [1], "f8"]}]]]}, "huge size"),
        ({"random_state": ["MT19937", [1] * 624, 10**6, 0, 0.0]}, "out of range"),
        ({"columns": "abc"}, "not a list"),
        ({"newer": []}, "tag 'newer' is unknown"),
        ({"same": [0]}, "reference is out of range"),
        (
            [{"dataclass": ["Schema", {"columns": [], "named": True}]}, *[{"same": [0]}] * 5],
            "too many references",
        ),
        ({"integers": {"array": ["i8", [2**20, 0], "i8"]}}, "not a vector"),
        ({"splitter": ["GridSearchCV", {}]}, "'GridSearchCV' is unknown"),
        ({"dataclass": ["Popen", {}]}, "'Popen' is unknown"),
        ({"estimator": ["ForestRegressor", {}, {"__class__": 1}]}, "impossible name"),
        ({"estimator": ["ForestRegressor", {}, {"model_": 1}]}, "model is missing"),
    ],
)
def test_a_header_that_lies_is_refused(content, message):
    with pytest.raises(ValueError, match=message):
        loads(seal(json.dumps({"dataclass": ["Parcel", {"content": content}]}).encode(), bytes(8)))


def test_deep_nesting_is_refused(forest):
    with pytest.raises(ValueError, match="damaged"):
        loads(seal(b"[" * 100_000, split(dumps(forest))[1]))


def chain(depth, copies=1):
    """Trees in which every right child splits again: first by a subset, then at thresholds."""
    size = 2 * depth + 1
    kind, child = np.full(size, LEAF, np.uint8), np.zeros(size, np.int32)
    kind[:-1:2], child[:-1:2] = THRESHOLD, np.arange(1, size, 2)
    kind[0] = SUBSET if depth else LEAF
    feature = (kind == SUBSET).astype(np.int32)
    nodes = [
        kind,
        feature,
        child,
        np.arange(float(size)),
        np.zeros(size, "u2"),
        np.ones(size),
        np.ones(size, "f4"),
    ]
    start, output = np.arange(copies + 1) * size, np.zeros(copies, np.int32)
    trees = Trees(start, output, *(np.tile(a, copies) for a in nodes), np.ones((1, 1)), Lists.of([[0, 1]]))
    schema = Schema(
        (Column("n"), Column("c", "category", tuple("ab")), Column("d", "category", tuple("abc"))), True
    )
    return Model(schema, trees, np.zeros(1), np.zeros(3, np.int8))


@pytest.mark.parametrize(("depth", "copies"), [(0, 1), (1500, 40), (40_000, 2)])
def test_trees_of_any_depth_load_and_every_node_is_checked(depth, copies):
    model = chain(depth, copies)
    assert_array_equal(loads(dumps(model)).trees.child, model.trees.child)
    model.trees.feature[-1] = 1
    with pytest.raises(ValueError, match="row of values is out of range"):
        loads(dumps(model))


@pytest.mark.parametrize(
    ("array", "at", "value", "message"),
    [
        ("child", 4, 6, "child index is out of range"),
        ("child", 4, 2**31 - 1, "child index is out of range"),
        ("child", 2, 2, "cycle"),
        ("child", 9, -5, "cycle"),
        ("child", 0, 3, "exactly one parent"),
        ("kind", 4, LEAF, "exactly one parent"),
        ("kind", 2, 9, "unknown kind"),
        ("kind", 2, 3, "out of range"),
        ("kind", 2, 4, "out of range"),
        ("feature", 2, 3, "out of range"),
        ("feature", 1, -1, "out of range"),
        ("feature", 2, 1, "category is split at a threshold"),
        ("threshold", 0, 1, "subset is out of range"),
        ("threshold", 0, 0.5, "not a whole number"),
        ("threshold", 2, np.nan, "NaN"),
        ("output", 1, 1, "output is out of range"),
        ("start", 1, 0, "no nodes"),
        ("start", 2, 99, "does not rise"),
    ],
)
def test_a_bad_node_is_refused(array, at, value, message):
    model = chain(3, copies=2)
    getattr(model.trees, array)[at] = value
    with pytest.raises(ValueError, match=message):
        loads(dumps(model))


@pytest.mark.parametrize("avx2", [False, True])
def test_links_are_refused_exactly_when_they_make_no_tree(avx2, portable):
    if not avx2:
        portable()
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(400):
        model = chain(int(rng.integers(2, 40)))
        trees, size = model.trees, len(model.trees.kind)
        a, b = rng.integers(1, size, 2)
        for array in [trees.child, trees.kind][: rng.integers(1, 3)]:
            array[[a, b]] = array[[b, a]]
        links = [(i, trees.child[i] + side) for i in np.flatnonzero(trees.kind != LEAF) for side in (0, 1)]
        is_tree = all(i < j for i, j in links) and sorted(j for _, j in links) == list(range(1, size))
        with nullcontext() if is_tree else pytest.raises(ValueError, match=r"child|parent"):
            loads(dumps(model))
        outcomes.add(is_tree)
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"link": "softmax", "classes": np.arange(3)}, "cannot have 1 outputs"),
        ({"link": "logit", "classes": np.arange(3), "cuts": np.zeros(1)}, "cuts has shape"),
        ({"directions": np.array([0, 1, 0], "i1")}, "category has a direction"),
        ({"schema": Schema((Column("n", codes=tuple(range(16))),), True)}, "codes"),
        ({"schema": Schema((Column("n", "category", (1, 2, 2)),), True)}, "impossible levels"),
        ({"schema": Schema(ColumnList(np.zeros(3, bool), ["a", "b"], {}), True)}, "no name"),
        (
            {"schema": Schema(ColumnList(np.zeros(3, bool), None, {3: Column("x3", "date")}), False)},
            "out of place",
        ),
        ({"gaps": np.zeros(7, "u1")}, "gaps is not an array of uint16"),
        ({"weight": np.zeros(6)}, "weight has shape"),
        ({"values": np.zeros((1, 2))}, "2 columns for 1 outputs"),
        ({"subsets": Lists.of([[1, 0]])}, "not ascending"),
        ({"subsets": Lists.of([[2]])}, "level of a subset is out of range"),
        ({"sums": Sums(np.arange(2), np.array([3], "i4"), np.ones(1), np.ones(1))}, "column of sums"),
        ({"slopes": Sums()}, "one sum for each value"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(change, message):
    model = chain(3)
    if not hasattr(model, next(iter(change))):
        change = {"trees": replace(model.trees, **change)}
    with pytest.raises(ValueError, match=message):
        loads(dumps(replace(model, **change)))


def test_mutated_files_never_crash():
    command = [sys.executable, Path(__file__).with_name("fuzz_load.py"), "--count=1000", "--gigabytes=0"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert min(json.loads(run.stdout.splitlines()[-1])[outcome] for outcome in ("loaded", "refused")) > 100
