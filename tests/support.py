"""Every estimator in a quick configuration, and an attack on monotonicity that needs only predict."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import is_classifier

import treecore_py as tc


@dataclass(frozen=True)
class Kind:
    name: str
    estimator: type
    response: str  # number, positive, binary, ordered, classes or distribution
    parameters: dict = field(default_factory=dict)

    def build(self, **parameters):
        model = self.estimator(**self.parameters)
        wanted = {"random_state": 0, "n_jobs": 1}
        wanted |= {"class_order": [0, 1, 2]} if self.response == "ordered" else {}
        return model.set_params(**{k: v for k, v in wanted.items() if k in model.get_params()} | parameters)

    def target(self, score):
        if self.response == "distribution":
            return tc.Distributions.from_intervals(score - 1 - np.sin(score) ** 2, score + 1)
        if self.response in ("number", "positive"):
            return score if self.response == "number" else np.exp(np.clip(score / 3, -5, 5))
        cuts = [0.5] if self.response == "binary" else [1 / 3, 2 / 3]
        return np.searchsorted(np.quantile(score, cuts), score)

    def fit(self, X, score, sample_weight=None, **parameters):
        return self.build(**parameters).fit(X, self.target(score), sample_weight)


FOREST, BOOSTING = {"n_estimators": 6}, {"n_estimators": 15, "learning_rate": 0.4, "min_samples_leaf": 3}
KINDS = [
    Kind("tree", tc.TreeRegressor, "number", {"cv": 3}),
    Kind("median tree", tc.TreeRegressor, "number", {"criterion": "absolute_error", "prune": None}),
    Kind("binary tree", tc.TreeClassifier, "binary", {"cv": 3}),
    Kind("ordered tree", tc.TreeClassifier, "ordered", {"prune": None, "criterion": "entropy"}),
    Kind("MMT", tc.MonotoneTreeClassifier, "ordered", {"monotone_constraints": {}, "cv": 3}),
    Kind("forest", tc.ForestRegressor, "number", FOREST),
    Kind("oblique forest", tc.ForestRegressor, "number", FOREST | {"oblique": True}),
    Kind(
        "Poisson forest", tc.ForestRegressor, "positive", FOREST | {"criterion": "poisson", "max_bins": None}
    ),
    Kind("binary forest", tc.ForestClassifier, "binary", FOREST),
    Kind("ordered forest", tc.ForestClassifier, "ordered", FOREST),
    Kind("multiclass forest", tc.ForestClassifier, "classes", FOREST),
    Kind("boosting", tc.BoostingRegressor, "number", BOOSTING),
    Kind("oblique boosting", tc.BoostingRegressor, "number", BOOSTING | {"oblique": True}),
    Kind("median boosting", tc.BoostingRegressor, "number", BOOSTING | {"loss": "absolute_error"}),
    Kind("Huber boosting", tc.BoostingRegressor, "number", BOOSTING | {"loss": "huber", "subsample": 0.8}),
    Kind(
        "quantile boosting",
        tc.BoostingRegressor,
        "number",
        BOOSTING | {"loss": "quantile", "quantile": [0.3, 0.31, 0.8]},
    ),
    Kind("Poisson boosting", tc.BoostingRegressor, "positive", BOOSTING | {"loss": "poisson"}),
    Kind(
        "gamma boosting", tc.BoostingRegressor, "positive", BOOSTING | {"loss": "gamma", "max_features": 0.7}
    ),
    Kind("binary boosting", tc.BoostingClassifier, "binary", BOOSTING),
    Kind("ordered boosting", tc.BoostingClassifier, "ordered", BOOSTING),
    Kind("multiclass boosting", tc.BoostingClassifier, "classes", BOOSTING),
    Kind("distribution tree", tc.DistributionTree, "distribution", {"cv": 3}),
    Kind("distribution forest", tc.DistributionForest, "distribution", FOREST),
    Kind("quantile forest", tc.DistributionForest, "number", FOREST),
]


def every_kind(*responses, unless=()):
    chosen = [k for k in KINDS if (not responses or k.response in responses) and k.response not in unless]
    return pytest.mark.parametrize("kind", chosen, ids=lambda kind: kind.name)


def skip_if_scikit_learn_differs(criterion):
    if criterion == "absolute_error" and tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        pytest.skip("older versions of scikit-learn can grow other trees for weighted absolute error")


def outputs(model, X):
    """Everything that a constraint covers, as (rows, outputs)."""
    predicted = model.predict(X)
    if isinstance(predicted, tc.Distributions):
        return predicted.quantile([0.01, 0.2, 0.5, 0.77, 0.99])
    if is_classifier(model):
        return np.column_stack([np.cumsum(model.predict_proba(X)[:, :0:-1], axis=1), predicted])
    return predicted.reshape(len(predicted), -1)


def level(model, X):
    """One number per row that rises with the response."""
    return outputs(model, X).mean(axis=1)


DIRECTIONS = {"up": 1, "down": -1, "grade": 1}
CODES = [-8, -7]


def awkward_table(n_rows=400, seed=0):
    """Gaps and codes in free and constrained columns, categories around them, and a defiant score."""
    rng = np.random.default_rng(seed)
    up, down, free = rng.normal(size=(3, n_rows))
    grade, region, job = rng.integers(4, size=(3, n_rows))
    score = (
        up + np.sin(4 * up) * free - down * (region - 0.7) + (grade % 3) * (job - 1) + rng.normal(size=n_rows)
    )
    for column, value, shift in (
        (up, np.nan, 2),
        (up, -8, 3),
        (up, -7, -3),
        (down, np.nan, -1),
        (free, np.nan, 1),
    ):
        chosen = rng.random(n_rows) < 0.07
        column[chosen], score[chosen] = value, score[chosen] + shift
    X = pd.DataFrame(
        {
            "region": np.array(["north", "south", "east", None])[region],
            "up": up,
            "job": pd.Categorical(np.array(["a", "b", "c", "d"])[job]),
            "down": down,
            "free": free,
            "grade": pd.Categorical.from_codes(grade, ["poor", "fair", "good", "best"], ordered=True),
        }
    )
    return X, score


def worst_fall(model, X, directions=DIRECTIONS, n_rows=60):
    """The largest drop in any output as a column sweeps its range, from rows that mix the table's values."""
    rng = np.random.default_rng(1)
    base = pd.DataFrame({name: X[name].iloc[rng.integers(len(X), size=n_rows)].array for name in X})
    fall = 0.0
    for name, direction in directions.items():
        if isinstance(X[name].dtype, pd.CategoricalDtype):
            steps = pd.Categorical(X[name].cat.categories, dtype=X[name].dtype)
        else:
            steps = np.array([-np.inf, -1e300, -7.5, *np.linspace(-3, 3, 50), 1e300, np.inf])
        rows = base.loc[base.index.repeat(len(steps))].assign(
            **{name: steps[np.tile(range(len(steps)), n_rows)]}
        )
        values = outputs(model, rows).reshape(n_rows, len(steps), -1)
        fall = max(fall, (-direction * np.diff(values, axis=1)).max())
    return fall
