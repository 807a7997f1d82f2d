"""Small fitted models that, between them, use every part of the model format."""

from functools import cache

import numpy as np
import pandas as pd
from linked_support import bank, link
from sklearn.tree import DecisionTreeClassifier

import treecore_py as tc

GRADES = ["low", "mid", "high"]


def loans(n_rows=120):
    """A frame with every family of column, and a score that depends on each."""
    rng = np.random.default_rng(0)
    income, debt = rng.normal(size=(2, n_rows))
    city, grade, day = rng.integers(0, [[5], [3], [900]], (3, n_rows))
    score = income - debt + city % 2 + grade / 2 + day / 900
    columns = {
        'income, "net"': np.where(rng.random(n_rows) < 0.1, np.nan, income),
        "debt": np.where(rng.random(n_rows) < 0.1, -7, debt),
        "city": np.array(["Köln", "東京", "a'b", "[c]", "d"])[city],
        "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
        "opened": day.astype("M8[D]"),
    }
    return pd.DataFrame(columns), score


def outputs(estimator, X):
    """The numbers that an estimator predicts."""
    predicted = getattr(estimator, "predict_proba", estimator.predict)(X)
    return predicted.quantile([0.1, 0.5, 0.9]) if hasattr(predicted, "quantile") else predicted


@cache
def fitted_models():
    """By name: an estimator, and rows for it."""
    X, score = loans()
    grades = np.array(GRADES)[np.digitize(score, [0.5, 2])]
    shared = {"missing_values": [-7], "max_depth": 3, "random_state": 0, "n_jobs": 1}
    few = {**shared, "n_estimators": 3}
    ordinal = {"monotone_constraints": {"debt": -1, "grade": 1}, "class_order": GRADES}
    costs = np.abs(np.subtract.outer(range(3), range(3)))
    rising = {"monotone_constraints": {"grade": 1}}
    samples = tc.Distributions.from_samples([centre + np.arange(2 + i % 3) for i, centre in enumerate(score)])
    fits = {
        "forest": (tc.ForestRegressor(**few), score),
        "forest of classes": (tc.ForestClassifier(**few), grades),
        "ordinal forest": (tc.ForestClassifier(**few, **ordinal, cost_matrix=costs), grades),
        "oblique tree": (tc.TreeClassifier(**shared, **ordinal, oblique=True, cv=2), grades),
        "monotone tree": (tc.MonotoneTreeClassifier(**shared, **ordinal, cv=2), grades),
        "linear leaves": (tc.TreeRegressor(**shared, linear_leaves=True, prune=None), score),
        "median tree": (tc.TreeRegressor(**shared, **rising, criterion="absolute_error", cv=2), score),
        "boosted classes": (tc.BoostingClassifier(**few), grades),
        "boosted ordinal": (tc.BoostingClassifier(**few, **ordinal), grades),
        "boosted counts": (tc.BoostingRegressor(**few, loss="poisson"), np.exp(score).round()),
        "boosted quantiles": (tc.BoostingRegressor(**few, loss="quantile", quantile=[0.1, 0.9]), score),
        "distribution tree": (tc.DistributionTree(**shared, cv=2), samples),
        "W1 tree": (tc.DistributionTree(**shared, **rising, criterion="w1", cv=2), samples),
        "distribution forest": (tc.DistributionForest(**few), samples),
        "monotone distribution forest": (tc.DistributionForest(**few, **rising), samples),
        "quantile forest": (tc.DistributionForest(**few), score),
        "monotone quantile forest": (tc.DistributionForest(**few, **rising), score),
    }
    models = {name: (estimator.fit(X, y), X) for name, (estimator, y) in fits.items()}

    streaming = {"missing_values": [-7], "grace_period": 20, "max_leaf_nodes": 6, "max_bins": 4, "n_jobs": 1}
    models["young stream"] = tc.StreamingTreeClassifier(**streaming, delta=0.5).fit(X, grades), X
    stream = tc.StreamingTreeClassifier(**streaming, **ordinal, cost_matrix=costs)
    for _ in range(10):  # past the first rows, which a stream keeps whole
        stream.partial_fit(X, grades)
    models["running stream"] = stream, X

    linked = link(*bank(n_loans=66, per_account=4))
    models["linked tables"] = tc.ForestRegressor(**few).fit(linked, score[:66]), linked
    numbers = X.iloc[:, :2].to_numpy()
    models["converted"] = (
        tc.convert(DecisionTreeClassifier(max_depth=3, random_state=0).fit(numbers, grades)),
        numbers,
    )
    return models
