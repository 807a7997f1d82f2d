"""Plots show the model's own numbers, and their text is legible and stays text."""

import base64
import re
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from handmade import NUMBERS, WITH_DURATION, edge_rows, random_model
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

import treecore_py as tc
from treecore_py.data.schema import Column

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def assert_legible(figure):
    """No two texts overlap, and the figure holds them all."""
    figure.draw_without_rendering()
    texts = [text for text in figure.axes[0].texts if text.get_text()]
    boxes = [text.get_window_extent() for text in texts]
    assert all(figure.bbox.contains(box.x0, box.y0) and figure.bbox.contains(box.x1, box.y1) for box in boxes)
    pairs = combinations(zip(texts, boxes, strict=True), 2)
    assert [(a, b) for (a, one), (b, other) in pairs if one.overlaps(other)] == []


@pytest.mark.parametrize("link", ["identity", "shares", "at_least", "softmax", "linear"])
def test_nothing_overlaps_in_a_tree_of_30_leaves(link):
    assert_legible(
        tc.plot_tree(random_model(link, WITH_DURATION, sizes=[30] * (1 + 2 * (link == "softmax"))))
    )


@pytest.mark.parametrize("leaves", [1, 1501])
def test_one_leaf_and_a_very_deep_tree(leaves):
    assert_legible(tc.plot_tree(random_model("shares", NUMBERS, sizes=[leaves], shape="chain"), max_leaves=8))


def test_cut_branches_show_the_class_shares_of_their_rows():
    X, y = load_wine(return_X_y=True)
    model = tc.ForestClassifier(n_estimators=1, bootstrap=False, random_state=0).fit(X, y)
    chart = tc.plot_tree(model, max_leaves=1).axes[0].child_axes[0]
    widths = [bar.get_extents().width for bar in chart.collections[0].get_paths()]
    np.testing.assert_allclose(widths, np.bincount(y) / len(y))


def test_dollars_stay_text():
    name, levels = r"$\broken$", ("$1 to $^", r"\$_{$")
    X = pd.DataFrame({name: np.tile(levels, 20)})
    model = tc.ForestClassifier(n_estimators=1, random_state=0).fit(X, np.tile([r"$\a$", "_$^$"], 20))
    for figure in tc.plot_tree(model), tc.plot_response(model, X, name), tc.plot_importances(model):
        figure.draw_without_rendering()  # reading these as mathematics would raise
        assert any(name in text.get_text().replace(r"\$", "$") for text in figure.findobj(Text))


def test_the_mean_curve_is_the_mean_prediction():
    columns = NUMBERS[:2]
    model, rows = random_model(columns=columns, oblique=False), edge_rows(columns, 40)
    ax = tc.plot_response(model, rows, "coded").axes[0]

    def mean_at(value):
        return model.results(rows.set_column(1, "coded", pa.array([value] * 40, pa.float64())))[0].mean()

    [[curve]] = [lines.get_segments() for lines in ax.collections if lines.get_gid() == "mean"]
    np.testing.assert_allclose(curve[::14, 1], [mean_at(x) for x in curve[::14, 0]])
    assert ax.get_ylim()[0] < curve[:, 1].min() and curve[:, 1].max() < ax.get_ylim()[1]
    gaps = ax.figure.axes[1]
    assert [label.get_text() for label in gaps.get_xticklabels()] == ["-9", "-8", "0.5", "missing"]
    heights = [segment[0, 1] for segment in gaps.collections[0].get_segments()]
    np.testing.assert_allclose(heights, [mean_at(value) for value in (-9, -8, 0.5, None)])


@pytest.mark.parametrize("column", WITH_DURATION[2:], ids=lambda column: column.kind)
def test_a_response_to_every_kind_of_column(column):
    figure = tc.plot_response(random_model("logit", WITH_DURATION), edge_rows(WITH_DURATION, 30), column.name)
    figure.draw_without_rendering()
    assert all(figure.bbox.padded(1).contains(*ax.get_tightbbox().max) for ax in figure.axes)
    assert [text.get_text()[0] for text in figure.axes[0].get_legend().get_texts()] == ["≥"] * 3


@pytest.mark.parametrize("values", [[np.nan] * 3, [2.0] * 3, [-np.inf, 1.0, np.inf]])
def test_a_response_to_a_column_with_no_spread(values):
    model = random_model(columns=(Column("x"),), oblique=False)
    ax = tc.plot_response(model, {"x": values}, "x").axes[-1]
    assert ax.get_xticklabels()[-1].get_text() == "missing"


def test_importances_are_sorted_and_the_rest_are_summed():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = tc.ForestClassifier(n_estimators=5, random_state=0).fit(X, y)
    ax = tc.plot_importances(model, max_columns=3).axes[0]
    top = pd.Series(model.feature_importances_, X.columns).nlargest(3)
    assert [label.get_text() for label in ax.get_yticklabels()] == [*top.index, "10 more, together"]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], [*top, 1 - top.sum()])


def test_the_pruning_plot_shows_the_path_and_the_size_chosen():
    model = tc.TreeClassifier(random_state=0).fit(*load_wine(return_X_y=True))
    _, loss, chosen = tc.plot_pruning(model).axes[0].lines
    np.testing.assert_array_equal(loss.get_ydata(), model.pruning_path_["loss"])
    assert chosen.get_xdata()[0] == model.n_leaves_
    with pytest.raises(TypeError, match="ForestClassifier is not pruned"):
        tc.plot_pruning(tc.ForestClassifier())


def test_a_fitted_tree_shows_itself_in_a_notebook_and_names_stay_text():
    name = "<script>alert(1)</script>"
    model = tc.TreeClassifier(prune=None, monotone_constraints={name: 1})
    assert "<img" not in model._repr_mimebundle_()["text/html"]
    page = model.fit({name: [1, 2, 3, 4]}, [0, 0, 1, 1])._repr_mimebundle_()["text/html"]
    picture = ElementTree.fromstring(base64.b64decode(re.search(r"base64,([^\"]+)", page)[1]))
    assert "<script" not in page and not picture.findall(".//{*}script") and picture.findall(".//{*}path")
    assert not pyplot.get_fignums()


def test_without_matplotlib_a_notebook_shows_the_text(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    model = tc.TreeClassifier(prune=None).fit({"<b>": [1, 2, 3, 4]}, [0, 0, 1, 1])
    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in page and "<b>" not in page and "all rows" in page


def test_mistakes_are_named():
    model, rows = random_model(columns=NUMBERS), edge_rows(NUMBERS, 5)
    with pytest.raises(ValueError, match="'plain'"):
        tc.plot_response(model, rows, "plane")
    with pytest.raises(TypeError, match="pass convert"):
        tc.plot_tree(DecisionTreeClassifier())
    with pytest.raises(ValueError, match="max_leaves must be"):
        tc.plot_tree(model, max_leaves=0)
    with pytest.raises(ValueError, match="each of 4 columns"):
        tc.plot_importances(model, [1, 2])
    assert not pyplot.get_fignums()
