"""From raw scores to predictions, probabilities and labels, as `Model` defines them."""

import numpy as np
from scipy.special import expit, softmax

from treecore_py.model.model import Model

# Multiples of 1 / GRID between 0 and 1 add and subtract exactly.
GRID = 2.0**53


def numbers(model: Model, raw: np.ndarray) -> np.ndarray:
    """A regression model's predictions, (rows, outputs)."""
    if model.link == "exp":
        return np.exp(raw)
    return np.sort(raw, axis=1) if model.link == "sorted" else raw


def at_least(model: Model, raw: np.ndarray) -> np.ndarray:
    """P(class >= k) for k = 1, 2, ... under an ordered link."""
    return expit(raw - model.cuts) if model.link == "logit" else raw


def class_shares(tails: np.ndarray) -> np.ndarray:
    """Class probabilities from P(class >= k). Summed again in any order, they are still exactly monotone."""
    shares = np.empty((len(tails), tails.shape[1] + 1))
    if tails.shape[1] > 1:
        tails = np.round(tails * GRID) / GRID
        shares[:, 1:-1] = tails[:, :-1] - tails[:, 1:]
    shares[:, 0] = 1 - tails[:, 0]
    shares[:, -1] = tails[:, -1]
    return shares


def probabilities(model: Model, raw: np.ndarray) -> np.ndarray:
    """(rows, classes), in the order of `model.classes`."""
    if model.link == "softmax":
        return softmax(raw, axis=1)
    return raw if model.link == "shares" else class_shares(at_least(model, raw))


def class_codes(model: Model, raw: np.ndarray) -> np.ndarray:
    """The position of each row's label in `model.classes`."""
    if model.costs is not None:
        return np.argmin(probabilities(model, raw) @ model.costs, axis=1)
    if model.link in ("softmax", "shares"):
        return raw.argmax(axis=1)
    return (raw > (model.cuts if model.link == "logit" else 0.5)).sum(axis=1)
