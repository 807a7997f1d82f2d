"""A whole fitted model: columns in, trees, and the link from their sum to what users are given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from treecore_py.data.schema import Schema
from treecore_py.model.predictor import Predictor
from treecore_py.model.trees import Trees

Link = Literal["identity", "exp", "sorted", "logit", "softmax", "shares", "at_least"]


@dataclass(frozen=True, eq=False)
class Model:
    """The raw score is (`baseline` + first tree + second tree + ...) / `divisor`, added in that order.

    | link | outputs | meaning |
    | --- | --- | --- |
    | identity | any | the raw score is the prediction |
    | exp | 1 | its exponential is |
    | sorted | quantiles | the raw scores in ascending order are |
    | logit | 1 | P(class >= k) = sigmoid(score - `cuts[k - 1]`); two classes have the one cut 0 |
    | softmax | classes | the softmax of the scores gives the class probabilities |
    | shares | classes | the scores are the class probabilities |
    | at_least | classes - 1 | score k - 1 is P(class >= k) |

    With `costs`, the label is the cheapest class. Otherwise logit and at_least give the median (the number
    of k with P(class >= k) > 1/2), and softmax and shares the first likeliest class.
    """

    schema: Schema
    trees: Trees
    baseline: np.ndarray  # float64 (outputs,)
    directions: np.ndarray  # int8 (columns,): the monotone constraints
    link: Link = "identity"
    divisor: float = 1.0
    classes: np.ndarray | None = None  # the labels in the order of the outputs: low to high when ordered
    cuts: np.ndarray | None = None  # float64 (classes - 1,), ascending
    costs: np.ndarray | None = None  # float64 [true][predicted], in the order of `classes`
    quantiles: tuple[float, ...] = ()  # the ascending levels, where the outputs are quantiles
    linkage: Any = None  # for linked tables: their keys, times, schemas and directions

    @cached_property
    def predictor(self) -> Predictor:
        copy = replace(self)  # so that no reference cycle keeps a large model alive
        return Predictor(copy) if self.trees.aggregates is None else self.linkage.predictor(copy)

    @cached_property
    def sorted_classes(self) -> np.ndarray | None:
        """The positions that sort `classes`, or None if they are sorted."""
        order = np.argsort(() if self.classes is None else self.classes)
        return None if np.all(np.diff(order) > 0) else order

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "predictor"}
