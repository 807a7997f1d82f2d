"""The calls that every estimator has, for the plain ones, on every shape of table."""

import pickle
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

import treecore_py as tc
from benchmarks.suite.datasets import scorer
from benchmarks.suite.shapes import SHAPES, Shaped, shaped

CALLS = ["fit", "predict", "apply", "importances", "save", "load"]
ROUNDS, TREES = 30, 6
ESTIMATORS = {
    "BoostingClassifier": {"n_estimators": ROUNDS},
    "BoostingRegressor": {"n_estimators": ROUNDS},
    "ForestClassifier": {"n_estimators": TREES},
    "ForestRegressor": {"n_estimators": TREES},
    "TreeClassifier": {"prune": None},
    "TreeRegressor": {"prune": None},
}


def build(estimator: str, threads: int) -> Any:
    return getattr(tc, estimator)(**ESTIMATORS[estimator], n_jobs=threads, random_state=0)


def response(model: Any, table: Shaped) -> np.ndarray:
    return table.labels if is_classifier(model) else table.numbers


def calls(model: Any, X: Any, y: Any) -> dict[str, Callable[[], Any]]:
    """Each of CALLS, for one of our estimators or a peer's. `model` is fitted."""
    saved = pickle.dumps(model)
    return {
        "fit": lambda: model.fit(X, y),
        "predict": lambda: scorer(model)(X),
        "apply": lambda: model.apply(X) if hasattr(model, "apply") else model.predict(X, pred_leaf=True),
        "importances": lambda: model.feature_importances_,
        "save": lambda: pickle.dumps(model),
        "load": lambda: pickle.loads(saved),
    }


class EveryCall(ABC):
    """A subclass gives `params`, and `prepare`, which takes them and returns an estimator, X and y."""

    param_names = ("shape", "estimator")
    repeat, warmup_time = (1, 3, 2.0), 0

    @abstractmethod
    def prepare(self, *params) -> tuple[Any, Any, Any]: ...

    def setup(self, *params) -> None:
        model, X, y = self.prepare(*params)
        self.calls = calls(model.fit(X, y), X, y)

    def time_fit(self, *_) -> None:
        self.calls["fit"]()

    def peakmem_fit(self, *_) -> None:
        self.calls["fit"]()

    def time_predict(self, *_) -> None:
        self.calls["predict"]()

    def time_apply(self, *_) -> None:
        self.calls["apply"]()

    def time_importances(self, *_) -> None:
        self.calls["importances"]()

    def time_save(self, *_) -> None:
        self.calls["save"]()

    def time_load(self, *_) -> None:
        self.calls["load"]()


class Plain(EveryCall):
    params = (SHAPES, list(ESTIMATORS))

    def prepare(self, shape: str, estimator: str) -> tuple[Any, Any, Any]:
        model, table = build(estimator, 2), shaped(shape)
        return model, table.X, response(model, table)


def time_import() -> None:
    subprocess.run([sys.executable, "-c", "import treecore_py"], check=True)
