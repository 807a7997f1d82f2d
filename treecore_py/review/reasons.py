"""Reason codes: the columns that count most against each row."""

from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.data.tables import decode
from treecore_py.model.model import Model
from treecore_py.review.reading import UNORDERED_LINKS
from treecore_py.review.shap import Explainer

ENDS = {"high": 1.0, "low": -1.0}
NOISE = 1e-12  # of a row's largest SHAP value


class Reason(NamedTuple):
    """A column, the row's value in it, and how far that moves the score towards the adverse outcome.

    `value` is None for a gap, an unseen level, and a linked table's column, which has no single value.

    Examples
    --------
    >>> import treecore_py as tc
    >>> model = tc.TreeRegressor(prune=None, min_samples_leaf=1).fit([[1], [2]], [10, 20])
    >>> model.reason_codes([[2]])[0][0]
    Reason(column='x0', value=2.0, contribution=5.0)
    """

    column: str
    value: Any
    contribution: float


def reason_codes(
    explainer: Explainer, table: Encoded, top: int, adverse: Any, n_jobs: int | None
) -> list[list[Reason]]:
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be a whole number from 1 up, not {top!r}")
    weights, reasons = _towards(explainer.model, adverse), []
    for _, block in explainer.blocks(table):
        values = np.empty((block.n_rows, len(explainer.names), len(weights)))
        explainer.fill(block, values, np.arange(len(explainer.names)), n_jobs)
        harm = values @ weights
        order = np.argsort(-harm, axis=1, kind="stable")[:, :top]
        sizes = np.take_along_axis(harm, order, axis=1)
        counts = np.count_nonzero(sizes > NOISE * np.abs(harm).max(axis=1, keepdims=True), axis=1)
        listed = np.arange(order.shape[1]) < counts[:, None]
        rows, columns = listed.nonzero()[0], order[listed]
        names = map(explainer.names.__getitem__, columns.tolist())
        cells = _cells(explainer.model.schema, block, rows, columns)
        found = map(Reason, names, cells, sizes[listed].tolist())
        reasons += [list(islice(found, count)) for count in counts.tolist()]
    return reasons


def _cells(schema: Schema, table: Encoded, rows: np.ndarray, columns: np.ndarray) -> list[Any]:
    """The user's value at each row and column. A column past the schema's is a linked table's."""
    cells, data = np.full(len(rows), None, object), table.data.toarray() if table.sparse else table.data
    for j in np.unique(columns[columns < len(schema.columns)]).tolist():
        at = np.flatnonzero(columns == j)
        numbers = data[j][rows[at]] if isinstance(data, list) else data[rows[at], j]
        cells[at] = np.fromiter(decode(schema.columns[j], numbers), object)
    return cells.tolist()


def _towards(model: Model, adverse: Any) -> np.ndarray:
    """The weight of each score in the move towards the adverse outcome."""
    n_scores, labels = len(model.baseline), [] if model.classes is None else model.classes.tolist()
    if model.link in UNORDERED_LINKS:
        if adverse not in labels:
            raise ValueError(f"the classes have no order, so adverse= must name one of {labels}")
        own = np.eye(n_scores)[labels.index(adverse)]
        # Only differences between softmax scores matter.
        return own - (1 - own) / (n_scores - 1) if model.link == "softmax" else own
    ends = ENDS | ({labels[0]: -1.0, labels[-1]: 1.0} if labels else {})
    if adverse is not None and adverse not in list(ends):
        raise ValueError(f"adverse must be one of {list(ends)}, not {adverse!r}")
    # The sum of all P(class >= k) is the expected rank. A regressor's outputs are averaged.
    return np.full(n_scores, ends.get(adverse, 1.0) / (1 if labels else n_scores))
