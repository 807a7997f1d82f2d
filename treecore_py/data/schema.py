"""What a model knows about its input columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "boolean", "date", "datetime", "time", "duration", "ordered", "category"]
NUMERIC = ("number", "boolean")
LEVELLED = ("ordered", "category")
MOST_CODES = 15  # a node has one bit for each, and one for NaN


@dataclass(frozen=True)
class Column:
    """One input column, and the number that stands for each of its values in the engine.

    | kind | encoded as |
    | --- | --- |
    | number | itself |
    | boolean | 0 or 1 |
    | date, datetime | microseconds since 1970; in UTC where the column has a time zone |
    | time, duration | microseconds (since midnight) |
    | ordered, category | the position in `levels` |

    A gap, and a level that was not seen in fitting, is NaN. `codes` are the ascending `missing_values` of a
    column that is not a category. They keep their encoded value, but stand outside the column's order.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    codes: tuple[float, ...] = ()

    @cached_property
    def positions(self) -> dict[Any, int]:
        """The position of each level."""
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def level_types(self) -> set[type]:
        return set(map(type, self.levels))

    @cached_property
    def readings(self) -> dict[Kind, dict[Any, int | None]]:
        """A cache that encoding fills when levels arrive in another type or spelling."""
        return {}

    @cached_property
    def rounded_codes(self) -> dict[float, float]:
        """The codes that float32 cannot hold, under the value that it holds in their place."""
        with np.errstate(over="ignore"):
            pairs = [(float(np.float32(code)), code) for code in self.codes]
        return {rounded: code for rounded, code in pairs if rounded not in self.codes}


@dataclass(frozen=True)
class Schema:
    """The columns in order. Unless `named`, the names are x0, x1, ... and input is matched by position."""

    columns: tuple[Column, ...]
    named: bool

    @cached_property
    def names(self) -> list[str]:
        """The names in order. The list is shared, so it must not be changed."""
        return [column.name for column in self.columns]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each name."""
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def recoded(self) -> list[int]:
        """The positions of the columns in which a number need not stand for itself."""
        return [j for j, c in enumerate(self.columns) if c.kind not in NUMERIC or c.rounded_codes]
