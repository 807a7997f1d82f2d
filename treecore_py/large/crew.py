"""The Dask actors that keep the rows of a fit: one on each worker that holds a partition."""

import asyncio
import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from treecore_py.data.batches import Batched, encode_batch
from treecore_py.data.encoded import Encoded
from treecore_py.large.cluster import DaskBatches, lost, patiently
from treecore_py.large.worker import Keeper, Piece


def _as_it_is(table: Encoded, _: None) -> Encoded:
    return table


async def _outcomes(calls: list[Any], timeout: float) -> list[Any]:
    """Each call's result or exception. One visit to the client's event loop serves them all."""
    return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), timeout)


def lay_out(tables: Sequence[Encoded]) -> list[tuple[Piece, Any]]:
    """The pieces that have rows, in order, each with the future of its partition or None."""
    pieces, first = [], 0
    for table in tables:
        if isinstance(table, Batched) and isinstance(source := table.source, DaskBatches):
            sizes = np.diff(source.start if table.rows is None else np.searchsorted(table.rows, source.start))
            jobs = source.jobs(partial(encode_batch, table.schema), table.labels, table.rows)
            own = zip(sizes.tolist(), jobs, source.parts, strict=True)
        else:
            own = zip([table.n_rows], [partial(_as_it_is, table)], [None], strict=True)
        for size, job, part in own:
            if size:
                pieces.append((Piece(first, size, job), part))
            first += size
    return pieces


class Crew:
    """Orders wait until an answer is needed, and then go to all the workers in one round trip."""

    def __init__(self, source: DaskBatches, tables: Sequence[Encoded]) -> None:
        self.client, self.futures = source.client, []
        laid_out = lay_out(tables)
        holders = self.client.who_has([part for _, part in laid_out if part is not None])
        for table in tables:
            if isinstance(table, Batched) and isinstance(table.source, DaskBatches):
                table.source.check_workers()
        if not all(holders.values()):
            raise lost(source.holders)
        homes: dict[str, list[tuple[Piece, Any]]] = {}
        for piece, part in laid_out:
            choices = list(homes if part is None else holders[part.key])
            home = min(choices, key=lambda worker: sum(own.size for own, _ in homes.get(worker, ())))
            homes.setdefault(home, []).append((piece, part))
        self.workers = list(homes)
        self.pieces = [[piece for piece, _ in own] for own in homes.values()]
        for worker, own in homes.items():
            parts = [part for _, part in own]
            self.futures.append(self.client.submit(Keeper, *parts, actor=True, workers=[worker], pure=False))
        self.actors = [patiently(future.result, self._check) for future in self.futures]
        self.orders: list[list[tuple]] = [[] for _ in self.workers]

    def _check(self) -> None:
        alive = self.client.nthreads()
        states = zip(self.workers, self.futures, strict=True)
        if gone := [
            w for w, future in states if w not in alive or future.status in ("lost", "cancelled", "error")
        ]:
            raise lost(gone)

    def tell_each(self, run: int | None, method: str, arguments: Sequence[tuple]) -> None:
        for orders, own in zip(self.orders, arguments, strict=True):
            orders.append((run, method, own))

    def tell(self, run: int | None, method: str, *arguments: Any) -> None:
        for orders in self.orders:
            orders.append((run, method, arguments))

    def ask(self, run: int | None, method: str, *arguments: Any) -> list[Any]:
        self.tell(run, method, *arguments)
        return self.answers()

    def answers(self) -> list[Any]:
        """Each worker's result of its last order."""
        messages = [pickle.dumps(orders, pickle.HIGHEST_PROTOCOL) for orders in self.orders]
        self.orders = [[] for _ in self.workers]
        try:
            calls = [actor.obey(message) for actor, message in zip(self.actors, messages, strict=True)]
        except RuntimeError:  # Dask knows that an actor is gone
            self._check()
            raise
        answers = patiently(partial(self.client.sync, _outcomes, calls), self._check)
        if gone := [w for w, own in zip(self.workers, answers, strict=True) if isinstance(own, OSError)]:
            raise lost(gone)
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def dismiss(self) -> None:
        for future in self.futures:
            future.cancel()
