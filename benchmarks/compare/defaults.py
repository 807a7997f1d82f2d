"""Test loss of boosting with every library's default settings and the same constraints.

python -m benchmarks.compare.defaults
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import xgboost
from scipy.stats import gmean
from sklearn.model_selection import RepeatedKFold

import treecore_py as tc
from benchmarks.compare.measure import header, row
from benchmarks.suite.datasets import Task, held_out_loss, names, public

LIBRARIES = ["treecore", "LightGBM", "XGBoost", "CatBoost"]


def default_model(library: str, task: Task):
    binary, given = task.kind == "binary", {"monotone_constraints": task.directions, "random_state": 0}
    if library == "treecore":
        return (tc.BoostingClassifier if binary else tc.BoostingRegressor)(n_jobs=1, **given)
    if library == "LightGBM":
        return (lightgbm.LGBMClassifier if binary else lightgbm.LGBMRegressor)(n_jobs=1, verbose=-1, **given)
    if library == "XGBoost":
        given["monotone_constraints"] = tuple(task.directions)
        return (xgboost.XGBClassifier if binary else xgboost.XGBRegressor)(
            n_jobs=1, enable_categorical=True, **given
        )
    return (catboost.CatBoostClassifier if binary else catboost.CatBoostRegressor)(
        cat_features=list(task.X.select_dtypes("category")),
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
        **given,
    )


def folds(task: Task) -> Iterator[tuple[Task, Task]]:
    """Five folds: twice over under 2,000 rows, and only the first two over 10,000."""
    parts = list(RepeatedKFold(n_splits=5, n_repeats=2, random_state=0).split(task.X))
    for pair in parts[: 10 if len(task.y) < 2000 else 5 if len(task.y) < 10_000 else 2]:
        yield tuple(replace(task, X=task.X.iloc[rows], y=task.y[rows]) for rows in pair)


def mean_loss(library: str, task: Task) -> float:
    if library == "CatBoost":  # it takes no gaps in a category
        text = {name: task.X[name].astype(object).fillna("gap") for name in task.X.select_dtypes("category")}
        task = replace(task, X=task.X.assign(**text).astype(dict.fromkeys(text, "category")))
    losses = [
        held_out_loss(default_model(library, task).fit(train.X, train.y), test) for train, test in folds(task)
    ]
    return float(np.mean(losses))


def main() -> None:
    warnings.simplefilter("ignore")
    header("data", "rows", "treecore's loss", *(f"{name} / treecore" for name in LIBRARIES[1:]))
    results = []
    for task in (public("monotone", name) for name in names("monotone", "binary", "regression")):
        losses = np.array([mean_loss(library, task) for library in LIBRARIES])
        results.append(losses)
        row([task.name, len(task.y), losses[0], *(f"{ratio:.3f}" for ratio in losses[1:] / losses[0])])
    losses = gmean(results)
    row(["geometric mean", "", "", *(f"{ratio:.3f}" for ratio in losses[1:] / losses[0])])


if __name__ == "__main__":
    main()
