"""The attributions that every estimator offers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.large.entry import predicts_large
from treecore_py.review.reasons import Reason, reason_codes
from treecore_py.review.shap import credited_names, explainer_of


class Explained:
    """A base of `Estimator`, which supplies the three names below."""

    _model: Any
    _encode: Callable[[Any], Encoded]
    _parameter: Callable[[str], Any]

    @predicts_large
    def shap_values(self, X: Any) -> np.ndarray:
        """Exact TreeSHAP values: (rows, columns), or (rows, columns, scores) if there are several scores.

        A row's values and `expected_value_` add up to its score. That is the prediction or the probability,
        except in boosting, where it is taken before the link: log-odds, or a count's or amount's logarithm.

        Examples
        --------
        >>> import treecore_py as tc
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 8, 10]
        >>> model = tc.TreeRegressor(prune=None, min_samples_leaf=1).fit(X, y)
        >>> model.expected_value_, model.shap_values([[1, 0]]).round(9)
        (5.0, array([[ 4., -1.]]))
        """
        values = explainer_of(self._model).values(self._encode(X), self._parameter("n_jobs"))
        return values[:, :, 0] if values.shape[2] == 1 else values

    @property
    def expected_value_(self) -> float | np.ndarray:
        """The score that `shap_values` starts from: the leaves' mean, by their training weights."""
        expected = explainer_of(self._model).expected
        return float(expected[0]) if len(expected) == 1 else expected.copy()

    @property
    def shap_columns_(self) -> list[str]:
        """The name of each column of `shap_values`. Linked tables add "table.column" and "table"."""
        return credited_names(self._model)

    def reason_codes(self, X: Any, top: int = 4, adverse: Any = None) -> list[list[Reason]]:
        """For each row, up to `top` columns whose SHAP values count against it, the worst first.

        `adverse` is the bad outcome: a class, "high" or "low". By default it is a high prediction, or the
        last class. More than two unordered classes have no default.

        Examples
        --------
        >>> import treecore_py as tc
        >>> X, y = {"late": [0, 0, 3, 3], "home": ["own", "rent", "own", "rent"]}, [0, 2, 8, 10]
        >>> model = tc.TreeRegressor(prune=None, min_samples_leaf=1).fit(X, y)
        >>> [(reason.column, reason.value) for reason in model.reason_codes(X)[3]]
        [('late', 3.0), ('home', 'rent')]
        """
        return reason_codes(
            explainer_of(self._model), self._encode(X), top, adverse, self._parameter("n_jobs")
        )
