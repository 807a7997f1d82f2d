"""Distribution trees and forests beside multi-output scikit-learn and quantile-forest.

python -m benchmarks.compare.distributions [speed] [accuracy] [groups] [numbers] [losses]
"""

import pickle
import sys
from functools import partial

import numpy as np
import pandas as pd
from quantile_forest import RandomForestQuantileRegressor
from scipy.stats import gmean
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GroupKFold, KFold, train_test_split
from sklearn.tree import DecisionTreeRegressor

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite import datasets
from benchmarks.suite.distributions import DECILES, generated, generated_numbers, public

HUNDRED = (np.arange(100) + 0.5) / 100


class MultiOutput:
    """A scikit-learn regressor on 100 quantiles."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model.fit(X, y.quantile(HUNDRED))
        return self

    def predict(self, X):
        return tc.Distributions.from_samples(self.model.predict(X))


def coded(X):
    """Text as codes and gaps as medians, so that both sides get the same matrix."""
    X = pd.DataFrame(X)
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    X = X.assign(**{name: X[name].astype("category").cat.codes for name in text})
    return X.fillna(X.median()).to_numpy(float)


def settings(name, trees=100, threads=1):
    columns = 1.0 if name.startswith("china") else 1 / 3
    return dict(n_estimators=trees, min_samples_leaf=5, max_features=columns, n_jobs=threads, random_state=0)


def squared_w2(y, predicted):
    return np.sum(tc.wasserstein(y, predicted) ** 2)


def speed():
    """The peer's time leaves out the taking of its quantiles."""
    header("data", "rows", "trees", "threads", "scikit-learn s", "treecore s", "times faster", "size ratio")
    tables = [(name, *public(name)[:2], 100) for name in datasets.names("distribution")]
    tables += [("generated", *generated(rows), trees) for rows, trees in ((20_000, 20), (200_000, 6))]
    for name, X, y, trees in tables:
        X, quantiles = coded(X), y.quantile(HUNDRED)
        for threads in (1, 2):
            same = settings(name, trees, threads)
            peer, ours = RandomForestRegressor(**same), tc.DistributionForest(**same)
            times, _ = race({"peer": partial(peer.fit, X, quantiles), "ours": partial(ours.fit, X, y)}, 0.3)
            sizes = len(pickle.dumps(ours)) / len(pickle.dumps(peer))
            row([name, len(y), trees, threads, *times.values(), times["peer"] / times["ours"], sizes])


def cross_validated(model, X, y, groups, inner_groups=None):
    """The squared W2 error over five folds, as a share of that of the barycentre of all rows."""
    take, error = X.iloc if isinstance(X, pd.DataFrame) else X, 0
    for a, b in GroupKFold(5, shuffle=True, random_state=0).split(X, groups=groups):
        if inner_groups is not None:
            inner = GroupKFold(10, shuffle=True, random_state=0).split(a, groups=inner_groups[a])
            model.set_params(cv=list(inner))
        error += squared_w2(y[b], model.fit(take[a], y[a]).predict(take[b]))
    nothing = np.zeros((len(y), 1))
    return error / squared_w2(y, tc.DistributionTree(prune=None).fit(nothing, y).predict(nothing))


def accuracy():
    header(
        "data", "scikit-learn tree", "default tree", "scikit-learn forest", "same settings", "default forest"
    )
    table = []
    for name in datasets.names("distribution"):
        X, y, groups = public(name)
        models = [
            (MultiOutput(DecisionTreeRegressor(min_samples_leaf=5, random_state=0)), coded(X)),
            (tc.DistributionTree(random_state=0), X),
            (MultiOutput(RandomForestRegressor(**settings(name))), coded(X)),
            (tc.DistributionForest(**settings(name)), coded(X)),
            (tc.DistributionForest(random_state=0), X),
        ]
        table.append([cross_validated(model, own, y, groups) for model, own in models])
        row([name, *table[-1]])
    row(["geometric mean", *gmean(table)])
    X, y = generated(25_000)
    same = settings("generated")
    forests = MultiOutput(RandomForestRegressor(**same)), tc.DistributionForest(**same)
    peer, ours = (squared_w2(y[20_000:], f.fit(X[:20_000], y[:20_000]).predict(X[20_000:])) for f in forests)
    sizes = len(pickle.dumps(forests[1])) / len(pickle.dumps(forests[0].model))
    print(f"\ngenerated, 20,000 rows, 100 trees: error ratio {ours / peer:.4g}, size ratio {sizes:.3g}")


def groups():
    """The size that suits new days is not the size that suits other routes on the days seen."""
    header("rows scored", "default folds", "folds by day")
    X, y, days = public("flight_delays")
    for title, outer in {"on new days": days, "on the days seen": np.arange(len(y))}.items():
        errors = [
            cross_validated(tc.DistributionTree(random_state=0), X, y, outer, inner) for inner in (None, days)
        ]
        row([title, *errors])


def number_tables():
    for name in datasets.names("monotone", "regression"):
        task = datasets.public("monotone", name)
        yield name, coded(task.X), task.y.astype(float), 100
    flights = datasets.public("large", "flights")
    rows = np.random.default_rng(0).choice(len(flights.y), 150_000, replace=False)
    yield "flights", coded(flights.X)[rows], flights.y[rows].astype(float), 10
    yield "generated", *generated_numbers(7_500), 100
    yield "generated", *generated_numbers(150_000), 10


def pinball(quantiles, y):
    misses = y[:, None] - quantiles
    return np.mean(np.maximum(DECILES * misses, (DECILES - 1) * misses))


def coverage(quantiles, y):
    return np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]))


def deciles(model, X, y, new):
    model.fit(X, y)
    return (
        model.predict(new).quantile(DECILES)
        if isinstance(model, tc.DistributionForest)
        else model.predict(new, list(DECILES))
    )


def both_forests(trees, equal=True):
    same = dict(min_samples_leaf=5, max_features=0.5) if equal else {}
    kinds = {"peer": RandomForestQuantileRegressor, "ours": tc.DistributionForest}
    return {name: kind(trees, n_jobs=1, random_state=0, **same) for name, kind in kinds.items()}


def numbers():
    """Fit on two thirds of the rows and predict the deciles of the rest, on one thread."""
    header("data", "rows fitted", "trees", "quantile-forest s", "treecore s", "times faster", "pinball ratio")
    for name, X, y, trees in number_tables():
        X, new, y, truth = train_test_split(X, y, test_size=1 / 3, random_state=0)
        times, found = race(
            {side: partial(deciles, m, X, y, new) for side, m in both_forests(trees).items()}, 0.3
        )
        ratios = times["peer"] / times["ours"], pinball(found["ours"], truth) / pinball(found["peer"], truth)
        row([name, len(y), trees, *times.values(), *ratios])


def losses():
    """Cross-validated pinball loss and coverage of 80% intervals, on at most 6,000 rows of each table."""
    header("data", "equal settings", "its coverage", "ours", "default settings", "its coverage", "ours")
    table = []
    for name, (X, y) in {name: (X, y) for name, X, y, _ in number_tables()}.items():
        X, y = X[:: len(y) // 6_000 + 1], y[:: len(y) // 6_000 + 1]
        folds = list(KFold(3 if len(y) > 1_000 else 10, shuffle=True, random_state=0).split(X))
        truth = np.concatenate([y[b] for _, b in folds])
        table.append([])
        for equal in (True, False):
            models = both_forests(100, equal).values()
            peer, ours = (np.vstack([deciles(m, X[a], y[a], X[b]) for a, b in folds]) for m in models)
            table[-1] += [
                pinball(ours, truth) / pinball(peer, truth),
                coverage(peer, truth),
                coverage(ours, truth),
            ]
        row([name, *table[-1]])
    row(["geometric mean", *gmean(table)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, groups, numbers, losses)}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
