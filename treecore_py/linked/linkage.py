"""What a model knows about its linked tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from treecore.linked.layout import KINDS, Layout
from treecore.linked.rules import DEEPEST, OTHER
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Column, Schema
from treecore_py.model import checks
from treecore_py.model.trees import Lists, offsets
from treecore_py.storage.registry import stored

if TYPE_CHECKING:
    from treecore_py.linked.relational import Relational
    from treecore_py.model.model import Model
    from treecore_py.model.predictor import Predictor

MOST_COLUMNS = 32_000  # in all tables together; a rule numbers them in 16 bits


@stored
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
    text_key: bool  # were the keys text in fitting? Spaces around text are ignored, and empty text is a gap
    time: str | None
    schema: Schema  # the features: no keys and no time
    age: Column | None
    directions: np.ndarray  # int8, one for each of `columns`
    cuts: Lists  # for each of `columns`, the thresholds or levels that conditions may use

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(self.schema.columns) if self.age is None else (*self.schema.columns, self.age)

    def kinds(self) -> list[int]:
        """How the kernels treat each of `columns`."""
        kinds = ["category" if column.kind == "category" else "ordered" for column in self.schema.columns]
        return [KINDS.index(kind) for kind in kinds + ["age"] * (self.age is not None)]

    def check(self) -> None:
        names = (self.name, self.key, self.parent_key, self.time or "")
        checks.require(all(isinstance(name, str) for name in names), "a linked table lacks a name or key")
        checks.require(bool(self.time) == (self.age is not None), "a linked table's time and age disagree")
        checks.check_schema(self.schema)
        if self.age is not None:
            checks.check_column(self.age)
            checks.require(self.age.name not in self.schema.positions, "two columns have one name")
        checks.check_directions(self.directions, self.columns)
        checks.check_lists(self.cuts, "cuts")
        sizes = np.diff(self.cuts.start)
        checks.require(
            len(sizes) == len(self.columns) and (sizes <= OTHER).all(), "cuts do not suit the columns"
        )
        for place, column in enumerate(self.columns):
            if column.levels or column.kind == "category":
                checks.check_indices(self.cuts[place], f"a cut of {column.name!r}", len(column.levels))


@stored
@dataclass(frozen=True, eq=False)
class Linkage:
    """The child tables, parents first, and the main table's cutoff. Columns are numbered across tables."""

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

    def __eq__(self, other: object) -> bool:
        """Whether an aggregate means the same under both."""
        return isinstance(other, Linkage) and self._meaning() == other._meaning()

    def _meaning(self) -> list[Any]:
        return [
            (link.name, link.parent, link.columns, link.directions.tolist(), link.cuts.start.tolist())
            for link in self.links
        ] + [link.cuts.items.tolist() for link in self.links]

    def locate(self, column: int) -> tuple[Link, int]:
        """A column's table, and its position there."""
        table = self.owners[column]
        return self.links[table], int(column - self.first_column[table])

    def layout(self) -> Layout:
        return Layout(*self._layout)

    @cached_property
    def _layout(self) -> tuple[Any, ...]:
        links = self.links
        return (
            np.array([link.parent for link in links], np.int16),
            np.array([len(self.path(table)) - 1 for table in range(len(links))], np.int16),
            self.owners.astype(np.int16),
            np.array([kind for link in links for kind in link.kinds()], np.uint8),
            np.concatenate([link.directions for link in links]),
            Lists.join([link.cuts for link in links]),
        )

    def check(self) -> None:
        links = self.links
        checks.require(
            type(links) is tuple and 0 < len(links) <= MOST_COLUMNS, "the linked tables are missing"
        )
        for table, link in enumerate(links):
            checks.require(isinstance(link, Link), "a linked table is missing")
            checks.require(
                type(link.parent) is int and -1 <= link.parent < table, "a table precedes its parent"
            )
            checks.require(len(self.path(table)) <= DEEPEST, "the linked tables are nested too deeply")
            checks.require(self.time is not None or link.age is None, "a table has a time but no cutoff")
        checks.require(len({link.name for link in links}) == len(links), "two linked tables have one name")
        checks.require(len(self.owners) <= MOST_COLUMNS, "the linked tables have too many columns")
        if self.time is not None:
            checks.check_column(self.time)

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

    def predictor(self, model: "Model") -> "Predictor":
        from treecore_py.linked.predicting import LinkedPredictor  # which reads Linkages

        return LinkedPredictor(model)
