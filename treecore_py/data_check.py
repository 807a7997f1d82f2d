"""How monotone a table is, before any model is fitted to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from treecore_py.data.constraints import read_directions
from treecore_py.data.schema import Schema
from treecore_py.data.tables import read_table
from treecore_py.data.targets import read_classes, read_numbers
from treecore_py.growth.targets import dense_ranks
from treecore_py.review.dominance import Ranked, compare, stored_columns, unit_ranks
from treecore_py.threads import count_threads

LEAST_SAMPLE = 100
CLEAR_DIRECTION = 3.0  # standard errors
SHOWN_ROWS, SHOWN_COLUMNS = 5, 30


@dataclass(frozen=True, eq=False, repr=False)
class DataCheck:
    """What `check_monotone_data` found. Print it for a summary.

    Attributes
    ----------
    comparable, clashing : float
        Shares of all pairs of rows.
    comparable_error, clashing_error : float
        Their standard errors from sampling; 0 if every pair was counted.
    n_compared : int
        The number of rows that each row was compared with.
    clashes : ndarray of shape (rows,)
        The number of rows that each row clashes with, scaled up from the sample if there was one.
    stated, apparent : dict
        By ordered column: the direction that was checked, and the one that the data suggests (0 if unclear).
    correlations : dict
        By ordered column: Spearman's correlation with the target, over the rows that have a value.

    Examples
    --------
    >>> import treecore_py as tc
    >>> tc.check_monotone_data([[1], [2], [3]], [0, 1, 2]).clashing
    0.0
    """

    comparable: float
    clashing: float
    comparable_error: float
    clashing_error: float
    n_compared: int
    clashes: np.ndarray
    stated: dict[str, int]
    apparent: dict[str, int]
    correlations: dict[str, float]

    @property
    def worst_rows(self) -> np.ndarray:
        """The positions of the rows that clash, those with the most clashes first."""
        return np.argsort(-self.clashes, kind="stable")[: np.count_nonzero(self.clashes)]

    @property
    def contradicted(self) -> list[str]:
        """The columns whose apparent direction is the opposite of the stated one."""
        return [name for name, stated in self.stated.items() if stated * self.apparent[name] < 0]

    def __repr__(self) -> str:
        return "\n".join([*self._pair_lines(), "", *self._column_lines()])

    def _pair_lines(self) -> Iterator[str]:
        n_rows = len(self.clashes)
        sampled = self.n_compared < n_rows
        compared = f"a sample of {self.n_compared:,} (± one standard error)" if sampled else "every other"
        yield f"{n_rows:,} rows, each compared with {compared}"
        errors = [f" ± {100 * e:.2g}%" * sampled for e in (self.comparable_error, self.clashing_error)]
        yield f"comparable pairs: {100 * self.comparable:.3g}%{errors[0]}"
        within = f" ({self.clashing / self.comparable:.1%} of the comparable ones)" if self.clashing else ""
        yield f"clashing pairs:   {100 * self.clashing:.3g}%{errors[1]}{within}"
        if self.clashing:
            worst = (f"row {row} ({self.clashes[row]:,.0f})" for row in self.worst_rows[:SHOWN_ROWS])
            yield f"most clashes:     {', '.join(worst)}"

    def _column_lines(self) -> Iterator[str]:
        wrong = set(self.contradicted)
        shown = sorted(self.stated, key=lambda name: (name not in wrong, -abs(self.correlations[name])))
        width = max(map(len, ["column", *shown[:SHOWN_COLUMNS]]))
        yield f"{'column':{width}}  stated   apparent  correlation"
        for name in shown[:SHOWN_COLUMNS]:
            stated = ("free", "rising", "falling")[self.stated[name]]
            apparent = ("unclear", "rising", "falling")[self.apparent[name]]
            note = "  contradicted" if name in wrong else ""
            yield f"{name:{width}}  {stated:7}  {apparent:8}  {self.correlations[name]:+z11.2f}{note}"
        if len(shown) > SHOWN_COLUMNS:
            yield f"and {len(shown) - SHOWN_COLUMNS:,} more columns"


def check_monotone_data(
    X: Any,
    y: Any,
    monotone_constraints: Any = None,
    *,
    match_free: bool = False,
    max_pairs: float = 1e9,
    class_order: Any = None,
    categorical_features: Any = None,
    missing_values: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> DataCheck:
    """Measure how far a table agrees with monotone constraints; by default, that every ordered column rises.

    Two rows are comparable if one is at least as good as the other in every constrained column. They clash if
    that row has the lower target. A gap or missing-value code is comparable only with the same gap or code.

    Parameters
    ----------
    y : array of shape (rows,)
        Numbers, or classes that have an order.
    match_free : bool
        Compare only rows that are equal in all the other columns. No monotone model can then fit both rows of
        a clash. By default those columns are ignored, and may explain one.
    max_pairs : number
        Above about this many pairs, every row is compared with a random sample of at least 100 rows.

    Examples
    --------
    >>> import treecore_py as tc
    >>> check = tc.check_monotone_data([[1, 1], [2, 2], [3, 3], [0, 9]], [0, 2, 1, 1])
    >>> check.comparable, round(check.clashing, 3), check.worst_rows.tolist()
    (0.5, 0.167, [1, 2])
    """
    if not isinstance(max_pairs, Real) or not float(max_pairs) > 0:
        raise ValueError(f"max_pairs must be a positive number, not {max_pairs!r}")
    schema, table = read_table(X, categorical_features, missing_values)
    if (n_rows := table.n_rows) < 2:
        raise ValueError("X has one row, so there is no pair to compare")
    directions = read_directions(schema, rising_by_default(schema, monotone_constraints))
    target = _target_ranks(y, n_rows, class_order).astype(np.int32)
    centred, ranks, stated, apparent, correlations = unit_ranks(np.bincount(target))[target], [], {}, {}, {}
    for column, cells, direction in zip(
        schema.columns, stored_columns(table), directions.tolist(), strict=True
    ):
        ranked = Ranked(column, *cells, n_rows)
        if direction or match_free:
            ranks += ranked.ranks(direction)
        if column.kind != "category":
            correlation, n_values = ranked.correlation(target, centred)
            clear = correlation**2 * (n_values - 1) >= CLEAR_DIRECTION**2
            stated[column.name], correlations[column.name] = direction, correlation
            apparent[column.name] = clear * (1 if correlation > 0 else -1)
    n_compared = int(min(n_rows, max(max_pairs / n_rows, LEAST_SAMPLE)))
    others = np.sort(check_random_state(random_state).permutation(n_rows)[:n_compared]).astype(np.int32)
    clashes, shares = compare(target, ranks, others, count_threads(n_jobs))
    errors = shares.std(axis=0, ddof=1) * np.sqrt(1 / n_compared - 1 / n_rows)
    figures: Any = [*shares.mean(axis=0).tolist(), *errors.tolist()]
    return DataCheck(*figures, n_compared, clashes, stated, apparent, correlations)


def rising_by_default(schema: Schema, monotone_constraints: Any) -> Any:
    """The constraints as given; for None, +1 on every column that has an order."""
    if monotone_constraints is None:
        return [int(column.kind != "category") for column in schema.columns]
    return monotone_constraints


def _target_ranks(y: Any, n_rows: int, class_order: Any) -> np.ndarray:
    has_order = class_order is not None or getattr(getattr(y, "dtype", None), "ordered", False)
    if not has_order and np.asarray(y).dtype.kind == "f":
        return dense_ranks(read_numbers(y, n_rows))
    return read_classes(y, n_rows, class_order, constrained=True).codes
