"""What one fit needs to split on aggregates: ready-made columns, and a search for each thread."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treecore.linked.climb import Climber
from treecore.linked.pool import Known, PoolClimber
from treecore_py.data.encoded import Encoded
from treecore_py.growth.predictors import Inputs
from treecore_py.growth.targets import Target
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.columns import all_columns
from treecore_py.linked.linkage import Linkage
from treecore_py.linked.scouting import scout
from treecore_py.linked.space import Space

CLIMBING_ROWS = 256  # in a smaller node, the pooled search would climb on noise
THOROUGH_ROWS = 4096  # up to here, a single tree can afford its whole effort in every node


class Effort(NamedTuple):
    climbs: int
    steps: int
    rows: int


class Reach(NamedTuple):
    """How the pooled search's effort follows the size of a node."""

    fewest_draws: int
    most_draws: int
    climbing_rows: int  # a smaller node does not climb
    full_rows: int  # a smaller node has fewer climbs in proportion, and fewer draws by the square of that


class Kept:
    records: Callable[[], np.ndarray]

    def rules(self) -> Aggregates:
        """The rules that nodes have kept."""
        return Aggregates.of(self.records())


class ClimbingSearch(Climber, Kept):
    """One of CARAF's three searches. A tree that stands `alone` has no others to cover its misses."""

    def __init__(self, space: Space, strategy: str, alone: bool) -> None:
        climbs, steps = math.ceil(math.sqrt(len(space.processes))), 4 if strategy == "rrhcca" else 16
        effort = (
            Effort(min(3 * climbs, len(space.processes)), 2 * steps, 512)
            if alone
            else Effort(climbs, steps, 128)
        )
        super().__init__(space.evaluator(), space.processes, space.tested, space.typical, strategy, effort)


class PoolSearch(PoolClimber, Kept):
    """The default search."""

    def __init__(self, space: Space, pool: Aggregates, known: Known, alone: bool) -> None:
        # Among very few child rows, a condition says little that splits on plain aggregates cannot.
        draws, n_rows = math.ceil(min(math.sqrt(len(pool)), 2 * space.rows_seen)), len(space.children)
        climbing_rows = max(CLIMBING_ROWS, n_rows // 32)
        if alone:
            effort = Effort(6, 32, 1024)
            reach = Reach(draws, len(pool), climbing_rows, max(1, (n_rows - THOROUGH_ROWS) // 8))
        else:
            effort = Effort(1 + (draws > 10), 6, min(climbing_rows, 1024))
            reach = Reach(draws, draws, climbing_rows, 1)
        super().__init__(space.evaluator(), pool.records, space.tested, space.typical, effort, known, reach)


class AggregateKeys:
    """Made once for a fit, and shared by its threads. `role` is "tree", "forest" or "boosting".

    Nothing but `scout` looks at the target outside a node, so out-of-bag and cross-validated scores are fair.
    """

    def __init__(
        self, linkage: Linkage, encoded: Encoded, search: str | None, role: str, n_threads: int = 1
    ) -> None:
        self.space, self.strategy, self.role = Space(linkage, encoded.linked, n_threads), search, role
        self.computed, self.values = self.space.compute(self.space.plain())
        self.pool, self.known = self.space.pool() if search is None else (Aggregates(), Known([]))

    def columns(self) -> tuple[list[np.ndarray], np.ndarray, Aggregates]:
        """The aggregates that are split on like ordinary columns: their values, directions and rules."""
        return self.values, self.computed.directions, self.computed

    def columns_for(self, other: Encoded) -> list[np.ndarray]:
        """The values of `columns` for other rows."""
        return all_columns(self.computed, self.space.linkage, other.linked, self.space.n_threads)

    def search(self) -> ClimbingSearch | PoolSearch | None:
        """A new search for one thread, or None if nodes need none."""
        if self.strategy == "simple" or self.role == "boosting":
            return None
        if self.strategy is not None:
            return ClimbingSearch(self.space, self.strategy, self.role == "tree")
        return PoolSearch(self.space, self.pool, self.known, self.role == "tree") if len(self.pool) else None

    def scout(self, inputs: Inputs, target: Target, seed: int) -> None:
        """Add the aggregates of a small forest to `columns`, for boosting, whose nodes do not search."""
        searching = copy.copy(self)
        searching.role = "forest"
        if searching.search() is not None:
            found, values = self.space.compute(scout(inputs, target, searching, seed, self.space.n_threads))
            self.computed, self.values = Aggregates.join([self.computed, found]), self.values + values
        self.pool, self.known = Aggregates(), Known([])
