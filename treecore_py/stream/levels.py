"""The levels of a stream's categories, in the order in which they first come."""

from dataclasses import replace
from typing import Any

import numpy as np

from treecore_py.data.cells import Cells
from treecore_py.data.describe import describe
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import encode_values
from treecore_py.data.frames import as_frame, read_cells
from treecore_py.data.matrices import as_matrix, matrix_cells
from treecore_py.data.schema import Column, Schema
from treecore_py.data.tables import encode, match_columns
from treecore_py.data.values import to_level

MOST_LEVELS = 1000  # of a column; later ones count as gaps, or an identifier would fill the memory


def without_levels(schema: Schema) -> Schema:
    columns = (replace(c, levels=()) if c.kind == "category" else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))


def _extended(column: Column, cells: Cells) -> Column:
    values, positions = cells.distinct()
    used, first_rows = np.unique(positions[positions >= 0], return_index=True)
    values = [values[at] for at in used[np.argsort(first_rows)]]
    unknown = [
        value for value, code in zip(values, encode_values(column, values), strict=True) if code != code
    ]
    if not unknown:
        return column
    together = [*column.levels, *unknown]
    real = describe(column.name, Cells("category", np.arange(len(together)), together), True).positions
    levels = dict.fromkeys([*column.levels, *(level for level in map(to_level, unknown) if level in real)])
    return replace(column, levels=tuple(levels)[:MOST_LEVELS])


def read_batch(schema: Schema, X: Any, rows: np.ndarray | None) -> tuple[Schema, Encoded]:
    """The schema with the new levels among the `rows` of X after its own, and those rows encoded."""
    table, columns = encode(schema, X), list(schema.columns)
    open_ended = [j for j, c in enumerate(columns) if c.kind == "category" and len(c.levels) < MOST_LEVELS]
    encoded = list(table.each_column()) if open_ended else []
    if with_gaps := [j for j in open_ended if np.isnan(encoded[j]).any()]:
        frame = as_frame(X)
        source = as_matrix(X) if frame is None else match_columns(schema, frame.labels)
        for j in with_gaps:
            cells = matrix_cells(source, j, True) if frame is None else read_cells(frame.column(source[j]))
            columns[j] = _extended(columns[j], cells.take(rows))
        if tuple(columns) != schema.columns:
            schema = replace(schema, columns=tuple(columns))
            table = encode(schema, X)
    return schema, table if rows is None else table.take(rows)
