"""What is known of a training table before its cells are read: its names, and what parameters say of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treecore_py.data.cells import Cells
from treecore_py.data.constraints import find_column, find_columns
from treecore_py.data.describe import describe, with_codes
from treecore_py.data.schema import Column, ColumnList, Schema


class Declared:
    """`outline` has only the names. `categorical` and `codes` go by position."""

    def __init__(
        self, labels: Sequence[Any], n_rows: int, categorical_features: Any, missing_values: Any
    ) -> None:
        if n_rows == 0 or len(labels) == 0:
            what, shape = "feature" if n_rows else "sample", (n_rows, len(labels))
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
        self.outline = outline = read_labels(labels)
        self.categorical: set[int] = set()
        by_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
        if categorical_features is not None and not by_dtype:
            self.categorical = set(find_columns(outline, categorical_features, "categorical_features"))
        self.shared = not isinstance(missing_values, Mapping)
        self.codes: dict[int, Any] = {}
        if not self.shared:
            self.codes = {find_column(outline, key, "missing_values"): v for key, v in missing_values.items()}
        elif missing_values is not None:
            self.codes = dict.fromkeys(range(len(labels)), missing_values)

    def describe(self, j: int, cells: Cells) -> Column:
        """What column j is, given its cells."""
        return self.with_codes(j, describe(self.outline.columns.name(j), cells, j in self.categorical))

    def with_codes(self, j: int, column: Column) -> Column:
        return with_codes(column, self.codes[j], self.shared) if j in self.codes else column


def read_labels(labels: Sequence[Any]) -> Schema:
    """A schema of numbers under these labels. The labels 0, 1, 2, ... are positions, not names."""
    positions = range(len(labels))
    names = None if labels == positions or list(labels) == list(positions) else list(map(str, labels))
    if names and len(set(names)) < len(names):
        name, count = next(item for item in Counter(names).items() if item[1] > 1)
        raise ValueError(f"X has {count} columns named {name!r}; duplicate names cannot be told apart")
    return Schema(ColumnList(np.zeros(len(labels), bool), names, {}), named=names is not None)
