"""Linked tables: accuracy on the public sets, and speed beside Khiops and featuretools.

python -m benchmarks.compare.linked {accuracy,slides,boosting,scale} [SET ...]
python -m benchmarks.compare.linked {khiops,featuretools} [SET ...] --python PEERS_PYTHON
"""

import argparse
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier

import treecore_py as tc
from benchmarks.compare.linked_peers import group_by, score
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.linked_sets import CARAF, LinkedTask, ledger, public

SEEDS = (0, 1, 2)
SEARCHES = ("simple", "rrhcca", "random", "global", None)


def validate(task: LinkedTask, X: Any, make: Callable[..., Any]) -> str:
    """The mean over the seeds of the score of all held-out rows together, and half the seeds' range."""
    scores, classes = [], np.unique(task.y)
    for seed in SEEDS if len(task.y) < 50_000 else SEEDS[:1]:
        folds, probabilities = task.folds(seed), np.zeros((len(task.y), len(classes)))
        for train, test in folds:
            model = make(random_state=seed, n_jobs=1).fit(X[train], task.y[train])
            probabilities[np.ix_(test, np.searchsorted(classes, model.classes_))] = model.predict_proba(
                X[test]
            )
        held = np.concatenate([test for _, test in folds])
        scores.append(score(task, task.y[held], classes, probabilities[held]))
    return f"{np.mean(scores):.2f}" + (f" ± {np.ptp(scores) / 2:.2f}" if len(scores) > 1 else "")


def accuracy(names: list[str]) -> None:
    header("set", "treecore forest", "with max_thresholds=1", "group-by + scikit-learn forest")
    for task in map(public, names or [*CARAF, "berka_loans", "accidents", "elephant", "fox", "tiger"]):
        ours = [
            validate(task, task.relational(), partial(tc.ForestClassifier, max_thresholds=n))
            for n in (None, 1)
        ]
        row([task.name, *ours, validate(task, group_by(task), RandomForestClassifier)])


def boosting(names: list[str]) -> None:
    header("set", "treecore, 100 rounds", "group-by + LightGBM, 100 rounds")
    for task in map(public, names or ["berka_loans", "accidents"]):
        ours = validate(task, task.relational(), partial(tc.BoostingClassifier, 100))
        row([task.name, ours, validate(task, group_by(task), partial(LGBMClassifier, verbose=-1))])


def slides(names: list[str]) -> None:
    """33 trees and one seed: out-of-bag accuracy, or that on the official test rows."""
    header("set", *map(str, SEARCHES))
    for task in map(public, names or CARAF):
        X, cells = task.relational(), []
        for search in SEARCHES:
            forest = tc.ForestClassifier(33, aggregate_search=search, random_state=0, n_jobs=1)
            if task.test_rows is None:
                cells.append(forest.set_params(oob_score=True).fit(X, task.y).oob_score_)
            else:
                [(train, test)] = task.folds(0)
                cells.append(forest.fit(X[train], task.y[train]).score(X[test], task.y[test]))
        row([task.name, *(f"{100 * cell:.2f}" for cell in cells)])


def speed(peer: str, python: str, names: list[str]) -> None:
    """From the frames to a fitted model, on the first fold."""
    search = None if peer == "khiops" else "simple"
    header("set", "treecore s", f"{peer} s", "ratio", "treecore score", f"{peer} score")
    for task in map(public, names or ["diterpenes", "optdigits", "accidents", "auslan"]):
        command = [python, "-m", "benchmarks.compare.linked_peers", peer, task.name]
        theirs, their_score = map(float, subprocess.check_output(command, text=True).split()[-2:])
        X, (train, test) = task.relational(), task.folds(0)[0]
        forest = tc.ForestClassifier(aggregate_search=search, random_state=0, n_jobs=1)
        ours = race({"fit": partial(forest.fit, X[train], task.y[train])}, 0.3)[0]["fit"]
        our_score = score(task, task.y[test], forest.classes_, forest.predict_proba(X[test]))
        row([task.name, ours, theirs, theirs / ours, our_score, their_score])


def scale(sizes: list[str]) -> None:
    """Ten trees on one thread. The peak counts what the fit allocates through NumPy, beside the tables."""
    header(
        "main x child rows",
        "tables MB",
        "peak MB",
        "fit s",
        "predict s",
        "one main row, with its own rows ms",
    )
    for n_child in map(int, sizes or [2_500_000, 5_000_000, 10_000_000]):
        task = ledger(100_000, n_child)
        X, forest = task.relational(), tc.ForestClassifier(10, random_state=0, n_jobs=1)
        tables = sum(frame.memory_usage(deep=True).sum() for frame in (task.main, task.links[0][1]))
        tracemalloc.start()
        start = time.perf_counter()
        forest.fit(X, task.y)
        fit, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        one = task.subset(np.arange(1)).relational()
        times, _ = race({"all": partial(forest.predict, X), "one": partial(forest.predict, one)}, 0.1)
        row([task.name, tables / 1e6, peak / 1e6, fit, times["all"], 1000 * times["one"]])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (accuracy, slides, boosting, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*tables, "khiops", "featuretools"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has the peer")
    given = parser.parse_args()
    tables.get(given.table, partial(speed, given.table, given.python))(given.sets)
