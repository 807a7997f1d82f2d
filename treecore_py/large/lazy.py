"""Predictions for a Dask frame, which are made partition by partition when they are asked for."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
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


def _join(parts: Sequence[Distributions]) -> Distributions:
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


def shares_partitions(frame: dd.DataFrame, other: Any) -> bool:
    return isinstance(other, dd.Series | dd.DataFrame) and other.npartitions == frame.npartitions


def together(job: Callable[..., Any], frame: dd.DataFrame, *beside: Any) -> list[Any]:
    """The delayed result of `job` for each partition, with the rows of all its arguments in one order.

    Dask's optimiser may give each argument a merge of its own, and no two shuffles need agree on the order.
    """
    options = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
    results = dd.map_partitions(job, frame, *beside, meta=(None, object), **options)
    return results.to_delayed(optimize_graph=not beside)


def _predict_with(estimator: Any, parts: Sequence[Any]) -> list[Any]:
    return [estimator.predict(parts[0]), *map(np.asarray, parts[1:])]


def compute_beside(estimator: Any, X: Any, others: list[Any]) -> list[Any]:
    """The predictions, then `others` with whatever was lazy in them computed."""
    estimator.predict(make_meta(X))  # a missing column is reported now
    beside = {at: other for at, other in enumerate(others) if shares_partitions(X, other)}
    shared = dask.delayed(estimator, traverse=False)
    parts = together(lambda *own: list(own), X, *beside.values())
    results = dask.compute(*(dask.delayed(_predict_with)(shared, part) for part in parts))
    predicted, *columns = zip(*results, strict=True)
    found = dict(zip(beside, map(np.concatenate, columns), strict=True))
    join = _join if isinstance(predicted[0], Distributions) else np.concatenate
    rest = (found[at] if at in found else _computed(other) for at, other in enumerate(others))
    return [join(predicted), *rest]


def _computed(given: Any) -> Any:
    return given.compute() if dask.is_dask_collection(given) else given
