"""How many times faster each variant of tree fits and predicts than its peer, on one thread.

python -m benchmarks.compare.variants [--shapes "mostly gaps" ...] [--variants MMT ...]
"""

import argparse
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from river.tree import HoeffdingTreeClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.compare.large import records
from benchmarks.compare.measure import header, race, row
from benchmarks.compare.oblique import YdfForest
from benchmarks.suite.calls import response
from benchmarks.suite.shapes import UNUSUAL, Shaped
from benchmarks.suite.variants import FOLDS, LEAVES, ROUNDS, TREES, VARIANTS, build, directions, shortened

SHOWN = ["200 rows, pandas", "20,000 rows, NumPy", *UNUSUAL]
SECONDS = 0.02  # that each side is given


class Pruned:
    """The least that choosing a size takes in scikit-learn: the path, and the folds for a single price."""

    def __init__(self, tree: Any, chosen: Any) -> None:
        self.tree, self.chosen = tree, chosen

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.tree.cost_complexity_pruning_path(X, y)
        cross_val_score(self.tree, X, y, cv=KFold(FOLDS, shuffle=True, random_state=0))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.chosen.predict(X)


class River:
    def fit(self, rows: list[dict], y: np.ndarray) -> Self:
        self.tree = HoeffdingTreeClassifier(nominal_attributes=["shop"] if "shop" in rows[0] else None)
        for own, label in zip(rows, y.tolist(), strict=True):
            self.tree.learn_one(own, label)
        return self

    def predict(self, rows: list[dict]) -> list[Any]:
        return list(map(self.tree.predict_one, rows))


def peer(variant: str, ours: Any, table: Shaped, y: np.ndarray) -> tuple[Any, Any]:
    """The peer of the fitted model `ours` and its input, or None twice if it cannot take the table."""
    light, signs = {"n_jobs": 1, "verbose": -1}, directions(table)
    if variant in ("oblique forest", "stream") and sparse.issparse(table.X):
        return None, None
    if variant == "stream":
        return River(), records(pd.DataFrame(table.X).rename(columns=str))
    if variant == "oblique forest":
        return YdfForest(TREES, regression=True), np.asarray(table.coded)
    if variant == "monotone boosting":
        return LGBMRegressor(n_estimators=ROUNDS, monotone_constraints=signs, **light), table.X
    if variant == "linear leaves":  # its first tree has constant leaves
        return LGBMRegressor(n_estimators=2, num_leaves=LEAVES, linear_tree=True, **light), table.X
    if variant == "monotone forest":
        return RandomForestRegressor(TREES, max_features=ours.max_features, monotonic_cst=signs), table.coded
    if variant == "MMT":
        return DecisionTreeClassifier(), table.coded
    tree = DecisionTreeClassifier() if variant == "pruned" else DecisionTreeRegressor()
    tree.set_params(monotonic_cst=signs if variant == "monotone tree" else None)
    chosen = clone(tree).set_params(max_leaf_nodes=max(ours.n_leaves_, 2)).fit(table.coded, y)
    return Pruned(tree, chosen), table.coded


def compare(variant: str, table: Shaped) -> str:
    model = build(variant, table)
    y = response(model, table)
    fits = race({"ours": partial(model.fit, table.X, y)}, SECONDS)[0]
    other, X = peer(variant, model, table, y)
    if other is None:
        return ""
    fits |= race({"peer": partial(other.fit, X, y)}, SECONDS)[0]
    calls = {"ours": partial(model.predict, table.X), "peer": partial(other.predict, X)}
    for call in calls.values():  # the first builds what the later ones use
        call()
    found = [times["peer"] / times["ours"] for times in (fits, race(calls, SECONDS / 2)[0])]
    return " / ".join(f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}" for ratio in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", default=SHOWN)
    parser.add_argument("--variants", nargs="*", default=list(VARIANTS))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    header("table", *given.variants)
    for shape in given.shapes:
        table = shortened(shape)
        row([shape, *(compare(variant, table) for variant in given.variants)])


if __name__ == "__main__":
    main()
