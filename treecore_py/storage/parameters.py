"""Parameters that are other people's objects. They play no part in prediction, so they never stop a save."""

import inspect
from dataclasses import dataclass
from typing import Any

from sklearn import model_selection

from treecore_py.storage.registry import stored

# Their constructors only check and keep their arguments.
SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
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
}


@stored
@dataclass(frozen=True)
class NotSaved:
    """Stands for a parameter that a file cannot hold. It must be set again before another fit."""

    type_name: str


def splitter_arguments(splitter: Any) -> dict[str, Any]:
    """The arguments that one of `SPLITTERS` was made with."""
    kept = {**getattr(splitter, "cvargs", {}), **vars(splitter)}
    return {name: kept[name] for name in inspect.signature(type(splitter)).parameters}
