"""One column of input in a form that owes nothing to the library it came from."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from treecore_py.data.schema import Kind
from treecore_py.data.values import from_number, kind_of, to_level, to_number

IN_PLACE = frozenset(np.dtype(name) for name in ("float64", "float32", "int64", "int32", "int8", "bool"))
EXACT_INTEGERS = 2**53


@dataclass(slots=True)
class Cells:
    """With `levels`, `values` are positions in it and -1 is a gap. Without, they are encoded numbers.

    Levels are the user's own objects, and some may be unused. The kind "text" is for strings and mixed
    objects that nobody has declared to be categories. `gaps` marks the gaps of a type that has no NaN.
    """

    kind: Kind | Literal["text"]
    values: np.ndarray
    levels: list[Any] | None = None
    gaps: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | None) -> "Cells":
        if rows is None:
            return self
        taken = replace(self, values=self.values[rows], gaps=None if self.gaps is None else self.gaps[rows])
        if self.kind != "text":
            return taken
        values, positions = taken.distinct()  # the rows that made it text may be gone
        return from_distinct(positions, values)

    def numbers(self) -> np.ndarray:
        """The values of a column without levels, in a type that the kernels read, with NaN for gaps."""
        if self.gaps is None or not self.gaps.any():
            return readable(self.values)
        return np.where(self.gaps, np.nan, readable(self.values))

    def distinct(self) -> tuple[list[Any], np.ndarray]:
        """The values that occur, and each row's position among them, with -1 for a gap."""
        if self.levels is None:
            gaps = self.values != self.values if self.gaps is None else self.gaps
            found, positions = _unique(self.values, gaps)
            return [from_number(self.kind, value) for value in found.tolist()], positions
        used, positions = _in_use(self.values, len(self.levels))
        return [self.levels[at] for at in used.tolist()], positions


def readable(numbers: np.ndarray) -> np.ndarray:
    """The array itself if the kernels can read it in place, else a copy in a small type that they can."""
    if numbers.dtype in IN_PLACE and numbers.flags.aligned:
        return numbers
    if numbers.dtype.itemsize <= 2:
        return numbers.astype(np.float32)
    return numbers.astype(np.float64)


def from_array(array: np.ndarray) -> Cells:
    """The cells of a 1-D NumPy array, which may be masked."""
    if isinstance(array, np.ma.MaskedArray):
        cells, gaps = from_array(np.ma.getdata(array)), np.ma.getmaskarray(array)
        if cells.levels is not None:
            return replace(cells, values=np.where(gaps, -1, cells.values))
        return replace(
            cells, gaps=gaps | (cells.values != cells.values if cells.gaps is None else cells.gaps)
        )
    letter = array.dtype.kind
    if letter in "fiub":
        return Cells("boolean" if letter == "b" else "number", array)
    if letter in "mM":
        return _from_times(array)
    if letter == "c":
        raise ValueError("Complex data not supported")
    return from_objects(array.tolist())


def from_objects(objects: list[Any]) -> Cells:
    """The cells of a list of Python values. If all that are not gaps are of one kind, so is the column."""
    if objects and type(objects[0]) is not str and set(map(type, objects)) <= {float, int, type(None)}:
        numbers = np.array(objects, np.float64)
        gaps = np.isnan(numbers)
        if not gaps.all() and not (np.abs(numbers) >= EXACT_INTEGERS).any():
            whole = set(map(type, objects)) == {int}
            return Cells("number", numbers.astype(np.int64) if whole else numbers)
    try:
        return from_distinct(*factorize(objects))
    except TypeError:  # something cannot be hashed, and `to_level` says what
        return from_distinct(*factorize([to_level(value) for value in objects]))


def factorize(objects: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """The position of each object among the distinct ones, and those."""
    index = {value: position for position, value in enumerate(dict.fromkeys(objects))}
    return np.fromiter(map(index.__getitem__, objects), np.intp, len(objects)), list(index)


def from_distinct(positions: np.ndarray, values: list[Any]) -> Cells:
    """As `from_objects`, for the objects at `positions` in `values`, with -1 for a gap."""
    cells = Cells("text", positions, values)
    if any(isinstance(value, str) for value in values):
        return cells
    levels = [*map(to_level, values), None]
    kinds = {kind_of(level) for level in levels if level is not None}
    if not kinds or "category" in kinds:
        return cells
    for kind, allowed in _HOLDS.items():
        if kinds <= allowed:
            gaps = np.array([level is None for level in levels])
            return Cells(kind, _exact_numbers(levels)[positions], gaps=gaps[positions])
    return cells


_HOLDS: dict[Kind, set[Kind]] = {
    "boolean": {"boolean"},
    "number": {"number", "boolean"},
    "date": {"date"},
    "datetime": {"datetime", "date"},
    "time": {"time"},
    "duration": {"duration"},
}


def _exact_numbers(levels: list[Any]) -> np.ndarray:
    """Whole numbers stay whole, since as categories they must stay distinct."""
    if all(level is None or isinstance(level, int) for level in levels):
        whole = [level or 0 for level in levels]
        return np.array(whole, np.int64 if max(map(abs, whole)) < 2**63 else object)
    return np.array([to_number(level) for level in levels])


def _from_times(array: np.ndarray) -> Cells:
    unit, _ = np.datetime_data(array.dtype)
    kind: Kind = "duration" if array.dtype.kind == "m" else "date" if unit in "YMWD" else "datetime"
    if unit in ("ns", "ps", "fs", "as"):
        whole, rest = np.divmod(array.astype(f"{array.dtype.kind}8[ns]", copy=False).view(np.int64), 1000)
        return Cells(kind, whole + rest / 1000, gaps=np.isnat(array))
    return Cells(
        kind, array.astype(f"{array.dtype.kind}8[us]", copy=False).view(np.int64), gaps=np.isnat(array)
    )


def _unique(values: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if gaps.any():
        present = np.flatnonzero(~gaps)
        positions = np.full(len(values), -1)
        found, positions[present] = _unique(values[present], np.zeros(0, bool))
        return found, positions
    if len(values) and values.dtype.kind in "fiub":  # small whole numbers need no sort
        values = np.ascontiguousarray(values)
        low, high = float(values.min()), float(values.max())
        if high - low <= len(values) and max(-low, high) < 2**31:
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(low)
                used, positions = _in_use(whole, int(high - low) + 1)
                return (used + int(low)).astype(values.dtype), positions
    return np.unique(values, return_inverse=True)


def _in_use(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `size` positions occur, and the positions renumbered among those. -1 stays -1."""
    if len(positions) * 8 < size:
        return _unique(positions, positions < 0)
    seen = np.zeros(size + 1, bool)
    seen[positions.astype(np.intp, copy=False)] = True
    used = np.flatnonzero(seen[:-1])
    return used, positions if len(used) == size else np.append(np.cumsum(seen[:-1]) - 1, -1).take(positions)
