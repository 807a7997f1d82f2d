"""How many times faster each call is than the peer's: LightGBM for boosting, scikit-learn for the rest.

python -m benchmarks.compare.shapes [--shapes "mostly gaps" ...] [--estimators boosting ...] [--threads 2]
"""

import argparse
import subprocess
import sys
import time
import warnings
from functools import partial

import lightgbm
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.compare.measure import header, race, row
from benchmarks.suite.shapes import ESTIMATORS, ROUNDS, SHAPES, TREES, build, calls, shaped

CALLS = ["fit", "predict", "apply", "importances", "save", "load"]


def peer(estimator: str, threads: int):
    if estimator == "boosting":
        return lightgbm.LGBMClassifier(n_estimators=ROUNDS, n_jobs=threads, verbose=-1)
    return (
        RandomForestClassifier(TREES, n_jobs=threads) if estimator == "forest" else DecisionTreeClassifier()
    )


def compare(shape: str, estimator: str, threads: int) -> None:
    X, y = shaped(shape)
    plain = X
    if estimator != "boosting" and isinstance(X, pd.DataFrame):  # scikit-learn takes no categories
        plain = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
    sides, first_fit = {}, {}
    for name, model, table in (
        ("ours", build(estimator, threads), X),
        ("peer", peer(estimator, threads), plain),
    ):
        start = time.perf_counter()
        model.fit(table, y)
        first_fit[name] = time.perf_counter() - start
        sides[name] = calls(model, table, y)
    times = [
        first_fit
        if call == "fit" and first_fit["ours"] > 0.05
        else race({n: sides[n][call] for n in sides}, 0.02)[0]
        for call in CALLS
    ]
    row([shape, estimator, times[0]["ours"], *(f"{taken['peer'] / taken['ours']:.1f}" for taken in times)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=SHAPES)
    parser.add_argument("--estimators", nargs="+", default=ESTIMATORS)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    header("table", "estimator", "our fit, s", *CALLS)
    for estimator in given.estimators:
        for shape in given.shapes:
            compare(shape, estimator, given.threads)
    modules = ["treecore_py", "lightgbm", "sklearn.ensemble"]
    times, _ = race(
        {name: partial(subprocess.run, [sys.executable, "-c", f"import {name}"]) for name in modules}
    )
    print("\nImport, s:", ", ".join(f"{name} {taken:.2f}" for name, taken in times.items()))


if __name__ == "__main__":
    main()
