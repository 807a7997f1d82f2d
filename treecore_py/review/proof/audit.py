"""One verification: prove each tree monotone, or else look for a pair of rows that shows the model is not."""

import time
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from treecore.review.crossings import Crossings
from treecore_py.model.model import Model
from treecore_py.model.trees import OBLIQUE
from treecore_py.review.proof.directions import EITHER, Claim, key_directions, sum_directions
from treecore_py.review.proof.linear import border_can_fall, pair_between
from treecore_py.review.proof.samples import Sampler
from treecore_py.review.proof.scores import link_doubt
from treecore_py.review.proof.search import TOO_LARGE, Programme, Undecided
from treecore_py.review.proof.space import Space
from treecore_py.review.reading import with_one_share
from treecore_py.threads import check_stop, map_threads, runs

FIRST_CROSSINGS = 32  # enough to show up a model that is plainly not monotone
MOST_CROSSINGS = 200_000  # for each run of trees
NODES_PER_RUN = 50_000
SAMPLED_CROSSINGS = 256
ROWS_PER_CROSSING = 16
SAMPLED_CELLS = 1 << 18
SAMPLING_ROUNDS = 8


class Audit:
    """`suspects` yields pairs of rows until it has tried everything. If none of them falls, the model is
    monotone unless `doubt` then says why it might not be.
    """

    def __init__(self, model: Model, claim: Claim, seconds: float, n_threads: int) -> None:
        self.deadline = time.monotonic() + seconds
        self.space = Space(with_one_share(model))
        self.claim, self.n_threads = claim, n_threads
        self.directions = key_directions(self.space, claim)
        self.tree_by_tree = True
        self.doubt = self._first_doubt()

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.space)

    def suspects(self) -> Iterator[np.ndarray]:
        """Raises TimeoutError when the time is up."""
        crossings = self._crossings(FIRST_CROSSINGS)
        if len(crossings):
            yield from self._near(crossings)
            crossings = self._without_sound_borders(self._crossings(MOST_CROSSINGS))
        if not len(crossings) and not self.doubt:
            return
        self.tree_by_tree = False
        yield from self._near(self.sampler.rng.permutation(crossings)[:SAMPLED_CROSSINGS])
        trees = self.space.trees
        if len(trees.sums) or trees.aggregates or trees.slopes:
            self.doubt = self.doubt or "the exact search does not cover sums, aggregates or linear leaves"
        if not self.doubt:
            yield from self._exactly(crossings)
        size = 1 + SAMPLED_CELLS // max(len(self.claim.main), 256 if trees.aggregates else 1)
        for _ in range(SAMPLING_ROUNDS if self.doubt else 0):
            self.check_time()
            if self.claim.main.any():
                yield self.sampler.anywhere(self.claim.main, size)
            if self.claim.linked:  # equal rows, whose children will differ
                yield np.repeat(self.sampler.rows(size)[:, None], 2, axis=1)

    def check_time(self) -> None:
        if self.expired():
            raise TimeoutError

    def expired(self) -> bool:
        check_stop()
        return time.monotonic() >= self.deadline

    def _first_doubt(self) -> str | None:
        space, trees = self.space, self.space.trees
        used = self.directions[space.key[space.key >= 0]]
        slopes = np.zeros(0) if trees.slopes is None else sum_directions(trees.slopes, self.claim.main)
        if not used.any() and not slopes.any():
            return None
        if (used == EITHER).any():
            return "a split's key does not move one way with the constrained columns"
        if np.isin(slopes, (-1, EITHER)).any():
            return "a linear leaf slopes against a constraint"
        if not np.isfinite(trees.values).all():
            return "a leaf's value is not finite"
        return link_doubt(space.model)

    def _crossings(self, most: int) -> np.ndarray:
        """Rows of (output, split, lower leaf, upper leaf): up to `most` from each run of trees."""
        trees = self.space.trees
        lows = highs = trees.values
        if trees.slopes is not None:
            sloped = np.diff(trees.slopes.start)[:, None] > 0
            lows, highs = np.where(sloped, -np.inf, lows), np.where(sloped, np.inf, highs)
        directions = np.where(self.directions == EITHER, 0, self.directions)

        def search(run: tuple[int, int]) -> np.ndarray:
            crossings, found, wanted = Crossings(self.space, directions, lows, highs, self.expired), [], most
            for tree in range(*run):
                found.append(crossings.find(tree, wanted))
                wanted -= len(found[-1])
                self.check_time()
                if not wanted:
                    break
            if not wanted and most == MOST_CROSSINGS:
                self.doubt = self.doubt or TOO_LARGE
            return np.concatenate(found)

        per_run = 1 + len(trees) * max(NODES_PER_RUN, len(trees.kind) // 16) // (1 + len(trees.kind))
        found = map_threads(search, runs(len(trees), per_run), self.n_threads)
        return np.concatenate([np.zeros((0, 4), np.int64), *found])

    def _without_sound_borders(self, crossings: np.ndarray) -> np.ndarray:
        space, slopes = self.space, self.space.trees.slopes
        if slopes is None:
            return crossings
        kept = []
        for crossing in crossings:
            self.check_time()
            kept.append(border_can_fall(space, slopes, crossing, self.directions[space.key[crossing[1]]]))
        return crossings[np.array(kept, bool)]

    def _near(self, crossings: np.ndarray) -> Iterator[np.ndarray]:
        """Pairs that make the step from one leaf of a crossing to the other."""
        space, main = self.space, self.claim.main
        yield self.sampler.across(crossings, main, ROWS_PER_CROSSING)
        for _, split, *leaves in crossings if len(space.trees.sums) else ():
            self.check_time()
            moved = [space.key[split]]
            if space.trees.kind[split] == OBLIQUE:
                moved = space.trees.sums.take(space.trees.feature[[split]]).column.tolist()
            rows = self.sampler.inside(leaves, space.key[split], ROWS_PER_CROSSING)[[0, -1]]
            moves = [(j, main[j], row) for j in moved if j < len(main) and main[j] for row in rows]
            pairs = [pair for move in moves if (pair := pair_between(space, leaves, *move)) is not None]
            yield np.reshape(pairs, (len(pairs), 2, len(main)))

    def _exactly(self, crossings: np.ndarray) -> Iterator[np.ndarray]:
        space = self.space
        steps = np.column_stack([crossings[:, 0], space.key[crossings[:, 1]], space.below[crossings[:, 1]]])
        _, group, sizes = np.unique(steps, axis=0, return_inverse=True, return_counts=True)
        row = self.sampler.rows(1)[0]
        for part in np.split(crossings[np.argsort(group.ravel(), kind="stable")], np.cumsum(sizes)[:-1]):
            try:
                programme = Programme(space, part, self.directions[space.key[part[0, 1]]], self.check_time)
                while found := programme.solve(row, self.deadline - time.monotonic()):
                    pair, change = found
                    yield pair[None]
                    if change < 0:
                        raise Undecided("a raw score falls, though the prediction does not show it there")
            except Undecided as reason:
                self.doubt = str(reason)
