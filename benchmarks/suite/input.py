"""Reading frames, and saving and loading models."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benchmarks.suite.calls import build, response
from benchmarks.suite.datasets import generated
from benchmarks.suite.shapes import shaped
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
SAVED: dict[str, tuple[str, str, dict[str, int]]] = {
    "small boosting": ("BoostingClassifier", "200 rows, NumPy", {}),
    "boosting": ("BoostingClassifier", "20,000 rows, pandas", {"n_estimators": 300}),
    "boosting of levels": ("BoostingClassifier", "10,000 levels", {}),
    "small forest": ("ForestClassifier", "200 rows, NumPy", {}),
    "wide forest": ("ForestClassifier", "2,000 columns", {}),
    "forest of levels": ("ForestClassifier", "10,000 levels", {}),
    "forest": ("ForestClassifier", "20,000 rows, pandas", {"n_estimators": 100}),
    "small tree": ("TreeClassifier", "200 rows, NumPy", {}),
    "tree": ("TreeClassifier", "20,000 rows, pandas", {}),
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
    shape = (20, 4)  # columns, and those of them that are text

    def setup(self, form: str, rows: int) -> None:
        self.X = FORMS[form](mixed_frame(rows, *self.shape)[0])
        self.schema, _ = read_table(self.X)

    def time_read_for_fit(self, form: str, rows: int) -> None:
        read_table(self.X)

    def time_encode_for_predict(self, form: str, rows: int) -> None:
        encode(self.schema, self.X)


class ReadWideFrames(ReadFrames):
    params = (["pandas, category", "polars, Categorical", "Arrow, string"], [1, 200, 5000])
    shape = (2000, 0)


class SaveModels:
    params = (list(SAVED),)
    param_names = ("model",)

    def setup(self, name: str) -> None:
        estimator, shape, options = SAVED[name]
        table, self.model = shaped(shape), build(estimator, 2).set_params(**options)
        self.data = dumps(self.model.fit(table.X, response(self.model, table)))

    def time_dumps(self, name: str) -> None:
        dumps(self.model)

    def time_loads(self, name: str) -> None:
        loads(self.data)

    def track_bytes(self, name: str) -> int:
        return len(self.data)
