"""Oblique and ordinal models beside scikit-learn, LightGBM and YDF.

python -m benchmarks.compare.oblique [trees] [ensembles] [noise] [tree_speed] [forest_speed] [boosting_speed]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold
from sklearn.tree import DecisionTreeClassifier

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import Task, generated, names, public

Fit = Callable[[Task], Any]
N_TIMED_TREES = 10


def ordinal_tasks() -> list[Task]:
    """The ordinal sets, and the regression sets cut at their quintiles. Labels are class ranks."""
    tasks = []
    for name in names("monotone", "ordinal", "regression"):
        task = public("monotone", name)
        y = task.y
        if task.kind == "regression":
            y = np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8]), y)
        X, known = pd.get_dummies(task.X), dict(zip(task.X, task.directions, strict=True))
        ranks = np.unique(y, return_inverse=True)[1]
        tasks.append(Task(name, "ordinal", X.to_numpy(float), ranks, [known.get(c, 0) for c in X]))
    return tasks


def tuned_tree(task: Task) -> Any:
    grid = {"max_leaf_nodes": [4, 8, 16, 32, 64, 128, 256, 512, None], "min_samples_leaf": [1, 5]}
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0), grid, scoring="neg_mean_absolute_error", cv=folds
    )
    return search.fit(task.X, task.y).best_estimator_


def monotone_lightgbm(task: Task) -> Any:
    model = lightgbm.LGBMRegressor(monotone_constraints=task.directions, n_jobs=1, verbose=-1)
    return model.fit(task.X, task.y)


def ours(estimator: Any, **settings: Any) -> Fit:
    def fit(task: Task) -> Any:
        model = estimator(monotone_constraints=task.directions, random_state=0, n_jobs=1, **settings)
        return model.fit(task.X, task.y)

    return fit


def size(model: Any) -> tuple[float, float]:
    """The leaves, and the mean number of columns in a split."""
    if isinstance(model, DecisionTreeClassifier):
        return model.get_n_leaves(), 1
    if isinstance(model, lightgbm.LGBMRegressor):
        return np.nan, 1
    trees = model.model_.trees
    n_splits = trees.n_leaves - len(trees)
    return trees.n_leaves, 1 + (len(trees.sums.column) - len(trees.sums)) / max(n_splits, 1)


def cross_validate(fit: Fit, task: Task, repeats: int, noise: float = 0.0) -> np.ndarray:
    """The mean MAE, leaves and columns per split. A share `noise` of training labels is drawn at random."""
    figures, rng = [], np.random.default_rng(0)
    for train, test in RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(task.X):
        top = task.y.max()
        y = np.where(rng.random(len(train)) < noise, rng.integers(0, top + 1, len(train)), task.y[train])
        model = fit(replace(task, X=task.X[train], y=y))
        labels = np.clip(np.rint(model.predict(task.X[test])), 0, top)
        figures.append([np.abs(labels - task.y[test]).mean(), *size(model)])
    return np.mean(figures, axis=0)


def compare(fits: dict[str, Fit], measures: list[str]) -> None:
    """A table of each fit's first `measures` by data set, and their geometric means."""
    header("set", *(f"{name}: {measure}" for name in fits for measure in measures))
    lines = []
    for task in ordinal_tasks():
        repeats = 1 if len(task.y) > 4000 else 3
        lines.append(
            [f for fit in fits.values() for f in cross_validate(fit, task, repeats)[: len(measures)]]
        )
        row([task.name, *lines[-1]])
    row(["geometric mean", *gmean(lines)])


def trees() -> None:
    fits = {"scikit-learn": tuned_tree, "MMT": ours(tc.MonotoneTreeClassifier)}
    fits["MMT-L1"] = ours(tc.MonotoneTreeClassifier, l1=0.1)
    compare(fits, ["MAE", "leaves", "columns"])


def ensembles() -> None:
    fits = {
        "LightGBM": monotone_lightgbm,
        "forest": ours(tc.ForestClassifier),
        "oblique forest": ours(tc.ForestClassifier, oblique=True),
        "oblique boosting": ours(tc.BoostingClassifier, oblique=True, n_estimators=100),
    }
    compare(fits, ["MAE"])


def noise() -> None:
    tasks = [task for task in ordinal_tasks() if len(task.y) < 4000]
    fits = {"scikit-learn": tuned_tree, "MMT": ours(tc.MonotoneTreeClassifier)}
    header("noisy labels", *fits)
    for share in (0.0, 0.1, 0.2, 0.3):
        means = [gmean([cross_validate(fit, task, 1, share)[0] for task in tasks]) for fit in fits.values()]
        row([f"{share:.0%}", *means])


def timed_rows(title: str, fits: dict[str, Fit], kind: str) -> None:
    """Fit on 100,000 generated rows, and score on 50,000 more."""
    whole = generated(150_000, 20, kind)
    task, X, y = (
        replace(whole, X=whole.X[:100_000], y=whole.y[:100_000]),
        whole.X[100_000:],
        whole.y[100_000:],
    )
    times, models = race({name: partial(fit, task) for name, fit in fits.items()})
    for name, model in models.items():
        predicted = model.predict(X)
        row([title, name, times[name], np.mean(predicted == y), np.abs(predicted - y).mean()])


def tree_speed() -> None:
    header("target", "tree", "seconds", "accuracy", "MAE")
    fits = {
        "scikit-learn": lambda task: DecisionTreeClassifier(random_state=0).fit(task.X, task.y),
        "MMT, 4 columns constrained": ours(tc.MonotoneTreeClassifier, prune=None),
        "MMT, all constrained": lambda task: tc.MonotoneTreeClassifier(prune=None, n_jobs=1).fit(
            task.X, task.y
        ),
    }
    for kind in ("binary", "ordinal"):
        timed_rows(kind, fits, kind)


class YdfForest:
    """Sparse oblique splits, with as many projections per node as there are columns."""

    def __init__(self, n_trees: int, regression: bool = False) -> None:
        import ydf

        self.regression = regression
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
            num_trees=n_trees,
            split_axis="SPARSE_OBLIQUE",
            sparse_oblique_num_projections_exponent=1.0,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=1,
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model = self.learner.train(self.named(X) | {"y": y}, verbose=0)
        return self

    @staticmethod
    def named(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{j}": column for j, column in enumerate(X.T)}

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.regression:
            return self.model.predict(self.named(X), num_threads=1)
        return self.model.predict_class(self.named(X)).astype(int)


def forest_speed() -> None:
    def forest(n_trees: int = N_TIMED_TREES, **limits: Any) -> Fit:
        model = tc.ForestClassifier(n_trees, oblique=True, n_jobs=1, random_state=0, **limits)
        return lambda task: model.fit(task.X, task.y)

    header("target", "forest", "seconds", "accuracy", "MAE")
    fits = {
        "YDF": lambda task: YdfForest(N_TIMED_TREES).fit(task.X, task.y),
        "treecore": forest(),
        "treecore, twice the trees": forest(2 * N_TIMED_TREES),
    }
    fits["treecore with YDF's limits"] = forest(max_depth=15, min_samples_leaf=5)
    for kind in ("binary", "multiclass"):
        timed_rows(kind, fits, kind)


def boosting_speed() -> None:
    """Both grow 31 leaves best first, at a rate of 0.1, and are scored on 20,000 more rows."""
    import ydf

    header("rows", "rounds", "threads", "treecore (s)", "YDF (s)", "ratio", "treecore RMSE", "YDF RMSE")
    for n_rows, n_rounds in ((2000, 50), (20_000, 20), (200_000, 3)):
        task = generated(n_rows + 20_000, 20, "regression")
        X, y, unseen = task.X[:n_rows], task.y[:n_rows], task.X[n_rows:]
        for n_jobs in (1, 2):
            model = tc.BoostingRegressor(
                n_rounds, learning_rate=0.1, max_leaf_nodes=31, oblique=True, n_jobs=n_jobs, random_state=0
            )
            learner = ydf.GradientBoostedTreesLearner(
                label="y",
                task=ydf.Task.REGRESSION,
                num_trees=n_rounds,
                split_axis="SPARSE_OBLIQUE",
                sparse_oblique_num_projections_exponent=1.0,
                growing_strategy="BEST_FIRST_GLOBAL",
                max_num_nodes=31,
                max_depth=-1,
                validation_ratio=0.0,
                early_stopping="NONE",
                num_threads=n_jobs,
            )
            train = partial(learner.train, YdfForest.named(X) | {"y": y}, verbose=0)
            times, fitted = race({"ours": partial(model.fit, X, y), "YDF": train})
            predicted = model.predict(unseen), fitted["YDF"].predict(YdfForest.named(unseen))
            errors = [np.sqrt(np.mean((own - task.y[n_rows:]) ** 2)) for own in predicted]
            row([n_rows, n_rounds, n_jobs, *times.values(), times["YDF"] / times["ours"], *errors])


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (trees, ensembles, noise, tree_speed, forest_speed, boosting_speed)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
