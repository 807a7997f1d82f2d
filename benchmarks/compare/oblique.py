"""Oblique and ordinal models beside scikit-learn, LightGBM and YDF.

python -m benchmarks.compare.oblique {trees,ensembles,noise,speed}
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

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
