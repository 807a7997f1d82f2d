"""The numbers that must not fall, and what it takes for rising raw scores to guarantee them."""

from dataclasses import replace

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.model import links
from treecore_py.model.model import Model

UNORDERED_LINKS = ("shares", "softmax")


def with_one_score(model: Model) -> Model:
    """A model of two class shares as one of the second share alone. Any other model as it is."""
    if model.link != "shares" or model.trees.values.shape[1] != 2 or len(model.baseline) != 2:
        return model
    trees = replace(model.trees, values=np.ascontiguousarray(model.trees.values[:, 1:]))
    return replace(model, trees=trees, baseline=model.baseline[1:], link="at_least")


def link_doubt(model: Model) -> str | None:
    """Why predictions might fall although every raw score rises, if they might."""
    if model.link in UNORDERED_LINKS:
        return "the model scores each class apart, which gives no order to prove"
    if model.costs is not None and (np.diff(np.diff(model.costs, axis=1), axis=0) > 0).any():
        return "under these costs the cheapest label may fall while the probabilities rise"
    return None


class Judge:
    """Scores pairs of rows with the code that `predict` runs."""

    def __init__(self, model: Model) -> None:
        self.model = model
        if model.link in UNORDERED_LINKS and len(model.baseline) > 2 and not _has_order(model.classes):
            raise ValueError(
                "the model's classes have no order, so it cannot rise or fall: fit it with class_order"
            )

    def falls(self, table: Encoded) -> np.ndarray:
        """For rows 0 and 1, 2 and 3 and so on, the most by which a score falls from one to the other."""
        with np.errstate(all="ignore"):
            scores = self._scores(self.model.predictor.raw(table))
            return np.nan_to_num(scores[::2] - scores[1::2]).max(axis=1)

    def _scores(self, raw: np.ndarray) -> np.ndarray:
        model = self.model
        if model.classes is None:
            return links.numbers(model, raw)
        if model.link in UNORDERED_LINKS:
            tails = np.cumsum(links.probabilities(model, raw)[:, :0:-1], axis=1)
            tails = tails.round(12) if len(model.classes) > 2 else tails  # these sums are not exact
        else:
            tails = links.at_least(model, raw)
        return np.column_stack([tails, links.class_codes(model, raw)])


def _has_order(classes: np.ndarray | None) -> bool:
    return classes is not None and classes.dtype.kind in "fiub" and bool((classes[:-1] < classes[1:]).all())
