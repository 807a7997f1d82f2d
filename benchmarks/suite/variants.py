"""Pruned, monotone, oblique, linear and streaming trees, on every shape of table."""

import pickle
from typing import Any

import treecore_py as tc
from benchmarks.suite.calls import EveryCall, response
from benchmarks.suite.shapes import SHAPES, Shaped, shaped

FOLDS, ROUNDS, TREES, LEAVES = 3, 10, 2, 31
MOST_ROWS = {"2,000 columns": 500, "30,000 sparse columns": 2000}  # else the peers would take hours
MOST_ROWS |= {shape: 4000 for shape in SHAPES if shape.startswith("mostly")}
VARIANTS = {
    "pruned": (tc.TreeClassifier, {"cv": FOLDS}),
    "pruned regression": (tc.TreeRegressor, {"cv": FOLDS}),
    "monotone tree": (tc.TreeRegressor, {"cv": FOLDS}),
    "monotone forest": (tc.ForestRegressor, {"n_estimators": TREES}),
    "monotone boosting": (tc.BoostingRegressor, {"n_estimators": ROUNDS}),
    "MMT": (tc.MonotoneTreeClassifier, {"prune": None}),
    "oblique forest": (
        tc.ForestRegressor,
        {"n_estimators": TREES, "oblique": True, "max_depth": 15, "min_samples_leaf": 5},
    ),
    "linear leaves": (
        tc.TreeRegressor,
        {"linear_leaves": True, "prune": None, "max_leaf_nodes": LEAVES, "max_bins": 255},
    ),
    "stream": (tc.StreamingTreeClassifier, {}),
}


def shortened(shape: str) -> Shaped:
    table = shaped(shape)
    rows = slice(None if shape.startswith("200,000") else MOST_ROWS.get(shape, 10_000))
    return Shaped(table.X[rows], table.numbers[rows], table.classes)


def directions(table: Shaped) -> list[int]:
    return [1, -1, 1, -1] + [0] * (table.X.shape[1] - 4)


def build(variant: str, table: Shaped) -> Any:
    estimator, settings = VARIANTS[variant]
    model = estimator(n_jobs=1, **settings)
    if variant.startswith(("monotone", "MMT")):
        model.set_params(monotone_constraints=directions(table))
    return model if variant == "stream" else model.set_params(random_state=0)


class Variants(EveryCall):
    params = (SHAPES, list(VARIANTS))

    def prepare(self, shape: str, variant: str) -> tuple[Any, Any, Any]:
        table = shortened(shape)
        model = build(variant, table)
        return model, table.X, response(model, table)


class Pruning:
    """A tree caches its prices, so each call starts from a saved one."""

    params = (SHAPES, ["pruned", "monotone tree"])
    param_names = ("shape", "estimator")

    def setup(self, shape: str, variant: str) -> None:
        model, X, y = Variants().prepare(shape, variant)
        self.saved = pickle.dumps(model.fit(X, y))

    def time_path(self, *_) -> None:
        pickle.loads(self.saved).pruning_path_  # noqa: B018

    def time_another_size(self, *_) -> None:
        pickle.loads(self.saved).pruned(100)
