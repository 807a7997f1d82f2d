"""Every input that a model can be given, and the part of it that reaches a node."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from treecore.review.box import Box
from treecore.review.flat import Flat
from treecore_py.export.wording import STEPS
from treecore_py.model.model import Model
from treecore_py.model.predictor import missing_codes
from treecore_py.model.trees import AGGREGATE, LEAF, OBLIQUE, SUBSET, THRESHOLD

Extent = tuple[float, float, int, list[int]]  # lowest and highest ordinary value, gap bits, levels


class Space:
    """Keys are numbered as in `Flat`. A derived key counts as one more column, free of the others.

    By key: ordinary values run from `lowest` to `highest` in multiples of `step` (0 for any float); there are
    `n_gaps` kinds of gap and `n_levels` levels. By node: `below` is the highest ordinary value that goes
    left, and `above` the lowest that goes right.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.trees, self.columns = model, model.trees, tuple(model.schema.columns)
        self.flat = flat = Flat(self.trees, missing_codes(model.schema))
        first_key = np.zeros(AGGREGATE + 1, np.int32)
        first_key[[OBLIQUE, AGGREGATE]] = flat.n_columns, flat.n_columns + flat.n_sums
        self.key = np.where(self.trees.kind == LEAF, -1, self.trees.feature + first_key[self.trees.kind])

        self.lowest, self.highest = np.full(flat.n_keys, -np.inf), np.full(flat.n_keys, np.inf)
        self.step = np.zeros(flat.n_keys)
        self.n_gaps, self.n_levels = np.ones((2, flat.n_keys), np.int64)
        self.n_gaps[first_key[OBLIQUE] : first_key[AGGREGATE]] = 0  # a NaN sum acts as the lowest key
        self.listed = np.zeros(flat.n_keys, bool)
        self.listed[self.key[self.trees.kind == SUBSET]] = True
        for j, column in enumerate(self.columns):
            self.n_gaps[j], self.step[j] = 1 + len(column.codes), STEPS.get(column.kind, 0)
            if column.kind in ("boolean", "ordered", "category"):
                self.lowest[j], self.highest[j] = 0, 1 if column.kind == "boolean" else len(column.levels) - 1
            if self.listed[j]:  # in a number column, one level past the sets stands for all other values
                self.n_levels[j] = len(column.levels) or self.trees.subsets.items.max(initial=0) + 2
        self.below, self.above = self._neighbours()

    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        below = self.trees.threshold.copy()
        with np.errstate(over="ignore"):
            above = np.nextafter(below, np.inf)
        if self.step.any():
            at = np.flatnonzero(
                (self.trees.kind == THRESHOLD) & (self.step[self.key] > 0) & np.isfinite(below)
            )
            step = self.step[self.key[at]]
            below[at] = below[at] // step * step
            above[at] = below[at] + step
        codes = [code for column in self.columns for code in column.codes]
        for side, sign in ((below, -1), (above, 1)) if codes else ():
            for node in np.flatnonzero(np.isin(side, codes) & (self.trees.kind == THRESHOLD)):
                step = self.step[self.key[node]]
                for code in self.columns[self.key[node]].codes[::sign]:
                    if side[node] == code and code != np.inf:
                        side[node] = code + sign * step if step else np.nextafter(code, sign * np.inf)
        return below, above

    @cached_property
    def left(self) -> np.ndarray:
        return self.trees.left()

    @cached_property
    def parent(self) -> np.ndarray:
        parent = np.full(len(self.key), -1)
        splits = np.flatnonzero(self.key >= 0)
        parent[self.left[splits]] = parent[self.left[splits] + 1] = splits
        return parent

    @cached_property
    def _box(self) -> Box:
        return Box(self)

    def path(self, node: int) -> Iterator[tuple[int, bool]]:
        """The splits above a node, each with whether the way to the node is its left."""
        while (split := int(self.parent[node])) >= 0:
            yield split, bool(self.left[split] == node)
            node = split

    def shared(self, *nodes: int, but: int = -1) -> dict[int, Extent]:
        """What each key may be, where the paths to one or two nodes limit it, leaving out the key `but`."""
        return self._box.after(turn for node in nodes for turn in self.path(node) if self.key[turn[0]] != but)

    def gaps(self, column: int) -> np.ndarray:
        """A column's values that stand outside its order, in the order of their bits."""
        return np.array([np.nan, *self.columns[column].codes])

    def step_across(self, split: int, direction: int) -> tuple[float, float]:
        """The neighbouring values either side of a split, the second moved in `direction`."""
        pair = self.below[split], self.above[split]
        return pair if direction > 0 else pair[::-1]
