"""Tables that come a batch at a time. Nothing read from one depends on where its batches end."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from treecore_py.data.cells import EXACT_INTEGERS, Cells
from treecore_py.data.declared import Declared
from treecore_py.data.describe import has_huge_integers
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import encode_column, naming
from treecore_py.data.frames import read_cells
from treecore_py.data.schema import Schema
from treecore_py.data.tables import match_columns
from treecore_py.data.text import MANY_CODES

Result = TypeVar("Result")
Job = Callable[[list[Any]], Result]  # of one batch's columns, which are pandas' or Arrow's
EXAMPLES_AT_ONCE = 32  # batches whose examples are kept apart before they are merged


class Batches:
    """Rows in order, under the column `labels`."""

    labels: list[Any]
    n_rows: int
    remote = False  # whether the rows must stay where they are

    def map(
        self, job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None = None
    ) -> Iterator[Result]:
        """`job` of the columns `labels` of each batch in turn, with just the ascending `rows` if given."""
        raise NotImplementedError

    def join(self, parts: list[Any]) -> Any:
        """One column from its parts, as their own library would make it."""
        raise NotImplementedError

    def example(self, label: Any) -> Any:
        """One row that says all there is to say about an undeclared column, or None if it must be read."""

    def without(self, labels: Sequence[Any]) -> Self:
        rest = copy(self)
        rest.labels = [label for label in self.labels if label not in labels]
        return rest

    def cells(self, label: Any) -> Cells:
        """One whole column."""
        return join_cells([cells for [cells] in self.map(copy_cells, [label])])


def rows_within(rows: np.ndarray, first: int, size: int) -> np.ndarray:
    """Those of the ascending `rows` that are in a batch, counted from its first."""
    start, stop = np.searchsorted(rows, [first, first + size])
    return rows[start:stop] - first


def copy_cells(columns: list[Any]) -> list[Cells]:
    """Cells that do not keep the reader's buffers alive."""
    return [Cells(c.kind, c.values.copy(), c.levels, c.gaps) for c in map(read_cells, columns)]


def join_cells(parts: list[Cells]) -> Cells:
    parts = [part for part in parts if len(part.values)] or parts[:1] or [Cells("number", np.zeros(0))]
    if all(part.levels is None for part in parts):
        gaps = None
        if any(part.gaps is not None for part in parts):
            gaps = np.concatenate([p.values != p.values if p.gaps is None else p.gaps for p in parts])
        return Cells(parts[0].kind, np.concatenate([part.values for part in parts]), gaps=gaps)
    listed = [part.distinct() if part.levels is None else (part.levels, part.values) for part in parts]
    index: dict[Any, int] = {}
    values = [
        np.array([*(index.setdefault(level, len(index)) for level in levels), -1], np.int32)[positions]
        for levels, positions in listed
    ]
    joined = Cells(
        next(part.kind for part in parts if part.levels is not None), np.concatenate(values), list(index)
    )
    check_order(joined, parts)
    return joined


def check_order(whole: Cells, parts: list[Cells]) -> None:
    """Batches list their levels separately, and an order that is pieced together could be the wrong one."""
    if whole.kind != "ordered":
        return
    places = {level: place for place, level in enumerate(whole.levels or ())}
    for part in parts:
        if (np.diff([places[level] for level in part.levels or ()]) < 0).any():
            raise TypeError(
                f"the ordered levels differ between parts of the table, as in {(part.levels or [])[:8]}. "
                "Give every part the same levels in the same order"
            )


def examples(column: Any, categorical: bool) -> Any:
    """A few of a column's rows, from which `describe` draws the same conclusions as from all."""
    cells = read_cells(column)
    if categorical or cells.levels is not None:
        values, positions = cells.distinct()
        rows = np.full(len(values) + 1, -1)
        rows[positions] = np.arange(len(positions))
        return column.take(rows[rows >= 0])
    if has_huge_integers(cells.values):
        return column.take(
            np.flatnonzero((cells.values >= EXACT_INTEGERS) | (cells.values <= -EXACT_INTEGERS))
        )
    return column.take(np.arange(min(1, len(column))))


def each_examples(declared: dict[str, bool], columns: list[Any]) -> list[Any]:
    """`declared` says, by name, whether each column is a declared category."""
    found = []
    for (name, categorical), column in zip(declared.items(), columns, strict=True):
        with naming(name):
            found.append(examples(column, categorical))
    return found


def gather_examples(
    X: Batches, labels: list[Any], declared: dict[str, bool], rows: np.ndarray | None
) -> list[Any]:
    """The `examples` of some whole columns, from one pass."""

    def merge(batches: list[list[Any]]) -> list[Any]:
        columns = []
        for name, parts in zip(declared, zip(*batches, strict=True), strict=True):
            filled = [part for part in parts if len(part)] or list(parts)
            with naming(name):
                columns.append(X.join(filled))
                if (whole := read_cells(columns[-1])).kind == "ordered":
                    check_order(whole, list(map(read_cells, filled)))
        return each_examples(declared, columns)

    kept: list[list[Any]] = []
    for found in X.map(partial(each_examples, declared), labels, rows):
        kept = [merge(kept), found] if len(kept) == EXAMPLES_AT_ONCE else [*kept, found]
    return merge(kept)


def read_batches(
    X: Batches, categorical_features: Any, missing_values: Any, rows: np.ndarray | None
) -> tuple[Schema, "Batched"]:
    """As `read_table`, but it keeps only the columns' levels."""
    n_rows = X.n_rows if rows is None else len(rows)
    declared = Declared(X.labels, n_rows, categorical_features, missing_values)
    outline, categorical = declared.outline, declared.categorical
    found: dict[int, Any] = {
        j: None if j in categorical else X.example(label) for j, label in enumerate(X.labels)
    }
    if unread := [j for j, example in found.items() if example is None]:
        listed = {outline.names[j]: j in categorical for j in unread}
        found |= zip(unread, gather_examples(X, [X.labels[j] for j in unread], listed, rows), strict=True)
    columns = []
    for j, name in enumerate(outline.names):
        # Whether text is taken for codes depends on the number of rows, up to this many.
        repeated = np.arange(max(len(found[j]), min(n_rows, 2 * MANY_CODES))) % len(found[j])
        with naming(name):
            columns.append(declared.describe(j, read_cells(found[j].take(repeated))))
    schema = Schema(columns, outline.named)
    return schema, Batched(X, schema, rows)


def encode_batch(schema: Schema, columns: list[Any]) -> Encoded:
    return Encoded(list(map(encode_column, schema.columns, columns)), len(columns[0]))


class Batched(Encoded):
    """The `rows` of `source`, or all, encoded on demand. Only `data`, and what uses it, keeps them."""

    def __init__(self, source: Batches, schema: Schema, rows: np.ndarray | None = None) -> None:
        self.source, self.schema, self.rows, self.linked = source, schema, rows, None
        self.n_rows = source.n_rows if rows is None else len(rows)
        self.labels = [source.labels[place] for place in match_columns(schema, source.labels)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Batched, (self.source, self.schema, self.rows)

    @property
    def sparse(self) -> bool:
        return False

    def blocks(self) -> Iterator[tuple[slice, Encoded]]:
        if "data" in vars(self):
            yield slice(0, self.n_rows), Encoded(self.data, self.n_rows)
            return
        first = 0
        for block in self.source.map(partial(encode_batch, self.schema), self.labels, self.rows):
            if block.n_rows:
                yield slice(first, first + block.n_rows), block
                first += block.n_rows

    @cached_property
    def data(self) -> list[np.ndarray]:  # type: ignore[override]
        """Every column in full."""
        columns = [np.empty(0, np.float32)] * len(self.labels)
        for rows, block in self.blocks():
            for j, part in enumerate(block.data):
                if rows.start == 0 or not np.can_cast(part.dtype, columns[j].dtype):
                    wider = np.empty(self.n_rows, np.promote_types(part.dtype, columns[j].dtype))
                    wider[: rows.start], columns[j] = columns[j][: rows.start], wider
                columns[j][rows] = part
        return columns

    def sample(self, rows: np.ndarray) -> Encoded:
        """The ascending `rows`, read in one pass."""
        if len(rows) == self.n_rows:
            return Encoded(self.data, self.n_rows)
        chosen = Batched(self.source, self.schema, rows if self.rows is None else self.rows[rows])
        return Encoded(chosen.data, len(rows))
