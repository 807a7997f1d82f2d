"""Saving and loading, in the format that docs/model-format.md describes."""

from treecore_py.storage.registry import stored

__all__ = ["stored"]
