"""Boosting beside LightGBM, XGBoost and scikit-learn: 100 trees of 31 leaves, with constraints.

python -m benchmarks.compare.boosting [--tables 2000x10 flights ...] [--threads 1 2] [--parts speed ...]
"""

import argparse
import multiprocessing
import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import lightgbm
import pandas as pd
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import Task, held_out_loss, scorer, train_and_test

TABLES = [
    "2000x10",
    "2000x200",
    "20000x28r",
    "100000x10r",
    "100000x200",
    "1000000x10",
    "1000000x28",
    "flights",
]


def models(task: Task, threads: int) -> dict:
    binary, directions = task.kind == "binary", task.directions
    ours = tc.BoostingClassifier if binary else tc.BoostingRegressor
    light = lightgbm.LGBMClassifier if binary else lightgbm.LGBMRegressor
    extreme = xgboost.XGBClassifier if binary else xgboost.XGBRegressor
    hist = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
    shared = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": threads}
    light = partial(light, num_leaves=31, monotone_constraints=directions, verbose=-1, **shared)
    return {
        "treecore": ours(max_leaf_nodes=31, monotone_constraints=directions, **shared),
        "LightGBM": light(),
        "quantized": light(use_quantized_grad=True),
        "XGBoost": extreme(
            max_leaves=31,
            max_depth=0,
            grow_policy="lossguide",
            monotone_constraints=tuple(directions),
            enable_categorical=True,
            **shared,
        ),
        "scikit-learn": hist(max_iter=100, max_leaf_nodes=31, monotonic_cst=directions, early_stopping=False),
    }


def ratio(times: dict[str, float]) -> str:
    """How many times faster than the fastest peer."""
    return f"{min(taken for name, taken in times.items() if name != 'treecore') / times['treecore']:.1f}x"


def one_row_ratio(train: Task, test: Task, as_frame: bool) -> str:
    if as_frame and not isinstance(train.X, pd.DataFrame):
        train, test = (replace(task, X=pd.DataFrame(task.X[:2000]).add_prefix("c")) for task in (train, test))
    elif not as_frame and isinstance(train.X, pd.DataFrame):
        return "-"
    fitted = {name: model.fit(train.X[:2000], train.y[:2000]) for name, model in models(train, 1).items()}
    return ratio(race({name: partial(scorer(model), test.X[:1]) for name, model in fitted.items()}, 0.05)[0])


def compare_speed(train: Task, test: Task, threads: int) -> None:
    with threadpool_limits(threads):
        jobs = {name: partial(model.fit, train.X, train.y) for name, model in models(train, threads).items()}
        fit_times, fitted = race(jobs, 0.5)
        predict_times, _ = race({name: partial(scorer(model), test.X) for name, model in fitted.items()}, 0.2)
        loss = held_out_loss(fitted["treecore"], test) / held_out_loss(fitted["LightGBM"], test)
    cells = [*fit_times.values(), ratio(fit_times), f"{loss:.3f}", ratio(predict_times)]
    row([train.name, threads, *cells])


def fit_memory(table: str, library: str) -> float:
    """The megabytes by which a fit raises this process's peak above what it held with the input loaded."""
    train, _ = train_and_test(table)
    model = models(train, 2)[library]
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    model.fit(train.X, train.y)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return (peak - before) / 1e6


def compare_memory(table: str) -> None:
    peaks = []
    for library in ("treecore", "LightGBM"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            peaks.append(process.submit(fit_memory, table, library).result())
    row([table, *peaks, peaks[0] / peaks[1]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tables", nargs="+", default=TABLES, help="ROWSxCOLUMNS, ending in r for regression"
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--parts", nargs="+", default=["speed", "latency", "memory"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if "speed" in given.parts:
        names = ["treecore", "LightGBM", "quantized", "XGBoost", "scikit-learn"]
        header("table", "threads", *(f"{name}, s" for name in names), "fit", "loss / LightGBM's", "predict")
        for table in given.tables:
            train, test = train_and_test(table)
            for threads in given.threads:
                compare_speed(train, test, threads)
    if "latency" in given.parts:
        header("table", "one row, array", "one row, frame")
        for table in ["2000x10", "2000x200", *({"flights"} & set(given.tables))]:
            train, test = train_and_test(table)
            with threadpool_limits(1):
                row([train.name, *(one_row_ratio(train, test, as_frame) for as_frame in (False, True))])
    if "memory" in given.parts:
        header("table", "treecore, MB", "LightGBM, MB", "ratio")
        for table in given.tables:
            compare_memory(table)


if __name__ == "__main__":
    main()
