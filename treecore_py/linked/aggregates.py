"""The aggregates that a model's nodes point to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from treecore.linked.evaluate import Evaluator
from treecore.linked.rules import FIRST_GAP, FUNCTIONS, RULE, TESTS
from treecore_py.linked.children import Children
from treecore_py.linked.linkage import Link, Linkage
from treecore_py.linked.view import Aggregate, Condition
from treecore_py.model.checks import check_array, check_indices, require
from treecore_py.storage.registry import stored

WIDTH = RULE.itemsize // 2
MOST_CONDITIONS = RULE["conditions"].shape[0]


@stored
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
        """+1 where an aggregate moves with the directed child columns, -1 against them, 0 if it has none."""
        return self.records["direction"].astype(np.int8)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.numbers[chosen])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(np.concatenate([table.numbers for table in tables]))

    def columns(self) -> np.ndarray:
        """For each aggregate, the columns of its values and its conditions; -1 where there is none."""
        rules = self.records
        return np.column_stack([rules["column"], np.where(_in_use(rules), rules["conditions"]["column"], -1)])

    @cached_property
    def columns_read(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.columns().ravel() + 1)[1:]).tolist()

    def keys(self, linkage: Linkage, children: Children) -> Evaluator:
        """For one thread. Only the columns that these aggregates read are prepared."""
        return Evaluator(linkage.layout(), children, self.records, self.columns_read, True)

    def distinct(self) -> tuple[Self, np.ndarray]:
        """Each aggregate once, and the position there of each of these."""
        whole = np.ascontiguousarray(self.numbers).view(f"V{RULE.itemsize}").ravel()
        _, first, positions = np.unique(whole, return_index=True, return_inverse=True)
        return self.take(first), positions

    def families(self) -> Self:
        """The same aggregates with no conditions."""
        rules = self.records.copy()
        rules["n_conditions"] = rules["conditions"] = rules["direction"] = 0
        return self.of(rules)

    def check(self, linkage: Linkage | None = None) -> None:
        """Raise ValueError unless every number is sound, for `linkage` if it is given."""
        check_array(self.numbers, "aggregates", np.int16, None, WIDTH)
        rules = self.records
        check_indices(rules["functions"], "an aggregate's function", len(FUNCTIONS))
        check_indices(rules["n_conditions"], "an aggregate's number of conditions", MOST_CONDITIONS + 1)
        if linkage is not None:
            require(isinstance(linkage, Linkage), "aggregates lack their tables")
            check_indices(rules["table"], "an aggregate's table", len(linkage.links))
            check_indices(_tests(rules)["column"], "a condition's column", len(linkage.owners))
            for table in np.unique(rules["table"]).tolist():
                _check_steps(rules[rules["table"] == table], linkage, table)
            _check_codes(_tests(rules), linkage)
            require(
                np.array_equal(linkage.layout().directed(rules), rules), "an aggregate has a false direction"
            )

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


def _in_use(rules: np.ndarray) -> np.ndarray:
    return np.arange(MOST_CONDITIONS) < rules["n_conditions"][:, None]


def _tests(rules: np.ndarray) -> np.ndarray:
    return rules["conditions"][_in_use(rules)]


def _check_steps(rules: np.ndarray, linkage: Linkage, table: int) -> None:
    path, (first, stop) = linkage.path(table), linkage.first_column[table : table + 2]
    counts = rules["functions"][:, : len(path)] <= FUNCTIONS.index("share")
    require(not counts[:, :-1].any(), "a count has a nested aggregate")
    require((rules["column"][counts[:, -1]] == -1).all(), "a count has a column")
    check_indices(rules["column"][~counts[:, -1]] - first, "an aggregate's column", stop - first)
    require(np.isin(linkage.owners[_tests(rules)["column"]], path).all(), "a condition is on another table")


def _check_codes(tests: np.ndarray, linkage: Linkage) -> None:
    columns = [(link.cuts[j], column) for link in linkage.links for j, column in enumerate(link.columns)]
    facts = np.array([(len(cuts), len(c.codes), c.kind == "category") for cuts, c in columns], np.int64)
    n_cuts, n_codes, category = facts.reshape(-1, 3)[tests["column"]].T
    check_indices(tests["test"], "a condition's test", len(TESTS))
    sets, (low, high) = tests["test"] != TESTS.index("between"), tests["codes"].T[:2]
    check_indices(tests["codes"][sets], "a condition's level", (n_cuts * category)[sets, None])
    ages = (
        np.cumsum([len(link.columns) for link in linkage.links])[[bool(link.age) for link in linkage.links]]
        - 1
    )
    gap = (low == high) & (low >= FIRST_GAP) & (low <= FIRST_GAP + n_codes) & ~np.isin(tests["column"], ages)
    interval = (low >= 0) & (low <= high) & (high <= n_cuts) & (category == 0)
    require((sets | gap | interval).all(), "a condition's interval is out of range")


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
