"""Aggregates as columns over all main rows."""

from collections.abc import Iterator

import numpy as np

from treecore.linked.evaluate import Evaluator
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.children import Children
from treecore_py.linked.linkage import Linkage
from treecore_py.threads import check_stop, map_threads, runs

CELLS_AT_ONCE = 1 << 21  # of the columns that are computed but not yet handed on
SERIAL_ROWS = 10_000  # with fewer child rows, a column takes less time than passing the interpreter's lock


def each_column(
    rules: Aggregates, linkage: Linkage, children: Children, n_threads: int
) -> Iterator[np.ndarray]:
    """Each aggregate in turn."""
    n_rows = len(children)
    n_threads = n_threads if max(map(children.size, range(len(linkage.links)))) > SERIAL_ROWS else 1
    evaluators = [
        Evaluator(linkage.layout(), children, rules.records, rules.columns_read, False)
        for _ in range(n_threads)
    ]

    def evaluate(rule: int) -> np.ndarray:
        check_stop()
        evaluator = evaluators.pop()
        column = evaluator.evaluate(rule, n_rows)
        evaluators.append(evaluator)
        return column

    for first, stop in runs(len(rules), max(4 * n_threads, CELLS_AT_ONCE // max(n_rows, 1))):
        yield from map_threads(evaluate, range(first, stop), n_threads)


def useful_columns(rules: Aggregates, columns: Iterator[np.ndarray]) -> tuple[Aggregates, list[np.ndarray]]:
    """The rules whose columns are neither constant nor a repeat of an earlier one, and those columns."""
    kept: dict[int, np.ndarray] = {}
    alike: dict[tuple[int, bytes], list[np.ndarray]] = {}
    for i, column in enumerate(columns):
        bits = column.view(np.uint64)
        earlier = alike.setdefault((int(column.view(np.uint32).sum()), bits[:16].tobytes()), [])
        if (bits != bits[0]).any() and not any((bits == other).all() for other in earlier):
            earlier.append(bits)
            kept[i] = column
    return rules.take(np.array(list(kept), np.intp)), list(kept.values())
