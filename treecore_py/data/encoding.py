"""Turning cells into the numbers that stand for them in a known column, and back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from treecore_py.data.cells import Cells
from treecore_py.data.frames import read_cells
from treecore_py.data.schema import LEVELLED, Column, Kind
from treecore_py.data.text import GAP_WORDS, appearance, parse
from treecore_py.data.values import KINDS, from_number, kind_of, to_level, to_number

UNMATCHED = -1
_FAMILIES = {
    "number": "numbers",
    "boolean": "numbers",
    "date": "dates",
    "datetime": "dates",
    "time": "times of day",
    "duration": "durations",
}


def family(kind: str) -> str:
    """A word for the kinds of column that may stand in for each other."""
    return _FAMILIES.get(kind, "text")


def encode_cells(column: Column, cells: Cells) -> np.ndarray:
    """The numbers for the rows of one column. Numbers that need no change are not copied."""
    if column.kind not in LEVELLED and cells.levels is None and family(cells.kind) == family(column.kind):
        return _with_exact_codes(column, cells.numbers())
    if column.kind not in LEVELLED or cells.levels is None or len(cells.levels) > len(cells.values):
        return _encode_distinct(column, cells)
    numbers = _match(column, cells.levels, cells.kind != "text").take(cells.values)
    if len(others := np.flatnonzero(numbers == UNMATCHED)):
        numbers[others] = _encode_distinct(column, replace(cells, values=cells.values[others]))
    return numbers


def _match(column: Column, levels: list[Any], declared: bool) -> np.ndarray:
    """The position of each level that is spelt as in fitting. Declared ones tend to come again."""
    last_levels, numbers = column.last_match[0]
    if not (declared and levels == last_levels):
        numbers = _lookup(column, list(map(column.positions.get, levels, repeat(UNMATCHED))))
        if declared:
            column.last_match[0] = levels, numbers
    return numbers


def _encode_distinct(column: Column, cells: Cells) -> np.ndarray:
    values, positions = cells.distinct()
    return _lookup(column, encode_values(column, values)).take(positions)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Adds the column's name to errors about a single value."""
    try:
        yield
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None
    except OverflowError as error:
        raise ValueError(f"column {name!r}: {error}") from None


def encode_column(column: Column, given: Any) -> np.ndarray:
    """As `encode_cells`, for a column of any library."""
    try:
        return encode_cells(column, read_cells(given))
    except (TypeError, OverflowError):
        with naming(column.name):  # entered only now, since that costs as much as a plain column
            raise


def encode_values(column: Column, values: list[Any]) -> list[float]:
    """The number for each of some Python values."""
    if column.kind not in LEVELLED:
        return [_number(column, to_level(value)) for value in values]
    numbers: list[Any] = list(map(column.positions.get, values))
    if None in numbers:
        pairs = zip(numbers, values, strict=True)
        return [_position(column, to_level(value)) if number is None else number for number, value in pairs]
    return numbers


def decode(column: Column, values: Iterable[float]) -> list[Any]:
    """The user's values for some encoded numbers, with None for a gap."""
    numbers = np.asarray(values, np.float64).tolist()
    if column.kind in LEVELLED:
        return [column.levels[int(n)] if 0 <= n < len(column.levels) else None for n in numbers]
    return [from_number(column.kind, n) if n == n else None for n in numbers]


def _lookup(column: Column, numbers: list[Any]) -> np.ndarray:
    """The numbers, then NaN for position -1."""
    narrow = column.kind in LEVELLED and len(column.levels) <= 2**24
    return np.array([*numbers, np.nan], np.float32 if narrow else np.float64)


def _with_exact_codes(column: Column, numbers: np.ndarray) -> np.ndarray:
    if column.codes and numbers.dtype == np.float32:
        for rounded, code in column.rounded_codes.items():
            numbers = np.where(numbers == rounded, np.float64(code), numbers.astype(np.float64))
    return numbers


def _number(column: Column, level: Any) -> float:
    if level is None or level in GAP_WORDS:
        return np.nan
    value = parse(level, column.kind) if isinstance(level, str) else level
    if family(kind_of(value)) != family(column.kind):
        raise _changed_type(column, family(column.kind), level)
    return to_number(value)


def _changed_type(column: Column, held: str, level: Any) -> ValueError:
    return ValueError(
        f"column {column.name!r} held {held} in fitting, but now holds {family(kind_of(level))}: {level!r}"
    )


def _position(column: Column, level: Any) -> float:
    """Also finds a level that arrives as another type, as 7 does for "007", and refuses other types."""
    if level in column.positions:
        return column.positions[level]
    if isinstance(level, str) and (alike := _levels_as(column, "category").get(_key(level))) is not None:
        return alike
    if level is None or level in GAP_WORDS or column.level_types <= {type(level)}:
        return np.nan
    kind = kind_of(level)
    if isinstance(level, str):
        kind = min(KINDS.get(cls, "number") for cls in column.level_types - {str})
    value = parse(level, kind) if isinstance(level, str) else level
    if isinstance(value, str) and str in column.level_types:
        return np.nan
    if isinstance(value, str) or not _levels_as(column, kind):
        raise _changed_type(column, family(kind_of(column.levels[0])), level)
    position = _levels_as(column, kind).get(_key(value), np.nan)
    if position is None:
        raise ValueError(f"{level!r} could be several levels of column {column.name!r}: pass it as text")
    return position


def _levels_as(column: Column, kind: Kind) -> dict[Any, int | None]:
    """The positions of the levels that can be read as this kind. None marks a value that several spell."""
    if kind not in column.readings:
        table: dict[Any, int | None] = {}
        for position, level in enumerate(column.levels):
            value = parse(level, kind) if isinstance(level, str) else to_level(level)
            if family(kind_of(value)) == family(kind):
                table[_key(value)] = None if _key(value) in table else position
        column.readings[kind] = table
    return column.readings[kind]


def _key(value: Any) -> Any:
    return appearance(value) if isinstance(value, int | str) else to_number(value)
