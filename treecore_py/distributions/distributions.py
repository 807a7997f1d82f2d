"""One distribution per row, and exact distances between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from treecore_py.distributions import reading
from treecore_py.distributions.leaves import LeafStore
from treecore_py.distributions.pieces import Pieces
from treecore_py.storage.registry import stored

SHOWN_ROWS = 10


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Distributions:
    """One distribution of numbers per row: a sample, a histogram or an interval.

    Build it with one of the `from_` methods. It never changes, and can be indexed by rows like an array.

    >>> import treecore_py as tc
    >>> y = tc.Distributions.from_samples([[4, 1, 2, 9], [5, 7]])
    >>> y
    Distributions of 2 rows
    row  min  25%  50%  75%  max  mean
      0    1    1    2    4    9     4
      1    5    5    5    7    7     6
    >>> y[1:].mean()
    array([6.])
    """

    _pieces: Pieces

    def __post_init__(self) -> None:
        if not isinstance(self._pieces, Pieces):
            raise TypeError("use Distributions.from_samples, from_histograms, from_intervals or from_frame")

    @classmethod
    def from_samples(cls, arrays: Any, weights: Any = None) -> Self:
        """From a sequence of samples of any sizes, or a matrix. `weights` has one for each value.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[0, 10], [3]], weights=[[3, 1], [1]]).mean()
        array([2.5, 3. ])
        """
        return cls(reading.of_samples(arrays, weights))

    @classmethod
    def from_histograms(cls, edges: Any, weights: Any) -> Self:
        """From each row's counts or shares, spread evenly in each bin. `edges` are shared, or given by row.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_histograms([0, 10, 30], [[1, 1], [0, 5]]).quantile(0.75)
        array([20., 25.])
        """
        return cls(reading.of_histograms(edges, weights))

    @classmethod
    def from_intervals(cls, low: Any, high: Any) -> Self:
        """From intervals, each read as a uniform distribution.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_intervals([0, 2], [4, 2]).mean()
        array([2., 2.])
        """
        return cls(reading.of_intervals(low, high))

    @classmethod
    def from_frame(
        cls, frame: Any, key: str | list[str], value: Any, *, order: Any, weight: str | None = None
    ) -> Self:
        """From a long pandas, polars or Arrow table, whose lines are grouped by one or more `key` columns.

        `value` names the column of values, or the pair of columns that hold each bin's edges. `order` gives
        the rows of the result: a sequence of keys, or the table of predictors if it has the key columns.

        >>> import pandas as pd, treecore_py as tc
        >>> trips = pd.DataFrame({"route": ["a", "b", "a"], "delay": [1, 30, 5]})
        >>> tc.Distributions.from_frame(trips, "route", "delay", order=["b", "a"]).mean()
        array([30.,  3.])
        """
        return cls(reading.of_frame(frame, key, value, weight, order))

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, as a tuple."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]
        chosen = None if isinstance(rows, tuple) else self._pieces.index[rows]
        if chosen is None or chosen.ndim > 2:
            raise IndexError("Distributions take one index: a position, a slice, positions or a mask")
        return type(self)(replace(self._pieces, index=np.array(chosen, ndmin=2)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise TypeError(
            "Distributions are not an array of numbers: take their quantile() or mean(), "
            "or fit them with DistributionTree or DistributionForest"
        )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """`np.concatenate` joins rows, as `cross_val_predict` needs."""
        if function is not np.concatenate or not all(isinstance(part, Distributions) for part in args[0]):
            return NotImplemented
        return type(self)(Pieces.join([part._pieces for part in args[0]]))

    def __repr__(self) -> str:
        half, n_rows = SHOWN_ROWS // 2, len(self)
        rows = np.arange(n_rows) if n_rows <= SHOWN_ROWS else np.r_[:half, n_rows - half : n_rows]
        figures = np.column_stack([self[rows].quantile([0, 0.25, 0.5, 0.75, 1]), self[rows].mean()])
        cells = [["row", "min", "25%", "50%", "75%", "max", "mean"]]
        cells += [[str(row), *(f"{x:.5g}" for x in line)] for row, line in zip(rows, figures, strict=True)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in cells]
        if n_rows > SHOWN_ROWS:
            lines.insert(half + 1, "...")
        return "\n".join([f"Distributions of {n_rows:,} row{'s' * (n_rows != 1)}", *lines])

    def quantile(self, levels: Any) -> np.ndarray:
        """The least value whose `cdf` reaches each level: (rows, levels), or (rows,) for one number.

        Level 0 gives the smallest value. A sample's quantile is one of its values, with no interpolation.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[1, 2, 3, 4]]).quantile([0, 0.5, 0.6, 1])
        array([[1., 2., 3., 4.]])
        """
        levels = checked_levels(levels)
        return self._quantiles(levels.ravel()).reshape(len(self), *levels.shape)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._pieces.read().quantiles(levels)

    def cdf(self, values: Any) -> np.ndarray:
        """The probability of each value or less: (rows, values), or (rows,) for one number.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_intervals([0], [8]).cdf([2, 9])
        array([[0.25, 1.  ]])
        """
        values = reading.numbers(values, "values")
        if np.isnan(values).any():
            raise ValueError("values must not be missing")
        return self._pieces.read().probabilities(values.ravel()).reshape(len(self), *values.shape)

    def exceedance(self, values: Any) -> np.ndarray:
        """The probability of more than each value, shaped like `cdf`.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[5, 15, 20, 90]]).exceedance(15)
        array([0.5])
        """
        return 1 - self.cdf(values)

    def histogram(self, edges: Any) -> np.ndarray:
        """(rows, bins): each bin's probability. As in NumPy, only the last bin holds its upper edge.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[0, 1, 2, 7]]).histogram([0, 1, 2])
        array([[0.25, 0.5 ]])
        """
        edges = reading.numbers(edges, "edges")
        if edges.ndim != 1 or len(edges) < 2 or not (edges[:-1] < edges[1:]).all():
            raise ValueError("edges must be two or more numbers in rising order")
        return np.diff(self.cdf(np.append(np.nextafter(edges[:-1], -np.inf), edges[-1])))

    def mean(self) -> np.ndarray:
        """Each row's mean.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[1, 2, 6]]).mean()
        array([3.])
        """
        return self._pieces.read().means()

    def std(self) -> np.ndarray:
        """Each row's standard deviation, with no correction for the size of a sample.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[1, 5]]).std()
        array([2.])
        """
        return np.sqrt(self._pieces.read().variances())

    def crps(self, outcomes: Any) -> np.ndarray:
        """Each row's continuous ranked probability score as a forecast of its outcome. Lower is better.

        >>> import treecore_py as tc
        >>> tc.Distributions.from_samples([[0, 4], [3]]).crps([0, 5])
        array([1., 2.])
        """
        outcomes = reading.numbers(outcomes, "outcomes")
        if outcomes.shape != self.shape:
            raise ValueError(f"there are {len(self)} rows, but the outcomes have shape {outcomes.shape}")
        for row in np.flatnonzero(~np.isfinite(outcomes))[:1]:
            raise ValueError(f"the outcome of row {row} is {outcomes[row]}")
        return self._pieces.read().crps(outcomes.ravel())


class Deferred(Distributions):
    """Predictions that are built on first use, unless that is `quantile`, which needs little of them.

    A second question builds them in any case, so that many questions do not each pay for the neighbours.
    """

    _store: LeafStore
    _leaves: np.ndarray
    _n_threads: int
    _asked = False

    @classmethod
    def of(cls, store: LeafStore, leaves: np.ndarray, n_threads: int) -> Self:
        self = object.__new__(cls)
        self._store, self._leaves, self._n_threads = store, leaves, n_threads
        return self

    @cached_property
    def _pieces(self) -> Pieces:  # type: ignore[override]
        return self._store.predict(self._leaves, self._n_threads)

    def __len__(self) -> int:
        return len(self._pieces if "_pieces" in vars(self) else self._leaves)

    def __reduce__(self) -> tuple[Any, ...]:
        return Distributions, (self._pieces,)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        if self._asked or "_pieces" in vars(self):
            return super()._quantiles(levels)
        self._asked = True
        return self._store.quantiles(self._leaves, levels, self._n_threads)


def checked_levels(levels: Any) -> np.ndarray:
    levels = reading.numbers(levels, "levels")
    for level in levels[~((levels >= 0) & (levels <= 1))][:1]:
        raise ValueError(f"levels must be between 0 and 1, not {level}")
    return levels


def wasserstein(a: Distributions, b: Distributions, p: int = 2) -> np.ndarray:
    """The exact distance between each row of `a` and that row of `b`. Either may be one row, used for all.

    `p=2` is the Mallows distance, and `p=1` the earth mover's distance.

    >>> import treecore_py as tc
    >>> a = tc.Distributions.from_samples([[0, 0], [1, 3]])
    >>> tc.wasserstein(a, tc.Distributions.from_samples([[1, 7]]), p=1)
    array([4., 2.])
    """
    if not (isinstance(a, Distributions) and isinstance(b, Distributions)):
        raise TypeError(f"wasserstein takes two Distributions, not {type(a).__name__} and {type(b).__name__}")
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, not {p!r}")
    if len(a) != len(b):
        if 1 not in (len(a), len(b)):
            raise ValueError(f"the two Distributions have {len(a)} and {len(b)} rows")
        a, b = (a, b) if len(b) == 1 else (b, a)
        b = b[np.zeros(len(a), np.int64)]
    return a._pieces.read().distances(b._pieces.read(), p == 2)
