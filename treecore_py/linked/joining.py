"""Which child rows each parent row sees: matching keys, and cutting off by time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treecore.linked.evaluate import SPARE_TIMES, stops_before
from treecore.linked.join import by_group, look_up, sort_groups
from treecore_py.data.cells import Cells
from treecore_py.data.encoding import family
from treecore_py.data.values import kind_of, to_level

MOST_ROWS = 2**31 - 128


@dataclass(frozen=True, eq=False)
class Runs:
    """The rows of a child table that some main row sees, sorted by key and then by time."""

    first: np.ndarray  # int32 by parent row: its children are first .. stop - 1
    stop: np.ndarray  # for a main row, only those before its cutoff
    time: np.ndarray | None  # float64, followed by SPARE_TIMES more
    n_rows: int
    largest: int  # the longest run
    usual: int  # the mean of the runs that are not empty, rounded up
    shared: bool  # do parent rows share a key?


@dataclass(frozen=True, eq=False)
class Joined:
    runs: Runs
    order: np.ndarray  # the position of each sorted row in the user's table
    latest: np.ndarray | None  # the latest cutoff of the main rows that see each sorted row


def join(groups: tuple[np.ndarray, np.ndarray], time: np.ndarray | None, latest: np.ndarray | None) -> Joined:
    """`groups` comes from `match_keys`, `time` is by child row, and `latest` by parent row."""
    parent_group, child_group = groups
    n_groups = len(parent_group)
    group_latest = np.full(n_groups + 1, -np.inf)  # the last is group -1
    if latest is not None:
        np.maximum.at(group_latest, parent_group, latest)
    if time is not None:
        child_group[~(time < group_latest.take(child_group))] = -1
    order, start = by_group(child_group, n_groups)
    if time is not None:
        given, time = time, np.zeros(len(order) + SPARE_TIMES)
        given.take(order, out=time[: len(order)], mode="clip")
        sort_groups(order, time, start)
    sizes = np.diff(start)
    shared = bool(np.any((parent_group >= 0) & (parent_group != np.arange(n_groups))))
    first = start[parent_group]  # for group -1, the end of the table
    largest, usual = int(sizes.max(initial=0)), -(-len(order) // max(1, int(np.count_nonzero(sizes))))
    runs = Runs(
        first, np.append(start[1:], start[-1])[parent_group], time, len(order), largest, usual, shared
    )
    return Joined(
        runs, order.astype(np.intp), None if latest is None else np.repeat(group_latest[:-1], sizes)
    )


def cut_off(runs: Runs, cutoff: np.ndarray | None) -> None:
    """Apply the main rows' cutoffs to the runs of a child of the main table."""
    if runs.time is not None and cutoff is not None:
        stops_before(runs.time, runs.first, runs.stop, cutoff)


def match_keys(parent: Cells, child: Cells, names: tuple[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """The group of each parent row and child row: the first parent row with its key, or -1 for none."""
    if max(len(parent.values), len(child.values)) > MOST_ROWS:
        raise ValueError(f"{names[0]} and {names[1]} may have at most {MOST_ROWS:,} rows each")
    known, keys = _integers(parent, names[0]), _integers(child, names[1])
    if known is None or keys is None or family(parent.kind) != family(child.kind):
        known, keys = _numbered(parent, child, names)
    (known_values, known_gaps), (key_values, key_gaps) = known, keys
    present = np.flatnonzero(~known_gaps).astype(np.int32)
    groups = look_up(known_values[present], known_values), look_up(known_values[present], key_values)
    for group, gaps in zip(groups, (known_gaps, key_gaps), strict=True):
        if len(present) < len(known_values):
            group[:] = np.append(present, np.int32(-1))[group]
        group[gaps] = -1
    return groups


def _integers(cells: Cells, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The keys as int64 with a mask of their gaps, if they all fit."""
    values = cells.values
    if cells.levels is not None or values.dtype == object:
        return None
    gaps = np.zeros(len(values), bool) if cells.gaps is None else cells.gaps
    if values.dtype.kind == "f":
        gaps = gaps | np.isnan(values)
        values = np.where(gaps, 0, values)
        largest = np.abs(values).max(initial=0)
        if cells.kind == "number" and largest >= 2.0 ** (np.finfo(values.dtype).nmant + 1):
            raise ValueError(
                f"the key {name} holds {values.dtype} numbers as large as {largest:.0f}, so different "
                "keys may have been rounded to the same one. Load it as text, or as nullable integers"
            )
        if np.any(values % 1):
            return None
    elif values.dtype == np.uint64 and values.max(initial=0) >= 2**63:
        return None
    return values.astype(np.int64, copy=False), gaps


def _numbered(parent: Cells, child: Cells, names: tuple[str, str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The same for keys of any type, through a dict of the parent's."""
    sides = [
        (list(map(to_level, values)), places) for values, places in (parent.distinct(), child.distinct())
    ]
    held = [{family(kind_of(v)): v for v in _one_of_each_type(values)} for values, _ in sides]
    for ours, theirs in ((0, 1), (1, 0)):
        for kind in held[ours].keys() - held[theirs].keys() if held[theirs] else ():
            other, example = next(iter(held[theirs].items()))
            raise ValueError(
                f"the key {names[ours]} holds {kind} such as {held[ours][kind]!r}, but {names[theirs]} holds "
                f"{other} such as {example!r}, so they would never match. Give both the same type"
            )
    numbers = {value: i for i, value in enumerate(sides[0][0]) if value is not None}
    found = [
        np.array([*(numbers.get(v, -1) for v in values), -1], np.int64)[places] for values, places in sides
    ]
    return [(keys, keys < 0) for keys in found]


def _one_of_each_type(values: list[Any]) -> list[Any]:
    return [
        value for value in dict(zip(map(type, values), values, strict=True)).values() if value is not None
    ]
