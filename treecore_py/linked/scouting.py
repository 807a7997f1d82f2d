"""Finding conditional aggregates with a small forest, for a model whose own nodes do not search."""

from typing import Any

import numpy as np

from treecore_py.growth.forest import Bags, grow_forest
from treecore_py.growth.grower import Grower
from treecore_py.growth.limits import Limits, share_of
from treecore_py.growth.predictors import Inputs, Predictors
from treecore_py.growth.targets import Target
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.importances import by_gain
from treecore_py.model.trees import Trees

TREES = 24
LEAVES = 32
ROWS_PER_LEAF = 20
ROWS_PER_TREE = 20_000
# Each aggregate is chosen on the rows that the model then learns from, so a small table gets few.
ROWS_PER_AGGREGATE = 20
MOST_AGGREGATES = 200


def scout(inputs: Inputs, target: Target, keys: Any, seed: int, n_threads: int) -> Aggregates:
    """The aggregates with the most gain, among those that `keys.search()` found."""
    n_rows, predictors = inputs.table.n_rows, Predictors(inputs, "forest", aggregates=keys)
    columns = share_of(len(predictors.directions), "sqrt")
    limits = Limits(max_leaf_nodes=LEAVES, min_samples_leaf=ROWS_PER_LEAF, max_features=columns)
    grower, bags = (
        Grower(predictors, target, limits, 255, n_threads),
        Bags(seed, n_rows, min(n_rows, ROWS_PER_TREE)),
    )
    trees = Trees.join(
        grow_forest(grower, bags, range(TREES), lambda grown: grown.layout()[1], n_threads, False)
    )
    rules, _ = by_gain(trees)
    known = {row.tobytes() for row in keys.columns()[2].numbers}
    new = np.flatnonzero([row.tobytes() not in known for row in rules.numbers])
    return rules.take(new[: min(MOST_AGGREGATES, n_rows // ROWS_PER_AGGREGATE)])
