"""`verify_monotone`: a proof that a fitted model is monotone, or two rows that show it is not."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

from treecore_py.export.subject import model_of
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed
from treecore_py.review.proof.audit import Audit
from treecore_py.review.proof.directions import read_claim
from treecore_py.review.proof.families import confirm_families
from treecore_py.review.proof.report import confirm_rows
from treecore_py.review.proof.scores import Judge
from treecore_py.threads import count_threads


@dataclass(frozen=True, eq=False)
class Verdict:
    """What `verify_monotone` found. It is true only if the constraints hold.

    Attributes
    ----------
    holds : bool or None
        None means undecided.
    reason : str
        How the proof went, what falls, or why there is no decision.
    column : str or None
        The column that the counterexample moves.
    counterexample : table of two rows, or None
        The second row has `column` moved in its direction, and yet is scored lower. `predict` takes it as is.

    Examples
    --------
    >>> import treecore_py as tc
    >>> model = tc.TreeRegressor(prune=None, min_samples_leaf=1).fit([[1], [2], [3]], [1, 5, 2])
    >>> verdict = tc.verify_monotone(model, constraints=[+1])
    >>> verdict.holds, verdict.column
    (False, 'x0')
    >>> model.predict(verdict.counterexample)
    array([5., 2.])
    """

    holds: bool | None
    reason: str
    column: str | None = None
    counterexample: Any = None

    def __bool__(self) -> bool:
        return self.holds is True

    def __str__(self) -> str:
        word = {True: "holds", False: "broken", None: "undecided"}[self.holds]
        return f"{word}: {self.reason}" + ("" if self.column is None else f"\n{self.counterexample}")


def verify_monotone(model: Any, constraints: Any = None, *, time_limit: float = 60.0) -> Verdict:
    """Prove from a model's structure that it is monotone for every input, or find two rows where it is not.

    Parameters
    ----------
    model : fitted treecore estimator
        For a LightGBM, XGBoost or scikit-learn model, pass `convert(model)`.
    constraints : dict or sequence, optional
        As `monotone_constraints`. By default, those that the model was fitted with.
    time_limit : float
        The seconds after which the verdict is "undecided".

    Examples
    --------
    >>> import treecore_py as tc
    >>> X, y = [[1], [2], [3], [4]], [1, 5, 2, 6]
    >>> model = tc.ForestRegressor(monotone_constraints=[+1], random_state=0).fit(X, y)
    >>> print(tc.verify_monotone(model))
    holds: every tree is monotone
    """
    if not isinstance(time_limit, Real) or not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds, not {time_limit!r}")
    flat, complete = _flat_model(model)
    claim = read_claim(flat, constraints)
    if not claim.main.any() and not claim.linked:
        warnings.warn("there is nothing to verify: give the directions as constraints=", stacklevel=2)
        return Verdict(True, "no column is constrained")
    # A counterexample has 0 in the plain columns that are left out. A family is made with all of them.
    needed = list(flat.schema.special) if flat.linkage is None else slice(None)
    narrow, columns = narrowed(flat, needed)
    judge, n_threads = Judge(narrow), count_threads(model._parameter("n_jobs"))
    audit = Audit(narrow, replace(claim, main=claim.main[columns]), time_limit, n_threads)
    confirm = confirm_families if flat.linkage else partial(confirm_rows, flat.schema, columns)
    try:
        for pairs in audit.suspects():
            if len(pairs) and (found := confirm(audit, judge, pairs)):
                column, move, table = found
                return Verdict(False, f"the prediction falls when {column!r} moves {move}", column, table)
    except TimeoutError:
        return Verdict(None, f"the search did not end within time_limit={time_limit} seconds")
    if audit.doubt or not complete:
        doubt = audit.doubt or "only some of the distributions' levels could be checked"
        return Verdict(None, f"no counterexample was found, but {doubt}")
    return Verdict(
        True, "every tree is monotone" if audit.tree_by_tree else "the sum of the trees never falls"
    )


def _flat_model(estimator: Any) -> tuple[Model, bool]:
    """A model whose outputs must all rise, and whether their rising is enough."""
    model = model_of(estimator)
    return estimator._order_model() if hasattr(estimator, "_order_model") else (model, True)
