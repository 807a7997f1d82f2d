"""Predictions for a Dask frame, which are made partition by partition when they are asked for."""

from copy import deepcopy
from typing import Any

import dask
import pandas as pd
from dask.dataframe.utils import make_meta

from treecore_py.distributions.distributions import Distributions
from treecore_py.distributions.pieces import Pieces


def _predict(part: pd.DataFrame, estimator: Any, method: str) -> Any:
    result = getattr(estimator, method)(part)
    if isinstance(result, Distributions):
        return result
    if result.ndim == 1:
        return pd.Series(result, part.index, result.dtype if result.dtype == object else None, "prediction")
    if result.ndim > 2:
        raise ValueError(
            f"{method} has several scores here, which a Dask frame cannot hold: use map_partitions"
        )
    if method == "predict_proba":
        return pd.DataFrame(result, part.index, estimator.classes_)
    return pd.DataFrame(
        result, part.index, estimator.model_.schema.names if method == "shap_values" else None
    )


def _join(parts: list[Distributions]) -> Distributions:
    return Distributions(Pieces.join([part._pieces for part in parts]))


def _frozen(estimator: Any) -> Any:
    """A copy that later fitting leaves alone: `fit` replaces the model, but `partial_fit` changes it."""
    if hasattr(estimator, "partial_fit"):
        return deepcopy(estimator)
    frozen = object.__new__(type(estimator))
    vars(frozen).update(vars(estimator))
    return frozen


def predict_lazily(estimator: Any, method: str, X: Any) -> Any:
    """A Dask series or frame on the index of `X`, or delayed `Distributions`."""
    meta = _predict(make_meta(X), estimator, method)  # a missing column is reported now
    shared = dask.delayed(_frozen(estimator), traverse=False)
    if isinstance(meta, Distributions):
        return dask.delayed(_join)([dask.delayed(_predict)(part, shared, method) for part in X.to_delayed()])
    return X.map_partitions(_predict, shared, method, meta=meta, enforce_metadata=False)
