"""Trees and forests whose response is a distribution."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import treecore_py as tc
from benchmarks.suite import datasets
from benchmarks.suite.calls import TREES, EveryCall
from benchmarks.suite.shapes import SHAPES, Shaped, shaped

MODELS = ["tree", "forest", "forest of numbers"]
TABLES = [*(shape for shape in SHAPES if shape != "100 classes"), "a million samples"]
RESPONSES = ["200 rows", "20,000 rows", "200,000 rows", "a million samples"]
DECILES = np.arange(1, 10) / 10


def generated(rows: int, columns: int = 10, seed: int = 0) -> tuple[np.ndarray, tc.Distributions]:
    """Samples of 20 to 60 values, whose location, spread and skew each follow other columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    location, spread, skew = (
        X[:, 0] + np.sin(2 * X[:, 1]),
        np.exp(0.4 * X[:, 2]),
        0.4 * np.tanh(X[:, 3] * X[:, 4]),
    )
    z = rng.standard_normal((rows, 60))
    values = location[:, None] + spread[:, None] * (z + skew[:, None] * (z * z - 1))
    sizes = rng.integers(20, 61, rows)
    return X, tc.Distributions.from_samples([row[:size] for row, size in zip(values, sizes, strict=True)])


def generated_numbers(rows: int, columns: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """One number per row, whose mean and spread follow different columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    mean = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 3] * (X[:, 4] > 0)
    return X, mean + np.exp(0.6 * X[:, 2]) * rng.standard_normal(rows)


def public(name: str) -> tuple[pd.DataFrame, tc.Distributions, np.ndarray]:
    """The predictors, the responses, and the groups that a fold must keep together."""
    about, X = datasets.meta("distribution", name), datasets.table("distribution", name, "main")
    response = about["response"]
    lines = datasets.table("distribution", name, response["table"])
    value = response.get("value") or (response["lower"], response["upper"])
    y = tc.Distributions.from_frame(lines, "unit_id", value, order=X["id"], weight=response.get("weight"))
    groups = X.groupby(about.get("group", "id")).ngroup().to_numpy()
    return X.drop(columns=["id", *about.get("not_predictors", [])]), y, groups


def samples_around(centres: np.ndarray, giant: bool) -> list[np.ndarray]:
    """Samples of 20 to 60 values. With `giant`, the first has a million."""
    rng = np.random.default_rng(len(centres))
    sizes = rng.integers(20, 61, len(centres))
    sizes[0] = 1_000_000 if giant else sizes[0]
    return np.split(np.repeat(centres, sizes) + rng.standard_normal(sizes.sum()), np.cumsum(sizes)[:-1])


def case(shape: str, model: str) -> tuple[Any, Shaped, Any]:
    """One of MODELS, a table and its response."""
    giant = shape == "a million samples"
    table = shaped("20,000 rows, NumPy" if giant else shape)
    if model == "tree":
        estimator = tc.DistributionTree(prune=None, min_samples_leaf=3, n_jobs=2)
    else:
        estimator = tc.DistributionForest(TREES, min_samples_leaf=3, n_jobs=2, random_state=0)
    if model == "forest of numbers":
        return estimator, table, table.numbers
    return estimator, table, tc.Distributions.from_samples(samples_around(table.numbers, giant))


class Responses:
    """Two sets of samples of one of RESPONSES, the histograms of the first, and the calls on them."""

    def __init__(self, shape: str) -> None:
        giant = shape == "a million samples"
        n_rows = 200 if giant else int(shape.split()[0].replace(",", ""))
        self.samples = samples_around(np.linspace(-1, 1, n_rows), giant)
        self.others = [2 * sample[1:] for sample in self.samples]
        self.a, self.b = map(tc.Distributions.from_samples, (self.samples, self.others))
        self.edges = np.linspace(-8, 8, 41)
        self.counts = self.a.histogram(self.edges)
        keys = np.repeat(np.arange(n_rows), list(map(len, self.samples)))
        self.lines = pd.DataFrame({"key": keys, "value": np.concatenate(self.samples)})
        self.lines = self.lines.sample(frac=1, random_state=0)

    def calls(self) -> dict[str, Callable[[], Any]]:
        keys = np.arange(len(self.a))
        return {
            "from_samples": lambda: tc.Distributions.from_samples(self.samples),
            "from_frame": lambda: tc.Distributions.from_frame(self.lines, "key", "value", order=keys),
            "from_histograms": lambda: tc.Distributions.from_histograms(self.edges, self.counts),
            "quantile": lambda: self.a.quantile(DECILES),
            "cdf": lambda: self.a.cdf(DECILES),
            "wasserstein": lambda: tc.wasserstein(self.a, self.b, p=1),
        }


class EveryShape(EveryCall):
    params = (TABLES, MODELS)

    def prepare(self, shape: str, model: str) -> tuple[Any, Any, Any]:
        estimator, table, y = case(shape, model)
        return estimator, table.X, y


class Forests:
    params = ([2_000, 50_000], ["distributions", "numbers"], [False, True])
    param_names = ("rows", "response", "constrained")

    def setup(self, rows: int, response: str, constrained: bool) -> None:
        self.X, self.y = (generated if response == "distributions" else generated_numbers)(rows)
        constraints = {0: 1} if constrained else None
        self.model = tc.DistributionForest(20, monotone_constraints=constraints, n_jobs=1, random_state=0)
        self.model.fit(self.X, self.y)

    def time_fit(self, *_: object) -> None:
        self.model.fit(self.X, self.y)

    def time_predict(self, *_: object) -> None:
        self.model.predict(self.X).quantile([0.1, 0.5, 0.9])

    def peakmem_fit(self, *_: object) -> None:
        self.model.fit(self.X, self.y)

    def track_score(self, rows: int, response: str, constrained: bool) -> float:
        return self.model.score(
            *(generated if response == "distributions" else generated_numbers)(5_000, seed=1)
        )


class PrunedTree:
    params = ("w2", "w1")
    param_names = ("criterion",)

    def setup(self, criterion: str) -> None:
        self.X, self.y = generated(5_000)

    def time_fit(self, criterion: str) -> None:
        tc.DistributionTree(criterion=criterion, n_jobs=1, random_state=0).fit(self.X, self.y)


class Describing:
    params = (RESPONSES, ["from_samples", "from_frame", "from_histograms", "quantile", "cdf", "wasserstein"])
    param_names = ("shape", "call")

    def setup(self, shape: str, call: str) -> None:
        self.call = Responses(shape).calls()[call]

    def time_call(self, *_: object) -> None:
        self.call()
