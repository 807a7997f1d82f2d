"""What a model knows about its input columns."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["number", "boolean", "date", "datetime", "time", "duration", "ordered", "category"]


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


@dataclass(frozen=True)
class Schema:
    """The columns in order. Unless `named`, the names are x0, x1, ... and input is matched by position."""

    columns: tuple[Column, ...]
    named: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]
