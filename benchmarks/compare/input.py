"""Reading frames, and saving and loading models, beside the peers: `python -m benchmarks.compare.input`."""

import argparse
import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import lightgbm
import pandas as pd
import polars as pl
import xgboost

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.compare.shapes import peer
from benchmarks.suite.calls import build, response
from benchmarks.suite.datasets import public
from benchmarks.suite.input import FORMS, SAVED, mixed_frame
from benchmarks.suite.shapes import shaped
from treecore_py.data.tables import encode, read_table


def one_row() -> None:
    header(
        "columns",
        "text columns",
        "encode pandas, µs",
        "encode polars, µs",
        "LightGBM predict, µs",
        "XGBoost predict, µs",
    )
    for width, n_text in [(20, 0), (20, 4), (200, 0), (200, 40), (2000, 0)]:
        X, y = mixed_frame(500, width, n_text)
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


def storage_calls(model: Any, path: Path) -> dict[str, Callable[[], Any]]:
    """Pickling, and the library's usual way to a file and back."""
    data = pickle.dumps(model)
    save, load = partial(joblib.dump, model), joblib.load
    if hasattr(model, "booster_"):
        save, load = model.booster_.save_model, lambda file: lightgbm.Booster(model_file=file)
    elif hasattr(model, "save"):
        save, load = model.save, tc.load
    return {
        "pickle": partial(pickle.dumps, model),
        "unpickle": partial(pickle.loads, data),
        "save": partial(save, path),
        "load": partial(load, path),
    }


def storage() -> None:
    header("model", "table", "nodes", "file, kB", "pickle, µs", "unpickle, µs", "save, µs", "load, µs")
    for estimator, shape, options in SAVED.values():
        table, ours = shaped(shape), build(estimator, 2).set_params(**options)
        y, theirs = response(ours, table), peer(estimator, 2).set_params(**options)
        seconds = 0.5 if options else 0.05  # the larger models need several turns too
        ours.fit(table.X, y)
        theirs.fit(table.X if estimator.startswith("Boosting") else table.coded, y)
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "ours"), Path(folder, "theirs")
            our, their = map(storage_calls, (ours, theirs), paths)
            times = [race({"ours": our[call], "peer": their[call]}, seconds)[0].values() for call in our]
            pairs = [[path.stat().st_size / 1e3 for path in paths], *([s * 1e6 for s in t] for t in times)]
        cells = (" / ".join(f"{number:,.0f}" for number in pair) for pair in pairs)
        row([estimator, shape, f"{len(ours.model_.trees.kind):,}", *cells])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (one_row, flights, storage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    for name in parser.parse_args().tables:
        tables[name]()
        print()
