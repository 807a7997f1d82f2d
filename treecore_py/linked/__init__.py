"""Linked tables: from a main table and its child tables to aggregates that trees split on."""

from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.linkage import Link, Linkage
from treecore_py.linked.reading import read_linked
from treecore_py.linked.relational import Relational, Table
from treecore_py.linked.search import AggregateKeys
from treecore_py.linked.view import Aggregate, Condition

__all__ = [
    "Aggregate",
    "AggregateKeys",
    "Aggregates",
    "Condition",
    "Link",
    "Linkage",
    "Relational",
    "Table",
    "read_linked",
]
