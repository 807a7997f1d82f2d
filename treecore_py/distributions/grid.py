"""Levels that many distributions share, so that each becomes a short vector that can be averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from treecore_py.distributions.pieces import Pieces
from treecore_py.model.checks import check_array, require
from treecore_py.storage.registry import stored
from treecore_py.threads import map_threads, runs

Result = TypeVar("Result")

CELLS = 100
HALVINGS = 12
BLOCK_ROWS = 2048


def tapered(inner: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """The levels `inner`, then 1, with the outer cells halved down to the widths `lower` and `upper`."""
    cuts = 0.5 ** np.arange(1, HALVINGS + 1)
    below, above = inner[0] * cuts, (1 - inner[-1]) * cuts
    return np.concatenate([below[2 * below > lower][::-1], inner, 1 - above[2 * above > upper], [1.0]])


def centred(cells: int) -> np.ndarray:
    """The borders of cells whose middles are the multiples of 1 / `cells`."""
    return (np.arange(cells) + 0.5) / cells


@stored
@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of levels. With `steps`, a distribution's vector is its mean in each cell, which suits samples.

    Otherwise it is its quantiles at 0 and at `ends`, joined by straight lines, which suits histograms.
    """

    ends: np.ndarray  # strictly ascending, to 1
    steps: bool

    @classmethod
    def exact(cls, pieces: Pieces, most: int) -> Self | None:
        """The grid on which the rows lose nothing, unless it has more than `most` cells."""
        steps = pieces.read().all_steps()
        ends = pieces.read().bends(most, not steps)
        return None if ends is None else cls(ends, steps)

    @classmethod
    def fitting(cls, pieces: Pieces, cells: int = CELLS) -> Self:
        """The exact grid if it is small. Else equal cells, with tails as fine as the outermost pieces."""
        if grid := cls.exact(pieces, cells + 2 * HALVINGS):
            return grid
        first, sizes = pieces.index[:, 0], pieces.sizes
        lower, upper = pieces.level[first].min(), 1 - pieces.level[(first + sizes - 2)[sizes > 1]].max()
        steps = pieces.read().all_steps()
        return cls(tapered(centred(cells) if steps else np.arange(1, cells) / cells, lower, upper), steps)

    @property
    def width(self) -> int:
        return len(self.ends) + (not self.steps)

    @property
    def levels(self) -> np.ndarray:
        """The level at which each coordinate is the quantile of a distribution on this grid."""
        return self.ends if self.steps else np.append(0, self.ends)

    @property
    def shares(self) -> np.ndarray:
        """Each coordinate's weight in the mean."""
        widths = np.diff(self.ends, prepend=0)
        return widths if self.steps else np.convolve(widths, [0.5, 0.5])

    def vectors(self, pieces: Pieces) -> np.ndarray:
        """(rows, width), each row ascending."""
        return pieces.read().cell_means(self.ends) if self.steps else pieces.read().quantiles(self.levels)

    def map_blocks(
        self, job: Callable[[slice, np.ndarray], Result], pieces: Pieces, n_threads: int
    ) -> list[Result]:
        """`job` of each run of a few rows and their `vectors`."""
        blocks = [slice(*rows) for rows in runs(len(pieces), BLOCK_ROWS)]
        return map_threads(lambda rows: job(rows, self.vectors(pieces.take(rows))), blocks, n_threads)

    def pieces(self, vectors: np.ndarray) -> Pieces:
        return Pieces.on_levels(self.ends, vectors)

    def around(self, levels: np.ndarray) -> tuple[Self, np.ndarray]:
        """A coarser grid with the very same quantiles at `levels`, and the coordinates that it keeps."""
        cells = np.searchsorted(self.ends, np.append(levels, 1))
        kept = np.unique(cells if self.steps else np.append(cells, cells[cells > 0] - 1))
        return type(self)(self.ends[kept], self.steps), kept if self.steps else np.append(0, kept + 1)

    def isometry(self, vectors: np.ndarray) -> np.ndarray:
        """Coordinates in an orthonormal basis, so that Euclidean distances are W2 distances."""
        roots = np.sqrt(np.diff(self.ends, prepend=0))
        if self.steps:
            return vectors * roots
        rise = np.diff(vectors) * roots
        return np.hstack([vectors[:, :-1] * roots + rise / 2, rise / np.sqrt(12)])

    def check(self) -> None:
        check_array(self.ends, "a grid's levels", np.float64, None)
        rising = len(self.ends) and (np.diff(self.ends, prepend=0) > 0).all() and self.ends[-1] == 1
        require(rising and isinstance(self.steps, bool), "a grid's levels do not rise to 1")
