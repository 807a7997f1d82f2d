"""A model cut down to what its trees read, so that reviewing or exporting it costs nothing for the rest."""

from dataclasses import replace

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import ColumnList, Schema
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE, SUBSET, THRESHOLD, Sums, Trees


def narrowed(model: Model, also: list[int] | slice = slice(0)) -> tuple[Model, np.ndarray]:
    """A copy that has only the columns in use and those in `also`, and their ascending positions.

    It gives the same scores. Equal aggregates become one.
    """
    trees = _with_distinct_aggregates(model.trees)
    plain = (trees.kind == THRESHOLD) | (trees.kind == SUBSET)
    kept = np.bincount((trees.feature + 1) * plain, minlength=len(model.directions) + 1)[1:] > 0
    for read in (trees.sums.column, (trees.slopes or Sums()).column, also):
        kept[read] = True
    columns, place = np.flatnonzero(kept), np.cumsum(kept, dtype=np.int32) - 1
    if kept.all():
        return replace(model, trees=trees), columns

    def renumbered(sums: Sums) -> Sums:
        return replace(sums, column=place[sums.column])

    feature = np.where(plain, place.take(trees.feature, mode="clip"), trees.feature)
    slopes = trees.slopes and renumbered(trees.slopes)
    trees = replace(trees, feature=feature, sums=renumbered(trees.sums), slopes=slopes)
    every, names = model.schema.columns, list(map(model.schema.columns.name, columns.tolist()))
    special = {int(place[j]): column for j, column in every.special.items() if kept[j]}
    schema = Schema(ColumnList(every.boolean[columns], names, special), model.schema.named)
    return replace(model, schema=schema, trees=trees, directions=model.directions[columns]), columns


def _with_distinct_aggregates(trees: Trees) -> Trees:
    if not trees.aggregates:
        return trees
    aggregates, positions = trees.aggregates.distinct()
    feature, splits = trees.feature.copy(), trees.kind == AGGREGATE
    feature[splits] = positions[feature[splits]]
    return replace(trees, feature=feature, aggregates=aggregates)


def take_columns(table: Encoded, columns: np.ndarray) -> Encoded:
    """The table that a narrowed model reads."""
    data = table.data
    if isinstance(data, list):
        data = [data[j] for j in columns.tolist()]
    elif len(columns) < data.shape[1]:
        data = data[:, columns]
    return Encoded(data, table.n_rows, table.linked)
