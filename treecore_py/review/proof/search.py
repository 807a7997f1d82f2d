"""The exact search of a whole ensemble for a fall across one threshold, as a mixed-integer programme.

Only the trees that split at the threshold can change there. In each, a unit of flow goes down the path that a
row takes; at the threshold it forks into the row before the step and the row after. One binary variable for
each class of values of each other column steers the flow, and the objective is the change in the score.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from treecore_py.model.trees import LEAF
from treecore_py.review.proof.samples import PLAUSIBLE
from treecore_py.review.proof.space import Space

BOTH, BEFORE, AFTER = 0, -1, 1  # also the sign of a leaf's value in the change
MARGIN = 1e-5  # of the largest leaf: above the solver's tolerances, so that no fall hides within them
INFEASIBLE = 2  # a status of `milp`
MOST_CELLS = 2_000_000
TOO_LARGE = "the trees are out of order in too many places to search exactly"


class Undecided(Exception):
    """The search cannot go on, for the reason given."""


class Programme:
    """`crossings` are all of those for one output at one threshold of one column."""

    def __init__(
        self, space: Space, crossings: np.ndarray, direction: int, check_time: Callable[[], None]
    ) -> None:
        self.check_time = check_time
        self.space, self.output, split = space, crossings[0, 0], crossings[0, 1]
        self.column = int(space.key[split])
        self.step = space.step_across(split, direction)
        self.costs: list[float] = []
        self.cells: list[tuple[int, int, float]] = []
        self.limits: list[tuple[float, float]] = []
        # By column: its splits, each with the flows to its left and to its right.
        self.forks: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self.leaf_flows: dict[int, int] = {}
        self.terms: dict[int, list[float]] = defaultdict(list)  # by flow: its exact part of the change

        splits = np.flatnonzero((space.key == self.column) & (space.below == space.below[split]))
        owners = np.searchsorted(space.trees.start, splits, "right") - 1
        above = {*splits.tolist()} | {node for s in splits.tolist() for node, _ in space.path(s)}
        for tree in np.unique(owners):
            if 0 <= self.output - space.trees.output[tree] < space.flat.width:
                self._add_tree(tree, above)
        self.n_flows = len(self.costs)
        self.choices = {column: self._add_column(column, forks) for column, forks in self.forks.items()}
        self._require_one(crossings)

    def solve(self, row: np.ndarray, seconds: float) -> tuple[np.ndarray, float] | None:
        """A pair not given before whose change is near 0 or below, and that change; or None.

        Columns that do not matter take their values from `row`. Raises Undecided if the solver gives up.
        """
        costs = np.array(self.costs) / (np.abs(self.costs).max() or 1)
        at, variable, factor = zip(*self.cells, strict=True)
        matrix = coo_array((factor, (at, variable)), (len(self.limits), len(costs)))
        whole = np.zeros(len(costs))
        for first, values in self.choices.values():
            whole[first : first + len(values)] = 1
        result = milp(
            costs,
            integrality=whole,
            bounds=Bounds(0, 1),
            constraints=[LinearConstraint(matrix, *zip(*self.limits, strict=True)), (costs, -np.inf, MARGIN)],
            options={"time_limit": max(seconds, 0), "mip_rel_gap": 0.5},
        )
        if result.status == INFEASIBLE:
            return None
        if result.x is None:
            self.check_time()
            raise Undecided(f"the solver stopped: {result.message}")
        pair = np.stack([row, row])
        for column, (first, values) in self.choices.items():
            pair[:, column] = values[result.x[first : first + len(values)].argmax()]
        pair[:, self.column] = self.step
        taken = np.flatnonzero(result.x[: self.n_flows] > 0.5).tolist()
        self._limit(((flow, 1) for flow in taken), -np.inf, len(taken) - 1)
        return pair, math.fsum(term for flow in taken for term in self.terms[flow])

    def _variables(self, count: int) -> int:
        self.costs += [0.0] * count
        return len(self.costs) - count

    def _limit(self, terms: Iterable[tuple[int, float]], low: float, high: float) -> None:
        self.check_time()
        if len(self.cells) > MOST_CELLS:
            raise Undecided(TOO_LARGE)
        self.cells += [(len(self.limits), variable, factor) for variable, factor in terms]
        self.limits.append((low, high))

    def _add_tree(self, tree: int, above: set[int]) -> None:
        space, trees = self.space, self.space.trees
        root = self._variables(1)
        self._limit([(root, 1)], 1, 1)
        due = [(int(trees.start[tree]), root, BOTH)]
        while due:
            node, flow, side = due.pop()
            left = int(space.left[node])
            if side == BOTH and node not in above:
                continue
            if trees.kind[node] == LEAF:
                self.terms[flow].append(
                    side * trees.values[trees.feature[node], self.output - trees.output[tree]]
                )
                self.costs[flow] += self.terms[flow][-1]
                self.leaf_flows[node] = flow
            elif space.key[node] == self.column:
                before, after = (left + int(value > space.below[node]) for value in self.step)
                if side == BOTH and before != after:
                    due += [(before, flow, BEFORE), (after, flow, AFTER)]
                else:
                    due.append((after if side == AFTER else before, flow, side))
            else:
                first = self._variables(2)
                self._limit([(first, 1), (first + 1, 1), (flow, -1)], 0, 0)
                self.forks[int(space.key[node])].append((node, first, first + 1))
                due += [(left, first, side), (left + 1, first + 1, side)]

    def _add_column(self, column: int, forks: list[tuple[int, int, int]]) -> tuple[int, np.ndarray]:
        """Returns the first of the column's binary variables, and a value for each."""
        space, nodes = self.space, np.array([node for node, _, _ in forks])
        if space.listed[column]:
            values = np.arange(space.n_levels[column], dtype=np.float64)
        else:
            values = np.union1d(space.below[nodes], space.above[nodes])
            values = values.clip(space.lowest[column], space.highest[column])
        odd = np.abs(values) >= PLAUSIBLE
        values = np.concatenate([values[~odd], space.gaps(column), values[odd]])
        if len(nodes) * len(values) > 16 * MOST_CELLS:
            raise Undecided(TOO_LARGE)
        sides, kept = np.unique(space.flat.sends_left(nodes, values), axis=1, return_index=True)
        first = self._variables(len(kept))
        self._limit(((first + i, 1) for i in range(len(kept))), 1, 1)
        rules: dict[bytes, int] = {}  # the variable that says "left" for all splits with these sides
        for goes_left, (_, left, right) in zip(sides, forks, strict=True):
            if (rule := rules.get(goes_left.tobytes())) is None:
                rule = rules[goes_left.tobytes()] = self._variables(1)
                self._limit([(rule, -1), *((first + i, 1) for i in np.flatnonzero(goes_left).tolist())], 0, 0)
            self._limit([(left, 1), (rule, -1)], -np.inf, 0)
            self._limit([(right, 1), (rule, 1)], -np.inf, 1)
        return first, values[kept]

    def _require_one(self, crossings: np.ndarray) -> None:
        """The sum can fall only where one of its trees does. Without this, most rows tie at no change."""
        first = self._variables(len(crossings))
        self._limit(((first + i, 1) for i in range(len(crossings))), 1, np.inf)
        through = defaultdict(list)
        for i, leaves in enumerate(crossings[:, 2:].tolist()):
            for leaf in leaves:
                through[leaf].append((first + i, 1))
        for leaf, terms in through.items():
            self._limit([*terms, (self.leaf_flows[leaf], -1)], -np.inf, 0)
