"""The user's columns as the doubles that the model tests, and tests on those."""

import re
from collections.abc import Sequence

from treecore_py.data.schema import TIME_KINDS, Column
from treecore_py.data.values import to_number
from treecore_py.export.sql.dialects import Dialect
from treecore_py.export.subject import level_kind, level_texts


def alias(letter: str, number: int, name: str) -> str:
    """A name that needs no quotes and clashes with no other, yet tells a reader what it holds."""
    return f"{letter}{number}_{re.sub('[^a-z0-9]+', '_', name.lower())[:40]}".rstrip("_")


def encoded(sql: Dialect, table: str, column: Column) -> str:
    """One column of `table` as a double, which is NULL for a gap or an unseen level."""
    value = f"{table}.{sql.name(column.name)}"  # SQLite reads an unknown bare name as a string
    if column.kind in TIME_KINDS:
        return sql.microseconds(value, column)
    if column.kind == "boolean":
        return f"CAST(CAST({value} AS INTEGER) AS {sql.double})"
    if column.kind == "number":
        value = sql.as_number(value)
        cases = [
            f"WHEN {sql.number(held)} THEN {sql.number(code)}" for held, code in column.rounded_codes.items()
        ]
        return f"CASE {value} {' '.join(cases)} ELSE {value} END" if cases else value
    if not column.levels:
        return f"CAST(NULL AS {sql.double})"
    kind = level_kind(column)
    if kind == "category":
        value, levels = sql.as_text(value), list(map(sql.text, level_texts(column)))
    elif kind in TIME_KINDS:
        value = sql.microseconds(value, Column(column.name, kind))
        levels = [sql.number(to_number(level)) for level in column.levels]
    else:
        levels = [sql.literal(level) for level in column.levels]
    return f"CAST({sql.position(value, levels, kind == 'category')} AS {sql.double})"


def ordinary(sql: Dialect, value: str, codes: Sequence[float]) -> str:
    """An encoded value, with NULL in place of the missing-value codes."""
    return f"CASE WHEN NOT {sql.among(value, codes)} THEN {value} END" if codes else value
