"""Targets: the statistics that split search sums, and the values that nodes take."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treecore.runs import run_classes, run_means, run_only_class, run_quantiles
from treecore_py.data.targets import Labels
from treecore_py.model.links import class_shares


@dataclass(frozen=True, eq=False)
class RowStatistics:
    """All that split search knows of a target: `labels`, or `response` with or without `values`."""

    criterion: str
    width: int = 1  # classes, or columns of `values`
    labels: np.ndarray | None = None  # int32 (rows,)
    response: np.ndarray | None = (
        None  # (rows,): gives direction, orders levels, and is what sums are fitted to
    )
    values: np.ndarray | None = None  # (rows, width); None for the squared error of `response` itself
    ranks: np.ndarray | None = None  # uint32, the order of each column of `values`: for absolute error
    ordered: bool = False  # the labels, or `response`, are a fair order for a category's levels

    @classmethod
    def of_vectors(
        cls, criterion: str, values: np.ndarray, response: np.ndarray, ordered: bool = False
    ) -> "RowStatistics":
        if criterion == "squared_error" and values.shape[1] == 1 and np.array_equal(values[:, 0], response):
            return cls(criterion, response=response)
        ranks = np.column_stack([dense_ranks(v) for v in values.T]) if criterion == "absolute_error" else None
        return cls(criterion, values.shape[1], None, response, np.ascontiguousarray(values), ranks, ordered)


class Runs(NamedTuple):
    """Some nodes' rows, as the arguments that the kernels of `treecore.runs` begin with."""

    start: np.ndarray
    size: np.ndarray
    rows: np.ndarray
    weights: np.ndarray


def dense_ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1].astype(np.uint32)


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest magnitude: dividing by it is exact, and keeps squares in range."""
    return float(np.ldexp(1.0, int(np.frexp(max(values.max(), -values.min()))[1]) - 1))


class Target:
    """What trees and forests learn. `weights` are the rows' own, or None if they are equal."""

    statistics: RowStatistics
    n_outputs: int  # the width of the values
    weights: np.ndarray | None = None
    emphasis: np.ndarray | None = None  # a further factor on each row's weight, in split search alone
    gain_unit: float = 1.0  # times this, a gain is weight times the fall in impurity, in the user's units

    def values(self, runs: Runs) -> np.ndarray:
        """The value of each node, (nodes, width)."""
        raise NotImplementedError

    def shared_values(self, runs: Runs) -> tuple[np.ndarray, np.ndarray | None]:
        """A table of values, and each node's row in it; None if node i has row i."""
        return self.values(runs), None

    def errors(self, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The unweighted loss of giving the raw scores `raw` to `rows`."""
        raise NotImplementedError

    def model_fields(self) -> dict[str, Any]:
        """The fields of `Model` that say what the values mean."""
        return {}


class Numbers(Target):
    """One or several numeric outputs."""

    CRITERIA = ("squared_error", "absolute_error", "poisson")

    def __init__(self, y: np.ndarray, criterion: str, weights: np.ndarray | None = None) -> None:
        self.y, self.criterion, self.weights = np.ascontiguousarray(y.reshape(len(y), -1)), criterion, weights
        if criterion == "poisson":
            check_counts(self.y)
        self.n_outputs, unit = self.y.shape[1], unit_of(self.y)
        scaled = self.y / unit
        response = scaled.mean(axis=1) if scaled.shape[1] > 1 else scaled[:, 0]
        if criterion == "absolute_error":  # mean ranks compare two sides as robustly as medians do
            response = np.searchsorted(np.sort(response), response) / len(response)
        self.statistics = RowStatistics.of_vectors(criterion, scaled, response)
        self.gain_unit = unit * unit if criterion == "squared_error" else unit

    def values(self, runs: Runs) -> np.ndarray:
        if self.criterion == "absolute_error":
            return run_quantiles(*runs, self.y, 0.5)
        return run_means(*runs, self.y)

    def errors(self, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        misses = np.abs(raw - self.y[rows])
        return (misses if self.criterion == "absolute_error" else misses**2).mean(axis=1)


def check_counts(y: np.ndarray) -> None:
    for row in np.nonzero(y < 0)[0][:1]:
        raise ValueError(f"the Poisson loss needs y >= 0, but y is negative in row {row}")
    if not y.any(axis=0).all():
        raise ValueError("the Poisson loss needs some y above 0")


class Classes(Target):
    """Class labels. Two classes, or ordered ones, take the values P(class >= k); others, class shares."""

    CRITERIA = ("gini", "entropy", "rank_mutual_information", "rank_gini")

    def __init__(
        self,
        labels: Labels,
        criterion: str,
        weights: np.ndarray | None = None,
        costs: np.ndarray | None = None,
    ) -> None:
        self.labels, self.weights, self.costs = labels, weights, costs
        self.n_classes = n_classes = len(labels.classes)
        self.cumulative = n_classes == 2 or (labels.ordered and n_classes > 2)
        self.n_outputs = n_classes - self.cumulative
        if criterion.startswith("rank") and n_classes > 2 and not labels.ordered:
            raise ValueError(f"criterion={criterion!r} needs ordered classes: pass class_order")
        if (
            criterion == "gini" and self.cumulative and n_classes > 2
        ):  # near misses then cost less than far ones
            reaches = labels.codes[:, None] >= np.arange(1.0, n_classes)
            self.statistics = RowStatistics.of_vectors(criterion, reaches * 1.0, labels.codes * 1.0, True)
        else:
            self.statistics = RowStatistics(criterion, n_classes, labels.codes, ordered=self.cumulative)
        stakes = None if costs is None else (costs - costs.min(axis=1, keepdims=True)).sum(axis=1)
        if stakes is not None and np.ptp(stakes) > 0:  # Breiman's altered priors
            self.emphasis = np.maximum(stakes / stakes.max(), 1e-9)[labels.codes]

    def shares(self, totals: np.ndarray) -> np.ndarray:
        if not self.cumulative:
            return totals / totals.sum(axis=1, keepdims=True)
        tails = np.cumsum(totals[:, ::-1], axis=1)
        return np.ascontiguousarray(tails[:, -2::-1] / tails[:, -1:])

    def values(self, runs: Runs) -> np.ndarray:
        return self.shares(run_classes(*runs, self.labels.codes, self.n_classes))

    def shared_values(self, runs: Runs) -> tuple[np.ndarray, np.ndarray | None]:
        """Pure leaves of one class share a row."""
        rows = run_only_class(runs.start, runs.size, runs.rows, self.labels.codes)
        mixed = np.flatnonzero(rows < 0)
        rows[mixed] = self.n_classes + np.arange(len(mixed))
        own = self.values(runs._replace(start=runs.start[mixed], size=runs.size[mixed]))
        return np.concatenate([self.shares(np.eye(self.n_classes)), own]), rows

    def errors(self, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The Brier score."""
        shares = class_shares(raw) if self.cumulative else raw
        return (shares**2).sum(axis=1) + 1 - 2 * shares[np.arange(len(rows)), self.labels.codes[rows]]

    def model_fields(self) -> dict[str, Any]:
        link = "at_least" if self.cumulative else "shares"
        return {"link": link, "classes": self.labels.classes, "costs": self.costs}
