"""The methods that turn a fitted estimator into rules, SQL, ONNX or a picture."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from treecore_py.export.notebook import tree_html
from treecore_py.export.rules import rule_table, write_text
from treecore_py.export.sql.query import TableName, write_sql
from treecore_py.export.subject import subject_of

if TYPE_CHECKING:
    from onnx import ModelProto


class Exported:
    """For any estimator with a `model_`.

    A model of distributions is exported at the levels `quantiles`, by default 0.1, 0.5 and 0.9.
    """

    def to_text(self, tree: int | None = None, *, quantiles: Sequence[float] | None = None) -> str:
        """All trees, or number `tree`, as indented text. Conditions are exact and leaf values are rounded.

        >>> import treecore_py as tc
        >>> model = tc.TreeClassifier(prune=None).fit({"age": [20, 24, 26, 50]}, ["no", "no", "yes", "yes"])
        >>> print(model.to_text())
        all rows  [n = 4]
        ├─ age <= 25: no (100%)  [n = 2]
        └─ age > 25 or missing: yes (100%)  [n = 2]
        """
        return write_text(subject_of(self, quantiles, by_leaf=True), tree)

    def rules(
        self, tree: int | None = None, *, quantiles: Sequence[float] | None = None
    ) -> dict[str, np.ndarray]:
        """A table with a row for each leaf, as a dict of columns that `pandas.DataFrame` accepts.

        It holds the `leaf` as `apply` numbers it, its `rule`, its `support` (the training weight) and
        `share` of the whole, and what it predicts. `purity` is the probability of the predicted class.

        >>> import treecore_py as tc
        >>> model = tc.TreeClassifier(prune=None).fit({"age": [20, 24, 26, 50]}, ["no", "no", "yes", "yes"])
        >>> table = model.rules()
        >>> table["rule"][0], float(table["support"][0]), float(table["purity"][0])
        ('age <= 25', 2.0, 1.0)
        """
        return rule_table(subject_of(self, quantiles, by_leaf=True), tree)

    def to_sql(
        self,
        dialect: str,
        table: TableName = "data",
        *,
        keep: str | Sequence[str] = (),
        tables: Mapping[str, TableName] | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> str:
        """One query for "duckdb", "sqlite" or "postgresql" that scores each row of `table`.

        The result has the columns named in `keep`, such as an identifier, then each class's probability,
        then the prediction. A table in a schema is a pair, such as `("risk", "loans")`. Linked tables are
        read under the names that they had in fitting, unless `tables` maps those to others.

        >>> import sqlite3
        >>> import treecore_py as tc
        >>> model = tc.TreeRegressor(prune=None).fit({"age": [20, 24, 26, 50]}, [1, 1, 3, 3])
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE data AS SELECT 'Ann' AS name, 31 AS age")
        >>> database.execute(model.to_sql("sqlite", keep="name")).fetchall()
        [('Ann', 3.0)]
        >>> database.close()
        """
        kept = [keep] if isinstance(keep, str) else list(keep)
        return write_sql(subject_of(self, quantiles), dialect, table, kept, tables or {})

    def to_onnx(self, *, quantiles: Sequence[float] | None = None) -> "ModelProto":
        """An ONNX model in float64, with the outputs `prediction` and, for classes, `probabilities`.

        Its input is the rows-by-columns matrix `X`. If any column holds text, there is instead one vector for
        each column, under the column's name. Dates and durations are given in microseconds.

        >>> import numpy as np, onnxruntime
        >>> import treecore_py as tc
        >>> model = tc.TreeRegressor(prune=None).fit({"age": [20, 24, 26, 50]}, [1, 1, 3, 3])
        >>> session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
        >>> session.run(["prediction"], {"X": np.array([[31.0]])})
        [array([3.])]
        """
        from treecore_py.export.onnx.model import write_onnx  # onnx is optional

        return write_onnx(subject_of(self, quantiles))


class ShownAsTree:
    """A fitted single tree draws itself in a notebook. It must precede `BaseEstimator` among the bases."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": tree_html(self)}
