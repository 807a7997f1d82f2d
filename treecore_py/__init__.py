"""Decision trees, forests and boosting that are guaranteed monotone."""

from treecore_py.data_check import DataCheck, check_monotone_data
from treecore_py.distributions.distributions import Distributions, wasserstein
from treecore_py.estimators.boosting import BoostingClassifier, BoostingRegressor
from treecore_py.estimators.distribution import DistributionForest, DistributionTree
from treecore_py.estimators.forest import ForestClassifier, ForestRegressor
from treecore_py.estimators.monotone_tree import MonotoneTreeClassifier
from treecore_py.estimators.streaming import StreamingTreeClassifier
from treecore_py.estimators.tree import TreeClassifier, TreeRegressor
from treecore_py.export.plots import plot_importances, plot_pruning, plot_response, plot_tree
from treecore_py.linked import Relational, Table
from treecore_py.review.convert import convert
from treecore_py.review.reasons import Reason
from treecore_py.review.verify import Verdict, verify_monotone
from treecore_py.storage import load

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "DataCheck",
    "DistributionForest",
    "DistributionTree",
    "Distributions",
    "ForestClassifier",
    "ForestRegressor",
    "MonotoneTreeClassifier",
    "Reason",
    "Relational",
    "StreamingTreeClassifier",
    "Table",
    "TreeClassifier",
    "TreeRegressor",
    "Verdict",
    "check_monotone_data",
    "convert",
    "load",
    "plot_importances",
    "plot_pruning",
    "plot_response",
    "plot_tree",
    "verify_monotone",
    "wasserstein",
]
