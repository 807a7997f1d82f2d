"""Pictures of a fitted model. matplotlib is imported only when one is drawn."""

from treecore_py.export.plots.response import plot_response
from treecore_py.export.plots.summaries import plot_importances, plot_pruning
from treecore_py.export.plots.tree import plot_tree

__all__ = ["plot_importances", "plot_pruning", "plot_response", "plot_tree"]
