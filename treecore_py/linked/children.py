"""Child tables as the kernels read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treecore.linked.codes import code_values
from treecore_py.data.schema import Column
from treecore_py.linked.joining import Runs


class Field(NamedTuple):
    """One column of a child table."""

    values: np.ndarray  # with NaN for every kind of gap
    codes: np.ndarray
    frequencies: np.ndarray  # of each code


@dataclass(frozen=True, eq=False)
class Children:
    """The child tables of some main rows. `field(j)` is column j of the Linkage, perhaps made on demand."""

    tables: tuple[Runs, ...]
    direct: tuple[bool, ...]  # by table: is its parent the main table?
    cutoff: np.ndarray | None  # float64 by main row
    field: Callable[[int], Field]

    def __len__(self) -> int:
        return len(self.tables[0].first)

    def size(self, table: int) -> int:
        return int(self.tables[table].stop.max(initial=0))

    def take(self, rows: np.ndarray | slice) -> "Children":
        """The same for the main rows at the given positions. No child row is copied."""
        tables = tuple(
            replace(runs, first=runs.first[rows], stop=runs.stop[rows]) if direct else runs
            for runs, direct in zip(self.tables, self.direct, strict=True)
        )
        return replace(self, tables=tables, cutoff=None if self.cutoff is None else self.cutoff[rows])


def as_floats(column: Column, encoded: np.ndarray) -> np.ndarray:
    """Float32 where that loses nothing, else float64."""
    if encoded.dtype.kind == "f":
        return encoded.astype(np.float64, copy=False) if column.codes else encoded
    small = max(int(encoded.max(initial=0)), -int(encoded.min(initial=0))) <= 2**24
    return encoded.astype(np.float32 if small and not column.codes else np.float64)


def make_field(column: Column, values: np.ndarray, cuts: np.ndarray) -> Field:
    codes, frequencies = code_values(values, cuts, column.codes, column.kind == "category")
    if column.codes:
        values = np.where(np.isin(values, column.codes), np.nan, values)
    return Field(values, codes, frequencies)
