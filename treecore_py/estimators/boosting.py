"""Gradient boosting."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from treecore_py.boosting import losses
from treecore_py.boosting.fitting import Plan, Validation, boost
from treecore_py.boosting.settings import choose_settings
from treecore_py.data.constraints import read_interactions
from treecore_py.data.encoded import Encoded
from treecore_py.data.targets import (
    apply_class_weight,
    encode_classes,
    read_costs,
    read_numbers,
    read_weights,
)
from treecore_py.estimators.base import Classifier, Estimator, Regressor
from treecore_py.estimators.parameters import (
    AUTO,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    PART,
    POSITIVE,
    RULES,
    SHARE,
    Rule,
    integer,
    one_of,
)
from treecore_py.growth.predictors import Inputs
from treecore_py.large.entry import fits_large, predicts_large
from treecore_py.model.model import Model
from treecore_py.storage import stored
from treecore_py.threads import count_threads


class Boosting(Estimator):
    """Boosting under any `Loss`."""

    early_stopping: bool | str
    n_estimators: int | None
    interaction_constraints: Any
    n_jobs: int | None
    n_estimators_: int
    cuts_by_round_: np.ndarray | None

    _fits_on_workers = True
    _rules: ClassVar[dict[str, Rule]] = {
        "n_estimators": integer(1) | NONE,
        "learning_rate": POSITIVE | AUTO,
        "subsample": SHARE | AUTO,
        "l2_regularization": NOT_NEGATIVE | AUTO,
        "early_stopping": FLAG | AUTO,
        "n_iter_no_change": integer(1) | AUTO,
        **{
            name: RULES[name] | AUTO
            for name in ("max_leaf_nodes", "min_samples_leaf", "max_features", "max_thresholds")
        },
    }

    def _read_validation(self, inputs: Inputs, X: Any, y: Any, sample_weight: Any) -> Encoded | None:
        if X is None and y is None and sample_weight is None:
            return None
        if X is None or y is None:
            raise ValueError("a validation set needs both X_val and y_val")
        if self._count_rows(X) == 0:
            raise ValueError("X_val has no rows")
        return self._encode_as(inputs, X)

    def _fit(
        self,
        inputs: Inputs,
        y: np.ndarray,
        weights: np.ndarray | None,
        loss: losses.Loss,
        validation: Validation | None,
        costs: np.ndarray | None = None,
    ) -> Self:
        if weights is not None:  # L2 is in units of a typical row, which one huge weight must not change
            weights = weights / max(float(np.median(weights)), 1e-100)
        groups = read_interactions(inputs.schema, self.interaction_constraints)
        if groups is not None and (self._parameter("oblique") or inputs.linkage is not None):
            raise ValueError(
                "interaction_constraints cannot be kept by oblique splits or aggregates, "
                "which mix columns in one key"
            )
        given = self.get_params(deep=False)
        settings = choose_settings(
            given, inputs.table.n_rows, validation is not None, isinstance(self, Classifier)
        )
        chosen = type(self).__new__(type(self))
        chosen._set_parameters(given | settings.parameters)
        predictors = chosen._predictors(
            inputs, "boosting", pilot=None if inputs.linkage is None else loss.pilot(y, weights)
        )
        l2 = float(settings.parameters["l2_regularization"])
        limits = replace(chosen._limits(predictors), l2=l2, undiscounted_rows=settings.undiscounted_rows)
        plan = Plan(settings, limits, groups, self._seed(), count_threads(self.n_jobs))
        outcome = boost(predictors, y, weights, loss, validation, plan)
        return self._adopt(
            model_=replace(outcome.model, costs=costs),
            n_estimators_=outcome.n_rounds,
            validation_loss_=outcome.losses,
            cuts_by_round_=outcome.cuts,
            settings_=settings.parameters,
        )

    def _stages(self, X: Any) -> Iterator[tuple[Model, np.ndarray]]:
        """The model and the raw scores after each round."""
        table, model = self._encode(X), self.model_
        scores, width = np.tile(model.baseline, (table.n_rows, 1)), len(model.baseline)
        for done in range(len(model.trees) // width):
            model.predictor.route(table, scores, done * width, (done + 1) * width, self.n_jobs)
            cuts = model.cuts if self.cuts_by_round_ is None else self.cuts_by_round_[done]
            yield replace(model, cuts=cuts), scores.copy()


@stored
class BoostingClassifier(Classifier, Boosting):
    """Gradient-boosted trees for two, many or ordered classes, monotone in the columns that you name.

    Parameters
    ----------
    n_estimators : int or None
        The number of rounds. None lets held-out rows choose it.
    learning_rate, max_leaf_nodes, min_samples_leaf, l2_regularization, subsample, max_features,
    max_thresholds
        "auto" is 0.1, 31, 20, 2 (for regression 0), 1, None and None if `n_estimators` is given, and
        otherwise suits the size of the table. The values used are in `settings_`. `subsample` is the share of
        the rows that each tree learns from. Each node draws `max_features` columns, and `max_thresholds`
        thresholds in each.
    early_stopping : bool or "auto"
        True holds out `validation_fraction` of the rows, or uses `X_val`, and keeps the best round once
        `n_iter_no_change` more have not beaten it. "auto" does so when `X_val` is given.
    interaction_constraints : lists of columns, "pairwise" or "no_interactions"
        The columns on a path from a root to a leaf all come from one list.

    docs/parameters.md describes the parameters that all estimators share.

    Attributes
    ----------
    n_estimators_ : int
        The rounds kept.
    validation_loss_ : array
        The held-out loss after each round that was tried; empty if no rows were held out.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = tc.BoostingClassifier(monotone_constraints={"worst area": -1}, random_state=0).fit(X, benign)
    >>> larger = X.assign(**{"worst area": X["worst area"] + 100})
    >>> bool((model.predict_proba(larger)[:, 1] <= model.predict_proba(X)[:, 1]).all())
    True
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        monotone_constraints: Any = None,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int | None = 255,
        interaction_constraints: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        oblique: bool = False,
        aggregate_search: str | None = None,
        class_order: Any = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from the table `X`. The best round on `X_val` and `y_val`, if they are given, is kept.

        >>> import treecore_py as tc
        >>> X, y = [[0], [1]] * 20, ["no", "yes"] * 20
        >>> tc.BoostingClassifier(50).fit(X, y, X_val=[[0], [1]], y_val=["yes", "no"]).n_estimators_
        1
        """
        self._check_parameters()
        inputs, labels, weights, _ = self._read(X, y, sample_weight)
        costs = read_costs(self._parameter("cost_matrix"), labels, inputs.constrained)
        validation = None
        if (table := self._read_validation(inputs, X_val, y_val, sample_weight_val)) is not None:
            own = replace(labels, codes=encode_classes(labels, y_val))
            if len(own.codes) != table.n_rows:
                raise ValueError(f"X_val has {table.n_rows} rows, but y_val has {len(own.codes)}")
            own_weights = read_weights(sample_weight_val, table.n_rows)
            own_weights = apply_class_weight(own_weights, own, self._parameter("class_weight"))
            validation = Validation(table, own.codes, own_weights)
        n_classes = len(labels.classes)
        kind = (
            losses.Logistic
            if n_classes == 2
            else losses.Ordinal
            if labels.ordered and n_classes > 2
            else losses.Softmax
        )
        return self._fit(inputs, labels.codes, weights, kind(labels.classes), validation, costs)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round.

        >>> import treecore_py as tc
        >>> model = tc.BoostingClassifier(3).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> [labels.tolist() for labels in model.staged_predict([[1]])]
        [['yes'], ['yes'], ['yes']]
        """
        return (self._labels(*stage) for stage in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each round.

        >>> import treecore_py as tc
        >>> model = tc.BoostingClassifier(3).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> [shares[0, 1].round(2).item() for shares in model.staged_predict_proba([[1]])]
        [0.54, 0.57, 0.6]
        """
        return (self._probabilities(*stage) for stage in self._stages(X))

    @available_if(lambda self: self._has_decision_function())
    @predicts_large
    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`; with more classes, scores whose softmax is `predict_proba`.

        >>> import treecore_py as tc
        >>> model = tc.BoostingClassifier(3).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> model.decision_function([[0], [1]]).round(1).tolist()
        [-0.4, 0.4]
        """
        raw = self._raw(X)
        if self.model_.link == "logit":
            return raw[:, 0] if self.model_.sorted_classes is None else -raw[:, 0]
        return raw

    def _has_decision_function(self) -> bool:
        """Not with costs or several ordered classes, where the label is not that of the highest score."""
        if self.__sklearn_is_fitted__():
            return self.model_.costs is None and self.cuts_by_round_ is None
        return self._parameter("cost_matrix") is None


@stored
class BoostingRegressor(Regressor, Boosting):
    """Gradient-boosted trees for a number or its quantiles, monotone in the columns that you name.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "poisson", "gamma", "quantile"}
        Huber's loss turns linear at the size that 90% of the current residuals stay within.
    quantile : float or ascending list of floats
        The levels for `loss="quantile"`. A list gives one column each, and they never cross.

    The other parameters, and the attributes, are those of `BoostingClassifier`.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = tc.BoostingRegressor(loss="quantile", quantile=[0.1, 0.9], monotone_constraints={"bmi": 1})
    >>> low, high = model.fit(X, y).predict(X).T
    >>> bool((low <= high).all())
    True
    """

    _LOSSES: ClassVar[dict[str, type[losses.Loss]]] = {
        "squared_error": losses.Loss,
        "absolute_error": losses.Absolute,
        "huber": losses.Huber,
        "poisson": losses.Poisson,
        "gamma": losses.Gamma,
    }
    _rules: ClassVar[dict[str, Rule]] = Boosting._rules | {"loss": one_of(*_LOSSES, "quantile")}
    loss: str
    quantile: Any

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        monotone_constraints: Any = None,
        loss: str = "squared_error",
        quantile: Any = None,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int | None = 255,
        interaction_constraints: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        oblique: bool = False,
        aggregate_search: str | None = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _loss(self) -> losses.Loss:
        if self.loss != "quantile":
            if self.quantile is not None:
                raise ValueError(f"quantile is for loss='quantile', but loss is {self.loss!r}")
            return self._LOSSES[self.loss]()
        levels = list(self.quantile) if np.iterable(self.quantile) else [self.quantile]
        if not (levels and all(map(PART.accepts, levels)) and np.all(np.diff(levels) > 0)):
            raise ValueError(
                f"quantile must be a level in (0, 1) or an ascending list of them, not {self.quantile!r}"
            )
        return losses.Quantiles(tuple(map(float, levels)))

    @fits_large
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from the table `X`. The best round on `X_val` and `y_val`, if they are given, is kept.

        >>> import treecore_py as tc
        >>> tc.BoostingRegressor(100).fit([[0], [1]] * 20, [3, 5] * 20).predict([[1]]).round(3).tolist()
        [5.0]
        """
        self._check_parameters()
        loss = self._loss()
        inputs, numbers, weights, _ = self._read(X, y, sample_weight)
        validation = None
        if (table := self._read_validation(inputs, X_val, y_val, sample_weight_val)) is not None:
            own_weights = read_weights(sample_weight_val, table.n_rows)
            validation = Validation(table, read_numbers(y_val, table.n_rows), own_weights)
        return self._fit(inputs, numbers, weights, loss, validation)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round.

        >>> import treecore_py as tc
        >>> model = tc.BoostingRegressor(2, learning_rate=0.5).fit([[0], [1]] * 20, [0, 8] * 20)
        >>> [stage.round(6).item() for stage in model.staged_predict([[1]])]
        [6.0, 7.0]
        """
        return (self._numbers(*stage) for stage in self._stages(X))
