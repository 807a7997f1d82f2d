"""Likely counterexamples. Each comes as (pairs, 2, columns) encoded values, the second row moved its way."""

from collections.abc import Sequence

import numpy as np

from treecore_py.model.trees import THRESHOLD, offsets
from treecore_py.review.proof.space import Extent, Space

MOST_SPLITS_READ = 50_000
PLAUSIBLE = 1e30  # libraries write thresholds beyond this for splits on missingness alone
GAP_RATES = (0.0, 0.0, 0.1, 0.4)


class Sampler:
    """Draws rows from among the values that the model's own rules mention, which are like its data."""

    def __init__(self, space: Space) -> None:
        self.space, self.rng = space, np.random.default_rng(0)
        splits = np.flatnonzero(space.trees.kind == THRESHOLD)
        splits = splits[:: 1 + len(splits) // MOST_SPLITS_READ]
        columns = [space.key[splits]] * 2
        values = [space.below[splits], space.above[splits]]
        for sums in filter(None, (space.trees.sums, space.trees.slopes)):
            for _ in range(1 + 1000 // (1 + len(sums.fill))):
                spread = np.abs(sums.fill) + 1 / np.maximum(np.abs(sums.weight), 1 / PLAUSIBLE)
                columns.append(sums.column)
                values.append(sums.fill + spread * self.rng.standard_normal(len(spread)) ** 3)
        owner, value = np.concatenate(columns), np.concatenate(values)
        order = np.argsort(owner, kind="stable")
        parts = np.split(value[order], np.searchsorted(owner[order], np.arange(1, len(space.columns))))
        self.pools = [self._pool(j, part) for j, part in enumerate(parts[: len(space.columns)])]
        self.start = offsets([len(pool) for pool in self.pools])
        self.values = np.concatenate([np.zeros(0), *self.pools])

    def typical(self) -> np.ndarray:
        return np.array([np.sort(pool)[len(pool) // 2] for pool in self.pools])

    def _pool(self, j: int, values: np.ndarray) -> np.ndarray:
        space = self.space
        if space.highest[j] < 0:
            return np.array([np.nan])
        if space.listed[j]:
            return np.arange(space.n_levels[j], dtype=np.float64)
        values = values[np.abs(values) < PLAUSIBLE]
        values = values // space.step[j] * space.step[j] if space.step[j] else values
        values = (values if len(values) else np.array([0.0, 1.0])).clip(space.lowest[j], space.highest[j])
        ordinary = values[~np.isin(values, codes)] if (codes := space.columns[j].codes) else values
        return ordinary if len(ordinary) else np.array([np.nan])

    def rows(self, size: int) -> np.ndarray:
        """The first row has no gaps."""
        rates = np.resize(GAP_RATES, size)
        picks = self.rng.integers(np.diff(self.start), size=(size, len(self.pools)))
        rows = self.values[self.start[:-1] + picks]
        gaps = self.rng.random(rows.shape) < rates[:, None]
        rows[gaps] = np.nan
        for j, column in self.space.model.schema.special.items():
            if column.codes:
                rows[gaps[:, j], j] = self.rng.choice(self.space.gaps(j), np.count_nonzero(gaps[:, j]))
        return rows

    def inside(self, leaves: Sequence[int], but: int, size: int) -> np.ndarray:
        """Rows that follow the single-column splits on the way to both leaves, except those on key `but`."""
        rows = self.rows(size)
        for key, extent in self.space.shared(*leaves, but=but).items():
            if key < len(self.pools):
                rows[:, key] = self._within(key, rows[:, key], extent)
        return rows

    def across(self, crossings: np.ndarray, directions: np.ndarray, each: int) -> np.ndarray:
        """For each crossing on a column, `each` pairs that step from its first leaf into its second."""
        found = [np.zeros((0, 2, len(directions)))]
        for _, split, *leaves in crossings:
            if (j := self.space.key[split]) < len(directions):
                found.append(np.repeat(self.inside(leaves, j, each)[:, None], 2, axis=1))
                found[-1][:, :, j] = self.space.step_across(split, directions[j])
        return np.concatenate(found)

    def anywhere(self, directions: np.ndarray, size: int) -> np.ndarray:
        """Pairs that move one constrained column, by a long way or to one of the next values."""
        rows = self.rows(size)
        pairs = np.stack([rows, rows], axis=1)
        moved = self.rng.choice(np.flatnonzero(directions), size)
        for j in np.unique(moved):
            at, pool = np.flatnonzero(moved == j), np.unique(self.pools[j])
            first = self.rng.integers(len(pool), size=len(at))
            second = first + (len(pool) ** (self.rng.random(len(at)) ** 2)).astype(int)
            ascending = pool[np.column_stack([first, second.clip(max=len(pool) - 1)])]
            pairs[at, :, j] = ascending if directions[j] > 0 else ascending[:, ::-1]
        return pairs

    def _within(self, j: int, values: np.ndarray, extent: Extent) -> np.ndarray:
        """The nearest thing to each value that the extent allows."""
        low, high, bits, levels = extent
        every_gap = self.space.gaps(j)
        gaps = every_gap[bits >> np.arange(len(every_gap)) & 1 == 1]
        if len(gaps) and (low > min(high, PLAUSIBLE) or not levels):
            return self.rng.choice(gaps, len(values))
        stay = np.isin(values, gaps) | (np.isnan(values) & bool(bits & 1))
        if self.space.listed[j]:
            return np.where(stay, values, self.rng.choice(levels, len(values)))
        ordinary = self.rng.choice(self.pools[j], len(values))
        return np.where(stay, values, np.fmin(np.fmax(ordinary, low), high))
