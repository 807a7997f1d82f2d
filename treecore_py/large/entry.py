"""What lets a method take an Arrow dataset or a Dask frame. Other input passes straight through."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier

from treecore_py.data.batches import Batches
from treecore_py.data.constraints import suggestion
from treecore_py.large.budget import within_budget
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed
from treecore_py.threads import count_threads

Method = TypeVar("Method", bound=Callable[..., Any])
VALIDATION = ("X_val", "y_val", "sample_weight_val")


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the module: nobody can hold one of its objects before that."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_dataset(X: Any) -> bool:
    return _is_instance(X, "pyarrow.dataset", "Dataset")


def is_dask_frame(X: Any) -> bool:
    return _is_instance(X, "dask.dataframe", "DataFrame")


def _open_dataset(estimator: Any, X: Any) -> Any:
    from treecore_py.large.parquet import ParquetBatches

    return ParquetBatches(X, threaded=count_threads(getattr(estimator, "n_jobs", None)) > 1)


def _refuse_unserved(estimator: Any) -> None:
    name = type(estimator).__name__
    if not getattr(estimator, "_fits_on_workers", False):
        raise TypeError(
            f"{name} cannot be fitted on a Dask frame; only boosting can. Pass X.compute() or a Parquet "
            "dataset. A forest then spreads its trees under joblib.parallel_config(backend='dask')"
        )
    if estimator.oblique:
        raise ValueError("oblique=True needs the rows in one process, so it cannot be used on a Dask frame")
    if estimator.max_bins is None:
        raise ValueError("max_bins=None needs the rows in one process, so it cannot be used on a Dask frame")


def _names_in(given: Any, n_rows: int | None) -> list[str]:
    """The columns that `given` names: one, or a list of them for several outputs."""
    if isinstance(given, list) and len(given) != n_rows and all(isinstance(name, str) for name in given):
        return given
    return [given] if isinstance(given, str) else []


def _check_names(names: list[str], labels: Sequence[Any], what: str) -> None:
    for name in names:
        if name not in labels:
            nearest = suggestion(name, list(map(str, labels)))
            raise ValueError(f"{what} names {name!r}, but the table has no such column{nearest}")


def _refuse_name(y: Any) -> None:
    if isinstance(y, str):
        raise ValueError(
            f"y is the text {y!r}, but only an Arrow dataset or a Dask frame has its target named. "
            "Pass the column itself, and leave it out of X"
        )


def _read_named(source: Batches, given: Any, what: str) -> Any:
    """`given`, or the columns that it names."""
    names = _names_in(given, source.n_rows)
    _check_names(names, source.labels, what)
    if isinstance(given, str):
        return source.cells(given)
    return {name: source.cells(name) for name in names} or given


def _open(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The batches of the predictors, and the target and weights in full."""
    if is_dask_frame(X):
        from treecore_py.large.cluster import open_frame

        source, (y, weights) = open_frame(X, [y, weights])
    elif is_dataset(X):
        source = _open_dataset(estimator, X)
        source.check_nothing_hidden()
    else:
        return X, y, weights
    named = _names_in(y, source.n_rows) + _names_in(weights, source.n_rows)
    return source.without(named), _read_named(source, y, "y"), _read_named(source, weights, "sample_weight")


def fits_large(fit: Method) -> Method:
    @wraps(fit)
    def fit_any(self: Any, X: Any, y: Any, sample_weight: Any = None, **more: Any) -> Any:
        if not any(is_dataset(table) or is_dask_frame(table) for table in (X, more.get("X_val"))):
            _refuse_name(y)
            return fit(self, X, y, sample_weight, **more)
        self._check_parameters()
        if is_dask_frame(X):
            _refuse_unserved(self)
        if hasattr(getattr(self, "cv", None), "split"):
            raise ValueError("a splitter cannot read a dataset: give cv a number, or (train, test) positions")
        with within_budget():
            training = _open(self, X, y, sample_weight)
            if "X_val" in more:
                more |= zip(VALIDATION, _open(self, *map(more.get, VALIDATION)), strict=True)
            return fit(self, *training, **more)

    return cast(Method, fit_any)


def predict_beside(estimator: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    """For a score: the predictions, target and weights in memory. The last two may be names, as in `fit`."""
    if not is_dataset(X) and not is_dask_frame(X):
        _refuse_name(y)
        return [estimator.predict(X), y, weights]
    given, named = {"y": y, "sample_weight": weights}, {}
    labels = X.schema.names if is_dataset(X) else list(X.columns)
    for what, own in given.items():
        if (names := _names_in(own, None)) and (isinstance(own, str) or not is_classifier(estimator)):
            _check_names(names, labels, what)
            named[what] = own
    if is_dask_frame(X):
        from treecore_py.large.lazy import compute_beside

        return compute_beside(estimator, X, [X[own] if what in named else own for what, own in given.items()])
    for what, own in named.items():
        columns = [column.to_numpy() for column in X.to_table(_names_in(own, None)).columns]
        given[what] = columns[0] if isinstance(own, str) else np.column_stack(columns)
    return [estimator.predict(X), *given.values()]


def _unused_numbers(model: Model) -> list[str]:
    """The plain numeric columns that no tree reads, where columns are matched by name."""
    schema, used = model.schema, set(narrowed(model)[1].tolist())
    return [
        name
        for j, name in enumerate(schema.names)
        if schema.named and j not in used and j not in schema.special
    ]


def predicts_large(predict: Method) -> Method:
    @wraps(predict)
    def predict_any(self: Any, X: Any) -> Any:
        if is_dask_frame(X):
            from treecore_py.large.lazy import predict_lazily

            return predict_lazily(self, predict.__name__, X)
        if not is_dataset(X):
            return predict(self, X)
        with within_budget():
            source = _open_dataset(self, X)
            source.skip(_unused_numbers(self._model))
            return predict(self, source)

    return cast(Method, predict_any)
