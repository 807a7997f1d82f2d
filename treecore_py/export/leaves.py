"""What the leaves of a model say."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from treecore_py.export import wording
from treecore_py.export.conditions import weighted_sum
from treecore_py.export.subject import Subject
from treecore_py.model import links
from treecore_py.model.trees import LEAF


def rounding(values: np.ndarray, digits: int) -> Callable[[float], str]:
    """A format with `digits` significant digits, and more where the values share their leading ones."""
    finite = values[np.isfinite(values)]
    if finite.size and (spread := finite.max() / 2 - finite.min() / 2):
        digits += max(0, math.floor(math.log10(np.abs(finite).max() / spread)))
    return lambda value: wording.number(float(f"{value:.{digits}g}"))


def support(weight: float) -> str:
    """A training weight, which is a number of rows unless the rows were weighted."""
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"


class Leaves:
    """Some `nodes` of one tree, with the `values` that they hold.

    A tree that is `standalone` predicts by itself, as in a forest. `numbers` are then its predictions or
    class probabilities, and otherwise what it adds to the raw scores. `codes` are the classes it predicts.
    """

    def __init__(self, subject: Subject, nodes: np.ndarray, values: np.ndarray) -> None:
        self.subject, self.nodes, self.numbers, model = subject, nodes, values, subject.model
        self.standalone = model.divisor == len(model.trees) and values.shape[1] == len(model.baseline)
        self.codes: np.ndarray | None = None
        if not self.standalone:
            return
        raw = model.baseline / model.divisor + values
        if model.classes is None:
            self.numbers = links.numbers(model, raw)
        else:
            self.numbers, self.codes = links.probabilities(model, raw), links.class_codes(model, raw)

    @classmethod
    def of_tree(cls, subject: Subject, tree: int) -> Self:
        """All its leaves, in the order of their nodes."""
        trees = subject.model.trees
        start, stop = trees.start[tree : tree + 2]
        nodes = start + np.flatnonzero(trees.kind[start:stop] == LEAF)
        return cls(subject, nodes, trees.values[trees.feature[nodes]])

    @property
    def purity(self) -> np.ndarray:
        """The probability of each leaf's class."""
        return self.numbers[np.arange(len(self.nodes)), self.codes]

    def formulas(self, number: Callable[[float], str] = wording.number, noted: bool = True) -> list[str]:
        """Linear leaves as sums, which are `noted` with the values that stand in for gaps."""
        model, trees, found = self.subject.model, self.subject.model.trees, []
        assert trees.slopes is not None
        for node, constant in zip(self.nodes, self.numbers[:, 0], strict=True):
            if trees.kind[node] == LEAF:
                terms, note = weighted_sum(model, trees.slopes, trees.feature[node], number)
                found.append(number(constant) + terms + note * noted)
            else:
                found.append("several formulas")
        return found

    def words(self, digits: int, brief: bool = False) -> list[str]:
        """Each leaf's class and purity, or its numbers rounded."""
        subject = self.subject
        if self.codes is not None:
            pairs = zip(self.codes.tolist(), self.purity.tolist(), strict=True)
            return [f"{subject.labels[code]} ({_percent(share)})" for code, share in pairs]
        if subject.model.trees.slopes is not None:
            return self.formulas(rounding(np.zeros(0), digits), noted=False) if brief else self.formulas()
        columns = []
        for k, values in enumerate(self.numbers.T):
            short = rounding(values, digits)
            title = (
                f"q{wording.number(subject.quantiles[k])} = " if self.standalone and subject.quantiles else ""
            )
            columns.append(
                [
                    title + "+" * (value >= 0 and not self.standalone) + short(value)
                    for value in values.tolist()
                ]
            )
        return [", ".join(row) for row in zip(*columns, strict=True)]


def _percent(share: float) -> str:
    """Only a pure leaf reads 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"
