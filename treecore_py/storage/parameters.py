"""Parameters that are other people's objects. They play no part in prediction, so they never stop a save."""

import inspect
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from treecore_py.storage.registry import stored

# Of sklearn.model_selection, which is slow to import. Their constructors only check and keep their arguments.
SPLITTERS = (
    "KFold",
    "LeaveOneOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)


@stored
@dataclass(frozen=True)
class NotSaved:
    """Stands for a parameter that a file cannot hold. It must be set again before another fit."""

    type_name: str


def is_splitter(value: Any) -> bool:
    name = type(value).__name__
    return name in SPLITTERS and type(value) is _splitter_class(name)


def make_splitter(name: str, arguments: dict[str, Any]) -> Any:
    if name not in SPLITTERS:
        raise ValueError(f"the splitter {name!r} is unknown")
    return _splitter_class(name)(**arguments)


def _splitter_class(name: str) -> Any:
    return getattr(import_module("sklearn.model_selection"), name)


def splitter_arguments(splitter: Any) -> dict[str, Any]:
    """The arguments that one of `SPLITTERS` was made with."""
    kept = {**getattr(splitter, "cvargs", {}), **vars(splitter)}
    return {name: kept[name] for name in inspect.signature(type(splitter)).parameters}
