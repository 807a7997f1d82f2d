"""A foreign model, read by Treelite, with the facts that Treelite does not keep."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treecore_py.data.frames import as_frame, read_cells
from treecore_py.data.schema import Column, ColumnList, Kind, Schema
from treecore_py.data.values import to_level


@dataclass(frozen=True)
class Source:
    ensemble: Any  # a treelite.Model whose category codes are positions in the schema's levels
    schema: Schema
    directions: Sequence[int] | np.ndarray  # may stop short of the last column
    classes: np.ndarray | None  # None unless the model is a scikit-learn style classifier
    cover: str  # Treelite's field for the node weights that the library's own SHAP values use
    thresholds: Callable[[np.ndarray], np.ndarray]  # to the largest float64 that goes left
    scale: float = 1.0  # of the raw score; Treelite's own sigmoid_alpha is only a float32
    sorts: bool = False  # whether the library puts each row's outputs in ascending order


def not_a_model(given: Any) -> TypeError:
    return TypeError(
        "convert takes a fitted LightGBM or XGBoost model, or a scikit-learn decision tree, random forest, "
        f"extra trees or gradient boosting model, not a {type(given).__name__}"
    )


def refusal(what: str) -> ValueError:
    return ValueError(f"convert cannot express {what}")


def outline(names: Iterable[Any] | None, width: int, X: Any) -> Schema:
    """Number columns, named by the training table if there is one. The names 0, 1, ... are positions."""
    frame = as_frame(X)
    if frame is not None:
        given = [str(label) for label in frame.labels]
        if len(given) != width:
            raise ValueError(f"X has {len(given)} columns, but the model was fitted with {width}")
        for name, label in zip(() if names is None else names, given, strict=False):
            if name not in (label, label.replace(" ", "_")):
                raise ValueError(f"X has the column {label!r} where the model was fitted with {name!r}")
        names = given
    labels = [] if names is None else [str(name) for name in names]
    named = bool(labels) and any(label != str(j) for j, label in enumerate(labels))
    return Schema(ColumnList(np.zeros(width, bool), labels if named else None, {}), named)


def declared_levels(X: Any) -> dict[int, list[Any]]:
    """The levels of each categorical column of a frame, by position."""
    frame = as_frame(X)
    if frame is None:
        raise TypeError(f"X must be the frame that the model was fitted on, not {type(X).__name__}")
    cells = {j: read_cells(frame.column(j)) for j in range(len(frame.labels))}
    return {j: list(c.levels or ()) for j, c in cells.items() if c.kind in ("category", "ordered")}


def with_code(schema: Schema, code: float) -> Schema:
    """With a missing-value code in every column that has an order."""
    ordered = ((j, column) for j, column in enumerate(schema.columns) if column.kind != "category")
    return schema.having({j: replace(column, codes=(code,)) for j, column in ordered})


def levelled(name: str, kind: Kind, given: Iterable[Any]) -> Column:
    """A column whose levels keep their positions, which are the other library's codes."""
    levels: dict[Any, Any] = {}
    for value in given:
        level = to_level(value)
        if level is None or level in levels:
            same = "a gap" if level is None else repr(levels[level])
            raise refusal(f"the level {value!r} of column {name!r}, which treecore reads as {same}")
        levels[level] = value
    return Column(name, kind, tuple(levels))


def last_rounding_to(singles: np.ndarray) -> np.ndarray:
    """The largest float64 that rounds to each float32."""
    with np.errstate(over="ignore"):
        halfway = (singles.astype(np.float64) + np.nextafter(singles, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) == singles, halfway, np.nextafter(halfway, -np.inf))
