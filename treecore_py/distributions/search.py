"""The few numbers per row that split search sees of a distribution."""

from dataclasses import replace
from functools import cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from treecore_py.distributions.grid import Grid
from treecore_py.distributions.pieces import Pieces
from treecore_py.growth.targets import Numbers, unit_of

SAMPLED_ROWS = 1024
FEWEST_COMPONENTS = 4  # location, spread, skew and modes, however much the first of them dominates
MOST_COMPONENTS = 8
UNEXPLAINED = 0.1
FAR = 20
EQUAL_CELLS = 16

_BLAS_LIMIT = Lock()  # the limit is the process's, so two fits must not set and restore it at once
_libraries = cache(ThreadpoolController)


def by_components(
    y: Pieces, grid: Grid, weights: np.ndarray | None, constrained: bool, n_threads: int
) -> Numbers:
    """The leading principal components of the quantile functions: their squared error is W2 squared."""
    rows = np.random.default_rng(0).choice(len(y), min(len(y), SAMPLED_ROWS), replace=False)
    sample = grid.vectors(y.take(rows))
    centre = sample[np.argsort(sample.sum(axis=1))[len(rows) // 2]]
    axes = _leading_axes(grid.isometry(sample - centre), None if weights is None else weights[rows])
    loadings = np.einsum("kj,ij->ki", axes, grid.isometry(np.eye(grid.width)))[: grid.width]
    scores = np.concatenate(
        grid.map_blocks(lambda _, v: np.einsum("ij,kj", v - centre, loadings), y, n_threads)
    )
    # `Numbers` averages over its outputs, where a distance adds them up.
    target = Numbers(scores * np.sqrt(len(loadings)), "squared_error", weights)
    response = y.read().means() if constrained else scores[:, 0]
    target.statistics = replace(target.statistics, response=response / unit_of(response))
    return target


def _leading_axes(sample: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The rows are measured from a typical one. Far ones are pulled in, or one could decide every axis."""
    lengths = np.abs(sample).max(axis=1)
    if lengths.any():
        sample = sample / np.maximum(lengths, FAR * np.median(lengths[lengths > 0]))[:, None]
    centred = sample - np.average(sample, axis=0, weights=weights)
    if weights is not None:
        centred *= np.sqrt(weights / weights.max())[:, None]
    # Idle BLAS threads would spin on the cores that the trees are about to use.
    with _BLAS_LIMIT, _libraries().limit(limits=1, user_api="blas"):
        variances, axes = np.linalg.eigh(centred.T @ centred)
    enough = 1 + np.searchsorted(np.cumsum(variances[::-1]), (1 - UNEXPLAINED) * variances.sum())
    return axes.T[::-1][: np.clip(enough, FEWEST_COMPONENTS, MOST_COMPONENTS)]


def by_cells(y: Pieces, criterion: str, weights: np.ndarray | None) -> Numbers:
    """The mean quantile in equal cells of levels. Unlike components, these have medians and an order."""
    grid = Grid(np.arange(1, EQUAL_CELLS + 1) / EQUAL_CELLS, steps=True)
    return Numbers(grid.vectors(y), "absolute_error" if criterion == "w1" else "squared_error", weights)
