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

    @cached_property
    def special(self) -> dict[int, Column]:
        """Those of `columns` that are not plain numbers or booleans, by position. A wide table has few."""
        return self.schema.special | ({} if self.age is None else {len(self.schema.columns): self.age})

    def kinds(self) -> np.ndarray:
        """How the kernels treat each of `columns`."""
        kinds = np.full(len(self.directions), KINDS.index("ordered"), np.uint8)
        for place, column in self.special.items():
            if column is self.age or column.kind == "category":
                kinds[place] = KINDS.index("age" if column is self.age else "category")
        return kinds

    def check(self) -> None:
        names = (self.name, self.key, self.parent_key, self.time or "")
        checks.require(all(isinstance(name, str) for name in names), "a linked table lacks a name or key")
        checks.require(bool(self.time) == (self.age is not None), "a linked table's time and age disagree")
        checks.check_schema(self.schema)
        n_features = len(self.schema.columns)
        checks.check_array(self.directions, "directions", np.int8, n_features + (self.age is not None))
        checks.check_directions(self.directions[:n_features], self.schema.columns)
        if self.age is not None:
            checks.check_column(self.age)
            checks.check_directions(self.directions[n_features:], [self.age])
            checks.require(self.age.name not in self.schema.names, "two columns have one name")
        checks.check_lists(self.cuts, "cuts")
        sizes = self.cuts.start[1:] - self.cuts.start[:-1]
        checks.require(
            len(sizes) == len(self.directions) and sizes.max(initial=0) <= OTHER,
            "cuts do not suit the columns",
        )
        for place, column in self.special.items():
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
        return offsets([len(link.directions) for link in self.links])

    @cached_property
    def owners(self) -> np.ndarray:
        """The table of each column."""
        return np.arange(len(self.links)).repeat([len(link.directions) for link in self.links])

    @cached_property
    def n_gaps(self) -> np.ndarray:
        """How many kinds of gap each column has: NaN, and its codes."""
        counts, first = np.ones(len(self.owners), np.uint8), 0
        for link in self.links:
            for place, column in link.special.items():
                counts[first + place] = 1 + len(column.codes)
            first += len(link.directions)
        return counts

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
            np.concatenate([link.kinds() for link in links]),
            np.concatenate([link.directions for link in links]),
            Lists.join([link.cuts for link in links]) if len(links) > 1 else links[0].cuts,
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
