"""Aggregates as columns over all main rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from treecore.linked.evaluate import Evaluator
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.children import Children
from treecore_py.linked.linkage import Linkage
from treecore_py.threads import map_threads, runs

Job = TypeVar("Job")
Result = TypeVar("Result")

CELLS_AT_ONCE = 1 << 21  # of the columns that are computed but not yet handed on
WORK_PER_CALL = 1 << 19  # rules times rows; less would not be worth a turn at the interpreter's lock
SERIAL_ROWS = 50_000  # child rows


def prepare_fields(
    linkage: Linkage, children: Children, valued: Iterable[int], tested: Iterable[int], n_threads: int
) -> None:
    """Read the columns and code the tested ones, which each thread's evaluator would otherwise start on."""
    coded = set(tested)

    def prepare(j: int) -> None:
        link, place = linkage.locate(j)
        if link.columns[place] is not link.age:
            field = children.field(j)
            if j in coded:
                field.coded()

    map_threads(prepare, sorted(coded.union(valued)), n_threads if children.n_rows > SERIAL_ROWS else 1)


class Evaluators:
    """An evaluator of `rules` for each thread."""

    def __init__(self, rules: Aggregates, linkage: Linkage, children: Children, n_threads: int) -> None:
        self.n_threads = n_threads
        self.idle = [rules.keys(linkage, children, reuse=False) for _ in range(self.n_threads)]

    def map(self, function: Callable[[Evaluator, Job], Result], jobs: Iterable[Job]) -> list[Result]:
        def work(job: Job) -> Result:
            evaluator = self.idle.pop()
            try:
                return function(evaluator, job)
            finally:
                self.idle.append(evaluator)

        return map_threads(work, jobs, self.n_threads)


def _blocks(
    rules: Aggregates, linkage: Linkage, children: Children, n_threads: int
) -> Iterator[tuple[list[int], np.ndarray]]:
    """The positions of a few rules and their (rules, rows) values, until every rule has had its turn."""
    selections, n_rows = rules.selections(), len(children)
    order = np.argsort(selections, kind="stable")
    n_threads = n_threads if children.n_rows * len(rules) > 2 * WORK_PER_CALL else 1
    prepare_fields(linkage, children, *rules.columns_read, n_threads)
    evaluators = Evaluators(rules.take(order), linkage, children, n_threads)
    starts = np.flatnonzero(np.diff(selections[order], prepend=-1))  # rules that share values stay together
    step = 1 + WORK_PER_CALL // max(children.n_rows + n_rows, 1)
    starts = starts[np.unique(starts // step, return_index=True)[1]].tolist()
    jobs = list(zip(starts, [*starts[1:], len(rules)], strict=False))
    for first, last in runs(len(jobs), max(8 * n_threads, CELLS_AT_ONCE // max(step * n_rows, 1))):
        found = evaluators.map(lambda evaluator, job: evaluator.columns(*job, 0, n_rows), jobs[first:last])
        yield from (
            (order[a:b].tolist(), block) for (a, b), block in zip(jobs[first:last], found, strict=True)
        )


def all_columns(rules: Aggregates, linkage: Linkage, children: Children, n_threads: int) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    for positions, block in _blocks(rules, linkage, children, n_threads):
        found.update(zip(positions, block, strict=True))
    return [found[i] for i in range(len(rules))]


def useful_columns(
    rules: Aggregates, linkage: Linkage, children: Children, n_threads: int
) -> tuple[Aggregates, list[np.ndarray]]:
    """The rules whose columns are neither constant nor a repeat of an earlier one, and those columns."""
    columns: list[np.ndarray] = []
    earliest: list[int] = []  # by column: the first rule that gives it
    alike: dict[tuple[int, bytes], list[int]] = {}
    for positions, block in _blocks(rules, linkage, children, n_threads):
        bits, new = block.view(np.uint64), len(columns)
        totals = block.view(np.uint32).sum(axis=1, dtype=np.uint32).tolist()
        for i in np.flatnonzero((bits != bits[:, :1]).any(axis=1)).tolist():
            similar = alike.setdefault((totals[i], bits[i, :16].tobytes()), [])
            for other in similar:
                if np.array_equal(bits[i], columns[other].view(np.uint64)):
                    earliest[other] = min(earliest[other], positions[i])
                    break
            else:
                similar.append(len(columns))
                columns.append(block[i])
                earliest.append(positions[i])
        if len(columns) - new < len(block):  # views would keep the dropped columns alive
            columns[new:] = np.array(columns[new:])
    order = np.argsort(earliest).tolist()
    return rules.take(np.array(earliest, np.intp)[order]), [columns[i] for i in order]
