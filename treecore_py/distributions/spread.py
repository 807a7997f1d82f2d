"""Splits on plain numbers that see spread as well as mean."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from treecore_py.growth.forest import Bags, grow_forest
from treecore_py.growth.grower import Grower, Grown
from treecore_py.growth.limits import Limits
from treecore_py.growth.targets import Numbers, RowStatistics, unit_of
from treecore_py.model.trees import Trees

PILOT_TREES = 4
PILOT_LEAF = 5
SPREAD_WEIGHT = 0.5  # one residual is a noisy view of the spread; more weight raises the pinball loss


class Flanks:
    """`target` is each number moved up, and down, by a share of its distance from a pilot forest's mean.

    The two outputs follow a high and a low quantile, and their gains add up to those on mean and spread.
    Each tree is grown on one of them, which is twice as fast as on both.
    """

    def __init__(
        self, y: np.ndarray, make_grower: Callable[[int], Grower], seed: int, n_threads: int
    ) -> None:
        self.make_grower, self.binned = make_grower, make_grower(n_threads)
        spread = SPREAD_WEIGHT * np.abs(y - _pilot_means(self.binned, seed, n_threads))
        self.target = Numbers(
            np.column_stack([y + spread, y - spread]), "squared_error", self.binned.target.weights
        )

    def __getstate__(self) -> dict[str, Any]:
        """A worker in another process bins the table for itself."""
        return vars(self) | {"binned": None}

    def grower(self, output: int, n_threads: int) -> Grower:
        grower, response = copy(self.binned or self.make_grower(n_threads)), self.target.y[:, output]
        grower.target = copy(self.target)
        grower.target.statistics = RowStatistics("squared_error", response=response / unit_of(self.target.y))
        return grower


def _pilot_means(grower: Grower, seed: int, n_threads: int) -> np.ndarray:
    """The trees' samples are too small for a row to move its own mean much."""
    inputs, pilot = grower.predictors.inputs, copy(grower)
    pilot.limits = Limits(min_samples_leaf=PILOT_LEAF, max_features=grower.limits.max_features)
    bags = Bags(seed ^ 1, inputs.table.n_rows, inputs.table.n_rows // 4 + 1)
    trees = Trees.join(grow_forest(pilot, bags, range(PILOT_TREES), Grown.finish, n_threads, False))
    return inputs.model(trees, divisor=float(PILOT_TREES)).predictor.raw(inputs.table, n_threads)[:, 0]
