"""The aggregates that need no search: each function of each column, and the count of each common level."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from treecore.linked.rules import FIRST_GAP, FUNCTIONS, OTHER, RULE, TESTS
from treecore_py.linked.linkage import Linkage

SPREAD = ("mean", "min", "max", "std", "median", "q25", "q75", "distinct")
BY_KIND = {
    "number": (*SPREAD, "sum"),
    "duration": (*SPREAD, "sum"),
    "boolean": ("mean", "sum"),
    "category": ("distinct",),
}
# Around a nested aggregate, from the nearest table outwards. More would multiply with every level.
AROUND = (("mean", "sum", "min", "max"), ("mean", "max"), ("mean",))
COUNTED_LEVELS = 32


def processes(linkage: Linkage, varied: np.ndarray) -> np.ndarray:
    """Rules with no conditions: counts, and the functions of the columns `varied`."""
    found = []
    for table in range(len(linkage.links)):
        pairs = [(-1, "count"), (-1, "share")]
        for j in varied[linkage.owners[varied] == table].tolist():
            link, place = linkage.locate(j)
            pairs += [(j, function) for function in BY_KIND.get(link.columns[place].kind, SPREAD)]
        found.append(_rules(linkage, table, pairs))
    return linkage.layout().directed(np.concatenate(found))


def level_counts(linkage: Linkage, frequencies: np.ndarray) -> np.ndarray:
    """Rules that count common levels and each kind of gap. `frequencies` is (columns, codes)."""
    found = [np.zeros(0, RULE)]
    for j, counts in enumerate(frequencies):
        link, place = linkage.locate(j)
        for test, code in _counted(counts, link.columns[place].kind == "category"):
            rules = _rules(linkage, int(linkage.owners[j]), [(-1, "count")])
            rules["n_conditions"] = 1
            first = rules["conditions"][:, 0]
            first["column"], first["test"] = j, TESTS.index(test)
            first["codes"][:, : None if test == "among" else 2] = code
            found.append(rules)
    return np.concatenate(found)


def with_function(rules: np.ndarray, linkage: Linkage, *functions: str) -> np.ndarray:
    """The rules that apply each of `functions` in turn to the rows of their innermost table."""
    depths = np.array([len(linkage.path(table)) - 1 for table in range(len(linkage.links))])
    innermost = rules["functions"][np.arange(len(rules)), depths[rules["table"]]]
    return np.concatenate([rules[innermost == FUNCTIONS.index(name)] for name in functions])


def _counted(counts: np.ndarray, category: bool) -> Iterator[tuple[str, int]]:
    for code in np.argsort(-counts[:OTHER], kind="stable")[: COUNTED_LEVELS if category else 0]:
        if counts[code]:
            yield "among", int(code)
    for gap in np.flatnonzero(counts[FIRST_GAP:]):
        yield "between", FIRST_GAP + int(gap)


def _rules(linkage: Linkage, table: int, pairs: list[tuple[int, str]]) -> np.ndarray:
    """Each (column, function) of `table`, under each choice of functions for the tables above it."""
    depth = len(linkage.path(table)) - 1
    chosen = [(j, (*outer, inner)) for j, inner in pairs for outer in product(*AROUND[:depth][::-1])]
    rules = np.zeros(len(chosen), RULE)
    rules["table"] = table
    rules["column"] = [j for j, _ in chosen]
    rules["functions"][:, : depth + 1] = [[FUNCTIONS.index(name) for name in names] for _, names in chosen]
    return rules
