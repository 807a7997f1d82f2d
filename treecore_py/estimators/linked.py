"""What an estimator offers once it is fitted on linked tables."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.linked import Relational
from treecore_py.linked.columns import all_columns
from treecore_py.linked.importances import by_gain, importances
from treecore_py.model.model import Model
from treecore_py.threads import count_threads


class Linked:
    """A base of `Estimator`, which supplies the three names below."""

    _model: Any
    _encode: Callable[[Any], Encoded]
    _parameter: Callable[[str], Any]

    def _linked_model(self) -> Model:
        if self._model.linkage is None:
            raise ValueError(
                "the model was fitted on a single table, not a Relational, so it has no aggregates"
            )
        return self._model

    def linked_importances(self, by: str = "family") -> dict[str, float]:
        """Shares of the gain of all splits, largest first, with the main table's columns among them.

        `by` is "table", "column", "family" (a function and its column, under any conditions) or "aggregate".

        Examples
        --------
        >>> import pandas as pd, treecore_py as tc
        >>> orders = pd.DataFrame({"customer": [1, 2, 3, 4], "amount": [5, 6, 80, 90]})
        >>> X = tc.Relational(orders[["customer"]], {"orders": tc.Table(orders, "customer")})
        >>> model = tc.TreeClassifier(prune=None).fit(X, [0, 0, 1, 1])
        >>> model.linked_importances(), model.linked_importances("column")
        ({'mean(orders.amount)': 1.0}, {'orders.amount': 1.0})
        """
        return importances(self._linked_model(), by)

    def top_aggregates(self, X: Relational, n: int = 20) -> Any:
        """The `n` aggregates with the most gain, for each main row of `X`, as a frame like its main table.

        The columns are float64, best first, and named by their wording. Times and ages are in microseconds.

        Examples
        --------
        >>> import pandas as pd, treecore_py as tc
        >>> orders = pd.DataFrame({"customer": [1, 2, 3, 4], "amount": [5, 6, 80, 90]})
        >>> X = tc.Relational(orders[["customer"]], {"orders": tc.Table(orders, "customer")})
        >>> tc.TreeClassifier(prune=None).fit(X, [0, 0, 1, 1]).top_aggregates(X[2:])
           mean(orders.amount)
        2                 80.0
        3                 90.0
        """
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a positive integer, not {n!r}")
        model = self._linked_model()
        rules, _ = by_gain(model.trees)
        places: dict[str, int] = {}
        for i in range(len(rules)):
            if len(places) == n:
                break
            places.setdefault(str(rules.view(i, model.linkage)), i)
        best = rules.take(np.array(list(places.values()), np.intp))
        columns = all_columns(
            best, model.linkage, self._encode(X).linked, count_threads(self._parameter("n_jobs"))
        )
        main = nw.from_native(X.main, eager_only=True)
        if not places:
            return main.select([]).to_native()
        frame = nw.from_dict(dict(zip(places, columns, strict=True)), backend=main.implementation).to_native()
        if (index := nw.maybe_get_index(main)) is not None:
            frame.index = index
        return frame
