"""The whole graph: inputs, trees, and the link as treecore_py/model/links.py computes it."""

import json

import numpy as np
from onnx import ModelProto, TensorProto, helper

from treecore_py.export.onnx.graph import Graph
from treecore_py.export.onnx.keys import encoded
from treecore_py.export.onnx.trees import raw_scores
from treecore_py.export.subject import Subject
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed
from treecore_py.model.trees import AGGREGATE

MOST_BYTES = 2**31 - 1  # of a Protocol Buffers message
BYTES_PER_NODE = 24  # the mean over a split and a leaf, at most


def write_onnx(subject: Subject) -> ModelProto:
    model = subject.model
    _refuse_inexpressible(model)
    graph = Graph(model.schema.names)
    narrow, used = narrowed(model, slice(1))  # even a model with no splits needs a column for its rows
    scores = raw_scores(graph, narrow, encoded(graph, model.schema, used))
    about = {"columns": model.schema.names, "outputs": subject.names}
    if model.classes is None:
        _add_numbers(graph, model, scores)
    else:
        order, labels = np.argsort(model.classes), _labels(model.classes)
        shares = _probabilities(graph, model, scores)
        graph.output(
            "prediction", graph("Gather", labels, _class_codes(graph, model, scores, shares)), labels.dtype
        )
        graph.output("probabilities", graph.columns(shares, order), np.float64, len(order))
        about["outputs"] = [subject.names[k] for k in order]
    helper.set_model_props(graph.proto, {key: json.dumps(names) for key, names in about.items()})
    return graph.proto


def _refuse_inexpressible(model: Model) -> None:
    trees = model.trees
    if np.any(trees.kind == AGGREGATE):
        raise ValueError("ONNX cannot express aggregates over linked tables: use to_sql")
    if BYTES_PER_NODE * len(trees.kind) + trees.values.nbytes > MOST_BYTES:
        raise ValueError(f"an ONNX model holds 2 GB, which is too little for {trees.n_leaves:,} leaves")


def _add_numbers(graph: Graph, model: Model, scores: str) -> None:
    width = len(model.baseline)
    if model.link == "exp":
        scores = graph("Exp", scores)
    elif model.link == "sorted":
        scores = graph("TopK", scores, [width], outputs=2, axis=1, largest=0)
    if width == 1:
        graph.output("prediction", graph.columns(scores, 0), np.float64)
    else:
        graph.output("prediction", scores, np.float64, width)


def _labels(classes: np.ndarray) -> np.ndarray:
    """Numbers and booleans stay so, and any other class is text."""
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    return labels if labels.dtype.kind in "biuf" else np.array([str(label) for label in classes], object)


def _probabilities(graph: Graph, model: Model, scores: str) -> str:
    if model.link == "shares":
        return scores
    if model.link == "softmax":
        return graph("Softmax", scores, axis=1)
    tails = scores
    if model.link == "logit":
        tails = graph("Div", 1.0, graph("Add", 1.0, graph("Exp", graph("Sub", model.cuts, scores))))
    return graph("Sub", graph("Pad", tails, [0, 1, 0, 0], 1.0), graph("Pad", tails, [0, 0, 0, 1]))


def _class_codes(graph: Graph, model: Model, scores: str, shares: str) -> str:
    if model.costs is not None:
        return graph("ArgMin", graph("MatMul", shares, model.costs), axis=1, keepdims=0)
    if model.link in ("softmax", "shares"):
        return graph("ArgMax", scores, axis=1, keepdims=0)
    above = graph("Greater", scores, model.cuts if model.link == "logit" else 0.5)
    return graph("ReduceSum", graph("Cast", above, to=TensorProto.INT64), [1], keepdims=0)
