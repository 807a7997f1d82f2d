"""Single trees with exact thresholds, pruned by weakest link."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import column_or_1d

from treecore_py.data.targets import read_costs
from treecore_py.estimators.base import Classifier, Estimator, Regressor, Rows
from treecore_py.estimators.exported import ShownAsTree
from treecore_py.estimators.parameters import (
    FLAG,
    NONE,
    NOT_NEGATIVE,
    Rule,
    check_parameters,
    integer,
    one_of,
)
from treecore_py.growth.grower import Grower
from treecore_py.growth.limits import Limits
from treecore_py.growth.linear import FEWEST_ROWS, LinearObjective
from treecore_py.growth.objectives import ClassObjective, CostObjective, NumberObjective, Objective
from treecore_py.growth.predictors import Inputs, Predictors
from treecore_py.growth.pruning import Fold, Pruner, choose_step, deal, leaving_out, list_pairs, read_folds
from treecore_py.growth.subtrees import Subtrees
from treecore_py.growth.targets import Classes, Numbers
from treecore_py.large.entry import fits_large, predicts_large
from treecore_py.model.checks import check_array, require
from treecore_py.storage import stored
from treecore_py.threads import count_threads

FOLDS = Rule(
    "a splitter or a list of (train, test) pairs",
    lambda cv: not isinstance(cv, str | bytes) and (hasattr(cv, "split") or np.iterable(cv)),
)
SERIAL_CELLS = 20_000  # on a smaller table, threads spend their time waiting for the interpreter


class Tree(ShownAsTree, Estimator):
    """One tree for any `Objective`, which keeps its whole pruning path."""

    _rules: ClassVar[dict[str, Rule]] = {
        "prune": one_of("cv", "holdout", None),
        "cv": integer(2) | FOLDS,
        "one_standard_error": FLAG,
        "ccp_alpha": NOT_NEGATIVE | NONE,
    }
    prune: str | None
    cv: Any
    validation_fraction: float
    one_standard_error: bool
    ccp_alpha: float | None
    n_jobs: int | None
    subtrees_: Subtrees | None
    held_out_: np.ndarray | None  # (2, steps): the loss and its standard error

    def _fit(self, inputs: Inputs, objective: Objective, X: Any, y: Any, rows: Rows) -> Self:
        subtrees, price, held_out = self._choose(inputs, objective, X, y, rows)
        return self._adopt(model_=subtrees.shared_model(price), subtrees_=subtrees, held_out_=held_out)

    def _choose(
        self, inputs: Inputs, objective: Objective, X: Any, y: Any, rows: Rows
    ) -> tuple[Subtrees, float, np.ndarray | None]:
        """The grown tree, the price to prune it at, and `held_out_`. `X` and `y` are for `cv` to split."""
        n_rows, n_threads = inputs.table.n_rows, count_threads(self.n_jobs)
        n_threads = n_threads if n_rows * len(inputs.directions) > SERIAL_CELLS else 1
        folds = self._folds(objective, n_rows, X, y, rows)
        predictors = self._predictors(inputs, "tree", self._parameter("l1") or 0.0)
        grower = Grower(
            predictors, objective.target, self._limits(predictors), self._parameter("max_bins"), n_threads
        )
        pruner = Pruner(grower, objective)
        subtrees = pruner.grow((np.arange(n_rows, dtype=np.uint32), None), n_threads)
        held_out, price = None, subtrees.price_at(self.ccp_alpha or 0)
        if folds:
            held_out = pruner.cross_validate(subtrees, folds, n_threads)
            step = choose_step(held_out[0], held_out[1], self.one_standard_error, inputs.constrained)
            price = subtrees.steps[step]
            with np.errstate(over="ignore", invalid="ignore"):
                held_out *= objective.loss_unit
        return subtrees, price, held_out

    def _folds(self, objective: Objective, n_rows: int, X: Any, y: Any, rows: Rows) -> list[Fold]:
        if self.prune is None or self.ccp_alpha is not None or n_rows < 2:
            return []
        if self.prune == "cv" and not isinstance(self.cv, Integral):
            return read_folds(list_pairs(self.cv, X, y), self._count_rows(X), rows)
        order = deal(objective.target.statistics.labels, n_rows, self._seed())
        if self.prune == "cv":
            return [leaving_out(order[k :: int(self.cv)], n_rows) for k in range(min(int(self.cv), n_rows))]
        size = min(max(1, round(self.validation_fraction * n_rows)), n_rows - 1)
        return [leaving_out(order[(2 * np.arange(size) + 1) * n_rows // (2 * size)], n_rows)]

    def check(self) -> None:
        """Called on loading."""
        if self.__sklearn_is_fitted__():
            require({"subtrees_", "held_out_"} <= set(vars(self)), "the pruning path is missing")
            require(isinstance(self.subtrees_, Subtrees | None), "the pruning path is not one")
            if self.subtrees_ is not None and self.held_out_ is not None:
                check_array(self.held_out_, "held_out_", np.float64, 2, len(self.subtrees_.steps))

    @property
    def _subtrees(self) -> Subtrees:
        self._model  # noqa: B018
        if self.subtrees_ is None:
            raise AttributeError("this tree came from without_path(), so it has no pruning path")
        return self.subtrees_

    @property
    def pruning_path_(self) -> dict[str, np.ndarray]:
        """A table with a row for each subtree, from the full tree to its root.

        The columns are `ccp_alpha` (the least that gives the subtree), `n_leaves`, `impurity` (on the
        training rows), and the held-out `loss` and its `standard_error`, NaN where a size was not scored.

        >>> import treecore_py as tc
        >>> tree = tc.TreeRegressor(prune=None).fit([[0], [1], [2]], [0, 1, 9])
        >>> tree.pruning_path_["n_leaves"].tolist()
        [3, 2, 1]
        """
        subtrees = self._subtrees
        steps, tree = subtrees.steps, subtrees.tree
        loss, error = np.full((2, len(steps)), np.nan) if self.held_out_ is None else self.held_out_.copy()
        return {
            "ccp_alpha": subtrees.ccp_alphas.copy(),
            "n_leaves": subtrees.count_leaves(steps),
            "impurity": np.maximum(
                subtrees.sum_leaves(tree.impurity * tree.weight / tree.weight[0], steps), 0
            ),
            "loss": loss,
            "standard_error": error,
        }

    def pruned(self, n_leaves: int | None = None, *, ccp_alpha: float | None = None) -> Self:
        """A copy at another size, larger or smaller, without refitting.

        It is the largest subtree on the path with at most `n_leaves` leaves, or the one for `ccp_alpha`.

        >>> import treecore_py as tc
        >>> from sklearn.datasets import load_iris
        >>> tc.TreeClassifier().fit(*load_iris(return_X_y=True)).pruned(3).n_leaves_
        3
        """
        subtrees = self._subtrees
        if (n_leaves is None) == (ccp_alpha is None):
            raise ValueError("give either n_leaves or ccp_alpha")
        asked = {"n_leaves": n_leaves, "ccp_alpha": ccp_alpha}
        check_parameters(asked, {"n_leaves": integer(1) | NONE, **self._rules})
        if ccp_alpha is None:
            step = np.argmax(subtrees.count_leaves(subtrees.steps) <= n_leaves)
            price, ccp_alpha = subtrees.steps[step], float(subtrees.ccp_alphas[step])
        else:
            price = subtrees.price_at(ccp_alpha)
        return self._changed(model_=subtrees.shared_model(price), ccp_alpha=ccp_alpha)

    def without_path(self) -> Self:
        """A copy to hand on. It lacks the unpruned tree, which is large and shows single training rows.

        >>> import treecore_py as tc
        >>> tree = tc.TreeClassifier(prune=None).fit([[0], [1]], ["no", "yes"]).without_path()
        >>> tree.predict([[1]]).tolist(), hasattr(tree, "pruning_path_")
        (['yes'], False)
        """
        self._model  # noqa: B018
        return self._changed(subtrees_=None, held_out_=None)

    def _changed(self, **attributes: Any) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = vars(self) | attributes
        return other

    @predicts_large
    def apply(self, X: Any) -> np.ndarray:
        """The position in the tree of the leaf that each row reaches."""
        return super().apply(X)[:, 0]


@stored
class TreeClassifier(Classifier, Tree):
    """A pruned classification tree with exact thresholds, monotone in the columns that you name.

    Parameters
    ----------
    criterion : {"gini", "entropy", "rank_mutual_information", "rank_gini"}
        The two rank criteria need ordered classes.
    prune : {"cv", "holdout", None}
        How the size is chosen: by the folds of `cv`, by one held-out `validation_fraction` of the rows, or
        not at all. Sizes are scored by `cost_matrix` if there is one, and otherwise by the Brier score.
    cv : int, splitter or list of (train, test) positions
        A number gives shuffled folds, stratified by class.
    one_standard_error : bool
        Take the smallest tree whose held-out loss is within one standard error of the best.
    ccp_alpha : float or None
        Prune at this price per leaf, whatever `prune` says.
    max_bins : int or None
        The bins per numeric column, for large tables; None gives exact thresholds.

    docs/parameters.md describes the parameters that all estimators share.

    Examples
    --------
    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> tree = tc.TreeClassifier(monotone_constraints={"worst radius": -1}, random_state=0).fit(X, benign)
    >>> tree.n_leaves_ < 15 and tree.score(X, benign) > 0.93
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {**Tree._rules, "criterion": one_of(*Classes.CRITERIA)}

    def __init__(
        self,
        *,
        monotone_constraints: Any = None,
        criterion: str = "gini",
        prune: str | None = "cv",
        cv: Any = 10,
        validation_fraction: float = 0.25,
        one_standard_error: bool = False,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_bins: int | None = None,
        oblique: bool = False,
        aggregate_search: str | None = None,
        class_order: Any = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the table `X`. Weights are relative, and a row of weight 0 is as if absent.

        >>> import treecore_py as tc
        >>> tc.TreeClassifier(prune=None).fit([[0], [1]], ["no", "yes"]).n_leaves_
        2
        """
        self._check_parameters()
        inputs, labels, weights, rows = self._read(X, y, sample_weight)
        costs = read_costs(self._parameter("cost_matrix"), labels, inputs.constrained)
        target = Classes(labels, self._parameter("criterion"), weights, costs)
        objective = ClassObjective(target) if costs is None else CostObjective(target, costs)
        return self._fit(inputs, objective, X, y, rows)

    @predicts_large
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class; the median one if classes are ordered; the cheapest if there are costs."""
        model, trees = self._model, self._model.trees
        rows = trees.feature.take(self.apply(X))
        if len(rows) < len(trees.values):
            return self._labels(model, trees.values.take(rows, axis=0))
        return self._labels(model, trees.values).take(rows)


@stored
class TreeRegressor(Regressor, Tree):
    """A pruned regression tree for one or several outputs, monotone in the columns that you name.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}
        It also scores the sizes.
    linear_leaves : bool
        Fit a linear model in each leaf, which then holds at least 10 rows. It needs squared error, one output
        and no constraints.

    The other parameters are those of `TreeClassifier`.

    Examples
    --------
    >>> import numpy as np, treecore_py as tc
    >>> x = np.linspace(0, 10, 200)
    >>> tree = tc.TreeRegressor(linear_leaves=True, random_state=0).fit(x[:, None], x + 20 * (x > 5))
    >>> tree.predict([[2.0], [12.0]]).round(2).tolist()
    [2.0, 32.0]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Tree._rules,
        "criterion": one_of(*Numbers.CRITERIA),
        "linear_leaves": FLAG,
    }
    linear_leaves: bool

    def __init__(
        self,
        *,
        monotone_constraints: Any = None,
        criterion: str = "squared_error",
        prune: str | None = "cv",
        cv: Any = 10,
        validation_fraction: float = 0.25,
        one_standard_error: bool = False,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_bins: int | None = None,
        linear_leaves: bool = False,
        oblique: bool = False,
        aggregate_search: str | None = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the table `X`. Weights are relative, and a row of weight 0 is as if absent.

        >>> import treecore_py as tc
        >>> tc.TreeRegressor(prune=None).fit([[0], [0]], [0, 8], [1, 3]).predict([[0]]).tolist()
        [6.0]
        """
        self._check_parameters()
        inputs, numbers, weights, rows = self._read(X, y, sample_weight, several=True)
        if self.linear_leaves and numbers.shape[1:] == (1,):
            numbers = column_or_1d(numbers, warn=True)
        target = Numbers(numbers, self._parameter("criterion"), weights)
        objective = LinearObjective(target, inputs) if self.linear_leaves else NumberObjective(target)
        return self._fit(inputs, objective, X, y, rows)

    def _limits(self, predictors: Predictors) -> Limits:
        limits = super()._limits(predictors)
        fewest = FEWEST_ROWS if self.linear_leaves else 1
        return replace(limits, min_samples_leaf=max(limits.min_samples_leaf, fewest))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.linear_leaves
        return tags
