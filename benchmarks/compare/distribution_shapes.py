"""Every call of the distribution models on tables of many shapes, and every call on a `Distributions`.

python -m benchmarks.compare.distribution_shapes models [--shapes ...] [--models ...]
python -m benchmarks.compare.distribution_shapes responses [--shapes ...]
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from quantile_forest import RandomForestQuantileRegressor
from scipy import sparse
from scipy.stats import wasserstein_distance
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.compare.shapes import ratios
from benchmarks.suite.calls import CALLS, TREES
from benchmarks.suite.distributions import DECILES, MODELS, RESPONSES, TABLES, Responses, case

LOOPED_ROWS = 2000  # a peer that takes one row at a time is timed on these, and scaled up


class Deciles:
    """A model whose `predict` goes all the way to the nine deciles."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any) -> Self:
        self.model.fit(X, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        if isinstance(self.model, RandomForestQuantileRegressor):
            return self.model.predict(X, list(DECILES))
        predicted = self.model.predict(X)
        return predicted.quantile(DECILES) if isinstance(predicted, tc.Distributions) else predicted

    def apply(self, X: Any) -> np.ndarray:
        return self.model.apply(X)

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.model.feature_importances_


def compare_models(shape: str, model: str) -> None:
    """scikit-learn is given the deciles ready made."""
    ours, table, y = case(shape, model)
    if model == "forest of numbers" and (shape == "mostly gaps" or sparse.issparse(table.X)):
        return  # quantile-forest takes no gaps, and cannot predict sparse rows
    if model == "tree":
        peer = DecisionTreeRegressor(min_samples_leaf=ours.min_samples_leaf)
    else:
        kind = RandomForestRegressor if model == "forest" else RandomForestQuantileRegressor
        peer = kind(
            TREES, **{name: getattr(ours, name) for name in ("min_samples_leaf", "max_features", "n_jobs")}
        )
    vectors = y.quantile(DECILES) if isinstance(y, tc.Distributions) else y
    row([shape, model, *ratios((Deciles(ours), table.X, y), (Deciles(peer), table.coded, vectors))])


def peer_calls(given: Responses) -> dict[str, tuple[Callable[[], Any], float]]:
    """Each peer's call, and the share of the rows that it covers."""
    few = [np.sort(sample) for sample in given.samples[:LOOPED_ROWS]]
    share, lines = len(few) / len(given.samples), pl.from_pandas(given.lines)
    by_key = lines.group_by("key").agg(pl.col("value").sort())
    deciles = [
        pl.col("value").list.get((pl.col("value").list.len() * u).cast(int)).alias(str(u)) for u in DECILES
    ]

    def levels() -> np.ndarray:
        totals = np.cumsum(given.counts, axis=1)
        return totals / totals[:, -1:]

    return {
        "from_samples": (lambda: [np.sort(sample) for sample in given.samples[:LOOPED_ROWS]], share),
        "from_frame": (lambda: lines.group_by("key").agg(pl.col("value").sort()), 1),
        "from_histograms": (levels, 1),
        "quantile": (lambda: by_key.select(deciles), 1),
        "cdf": (lambda: [sample.searchsorted(DECILES, "right") / len(sample) for sample in few], share),
        "wasserstein": (lambda: list(map(wasserstein_distance, few, given.others)), share),
    }


def compare_responses(shape: str) -> None:
    given = Responses(shape)
    ours, cells = given.calls(), []
    for name, (call, share) in peer_calls(given).items():
        times, _ = race({"ours": ours[name], "peer": call}, 0.03)
        cells.append(f"{times['peer'] / share / times['ours']:.2g}")
    row([shape, *cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["models", "responses"])
    parser.add_argument("--shapes", nargs="*")
    parser.add_argument("--models", nargs="*", default=MODELS)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    if asked.table == "responses":
        header("samples", *Responses(RESPONSES[0]).calls())
        for shape in asked.shapes or RESPONSES:
            compare_responses(shape)
    else:
        header("table", "model", "our fit, s", *CALLS)
        for model in asked.models:
            for shape in asked.shapes or TABLES:
                compare_models(shape, model)
