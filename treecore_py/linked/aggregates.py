"""The aggregates that a model's nodes point to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from treecore.linked.rules import FIRST_GAP, FUNCTIONS, RULE, TESTS
from treecore_py.linked.linkage import Link, Linkage
from treecore_py.linked.view import Aggregate, Condition

WIDTH = RULE.itemsize // 2


@dataclass(frozen=True, eq=False)
class Aggregates:
    """Row i of `numbers` is aggregate i, laid out as `Rule` in treecore/linked/rules.pxd."""

    numbers: np.ndarray = field(default_factory=lambda: np.zeros((0, WIDTH), np.int16))

    @classmethod
    def of(cls, records: np.ndarray) -> Self:
        return cls(np.ascontiguousarray(records).view(np.int16).reshape(-1, WIDTH))

    @property
    def records(self) -> np.ndarray:
        return np.ascontiguousarray(self.numbers).view(RULE).reshape(-1)

    @property
    def directions(self) -> np.ndarray:
        """+1 where an aggregate moves with the constrained child columns, -1 against them, 0 if it has none."""
        return self.records["direction"].astype(np.int8)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.numbers[chosen])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(np.concatenate([table.numbers for table in tables]))

    def view(self, i: int, linkage: Linkage) -> Aggregate:
        """Aggregate i with names and thresholds in place of numbers."""
        rule = self.records[i]
        tests = sorted(rule["conditions"][: rule["n_conditions"]], key=lambda test: test["column"])
        inner = None
        for depth, table in reversed(list(enumerate(linkage.path(int(rule["table"]))))):
            link, first = linkage.links[table], linkage.first_column[table]
            own = [test for test in tests if linkage.owners[test["column"]] == table]
            inner = Aggregate(
                link,
                FUNCTIONS[rule["functions"][depth]],
                link.columns[rule["column"] - first] if inner is None and rule["column"] >= 0 else None,
                inner,
                tuple(_condition(link, int(test["column"] - first), test) for test in own),
            )
        assert inner is not None
        return inner


def _condition(link: Link, place: int, test: Any) -> Condition:
    column, cuts, codes = link.columns[place], link.cuts[place], test["codes"].tolist()
    if TESTS[test["test"]] != "between":
        levels = {int(cuts[code]) for code in codes}
        if TESTS[test["test"]] == "not among":
            levels = set(range(len(column.levels))) - levels
        return Condition(column, levels=tuple(sorted(levels)))
    if codes[0] >= FIRST_GAP:
        return Condition(column, gap=codes[0] - FIRST_GAP)
    low = float(cuts[codes[0] - 1]) if codes[0] else -math.inf
    return Condition(column, low, float(cuts[codes[1]]) if codes[1] < len(cuts) else math.inf)
