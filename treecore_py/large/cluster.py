"""A Dask frame as batches that stay on their workers, and waiting for workers that may die."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import distributed
import numpy as np
from dask.dataframe.dispatch import concat

from treecore_py.data.batches import Batches, Job, Result, rows_within
from treecore_py.data.describe import has_huge_integers
from treecore_py.growth.binning import EDGE_SAMPLE
from treecore_py.large.lazy import shares_partitions, together
from treecore_py.model.trees import offsets

POLL_SECONDS = 0.5
MOST_GATHERED_ROWS = EDGE_SAMPLE  # the sample for the bin edges brings these to the client in any case
Partition = dict[Any, Any]  # pandas series by label


class Beside(NamedTuple):
    """The label of a series that came beside the frame."""

    position: int


def lost(workers: Collection[str]) -> RuntimeError:
    return RuntimeError(
        f"the Dask worker {', '.join(sorted(workers))} was lost, and its rows with it. No model was fitted: "
        "fit again on the workers that remain"
    )


def patiently(wait: Callable[..., Result], check: Callable[[], None]) -> Result:
    """The result of `wait`. Meanwhile `check` is called, and raises if it would never come."""
    while True:
        try:
            return wait(timeout=POLL_SECONDS)
        except TimeoutError:
            check()


def _bundle(frame: Any, *beside: Any, positions: list[int]) -> Partition:
    return dict(frame.items()) | {Beside(at): series for at, series in zip(positions, beside, strict=True)}


def _outline(columns: list[Any]) -> tuple[int, str]:
    """The number of rows, and a letter for each column: its NumPy type if that says all about it, or "O"."""
    plain = (
        isinstance(column.dtype, np.dtype)
        and column.dtype.kind in "fiub"
        and not has_huge_integers(column.values)
        for column in columns
    )
    return len(columns[0]), "".join(
        c.dtype.char if own else "O" for c, own in zip(columns, plain, strict=True)
    )


def _apply(job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None, part: Partition) -> Result:
    return job([part[label] if rows is None else part[label].take(rows) for label in labels])


class DaskBatches(Batches):
    """One batch for each partition."""

    def __init__(self, frame: dd.DataFrame, beside: dict[int, dd.Series]) -> None:
        try:
            self.client = distributed.get_client()
        except ValueError:
            raise ValueError(
                "fitting on a Dask frame needs a cluster: create a distributed.Client first"
            ) from None
        self.labels, self.seen = list(frame.columns), set(self.client.nthreads())
        self.holders: set[str] = set()
        if not self.labels:
            raise ValueError("X has no columns")
        bundles = together(partial(_bundle, positions=list(beside)), frame, *beside.values())
        self.parts = self.client.compute(bundles)
        sizes, letters = zip(*self.map(_outline, self.labels), strict=True)
        self.types = dict(zip(self.labels, map(set, zip(*letters, strict=True)), strict=True))
        self.start = offsets(sizes)
        self.n_rows = int(self.start[-1])
        self.remote = self.n_rows > MOST_GATHERED_ROWS
        self.holders = set().union(*self.client.who_has(self.parts).values())

    def check_workers(self) -> None:
        """Dask would compute a lost partition again, but its rows might then be in another order than y."""
        alive = set(self.client.nthreads())
        if gone := (self.holders - alive if alive else self.seen):
            raise lost(gone)
        self.seen.update(alive)

    def jobs(self, job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None) -> list[Callable]:
        """What `map` does to each of `parts`."""
        if rows is None:
            return [partial(_apply, job, labels, None)] * len(self.parts)
        spans = zip(self.start, np.diff(self.start), strict=False)
        return [partial(_apply, job, labels, rows_within(rows, *span)) for span in spans]

    def map(
        self, job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None = None
    ) -> Iterator[Result]:
        tasks = zip(self.jobs(job, labels, rows), self.parts, strict=True)
        futures = [self.client.submit(own, part, pure=False) for own, part in tasks]
        patiently(partial(distributed.wait, futures), self.check_workers)
        self.check_workers()
        for future in futures:
            yield patiently(future.result, self.check_workers)

    def example(self, label: Any) -> Any:
        letter, *others = self.types[label]
        return None if others or letter == "O" else np.zeros(1, letter)

    def join(self, parts: list[Any]) -> Any:
        ordered = [part for part in parts if getattr(part.dtype, "ordered", False)]
        if any(part.dtype != ordered[0].dtype for part in ordered):
            raise TypeError("the ordered levels differ between partitions. Give them all the same dtype")
        return concat([part.reset_index(drop=True) for part in parts])


def open_frame(frame: dd.DataFrame, others: list[Any]) -> tuple[DaskBatches, list[Any]]:
    """The frame's batches, and `others` with whatever was lazy in them computed."""
    beside = {
        at: other
        for at, other in enumerate(others)
        if isinstance(other, dd.Series) and shares_partitions(frame, other)
    }
    source = DaskBatches(frame, beside)

    def computed(at: int, other: Any) -> Any:
        if at in beside:
            return source.cells(Beside(at))
        if dask.is_dask_collection(other):
            return patiently(source.client.compute(other).result, source.check_workers)
        return other

    return source, [computed(at, other) for at, other in enumerate(others)]
