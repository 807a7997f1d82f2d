"""What the leaves of a model say."""

import math
from functools import lru_cache, partial
from typing import Self

import numpy as np

from treecore_py.export import wording
from treecore_py.export.conditions import weighted_sum
from treecore_py.export.subject import Subject
from treecore_py.model import links
from treecore_py.model.trees import LEAF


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
        start, stop = trees.start[tree : tree + 2].tolist()
        nodes = start + (trees.kind[start:stop] == LEAF).nonzero()[0]
        return cls(subject, nodes, trees.values[trees.feature[nodes]])

    @property
    def purity(self) -> np.ndarray:
        """The probability of each leaf's class."""
        return self.numbers[np.arange(len(self.nodes)), self.codes]

    @property
    def quantile_titles(self) -> list[str]:
        return [f"q{wording.number(level)}" for level in self.subject.quantiles if self.standalone]

    def classes(self) -> list[str]:
        """Each leaf's class and purity."""
        assert self.codes is not None
        labels, pairs = self.subject.labels, zip(self.codes.tolist(), self.purity.tolist(), strict=True)
        return [f"{labels[code]} ({_percent(share)})" for code, share in pairs]

    def rounded(self, digits: int) -> list[list[str]]:
        """For each output, each leaf's number. Those that share their leading digits get more of them."""
        columns = []
        for values in self.numbers.T.tolist():
            shown, sign = digits + _shared_digits(values), "" if self.standalone else "+"
            columns.append([sign * (value >= 0) + _short(value, shown) for value in values])
        return columns

    def formulas(self, digits: int = 17, noted: bool = True) -> list[str]:
        """Linear leaves as sums, which are `noted` with the values that stand in for gaps."""
        model, trees, found = self.subject.model, self.subject.model.trees, []
        assert trees.slopes is not None
        short = partial(_short, digits=digits)
        for node, constant in zip(self.nodes, self.numbers[:, 0], strict=True):
            if trees.kind[node] == LEAF:
                terms, note = weighted_sum(model, trees.slopes, trees.feature[node], short)
                found.append(short(constant) + terms + note * noted)
            else:
                found.append("several formulas")
        return found

    def words(self, digits: int) -> list[str]:
        """All that each leaf says, on one line."""
        if self.codes is not None:
            return self.classes()
        if self.subject.model.trees.slopes is not None:
            return self.formulas(digits, noted=False)
        columns = self.rounded(digits)
        for k, title in enumerate(self.quantile_titles):
            columns[k] = [f"{title} = {text}" for text in columns[k]]
        return list(map(", ".join, zip(*columns, strict=True)))


def _short(value: float, digits: int) -> str:
    text = "%.*g" % (digits, value)  # noqa: UP031  (twice as fast as a nested format)
    return wording.number(float(text)) if digits > 15 or "e" in text else text


def _shared_digits(values: list[float]) -> int:
    finite = list(filter(math.isfinite, values)) or [0.0]
    low, high = min(finite), max(finite)
    spread = high / 2 - low / 2
    return max(0, math.floor(math.log10(max(high, -low) / spread))) if spread else 0


@lru_cache(4096)
def _percent(share: float) -> str:
    """Only a pure leaf reads 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"
