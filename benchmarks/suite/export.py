"""Writing models as text, rules, SQL, ONNX and pictures."""

from typing import Any

import treecore_py as tc
from benchmarks.suite.review import OnShapes


class Exports(OnShapes):
    def time_to_text(self, *_) -> None:
        self.model.to_text()

    def time_rules(self, *_) -> None:
        self.model.rules()

    def time_to_sql(self, *_) -> None:
        self.model.to_sql("duckdb")

    def time_to_onnx(self, *_) -> None:
        self.model.to_onnx()

    def time_plot_tree(self, *_) -> None:
        rendered(tc.plot_tree(self.model))

    def time_plot_response(self, *_) -> None:
        rendered(tc.plot_response(self.model, self.X, 1))

    def time_plot_importances(self, *_) -> None:
        rendered(tc.plot_importances(self.model))

    def peakmem_to_sql(self, *_) -> None:
        self.model.to_sql("duckdb")


def rendered(figure: Any) -> None:
    from matplotlib import pyplot

    figure.canvas.draw()
    pyplot.close(figure)
