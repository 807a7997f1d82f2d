"""Quantile functions as flat arrays of straight pieces."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from treecore.distributions.barycentres import barycentres
from treecore.distributions.pieces import Reader
from treecore_py.model.checks import check_array, check_indices, require
from treecore_py.model.trees import offsets
from treecore_py.storage.registry import stored
from treecore_py.threads import map_threads, row_runs

LARGEST_VALUE = 1e140  # sums of squares must stay finite
STEPS_PER_QUANTILE = 8  # its cost, in the cells by which threads share out work


def positions(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The positions in each run, one run after another."""
    start = offsets(sizes)
    return np.arange(start[-1]) + np.repeat(first - start[:-1], sizes)


@stored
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
    high: np.ndarray | None  # None stands for `low`, which a file then holds once

    def __post_init__(self) -> None:
        if self.high is self.low:
            vars(self)["high"] = None

    @classmethod
    def packed(cls, sizes: np.ndarray, level: np.ndarray, low: np.ndarray, high: np.ndarray | None) -> Self:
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

    @property
    def tops(self) -> np.ndarray:
        return self.low if self.high is None else self.high

    def read(self) -> Reader:
        return Reader(self)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self, index=self.index[rows] if isinstance(rows, slice) else self.index.take(rows, axis=0)
        )

    def quantiles(self, levels: np.ndarray, n_threads: int) -> np.ndarray:
        jobs = row_runs(len(self), STEPS_PER_QUANTILE * len(levels), n_threads)
        return np.concatenate(map_threads(lambda run: self.take(slice(*run)).read().quantiles(levels), *jobs))

    def compact(self) -> Self:
        """The same rows without the pieces that none of them uses."""
        levels, values = positions(self.index[:, 0], self.sizes), positions(self.index[:, 1], self.sizes)
        high = None if self.high is None else self.high[values]
        return self.packed(self.sizes, self.level[levels], self.low[values], high)

    def sharing_levels(self) -> Self:
        """Packed rows with their levels held once, if all have the same."""
        size = self.sizes[0]
        if (self.sizes != size).any() or (self.level.reshape(-1, size) != self.level[:size]).any():
            return self
        return replace(self, index=self.index * [0, 1, 1], level=self.level[:size].copy())

    def replaced(self, rows: np.ndarray, others: Self) -> Self:
        """These rows, with `others` in the places `rows`."""
        chosen = np.arange(len(self))
        chosen[rows] = len(self) + np.arange(len(rows))
        return self.join([self, others]).take(chosen)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        shifts = np.cumsum([(0, 0, 0)] + [(len(part.level), len(part.low), 0) for part in parts[:-1]], axis=0)
        index = np.concatenate([part.index + shift for part, shift in zip(parts, shifts, strict=True)])
        low = np.concatenate([part.low for part in parts])
        high = low if all(part.high is None for part in parts) else np.concatenate([p.tops for p in parts])
        return cls(index, np.concatenate([part.level for part in parts]), low, high)

    def barycentres(self, start: np.ndarray, rows: np.ndarray, weights: np.ndarray, n_threads: int) -> Self:
        """The weighted mean quantile function of each group `rows[start[g]:start[g + 1]]`, packed."""
        reader, rows, n_groups = self.read(), rows.astype(np.uint32), len(start) - 1
        jobs = row_runs(n_groups, int(self.sizes.sum()) // n_groups, n_threads)
        parts = map_threads(lambda run: barycentres(reader, start[run[0] : run[1] + 1], rows, weights), *jobs)
        return self.join([self.packed(*part) for part in parts])

    def barycentre(self, weights: np.ndarray) -> Self:
        return self.barycentres(np.array([0, len(self)]), np.arange(len(self)), weights, 1)

    def check(self) -> None:
        check_array(self.index, "the index of the pieces", np.int64, None, 3)
        check_array(self.level, "the levels of the pieces", np.float64, None)
        check_array(self.low, "the lows of the pieces", np.float64, None)
        check_array(self.tops, "the highs of the pieces", np.float64, len(self.low))
        within = 0 <= self.level.min(initial=0) <= self.level.max(initial=0) <= 1
        require(within, "a level is not between 0 and 1")
        levels, values, sizes = self.index.T
        require((sizes > 0).all(), "a distribution is empty")
        for first, falls, total in (
            (levels, self.level[1:] < self.level[:-1], len(self.level)),
            (values, self.low[1:] < self.tops[:-1], len(self.low)),
        ):
            check_indices(first, "a distribution's first piece", total - sizes + 1)
            before = np.searchsorted(np.flatnonzero(falls), [first, first + sizes - 1])
            require((before[0] == before[1]).all(), "a quantile function falls")
        require((self.level[levels + sizes - 1] == 1).all(), "a distribution's levels do not end at 1")
