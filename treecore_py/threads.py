"""Python threads over nogil kernels. They live for one call, so a forked child inherits none."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from numbers import Integral
from typing import TypeVar

import joblib

from treecore.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")

SERIAL_CELLS = 100_000
CELLS_PER_CALL = 1 << 21

_local = threading.local()


class _Abandoned(BaseException):
    """Ends a thread whose result is no longer wanted."""


def count_threads(n_jobs: int | None) -> int:
    """None means the cores available, or the share of them that joblib or Dask gave this worker."""
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), joblib.cpu_count())) if share.isdigit() else joblib.cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)


def check_stop() -> None:
    """Call between kernels in a long job: only the main thread hears Ctrl-C, and it stops the rest here."""
    if any(getattr(_local, "failures", ())):
        raise _Abandoned


def _start(thread: threading.Thread) -> None:
    try:
        thread.start()
    except RuntimeError as error:
        raise MemoryError("the system has no room for another thread: lower n_jobs") from error


def map_threads(function: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> list[Result]:
    """`[function(item) for item in items]`, shared between this thread and `n_threads - 1` more."""
    jobs = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    outer = getattr(_local, "failures", ())

    def work() -> None:
        _local.failures = (*outer, failures)
        try:
            while True:
                check_stop()
                try:
                    position, item = jobs.pop()
                except IndexError:
                    return
                results[position] = function(item)
        except BaseException as failure:
            failures.append(failure)
        finally:
            _local.failures = outer

    threads = [  # NumPy finds its allocator, and so the memory budget, in the context
        threading.Thread(target=copy_context().run, args=(work,), daemon=True)
        for _ in range(min(n_threads, len(jobs)) - 1)
    ]
    try:
        for thread in threads:
            _start(thread)
        work()
        for thread in threads:
            thread.join()
    except BaseException as failure:
        failures.append(failure)
        raise
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(results))]


@contextmanager
def team_of(n_threads: int) -> Iterator[Team]:
    """Threads that wait inside a kernel for its tasks."""
    team = Team(n_threads)
    helpers = [threading.Thread(target=team.serve, args=(i,), daemon=True) for i in range(1, n_threads)]
    try:
        for helper in helpers:
            _start(helper)
        yield team
    finally:
        team.close()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()


def runs(size: int, step: int) -> list[tuple[int, int]]:
    """`range(size)` cut into (start, stop) pairs of at most `step`."""
    return [(start, min(start + step, size)) for start in range(0, size, step)]


def row_runs(n_rows: int, width: int, n_threads: int) -> tuple[list[tuple[int, int]], int]:
    """Runs of rows for one kernel call each, and the number of threads that they are worth."""
    used = n_threads if n_rows * width > SERIAL_CELLS else 1
    return runs(n_rows, n_rows // (used * (1 + n_rows * width // CELLS_PER_CALL)) + 1), used
