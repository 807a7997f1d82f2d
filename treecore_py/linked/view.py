"""One aggregate in users' terms: its exact definition, and its wording."""

import math
from dataclasses import dataclass

from treecore_py.data.schema import Column
from treecore_py.export.wording import label, value, values
from treecore_py.linked.linkage import Link

MOMENTS = ("date", "datetime", "time")


@dataclass(frozen=True)
class Condition:
    """A test of a child row's encoded value in `column`. The first of these that is set applies:

    - `gap`: the value is NaN (0), or the column's k-th missing-value code (k). An unseen level is NaN.
    - `levels`: the value is one of these positions in `column.levels`.
    - `low <= value < high`. An infinite end is no limit.

    NaN and missing-value codes pass only the first kind.
    """

    column: Column
    low: float = -math.inf
    high: float = math.inf
    levels: tuple[int, ...] | None = None
    gap: int | None = None

    def __str__(self) -> str:
        column, name = self.column, label(self.column.name)
        if self.gap is not None:
            return f"{name} is {value(column, (math.nan, *column.codes)[self.gap])}"
        if self.levels is not None:
            others = sorted(set(range(len(column.levels))) - set(self.levels))
            if 0 < len(others) < len(self.levels):
                return f"{name} not in {values(column, others)}"
            return f"{name} in {values(column, self.levels)}"
        if self.low == -math.inf and self.high == math.inf:
            return f"{name} is present"
        if column.kind == "boolean":
            return f"{name} is {self.low > 0}"
        if self.low == -math.inf:
            return f"{name} < {value(column, self.high)}"
        if self.high == math.inf:
            return f"{name} >= {value(column, self.low)}"
        return f"{value(column, self.low)} <= {name} < {value(column, self.high)}"


@dataclass(frozen=True)
class Aggregate:
    """`function` over the rows of `link` that a parent row sees and that pass all `conditions`.

    The values are those of `column`, or of the aggregate `inner` taken for each selected row under the same
    cutoff. NaN and missing-value codes are left out of them. With n values:

    | function | result | when n = 0 |
    | --- | --- | --- |
    | count | the number of selected rows; it takes no values | 0 |
    | share | count / the number of rows seen | 0, or NaN if no row is seen |
    | sum | the exact sum, rounded once; -inf if any value is -inf | 0 |
    | mean | sum / n | NaN |
    | min, max | | NaN |
    | std | sqrt(sum of (value - mean)^2 / n); 0 if all are equal | NaN |
    | q25, median, q75 | a * (1 - f) + b * f, kept within [a, b] | NaN |
    | distinct | the number of different values | 0 |

    For a quantile q, a and b are the sorted values number i and i + 1 from 0, where i + f = q * (n - 1).
    """

    link: Link
    function: str
    column: Column | None = None
    inner: "Aggregate | None" = None
    conditions: tuple[Condition, ...] = ()

    def __str__(self) -> str:
        subject = label(self.link.name)
        if self.inner is not None:
            subject += f".{self.inner}"
        elif self.column is not None:
            subject += f".{label(self.column.name)}"
        where = " where " + " and ".join(map(str, self.conditions)) if self.conditions else ""
        return f"{self.function}({subject}{where})"

    def steps(self) -> list["Aggregate"]:
        """This aggregate and those nested in it, outermost first."""
        return [self] if self.inner is None else [self, *self.inner.steps()]

    def result(self) -> Column:
        """The aggregate as a column, whose name is its wording and whose kind is that of its values."""
        source = self.column if self.inner is None else self.inner.result()
        if source is None or self.function == "distinct":
            return Column(str(self))
        if self.function in ("min", "max"):
            return Column(str(self), source.kind, source.levels)
        if source.kind == "duration" or (source.kind in MOMENTS and self.function == "std"):
            return Column(str(self), "duration")
        if source.kind in MOMENTS:
            return Column(str(self), "time" if source.kind == "time" else "datetime")
        return Column(str(self))
