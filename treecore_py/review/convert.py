"""`convert`: a fitted LightGBM, XGBoost or scikit-learn model as a treecore model."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from sklearn.base import is_regressor

from treecore_py.data.encoded import Encoded
from treecore_py.data.frames import as_frame
from treecore_py.estimators.base import Classifier, Estimator, Regressor
from treecore_py.review.foreign.flatten import flatten
from treecore_py.review.foreign.source import not_a_model, refusal
from treecore_py.storage import stored

LIBRARIES = ("lightgbm", "xgboost", "sklearn")  # the first two derive from the third


class Converted(Estimator):
    """What `convert` returns: it predicts, explains, exports and saves, but cannot be fitted again."""

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Refuses, as only the original library can fit this model."""
        raise TypeError("a converted model cannot be fitted: fit the original, and convert it again")

    def _encode(self, X: Any) -> Encoded:
        """LightGBM stores a name's spaces as underscores, so a frame may have either."""
        frame, known = as_frame(X), self._model.schema.positions
        if frame is not None and known.keys() - frame.labels:
            places = {str(label).replace(" ", "_"): j for j, label in enumerate(frame.labels)}
            if len(places) == len(frame.labels) and known.keys() <= places.keys():
                X = {name: frame.column(places[name]) for name in known}
        return super()._encode(X)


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
        return ConvertedRegressor()._adopt(model_=flat)
    if "sklearn" in origins and is_regressor(model):
        raise refusal("a regressor that predicts probabilities: convert its booster, and use predict_proba")
    return ConvertedClassifier()._adopt(model_=flat)
