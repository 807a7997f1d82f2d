"""Multivariate monotone trees (MMT and MMT-L1)."""

from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from treecore_py.data.constraints import read_directions
from treecore_py.data.targets import Labels, read_classes
from treecore_py.data_check import rising_by_default
from treecore_py.estimators.base import Rows
from treecore_py.estimators.parameters import NOT_NEGATIVE, Rule, one_of
from treecore_py.estimators.tree import TreeClassifier
from treecore_py.growth.limits import Limits
from treecore_py.growth.objectives import Objective
from treecore_py.growth.predictors import Inputs, Predictors
from treecore_py.growth.pruning import choose_step, list_pairs
from treecore_py.growth.subtrees import Subtrees
from treecore_py.storage import stored

Choice = tuple[Subtrees, float, np.ndarray | None]
L1_GRID = (0.0, 0.1, 0.2, 0.4)
NO_SUMS = 1.0  # the penalty that leaves only single columns
# The standard errors of held-out loss that fewer leaves, and shorter sums, may cost.
SIZE_SLACK, L1_SLACK = 0.25, 0.5
LARGE_NODE, MOST_MARGIN = 3000, 6


@stored
class MonotoneTreeClassifier(TreeClassifier):
    """A pruned tree for ordered classes that splits on weighted sums of columns, and is guaranteed monotone.

    Parameters
    ----------
    monotone_constraints : dict, list or None
        None makes every ordered column increasing. The columns that a dict omits are free.
    l1 : float or "cv"
        The L1 penalty on each sum's standardised weights, as a share of the least penalty that would remove
        them all. Larger values give shorter sums, and 1 or more gives none. "cv" chooses among 0, 0.1, 0.2
        and 0.4 on the folds of `cv`.
    oblique : bool
        False gives the univariate rank tree. With True, that tree is still scored whenever rows are held out
        to choose the size, and is taken if it is better by a standard error, as on tables made by rules.
    one_standard_error : bool
        Take the smallest tree within one standard error of the best, and not a quarter of one.

    The other parameters are those of `TreeClassifier`.

    Attributes
    ----------
    l1_ : float
        The penalty that was used; 1 for a univariate tree.

    Examples
    --------
    >>> import numpy as np, treecore_py as tc
    >>> marks = np.random.default_rng(0).uniform(0, 10, (1000, 2))
    >>> grade = np.digitize(marks[:, 0] + 2 * marks[:, 1], [10, 20])
    >>> tree = tc.MonotoneTreeClassifier(max_leaf_nodes=3, random_state=0).fit(marks, grade)
    >>> tree.score(marks, grade) > 0.95, tc.verify_monotone(tree).holds
    (True, True)
    """

    _rules: ClassVar[dict[str, Rule]] = {**TreeClassifier._rules, "l1": NOT_NEGATIVE | one_of("cv")}
    l1: float | str

    def __init__(
        self,
        *,
        monotone_constraints: Any = None,
        l1: float | str = 0.0,
        criterion: str = "rank_mutual_information",
        prune: str | None = "cv",
        cv: Any = 10,
        validation_fraction: float = 0.25,
        one_standard_error: bool = False,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        oblique: bool = True,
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

    def _read_inputs(self, X: Any, rows: Rows) -> Inputs:
        inputs = super()._read_inputs(X, rows)
        if self._parameter("monotone_constraints") is not None:
            return inputs
        return replace(
            inputs, directions=read_directions(inputs.schema, rising_by_default(inputs.schema, None))
        )

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Inputs, Labels, np.ndarray | None, Rows]:
        inputs, labels, weights, rows = super()._read(X, y, sample_weight)
        if not labels.ordered:  # the rank criteria need the order even if no column is constrained
            labels = read_classes(y, self._count_rows(X), None, True, rows)
        return inputs, labels, weights, rows

    def _limits(self, predictors: Predictors) -> Limits:
        """A constrained split orders all the leaves under it, so in a large node it must win by a margin."""
        limits = super()._limits(predictors)
        if self._parameter("max_depth") or self._parameter("max_leaf_nodes"):
            return limits  # a short tree has no splits to spare
        return replace(limits, undiscounted_rows=max(LARGE_NODE, predictors.table.n_rows / MOST_MARGIN))

    def _fit(self, inputs: Inputs, objective: Objective, X: Any, y: Any, rows: Rows) -> Self:
        cv = self.cv if isinstance(self.cv, Integral) else list_pairs(self.cv, X, y)
        same_folds = self._changed(cv=cv, random_state=self._seed() % 2**32)

        @cache
        def grow(l1: float, scored: bool) -> Choice:
            trial = same_folds._changed(l1=l1, oblique=l1 < NO_SUMS)
            if scored:
                trial.set_params(prune=self.prune or "cv", ccp_alpha=None)
            return trial._choose(inputs, objective, X, y, rows)

        held_out_size = self.prune is not None and self.ccp_alpha is None
        penalties = self._penalties(held_out_size)
        l1 = penalties[0]
        if len(penalties) > 1 and inputs.table.n_rows > 1:
            l1 = best_penalty({l1: grow(l1, True)[2] for l1 in penalties})
        subtrees, price, held_out = grow(l1, held_out_size)
        if held_out is not None and not self.one_standard_error:
            price = subtrees.steps[choose_step(held_out[0], SIZE_SLACK * held_out[1], True, True)]
        return self._adopt(
            model_=subtrees.shared_model(price), subtrees_=subtrees, held_out_=held_out, l1_=l1
        )

    def _penalties(self, held_out_size: bool) -> list[float]:
        """Those to choose among, ascending."""
        if not self._parameter("oblique"):
            return [NO_SUMS]
        if self.l1 == "cv":
            return [*L1_GRID, NO_SUMS]
        l1 = min(float(self.l1), NO_SUMS)
        return sorted({l1, NO_SUMS}) if held_out_size else [l1]


def best_penalty(held_out: dict[float, Any]) -> float:
    """The largest penalty whose best pruned tree is about as good as any; `NO_SUMS` must be better."""
    best = {l1: scores[:, np.nanargmin(scores[0])] for l1, scores in held_out.items()}
    univariate = best.pop(NO_SUMS)[0]
    least, error = min(best.values(), key=lambda pair: pair[0])
    if univariate < least - error:
        return NO_SUMS
    return max(l1 for l1, (loss, _) in best.items() if loss <= least + L1_SLACK * error)
