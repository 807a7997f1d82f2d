"""A model's ONNX graph, run in onnxruntime, gives what `predict` gives."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from handmade import NUMBERS, SHAPES, WITH_DURATION, Handmade, edge_rows, random_model

from treecore_py.data.schema import Column
from treecore_py.data.values import to_level, to_number


def session_of(model):
    graph, options = model.to_onnx(), onnxruntime.SessionOptions()
    onnx.checker.check_model(graph, full_check=True)
    options.intra_op_num_threads = 1  # more would add the trees in another order
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def vector(column):
    if column.type == pa.string():
        return np.array(column.fill_null("").to_pylist(), object)
    return np.array([to_number(to_level(value)) for value in column.to_pylist()])


def assert_same(model, rows):
    session = session_of(model)
    feed = {name: vector(rows[name]) for name in rows.column_names}
    if [given.name for given in session.get_inputs()] == ["X"]:
        feed = {"X": np.column_stack(list(feed.values()))}
    found = session.run(None, feed)
    numbers, labels = model.results(rows)
    if labels is not None:
        assert found[0].tolist() == labels.tolist()
    if model.model_.link in ("identity", "sorted", "shares"):
        np.testing.assert_array_equal(found[-1].reshape(numbers.shape), numbers)
    else:
        np.testing.assert_allclose(found[-1].reshape(numbers.shape), numbers, rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("columns", [NUMBERS, WITH_DURATION], ids=["numbers", "every kind"])
@pytest.mark.parametrize("link", [*SHAPES, "linear", "costs"])
def test_rows_on_and_beside_every_threshold(link, columns):
    assert_same(random_model(link, columns, seed=len(link)), edge_rows(columns))


@pytest.mark.parametrize("n_levels", [2, 3, 31, 33, 65, 300])
def test_category_sets_of_any_size(n_levels):
    columns = tuple(Column(name, "category", tuple(range(n_levels))) for name in "ab")
    for seed in range(10):
        assert_same(random_model("shares", columns, seed=seed, oblique=False), edge_rows(columns))


def test_infinities_are_ordered_and_opposite_ones_go_left():
    rng = np.random.default_rng(0)
    rows = {column.name: rng.choice([np.inf, -np.inf, 1.0, np.nan], 200) for column in NUMBERS[:3]}
    assert_same(random_model(columns=NUMBERS), pa.table(rows | {"flag": [True, False] * 100}))


@pytest.mark.parametrize("link", ["identity", "shares"])
@pytest.mark.parametrize(("sizes", "shape"), [([1501], "chain"), ([1], "random")])
def test_deep_trees_and_one_leaf(link, sizes, shape):
    assert_same(random_model(link, NUMBERS, sizes=sizes, shape=shape), edge_rows(NUMBERS, 50))


@pytest.mark.parametrize("classes", [[False, True], [7, -1], [0.5, 1.5], ["no", "yes"]])
def test_labels_keep_their_type(classes):
    model = replace(random_model("logit", NUMBERS).model_, classes=np.array(classes), cuts=np.zeros(1))
    assert_same(Handmade(model), edge_rows(NUMBERS))


def test_columns_may_bear_the_names_of_outputs_and_text_may_be_all_blank():
    columns = (Column("prediction", "category", ("a", "b")), Column("_constant0"))
    model = random_model(columns=columns, oblique=False)
    assert_same(model, edge_rows(columns))
    assert_same(model, pa.table({"prediction": [""], "_constant0": [1.0]}))
