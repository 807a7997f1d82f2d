"""Saving and loading, in the format that docs/model-format.md describes."""

from treecore_py.storage.codec import unsaved_attributes
from treecore_py.storage.files import Place, dumps, load, loads, save
from treecore_py.storage.registry import stored

__all__ = ["Place", "dumps", "load", "loads", "save", "stored", "unsaved_attributes"]
