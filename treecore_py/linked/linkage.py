"""What a model knows about its linked tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Column, Schema
from treecore_py.model.trees import Lists, offsets

if TYPE_CHECKING:
    from treecore_py.linked.relational import Relational


@dataclass(frozen=True, eq=False)
class Link:
    """One child table. A row belongs to the parent rows whose `parent_key` equals its `key`.

    With a `time` column, a main row sees the row only if that time is strictly before the main row's own,
    and `age` is the main row's time minus the child row's.
    """

    name: str
    parent: int  # a position in `Linkage.links`, before this one; -1 for the main table
    key: str
    parent_key: str
    time: str | None
    schema: Schema  # the features: no keys and no time
    age: Column | None
    directions: np.ndarray  # int8, one for each of `columns`
    cuts: Lists  # for each of `columns`, the thresholds or levels that conditions may use

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.schema.columns if self.age is None else (*self.schema.columns, self.age)


@dataclass(frozen=True, eq=False)
class Linkage:
    """The child tables, parents first, and the main table's cutoff column. Columns are numbered across tables."""

    links: tuple[Link, ...]
    time: Column | None

    @property
    def constrained(self) -> bool:
        return any(link.directions.any() for link in self.links)

    @cached_property
    def first_column(self) -> np.ndarray:
        """The number of each table's first column, then the number of columns."""
        return offsets([len(link.columns) for link in self.links])

    @cached_property
    def owners(self) -> np.ndarray:
        """The table of each column."""
        return np.repeat(np.arange(len(self.links)), np.diff(self.first_column))

    def path(self, table: int) -> list[int]:
        """The tables from a child of the main table down to `table`."""
        path = [table]
        while self.links[path[0]].parent >= 0:
            path.insert(0, self.links[path[0]].parent)
        return path

    def encode(self, schema: Schema, X: "Relational") -> Encoded:
        """`X` in the numbers that fitting used."""
        from treecore_py.linked.reading import encode_linked  # which builds Linkages

        return encode_linked(self, schema, X)
