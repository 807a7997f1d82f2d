"""`convert`: a fitted LightGBM, XGBoost or scikit-learn model as a treecore model."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor

from treecore_py.data.encoded import Encoded
from treecore_py.data.frames import as_frame
from treecore_py.data.schema import Schema
from treecore_py.estimators.base import Classifier, Estimator, Regressor
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF
from treecore_py.review.foreign.flatten import flatten
from treecore_py.review.foreign.source import not_a_model, refusal
from treecore_py.storage import stored

LIBRARIES = ("lightgbm", "xgboost", "sklearn")  # the first two derive from the third


class Converted(Estimator):
    """What `convert` returns: it predicts, explains, exports and saves, but cannot be fitted again."""

    library_ = ""  # one of LIBRARIES

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Refuses, as only the original library can fit this model."""
        raise TypeError("a converted model cannot be fitted: fit the original, and convert it again")

    def _encode(self, X: Any) -> Encoded:
        model = self._model
        if self.library_ == "lightgbm":
            X = _with_underscores(X, model.schema)
        elif self.library_ == "xgboost" and sparse.issparse(X) and X.shape[1:] == (self.n_features_in_,):
            X = _absent_as_gaps(X, model)
        return super()._encode(X)


def _with_underscores(X: Any, schema: Schema) -> Any:
    """LightGBM stores a name's spaces as underscores, so a frame may have either."""
    frame, known = as_frame(X), schema.positions.keys()
    if frame is None or not known - frame.labels:
        return X
    places = {str(label).replace(" ", "_"): j for j, label in enumerate(frame.labels)}
    matched = len(places) == len(frame.labels) and known <= places.keys()
    return {name: frame.column(places[name]) for name in known} if matched else X


def _absent_as_gaps(X: Any, model: Model) -> dict[str, np.ndarray]:
    """To XGBoost, a cell that a sparse matrix leaves out is a gap. Only the columns in use are made dense."""
    X, names = sparse.csc_array(X), model.schema.names
    columns = dict.fromkeys(names, np.full(X.shape[0], np.nan, np.float32))
    for j in np.unique(model.trees.feature[model.trees.kind != LEAF]):
        cells = slice(X.indptr[j], X.indptr[j + 1])
        columns[names[j]] = columns[names[j]].copy()
        columns[names[j]][X.indices[cells]] = X.data[cells]
    return columns


@stored
class ConvertedClassifier(Converted, Classifier):
    """Another library's classifier. See `convert`."""


@stored
class ConvertedRegressor(Converted, Regressor):
    """Another library's regressor or ranker. See `convert`."""


def convert(model: Any, X: Any = None) -> ConvertedClassifier | ConvertedRegressor:
    """A treecore model that predicts as `model` does, with its column names, labels and constraints.

    Parameters
    ----------
    model : fitted LightGBM or XGBoost model, or scikit-learn tree, forest or booster
        A plain `Booster` whose objective gives probabilities becomes a classifier of the classes 0, 1, ...
    X : frame, optional
        The training frame, or its first rows, for the names and levels that the library did not keep.
        The error says so when it is needed.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> original = DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "yes", "yes"])
    >>> tc.convert(original).predict([[1.5], [1.6]]).tolist()
    ['no', 'yes']
    """
    origins = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    library = next((name for name in LIBRARIES if name in origins), None)
    if library is None:
        raise not_a_model(model)
    if not find_spec("treelite"):
        raise ImportError("convert needs Treelite: pip install 'treecore[convert]'")
    flat = flatten(import_module(f"treecore_py.review.foreign.from_{library}").read(model, X))
    if flat.classes is None:
        return ConvertedRegressor()._adopt(model_=flat, library_=library)
    if "sklearn" in origins and is_regressor(model):
        raise refusal("a regressor that predicts probabilities: convert its booster, and use predict_proba")
    return ConvertedClassifier()._adopt(model_=flat, library_=library)
