"""`verify_monotone`: a proof that a fitted model is monotone, or two rows that show it is not."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from treecore_py.data.encoded import Encoded
from treecore_py.data.tables import encode
from treecore_py.model.model import Model
from treecore_py.review.proof.audit import Audit
from treecore_py.review.proof.directions import read_claim
from treecore_py.review.proof.report import as_table, simplify
from treecore_py.review.proof.scores import Judge
from treecore_py.threads import count_threads

TRIES = 4  # pairs of each batch that are put through the input checks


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
    judge = Judge(flat)
    audit = Audit(flat, claim, time_limit, count_threads(getattr(model, "n_jobs", None)))
    try:
        for pairs in audit.suspects():
            if (verdict := _refute(audit, judge, pairs)) is not None:
                return verdict
    except TimeoutError:
        return Verdict(None, f"the search did not end within time_limit={time_limit} seconds")
    if audit.doubt or not complete:
        doubt = audit.doubt or "only some of the distributions' levels could be checked"
        return Verdict(None, f"no counterexample was found, but {doubt}")
    return Verdict(True, "every tree is monotone" if audit.tree_by_tree else "the sum of the trees never falls")


def _flat_model(estimator: Any) -> tuple[Model, bool]:
    """A model whose outputs must all rise, and whether their rising is enough."""
    if not hasattr(estimator, "_encode"):
        raise TypeError(
            f"verify_monotone takes a treecore model, not {type(estimator).__name__}: "
            "for a LightGBM, XGBoost or scikit-learn model, pass convert(model)"
        )
    check_is_fitted(estimator)
    return estimator._order_model() if hasattr(estimator, "_order_model") else (estimator.model_, True)


def _refute(audit: Audit, judge: Judge, pairs: np.ndarray) -> Verdict | None:
    """The verdict for the pair that falls furthest, if one falls when it is given as a user's table."""
    schema = judge.model.schema

    def falls(pairs: np.ndarray) -> np.ndarray:
        return judge.falls(Encoded(pairs.reshape(-1, pairs.shape[2]), 2 * len(pairs)))

    sizes = falls(pairs) if len(pairs) else np.zeros(0)
    for best in np.argsort(-sizes, kind="stable")[: min(TRIES, np.count_nonzero(sizes > 0))]:
        for pair in (simplify(audit.space, pairs[best], audit.sampler.typical(), falls), pairs[best]):
            table = as_table(schema, pair)
            encoded = encode(schema, table)
            before, after = encoded.to_matrix()
            moved = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
            if len(moved) == 1 and _is_move(audit, moved[0], before, after) and judge.falls(encoded)[0] > 0:
                name = schema.names[moved[0]]
                way = "rises" if after[moved[0]] > before[moved[0]] else "falls"
                return Verdict(False, f"the prediction falls where {name!r} {way}", name, table)
    return None


def _is_move(audit: Audit, j: int, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether column j goes its way from one ordinary value to another."""
    ordinary = not np.isin([before[j], after[j]], audit.space.columns[j].codes).any()
    return ordinary and np.sign(after[j] - before[j]) == audit.claim.main[j]
