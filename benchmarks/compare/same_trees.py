"""How many times faster each review and export call is than its peer, on the same trees.

python -m benchmarks.compare.same_trees [--shapes "mostly gaps" ...] [--models tree ...] [--calls SHAP ...]

LightGBM or scikit-learn fits the trees, and treecore converts them. Both sides use one thread.
"""

import argparse
import gc
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import shap
import skl2onnx
import treelite
from matplotlib import pyplot
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy import sparse
from sklearn import ensemble, inspection, tree
from threadpoolctl import threadpool_limits

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.calls import ROUNDS, TREES
from benchmarks.suite.export import rendered
from benchmarks.suite.review import rows_to_explain
from benchmarks.suite.shapes import shaped

Jobs = tuple[Callable[[], Any], Callable[[], Any]] | None  # ours and the peer's, if there is one
SHAPES = ["200 rows, NumPy", "20,000 rows, pandas", "200,000 rows, NumPy", "2,000 columns", "100 classes"]
SHAPES += ["10,000 levels", "30,000 sparse columns"]
MODELS = {
    "boosting": lambda: lightgbm.LGBMClassifier(n_estimators=ROUNDS, n_jobs=1, verbose=-1),
    "forest": lambda: ensemble.RandomForestClassifier(TREES, random_state=0),
    "tree": lambda: tree.DecisionTreeClassifier(random_state=0),
}
PLOTTED_DEPTH, PLOTTED_ROWS = 4, 200


@dataclass
class Twins:
    original: Any
    X: Any

    @classmethod
    def fitted(cls, shape: str, name: str) -> "Twins":
        table = shaped(shape)
        X = table.X if name == "boosting" else table.coded
        return cls(MODELS[name]().fit(X, table.labels), X)

    @cached_property
    def model(self) -> Any:
        return tc.convert(self.original).set_params(n_jobs=1)

    @cached_property
    def booster(self) -> Any:
        return getattr(self.original, "booster_", None)

    def shap(self, rows: int | None = None) -> Jobs:
        X = self.X[: rows or rows_to_explain(self.model)]
        if self.booster:
            return lambda: self.model.shap_values(X), lambda: self.original.predict(X, pred_contrib=True)
        explainer, dense = shap.TreeExplainer(self.original), X.toarray() if sparse.issparse(X) else X
        return lambda: self.model.shap_values(X), lambda: explainer.shap_values(dense, check_additivity=False)

    def reasons(self) -> Jobs:
        """The peer only finds the SHAP values."""
        X = self.X[: rows_to_explain(self.model)]
        return lambda: self.model.reason_codes(X, adverse=1), self.shap()[1]

    def convert(self) -> Jobs:
        """The peer only makes Treelite's model. It takes a single tree as a forest of one."""
        if self.booster:
            return lambda: tc.convert(self.original), lambda: treelite.frontend.from_lightgbm(self.booster)
        forest = self.original
        if not hasattr(forest, "estimators_"):
            forest = ensemble.RandomForestClassifier(1)
            vars(forest).update(vars(self.original), estimators_=[self.original])
        return lambda: tc.convert(self.original), lambda: treelite.sklearn.import_model(forest)

    def text(self) -> Jobs:
        if self.booster:
            return self.model.to_text, self.booster.dump_model
        trees = getattr(self.original, "estimators_", [self.original])
        return self.model.to_text, lambda: [tree.export_text(one, max_depth=sys.maxsize) for one in trees]

    def onnx(self) -> Jobs:
        width = self.X.shape[1]
        if self.booster:
            inputs = [("X", FloatTensorType([None, width]))]
            return self.model.to_onnx, lambda: onnxmltools.convert_lightgbm(self.original, "", inputs)
        return self.model.to_onnx, lambda: skl2onnx.to_onnx(self.original, np.zeros((1, width), np.float32))

    def plot_tree(self) -> Jobs:
        """The first tree's top, with as many tips on either side. LightGBM's own plot needs Graphviz."""
        if self.booster:
            return None
        first = getattr(self.original, "estimators_", [self.original])[0]
        tips = (tree.export_text(first, max_depth=PLOTTED_DEPTH).count("|---") + 2) // 3

        def theirs() -> None:
            tree.plot_tree(first, max_depth=PLOTTED_DEPTH, filled=True, fontsize=9)
            rendered(pyplot.gcf())

        return lambda: rendered(tc.plot_tree(self.model, max_leaves=tips)), theirs

    def plot_response(self) -> Jobs:
        """The peer takes 100 values of the column and one class. treecore takes 200 or more, and all."""
        X = self.X[:PLOTTED_ROWS]
        dense = X.toarray() if sparse.issparse(X) else X

        def theirs() -> None:
            draw = inspection.PartialDependenceDisplay.from_estimator
            rendered(draw(self.original, dense, [1], kind="both", subsample=100, target=1).figure_)

        return lambda: rendered(tc.plot_response(self.model, X, 1)), theirs


CALLS: dict[str, Callable[[Twins], Jobs]] = {
    "SHAP": Twins.shap,
    "SHAP, one row": lambda twins: twins.shap(1),
    "reasons": Twins.reasons,
    "convert": Twins.convert,
    "text": Twins.text,
    "ONNX": Twins.onnx,
    "plot_tree": Twins.plot_tree,
    "plot_response": Twins.plot_response,
}


def ratio(jobs: Jobs) -> str:
    if jobs is None:
        return ""
    jobs[0]()  # the first call builds the explainer, as the peer's constructor has
    times, _ = race(dict(zip(("ours", "peer"), jobs, strict=True)), 0.02)
    found = times["peer"] / times["ours"]
    return f"{found:.0f}" if found >= 10 else f"{found:.2g}"


@threadpool_limits.wrap(limits=1)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, every in {"shapes": SHAPES, "models": MODELS, "calls": CALLS}.items():
        parser.add_argument(f"--{name}", nargs="*", default=list(every))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(100_000)  # for the peers
    gc.freeze()  # or a collection of the peers' modules lands on whichever call is running
    header("table", "model", "leaves", *given.calls)
    for name in given.models:
        for shape in given.shapes:
            twins = Twins.fitted(shape, name)
            row([shape, name, f"{twins.model.n_leaves_:,}", *(ratio(CALLS[c](twins)) for c in given.calls)])


if __name__ == "__main__":
    main()
