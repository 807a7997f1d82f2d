"""How proofs and attributions alike read a flat model."""

from dataclasses import replace

import numpy as np

from treecore_py.data.schema import Column
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE

UNORDERED_LINKS = ("shares", "softmax")


def all_columns(model: Model) -> tuple[Column, ...]:
    """The main table's columns, then those of linked tables, named "table.column"."""
    links = model.linkage.links if model.linkage else ()
    linked = (replace(column, name=f"{link.name}.{column.name}") for link in links for column in link.columns)
    return (*model.schema.columns, *linked)


def reduced(model: Model) -> Model:
    """A copy in which equal aggregates are one key, and two class shares are one score: the second's."""
    trees = model.trees
    if trees.aggregates:
        _, first, same = np.unique(trees.aggregates.numbers, axis=0, return_index=True, return_inverse=True)
        feature, at = trees.feature.copy(), trees.kind == AGGREGATE
        feature[at] = same.ravel()[feature[at]]
        trees = replace(trees, feature=feature, aggregates=trees.aggregates.take(first))
    if model.link == "shares" and trees.values.shape[1] == len(model.baseline) == 2:
        trees = replace(trees, values=np.ascontiguousarray(trees.values[:, 1:]))
        return replace(model, trees=trees, baseline=model.baseline[1:], link="at_least")
    return replace(model, trees=trees)
