"""Random forests beside scikit-learn and scikit-learn-intelex, with the same columns per split.

python -m benchmarks.compare.forests [--tables 1000x28 flights ...] [--threads 1 2] [--parts speed ...]
"""

import argparse
import pickle
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import sklearn.ensemble
import sklearnex.ensemble
from scipy.stats import gmean
from sklearn.model_selection import RepeatedKFold, cross_val_score

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import Task, names, public, scorer, train_and_test

TABLES = ["1000x28", "1000x28r", "30000x28", "30000x28r", "30000x28m", "1000000x28", "1000000x28r", "flights"]
ROWS_TIMES_TREES = 300_000  # large tables get fewer trees, and never fewer than two


def as_numbers(task: Task) -> Task:
    """For the peers, which take no categories."""
    if not isinstance(task.X, pd.DataFrame):
        return task
    X = task.X.assign(**{name: task.X[name].cat.codes for name in task.X.select_dtypes("category")})
    return replace(task, X=X.fillna(X.median()).to_numpy(np.float64))


def forest(library, task: Task, **parameters):
    regression = task.kind == "regression"
    if library is tc:
        kind = tc.ForestRegressor if regression else tc.ForestClassifier
    else:
        kind = library.RandomForestRegressor if regression else library.RandomForestClassifier
    defaults = {"n_estimators": int(np.clip(ROWS_TIMES_TREES // len(task.y), 2, 100)), "random_state": 0}
    return kind(max_features=0.5 if regression else "sqrt", **defaults | parameters)


def squared_loss(model, test: Task) -> float:
    """The mean squared error, or the Brier score: a few trees give probabilities of exactly 0."""
    scores = scorer(model)(test.X)
    return float(np.mean((scores - (test.y if scores.ndim == 1 else np.eye(scores.shape[1])[test.y])) ** 2))


def compare_speed(train: Task, test: Task, threads: int) -> None:
    libraries = {"treecore": tc, "intelex": sklearnex.ensemble, "scikit-learn": sklearn.ensemble}
    data = {
        name: (train, test) if name == "treecore" else (as_numbers(train), as_numbers(test))
        for name in libraries
    }
    fits, fitted = race(
        {
            name: partial(forest(libraries[name], train, n_jobs=threads).fit, own.X, own.y)
            for name, (own, _) in data.items()
        },
        0.4,
    )
    predicts, _ = race({name: partial(scorer(fitted[name]), own.X) for name, (_, own) in data.items()}, 0.2)
    ours, theirs = fitted["treecore"], fitted["scikit-learn"]
    row(
        [
            train.name,
            ours.n_estimators,
            threads,
            *fits.values(),
            f"{fits['intelex'] / fits['treecore']:.1f}x",
            f"{squared_loss(ours, test) / squared_loss(theirs, data['scikit-learn'][1]):.3f}",
            f"{min(predicts['intelex'], predicts['scikit-learn']) / predicts['treecore']:.1f}x",
            f"{len(pickle.dumps(ours)) / len(pickle.dumps(theirs)):.2f}",
        ]
    )


def compare_monotone(train: Task, threads: int) -> None:
    plain = as_numbers(train)
    ours = forest(tc, train, n_jobs=threads, monotone_constraints=train.directions)
    theirs = forest(sklearn.ensemble, train, n_jobs=threads, monotonic_cst=train.directions)
    times, _ = race(
        {"ours": partial(ours.fit, train.X, train.y), "theirs": partial(theirs.fit, plain.X, plain.y)}, 0.4
    )
    row([train.name, ours.n_estimators, threads, *times.values(), f"{times['theirs'] / times['ours']:.1f}x"])


def compare_errors() -> None:
    ratios = []
    for task in (public("monotone", name) for name in names("monotone", "regression")):
        folds = RepeatedKFold(n_splits=5, n_repeats=3 if len(task.y) < 2000 else 1, random_state=0)
        score = partial(cross_val_score, y=task.y, cv=folds, scoring="neg_mean_squared_error")
        ours = forest(tc, task, n_estimators=50, monotone_constraints=task.directions)
        theirs = forest(sklearn.ensemble, task, n_estimators=50, monotonic_cst=task.directions)
        errors = [
            -score(m, X).mean() / task.y.var() for m, X in ((ours, task.X), (theirs, as_numbers(task).X))
        ]
        ratios.append(errors[0] / errors[1])
        row([task.name, *errors, ratios[-1]])
    row(["geometric mean", "", "", gmean(ratios)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--parts", nargs="+", default=["speed", "monotone", "error"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if "speed" in given.parts:
        seconds = ["treecore, s", "intelex, s", "scikit-learn, s"]
        header("table", "trees", "threads", *seconds, "fit / intelex", "loss", "predict", "size")
        for table in given.tables:
            for threads in given.threads:
                compare_speed(*train_and_test(table, 50_000), threads)
    if "monotone" in given.parts:
        header("table", "trees", "threads", "treecore, s", "scikit-learn, s", "fit")
        for table in (table for table in given.tables if not table.endswith("m")):
            compare_monotone(train_and_test(table, 0)[0], given.threads[0])
    if "error" in given.parts:
        header("data", "treecore", "scikit-learn", "ratio")
        compare_errors()


if __name__ == "__main__":
    main()
