"""Trees as flat arrays, with side tables for category sets, oblique sums and aggregates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

LEAF, THRESHOLD, SUBSET, OBLIQUE, AGGREGATE = range(5)


def offsets(sizes: Any) -> np.ndarray:
    """Where each of several consecutive runs starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def spans(start: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New offsets for the chosen runs of `start`, and the old positions of their items."""
    sizes = start[chosen + 1] - start[chosen]
    new = offsets(sizes)
    return new, np.arange(new[-1]) + np.repeat(start[chosen] - new[:-1], sizes)


@dataclass(frozen=True, eq=False)
class Lists:
    """Ascending lists of numbers: list i is `items[start[i]:start[i + 1]]`."""

    start: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    items: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, lists: Iterable[Any]) -> Self:
        lists = list(lists)
        return cls(offsets([len(items) for items in lists]), np.concatenate([np.zeros(0), *lists]))

    def __len__(self) -> int:
        return len(self.start) - 1

    def __getitem__(self, i: int) -> np.ndarray:
        return self.items[self.start[i] : self.start[i + 1]]

    def take(self, chosen: np.ndarray) -> Self:
        start, at = spans(self.start, chosen)
        return type(self)(start, self.items[at])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        sizes = np.concatenate([np.diff(table.start) for table in tables])
        return cls(offsets(sizes), np.concatenate([table.items for table in tables]))


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums of columns. Sum i has the terms `start[i]:start[i + 1]`.

    Its key is 0 + weight * value + weight * value ..., added left to right with no fused multiply-add.
    A gap or missing-value code takes the term's `fill`. Opposite infinities give NaN, which an oblique split
    sends left: NaN then acts as the lowest key, and the key stays monotone in every term.
    """

    start: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    column: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    weight: np.ndarray = field(default_factory=lambda: np.zeros(0))
    fill: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.start) - 1

    def take(self, chosen: np.ndarray) -> Self:
        start, at = spans(self.start, chosen)
        return type(self)(start, self.column[at], self.weight[at], self.fill[at])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        sizes = np.concatenate([np.diff(table.start) for table in tables])
        terms = (np.concatenate([getattr(t, name) for t in tables]) for name in ("column", "weight", "fill"))
        return cls(offsets(sizes), *terms)


@dataclass(frozen=True, eq=False)
class Trees:
    """Any number of trees. Tree t owns nodes `start[t]:start[t + 1]`, its root first.

    | kind | key of a row | goes left when |
    | --- | --- | --- |
    | THRESHOLD | column `feature` | key <= `threshold` |
    | SUBSET | column `feature` | key is in `subsets[int(threshold)]` |
    | OBLIQUE | `sums` number `feature` | key <= `threshold` |
    | AGGREGATE | `aggregates` number `feature` | key <= `threshold` |

    Gaps come first: a NaN key goes left if bit 0 of `gaps` is set, and the k-th missing-value code of a
    THRESHOLD column if bit k is. A threshold of +inf splits on missingness alone.

    A LEAF adds row `feature` of `values` to the outputs from `output[t]` on. Leaves may share a row.
    """

    start: np.ndarray  # int64 (trees + 1,)
    output: np.ndarray  # int32 (trees,)
    kind: np.ndarray  # uint8 (nodes,)
    feature: np.ndarray  # int32 (nodes,)
    child: np.ndarray  # int32: the left child, counted from the root and after its parent; the right is next
    threshold: np.ndarray  # float64
    gaps: np.ndarray  # uint16
    weight: np.ndarray  # float64: the training weight that reached the node; in boosting, its rows
    gain: np.ndarray  # float32: the split's gain, on a scale that the trees share
    values: np.ndarray  # float64 (rows, width)
    subsets: Lists = field(default_factory=Lists)
    sums: Sums = field(default_factory=Sums)
    aggregates: Any = None  # for models of linked tables: like `Sums`, it has `take` and `join`
    slopes: Sums | None = None  # linear leaves: sum i is added to row i of `values`, whose width is 1
    impurity: np.ndarray | None = None  # float64 (nodes,), per unit of weight; kept by single trees

    def __len__(self) -> int:
        return len(self.start) - 1

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.kind == LEAF))

    def left(self) -> np.ndarray:
        """Each node's left child as an index into the node arrays. Meaningless for leaves."""
        return self.child + np.repeat(self.start[:-1], np.diff(self.start))

    def without_unused_rules(self) -> "Trees":
        """With side tables that hold just the rules in use, in the order of their nodes."""
        changes: dict[str, Any] = {}
        for name, kind, pointer in (
            ("subsets", SUBSET, "threshold"),
            ("sums", OBLIQUE, "feature"),
            ("aggregates", AGGREGATE, "feature"),
        ):
            if len(getattr(self, name) or ()):
                using = np.flatnonzero(self.kind == kind)
                pointers = changes.setdefault(pointer, getattr(self, pointer).copy())
                changes[name] = getattr(self, name).take(pointers[using].astype(np.int64))
                pointers[using] = np.arange(len(using))
        return replace(self, **changes)

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        """The trees of all the parts, in order. None has linear leaves."""
        if len(parts) == 1:
            return parts[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (
                "output",
                "kind",
                "feature",
                "child",
                "threshold",
                "gaps",
                "weight",
                "gain",
                "values",
            )
        }
        first, before = 0, np.zeros(AGGREGATE + 1, np.int32)  # rows so far in the table of each kind
        for part in parts:
            nodes = slice(first, first + len(part.kind))
            arrays["feature"][nodes] += np.where(np.arange(len(before)) == SUBSET, 0, before)[part.kind]
            if len(part.subsets):
                arrays["threshold"][nodes][part.kind == SUBSET] += before[SUBSET]
            before += [len(part.values), 0, len(part.subsets), len(part.sums), len(part.aggregates or ())]
            first = nodes.stop
        aggregates = [part.aggregates for part in parts if part.aggregates is not None]
        return cls(
            offsets(np.concatenate([np.diff(part.start) for part in parts])),
            subsets=Lists.join([part.subsets for part in parts]),
            sums=Sums.join([part.sums for part in parts]),
            aggregates=aggregates[0].join(aggregates) if aggregates else None,
            **arrays,
        )
