"""What the leaves of a model say."""

import math
from collections.abc import Callable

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
    """The leaves of one tree, in the order of their `nodes`.

    A tree that is `standalone` predicts by itself, as in a forest. `numbers` are then its predictions or
    class probabilities, and otherwise what it adds to the raw scores. `codes` are the classes it predicts.
    """

    def __init__(self, subject: Subject, tree: int) -> None:
        self.subject, model, trees = subject, subject.model, subject.model.trees
        start, stop = trees.start[tree : tree + 2]
        self.nodes = start + np.flatnonzero(trees.kind[start:stop] == LEAF)
        self.standalone = model.divisor == len(trees) and trees.values.shape[1] == len(model.baseline)
        self.numbers = trees.values[trees.feature[self.nodes]]
        self.codes: np.ndarray | None = None
        if not self.standalone:
            return
        raw = model.baseline / model.divisor + self.numbers
        if model.classes is None:
            self.numbers = links.numbers(model, raw)
        else:
            self.numbers, self.codes = links.probabilities(model, raw), links.class_codes(model, raw)

    @property
    def purity(self) -> np.ndarray:
        """The probability of each leaf's class."""
        return self.numbers[np.arange(len(self.nodes)), self.codes]

    def formulas(self) -> list[str]:
        """Linear leaves in full."""
        model = self.subject.model
        assert model.trees.slopes is not None
        sums = (weighted_sum(model, model.trees.slopes, row) for row in model.trees.feature[self.nodes])
        return [
            wording.number(value) + "".join(words)
            for value, words in zip(self.numbers[:, 0], sums, strict=True)
        ]

    def words(self, digits: int) -> list[str]:
        """Each leaf's class and purity, or its numbers rounded."""
        model = self.subject.model
        if self.codes is not None and model.classes is not None:
            labels = [wording.label(label) for label in model.classes.tolist()]
            return [
                f"{labels[k]} ({share:.0%})"
                for k, share in zip(self.codes.tolist(), self.purity.tolist(), strict=True)
            ]
        if model.trees.slopes is not None:
            return self.formulas()
        short = rounding(self.numbers, digits)
        if not self.standalone:
            return [
                ", ".join(f"{'+' * (value >= 0)}{short(value)}" for value in row)
                for row in self.numbers.tolist()
            ]
        titles = [f"q{wording.number(level)} = " for level in self.subject.quantiles] or [""] * len(
            model.baseline
        )
        return [
            ", ".join(title + short(value) for title, value in zip(titles, row, strict=True))
            for row in self.numbers.tolist()
        ]
