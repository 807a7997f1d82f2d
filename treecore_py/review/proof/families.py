"""Counterexamples for linked tables: two main rows with the same random children, but for one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treecore_py.data.encoding import family
from treecore_py.data.schema import DAY, Column
from treecore_py.data.tables import decode
from treecore_py.linked import Link, Relational, Table
from treecore_py.model.model import Model
from treecore_py.review.proof.audit import Audit
from treecore_py.review.proof.report import Counterexample, as_cells, as_frame, moved_column
from treecore_py.review.proof.scores import Judge

MOST_CHILDREN = 64  # of a main row; a child has up to the square root of that
NOW = 20_000 * DAY
GAP_RATE = 0.03


@dataclass
class Brood:
    """The rows of one child table, for all pairs."""

    pair: np.ndarray  # (rows,)
    parent: np.ndarray  # (rows,) positions in the parent table, or of the pair
    values: np.ndarray  # (rows, 2, columns): under the pair's first main row, and under its second


def confirm_families(audit: Audit, judge: Judge, pairs: np.ndarray) -> Counterexample | None:
    """The smallest family that falls, as a `Relational`.

    Where a pair's main rows are equal, a constrained column of some of its children moves instead.
    """
    model, rng = judge.model, audit.sampler.rng
    broods: list[Brood] = []
    for link in model.linkage.links:
        pair_of_parent = np.arange(len(pairs)) if link.parent < 0 else broods[link.parent].pair
        broods.append(_brood(rng, link, pair_of_parent))
    names = [None if (j := moved_column(audit, *pair)) is None else model.schema.names[j] for pair in pairs]
    if audit.claim.linked and np.array_equal(pairs[:, 0], pairs[:, 1], equal_nan=True):
        names = _move_children(audit, broods, len(pairs))

    def falls(chosen: np.ndarray) -> tuple[Relational, np.ndarray]:
        X = _relational(model, pairs, broods, chosen)
        return X, judge.falls(model.linkage.encode(model.schema, X)) > 0

    fallen = np.flatnonzero(falls(np.arange(len(pairs)))[1] & np.array([name is not None for name in names]))
    if not len(fallen):
        return None
    sizes = np.bincount(np.concatenate([brood.pair for brood in broods]), minlength=len(pairs))
    best = fallen[[sizes[fallen].argmin()]]
    X, confirmed = falls(best)
    return (str(names[best[0]]), "in its direction", X) if confirmed[0] else None


def _pool(link: Link, place: int) -> np.ndarray:
    """Ordinary values of a child column: those that its conditions use, and one below."""
    column, cuts = link.columns[place], link.cuts[place]
    if column.kind == "boolean" or column.levels:
        values = np.arange(len(column.levels) or 2, dtype=np.float64)
    elif column is link.age:
        values = np.append(cuts[cuts > 0], 1)
    else:
        values = np.append(cuts[:1] - (DAY if column.kind == "date" else 1), cuts)
    values = values[np.isfinite(values) & ~np.isin(values, column.codes)]
    return values if len(values) else np.array([np.nan])


def _brood(rng: np.random.Generator, link: Link, pair_of_parent: np.ndarray) -> Brood:
    most = MOST_CHILDREN if link.parent < 0 else MOST_CHILDREN**0.5
    counts = (most ** rng.random(len(pair_of_parent))).astype(int) - 1
    parent = np.repeat(np.arange(len(counts)), counts)
    values = np.empty((len(parent), len(link.columns)))
    for place, column in enumerate(link.columns):
        values[:, place] = rng.choice(_pool(link, place), len(parent))
        gaps = (rng.random(len(parent)) < GAP_RATE) & (column is not link.age)
        values[gaps, place] = rng.choice([np.nan, *column.codes], np.count_nonzero(gaps))
    return Brood(pair_of_parent[parent], parent, np.stack([values, values], axis=1))


def _move_children(audit: Audit, broods: list[Brood], n_pairs: int) -> list[Any]:
    """Move one constrained column in each pair's second family, and return its name for each pair."""
    rng, claims = audit.sampler.rng, list(audit.claim.linked)
    chosen, rate = rng.integers(len(claims), size=n_pairs), rng.random(n_pairs)
    for link, brood in zip(audit.space.model.linkage.links, broods, strict=True):
        for place, column in enumerate(link.columns):
            if direction := audit.claim.linked.get((link.name, column.name)):
                old, new = brood.values[:, 0, place], rng.choice(_pool(link, place), len(brood.pair))
                moves = chosen[brood.pair] == claims.index((link.name, column.name))
                moves &= ~np.isin(old, column.codes)
                moves &= (np.sign(new - old) == direction) & (rng.random(len(old)) < rate[brood.pair])
                brood.values[moves, 1, place] = new[moves]
    return [".".join(claims[i]) for i in chosen]


def _relational(model: Model, pairs: np.ndarray, broods: list[Brood], chosen: np.ndarray) -> Relational:
    """Every row of the chosen pairs twice: first for the pair's first main row, then for its second."""
    linkage, time = model.linkage, model.linkage.time
    dated = time is not None and family(time.kind) == "dates"
    main = as_cells(model.schema.columns, pairs[chosen].reshape(2 * len(chosen), -1))
    if time is not None:
        main[time.name] = decode(time, np.full(2 * len(chosen), NOW * dated))
    cells, kept = {-1: main}, {-1: chosen}
    for table, (link, brood) in enumerate(zip(linkage.links, broods, strict=True)):
        rows = kept[table] = np.flatnonzero(np.isin(brood.pair, chosen))
        values = brood.values[rows].reshape(2 * len(rows), len(link.columns))
        cells[table] = as_cells(link.schema.columns, values[:, : len(link.schema.columns)])
        keys = cells[link.parent].setdefault(link.parent_key, np.arange(2 * len(kept[link.parent])))
        parents = np.searchsorted(kept[link.parent], brood.parent[rows])
        cells[table][link.key] = keys.reshape(-1, 2)[parents].ravel()
        if link.time:
            clock = Column(link.time, "datetime" if dated else time.kind)
            cells[table] |= as_cells([clock], NOW * dated - values[:, -1:])
    tables = {
        link.name: Table(
            as_frame(cells[table], link.schema.columns),
            link.key,
            parent_key=link.parent_key,
            parent=None if link.parent < 0 else linkage.links[link.parent].name,
            time=link.time or False,
        )
        for table, link in enumerate(linkage.links)
    }
    return Relational(as_frame(main, model.schema.columns), tables, time=time and time.name)
