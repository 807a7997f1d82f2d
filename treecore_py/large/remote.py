"""Boosting's `Share` for rows on Dask workers. The tree grows here, from the sums of their histograms."""

import math
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from treecore.boost.histograms import HistogramSplitter
from treecore.boost.remote import RemoteRows, rule_of
from treecore.codes import Codes
from treecore.nodes import Nodes
from treecore.team import Team
from treecore_py.boosting.grid import Grid
from treecore_py.boosting.losses import Loss, weighted_quantile
from treecore_py.boosting.shares import MIN_LEAF_HESSIAN, HeldOut, Place
from treecore_py.growth.binning import Binning
from treecore_py.growth.limits import Limits
from treecore_py.large.crew import Crew
from treecore_py.large.worker import Piece

GUESSED_SHARE = 0.7  # of the splits that are left: so many of the best leaves are split ahead of their turn
MOST_BYTES_AHEAD = 1 << 28  # of histograms, over all workers
Rounding = tuple[Grid, float]  # the arguments of `quantise`


class Ahead(NamedTuple):
    """What each worker found under a rounding that was guessed."""

    rounding: Rounding
    sums: Sequence[tuple[int, int, int]]
    roots: Sequence[np.ndarray]


def own_part(pieces: Sequence[Piece], by_row: np.ndarray) -> np.ndarray:
    return np.concatenate([by_row[first : first + size] for first, size, _ in pieces])


def own_rows(pieces: Sequence[Piece], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the whole table's `rows` a worker holds, and their numbers there."""
    first, size = np.array([piece[:2] for piece in pieces]).T
    piece = np.maximum(np.searchsorted(first, rows, "right") - 1, 0)
    within = rows - first[piece]
    held = np.flatnonzero((within >= 0) & (within < size[piece]))
    return held, (np.cumsum(size) - size)[piece[held]] + within[held]


class RemoteScores:
    """Stands for the scores where a loss reads a few: `scores[output, rows]`."""

    def __init__(self, crew: Crew, run: int) -> None:
        self.crew, self.run = crew, run

    def __getitem__(self, key: tuple[int, np.ndarray]) -> np.ndarray:
        output, rows = key
        places = [own_rows(pieces, rows) for pieces in self.crew.pieces]
        self.crew.tell_each(self.run, "scores", [(output, own) for _, own in places])
        scores = np.empty(len(rows))
        for (held, _), answer in zip(places, self.crew.answers(), strict=True):
            scores[held] = answer
        return scores


class RemoteShare:
    """Each round trip also splits the leaves that are likely to come next, and fetches their histograms.

    The workers' tree therefore has more nodes than ours, in another order. A wrong guess costs only time:
    both of the children that it made take their parent's value.
    """

    def __init__(
        self,
        crew: Crew,
        layout: Codes,
        runs: Iterator[int],
        loss: Loss,
        weights: np.ndarray | None,
        held_out: HeldOut | None,
    ) -> None:
        self.crew, self.layout, self.run = crew, layout, next(runs)
        self.scores: Any = RemoteScores(crew, self.run)
        self.grids: dict[int, tuple[Rounding | None, Rounding | None]] = {}  # by output: its last two
        self.ahead: Ahead | None = None
        self.fetched: dict[
            int, Sequence[np.ndarray]
        ] = {}  # each worker's histogram, by their number for the node
        arguments = []
        for pieces in crew.pieces:
            judged = None
            if held_out is not None:
                held, rows = own_rows(pieces, held_out.rows)
                judged = HeldOut(rows, held_out.weights[held])
            arguments.append((self.run, loss, None if weights is None else own_part(pieces, weights), judged))
        crew.tell_each(None, "begin", arguments)
        weakref.finalize(self, crew.tell, None, "end", self.run)

    def splitter(self, limits: Limits, groups: np.ndarray | None) -> HistogramSplitter:
        share = weakref.proxy(self)  # a cycle would keep the workers' arrays of a finished run
        rows = RemoteRows(
            self.layout, Team(), lambda node: share._part(node), lambda node: share._fetch(node)
        )
        self.limits, self.grower = limits, HistogramSplitter(rows, limits, MIN_LEAF_HESSIAN, groups)
        self.most_ahead = MOST_BYTES_AHEAD // (16 * rows.n_bins * len(self.crew.workers))
        return self.grower

    def compute(self, output: int, settings: np.ndarray) -> tuple[float, float]:
        """A grid that an output has had twice running is tried at once, which saves two round trips."""
        self.computed, self.ahead = (output, settings), None
        before, last = self.grids.get(output, (None, None))
        if last is not None and last == before:
            tops, sums, roots = zip(
                *self.crew.ask(self.run, "compute_ahead", *self.computed, *last), strict=True
            )
            self.ahead = Ahead(last, sums, roots)
        else:
            tops = tuple(self.crew.ask(self.run, "compute", *self.computed))
        totals, weights = zip(*tops, strict=True)
        return max(totals), max(weights)

    def quantise(self, grid: Grid, unit: float) -> tuple[int, int, int]:
        output, rounding = self.computed[0], (grid, unit)
        self.grids[output] = self.grids.get(output, (None, None))[1], rounding
        if self.ahead is not None and self.ahead.rounding == rounding:
            sums, self.fetched = self.ahead.sums, {0: self.ahead.roots}
        else:
            if self.ahead is not None:  # the wrong guess has overwritten the slopes
                self.crew.tell(self.run, "compute", *self.computed)
            sums, self.fetched = self.crew.ask(self.run, "quantise", grid, unit), {}
        magnitudes, weights, squares = zip(*sums, strict=True)
        return sum(magnitudes), sum(weights), sum(squares)

    def start(self, root: int, seed: int, fraction: float) -> None:
        self.crew.tell(self.run, "start", seed, fraction)
        self.root = root
        self.leaves = {root: 0}  # ours, with their numbers on the workers
        self.lefts: dict[int, int] = {}  # each split's left child, in the workers' numbers

    def _split(self, leaf: int) -> int:
        """Have the workers split a leaf, if they have not yet. Returns their number for its left child."""
        parent = self.leaves[leaf]
        if parent not in self.lefts:
            self.lefts[parent] = 2 * len(self.lefts) + 1
            self.crew.tell(self.run, "split", parent, rule_of(self.grower.nodes, leaf))
        return self.lefts[parent]

    def _part(self, parent: int) -> None:
        left, child = self._split(parent), len(self.grower.nodes) - 2
        del self.leaves[parent]
        self.leaves |= {child: left, child + 1: left + 1}

    def _guesses(self) -> list[int]:
        """Split the best leaves on the workers, and list the children whose histograms will be wanted."""
        nodes, to_come = self.grower.nodes, self.limits.max_leaf_nodes - len(self.leaves) - 1
        ready = sorted((leaf for leaf in self.leaves if nodes.gain(leaf) >= 0), key=nodes.gain, reverse=True)
        best = ready[: min(int(GUESSED_SHARE * to_come), self.most_ahead)]
        fresh = [leaf for leaf in best if self.leaves[leaf] not in self.lefts]
        return [
            self._split(leaf) + self.grower.smaller_side(leaf)
            for leaf, depth in zip(fresh, nodes.field("depth", np.array(fresh, np.intp)), strict=True)
            if depth + 1 < self.limits.max_depth
        ]

    def _fetch(self, node: int) -> Sequence[np.ndarray]:
        if len(self.leaves) == self.limits.max_leaf_nodes:  # nothing more will be split
            return ()
        wanted = self.leaves[node]
        if wanted not in self.fetched:
            asked = [wanted, *self._guesses()]
            answers = self.crew.ask(self.run, "histograms", asked)
            self.fetched.update(zip(asked, zip(*answers, strict=True), strict=True))
        return self.fetched.pop(wanted)

    def leaf_quantiles(self, leaves: np.ndarray, output: int, level: float) -> np.ndarray:
        """Only the residuals between the workers' own quantiles travel."""
        own = np.array([self.leaves[self.root + leaf] for leaf in leaves.tolist()], np.intp)
        lows, highs = np.stack(self.crew.ask(self.run, "brackets", own, output, level), axis=1)
        brackets = np.array([np.nanmin(lows, axis=0), np.nanmax(highs, axis=0)])
        found = zip(*self.crew.ask(self.run, "residuals_within", own, output, brackets), strict=True)
        return np.array([weighted_quantile(*np.hstack(parts), level) for parts in found])  # type: ignore[call-arg]

    def add(self, nodes: Nodes, values: np.ndarray, output: int) -> None:
        own = np.zeros(2 * len(self.lefts) + 1)
        own[list(self.leaves.values())] = values[list(self.leaves), 0]
        for leaf in self.lefts.keys() & self.leaves.values():
            own[self.lefts[leaf] : self.lefts[leaf] + 2] = own[leaf]
        self.crew.tell(self.run, "add", own, output)

    def total_error(self, loss: Loss) -> float:
        return math.fsum(term for terms in self.crew.ask(self.run, "error_terms", loss) for term in terms)


@contextmanager
def on_workers(
    binning: Binning, tables: Sequence[Any], directions: np.ndarray, y: np.ndarray
) -> Iterator[Place]:
    """Bin the rows of `tables` on the workers that hold them, and give the `Place` for runs on them."""
    crew = Crew(tables[0].source, tables)
    try:
        threads = crew.client.nthreads()
        homes = zip(crew.workers, crew.pieces, strict=True)
        loads = [
            (binning, directions, own, own_part(own, y), threads.get(worker, 1)) for worker, own in homes
        ]
        crew.tell_each(None, "load", loads)
        crew.answers()
        yield partial(RemoteShare, crew, binning.encode([], 0, directions, 1), count())
    finally:
        crew.dismiss()
