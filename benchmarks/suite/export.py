"""Writing large models as text, rules, SQL, ONNX and pictures."""

from functools import cache
from typing import Any

import numpy as np

import treecore_py as tc
from benchmarks.suite import datasets

MODELS = ("boosting", "forest")


@cache
def fitted(name: str) -> tuple[Any, np.ndarray]:
    """1,000 boosted trees of 31 leaves, or a forest of 100 full trees, and the rows that it was fitted on."""
    task = datasets.generated(20_000, 28)
    if name == "forest":
        model: Any = tc.ForestClassifier(100, min_samples_leaf=1, random_state=0)
    else:
        model = tc.BoostingClassifier(1000, max_leaf_nodes=31, early_stopping=False, random_state=0)
    return model.fit(task.X, task.y), np.asarray(task.X)


class Exports:
    params = MODELS
    param_names = ("model",)
    timeout = 300

    def setup(self, name: str) -> None:
        self.model, self.X = fitted(name)

    def time_to_text(self, _: str) -> None:
        self.model.to_text()

    def time_rules(self, _: str) -> None:
        self.model.rules()

    def time_to_sql(self, _: str) -> None:
        self.model.to_sql("sqlite")

    def time_to_onnx(self, _: str) -> None:
        self.model.to_onnx()

    def time_plot_tree(self, _: str) -> None:
        _draw(tc.plot_tree(self.model))

    def time_plot_response(self, _: str) -> None:
        _draw(tc.plot_response(self.model, self.X, 0))

    def time_plot_importances(self, _: str) -> None:
        _draw(tc.plot_importances(self.model))

    def peakmem_to_sql(self, _: str) -> None:
        self.model.to_sql("sqlite")


def _draw(figure: Any) -> None:
    from matplotlib import pyplot

    figure.canvas.draw()
    pyplot.close(figure)
