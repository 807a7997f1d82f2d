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
    return schema.having(
        {j: replace(c, levels=()) for j, c in schema.special.items() if c.kind == "category"}
    )


def _extended(column: Column, cells: Cells) -> Column:
    values, positions = cells.distinct()
    first_rows = np.empty(len(values) + 1, np.intp)
    first_rows[positions[::-1]] = np.arange(len(positions))[::-1]
    values = [values[at] for at in np.argsort(first_rows[:-1])]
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
    table = encode(schema, X)
    open_ended = [
        j for j, c in schema.special.items() if c.kind == "category" and len(c.levels) < MOST_LEVELS
    ]
    encoded = list(table.each_column()) if open_ended else []
    if with_gaps := [j for j in open_ended if np.isnan(encoded[j]).any()]:
        frame, changed = as_frame(X), {}
        source = as_matrix(X) if frame is None else match_columns(schema, frame.labels)
        for j in with_gaps:
            cells = matrix_cells(source, j, True) if frame is None else read_cells(frame.column(source[j]))
            unknown = (
                np.flatnonzero(np.isnan(encoded[j])) if rows is None else rows[np.isnan(encoded[j][rows])]
            )
            if (column := _extended(schema.special[j], cells.take(unknown))) != schema.special[j]:
                changed[j] = column
        if changed:
            schema = schema.having(changed)
            table = encode(schema, X)
    return schema, table if rows is None else table.take(rows)
