"""Which way each key moves when a constrained column moves its way, worked out from the rules themselves."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from treecore_py.data.constraints import read_directions
from treecore_py.data.schema import Schema
from treecore_py.linked.view import Aggregate, Condition
from treecore_py.model.model import Model
from treecore_py.model.trees import OBLIQUE, Sums
from treecore_py.review.proof.space import Space
from treecore_py.review.reading import linked_columns, links_of

EITHER = 2  # a key that moves with the constrained columns, but in no one direction
RISING_FUNCTIONS = ("sum", "mean", "min", "max", "q25", "median", "q75")
COUNTS = ("count", "share")


@dataclass(frozen=True)
class Claim:
    """The directions to verify: one for each main column, and the non-zero ones by (table, column)."""

    main: np.ndarray
    linked: dict[tuple[str, str], int]


def read_claim(model: Model, constraints: Any) -> Claim:
    links, schema = links_of(model), model.schema
    owners = [(link.name, column.name) for link in links for column in link.columns]
    if constraints is None:
        directions = np.concatenate([model.directions, *(link.directions for link in links)])
    else:
        if links and hasattr(constraints, "keys"):
            schema = Schema((*schema.columns, *linked_columns(model)), schema.named)
        directions = read_directions(schema, constraints)
    width = len(model.directions)
    linked = {owner: int(d) for owner, d in zip(owners, directions[width:], strict=False) if d}
    return Claim(directions[:width], linked)


def key_directions(space: Space, claim: Claim) -> np.ndarray:
    """-1, 0, +1 or EITHER for each key."""
    trees = space.trees
    main = np.where((claim.main != 0) & space.listed[: len(claim.main)], EITHER, claim.main)
    sums = sum_directions(trees.sums, claim.main)
    sums[trees.feature[(trees.kind == OBLIQUE) & (trees.gaps & 1 == 0)]] = EITHER  # NaN is not lowest there
    aggregates = np.zeros(len(trees.aggregates or ()), np.int8)
    for i in range(len(aggregates) if claim.linked else 0):
        aggregates[i] = aggregate_direction(trees.aggregates.view(i, space.model.linkage), claim)
    return np.concatenate([main, sums, aggregates]).astype(np.int8)


def sum_directions(sums: Sums, directions: np.ndarray) -> np.ndarray:
    owner = np.repeat(np.arange(len(sums)), np.diff(sums.start))
    moves = np.sign(sums.weight) * directions[sums.column]
    # 0 * inf is NaN, so a constrained term of weight 0 moves its sum too.
    odd = (directions[sums.column] != 0) & ((sums.weight == 0) | ~np.isfinite(sums.weight))
    rises, falls = (np.bincount(owner[(moves == s) | odd], minlength=len(sums)) > 0 for s in (1, -1))
    return np.where(rises & falls, EITHER, rises.astype(np.int8) - falls)


def aggregate_direction(aggregate: Aggregate, claim: Claim) -> int:
    """A direction also promises that the constrained columns cannot make the aggregate missing."""
    moves = 0
    for step in reversed(aggregate.steps()):
        if step.column is not None:
            moves = claim.linked.get((step.link.name, step.column.name), 0)
        if moves and step.function not in RISING_FUNCTIONS:
            return EITHER
        selects = _agreed(
            _passing(test, claim.linked.get((step.link.name, test.column.name), 0))
            for test in step.conditions
        )
        if selects and step.function not in COUNTS:
            return EITHER
        moves = _agreed([moves, selects])
    return moves


def _passing(test: Condition, direction: int) -> int:
    """Whether a row starts (+1) or stops (-1) passing a test as its value moves in `direction`."""
    if direction == 0 or test.gap is not None:
        return 0
    if test.levels is not None:
        steps = np.diff(np.isin(np.arange(len(test.column.levels)), test.levels).astype(int))
        return _agreed(steps * direction)
    return _agreed([direction * (test.low > -np.inf), -direction * (test.high < np.inf)])


def _agreed(directions: Iterable[int]) -> int:
    found = set(directions) - {0}
    return EITHER if len(found) > 1 else int(sum(found))
