"""Reading frames, and saving and loading forests, beside the peers: `python -m benchmarks.compare.input`."""

import pickle
from functools import partial

import lightgbm
import pandas as pd
import polars as pl
import xgboost
from sklearn.ensemble import RandomForestRegressor

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import generated, public
from benchmarks.suite.input import FORMS, mixed_frame
from treecore_py.data.tables import encode, read_table
from treecore_py.model.checks import check_model
from treecore_py.storage import dumps, loads


def one_row() -> None:
    header(
        "columns",
        "text columns",
        "encode pandas, µs",
        "encode polars, µs",
        "LightGBM predict, µs",
        "XGBoost predict, µs",
    )
    for width, n_text in [(20, 0), (20, 4), (200, 0), (200, 40)]:
        X, y = mixed_frame(2000, width, n_text)
        schema, _ = read_table(X)
        light = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1, n_estimators=10).fit(X, y).booster_
        extreme = xgboost.XGBRegressor(n_jobs=1, enable_categorical=True, n_estimators=10).fit(X, y)
        first: pd.DataFrame = X.iloc[:1]
        jobs = {
            "pandas": partial(encode, schema, first),
            "polars": partial(encode, schema, pl.from_pandas(first)),
            "lightgbm": partial(light.predict, first, num_threads=1),
            "xgboost": partial(extreme.predict, first),
        }
        row([width, n_text, *(seconds * 1e6 for seconds in race(jobs, 0.03)[0].values())])


def flights() -> None:
    header("flights as", "for fit, ms", "for predict, ms")
    X = public("large", "flights").X
    for name, form in FORMS.items():
        frame = form(X)
        jobs = {"fit": partial(read_table, frame), "predict": partial(encode, read_table(frame)[0], frame)}
        row([name, *(seconds * 1e3 for seconds in race(jobs, 0.1)[0].values())])


def storage() -> None:
    header("forest", "nodes", "bytes a node", "to bytes, ms", "from bytes, ms")
    for n_rows, n_trees in [(500, 100), (10_000, 200)]:
        task = generated(n_rows, 6, "regression")
        shape = {"n_estimators": n_trees, "min_samples_leaf": 1, "max_features": 1, "random_state": 0}
        ours = tc.ForestRegressor(**shape).fit(task.X, task.y)
        theirs = RandomForestRegressor(**shape).fit(task.X, task.y)
        for name, forest, n_nodes, write, read in [
            ("treecore", ours, len(ours.model_.trees.kind), dumps, loads),
            (
                "scikit-learn",
                theirs,
                sum(tree.tree_.node_count for tree in theirs),
                pickle.dumps,
                pickle.loads,
            ),
        ]:
            data = write(forest)
            times, _ = race({"write": partial(write, forest), "read": partial(read, data)}, 0.4)
            row([name, f"{n_nodes:,}", len(data) / n_nodes, *(seconds * 1e3 for seconds in times.values())])


def large_check() -> None:
    header("nodes", "check_model, ms")
    task = generated(10_000, 6, "regression")
    model = (
        tc.ForestRegressor(n_estimators=800, min_samples_leaf=1, max_features=1).fit(task.X, task.y).model_
    )
    row([f"{len(model.trees.kind):,}", race({"check": partial(check_model, model)}, 0.3)[0]["check"] * 1e3])


if __name__ == "__main__":
    for table in (one_row, flights, storage, large_check):
        table()
        print()
