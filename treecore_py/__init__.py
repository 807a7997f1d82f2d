"""Decision trees, forests and boosting that are guaranteed monotone."""

from treecore_py.estimators.forest import ForestClassifier, ForestRegressor
from treecore_py.linked import Relational, Table
from treecore_py.storage import load

__all__ = ["ForestClassifier", "ForestRegressor", "Relational", "Table", "load"]
