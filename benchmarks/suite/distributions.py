"""Trees and forests whose response is a distribution."""

import numpy as np
import pandas as pd

import treecore_py as tc
from benchmarks.suite import datasets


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


class Distances:
    def setup(self) -> None:
        self.a, self.b = generated(50_000)[1], generated(50_000, seed=1)[1]

    def time_wasserstein(self) -> None:
        tc.wasserstein(self.a, self.b)
