"""What a fit may split on: the table's columns, and the keys derived from them or from linked tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treecore.flatten import flatten
from treecore.monotone.projector import Projector
from treecore.nodes import Nodes
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.model.model import Model
from treecore_py.model.predictor import count_levels, missing_codes
from treecore_py.model.trees import AGGREGATE, THRESHOLD, Lists, Sums, Trees


@dataclass(frozen=True, eq=False)
class Inputs:
    """The training rows, read and checked."""

    schema: Schema
    table: Encoded
    directions: np.ndarray
    linkage: Any = None

    @property
    def constrained(self) -> bool:
        return bool(self.directions.any()) or (self.linkage is not None and self.linkage.constrained)

    def take(self, rows: np.ndarray) -> "Inputs":
        return replace(self, table=self.table.take(rows))

    def model(self, trees: Trees, **fields: Any) -> Model:
        fields.setdefault("baseline", np.zeros(trees.values.shape[1]))
        return Model(self.schema, trees, directions=self.directions, linkage=self.linkage, **fields)


class Predictors:
    """The columns that get binned, and the searches for further keys. Threads may share it.

    Aggregates that are computed beforehand are binned as extra columns, after the table's own.
    `role` is "tree", "forest" or "boosting".
    """

    def __init__(self, inputs: Inputs, role: str, oblique: Any = None, aggregates: Any = None) -> None:
        self.role = role
        self.inputs, self.oblique, self.aggregates = inputs, oblique, aggregates
        self.schema, self.table, self.directions = inputs.schema, inputs.table, inputs.directions
        self.computed = None
        if aggregates is not None:
            extra, directions, self.computed = aggregates.columns()
            self.schema = inputs.schema.widened(len(extra))
            self.table = Encoded([*inputs.table.each_column(), *extra], inputs.table.n_rows)
            self.directions = np.concatenate([inputs.directions, directions]).astype(np.int8)

    def widen(self, table: Encoded) -> Encoded:
        """Other rows, with the same extra columns."""
        if not self.computed:
            return table
        return Encoded([*table.each_column(), *self.aggregates.columns_for(table)], table.n_rows)

    def searches(self) -> tuple[Any, Any]:
        """A new search for oblique sums and one for aggregates, either of which may be None."""
        sums, aggregates = (
            None if keys is None else keys.search() for keys in (self.oblique, self.aggregates)
        )
        return sums, aggregates

    def projector(self, robust: bool = False) -> Projector:
        """A `robust` one pools ranks, so that one huge median does not drag its neighbours along."""
        n_codes, n_levels = np.diff(missing_codes(self.schema).start), count_levels(self.schema)
        # Solving larger subtrees exactly costs more and, once a forest averages them, gains nothing.
        return Projector(n_codes, n_levels, 128 if self.role == "forest" else 512, robust)

    def flatten(self, nodes: Nodes, roots: np.ndarray, searches: tuple[Any, Any]) -> tuple[np.ndarray, Trees]:
        """Each flat node's index in `nodes`, and the trees, whose leaves are numbered but have no values."""
        source, arrays = flatten(nodes, roots)
        kind, feature = arrays["kind"], arrays["feature"]
        tables: dict[str, Any] = {"subsets": Lists(*nodes.subset_arrays()), "sums": Sums()}
        if searches[0] is not None:
            tables["sums"] = searches[0].rules()
        if self.computed is not None:
            feature[kind == AGGREGATE] += len(self.computed)
            extra = (kind == THRESHOLD) & (feature >= len(self.inputs.directions))
            kind[extra], feature[extra] = AGGREGATE, feature[extra] - len(self.inputs.directions)
            found = [] if searches[1] is None else [searches[1].rules()]
            tables["aggregates"] = self.computed.join([self.computed, *found])
        trees = Trees(output=np.zeros(len(roots), np.int32), values=np.zeros((0, 1)), **arrays, **tables)
        return source, trees.without_unused_rules()
