"""Losses: where scores start, what the gradient kernel needs to know, how far a leaf steps, and the error.

Regression losses work on a rescaled target, so that neither its unit nor its size matters.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import expit, log_expit, logsumexp

from treecore.runs import run_quantiles
from treecore_py.data.targets import Labels
from treecore_py.growth.binning import spread_sample
from treecore_py.growth.targets import Classes, Numbers, Target, check_counts, dense_ranks, unit_of

LONGEST_LOG_STEP = 8.0  # a Newton step on a log scale overshoots wildly where the hessian is near 0
PROBE_ROWS = 10_000  # of a sample on which a loss's own constants are fitted
NO_SETTINGS = np.zeros(1)


def weighted_quantile(values: np.ndarray, weights: np.ndarray | None, level: float) -> float:
    rows = np.arange(len(values)) if weights is None else np.flatnonzero(weights)
    run = np.zeros(1, np.int64), np.array([len(rows)]), rows.astype(np.uint32)
    return float(
        run_quantiles(*run, None if weights is None else weights[rows], values[:, None], level)[0, 0]
    )


class Loss:
    """Squared error, and the plan of every other loss. An instance serves one run of rounds.

    `y` is in the loss's own unit. Rows of weight 0 are held out: nothing may be learned from them.
    """

    kernel = "squared_error"
    levels: tuple[float, ...] = ()  # by output, where leaves are refitted to a quantile of their residuals
    unit = 1.0  # of the scores
    baseline: np.ndarray
    cuts: np.ndarray | None = None

    def rescale(self, y: np.ndarray, n_train: int) -> np.ndarray:
        """Check a target whose first `n_train` rows are for training, and return it in the loss's unit."""
        self.unit = unit_of(y[:n_train])
        return y / self.unit

    def pilot(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        """A target for plain trees that finds the same columns useful."""
        return Numbers(
            y if self.kernel == "squared_error" else dense_ranks(y) * 1.0, "squared_error", weights
        )

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline = np.array([np.average(y, weights=weights)])

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        """The constants of the gradient kernel, before the tree for `output` is grown."""
        return NO_SETTINGS

    def limit(self, steps: np.ndarray) -> None:
        """Turn Newton steps into the steps to take, in place. A larger one stays larger."""

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss, given scores (outputs, rows)."""
        return (y - scores[0]) ** 2

    def error_unit(self) -> float:
        """From `errors` to the user's unit."""
        return self.unit * self.unit

    def model_fields(self) -> dict[str, Any]:
        return {"baseline": self.baseline * self.unit}


class Quantiles(Loss):
    """The pinball loss, one score per level."""

    kernel = "quantile"

    def __init__(self, levels: tuple[float, ...]) -> None:
        self.levels = levels

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline = np.array([weighted_quantile(y, weights, level) for level in self.levels])

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        return np.array([self.levels[output]])

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        misses, levels = y - np.sort(scores, axis=0), np.array(self.levels)[:, None]
        return (misses * (levels - (misses < 0))).mean(axis=0)

    def error_unit(self) -> float:
        return self.unit

    def model_fields(self) -> dict[str, Any]:
        link = "sorted" if len(self.levels) > 1 else "identity"
        return super().model_fields() | {"link": link, "quantiles": self.levels}


class Absolute(Quantiles):
    def __init__(self) -> None:
        super().__init__((0.5,))

    def error_unit(self) -> float:
        return 2 * self.unit

    def model_fields(self) -> dict[str, Any]:
        return Loss.model_fields(self)


class Huber(Loss):
    """Squared up to the size that 90% of the current residuals stay within, and linear beyond it."""

    kernel = "huber"

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline = np.array([weighted_quantile(y, weights, 0.5)])
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        self.probe = rows[spread_sample(len(rows), PROBE_ROWS)]
        self.y, self.weights = y[self.probe], None if weights is None else weights[self.probe]
        self.first_bend = self._bend(self.baseline)

    def _bend(self, scores: np.ndarray) -> float:
        misses = np.abs(self.y - scores)
        bend = weighted_quantile(misses, self.weights, 0.9)
        return bend or (float(np.median(misses[misses > 0])) if misses.any() else 1.0)

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        return np.array([self._bend(scores[0, self.probe])])

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """At the first round's bend, so that rounds compare."""
        misses = np.abs(y - scores[0])
        near = np.minimum(misses, self.first_bend)
        return near * (misses - near / 2)


class Poisson(Loss):
    """Half the deviance, with a log link."""

    kernel = "poisson"

    def rescale(self, y: np.ndarray, n_train: int) -> np.ndarray:
        self.check(y)
        check_counts(y[:n_train])
        unit = unit_of(y[:n_train])
        self.mean = float(np.mean(y[:n_train] / unit)) * unit
        return y / self.mean

    def check(self, y: np.ndarray) -> None:
        check_counts(y)

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline = np.log([max(np.average(y, weights=weights), 1e-12)])

    def limit(self, steps: np.ndarray) -> None:
        """A leaf's best step is exactly log(1 + Newton's)."""
        np.log1p(np.maximum(steps, np.expm1(-LONGEST_LOG_STEP)), out=steps)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores[0]) - y + y * (np.log(np.where(y > 0, y, 1)) - scores[0])

    def error_unit(self) -> float:
        return self.mean

    def model_fields(self) -> dict[str, Any]:
        return {"baseline": self.baseline + np.log(self.mean), "link": "exp"}


class Gamma(Poisson):
    kernel = "gamma"

    def check(self, y: np.ndarray) -> None:
        for row in np.flatnonzero(y <= 0)[:1]:
            raise ValueError(f"the gamma loss needs y > 0, but y is {y[row]} in row {row}")

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return y * np.exp(-scores[0]) - 1 + scores[0] - np.log(y)

    def error_unit(self) -> float:
        return 1.0


class Softmax(Loss):
    """Log loss with one score per class."""

    kernel = "softmax"

    def __init__(self, classes: np.ndarray) -> None:
        self.classes, self.n_classes = classes, len(classes)

    def rescale(self, y: np.ndarray, n_train: int) -> np.ndarray:
        return y.astype(np.float64)

    def pilot(self, y: np.ndarray, weights: np.ndarray | None) -> Target:
        return Classes(Labels(self.classes, y, ordered=self.kernel == "ordinal"), "gini", weights)

    def _shares(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(y.astype(np.intp), weights, self.n_classes)
        totals = np.maximum(totals, 1e-12 * totals.sum())
        return totals / totals.sum()

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline = np.log(self._shares(y, weights))

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        return np.array([self.n_classes / max(self.n_classes - 1, 1)])

    def limit(self, steps: np.ndarray) -> None:
        np.minimum(np.maximum(steps, -LONGEST_LOG_STEP), LONGEST_LOG_STEP, out=steps)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return logsumexp(scores, axis=0) - scores[y.astype(np.intp), np.arange(len(y))]

    def model_fields(self) -> dict[str, Any]:
        return {"baseline": self.baseline, "link": "softmax", "classes": self.classes}


class Logistic(Softmax):
    """Log loss for two classes, with the log odds of the higher one as the score."""

    kernel = "logistic"

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.baseline, self.cuts = np.diff(np.log(self._shares(y, weights))), np.zeros(1)

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        return NO_SETTINGS

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        against = scores[0] * (1 - 2 * y)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))

    def model_fields(self) -> dict[str, Any]:
        return super().model_fields() | {"link": "logit"}


class Ordinal(Logistic):
    """Log loss for ordered classes: one score, and P(class >= k) = sigmoid(score - cuts[k - 1]).

    A row of class k costs -log sigmoid(s - low) - log sigmoid(high - s) - log(1 - exp(low - high)), where low
    and high are the cuts either side of it. The cuts take one Newton step before each tree.
    """

    kernel = "ordinal"
    cuts: np.ndarray

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.shares = self._shares(y, weights)
        below, above = np.cumsum(self.shares)[:-1], np.cumsum(self.shares[::-1])[-2::-1]
        self.baseline, self.cuts = np.zeros(1), np.log(below / above)
        learned = np.ones(len(y)) if weights is None else weights
        by_class = [np.flatnonzero((y == k) & (learned > 0)) for k in range(self.n_classes)]
        each = max(100, 2 * PROBE_ROWS // self.n_classes)
        self.probe = np.concatenate([rows[spread_sample(len(rows), each)] for rows in by_class])
        self.labels, own = y[self.probe].astype(np.intp), learned[self.probe]
        self.weights = own * self.shares[self.labels] / np.bincount(self.labels, own)[self.labels]

    def _bounds(self) -> np.ndarray:
        return np.concatenate([[-np.inf], self.cuts, [np.inf]])

    def settings(self, output: int, scores: np.ndarray) -> np.ndarray:
        def by_class(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.labels, self.weights * values, self.n_classes)

        own, bounds, gaps = scores[0, self.probe], self._bounds(), np.diff(self.cuts)
        low, high = expit(own - bounds[self.labels]), expit(own - bounds[self.labels + 1])
        odds = 1 / np.expm1(np.minimum(gaps, 300))
        push, stiffness = self.shares[1:-1] * odds, self.shares[1:-1] * odds * (1 + odds)
        gradient = by_class(1 - low)[1:] - by_class(high)[:-1] + np.diff(push, prepend=0, append=0)
        curvature = by_class(low * (1 - low))[1:] + by_class(high * (1 - high))[:-1] + 1e-9
        below, above = np.append(0, stiffness), np.append(stiffness, 0)  # a class ties its two cuts together
        step = -solve_banded((1, 1), [-below, curvature + below + above, -above], gradient)
        # No cut moves by more than 1, and no class loses more than half its width.
        self.cuts = self.cuts + step / max(1, np.abs(step).max(), (-2 * np.diff(step) / gaps).max())
        return self._bounds()

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        bounds, labels = self._bounds(), y.astype(np.intp)
        width = np.log(-np.expm1(-np.diff(bounds)))[labels]
        return -log_expit(scores[0] - bounds[labels]) - log_expit(bounds[labels + 1] - scores[0]) - width
