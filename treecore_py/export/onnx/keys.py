"""From the graph's inputs to the keys that splits test."""

import numpy as np

from treecore_py.data.schema import LEVELLED, Column, Schema
from treecore_py.data.values import to_number
from treecore_py.export.onnx.graph import Graph
from treecore_py.export.subject import level_kind, level_texts
from treecore_py.model.trees import Sums

EXACT_INTEGERS = 2**53


def encoded(graph: Graph, schema: Schema, used: np.ndarray) -> str:
    """Declare an input that has every column, and return the (rows, used) encoding of the `used` ones."""
    types = {j: _input_type(column) for j, column in schema.special.items()}
    if object in types.values():
        inputs = [graph.input(name, types.get(j, np.float64)) for j, name in enumerate(schema.names)]
        vectors = [inputs[j] for j in used]
    else:
        matrix = graph.input("X", np.float64, len(schema.columns))
        if not any(column.kind in LEVELLED or column.rounded_codes for column in schema.special.values()):
            return matrix if len(used) == len(schema.columns) else graph.columns(matrix, used)
        vectors = [graph.columns(matrix, j) for j in used]
    columns = (
        _encoded_vector(graph, vector, schema.columns[j], types.get(j, np.float64))
        for j, vector in zip(used.tolist(), vectors, strict=True)
    )
    return graph.beside([graph("Unsqueeze", column, [1]) for column in columns])


def _input_type(column: Column) -> type:
    if column.kind not in LEVELLED or not column.levels:
        return np.float64
    huge = any(isinstance(level, int) and abs(level) > EXACT_INTEGERS for level in column.levels)
    return object if huge or level_kind(column) == "category" else np.float64


def _encoded_vector(graph: Graph, vector: str, column: Column, dtype: type) -> str:
    if column.kind not in LEVELLED:
        for held, code in column.rounded_codes.items():
            vector = graph("Where", graph("Equal", vector, held), code, vector)
        return vector
    if not column.levels:
        return graph("Mul", vector, np.nan)
    if dtype is object:
        vector, levels = _stripped(graph, vector), np.array(level_texts(column), object)
    else:
        vector = graph("Add", vector, 0.0)  # turns -0 into 0
        levels = np.array([to_number(level) for level in column.levels])
    positions = np.arange(len(levels), dtype=np.float64)
    return graph(
        "LabelEncoder", vector, keys_tensor=levels, values_tensor=positions, default_tensor=np.full(1, np.nan)
    )


def _stripped(graph: Graph, texts: str) -> str:
    """Without surrounding spaces. A passing extra row makes sure that the split has a first column."""
    pieces = graph(
        "StringSplit", graph("Concat", texts, np.array(["x"], object), axis=0), outputs=2, maxsplit=0
    )
    return graph("Slice", graph.columns(pieces, 0), [0], [-1])


def with_gaps_as(
    graph: Graph, matrix: str, schema: Schema, columns: np.ndarray, stand_ins: np.ndarray
) -> str:
    """Some columns of `matrix`, in which gap k of the i-th becomes `stand_ins[i, k]`. Gap 0 is NaN."""
    given = graph.columns(matrix, columns)
    result = graph("Where", graph("IsNaN", given), stand_ins[:, 0], given)
    codes = [schema.columns[j].codes for j in columns.tolist()]
    for k in range(max(map(len, codes))):
        code = np.array([own[k] if k < len(own) else np.nan for own in codes])
        result = graph(
            "Where", graph("Equal", given, code), stand_ins[:, min(k + 1, stand_ins.shape[1] - 1)], result
        )
    return result


def weighted_sums(graph: Graph, matrix: str, schema: Schema, sums: Sums) -> str:
    """(rows, sums), added a term at a time as `Sums` defines. Short sums are padded with zero times zero."""
    sizes, total = np.diff(sums.start), graph.zeros(matrix)
    padded = graph.beside([matrix, total])
    schema = Schema((*schema.columns, Column("zero")), schema.named)
    columns = np.append(sums.column, len(schema.columns) - 1)
    weights, fills = np.append(sums.weight, 0.0), np.append(sums.fill, 0.0)
    for term in range(max(1, sizes.max())):
        at = np.where(term < sizes, sums.start[:-1] + term, -1)
        values = with_gaps_as(graph, padded, schema, columns[at], fills[at, None])
        total = graph("Add", total, graph("Mul", values, weights[at]))
    return total
