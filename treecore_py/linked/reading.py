"""From a Relational to numbers: for fitting, and for a model that is already fitted."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from treecore_py.data.constraints import find_column, read_directions
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import encode_cells, family
from treecore_py.data.schema import Column, Schema
from treecore_py.data.tables import read_table
from treecore_py.data.text import parse
from treecore_py.linked.children import Children, Field, as_floats
from treecore_py.linked.cuts import choose_age_cuts, choose_cuts
from treecore_py.linked.linkage import MOST_COLUMNS, Link, Linkage
from treecore_py.linked.relational import Relational
from treecore_py.linked.source import Source, full_name
from treecore_py.model.trees import Lists


def read_linked(
    X: Relational,
    categorical_features: Any = None,
    missing_values: Any = None,
    monotone_constraints: Any = None,
    rows: np.ndarray | None = None,
) -> tuple[Schema, Encoded, np.ndarray, Linkage]:
    """The main table's schema, encoding and directions, and the Linkage, as if `X` had only `rows`.

    Child rows that no main row sees play no part, not even in the choice of levels and thresholds.
    """
    source = Source(X, list(X.tables), rows)
    reader = _Reader(source, categorical_features, missing_values, monotone_constraints)
    main = [reader.read(None, name) for name in source.features(None)]
    schema = Schema(tuple(column for column, _ in main), named=True)
    fields: list[Field | None] = []
    linkage = Linkage(tuple(_read_link(reader, name, fields) for name in X.tables), source.time)
    children = _children(source, fields.__getitem__)
    encoded = Encoded([values for _, values in main], len(children), children)
    return schema, encoded, reader.directions(None, schema.columns), linkage


def encode_linked(linkage: Linkage, schema: Schema, X: Any) -> Encoded:
    """Only the child rows that `X`'s main rows see are read, and only in the columns that are asked for."""
    _check_same_links(linkage, X)
    source = Source(X, [link.name for link in linkage.links], None)
    if linkage.time and source.time and family(source.time.kind) != family(linkage.time.kind):
        held = family(linkage.time.kind), family(source.time.kind)
        raise ValueError(f"the time {X.time!r} held {held[0]} in fitting, but now holds {held[1]}")
    for link in linkage.links:
        for name in [name for name in link.schema.names if name not in source.places[link.name]]:
            source.column(link.name, name)  # raises

    def encode(table: str | None, column: Column) -> np.ndarray:
        return encode_cells(
            replace(column, name=full_name(table, column.name)), source.cells(table, column.name)
        )

    @cache
    def field(j: int) -> Field:
        link, place = linkage.locate(j)
        column = link.columns[place]
        return Field(column, encode(link.name, column), link.cuts[place])

    return Encoded([encode(None, column) for column in schema.columns], len(X), _children(source, field))


def _children(source: Source, field: Any) -> Children:
    direct = tuple(source.X.tables[name].parent is None for name in source.joined)
    return Children(tuple(joined.runs for joined in source.joined.values()), direct, source.cutoff, field)


class _Reader:
    """Reads one column at a time under the parameters that name it."""

    def __init__(
        self, source: Source, categorical_features: Any, missing_values: Any, constraints: Any
    ) -> None:
        self.source = source
        names = [full_name(table, name) for table in source.places for name in source.features(table)]
        if len(names) + len(source.places) > MOST_COLUMNS:
            raise ValueError(f"X has {len(names):,} columns in all; linked tables may have {MOST_COLUMNS:,}")
        for name in [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{name!r} names both a column of a child table and another column: rename one")
        if source.rows[None] is None and not len(source.X):
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        self.outline = Schema(tuple(map(Column, names)), named=True)
        listed = () if categorical_features is None else categorical_features
        listed = listed if np.iterable(listed) and not isinstance(listed, str) else [listed]
        self.categorical = self._known(
            [name for name in listed if name != "from_dtype"], "categorical_features"
        )
        self.missing_values = missing_values
        if isinstance(missing_values, Mapping):
            self._known(missing_values, "missing_values")
        if constraints is not None and not hasattr(constraints, "keys"):
            raise ValueError("with linked tables, monotone_constraints must be a dict: {'table.column': +1}")
        self.constraints = {} if constraints is None else dict(constraints)
        self._known(self.constraints, "monotone_constraints")

    def _known(self, names: Any, what: str) -> set[str]:
        source = self.source
        others = {full_name(table, name) for table, places in source.places.items() for name in places}
        others |= {full_name(name, "age") for name, table in source.X.tables.items() if table.time}
        for name in names:
            if not isinstance(name, str):
                raise ValueError(
                    f"with linked tables, {what} takes names such as 'table.column', not {name!r}"
                )
            if name in others and name not in self.outline.positions:
                raise ValueError(f"{what} cannot apply to {name!r}, which is a key, a time or an age")
            find_column(self.outline, name, what)
        return set(names)

    def read(self, table: str | None, name: str) -> tuple[Column, np.ndarray]:
        title, rows, codes = full_name(table, name), self.source.rows[table], self.missing_values
        if rows is not None and not len(rows):
            return Column(name, "category"), np.zeros(0)
        if isinstance(codes, Mapping):
            codes = {title: codes[title]} if title in codes else None
        listed = [title] if title in self.categorical else None
        schema, encoded = read_table({title: self.source.column(table, name)}, listed, codes, rows)
        return replace(schema.columns[0], name=name), encoded.data[0]

    def directions(self, table: str | None, columns: Sequence[Column]) -> np.ndarray:
        if not self.constraints:
            return np.zeros(len(columns), np.int8)
        schema = Schema(tuple(replace(c, name=full_name(table, c.name)) for c in columns), named=True)
        return read_directions(
            schema, {n: way for n, way in self.constraints.items() if n in schema.positions}
        )


def _read_link(reader: _Reader, name: str, fields: list[Field | None]) -> Link:
    """Describe one child table, and append its columns to `fields`."""
    source = reader.source
    table, joined = source.X.tables[name], source.joined[name]
    if not len(joined.order):
        warnings.warn(f"no main row sees any row of table {name!r}: check its keys and times", stacklevel=2)
    columns, cuts, age = [], [], None
    for feature in source.features(name):
        column, values = reader.read(name, feature)
        if table.time is None and source.time is not None:
            _refuse_undeclared_time(name, column, source.time)
        values = as_floats(column, values)
        columns.append(column)
        cuts.append(choose_cuts(column, values))
        fields.append(Field(column, values, cuts[-1]))
    schema = Schema(tuple(columns), named=True)
    if source.time is not None and joined.runs.time is not None:
        age = _age_column(schema, str(table.time), source.time)
        cuts.append(choose_age_cuts(age, joined.latest - joined.runs.time[: joined.runs.n_rows]))
        fields.append(None)
    directions = reader.directions(name, schema.columns if age is None else (*schema.columns, age))
    parent = -1 if table.parent is None else list(source.X.tables).index(table.parent)
    keys = table.key, table.parent_key, source.text_keys[name]
    return Link(name, parent, *keys, table.time or None, schema, age, directions, Lists.of(cuts))


def _age_column(schema: Schema, time: str, cutoff: Column) -> Column:
    name = "age"
    while name in schema.positions:
        name += f"_of_{time}"
    return Column(name, "number" if family(cutoff.kind) == "numbers" else "duration")


def _refuse_undeclared_time(table: str, column: Column, cutoff: Column) -> None:
    spelt = [level for level in column.levels[:1] if isinstance(level, str) and not level.isdigit()]
    dated = family(column.kind) == "dates" or any(not isinstance(parse(t, "datetime"), str) for t in spelt)
    if dated or column.name == cutoff.name:
        raise ValueError(
            f"the main table has the cutoff {cutoff.name!r}, and table {table!r} has times in "
            f"{column.name!r} but does not say when its rows became known. Give its Table "
            f"time={column.name!r} (or the right column) to hide later rows, or time=False if every row "
            "was known in advance"
        )


def _check_same_links(linkage: Linkage, X: Any) -> None:
    if not isinstance(X, Relational):
        raise TypeError(
            f"the model was fitted on linked tables, so X must be a Relational, not {type(X).__name__}"
        )
    if (X.time is None) != (linkage.time is None):
        fitted = "no time" if linkage.time is None else f"time={linkage.time.name!r}"
        raise ValueError(f"the model was fitted with {fitted}, but X has time={X.time!r}")
    for link in linkage.links:
        if link.name not in X.tables:
            raise ValueError(f"X lacks the table {link.name!r}, which the model was fitted with")
        table = X.tables[link.name]
        parent = None if link.parent < 0 else linkage.links[link.parent].name
        if table.parent != parent or bool(table.time) != bool(link.time):
            raise ValueError(
                f"table {link.name!r} was fitted with parent={parent!r} and time={link.time!r}, but now has "
                f"parent={table.parent!r} and time={table.time!r}"
            )
