"""One column of input in a form that owes nothing to the library it came from."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from treecore_py.data.schema import Kind
from treecore_py.data.values import from_number, kind_of, to_level, to_number

IN_PLACE = frozenset(np.dtype(name) for name in ("float64", "float32", "int64", "int32", "int8", "bool"))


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

    def take(self, rows: np.ndarray | None) -> "Cells":
        if rows is None:
            return self
        return replace(self, values=self.values[rows], gaps=None if self.gaps is None else self.gaps[rows])

    def numbers(self) -> np.ndarray:
        """The values of a column without levels, in a type that the kernels read, with NaN for gaps."""
        if self.gaps is None or not self.gaps.any():
            return readable(self.values)
        return np.where(self.gaps, np.nan, readable(self.values))

    def distinct(self) -> tuple[list[Any], np.ndarray]:
        """The values that occur, and each row's position among them, with -1 for a gap."""
        if self.levels is None:
            found, positions = _unique(
                self.values, self.values != self.values if self.gaps is None else self.gaps
            )
            return [from_number(self.kind, value) for value in found.tolist()], positions  # type: ignore[arg-type]
        used = np.zeros(len(self.levels) + 1, bool)
        used[self.values] = True
        if used[:-1].all():
            return self.levels, self.values
        renumbered = np.append(np.cumsum(used[:-1]) - 1, -1)
        return [self.levels[at] for at in np.flatnonzero(used[:-1]).tolist()], renumbered.take(self.values)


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
    if objects and type(objects[0]) is float and set(map(type, objects)) <= {float, type(None)}:
        return Cells("number", np.array(objects, np.float64))
    try:
        index = {value: position for position, value in enumerate(dict.fromkeys(objects))}
    except TypeError:
        return from_objects([to_level(value) for value in objects])
    positions = np.fromiter(map(index.__getitem__, objects), np.intp, len(objects))
    cells = Cells("text", positions, list(index))
    if any(isinstance(value, str) for value in index):
        return cells
    levels = [to_level(value) for value in index]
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
    positions = np.full(len(values), -1)
    present = ~gaps
    found, positions[present] = np.unique(values[present], return_inverse=True)
    return found, positions
