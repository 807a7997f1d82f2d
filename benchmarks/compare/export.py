"""How long an exported model takes to score rows: python -m benchmarks.compare.export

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

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import generated

ROWS = 10_000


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
    task = generated(20_000, 28)
    model = tc.BoostingClassifier(1000, max_leaf_nodes=31, early_stopping=False, random_state=0)
    model.fit(task.X, task.y)
    X, options = task.X[:ROWS], onnxruntime.SessionOptions()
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
    time_scoring()
