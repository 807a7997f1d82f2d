"""How many times faster each call is than the peer's: LightGBM for boosting, scikit-learn for the rest.

python -m benchmarks.compare.shapes [--shapes "mostly gaps" ...] [--families Tree ...] [--imports]
"""

import argparse
import subprocess
import sys
import time
import warnings
from functools import partial
from typing import Any

import lightgbm
from sklearn import ensemble, tree

from benchmarks.compare.measure import header, race, row
from benchmarks.suite.calls import CALLS, ROUNDS, TREES, build, calls, response
from benchmarks.suite.shapes import SHAPES, shaped


def peer(estimator: str, threads: int) -> Any:
    if estimator.startswith("Boosting"):
        kind = getattr(lightgbm, estimator.replace("Boosting", "LGBM"))
        return kind(n_estimators=ROUNDS, n_jobs=threads, verbose=-1)
    if estimator.startswith("Forest"):
        share = build(estimator, threads).max_features
        return getattr(ensemble, f"Random{estimator}")(TREES, max_features=share, n_jobs=threads)
    return getattr(tree, f"Decision{estimator}")()


def ratios(ours: tuple[Any, Any, Any], theirs: tuple[Any, Any, Any], which: list[str] = CALLS) -> list[Any]:
    """Our seconds to fit, then the peer's time over ours for each call. A side is an estimator, X and y."""
    sides, first_fit = {}, {}
    for name, (model, X, y) in {"ours": ours, "peer": theirs}.items():
        start = time.perf_counter()
        model.fit(X, y)
        first_fit[name] = time.perf_counter() - start
        sides[name] = calls(model, X, y)
    times = {"fit": first_fit}
    for call in which:
        if call != "fit" or max(first_fit.values()) < 0.3:
            times[call] = race({name: sides[name][call] for name in sides}, 0.2 if call == "fit" else 0.03)[0]
    found = [times[call]["peer"] / times[call]["ours"] for call in which]
    return [f"{times['fit']['ours']:.2g}", *(f"{r:.0f}" if r >= 10 else f"{r:.2g}" for r in found)]


def compare(shape: str, family: str, threads: int) -> None:
    """One line, in which each cell is the classifier's figure and then the regressor's."""
    table, both = shaped(shape), []
    threads = 1 if family == "Tree" else threads  # as scikit-learn's has
    for estimator in (f"{family}Classifier", f"{family}Regressor"):
        model = build(estimator, threads)
        y, plain = response(model, table), table.X if family == "Boosting" else table.coded
        both.append(ratios((model, table.X, y), (peer(estimator, threads), plain, y)))
    row([shape, *map(" / ".join, zip(*both, strict=True))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", default=SHAPES)
    parser.add_argument("--families", nargs="*", default=["Boosting", "Forest", "Tree"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--imports", action="store_true", help="time the imports too")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for family in given.families:
        header(family, "our fit, s", *CALLS)
        for shape in given.shapes:
            compare(shape, family, given.threads)
        print()
    if given.imports:
        modules = ["treecore_py", "lightgbm", "sklearn.ensemble"]
        jobs = {name: partial(subprocess.run, [sys.executable, "-c", f"import {name}"]) for name in modules}
        print("Import, s:", ", ".join(f"{name} {taken:.2f}" for name, taken in race(jobs, 3)[0].items()))


if __name__ == "__main__":
    main()
