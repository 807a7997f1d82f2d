"""One exact unpruned tree against scikit-learn's, on one thread. Arguments choose the tables by name.

The argument "threads" sets one thread against two instead.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import Task, generated, public

TABLES = {
    "1k": (1_000, 28, "binary", "multiclass", "regression"),
    "10k": (10_000, 28, "binary", "multiclass", "regression"),
    "100k": (100_000, 28, "binary", "regression"),
    "1m": (1_000_000, 8, "binary", "regression"),
}


def tasks(name: str) -> Iterator[Task]:
    """The flights' categories are given to both as codes, which is all that scikit-learn takes."""
    if name in TABLES:
        rows, columns, *kinds = TABLES[name]
        yield from (generated(rows, columns, kind) for kind in kinds)
        return
    task = public("large", name)
    codes = pd.DataFrame(task.X).apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    task = replace(task, X=codes.to_numpy(float))
    yield from (replace(task, kind="binary", y=task.y > 15), task)


def compare(task: Task) -> None:
    numeric = task.kind == "regression"
    trees = {
        "ours": (tc.TreeRegressor if numeric else tc.TreeClassifier)(prune=None, n_jobs=1),
        "theirs": (DecisionTreeRegressor if numeric else DecisionTreeClassifier)(random_state=0),
    }
    times, _ = race({name: partial(tree.fit, task.X, task.y) for name, tree in trees.items()}, 0.3)
    leaves = f"{trees['ours'].n_leaves_:,} / {trees['theirs'].get_n_leaves():,}"
    row(
        [
            task.name,
            task.kind,
            times["ours"],
            times["theirs"],
            f"{times['theirs'] / times['ours']:.1f}",
            leaves,
        ]
    )


def threads() -> None:
    header("table", "tree", "one thread (s)", "two (s)", "ratio")
    options = {"unlimited": {}, "64 leaves": {"max_leaf_nodes": 64}, "oblique": {"oblique": True}}
    for rows in (10_000, 100_000):
        task = generated(rows, 28, "regression")
        for name, own in options.items():
            trees = {str(n): tc.TreeRegressor(prune=None, n_jobs=n, **own) for n in (1, 2)}
            one, two = race({n: partial(tree.fit, task.X, task.y) for n, tree in trees.items()})[0].values()
            row([task.name, name, one, two, f"{one / two:.1f}"])


if __name__ == "__main__" and sys.argv[1:] == ["threads"]:
    threads()
elif __name__ == "__main__":
    header("table", "target", "treecore (s)", "scikit-learn (s)", "ratio", "leaves")
    for name in sys.argv[1:] or [*TABLES, "flights"]:
        for task in tasks(name):
            compare(task)
