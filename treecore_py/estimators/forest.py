"""Random forests."""

import zlib
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from treecore_py.data.targets import read_costs
from treecore_py.estimators.base import Classifier, Estimator, Regressor, Rows
from treecore_py.estimators.parameters import Rule, one_of
from treecore_py.growth.forest import Bags, out_of_bag_importances, out_of_bag_scores, spread_forest
from treecore_py.growth.grower import Grower, Grown
from treecore_py.growth.limits import share_of
from treecore_py.growth.predictors import Inputs
from treecore_py.growth.targets import Classes, Numbers, Target
from treecore_py.large.entry import fits_large
from treecore_py.model import links
from treecore_py.model.model import Model
from treecore_py.model.trees import Trees
from treecore_py.storage import stored
from treecore_py.threads import count_threads

LARGEST_TARGET = 1e300  # so that the trees' values can be summed


class Forest(Estimator):
    """Bagging over any `Target`."""

    n_estimators: int
    max_bins: int | None
    bootstrap: bool
    max_samples: int | float | None
    oob_score: bool
    oob_importances: bool
    n_jobs: int | None
    verbose: bool | None
    seed_: int
    bags_: tuple[Any, ...] | None

    def _bags(self, n_rows: int, seed: int) -> Bags:
        if not self.bootstrap and (self.oob_score or self.oob_importances or self.max_samples is not None):
            raise ValueError("oob_score, oob_importances and max_samples need bootstrap=True")
        return Bags(seed, n_rows, share_of(n_rows, self.max_samples) if self.bootstrap else None)

    def _grow(
        self, inputs: Inputs, target: Target, bags: Bags, first: int = 0, finish: Any = Grown.finish
    ) -> list:
        """`finish` of each batch of the trees from number `first` on."""
        trees, grower = range(first, self.n_estimators), partial(self._grower, inputs, target, bags)
        return spread_forest(grower, bags, trees, finish, self.n_jobs, self.verbose)

    def _grower(self, inputs: Inputs, target: Target, bags: Bags, n_threads: int) -> Grower:
        predictors = self._predictors(inputs, "forest")
        limits = replace(
            self._limits(predictors), undiscounted_rows=25 + 0.016 * (bags.n_draws or bags.n_rows)
        )
        return Grower(predictors, target, limits, self.max_bins, n_threads)

    def _earlier_trees(self, inputs: Inputs, target: Target) -> list[Trees]:
        if not (self._parameter("warm_start") and self.__sklearn_is_fitted__()):
            return []
        model, fields = self.model_, target.model_fields()
        if self.n_estimators < len(model.trees):
            raise ValueError(
                f"warm_start needs n_estimators of at least the {len(model.trees)} trees already grown"
            )
        if not (
            model.schema == inputs.schema
            and model.linkage == inputs.linkage
            and np.array_equal(model.directions, inputs.directions)
            and np.array_equal(model.classes, fields.get("classes"))  # type: ignore[arg-type]
            and model.link == fields.get("link", "identity")
            and len(model.baseline) == target.n_outputs
        ):
            raise ValueError(
                "warm_start needs the same columns, levels, outputs and constraints as the first fit"
            )
        if (self.oob_score or self.oob_importances) and self.bags_ != self._bags_key(target):
            raise ValueError(
                "out-of-bag figures with warm_start need the same rows and max_samples in every fit"
            )
        return [model.trees]

    def _bags_key(self, target: Target) -> tuple[Any, ...]:
        """Equal for two fits only if each tree left out the same rows in both."""
        own = target.statistics.response if target.statistics.labels is None else target.statistics.labels
        return zlib.crc32(np.ascontiguousarray(own).data), self.bootstrap, self.max_samples

    def _fit(self, inputs: Inputs, target: Target, n_given: int, rows: Rows) -> Self:
        earlier = self._earlier_trees(inputs, target)
        bags = self._bags(inputs.table.n_rows, self.seed_ if earlier else self._seed())
        trees = Trees.join(earlier + self._grow(inputs, target, bags, sum(map(len, earlier))))
        model = inputs.model(trees, divisor=float(len(trees)), **target.model_fields())
        key = self._bags_key(target)
        fitted = {
            "model_": model,
            "seed_": bags.seed,
            "bags_": key if not earlier or self.bags_ == key else None,
        }
        n_threads = count_threads(self.n_jobs)
        if self.oob_importances:
            fitted["oob_importances_"] = out_of_bag_importances(model, inputs.table, target, bags, n_threads)
        if self.oob_score:
            raw = out_of_bag_scores(model, inputs.table, bags, n_threads)
            scored = np.flatnonzero(~np.isnan(raw[:, 0]))
            weights = None if target.weights is None else target.weights[scored]
            fitted["oob_score_"] = (
                self._score(model, target, raw[scored], scored, weights) if len(scored) else np.nan
            )
            by_row = np.full((n_given, raw.shape[1]), np.nan)
            by_row[slice(None) if rows is None else rows] = raw
            fitted |= self._out_of_bag(model, by_row)
        return self._adopt(**fitted)

    def _score(self, model: Model, target: Any, raw: np.ndarray, rows: np.ndarray, weights: Any) -> float:
        raise NotImplementedError

    def _out_of_bag(self, model: Model, raw: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError


@stored
class ForestClassifier(Classifier, Forest):
    """A random forest of classification trees, monotone in the columns that you name.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    criterion : {"gini", "entropy", "rank_mutual_information", "rank_gini"}
        The two rank criteria need ordered classes.
    max_features : int, float, "sqrt", "log2" or None
        The columns that each node draws. It draws more if none of them can split it.
    max_thresholds : int or None
        Try only this many random thresholds in each column. 1 gives extremely randomised trees.
    max_bins : int or None
        The bins per numeric column; None gives exact thresholds.
    bootstrap, max_samples
        Whether each tree gets a sample drawn with replacement, and its size as a count or a fraction.
    oob_score : bool
        Set `oob_score_` (accuracy) and `oob_decision_function_` from the trees that never saw each row.
    oob_importances : bool
        Set `oob_importances_`: the rise in out-of-bag Brier score when each column is shuffled.
    warm_start : bool
        Keep the trees of the last fit, and add more up to `n_estimators`.

    docs/parameters.md describes the parameters that all estimators share.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> forest = tc.ForestClassifier(monotone_constraints={"mean radius": -1}, oob_score=True, random_state=0)
    >>> forest.fit(X, benign).oob_score_ > 0.94
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(*Classes.CRITERIA)}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        monotone_constraints: Any = None,
        criterion: str = "gini",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_thresholds: int | None = None,
        max_bins: int | None = 255,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        oob_importances: bool = False,
        warm_start: bool = False,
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
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the table `X`. Weights are relative, and a row of weight 0 is as if absent.

        >>> import treecore_py as tc
        >>> tc.ForestClassifier(5).fit([[0], [1], [2]], ["a", "b", "c"], [1, 1, 0]).classes_.tolist()
        ['a', 'b']
        """
        self._check_parameters()
        inputs, labels, weights, rows = self._read(X, y, sample_weight)
        costs = read_costs(self._parameter("cost_matrix"), labels, inputs.constrained)
        target = Classes(labels, self._parameter("criterion"), weights, costs)
        return self._fit(inputs, target, self._count_rows(X), rows)

    def _score(self, model: Model, target: Any, raw: np.ndarray, rows: np.ndarray, weights: Any) -> float:
        return float(np.average(links.class_codes(model, raw) == target.labels.codes[rows], weights=weights))

    def _out_of_bag(self, model: Model, raw: np.ndarray) -> dict[str, Any]:
        return {"oob_decision_function_": self._probabilities(model, raw)}


@stored
class ForestRegressor(Regressor, Forest):
    """A random forest of regression trees, for one or several outputs, monotone in the columns that you name.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}
    oob_score : bool
        Set `oob_score_` (R squared) and `oob_prediction_` from the trees that never saw each row.

    The other parameters are those of `ForestClassifier`.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = tc.ForestRegressor(monotone_constraints={"bmi": +1}, random_state=0).fit(X, y)
    >>> bool((forest.predict(X.assign(bmi=X.bmi + 0.01)) >= forest.predict(X)).all())
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(*Numbers.CRITERIA)}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        monotone_constraints: Any = None,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 0.5,
        max_thresholds: int | None = None,
        max_bins: int | None = 255,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        oob_importances: bool = False,
        warm_start: bool = False,
        oblique: bool = False,
        aggregate_search: str | None = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the table `X`, and a `y` of one column or several.

        >>> import treecore_py as tc
        >>> tc.ForestRegressor(5).fit([[0], [1]], [[3, 30], [5, 50]]).predict([[1]]).shape
        (1, 2)
        """
        self._check_parameters()
        inputs, numbers, weights, rows = self._read(X, y, sample_weight, several=True)
        for row in np.nonzero(np.abs(numbers) > LARGEST_TARGET)[0][:1]:
            given = row if rows is None else rows[row]
            raise ValueError(f"y is {numbers[row]} in row {given}, and a forest's limit is {LARGEST_TARGET}")
        target = Numbers(numbers, self._parameter("criterion"), weights)
        return self._fit(inputs, target, self._count_rows(X), rows)

    def _score(self, model: Model, target: Any, raw: np.ndarray, rows: np.ndarray, weights: Any) -> float:
        from sklearn.metrics import r2_score  # slow to import

        return float(r2_score(target.y[rows], raw, sample_weight=weights))

    def _out_of_bag(self, model: Model, raw: np.ndarray) -> dict[str, Any]:
        return {"oob_prediction_": self._numbers(model, raw)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
