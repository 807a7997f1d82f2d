"""scikit-learn's trees, forests and boosters."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
import treelite
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from treecore_py.data.constraints import read_directions
from treecore_py.data.schema import Schema
from treecore_py.review.foreign.source import (
    Source,
    last_rounding_to,
    levelled,
    not_a_model,
    outline,
    refusal,
)

TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
HISTOGRAM_BOOSTERS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
SUPPORTED = (
    *TREES,
    *HISTOGRAM_BOOSTERS,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
)


def read(model: Any, X: Any) -> Source:
    if not isinstance(model, SUPPORTED):
        raise not_a_model(model)
    check_is_fitted(model)
    if is_classifier(model) and getattr(model, "n_outputs_", 1) > 1:
        raise refusal("a classifier of several targets")
    schema = outline(getattr(model, "feature_names_in_", None), model.n_features_in_, X)
    directions = read_directions(schema, getattr(model, "monotonic_cst", None))
    classes = getattr(model, "classes_", None)
    if isinstance(model, HISTOGRAM_BOOSTERS):
        model, schema = _with_numbered_levels(model, schema)
        return Source(
            treelite.sklearn.import_model(model), schema, directions, classes, "data_count", np.array
        )
    if getattr(model, "init", None) not in (None, "zero"):
        raise refusal(f"a booster that starts from another estimator: init={model.init!r}")
    scale = 2.0 if getattr(model, "loss", None) == "exponential" else 1.0
    trees = treelite.sklearn.import_model(_as_ensemble(model))
    return Source(trees, schema, directions, classes, "sum_hess", _thresholds, scale)


def _thresholds(given: np.ndarray) -> np.ndarray:
    """A row goes left when its value, as a float32, is at most the float64 threshold."""
    nearest = given.astype(np.float32)
    return last_rounding_to(np.where(nearest > given, np.nextafter(nearest, np.float32(-np.inf)), nearest))


def _as_ensemble(model: Any) -> Any:
    """Treelite reads no single tree, and trusts `n_estimators`, which early stopping leaves too high."""
    if isinstance(model, TREES):
        whole = (
            ensemble.RandomForestClassifier() if is_classifier(model) else ensemble.RandomForestRegressor()
        )
        whole.estimators_ = [model]
        whole.n_features_in_, whole.n_outputs_ = model.n_features_in_, model.n_outputs_
        whole.n_classes_ = getattr(model, "n_classes_", 1)
    else:
        whole = copy(model)
    whole.n_estimators = len(whole.estimators_)
    return whole


def _with_numbered_levels(model: Any, schema: Schema) -> tuple[Any, Schema]:
    """Treelite takes only whole numbers as levels, so it gets a copy whose levels are their positions."""
    if model.is_categorical_ is None:
        return model, schema
    model = copy(model)
    model._preprocessor = deepcopy(model._preprocessor)
    encoder, columns = model._preprocessor.named_transformers_["encoder"], {}
    for j, given in zip(np.flatnonzero(model.is_categorical_).tolist(), encoder.categories_, strict=True):
        columns[j] = levelled(schema.names[j], "category", [level for level in given if level == level])
    encoder.categories_ = [np.arange(len(column.levels)) for column in columns.values()]
    return model, schema.having(columns)
