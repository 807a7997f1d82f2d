"""Where a model is linear in its columns: in the leaves, or in oblique splits."""

import numpy as np
from scipy.optimize import linprog

from treecore_py.model.trees import OBLIQUE, Sums
from treecore_py.review.proof.space import Space


def _terms(sums: Sums, i: int) -> dict[int, tuple[float, float]]:
    """By column: the weight, and what a gap adds."""
    at = slice(sums.start[i], sums.start[i + 1])
    terms: dict[int, tuple[float, float]] = {}
    for column, weight, fill in zip(sums.column[at].tolist(), sums.weight[at], sums.fill[at], strict=True):
        so_far = terms.get(column, (0.0, 0.0))
        terms[column] = so_far[0] + weight, so_far[1] + weight * fill
    return terms


def border_can_fall(space: Space, slopes: Sums, crossing: np.ndarray, direction: int) -> bool:
    """Whether the first of two linear leaves is above the second anywhere on their border."""
    _, split, *leaves = crossing
    rows, key = space.trees.feature[leaves], int(space.key[split])
    if key >= len(space.columns):
        return True
    lower, upper = (_terms(slopes, row) for row in rows)
    extents = space.shared(*leaves, but=key)
    fall = space.trees.values[rows[0], 0] - space.trees.values[rows[1], 0]
    for j in lower.keys() | upper.keys():
        (weight, if_gap), (other, other_if_gap) = lower.get(j, (0, 0)), upper.get(j, (0, 0))
        if j == key:
            before, after = space.step_across(split, direction)
            fall += weight * before - other * after
            continue
        low, high, gaps, _ = extents.get(j, (space.lowest[j], space.highest[j], 1, []))
        ends = [(weight - other) * end if weight != other else 0 for end in (low, high) if low <= high]
        fall += max([*ends, *([if_gap - other_if_gap] if gaps else [])])
    return not fall <= 0


def pair_between(
    space: Space, leaves: list[int], column: int, direction: int, row: np.ndarray
) -> np.ndarray | None:
    """Two rows, one in each leaf, that differ by a move of `column`; None if the programme finds none.

    `row` fits the single-column splits of both paths. Its gaps stay, and its other values in sums are solved
    for, as far inside the oblique splits as they can be.
    """
    trees, after = space.trees, len(row)  # one more variable holds the moved value
    sides, bounds = [], []
    for leaf, moved in zip(leaves, (column, after), strict=True):
        for split, left in space.path(leaf):
            if trees.kind[split] == OBLIQUE:
                side, bound = np.zeros(after + 1), trees.threshold[split]
                for j, (weight, if_gap) in _terms(trees.sums, trees.feature[split]).items():
                    if j != column and (np.isnan(row[j]) or row[j] in space.columns[j].codes):
                        bound -= if_gap
                    else:
                        side[moved if j == column else j] = weight
                sides.append(side if left else -side)
                bounds.append(bound if left else -bound)
    matrix = np.reshape(sides, (-1, after + 1))
    scale = np.abs(matrix).max(axis=0, initial=0)
    scale[[column, after]] = scale[[column, after]].max() or 1
    free = np.flatnonzero(scale)
    extents = space.shared(*leaves, but=column)
    for leaf, moved in zip(leaves, (column, after), strict=True):
        extents[moved] = space.shared(leaf).get(column, (space.lowest[column], space.highest[column], 0, []))
    limits = np.array(
        [extents[j][:2] if j in extents else (space.lowest[j], space.highest[j]) for j in free.tolist()]
    )
    if not np.isfinite(bounds).all() or (limits[:, 0] > limits[:, 1]).any():
        return None

    # Variables are scaled so that their largest weight is 1. The last is the distance from every split.
    order = direction * ((free == column).astype(float) - (free == after))
    result = linprog(
        -np.eye(len(free) + 1)[-1],
        np.column_stack([np.vstack([matrix[:, free] / scale[free], order]), np.ones(len(matrix) + 1)]),
        [*bounds, 0],
        bounds=[*(limits * scale[free, None]), (0, 1)],
    )
    if result.x is None:
        return None
    values = np.append(row, 0)
    values[free] = (result.x[:-1] / scale[free]).clip(*limits.T)
    pair = np.stack([values[:-1], values[:-1]])
    pair[1, column] = values[after]
    return pair
