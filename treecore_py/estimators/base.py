"""What all estimators share: reading their input, holding a flat model, and predicting from it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from treecore_py import storage
from treecore_py.data.batches import Batched, Batches, read_batches
from treecore_py.data.constraints import read_directions
from treecore_py.data.encoded import Encoded
from treecore_py.data.tables import count_rows, encode, read_table
from treecore_py.data.targets import (
    Labels,
    apply_class_weight,
    normalise,
    read_classes,
    read_numbers,
    read_weights,
)
from treecore_py.estimators.explained import Explained
from treecore_py.estimators.exported import Exported
from treecore_py.estimators.linked import Linked
from treecore_py.estimators.parameters import Rule, check_parameters
from treecore_py.growth.limits import UNLIMITED, Limits, read_limits, share_of
from treecore_py.growth.oblique import ObliqueKeys
from treecore_py.growth.predictors import Inputs, Predictors
from treecore_py.growth.targets import Target
from treecore_py.large.entry import predict_beside, predicts_large
from treecore_py.linked import AggregateKeys, Relational, read_linked
from treecore_py.model import links
from treecore_py.model.importances import gain_shares
from treecore_py.model.model import Model
from treecore_py.storage.registry import CLASSES, is_fitted_name
from treecore_py.threads import count_threads

Rows = np.ndarray | None  # the positions of the rows that have weight, or None for all


def with_weight(weights: np.ndarray | None) -> tuple[Rows, np.ndarray | None]:
    if weights is None or weights.all():
        return None, weights
    rows = np.flatnonzero(weights)
    return rows, weights[rows]


class Estimator(Explained, Exported, Linked, BaseEstimator):
    """A fitted estimator is its parameters and its attributes that end in "_", of which `model_` is one."""

    model_: Model
    _rules: ClassVar[dict[str, Rule]] = {}  # for the parameters that `parameters.RULES` does not cover

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Store the `locals()` of a constructor as they are, which is all that scikit-learn lets it do."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _parameter(self, name: str) -> Any:
        """A parameter that not every estimator has."""
        return getattr(self, name, None)

    # Fitting

    def _check_parameters(self) -> None:
        check_parameters(vars(self), self._rules)

    @staticmethod
    def _count_rows(X: Any) -> int:
        if isinstance(X, Batches):
            return X.n_rows
        return len(X) if isinstance(X, Relational) else count_rows(X)

    def _read_weights(self, X: Any, sample_weight: Any) -> tuple[int, Rows, np.ndarray | None]:
        """The number of rows in X, those that have weight, and their weights."""
        n_rows = self._count_rows(X)
        if n_rows > UNLIMITED:
            raise ValueError(f"X has {n_rows:,} rows, and the limit is {UNLIMITED:,}")
        return n_rows, *with_weight(read_weights(sample_weight, n_rows))

    def _read_inputs(self, X: Any, rows: Rows) -> Inputs:
        categorical, codes, constraints = map(
            self._parameter, ("categorical_features", "missing_values", "monotone_constraints")
        )
        if isinstance(X, Relational):
            return Inputs(*read_linked(X, categorical, codes, constraints, rows))
        read = read_batches if isinstance(X, Batches) else read_table
        schema, table = read(X, categorical, codes, rows)
        return Inputs(schema, table, read_directions(schema, constraints))

    def _limits(self, predictors: Predictors) -> Limits:
        sizes = map(self._parameter, ("max_depth", "max_leaf_nodes", "min_samples_leaf"))
        limits = read_limits(*sizes, n_rows=predictors.table.n_rows)  # type: ignore[misc]
        return replace(
            limits,
            max_thresholds=min(self._parameter("max_thresholds") or 0, UNLIMITED),
            min_weight_fraction=self._parameter("min_weight_fraction_leaf") or 0.0,
            max_features=share_of(len(predictors.directions), self._parameter("max_features")),
        )

    def _predictors(
        self, inputs: Inputs, role: str, l1: float = 0.0, pilot: Target | None = None
    ) -> Predictors:
        """With a `pilot` target, aggregates are searched for once, beforehand, instead of in each node."""
        oblique = aggregates = None
        if self._parameter("oblique"):
            sampled = self._parameter("max_features")
            sampled = None if sampled is None else share_of(len(inputs.directions), sampled)
            oblique = ObliqueKeys(inputs.schema, inputs.table, inputs.directions, l1, sampled)
        if inputs.linkage is not None:
            search, n_threads = self._parameter("aggregate_search"), count_threads(self._parameter("n_jobs"))
            aggregates = AggregateKeys(inputs.linkage, inputs.table, search, role, n_threads)
            if pilot is not None:
                aggregates.scout(inputs, pilot, self._seed())
        return Predictors(inputs, role, oblique, aggregates)

    def _seed(self) -> int:
        return int(check_random_state(self._parameter("random_state")).randint(2**63, dtype=np.int64))

    def _adopt(self, **fitted: Any) -> Self:
        """Replace every fitted attribute in one step, so that a failed or stopped fit leaves no trace."""
        kept = {name: value for name, value in vars(self).items() if not is_fitted_name(name)}
        self.__dict__ = kept | fitted
        return self

    # Reading the fitted model

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first") from None

    @staticmethod
    def _encode_as(fitted: Model | Inputs, X: Any) -> Encoded:
        if fitted.linkage is not None:
            return fitted.linkage.encode(fitted.schema, X)
        if isinstance(X, Relational):
            raise TypeError("X is a Relational, but the model was fitted on a single table")
        return Batched(X, fitted.schema) if isinstance(X, Batches) else encode(fitted.schema, X)

    def _encode(self, X: Any) -> Encoded:
        return self._encode_as(self._model, X)

    def _raw(self, X: Any) -> np.ndarray:
        table = self._encode(X)
        return self.model_.predictor.raw(table, self._parameter("n_jobs"))

    @predicts_large
    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches in each tree, as (rows, trees) positions within the tree.

        >>> import treecore_py as tc
        >>> tc.ForestRegressor(2, bootstrap=False).fit([[0], [1]], [3, 5]).apply([[1]]).tolist()
        [[2, 2]]
        """
        table = self._encode(X)
        return self.model_.predictor.leaves(table, self._parameter("n_jobs"))

    @property
    def n_features_in_(self) -> int:
        """The number of columns in fitting."""
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if the table had any."""
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting on a table with column names")
        return np.array(self._model.schema.names, dtype=object)

    @property
    def n_leaves_(self) -> int:
        """The number of leaves in all the trees."""
        return self._model.trees.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of all splits.

        >>> import treecore_py as tc
        >>> tc.TreeRegressor(prune=None).fit([[7, 0], [7, 1]], [3, 5]).feature_importances_.tolist()
        [0.0, 1.0]
        """
        return gain_shares(self._model.trees, self.n_features_in_)

    # Storage

    def save(self, path: storage.Place) -> None:
        """Write the model for `load`, to an open binary file or to a path, which is replaced in one step.

        >>> import treecore_py as tc
        >>> tc.TreeRegressor(prune=None).fit([[0], [1]], [3, 5]).save("steps.treecore")
        >>> tc.load("steps.treecore").predict([[1]]).tolist()
        [5.0]
        """
        self._model  # noqa: B018
        storage.save(self, path)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle of a fitted model holds the saved format, and so lasts as long as a saved file does."""
        if self.__sklearn_is_fitted__() and CLASSES.get(type(self).__name__) is type(self):
            with suppress(TypeError):  # somebody has added a fitted attribute that the format cannot hold
                return storage.loads, (storage.dumps(self),), storage.unsaved_attributes(self) or None
        return super().__reduce_ex__(protocol)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted.

        >>> import treecore_py as tc
        >>> tc.TreeClassifier(prune=None).fit([[0], [1]], ["no", "yes"]).score([[0], [1]], ["no", "no"])
        0.5
        """
        from sklearn.metrics import accuracy_score  # slow to import

        predicted, y, weights = predict_beside(self, X, y, sample_weight)
        return accuracy_score(y, predicted, sample_weight=weights)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Inputs, Labels, np.ndarray | None, Rows]:
        """The rows that have weight, their labels, their weights (of mean 1) and their positions in X."""
        n_rows, rows, weights = self._read_weights(X, sample_weight)
        inputs = self._read_inputs(X, rows)
        labels = read_classes(y, n_rows, self._parameter("class_order"), inputs.constrained, rows)
        kept, weights = with_weight(apply_class_weight(weights, labels, self._parameter("class_weight")))
        if kept is not None:
            rows, labels = kept if rows is None else rows[kept], replace(labels, codes=labels.codes[kept])
            inputs = self._read_inputs(X, rows)
        return inputs, labels, normalise(weights), rows

    @property
    def classes_(self) -> np.ndarray:
        """The labels in sorted order, which is also that of the columns of `predict_proba`."""
        return np.sort(self._model.classes)  # type: ignore[arg-type]

    def _labels(self, model: Model, raw: np.ndarray) -> np.ndarray:
        return model.classes[links.class_codes(model, raw)]  # type: ignore[index]

    def _probabilities(self, model: Model, raw: np.ndarray) -> np.ndarray:
        shares = links.probabilities(model, raw)
        return shares if model.sorted_classes is None else shares[:, model.sorted_classes]

    @predicts_large
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class; the median one if classes are ordered; the cheapest if there are costs.

        >>> import treecore_py as tc
        >>> model = tc.BoostingClassifier(3).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> model.predict([[1]]).tolist()
        ['yes']
        """
        return self._labels(self._model, self._raw(X))

    @predicts_large
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, as (rows, classes).

        >>> import treecore_py as tc
        >>> tc.TreeClassifier(prune=None).fit([[0], [1]], ["no", "yes"]).predict_proba([[1]]).tolist()
        [[0.0, 1.0]]
        """
        return self._probabilities(self._model, self._raw(X))


class Regressor(RegressorMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared: 1 is perfect, and 0 is as good as the mean.

        >>> import treecore_py as tc
        >>> tc.TreeRegressor(prune=None).fit([[0], [1]], [3, 5]).score([[0], [1]], [3, 5])
        1.0
        """
        from sklearn.metrics import r2_score  # slow to import

        predicted, y, weights = predict_beside(self, X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, several: bool = False
    ) -> tuple[Inputs, np.ndarray, np.ndarray | None, Rows]:
        """The rows that have weight, their targets, their weights (of mean 1) and their positions in X."""
        n_rows, rows, weights = self._read_weights(X, sample_weight)
        inputs = self._read_inputs(X, rows)
        numbers = read_numbers(y, n_rows, several)
        return inputs, numbers if rows is None else numbers[rows], normalise(weights), rows

    def _numbers(self, model: Model, raw: np.ndarray) -> np.ndarray:
        numbers = links.numbers(model, raw)
        return numbers[:, 0] if numbers.shape[1] == 1 else numbers

    @predicts_large
    def predict(self, X: Any) -> np.ndarray:
        """One number per row, or (rows, outputs) where there are several outputs or quantiles.

        >>> import treecore_py as tc
        >>> tc.TreeRegressor(prune=None).fit([[0], [1]], [3, 5]).predict([[-9], [9]]).tolist()
        [3.0, 5.0]
        """
        return self._numbers(self._model, self._raw(X))
