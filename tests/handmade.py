"""Random models with every kind of column, split and link, and rows that sit on their thresholds."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pyarrow as pa

from treecore_py.data.encoding import decode
from treecore_py.data.schema import Column, Schema
from treecore_py.estimators.base import Estimator
from treecore_py.model import links
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, OBLIQUE, SUBSET, THRESHOLD, Lists, Sums, Trees, offsets

DAY = 86_400e6
HOSTILE = (
    "'; DROP TABLE data; --",
    'a"b',
    "back\\",
    "50%s ? :x $1 $2",
    "<b>&",
    "Ünï",
    "a, b}",
    "a\nb",
    "missing",
)
NUMBERS = (
    Column("plain"),
    Column("coded", codes=(-9.0, -8.0, 0.5)),
    Column("tiny"),
    Column("flag", "boolean"),
)
EVERY_KIND = (
    *NUMBERS,
    Column('x"); DROP TABLE data; --', "category", HOSTILE),
    Column("grade", "ordered", ("low", "mid", "high", "n/k"), codes=(3.0,)),
    Column("branch", "category", tuple(range(-3, 70))),
    Column("opened", "date"),
    Column("$seen$ at", "datetime"),
    Column("clock", "time"),
    Column("holiday", "category", (dt.date(2020, 1, 1), dt.date(2020, 12, 25))),
)
WITH_DURATION = (*EVERY_KIND, Column("wait", "duration"))
ARROW_TYPES = {"number": pa.float64(), "boolean": pa.bool_()}
# Outputs, values in a leaf, classes.
SHAPES = {
    "identity": (1, 1, 0),
    "exp": (1, 1, 0),
    "sorted": (3, 1, 0),
    "logit": (1, 1, 4),
    "softmax": (3, 1, 3),
    "shares": (3, 3, 3),
    "at_least": (2, 2, 3),
}


class Handmade(Estimator):
    def __init__(self, model):
        self.model = self.model_ = model

    def fit(self):
        return self

    def results(self, rows):
        """Numbers or sorted classes' probabilities, and labels if there are classes."""
        model = self.model
        raw = self._raw(rows)
        if model.classes is None:
            return links.numbers(model, raw), None
        shares = links.probabilities(model, raw)[:, np.argsort(model.classes)]
        return shares, model.classes[links.class_codes(model, raw)]


def cuts_for(column):
    """The thresholds that random trees draw from."""
    if column.levels:
        return np.arange(len(column.levels)) + 0.5
    if column.name == "tiny":
        return np.array([0, 5e-324, -1e-300, 2.2250738585072014e-308, 1e-8, 1.2345678901234567e100, 2.0**53])
    return np.array(
        {
            "number": [-8.5, -1 / 3, 0, 0.1, 0.5, 0.30000000000000004, 12.7, np.inf],
            "boolean": [0.5, np.inf],
            "date": [-400 * DAY, 18_000 * DAY, 18_000.5 * DAY, 19_000 * DAY],
            "datetime": [-1.5e6, 1.7e15, 1.7e15 + 999_600.5, 19_000 * DAY],
            "time": [1e6, 0.5 * DAY, 0.7 * DAY + 123_456],
            "duration": [-1.5 * DAY, 0, 90 * DAY, 1_500_001],
        }[column.kind]
    )


def random_sums(rng, count):
    sizes = rng.integers(1, 4, count)
    columns = np.concatenate([rng.permutation(4)[:size] for size in sizes]).astype(np.int32)
    weights = rng.choice([1, -1, 0.1, -0.37, 2.5], len(columns))
    return Sums(offsets(sizes), columns, weights, rng.choice([0, 0.3, -2], len(columns)))


def children(rng, leaves, shape):
    """Each node's left child, or 0 for a leaf."""
    child, open_nodes = np.zeros(2 * leaves - 1, np.int32), [0]
    for left in range(1, len(child), 2):
        place = {"random": rng.integers(len(open_nodes)), "chain": -1, "full": 0}[shape]
        child[open_nodes.pop(place)] = left
        open_nodes += [left, left + 1][:: rng.choice([1, -1])]
    return child


def random_trees(rng, columns, sizes, width, shape="random", oblique=True):
    child = np.concatenate([children(rng, size, shape) for size in sizes])
    kind, feature = np.zeros(len(child), np.uint8), np.zeros(len(child), np.int32)
    threshold, gaps, subsets = np.zeros(len(child)), rng.integers(16, size=len(child), dtype=np.uint16), []
    cuts = [cuts_for(column) for column in columns]
    for node in np.flatnonzero(child):
        j = feature[node] = rng.integers(len(columns))
        if oblique and rng.random() < 0.2:
            kind[node], feature[node], threshold[node], gaps[node] = (
                OBLIQUE,
                j % 4,
                rng.choice([0, 0.1, -1]),
                1,
            )
        elif columns[j].kind == "category":
            kind[node], threshold[node] = SUBSET, len(subsets)
            subsets.append(np.flatnonzero(rng.random(len(columns[j].levels)) < rng.random()))
        else:
            kind[node], threshold[node] = THRESHOLD, cuts[j][rng.integers(len(cuts[j]))]
    feature[kind == LEAF] = np.arange(sum(sizes))
    start = offsets(2 * np.array(sizes) - 1)
    return Trees(
        start, np.zeros(len(sizes), np.int32), kind, feature, child, threshold, gaps,
        np.ones(len(child)), np.ones(len(child), np.float32), rng.normal(size=(sum(sizes), width)),
        Lists.of(subsets), random_sums(rng, 4) if oblique else Sums(),
    )  # fmt: skip


def random_model(link="identity", columns=EVERY_KIND, sizes=(12, 1, 25, 2, 9, 18), seed=0, **options):
    """`sizes` count leaves. The links "linear" and "costs" are identity and shares with those features."""
    rng = np.random.default_rng(seed)
    named = {"linear": "identity", "costs": "shares"}.get(link, link)
    outputs, width, classes = SHAPES[named]
    trees = random_trees(rng, columns, sizes, width, **options)
    model = Model(
        Schema(columns, True), trees, rng.normal(size=outputs), np.zeros(len(columns), np.int8), named
    )
    if width > 1:
        values = rng.multinomial(3, [1 / 3] * 3, trees.n_leaves) / 3
        values = values if named == "shares" else np.column_stack([1 - values[:, 0], values[:, 2]])
        model = replace(
            model, trees=replace(trees, values=values), baseline=np.zeros(outputs), divisor=len(sizes)
        )
    elif link == "linear":
        model = replace(model, trees=replace(trees, slopes=random_sums(rng, trees.n_leaves)))
    else:
        model = replace(model, trees=replace(trees, output=np.arange(len(sizes), dtype=np.int32) % outputs))
    return Handmade(
        replace(
            model,
            classes=np.array(HOSTILE[classes - 1 :: -1], object) if classes else None,
            cuts=np.array([-1.0, 0.0, 2.0]) if link == "logit" else None,
            costs=rng.random((3, 3)) * (1 - np.eye(3)) if link == "costs" else None,
        )
    )


def edge_rows(columns, size=400, seed=0):
    """An Arrow table of thresholds, their neighbours, codes, gaps and unseen levels."""
    rng, table = np.random.default_rng(seed), {}
    for column in columns:
        if column.levels:
            first = column.levels[0]
            unseen = {str: ["unseen", "", f" {first} "], int: [999], dt.date: [dt.date(2001, 1, 1)]}[
                type(first)
            ]
            pool = [*column.levels, *unseen]
        elif column.kind == "number":
            cuts = np.append(cuts_for(column), column.codes)
            cuts = cuts[np.isfinite(cuts)]
            pool = [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf), np.nan]
        else:
            step = DAY if column.kind == "date" else 1
            pool = decode(column, np.add.outer(cuts_for(column), [-step, 0, step]).ravel())
        pool += [None] * (1 + len(pool) // 8)
        table[column.name] = pa.array(
            [pool[k] for k in rng.integers(len(pool), size=size)], ARROW_TYPES.get(column.kind)
        )
    return pa.table(table)
