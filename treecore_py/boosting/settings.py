"""What "auto" means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

# For a number of rounds that the user has fixed: the values that other libraries have made familiar.
FAMILIAR = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 31,
    "min_samples_leaf": 20,
    "l2_regularization": 0.0,
    "subsample": 1.0,
    "max_features": None,
    "max_thresholds": None,
}
L2 = 2.0
MOST_ROUNDS = 3000
TOP_RATE = 0.2  # that an automatic learning rate may rise to, on classes that are nearly separable
MOST_CROSS_VALIDATED_ROWS = 10_000
MOST_REFITTED_ROWS = 200_000  # past this, the rows held out are not worth a second fit
# Monotone trees can add to a constrained column's effect, but never take any back. Where the rounds are not
# limited it pays to let the free columns go first: in a node with more than this share of the rows, a split
# with a direction competes at a discount.
UNDISCOUNTED_SHARE = 0.1


@dataclass(frozen=True)
class Settings:
    parameters: dict[str, Any]  # the value of each parameter that may be "auto"
    top_rate: float  # that the learning rate may rise to as the held-out loss falls
    undiscounted_rows: float
    most_rounds: int
    stops: bool  # early, on rows held out or given
    n_parts: int  # of `fraction` of the rows each, held out in turn
    fraction: float
    refits: bool  # on all the rows, once the held-out parts have chosen the rounds
    max_bins: int | None
    verbose: bool | None


def for_size(n_rows: int, given: dict[str, Any]) -> dict[str, Any]:
    """For rounds that validation chooses. A small table gets small steps, small trees and more chance."""

    def between(small: float, medium: float, large: float) -> float:
        return float(np.interp(math.log(n_rows), np.log([2000, 20_000, 200_000]), [small, medium, large]))

    # A quantile of one row says little, and neither does a sum fitted to a few.
    fewest = 10 if given.get("loss") in ("quantile", "absolute_error") else 5 if given["oblique"] else 1
    return {
        "learning_rate": round(between(0.04, 0.06, 0.1), 3),
        "max_leaf_nodes": round(between(16, 28, 63)),
        "min_samples_leaf": max(fewest, round(between(1, 8, 20))),
        "l2_regularization": L2,
        "subsample": 0.8,
        "max_features": 0.5,
        "max_thresholds": max(1, n_rows // 1200) if n_rows < 50_000 else None,
    }


def choose_settings(given: dict[str, Any], n_rows: int, validated: bool, classifies: bool) -> Settings:
    """`validated` says whether a validation set was given."""
    stopping = given["early_stopping"]
    open_ended = given["n_estimators"] is None and bool(stopping)
    automatic = for_size(n_rows, given) if open_ended else FAMILIAR
    if classifies:  # where rows are nearly sure, their hessians alone restrain nothing
        automatic = automatic | {"l2_regularization": L2}
    chosen: dict[str, Any] = {
        name: value if given[name] == "auto" else given[name] for name, value in automatic.items()
    }
    patience = given["n_iter_no_change"]
    chosen["n_iter_no_change"] = (
        round(min(200, max(10, 3 / chosen["learning_rate"]))) if patience == "auto" else patience
    )
    refits = open_ended and stopping == "auto" and not validated and n_rows <= MOST_REFITTED_ROWS
    n_parts = 5 if refits and n_rows <= MOST_CROSS_VALIDATED_ROWS else 1
    quickens = classifies and open_ended and given["learning_rate"] == "auto"
    return Settings(
        chosen,
        top_rate=TOP_RATE if quickens else float(chosen["learning_rate"]),
        undiscounted_rows=max(300, UNDISCOUNTED_SHARE * n_rows) if open_ended else math.inf,
        most_rounds=given["n_estimators"] or (MOST_ROUNDS if open_ended else 100),
        stops=open_ended or validated if stopping == "auto" else bool(stopping),
        n_parts=n_parts,
        fraction=1 / n_parts if n_parts > 1 else given["validation_fraction"],
        refits=refits,
        max_bins=given["max_bins"],
        verbose=given["verbose"],
    )
