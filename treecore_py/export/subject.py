"""What every export reads from an estimator: its flat model, and names for what that predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from treecore_py.data.encoding import family
from treecore_py.data.schema import Column, Kind
from treecore_py.data.values import kind_of
from treecore_py.export import wording
from treecore_py.model.model import Model

USUAL_QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class Subject:
    """`quantiles` are the levels that the model's outputs stand for, if they are quantiles."""

    model: Model
    quantiles: tuple[float, ...] = ()
    mixture: bool = False  # the prediction mixes the leaves' distributions, and is no sum of their values

    @property
    def ordered(self) -> bool:
        """Whether the classes or outputs run from low to high."""
        return bool(self.quantiles) or self.model.link in ("logit", "at_least")

    @cached_property
    def labels(self) -> list[str]:
        """Words for the classes, in the model's order."""
        return [] if self.model.classes is None else list(map(wording.label, self.model.classes.tolist()))

    @cached_property
    def names(self) -> list[str]:
        """A name for each number predicted: each output, or each class's probability in the model's order."""
        if self.model.classes is not None:
            return [f"probability_{label}" for label in self.model.classes]
        if len(self.model.baseline) == 1:
            return ["prediction"]
        if self.quantiles:
            return [f"quantile_{wording.number(level)}" for level in self.quantiles]
        return [f"prediction_{k}" for k in range(len(self.model.baseline))]


def model_of(estimator: Any) -> Model:
    if not hasattr(type(estimator), "_model"):
        advice = "for a LightGBM, XGBoost or scikit-learn model, pass convert(model)"
        if hasattr(estimator, "best_estimator_"):
            advice = "pass its best_estimator_"
        elif hasattr(estimator, "steps"):
            advice = "pass its last step, model[-1], which reads the transformed columns"
        raise TypeError(f"a {type(estimator).__name__} is not a treecore model: {advice}")
    return estimator._model


def subject_of(estimator: Any, quantiles: Sequence[float] | None = None, by_leaf: bool = False) -> Subject:
    """A model of distributions is read at some `quantiles`, and any other as it is.

    A reader that goes `by_leaf` does not add the trees up, and so can take a mixture too.
    """
    model = model_of(estimator)
    if hasattr(estimator, "quantile_model"):
        levels = np.atleast_1d(USUAL_QUANTILES if quantiles is None else quantiles)
        model = estimator._leaf_quantile_model(levels) if by_leaf else estimator.quantile_model(levels)
        return Subject(model, tuple(levels.tolist()), mixture=not estimator.leaves_.additive)
    if quantiles is not None:
        raise ValueError(f"quantiles= is for models of distributions, not for a {type(estimator).__name__}")
    return Subject(model, model.quantiles)


def level_kind(column: Column) -> Kind:
    """The kind of value that a column's levels are. "category" stands for text, and for a mixture."""
    kinds = sorted(set(map(kind_of, column.levels)))
    return kinds[-1] if len(set(map(family, kinds))) == 1 else "category"


def level_texts(column: Column) -> list[str]:
    """The levels of a column that a format holds as text."""
    texts = [str(level) for level in column.levels]
    if len(set(texts)) < len(texts):
        raise ValueError(
            f"column {column.name!r} has levels such as 1 and '1' that are the same as text: "
            "give its values one type, and fit again"
        )
    return texts
