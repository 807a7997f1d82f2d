"""Timing and reporting for the comparisons."""

import time
from collections.abc import Callable, Iterable
from typing import Any


def race(jobs: dict[str, Callable[[], Any]], seconds: float = 1.0) -> tuple[dict[str, float], dict[str, Any]]:
    """Each job's best wall time and last result. The jobs take turns until each has had `seconds`."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    results = {}
    while waiting := [name for name in jobs if sum(times[name]) < seconds]:
        for name in waiting:
            start = time.perf_counter()
            results[name] = jobs[name]()
            times[name].append(time.perf_counter() - start)
    return {name: min(taken) for name, taken in times.items()}, results


def header(*titles: str) -> None:
    row(titles)
    row(["---"] * len(titles))


def row(cells: Iterable[Any]) -> None:
    """One line of a Markdown table."""
    print("|", " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)
