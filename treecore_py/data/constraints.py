"""Parameters that point at columns: directions and allowed interactions."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np

from treecore_py.data.schema import Schema

MOST_INTERACTION_CELLS = 1 << 28


def suggestion(name: str, names: Iterable[str]) -> str:
    """The end of a message that offers the nearest of `names`, or nothing if there are none."""
    folded = {other.strip().casefold(): other for other in names}
    nearest = get_close_matches(name.strip().casefold(), folded, n=1, cutoff=0)
    return f"; the nearest name is {folded[nearest[0]]!r}" if nearest else ""


def find_column(schema: Schema, name_or_position: Any, what: str) -> int:
    """The position of a column. `what` is the parameter that points at it, for messages."""
    key, width = name_or_position, len(schema.columns)
    whole = isinstance(key, Integral) and not isinstance(key, bool)
    named = schema.positions.get(str(key)) if schema.named or not whole else None
    if whole:
        position = int(key)
        if 0 <= position < width and named not in (None, position):
            raise ValueError(
                f"{what} has {key}, which is the name of one column and the position of another: "
                f"write the name as text, {str(key)!r}"
            )
        if named is None and not 0 <= position < width:
            raise ValueError(f"{what} has position {key}, but the columns of X are 0 to {width - 1}")
        return position if named is None else named
    if named is not None:
        return named
    if not schema.named:
        raise ValueError(f"{what} names {key!r}, but X has no column names: pass a frame, or use positions")
    raise ValueError(f"{what} names {key!r}, which is not a column of X{suggestion(str(key), schema.names)}")


def find_columns(schema: Schema, given: Any, what: str) -> list[int]:
    """The positions for one column, for a list of names or positions, or for a mask."""
    keys = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        _check_length(schema, keys, what)
        return np.flatnonzero(keys).tolist()
    return [find_column(schema, key, what) for key in keys]


def read_directions(schema: Schema, monotone_constraints: Any) -> np.ndarray:
    """-1, 0 or +1 for each column, as int8."""
    directions = np.zeros(len(schema.columns), np.int8)
    for j, direction in _directions_by_position(schema, monotone_constraints).items():
        if not isinstance(direction, int | Real) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotone_constraints has {direction!r} for {schema.names[j]!r}; it must be -1, 0 or +1"
            )
        column = schema.special.get(j)
        if column is None or column.kind != "category":
            directions[j] = float(direction)
        elif direction and column.levels:
            raise ValueError(
                f"monotone_constraints gives a direction to {column.name!r}, an unordered category: its "
                "levels have no order to rise or fall along. Make it an ordered categorical (polars: Enum)"
            )
    return directions


def read_interactions(schema: Schema, interaction_constraints: Any) -> np.ndarray | None:
    """A (groups, columns) mask: the columns on a path from a root to a leaf all lie in one group.

    The columns that no group lists form one more group.
    """
    given, width = interaction_constraints, len(schema.columns)
    if given is None:
        return None
    groups: list[Any]
    if isinstance(given, str) and given in ("no_interactions", "pairwise"):
        size = min(width, 2 if given == "pairwise" else 1)
        if width ** (size + 1) > MOST_INTERACTION_CELLS * size:
            raise ValueError(f"interaction_constraints={given!r} makes too many groups of {width} columns")
        groups = list(combinations(range(width), size))
    elif _is_list(given) and all(map(_is_list, given)):
        groups = [find_columns(schema, group, "interaction_constraints") for group in given]
    else:
        raise ValueError(
            f"interaction_constraints must be 'pairwise', 'no_interactions' or lists of columns: {given!r}"
        )
    allowed = np.zeros((len(groups) + 1, width), bool)
    for mask, group in zip(allowed, groups, strict=False):
        mask[list(group)] = True
    allowed[-1] = ~allowed.any(axis=0)
    return allowed[allowed.any(axis=1)]


def _directions_by_position(schema: Schema, given: Any) -> dict[int, Any]:
    what = "monotone_constraints"
    if given is None:
        return {}
    if isinstance(given, Mapping) or hasattr(given, "keys"):  # a pandas Series is matched by its index
        found: dict[int, Any] = {}
        for key, direction in given.items():
            j = find_column(schema, key, what)
            if j in found:
                raise ValueError(f"{what} has column {schema.names[j]!r} twice")
            found[j] = direction
        return found
    if not _is_list(given) or isinstance(given, set | frozenset):
        raise ValueError(
            f"{what} must be a dict by column, or one of -1, 0, +1 for each column, not {given!r}"
        )
    _check_length(schema, given, what)
    listed = given.tolist() if isinstance(given, np.ndarray) else given
    return {j: direction for j, direction in enumerate(listed) if type(direction) is not int or direction}


def _is_list(given: Any) -> bool:
    return np.iterable(given) and hasattr(given, "__len__") and not isinstance(given, str | Mapping)


def _check_length(schema: Schema, given: Any, what: str) -> None:
    if len(given) != len(schema.columns):
        raise ValueError(f"{what} has length {len(given)}, but X has {len(schema.columns)} columns")
