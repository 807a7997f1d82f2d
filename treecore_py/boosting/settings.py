"""What "auto" means."""

from dataclasses import dataclass
from typing import Any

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
MOST_ROUNDS = 3000
MOST_CROSS_VALIDATED_ROWS = 10_000


@dataclass(frozen=True)
class Settings:
    parameters: dict[str, Any]  # the value of each parameter that may be "auto"
    most_rounds: int
    stops: bool  # early, on rows held out or given
    n_parts: int  # of `fraction` of the rows each, held out in turn
    fraction: float
    refits: bool  # on all the rows, once the held-out parts have chosen the rounds
    max_bins: int | None
    verbose: bool | None


def for_size(n_rows: int) -> dict[str, Any]:
    """For rounds that validation chooses. A small table gets small steps, small trees and much sampling."""
    return {
        "learning_rate": 0.04,
        "max_leaf_nodes": 12,
        "min_samples_leaf": 5,
        "l2_regularization": 3.0,
        "subsample": 0.7,
        "max_features": 0.4,
        "max_thresholds": None,
    }


def choose_settings(given: dict[str, Any], n_rows: int, validated: bool) -> Settings:
    """`validated` says whether a validation set was given."""
    open_ended, stopping = given["n_estimators"] is None, given["early_stopping"]
    automatic = for_size(n_rows) if open_ended and stopping else FAMILIAR
    chosen = {name: value if given[name] == "auto" else given[name] for name, value in automatic.items()}
    patience = given["n_iter_no_change"]
    chosen["n_iter_no_change"] = (
        min(200, max(10, round(2 / chosen["learning_rate"]))) if patience == "auto" else patience
    )
    refits = open_ended and stopping == "auto" and not validated
    n_parts = 5 if refits and n_rows <= MOST_CROSS_VALIDATED_ROWS else 1
    return Settings(
        chosen,
        most_rounds=given["n_estimators"] or (MOST_ROUNDS if stopping else 100),
        stops=open_ended or validated if stopping == "auto" else bool(stopping),
        n_parts=n_parts,
        fraction=1 / n_parts if n_parts > 1 else given["validation_fraction"],
        refits=refits,
        max_bins=given["max_bins"],
        verbose=given["verbose"],
    )
