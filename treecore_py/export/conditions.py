"""The conditions that lead to each node, in words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from treecore_py.data.schema import TIME_KINDS, Column
from treecore_py.export import wording
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE, LEAF, OBLIQUE, SUBSET, THRESHOLD, Sums

FEW_LEVELS = 4


@dataclass(frozen=True, slots=True)
class Key:
    """What a split tests. `name` is its wording, and `column` gives the kind of its values."""

    name: str
    column: Column
    has_gaps: bool = True
    note: str = ""  # follows the condition


@dataclass(frozen=True, slots=True)
class Interval:
    """Ordinary values in (low, high], and the gaps whose bits are set. With `low` None, -inf is included."""

    low: float | None
    high: float
    gaps: int

    def __and__(self, other: "Interval") -> "Interval":
        low = max((low for low in (self.low, other.low) if low is not None), default=None)
        return Interval(low, min(self.high, other.high), self.gaps & other.gaps)

    def words(self, key: Key) -> list[str]:
        """Alternatives, any of which admits a row."""
        column = key.column
        ordinary = self._comparison(key)
        taken = [code for bit, code in enumerate(column.codes, 1) if self.gaps >> bit & 1]
        within = [
            code for code in column.codes if (self.low is None or code > self.low) and code <= self.high
        ]
        if left_out := [code for code in within if code not in taken]:
            ordinary += f" except {wording.values(column, left_out)}"
        parts = [ordinary] if ordinary else []
        if added := [code for code in taken if code not in within]:
            parts.append(f"{'' if parts else key.name + ' '}in {wording.values(column, added)}")
        return _with_missing(parts, key, self.gaps)

    def _comparison(self, key: Key) -> str:
        """The condition on ordinary values, which is empty if none passes."""
        name, column = key.name, key.column
        low = None if self.low is None else wording.snap(column, self.low)
        high = wording.snap(column, self.high)
        if column.kind in ("boolean", "ordered"):
            last = len(column.levels) - 1 if column.levels else 1
            first, final = 0 if low is None else max(0, low + 1), min(high, last)
            if first > final:
                return ""
            if first == final:
                return f"{name} is {wording.value(column, first)}"
            low, high = first - 1 if first else None, final if final < last else math.inf
        if low is None:
            return f"{name} is present" if high == math.inf else f"{name} <= {wording.value(column, high)}"
        if low >= high:
            return ""
        if high == math.inf:
            return f"{name} > {wording.value(column, low)}"
        return f"{wording.value(column, low)} < {name} <= {wording.value(column, high)}"


@dataclass(frozen=True, slots=True)
class Members:
    """The values in `listed`, or if not `inside` all others; and NaN if bit 0 of `gaps` is set."""

    listed: frozenset[float]
    inside: bool
    gaps: int

    def __and__(self, other: "Members") -> "Members":
        a, b = (self, other) if self.inside else (other, self)
        listed = a.listed & b.listed if b.inside else a.listed - b.listed if a.inside else a.listed | b.listed
        return Members(listed, a.inside, a.gaps & b.gaps)

    def words(self, key: Key) -> list[str]:
        """Alternatives, any of which admits a row. A missing value or unseen level is in no set."""
        listed, inside, n_levels = self.listed, self.inside, len(key.column.levels)
        admitted = len(listed) if inside else n_levels - len(listed)
        if n_levels and inside != (admitted <= max(FEW_LEVELS, n_levels - admitted)):
            listed, inside = frozenset(range(n_levels)) - listed, not inside
        members = wording.values(key.column, sorted(listed))
        if inside:
            return _with_missing([f"{key.name} in {members}"] if listed else [], key, self.gaps)
        if self.gaps & 1:
            return [f"{key.name} not in {members}"]
        return [f"{key.name} is present" + (f" except {members}" if listed else "")]


Extent = Interval | Members


def _with_missing(parts: list[str], key: Key, gaps: int) -> list[str]:
    if gaps & 1 and key.has_gaps:
        return [*parts, "missing"] if parts else [f"{key.name} is missing"]
    return parts or ["never"]


def weighted_sum(
    model: Model, sums: Sums, which: int, number: Callable[[float], str] = wording.number
) -> tuple[str, str]:
    """The terms of a sum, each after its sign, and a note of the values that stand in for gaps."""
    terms, fills = "", []
    for at in range(*sums.start[which : which + 2]):
        column, weight = model.schema.columns[sums.column[at]], sums.weight[at]
        name = wording.label(column.name)
        if column.kind in TIME_KINDS:
            name = f"microseconds({name})"
        elif column.kind == "ordered":
            name = f"position({name})"
        factor = "" if abs(weight) == 1 else f"{number(abs(weight))} * "
        terms += f" {'-' if weight < 0 else '+'} {factor}{name}"
        fills.append(f"{name} = {wording.number(sums.fill[at])}")
    return terms, f" [if missing: {', '.join(fills)}]" if fills else ""


class Conditions:
    """Words for the splits of a model."""

    def __init__(self, model: Model) -> None:
        self.model, self.trees = model, model.trees
        self.left = model.trees.left()
        self.key, self.sides, self.plain_name = cache(self._key), cache(self._sides), cache(self._plain_name)

    def _key(self, kind: int, feature: int) -> Key:
        if kind == OBLIQUE:
            terms, note = weighted_sum(self.model, self.trees.sums, feature)
            name = f"-{terms[3:]}" if terms.startswith(" -") else terms[3:] or "0"
            return Key(name, Column(name), has_gaps=False, note=note)
        if kind == AGGREGATE:
            view = self.trees.aggregates.view(feature, self.model.linkage)
            return Key(str(view), view.result(), view.function not in ("count", "sum", "distinct"))
        column = self.model.schema.columns[feature]
        return Key(wording.label(column.name), column)

    def _extents(self, kind: int, feature: int, threshold: float, gaps: int) -> tuple[Key, Extent, Extent]:
        key = self.key(kind, feature)
        if kind == SUBSET:
            listed = frozenset(self.trees.subsets[int(threshold)].tolist())
            return key, Members(listed, True, gaps), Members(listed, False, ~gaps)
        return key, Interval(None, threshold, gaps), Interval(threshold, math.inf, ~gaps)

    def _sides(self, *rule: Any) -> tuple[str, str]:
        """The conditions for going left and right. A weighted sum is not spelt out twice."""
        key, left, right = self._extents(*rule)
        first = " or ".join(left.words(key)) + key.note
        return first, "otherwise" if key.note else " or ".join(right.words(key))

    def _plain_name(self, feature: int) -> str:
        key = self.key(THRESHOLD, feature)
        return key.name if key.column.kind == "number" and not key.column.codes else ""

    def split(self, node: int) -> tuple[Key, Extent, Extent]:
        """A split's key, and the values of it that go left and right."""
        trees = self.trees
        return self._extents(
            trees.kind.item(node), trees.feature.item(node), trees.threshold.item(node), trees.gaps.item(node)
        )

    def edges(self, tree: int) -> list[str]:
        """For each node of a tree, the condition for going there from its parent."""
        trees, nodes = self.trees, slice(*self.trees.start[tree : tree + 2].tolist())
        splits, found = trees.kind[nodes] != LEAF, [""] * (nodes.stop - nodes.start)
        parts = (trees.child, trees.kind, trees.feature, trees.threshold, trees.gaps)
        for left, kind, feature, cut, gaps in zip(
            *(part[nodes][splits].tolist() for part in parts), strict=True
        ):
            if kind == THRESHOLD and math.isfinite(cut) and (name := self.plain_name(feature)):
                text = wording.number(cut)  # most splits are of this kind, and are worded at once
                found[left] = f"{name} <= {text} or missing" if gaps & 1 else f"{name} <= {text}"
                found[left + 1] = f"{name} > {text}" if gaps & 1 else f"{name} > {text} or missing"
            else:
                found[left : left + 2] = self.sides(kind, feature, cut, gaps)
        return found

    def rules(self, tree: int) -> Iterator[tuple[int, str]]:
        """Each leaf from left to right, with its path's conditions merged into one for each key."""
        waiting: list[tuple[int, dict, dict]] = [(int(self.trees.start[tree]), {}, {})]
        while waiting:
            node, extents, texts = waiting.pop()
            if self.trees.kind.item(node) == LEAF:
                yield node, " and ".join(texts.values()) or "always"
                continue
            key, *sides = self.split(node)
            which = key.name, key.note, type(sides[0])
            for side in (1, 0):
                extent = extents[which] & sides[side] if which in extents else sides[side]
                parts = extent.words(key)
                text = parts[0] + key.note if len(parts) == 1 else f"({' or '.join(parts)})"
                waiting.append(
                    (self.left.item(node) + side, extents | {which: extent}, texts | {which: text})
                )
