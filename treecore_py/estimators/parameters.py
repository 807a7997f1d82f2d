"""What each plain parameter may be. A name means the same in every estimator, so it is checked here, once."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.wording} or {other.wording}", lambda v: self.accepts(v) or other.accepts(v))


def integer(lowest: int) -> Rule:
    return Rule(
        f"an integer of at least {lowest}",
        lambda value: isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= lowest,
    )


def number(wording: str, within: Callable[[float], bool]) -> Rule:
    return Rule(wording, lambda v: isinstance(v, Real) and not isinstance(v, bool) and within(float(v)))


def one_of(*options: str | None) -> Rule:
    return Rule(" or ".join(map(repr, options)), lambda v: isinstance(v, str | None) and v in options)


NONE, AUTO = one_of(None), one_of("auto")
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = number("a number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a number of at least 0", lambda value: 0 <= value < math.inf)
SHARE = number("a fraction in (0, 1]", lambda value: 0 < value <= 1)
PART = number("a fraction in (0, 1)", lambda value: 0 < value < 1)

RULES: dict[str, Rule] = {
    "aggregate_search": one_of(None, "random", "global", "rrhcca", "simple"),
    "bootstrap": FLAG,
    "max_bins": integer(2) | NONE,
    "max_depth": integer(1) | NONE,
    "max_features": integer(1) | SHARE | one_of("sqrt", "log2", None),
    "max_leaf_nodes": integer(2) | NONE,
    "max_samples": integer(1) | SHARE | NONE,
    "max_thresholds": integer(1) | NONE,
    "min_samples_leaf": integer(1) | PART,
    "min_weight_fraction_leaf": number("a fraction in [0, 0.5]", lambda value: 0 <= value <= 0.5),
    "n_estimators": integer(1),
    "oblique": FLAG,
    "oob_importances": FLAG,
    "oob_score": FLAG,
    "validation_fraction": PART,
    "verbose": FLAG | integer(0) | NONE,
    "warm_start": FLAG,
}


def check_parameters(parameters: Mapping[str, Any], own_rules: Mapping[str, Rule]) -> None:
    for name, value in parameters.items():
        rule = own_rules.get(name, RULES.get(name))
        if rule is not None and not rule.accepts(value):
            raise ValueError(f"{name} must be {rule.wording}, not {value!r}")
