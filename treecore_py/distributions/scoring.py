"""How far predictions are from the responses, and how far one prediction for all rows would be."""

from typing import Any

import numpy as np

from treecore_py.distributions.distributions import Distributions
from treecore_py.distributions.leaves import LeafStore
from treecore_py.distributions.pieces import Pieces
from treecore_py.growth.forest import Bags

Responses = Pieces | np.ndarray


def errors(predicted: Pieces, y: Responses) -> np.ndarray:
    """By row: W2 squared for distributions, and CRPS for plain numbers."""
    if isinstance(y, Pieces):
        return predicted.read().distances(y.read(), True) ** 2
    return predicted.read().crps(y)


def explained(misses: np.ndarray, y: Responses, weights: np.ndarray) -> float:
    """One minus the mean of the `errors`, as a share of that of the best constant prediction.

    Where that is 0, the result is 1 for perfect predictions and otherwise 0, as with R squared.
    """
    weights = weights / weights.max()
    error = np.average(misses, weights=weights)
    baseline = _w2_variance(y, weights) if isinstance(y, Pieces) else _pooled_crps(y, weights)
    return float(1 - error / baseline if baseline > 0 else error == 0)


def out_of_bag(
    leaves: LeafStore,
    voting: np.ndarray,
    bags: Bags,
    y: Responses,
    weights: np.ndarray,
    places: np.ndarray,
    n_threads: int,
) -> dict[str, Any]:
    """A forest's fitted attributes. `voting` has each row's leaves, and is overwritten."""
    for tree in range(voting.shape[1]):
        voting[bags.sample(tree)[0], tree] = -1
    scored = np.flatnonzero(voting.max(axis=1) >= 0)
    predicted, y, weights = leaves.predict(voting[scored], n_threads), y.take(scored), weights[scored]
    misses = errors(predicted, y)
    return {
        "oob_score_": explained(misses, y, weights) if len(scored) else np.nan,
        "oob_error_": float(np.average(misses, weights=weights)) if len(scored) else np.nan,
        "oob_prediction_": Distributions(predicted),
        "oob_rows_": places[scored],
    }


def _w2_variance(y: Pieces, weights: np.ndarray) -> float:
    """The mean squared distance to the barycentre, without walking its many pieces once for each row."""
    means, variances = y.read().means(), y.read().variances()
    means -= means[0]
    between = np.average((means - np.average(means, weights=weights)) ** 2, weights=weights)
    within = np.average(variances, weights=weights)
    shapes = within - y.barycentre(weights).read().variances()[0]
    return between + (shapes if shapes > 1e-13 * within else 0)


def _pooled_crps(y: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(y)
    below = np.cumsum(weights[order])[:-1] / weights.sum()
    return float(np.sum(below * (1 - below) * np.diff(y[order])))
