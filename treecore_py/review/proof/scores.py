"""The numbers that must not fall, and what it takes for rising raw scores to guarantee them."""

import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.model import links
from treecore_py.model.model import Model
from treecore_py.review.reading import UNORDERED_LINKS

LEAST_FALL = 1e-300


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
        """For rows 0 and 1, 2 and 3 and so on, the most by which a score falls from one to the other.

        A label that falls with a probability adds 1. One that falls alone is the least of all falls.
        """
        raw = self.model.predictor.raw(table)
        with np.errstate(all="ignore"):
            scores = self._scores(raw)
            falls = np.nan_to_num(scores[::2] - scores[1::2]).max(axis=1, initial=0)
        if self.model.classes is None:
            return falls
        labels = links.class_codes(self.model, raw)
        return falls + (labels[::2] > labels[1::2]) * np.where(falls > 0, 1, LEAST_FALL)

    def pair_falls(self, pairs: np.ndarray) -> np.ndarray:
        """`falls` for (pairs, 2, columns) encoded values."""
        return self.falls(Encoded(pairs.reshape(-1, pairs.shape[2]), 2 * len(pairs)))

    def _scores(self, raw: np.ndarray) -> np.ndarray:
        model = self.model
        if model.classes is None:
            return links.numbers(model, raw)
        if model.link not in UNORDERED_LINKS:
            return links.at_least(model, raw)
        tails = np.cumsum(links.probabilities(model, raw)[:, :0:-1], axis=1)
        return tails.round(12) if len(model.classes) > 2 else tails  # these sums are not exact


def _has_order(classes: np.ndarray | None) -> bool:
    return classes is not None and classes.dtype.kind in "fiub" and bool((classes[:-1] < classes[1:]).all())
