"""How proofs and attributions alike read a flat model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treecore_py.data.schema import Column
from treecore_py.linked import Link
from treecore_py.model.model import Model

UNORDERED_LINKS = ("shares", "softmax")


def links_of(model: Model) -> Sequence[Link]:
    return model.linkage.links if model.linkage else ()


def linked_columns(model: Model) -> list[Column]:
    """The columns of linked tables, named "table.column"."""
    return [replace(c, name=f"{link.name}.{c.name}") for link in links_of(model) for c in link.columns]


def with_one_share(model: Model) -> Model:
    """The model, but with two class shares as one score: the second's."""
    trees = model.trees
    if model.link != "shares" or not trees.values.shape[1] == len(model.baseline) == 2:
        return model
    trees = replace(trees, values=np.ascontiguousarray(trees.values[:, 1:]))
    return replace(model, trees=trees, baseline=model.baseline[1:], link="at_least")
