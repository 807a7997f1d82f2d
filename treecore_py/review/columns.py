"""The columns that a review speaks of: the main table's, then those of linked tables."""

from dataclasses import replace

from treecore_py.data.schema import Column
from treecore_py.model.model import Model


def all_columns(model: Model) -> tuple[Column, ...]:
    """A linked table's columns are named "table.column"."""
    links = model.linkage.links if model.linkage else ()
    linked = (replace(column, name=f"{link.name}.{column.name}") for link in links for column in link.columns)
    return (*model.schema.columns, *linked)
