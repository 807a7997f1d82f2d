"""Deciding, from the training rows, what each column is."""

from dataclasses import replace
from typing import Any

import numpy as np

from treecore_py.data.cells import EXACT_INTEGERS, Cells
from treecore_py.data.encoding import family
from treecore_py.data.schema import MOST_CODES, Column
from treecore_py.data.text import appearance, gap_words, parse, refuse_measurements
from treecore_py.data.values import kind_of, sort_key, to_level, to_number


def describe(name: str, cells: Cells, categorical: bool) -> Column:
    """The column that `cells` make. `categorical` says that the user has listed it as a category."""
    if cells.levels is None and not categorical:
        if cells.kind == "number":
            refuse_merged_integers(name, cells.values if cells.gaps is None else cells.values[~cells.gaps])
        return Column(name, cells.kind)  # type: ignore[arg-type]
    if cells.kind == "ordered" and not categorical:
        declared = dict.fromkeys(map(to_level, cells.levels or ()))
        return Column(name, "ordered", tuple(level for level in declared if level is not None))
    values, _ = cells.distinct()
    if cells.kind == "text" and not categorical:
        refuse_measurements(name, values, len(cells.values))
    levels = set(map(to_level, values))
    levels -= {None, *gap_words(levels)}
    types = set(map(type, levels))
    ordered = sorted(levels, key=sort_key if len(types) > 1 else None)
    if str not in types:
        return Column(name, "category", tuple(ordered))
    by_appearance: dict[Any, Any] = {}
    for level in ordered:
        by_appearance.setdefault(appearance(level), level)
    return Column(name, "category", tuple(by_appearance.values()))


def refuse_merged_integers(name: str, values: np.ndarray) -> None:
    """Raise if two different integers of a column are the same float64."""
    if not has_huge_integers(values):
        return
    distinct = np.unique(values)
    rounded = distinct.astype(np.float64)
    for at in np.flatnonzero(rounded[1:] == rounded[:-1])[:1]:
        raise ValueError(
            f"column {name!r} holds integers beyond 2**53 that a split cannot tell apart, such as "
            f"{distinct[at]} and {distinct[at + 1]}. List it in categorical_features if they are codes; "
            "otherwise subtract an offset, or convert it to dates or floats"
        )


def has_huge_integers(values: np.ndarray) -> bool:
    if values.dtype.kind not in "iuO" or values.dtype.itemsize < 8 or not values.size:
        return False
    return max(int(values.max()), -int(values.min())) > EXACT_INTEGERS


def with_codes(column: Column, given: Any, shared: bool) -> Column:
    """`column` with the `missing_values` in `given`. Of `shared` ones it takes those that suit its kind."""
    values = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    levels = [level for level in map(to_level, values) if level is not None]
    if column.kind == "category" or (shared and column.kind == "boolean"):
        return column  # every level of a category is distinct and outside any order already
    codes = {level: _code(column, level) for level in levels}
    for level, code in codes.items():
        if code is None and not shared:
            raise ValueError(
                f"missing_values has {level!r} for column {column.name!r}, which cannot hold that value"
            )
    found = sorted({code for code in codes.values() if code is not None})
    if len(found) > MOST_CODES:
        raise ValueError(
            f"missing_values has {len(found)} codes for column {column.name!r}; the limit is {MOST_CODES}"
        )
    return replace(column, codes=tuple(found))


def _code(column: Column, level: Any) -> float | None:
    if column.kind == "ordered":
        return float(column.positions[level]) if level in column.positions else None
    if isinstance(level, str):
        level = parse(level, column.kind)
    return to_number(level) if family(kind_of(level)) == family(column.kind) else None
