"""LightGBM's boosters and their scikit-learn wrappers."""

import re
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import treelite

from treecore_py.review.foreign.source import (
    Source,
    declared_levels,
    levelled,
    not_a_model,
    outline,
    refusal,
    with_code,
)

ZERO = float(np.float32(1e-35))  # LightGBM reads any value up to this size as 0


def read(model: Any, X: Any) -> Source:
    if not isinstance(model, lightgbm.Booster | lightgbm.LGBMModel):
        raise not_a_model(model)
    booster = model if isinstance(model, lightgbm.Booster) else model.booster_
    # A booster that is read back has every parameter, under its main name.
    settings = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=1)).params
    if settings.get("linear_tree"):
        raise refusal("LightGBM's linear_tree, whose leaves change formula for a row with a gap")
    about = booster.dump_model(num_iteration=1)
    names = about["feature_names"]
    schema = outline(None if names[0] == "Column_0" else names, len(names), X)
    seen = [about["feature_infos"].get(name) for name in names]
    categorical = {j for j, values in enumerate(seen) if values and values["values"]}
    categorical |= {j for j in settings.get("categorical_feature", ()) if isinstance(j, int)}
    levels = _levels_by_column(booster.pandas_categorical or [], categorical, seen, X)
    columns = {j: levelled(schema.names[j], "ordered", levels[j]) for j in levels.keys() - categorical}
    for j in categorical:
        codes = range(int(seen[j]["max_value"]) + 1 if seen[j] else 0)
        columns[j] = levelled(schema.names[j], "category", levels.get(j, codes))
    schema = schema.having(columns)
    if settings.get("zero_as_missing"):
        schema, booster = with_code(schema, 0.0), _with_nan_rule(booster)
    return Source(
        treelite.frontend.from_lightgbm(booster),
        schema,
        about["monotone_constraints"],
        getattr(model, "classes_", None),
        "data_count",
        _thresholds,
        float(about.get("objective", "").partition("sigmoid:")[2] or 1),
    )


def _with_nan_rule(booster: Any) -> Any:
    """Treelite keeps a split's side for gaps only where they are NaN, so splits for zeros are marked so.

    Bits 2 and 3 of a decision type are 1 for zeros and 2 for NaN. The optional byte counts would go stale.
    """

    def remark(line: re.Match[str]) -> str:
        return " ".join(str(code + 4 * (code >> 2 == 1)) for code in map(int, line[0].split()))

    text = re.sub(r"(?m)^tree_sizes=.*\n", "", booster.model_to_string())
    return lightgbm.Booster(model_str=re.sub(r"(?m)(?<=^decision_type=).*", remark, text))


def _thresholds(given: np.ndarray) -> np.ndarray:
    tiny = (given >= -ZERO) & (given < ZERO)
    return np.where(tiny, np.where(given < 0, np.nextafter(-ZERO, -1), ZERO), given)


def _levels_by_column(lists: list[Any], categorical: set[int], seen: list[Any], X: Any) -> dict[int, Any]:
    """LightGBM keeps the levels of a frame's categoricals in order, but not which columns those were."""

    def fits(j: int, levels: list[Any]) -> bool:
        if j in categorical:
            return not seen[j] or seen[j]["max_value"] < len(levels)
        return bool(seen[j]) and (seen[j]["min_value"], seen[j]["max_value"]) == (0, len(levels) - 1)

    places = sorted(categorical)
    if X is not None and lists:
        places = list(declared_levels(X))
        if len(places) != len(lists):
            raise ValueError(f"X has {len(places)} categorical columns, but the model had {len(lists)}")
    elif len(places) != len(lists) or not all(map(fits, places, lists)):
        places = _first_fits(range(len(seen)), lists, fits)
        if len(places) < len(lists) or places[::-1] != _first_fits(range(len(seen))[::-1], lists[::-1], fits):
            raise ValueError(
                "LightGBM does not record which columns were pandas categoricals, and here they cannot be "
                "worked out: call convert(model, X) with the training frame, or its first rows"
            )
    return dict(zip(places, lists, strict=True))


def _first_fits(columns: range, lists: list[Any], fits: Callable[[int, Any], bool]) -> list[int]:
    places: list[int] = []
    for j in columns:
        if len(places) < len(lists) and fits(j, lists[len(places)]):
            places.append(j)
    return places
