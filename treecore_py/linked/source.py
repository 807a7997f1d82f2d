"""The columns of a Relational's frames, and their joins."""

from typing import Any

import narwhals as nw
import numpy as np

from treecore_py.data.cells import Cells
from treecore_py.data.constraints import suggestion
from treecore_py.data.encoding import family
from treecore_py.data.frames import as_frame, read_cells
from treecore_py.data.schema import Column
from treecore_py.linked.joining import Joined, cut_off, join, match_keys
from treecore_py.linked.relational import Relational


def full_name(table: str | None, column: str) -> str:
    """How parameters and messages name a column. The main table is None."""
    return column if table is None else f"{table}.{column}"


class Source:
    """`X` joined for the main rows at the positions `rows`. `tables` lists names, parents first."""

    def __init__(self, X: Relational, tables: list[str], rows: np.ndarray | None) -> None:
        self.X = X
        self.frames = {name: as_frame(self._data(name)) for name in [None, *tables]}
        self.places = {name: _places(name, frame.labels) for name, frame in self.frames.items() if frame}
        self.rows: dict[str | None, np.ndarray | None] = {None: rows}
        self.time, self.cutoff = self._read_cutoff()
        self.joined: dict[str, Joined] = {}
        self.text_keys: dict[str, bool] = {}
        for name in tables:
            self.joined[name] = self._join(name)
            self.rows[name] = self.joined[name].order

    def column(self, table: str | None, name: str) -> Any:
        """A whole column as its library holds it."""
        frame, places = self.frames[table], self.places[table]
        if frame is None or name not in places:
            raise ValueError(f"X lacks the column {full_name(table, name)!r}{suggestion(name, places)}")
        return frame.column(places[name])

    def cells(self, table: str | None, name: str) -> Cells:
        """A column's rows in use, in order; all of them while the table is still being joined."""
        return read_cells(self.column(table, name)).take(self.rows.get(table))

    def features(self, table: str | None) -> list[str]:
        """The columns that are neither the time nor a key. Tables often repeat an ancestor's keys."""
        tables = self.X.tables
        # A frame that is linked in twice has the keys of both links.
        twins = (
            {None} if table is None else {name for name in tables if tables[name].data is tables[table].data}
        )
        barred = {self.X.time if table is None else tables[table].time}
        barred |= {other.key for name, other in tables.items() if name in twins}
        barred |= {other.parent_key for other in tables.values() if other.parent in twins}
        ancestor = table
        while ancestor is not None:
            barred |= {tables[ancestor].key, tables[ancestor].parent_key}
            ancestor = tables[ancestor].parent
        return [name for name in self.places[table] if name not in barred]

    def _data(self, table: str | None) -> Any:
        return self.X.main if table is None else self.X.tables[table].data

    def _join(self, name: str) -> Joined:
        table = self.X.tables[name]
        names = repr(full_name(table.parent, table.parent_key)), repr(full_name(name, table.key))
        parent_keys = self.cells(table.parent, table.parent_key)
        groups = match_keys(parent_keys, self.cells(name, table.key), names)
        self.text_keys[name] = any(isinstance(level, str) for level in parent_keys.levels or ())
        time = self._read_time(name, table.time) if table.time else None
        joined = join(groups, time, self.cutoff if table.parent is None else self.joined[table.parent].latest)
        cut_off(joined.runs, self.cutoff if table.parent is None else None)
        return joined

    def _read_cutoff(self) -> tuple[Column | None, np.ndarray | None]:
        name, rows = self.X.time, self.rows[None]
        if name is None:
            return None, None
        cells = self.cells(None, name)
        cutoff = _moments(cells, name)
        for row in np.flatnonzero(np.isnan(cutoff))[:1]:
            raise ValueError(
                f"the time {name!r} is missing in row {row if rows is None else rows[row]} of the main "
                "table, so it is unknown which child rows that row may see"
            )
        return Column(name, cells.kind if cells.levels is None else "datetime"), cutoff  # type: ignore[arg-type]

    def _read_time(self, table: str, name: str) -> np.ndarray:
        assert self.time is not None
        cells, title = self.cells(table, name), full_name(table, name)
        time = _moments(cells, title)
        held = [family(cells.kind), family(self.time.kind)]
        zoned = [self._has_zone(table, name), self._has_zone(None, self.time.name)]
        if held == ["dates", "dates"] and zoned[0] != zoned[1]:
            held = ["times with a time zone" if zone else "times without a zone" for zone in zoned]
        if held[0] != held[1] and not np.isnan(time).all():
            raise ValueError(
                f"the time {title!r} holds {held[0]}, but the main table's {self.time.name!r} holds "
                f"{held[1]}, so they cannot be compared. Give both the same type"
            )
        return time

    def _has_zone(self, table: str | None, name: str) -> bool:
        dtype = nw.from_native(self.column(table, name), series_only=True).dtype
        return getattr(dtype, "time_zone", None) is not None


def _places(table: str | None, labels: list[Any]) -> dict[str, int]:
    places = {str(label): j for j, label in enumerate(labels)}
    for j, name in enumerate(map(str, labels)):
        if places[name] != j:
            raise ValueError(f"X has several columns named {full_name(table, name)!r}")
    return places


def _moments(cells: Cells, name: str) -> np.ndarray:
    """Times as float64. Rounding keeps their order or makes a tie, which hides a row and never shows one."""
    if cells.levels is None:
        return np.ascontiguousarray(cells.numbers(), np.float64)
    for example in [value for value in cells.distinct()[0][:2] if value is not None][:1]:
        raise ValueError(
            f"the time {name!r} holds text or categories such as {example!r}: convert it to dates"
        )
    return np.full(len(cells.values), np.nan)
