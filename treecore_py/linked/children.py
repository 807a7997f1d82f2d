"""Child tables as the kernels read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from treecore.linked.codes import code_values
from treecore_py.data.schema import Column
from treecore_py.linked.joining import Runs


class Field:
    """One column of a child table. `values` has NaN for every kind of gap; codes are made when asked for."""

    def __init__(self, column: Column, encoded: np.ndarray, cuts: np.ndarray) -> None:
        self._column, self._cuts = column, cuts
        self._given = self.values = as_floats(column, encoded)
        self._coded: tuple[np.ndarray, np.ndarray] | None = None
        if column.codes:
            self.values = np.where(np.isin(self._given, column.codes), np.nan, self._given)

    def coded(self) -> tuple[np.ndarray, np.ndarray]:
        """The code of each value, and the frequency of each code."""
        if self._coded is None:
            column = self._column
            self._coded = code_values(self._given, self._cuts, column.codes, column.kind == "category")
        return self._coded


@dataclass(frozen=True, eq=False)
class Children:
    """The child tables of some main rows. `field(j)` is column j of the Linkage, perhaps made on demand."""

    tables: tuple[Runs, ...]
    direct: tuple[bool, ...]  # by table: is its parent the main table?
    cutoff: np.ndarray | None  # float64 by main row
    field: Callable[[int], Field]

    def __len__(self) -> int:
        return len(self.tables[0].first)

    @property
    def n_rows(self) -> int:
        """In the largest child table."""
        return max(runs.n_rows for runs in self.tables)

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
