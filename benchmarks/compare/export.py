"""How long each export takes, and how long its runtimes take: python -m benchmarks.compare.export

PostgreSQL is timed too where TREECORE_POSTGRES holds a connection string, as under .ci/with-postgres.
"""

import os
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import onnxruntime
import pandas as pd
import psycopg

from benchmarks.compare.measure import header, race, row
from benchmarks.suite.export import MODELS, Exports, fitted

ROWS = 10_000


def time_writing() -> None:
    calls = [name for name in vars(Exports) if name.startswith("time_")]
    header("model", "leaves", *(call.removeprefix("time_") for call in calls))
    for name in MODELS:
        suite = Exports()
        suite.setup(name)
        times, _ = race({call: partial(getattr(suite, call), name) for call in calls}, seconds=0.5)
        row([name, suite.model.n_leaves_, *times.values()])


def databases(frame: pd.DataFrame) -> dict[str, Any]:
    """Connections that each hold `frame` as the table `data`, and use one thread."""
    found: dict[str, Any] = {
        "duckdb": duckdb.connect(config={"threads": 1}),
        "sqlite": sqlite3.connect(":memory:"),
    }
    found["duckdb"].from_df(frame).create("data")
    frame.to_sql("data", found["sqlite"], index=False)
    if "TREECORE_POSTGRES" in os.environ:
        server = found["postgresql"] = psycopg.connect(os.environ["TREECORE_POSTGRES"], options="-c jit=off")
        server.execute(f"CREATE TEMPORARY TABLE data ({', '.join(f'{name} float8' for name in frame)})")
        with server.cursor().copy("COPY data FROM STDIN") as copy:
            for values in frame.itertuples(index=False):
                copy.write_row(values)
    return found


def time_scoring() -> None:
    model, X = fitted("boosting")
    X, options = X[:ROWS], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString(), options)
    jobs: dict[str, Callable[[], Any]] = {
        "predict_proba": partial(model.set_params(n_jobs=1).predict_proba, X)
    }
    jobs["onnxruntime"] = partial(session.run, None, {"X": X})
    for dialect, database in databases(pd.DataFrame(X).add_prefix("x")).items():
        jobs[dialect] = partial(
            lambda on, query: on.execute(query).fetchall(), database, model.to_sql(dialect)
        )
    times, _ = race(jobs, seconds=0.5)
    header(*times)
    row(times.values())


if __name__ == "__main__":
    time_writing()
    print()
    time_scoring()
