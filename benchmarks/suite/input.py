"""Reading frames, and saving and loading models."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import treecore_py as tc
from benchmarks.suite.datasets import generated
from treecore_py.data.tables import encode, read_table
from treecore_py.storage import dumps, loads


def text_as(dtype: object, X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(X.select_dtypes("category"), dtype))


FORMS = {
    "pandas, category": lambda X: X,
    "pandas, str": lambda X: text_as("string[pyarrow]", X),
    "pandas, object": lambda X: text_as(object, X),
    "polars, Categorical": pl.from_pandas,
    "polars, String": lambda X: pl.from_pandas(text_as(object, X)),
    "Arrow, string": lambda X: pa.table(text_as(object, X)),
}


def mixed_frame(rows: int, columns: int, n_text: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Normal columns, of which the last `n_text` are rounded into categories of about six levels."""
    task = generated(rows, columns, "regression")
    X = pd.DataFrame(task.X).add_prefix("c")
    for name in X.columns[columns - n_text :]:
        X[name] = X[name].round().astype("category").cat.rename_categories("level {}".format)
    return X, task.y


class ReadFrames:
    params = (list(FORMS), [1, 200, 100_000])
    param_names = ("form", "rows")

    def setup(self, form: str, rows: int) -> None:
        self.X = FORMS[form](mixed_frame(rows, 20, 4)[0])
        self.schema, _ = read_table(self.X)

    def time_read_for_fit(self, form: str, rows: int) -> None:
        read_table(self.X)

    def time_encode_for_predict(self, form: str, rows: int) -> None:
        encode(self.schema, self.X)


class SaveForests:
    params = (200, 20_000)
    param_names = ("rows",)

    def setup(self, rows: int) -> None:
        task = generated(rows, 10, "regression")
        self.forest = tc.ForestRegressor(n_estimators=50, random_state=0).fit(task.X, task.y)
        self.data = dumps(self.forest)

    def time_dumps(self, rows: int) -> None:
        dumps(self.forest)

    def time_loads(self, rows: int) -> None:
        loads(self.data)

    def track_bytes(self, rows: int) -> int:
        return len(self.data)
