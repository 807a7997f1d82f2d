"""Quantile functions as flat arrays of straight pieces."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from treecore.distributions.barycentres import barycentres
from treecore.distributions.pieces import Reader
from treecore_py.model.trees import offsets

LARGEST_VALUE = 1e140  # sums of squares must stay finite


def runs(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The positions in each run, one run after another."""
    start = offsets(sizes)
    return np.arange(start[-1]) + np.repeat(first - start[:-1], sizes)


@dataclass(frozen=True, eq=False)
class Pieces:
    """A row's piece runs from `low` to `high` while the level rises to `level`; its last level is 1.

    So a piece is a histogram's bin, or one value of a sample where `low` equals `high`. A row of `index`
    holds where its levels start, where its values start, and how many there are. Rows may share either,
    so that taking rows copies no pieces.
    """

    index: np.ndarray  # int64 (rows, 3)
    level: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def packed(cls, sizes: np.ndarray, level: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        """Rows that follow one another and share nothing."""
        first = offsets(sizes)[:-1]
        return cls(np.column_stack([first, first, sizes]), level, low, high)

    @classmethod
    def on_levels(cls, ends: np.ndarray, values: np.ndarray) -> Self:
        """Rows that share their levels. `values` has a column for each step, or one more for a polyline."""
        n_rows, width = values.shape
        index = np.zeros((n_rows, 3), np.int64)
        index[:, 1], index[:, 2] = np.arange(n_rows) * width, len(ends)
        flat = values.ravel()
        return cls(index, ends, flat, flat) if width == len(ends) else cls(index, ends, flat[:-1], flat[1:])

    def __len__(self) -> int:
        return len(self.index)

    @property
    def sizes(self) -> np.ndarray:
        return self.index[:, 2]

    def read(self) -> Reader:
        return Reader(self)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, index=self.index[rows])

    def unpacked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The levels, lows and highs of one row after another."""
        values = runs(self.index[:, 1], self.sizes)
        return self.level[runs(self.index[:, 0], self.sizes)], self.low[values], self.high[values]

    def compact(self) -> Self:
        """The same rows without the pieces that none of them uses."""
        return self.packed(self.sizes, *self.unpacked())

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        shifts = np.cumsum([(0, 0, 0)] + [(len(part.level), len(part.low), 0) for part in parts[:-1]], axis=0)
        index = np.concatenate([part.index + shift for part, shift in zip(parts, shifts, strict=True)])
        low = np.concatenate([part.low for part in parts])
        high = (
            low if all(part.high is part.low for part in parts) else np.concatenate([p.high for p in parts])
        )
        return cls(index, np.concatenate([part.level for part in parts]), low, high)

    def barycentres(self, start: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Self:
        """The weighted mean quantile function of each group `rows[start[g]:start[g + 1]]`."""
        return self.packed(*barycentres(self.read(), start, rows.astype(np.uint32), weights))
