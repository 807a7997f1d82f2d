"""What a model knows about its input columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

Kind = Literal["number", "boolean", "date", "datetime", "time", "duration", "ordered", "category"]
NUMERIC = ("number", "boolean")
LEVELLED = ("ordered", "category")
TIME_KINDS = ("date", "datetime", "time", "duration")
SECOND = 1_000_000  # times are encoded in microseconds
DAY = 86_400 * SECOND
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
    def last_match(self) -> list[tuple[Any, Any]]:
        """A cache of one item: the declared levels that encoding last met, and their positions."""
        return [(None, None)]

    @cached_property
    def rounded_codes(self) -> dict[float, float]:
        """The codes that float32 cannot hold, under the value that it holds in their place."""
        with np.errstate(over="ignore"):
            pairs = [(float(np.float32(code)), code) for code in self.codes]
        return {rounded: code for rounded, code in pairs if rounded not in self.codes}


@dataclass(frozen=True, eq=False)
class ColumnList(Sequence[Column]):
    """Reads as a tuple of columns, but a wide table needs no object for each of its plain ones."""

    boolean: np.ndarray  # bool (columns,): the plain columns that hold booleans
    labels: list[str] | None  # None stands for x0, x1, ...
    special: dict[int, Column]  # by ascending position: all but the numbers and booleans that have no codes

    @classmethod
    def of(cls, columns: Iterable[Column]) -> Self:
        names, described = [], {}
        for j, column in enumerate(columns):
            names.append(column.name)
            described[j] = column
        return cls(np.zeros(len(names), bool), names, {}).having(described)

    def having(self, changed: dict[int, Column]) -> Self:
        """With other columns, of the same names, at some positions."""
        boolean, special = self.boolean.copy(), {}
        for j, column in sorted((self.special | changed).items()):
            plain = column.kind in NUMERIC and column.levels == column.codes == ()
            boolean[j] = plain and column.kind == "boolean"
            if not plain:
                special[j] = column
        return type(self)(boolean, self.labels, special)

    def name(self, j: int) -> str:
        return f"x{j}" if self.labels is None else self.labels[j]

    def __len__(self) -> int:
        return len(self.boolean)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self._all[at]
        j = range(len(self.boolean))[at]
        return self.special.get(j) or Column(self.name(j), "boolean" if self.boolean[j] else "number")

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ColumnList | tuple) and self._all == tuple(other)

    def __hash__(self) -> int:
        return hash(self._all)

    @cached_property
    def _all(self) -> tuple[Column, ...]:
        return tuple(map(self.__getitem__, range(len(self))))


@dataclass(frozen=True, init=False)
class Schema:
    """The columns in order. Unless `named`, the names are x0, x1, ... and input is matched by position."""

    columns: ColumnList
    named: bool

    def __init__(self, columns: Iterable[Column], named: bool) -> None:
        vars(self).update(
            columns=columns if type(columns) is ColumnList else ColumnList.of(columns), named=named
        )

    @property
    def special(self) -> dict[int, Column]:
        """The columns with levels, codes, dates or times, by ascending position. A wide table has few."""
        return self.columns.special

    def having(self, changed: dict[int, Column]) -> "Schema":
        """With other columns, of the same names, at some positions."""
        return Schema(self.columns.having(changed), self.named) if changed else self

    def widened(self, n_more: int) -> "Schema":
        """With more columns of plain numbers at the end, for a table that is matched by position."""
        boolean = np.append(self.columns.boolean, np.zeros(n_more, bool))
        return Schema(ColumnList(boolean, None, self.special), named=False)

    @cached_property
    def names(self) -> list[str]:
        """The names in order. The list is shared, so it must not be changed."""
        return self.columns.labels or list(map(self.columns.name, range(len(self.columns))))

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each name."""
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def recoded(self) -> list[int]:
        """The positions of the columns in which a number need not stand for itself."""
        return [j for j, c in self.special.items() if c.kind not in NUMERIC or c.rounded_codes]
