"""XGBoost's boosters and their scikit-learn wrappers."""

import json
import re
from itertools import pairwise
from typing import Any

import numpy as np
import treelite
import xgboost

from treecore_py.review.foreign.source import (
    Source,
    declared_levels,
    last_rounding_to,
    levelled,
    not_a_model,
    outline,
    refusal,
    with_code,
)

SORTS_QUANTILES = [3, 4]  # from this version on


def read(model: Any, X: Any) -> Source:
    wrapped = isinstance(model, xgboost.XGBModel)
    if not (wrapped or issubclass(type(model), xgboost.Booster)):
        raise not_a_model(model)
    booster = model.get_booster() if wrapped else model
    config = json.loads(booster.save_config())
    settings, objective = config["learner"]["gradient_booster"], config["learner"]["objective"]["name"]
    if settings["name"] == "gblinear":
        raise refusal("XGBoost's gblinear, which has no trees")
    if wrapped and booster.attr("best_iteration") is not None:  # only the wrapper's predict stops there
        booster = booster[: booster.best_iteration + 1]
    schema = outline(booster.feature_names, booster.num_features(), X)
    categorical = [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    missing = float(model.missing if wrapped and model.missing is not None else np.nan)

    if not categorical:
        ensemble = treelite.frontend.from_xgboost(booster)
        schema = schema if np.isnan(missing) else with_code(schema, missing)
    elif not np.isnan(missing):
        raise refusal(f"XGBoost's missing={missing} together with categorical columns")
    else:
        ensemble, stored = _without_levels(booster)
        declared, names = {} if X is None or isinstance(X, np.ndarray) else declared_levels(X), schema.names
        levels = {j: _levels(names[j], stored[j] if stored else None, declared.get(j)) for j in categorical}
        # With no levels a column stays a number: XGBoost tells an unlisted code from a gap.
        schema = schema.having({j: levelled(names[j], "category", own) for j, own in levels.items() if own})

    constraints = settings.get("gbtree", settings)["tree_train_param"]["monotone_constraints"]
    return Source(
        ensemble,
        schema,
        [int(direction) for direction in re.findall(r"-?\d+", constraints)],
        getattr(model, "classes_", None),
        "sum_hess",
        _thresholds,
        sorts=objective == "reg:quantileerror" and config["version"] >= SORTS_QUANTILES,
    )


def _thresholds(given: np.ndarray) -> np.ndarray:
    """A row goes left when its value, as a float32, is strictly below the threshold."""
    return last_rounding_to(np.nextafter(given.astype(np.float32), np.float32(-np.inf)))


def _without_levels(booster: Any) -> tuple[Any, list[Any]]:
    """Treelite reads no model that stores its levels, so they are taken out and returned beside it."""
    document = json.loads(booster.save_raw("json"))
    trees = document["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].pop("cats", {}).get("enc", [])
    return treelite.frontend.from_xgboost_json(json.dumps(document)), stored


def _levels(name: str, stored: dict[str, Any] | None, declared: list[Any] | None) -> list[Any] | None:
    if not stored or not stored["values"]:
        return declared
    if "offsets" not in stored:
        return stored["values"]
    text, ends = np.array(stored["values"]).astype(np.uint8).tobytes(), stored["offsets"]
    if text.isascii():
        return [text[start:end].decode() for start, end in pairwise(ends)]
    # XGBoost counts characters where it should count bytes, and so cuts such levels short.
    if declared is None or not "".join(map(str, declared)).encode().startswith(text):
        raise ValueError(
            f"XGBoost does not store the levels of column {name!r} whole, as they are not all ASCII: "
            "call convert(model, X) with the training frame, or its first rows"
        )
    return declared
