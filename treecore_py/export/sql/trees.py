"""Trees as CASE expressions."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from treecore_py.export.sql.dialects import Dialect
from treecore_py.export.sql.inputs import alias, ordinary
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE, LEAF, OBLIQUE, SUBSET, Sums

MOST_TERMS = 900  # DuckDB and SQLite allow expressions 1,000 deep, and each addition is one level


class TreeWriter:
    """Writes the trees of a model over its encoded `columns`, each with its alias, and its aggregates."""

    def __init__(self, model: Model, sql: Dialect) -> None:
        self.model, self.trees, self.sql = model, model.trees, sql
        self.columns = [(alias("x", j, column.name), column) for j, column in enumerate(model.schema.columns)]
        self.number = cache(sql.number)

    def expressions(self, tree: int) -> Iterator[tuple[int, str]]:
        """Each output that the tree adds to, and what it adds."""
        trees, nodes = self.trees, slice(*self.trees.start[tree : tree + 2])
        parts = (trees.kind, trees.feature, trees.threshold, trees.gaps, trees.child)
        kind, feature, threshold, gaps, child = (part[nodes].tolist() for part in parts)

        @cache
        def test(node: int, left: bool) -> str:
            return self._test(kind[node], feature[node], threshold[node], gaps[node], left)

        rows = trees.feature[nodes][trees.kind[nodes] == LEAF]
        for k, values in enumerate(trees.values[rows].T):
            leaves, scaling = self._leaves(rows, values)
            text, nesting = _case(kind, child, leaves, test)
            if nesting > self.sql.most_nesting:
                raise ValueError(
                    f"tree {tree} needs CASE nested {nesting} deep, and {self.sql.title} parses "
                    f"{self.sql.most_nesting}: fit with a lower max_depth, or export to another engine"
                )
            yield int(trees.output[tree]) + k, text + scaling

    def _leaves(self, rows: np.ndarray, values: np.ndarray) -> tuple[list[str], str]:
        """The leaves' results, and what follows the CASE that chooses among them."""
        if (slopes := self.trees.slopes) is not None:
            pairs = zip(rows, values, strict=True)
            return [f"{self.number(value)} + ({self._sum(slopes, row)})" for row, value in pairs], ""
        distinct, which = np.unique(values, return_inverse=True)
        texts, scaling = self.sql.choices(distinct.tolist())
        return [texts[k] for k in which.tolist()], scaling

    def _sum(self, sums: Sums, which: int) -> str:
        start, stop = sums.start[which : which + 2]
        if stop - start > MOST_TERMS:
            raise ValueError(
                f"a weighted sum has {stop - start} terms, and SQL engines add at most {MOST_TERMS}"
            )
        terms = []
        for at in range(start, stop):
            name, column = self.columns[sums.column[at]]
            value = ordinary(self.sql, name, column.codes)
            terms.append(
                self.sql.times(float(sums.weight[at]), f"COALESCE({value}, {self.number(sums.fill[at])})")
            )
        return " + ".join(terms) or self.number(0)

    def _test(self, kind: int, feature: int, threshold: float, gaps: int, left: bool) -> str:
        """A condition that is true of exactly the rows that go to one side. For the rest it may be NULL."""
        gaps = gaps if left else ~gaps
        if kind == OBLIQUE:
            key = self.sql.nan_to_null(self._sum(self.trees.sums, feature))
            test = f"{key} {'<=' if left else '>'} {self.number(threshold)}"
            return f"COALESCE({test}, 1 = 1)" if gaps & 1 else test
        key = f"a{feature}" if kind == AGGREGATE else self.columns[feature][0]
        if kind == SUBSET:
            test = self.sql.among(key, self.trees.subsets[int(threshold)].tolist())
            test = test if left else f"NOT {test}"
        else:
            codes = () if kind == AGGREGATE else self.columns[feature][1].codes
            test = self._comparison(key, threshold, codes, gaps, left)
        return f"{test} OR {key} IS NULL" if gaps & 1 else test

    def _comparison(self, key: str, threshold: float, codes: tuple[float, ...], gaps: int, left: bool) -> str:
        """A threshold, amended for the missing-value codes that it would send to the wrong side."""
        test = f"{key} {'<=' if left else '>'} {self.number(threshold)}"
        if not codes:
            return test
        wrong = [
            (code, gaps >> bit & 1)
            for bit, code in enumerate(codes, 1)
            if gaps >> bit & 1 != ((code <= threshold) == left)
        ]
        if unwanted := [code for code, wanted in wrong if not wanted]:
            test += f" AND NOT {self.sql.among(key, unwanted)}"
        if added := [code for code, wanted in wrong if wanted]:
            test += f" OR {self.sql.among(key, added)}"
        return test


def _case(
    kind: list[int], child: list[int], leaves: list[str], test: Callable[[int, bool], str]
) -> tuple[str, int]:
    """One tree, and how deeply its CASEs nest.

    Each split nests its simpler side and carries on with the other in the same CASE, so nesting grows with
    the logarithm of the leaves, whatever the depth. A split with the same value on both sides is left out.
    """
    clauses: list[list[str]] = [[]] * len(kind)  # from the ELSE value back to the first WHEN
    nesting = [0] * len(kind)
    for node in reversed(range(len(kind))):
        if kind[node] == LEAF:
            clauses[node] = [leaves.pop()]
            continue
        left = child[node]
        inner, outer = (left, left + 1) if nesting[left] <= nesting[left + 1] else (left + 1, left)
        clauses[node] = clauses[outer]
        if nesting[outer] or clauses[inner] != clauses[outer]:
            clauses[node].append(f"WHEN {test(node, inner == left)} THEN {_closed(clauses[inner])}")
            nesting[node] = max(nesting[outer], nesting[inner] + 1)
    return _closed(clauses[0]), nesting[0]


def _closed(clauses: list[str]) -> str:
    return f"CASE {' '.join(clauses[:0:-1])} ELSE {clauses[0]} END" if len(clauses) > 1 else clauses[0]
