"""Beyond memory: Parquet beside XGBoost, Dask beside XGBoost and LightGBM, and a stream beside river.

python -m benchmarks.compare.large [parquet] [dask] [direct] [shapes] [stream] [--rows N] [--trees N]
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import xgboost
from sklearn.metrics import log_loss

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import generated, public
from benchmarks.suite.large import DENSE_SHAPES, write_shape

COLUMNS, FILE_ROWS, BATCH = 28, 500_000, 1000
NAMES = [f"c{j}" for j in range(COLUMNS)]
XGBOOST = {
    "objective": "binary:logistic",
    "eta": 0.1,
    "max_leaves": 31,
    "max_depth": 0,
    "grow_policy": "lossguide",
}


def part(seed: int) -> pd.DataFrame:
    task = generated(FILE_ROWS, COLUMNS, seed=seed)
    return pd.DataFrame(task.X.astype(np.float32), columns=NAMES).assign(y=task.y.astype(np.int8))


def write_files(folder: Path, n_rows: int) -> list[str]:
    """Files that are there already are kept."""
    paths = [folder / f"{seed:04}.parquet" for seed in range(1, n_rows // FILE_ROWS + 1)]
    for path in paths:
        if not path.exists():
            part(int(path.stem)).to_parquet(path, use_dictionary=False)
    return list(map(str, paths))


def clocked(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def loss_on_new_rows(predict: Callable[[pd.DataFrame], np.ndarray]) -> float:
    test = part(0)[:100_000]
    return float(log_loss(test.y, predict(test[NAMES])))


def ours(n_trees: int) -> tc.BoostingClassifier:
    return tc.BoostingClassifier(n_trees, learning_rate=0.1, max_leaf_nodes=31, n_jobs=2, random_state=0)


# Parquet


class FileIterator(xgboost.DataIter):
    def __init__(self, paths: list[str], cache: str) -> None:
        self.paths, self.at = paths, 0
        super().__init__(cache_prefix=os.path.join(cache, "cache"))

    def next(self, input_data: Callable) -> bool:
        if self.at == len(self.paths):
            return False
        frame = pq.read_table(self.paths[self.at]).to_pandas()
        input_data(data=frame[NAMES], label=frame.y)
        self.at += 1
        return True

    def reset(self) -> None:
        self.at = 0


def from_disk(paths: list[str], n_trees: int) -> Callable:
    return ours(n_trees).fit(ds.dataset(paths), "y").predict_proba


def xgboost_from_disk(paths: list[str], n_trees: int) -> Callable:
    with tempfile.TemporaryDirectory() as cache:
        matrix = xgboost.ExtMemQuantileDMatrix(FileIterator(paths, cache), nthread=2)
        booster = xgboost.train(XGBOOST | {"nthread": 2}, matrix, n_trees)
        del matrix
    return booster.inplace_predict


def fit_capped(fit: Callable, paths: list[str], n_trees: int, cap: int | None) -> tuple[float, float]:
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    seconds, predict = clocked(lambda: fit(paths, n_trees))
    return seconds, loss_on_new_rows(predict)


def fit_in_memory(paths: list[str], n_trees: int) -> tuple[float, float]:
    frame = ds.dataset(paths).to_table().to_pandas(self_destruct=True, split_blocks=True)
    y = frame.pop("y")
    seconds, model = clocked(lambda: ours(n_trees).fit(frame, y))
    return seconds, loss_on_new_rows(model.predict_proba)


def apart(job: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def compare_parquet(folder: Path, n_rows: int, n_trees: int) -> None:
    paths, cap = write_files(folder, n_rows), n_rows * COLUMNS * 4 // 2
    header("fit", "heap cap, MB", "seconds", "times ours", "test loss")
    disk, loss = apart(fit_capped, from_disk, paths, n_trees, cap)
    row(["treecore, Parquet", cap // 10**6, disk, 1.0, loss])
    seconds, loss = apart(fit_in_memory, paths, n_trees)
    row(["treecore, in memory", "none", seconds, seconds / disk, loss])
    for own_cap in (cap, None):
        try:
            seconds, loss = apart(fit_capped, xgboost_from_disk, paths, n_trees, own_cap)
        except (MemoryError, RuntimeError, ValueError, OSError) as error:
            row(["XGBoost, external memory", cap // 10**6, f"fails: {type(error).__name__}", "", ""])
        else:
            row(
                [
                    "XGBoost, external memory",
                    own_cap // 10**6 if own_cap else "none",
                    seconds,
                    seconds / disk,
                    loss,
                ]
            )
            break


# Dask


@contextmanager
def cluster_with(paths: list[str], n_workers: int, direct: bool) -> Iterator[tuple[Any, Any]]:
    """A client, and a frame whose partitions are in memory, an equal share on each worker."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, wait

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0, "silence_logs": 40}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
        Client(cluster, direct_to_workers=direct) as client,
    ):
        workers = list(client.nthreads())
        parts = [
            client.submit(pd.read_parquet, path, workers=workers[i % n_workers])
            for i, path in enumerate(paths)
        ]
        frame = dd.from_delayed(parts, meta=pd.read_parquet(paths[0])[:0], verify_meta=False).persist()
        wait(frame)
        yield client, frame


@contextmanager
def traffic() -> Iterator[list[int]]:
    """The bytes of histograms that each round trip brings from one worker."""
    from treecore_py.large.crew import Crew

    trips, answers = [], Crew.answers

    def counted(crew: Crew) -> list[Any]:
        found = answers(crew)
        parts = found[0] if isinstance(found[0], tuple) else found[:1]
        trips.append(sum(getattr(part, "nbytes", 0) for part in parts))
        return found

    with mock.patch.object(Crew, "answers", counted):
        yield trips


def fits_on_dask(client: Any, frame: Any) -> dict[str, Callable]:
    """Each takes a number of trees, and returns what gives probabilities."""
    from xgboost import dask as xgboost_dask

    def own(n_trees: int) -> Callable:
        return ours(n_trees).fit(frame[NAMES], frame.y).predict_proba

    def extreme(n_trees: int) -> Callable:
        matrix = xgboost_dask.DaskQuantileDMatrix(client, frame[NAMES], frame.y)
        tracker = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
        return xgboost_dask.train(client, XGBOOST, matrix, n_trees, coll_cfg=tracker)[
            "booster"
        ].inplace_predict

    def light(n_trees: int) -> Callable:
        model = lightgbm.DaskLGBMClassifier(n_estimators=n_trees, num_leaves=31, verbose=-1, client=client)
        return model.fit(frame[NAMES], frame.y).to_local().predict_proba

    return {"treecore": own, "xgboost.dask": extreme, "lightgbm.dask": light}


def compare_dask(folder: Path, n_rows: int, n_trees: int, direct: bool) -> None:
    """`direct` bypasses the scheduler, which the peers do in any case, so it times treecore alone."""
    paths, results, trips = write_files(folder, n_rows), {}, []
    for n_workers in (1, 2):
        with cluster_with(paths, n_workers, direct) as (client, frame):
            for name, fit in fits_on_dask(client, frame).items():
                if name == "treecore" or (n_workers == 2 and not direct):
                    fit(1)  # imports, connections and first use of memory
                    with traffic() as counted:
                        results[name, n_workers] = clocked(partial(fit, n_trees))
                    trips = counted or trips
    header("library", "workers", "seconds", "times ours on two", "test loss")
    for key, (seconds, predict) in results.items():
        row([*key, seconds, seconds / results["treecore", 2][0], loss_on_new_rows(predict)])
    print(f"\nPer tree: {len(trips) / n_trees:.1f} round trips, {sum(trips) / n_trees / 1e6:.2f} MB a worker")


# Shapes


def compare_shape(shape: str, folder: Path, n_trees: int = 5) -> None:
    """LightGBM's times from Parquet include reading the files into pandas."""
    paths = write_shape(shape, folder)
    model, light = ours(n_trees), lightgbm.LGBMClassifier(n_estimators=n_trees, n_jobs=2, verbose=-1)

    def read() -> tuple[pd.DataFrame, pd.Series]:
        frame = ds.dataset(paths).to_table().to_pandas()
        return frame, frame.pop("y")

    races = [
        {"ours": lambda: model.fit(ds.dataset(paths), "y"), "peer": lambda: light.fit(*read())},
        {
            "ours": lambda: model.predict_proba(ds.dataset(paths)),
            "peer": lambda: light.predict_proba(read()[0]),
        },
    ]
    times = [race(jobs, 0.1)[0] for jobs in races]
    with cluster_with(paths, 2, False) as (_, frame):
        X, spread = frame.drop(columns="y"), lightgbm.DaskLGBMClassifier(n_estimators=n_trees, verbose=-1)
        fits = {"ours": lambda: model.fit(X, frame.y), "peer": lambda: spread.fit(X, frame.y)}
        race(fits, 1e-9)  # imports and connections
        times.append(race(fits, 0.1)[0])
    row([shape, *(f"{own['peer'] / own['ours']:.1f}" for own in times)])


# Streams


def streams(n_rows: int) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    from river.datasets import synth

    made = {
        "Agrawal": synth.Agrawal(classification_function=4, perturbation=0.05, seed=0),
        "SEA": synth.SEA(noise=0.1, seed=0),
        "random tree": synth.RandomTree(seed_tree=0, seed_sample=0, n_classes=3),
        "waveform": synth.Waveform(seed=0),
    }
    for name, source in made.items():
        rows, y = zip(*source.take(n_rows), strict=True)
        X = pd.DataFrame(rows).rename(columns=str)
        yield name, X.astype({c: "category" for c in X if "cat" in c or c in ("car", "zipcode")}), np.array(y)
    task = generated(n_rows, COLUMNS)
    yield "generated", pd.DataFrame(task.X, columns=NAMES), task.y
    if "TREECORE_DATA" in os.environ:
        task = public("large", "flights")
        order = np.random.default_rng(0).permutation(len(task.y))[:n_rows]
        yield "flights", task.X.iloc[order], task.y[order] > 15  # minutes late


def our_stream(X: Any, y: np.ndarray, test: Any, categorical: Any = None) -> tuple[float, np.ndarray]:
    tree, classes = tc.StreamingTreeClassifier(categorical_features=categorical), np.unique(y)
    batches = [(X[a:b], y[a:b]) for a, b in pairwise(range(0, len(y) + BATCH, BATCH))]
    seconds, _ = clocked(lambda: [tree.partial_fit(*batch, classes) for batch in batches])
    return seconds, tree.predict(test)


def our_stream_of_arrays(X: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[float, np.ndarray]:
    names = list(X.select_dtypes("category"))
    coded = [frame.assign(**{name: frame[name].cat.codes for name in names}) for frame in (X, test)]
    X_array, test_array = (np.ascontiguousarray(frame, np.float64) for frame in coded)
    return our_stream(X_array, y, test_array, [X.columns.get_loc(name) for name in names] or None)


def records(frame: pd.DataFrame) -> list[dict]:
    return [{name: v for name, v in own.items() if v == v} for own in frame.to_dict("records")]


def river_stream(X: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[float, np.ndarray]:
    from river.tree import HoeffdingTreeClassifier

    tree = HoeffdingTreeClassifier(nominal_attributes=list(X.select_dtypes("category")))
    rows = list(zip(records(X), y.tolist(), strict=True))
    seconds, _ = clocked(lambda: [tree.learn_one(*own) for own in rows])
    return seconds, np.array([tree.predict_one(own) for own in records(test)])


def compare_streams(n_rows: int, test_rows: int = 10_000) -> None:
    header("stream", "columns", "river, rows/s", "frames", "arrays", "treecore, %", "river, %")
    for name, X, y in streams(n_rows + test_rows):
        learners = (river_stream, our_stream, our_stream_of_arrays)
        seconds, labels = zip(*(learn(X[:n_rows], y[:n_rows], X[n_rows:]) for learn in learners), strict=True)
        rates = [f"{n_rows / own:,.0f} ({seconds[0] / own:.0f}x)" for own in seconds[1:]]
        right = [f"{100 * np.mean(own == y[n_rows:]):.1f}" for own in labels[1::-1]]
        row([name, X.shape[1], f"{n_rows / seconds[0]:,.0f}", *rates, *right])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["parquet", "dask", "direct", "shapes", "stream"])
    parser.add_argument("--rows", type=int, help="by default 30 million, 5 million and 100,000")
    parser.add_argument("--shapes", nargs="*", default=DENSE_SHAPES)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--folder", type=Path, help="keeps the generated files between runs")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.folder or Path(temporary)
        if "parquet" in given.parts:
            compare_parquet(folder, given.rows or 30_000_000, given.trees)
        for name in sorted({"dask", "direct"} & set(given.parts)):
            compare_dask(folder, given.rows or 5_000_000, given.trees, name == "direct")
        if "shapes" in given.parts:
            header("table", "Parquet: fit", "Parquet: predict", "Dask: fit")
            for shape in given.shapes:
                compare_shape(shape, folder)
        if "stream" in given.parts:
            compare_streams(given.rows or 100_000)


if __name__ == "__main__":
    main()
