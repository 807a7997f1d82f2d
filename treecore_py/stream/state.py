"""All that a Hoeffding tree remembers. It depends on the order of the rows, and not on where batches end."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from treecore.codes import Codes
from treecore.nodes import NODE, Nodes
from treecore.prune.spread import sum_upwards
from treecore.stream.learner import Learner
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.data.targets import Labels
from treecore_py.growth.binning import Binning, spread_sample
from treecore_py.growth.predictors import Inputs, Predictors
from treecore_py.growth.targets import Classes
from treecore_py.model.model import Model
from treecore_py.model.predictor import count_levels
from treecore_py.model.trees import LEAF, Lists
from treecore_py.storage import stored
from treecore_py.stream.checks import check_stream

SAMPLE = 1024  # rows. The stream is cut into windows that end at 1, 2, 4, 8 ... times this
STALE_SHARE = 0.2  # of a window's rows: a bin that holds this much more than it need brings new bins
CELLS_PER_CALL = 1 << 23


class Rules(NamedTuple):
    grace_period: int
    delta: float
    tie_threshold: float
    max_depth: int
    max_leaf_nodes: int
    max_bins: int


@cache
def sampled_rows(end: int) -> np.ndarray:
    """The positions of the sample of the window that ends at `end`."""
    return np.arange(SAMPLE) if end == SAMPLE else end // 2 + spread_sample(end // 2, SAMPLE)


def fullest_bins(binning: Binning, sample: np.ndarray) -> np.ndarray:
    """Per column, the rows of `sample` in its fullest bin."""
    columns = enumerate(np.sort(sample.T))
    ends = (np.searchsorted(values, binning.edges[j], "right") for j, values in columns)
    return np.array([max(own[:1].sum(), (own[1:] - own[:-1]).max(initial=0)) for own in ends])


def lengthened(array: np.ndarray, length: int) -> np.ndarray:
    """With zeros after it, which take no memory until they are written to."""
    longer = np.zeros((length, *array.shape[1:]))
    longer[: len(array)] = array
    return longer


@stored
@dataclass(eq=False)
class Stream:
    """`Learner` describes `nodes`, `histograms` and `totals`."""

    schema: Schema
    directions: np.ndarray
    classes: np.ndarray
    ordered: bool
    costs: np.ndarray | None
    n_rows: int
    sample: np.ndarray  # (SAMPLE, columns), of the current window
    first_labels: np.ndarray  # of the first window, as are the weights
    first_weights: np.ndarray
    edges: Lists
    nodes: np.ndarray
    subsets: Lists
    histograms: np.ndarray
    totals: np.ndarray

    @classmethod
    def empty(cls, schema: Schema, directions: np.ndarray, labels: Labels, costs: np.ndarray | None) -> Self:
        window = np.zeros((SAMPLE, len(directions))), np.zeros(SAMPLE, np.int32), np.zeros(SAMPLE)
        tree: Any = Lists(), np.zeros(0, NODE), Lists(), np.zeros(0), np.zeros(0)  # the first rows plant it
        return cls(schema, directions, labels.classes, labels.ordered, costs, 0, *window, *tree)

    @cached_property
    def binning(self) -> Binning:
        return Binning(self.schema, self.edges)

    @cached_property
    def _layout(self) -> Codes:
        return self.binning.encode([], 0, self.directions, 1)

    @cached_property
    def target(self) -> Classes:
        return Classes(Labels(self.classes, np.zeros(1, np.int32), self.ordered), "entropy", costs=self.costs)

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def _forget(self, *cached: str) -> None:
        for name in cached:
            vars(self).pop(name, None)

    def learn(
        self, schema: Schema, table: Encoded, labels: np.ndarray, weights: np.ndarray, rules: Rules
    ) -> None:
        """`schema` is ours, perhaps with more levels."""
        self._forget("model")
        if schema is not self.schema:
            self._add_levels(schema)
        done = 0
        while done < table.n_rows:
            end = max(SAMPLE, 1 << self.n_rows.bit_length())
            size = min(table.n_rows - done, end - self.n_rows, 1 + CELLS_PER_CALL // len(self.directions))
            rows = slice(done, done + size)
            part = table if size == table.n_rows else table.take(rows)
            self._add_to_sample(part, sampled_rows(end) - self.n_rows)
            if end == SAMPLE:
                self._start_again(labels[rows], weights[rows], rules)
            else:
                self._count(part, labels[rows], weights[rows], rules)
            self.n_rows += size
            done += size
            if self.n_rows == end > SAMPLE:
                self._renew_stale_bins(rules)

    def _add_to_sample(self, table: Encoded, wanted: np.ndarray) -> None:
        first, stop = np.searchsorted(wanted, [0, table.n_rows])
        if first < stop:
            self.sample[first:stop] = table.take(wanted[first:stop]).to_matrix()

    def _add_levels(self, schema: Schema) -> None:
        if self.n_rows >= SAMPLE:
            before, after = np.array(count_levels(self.schema)), np.array(count_levels(schema))
            gap_codes = np.cumsum(self.binning.n_codes) - 1
            self.histograms = np.insert(self.histograms, np.repeat(gap_codes, after - before), 0, axis=1)
        self.schema = schema
        self._forget("binning", "_layout")

    def _set_bins(self, binning: Binning) -> None:
        """The leaves keep their classes, and start their histograms afresh."""
        self.histograms = np.zeros((len(self.totals), binning.n_codes.sum(), len(self.classes)))
        self.edges = binning.edges
        self.nodes[["count", "weight", "total", "seed"]] = 0
        self._forget("binning", "_layout")

    def _start_again(self, labels: np.ndarray, weights: np.ndarray, rules: Rules) -> None:
        """The first window is kept whole, and learned again with each batch, on new bins."""
        size = self.n_rows + len(labels)
        self.first_labels[self.n_rows : size], self.first_weights[self.n_rows : size] = labels, weights
        table = Encoded(self.sample[:size], size)
        self.nodes, self.subsets, self.totals = np.zeros(1, NODE), Lists(), np.zeros((1, len(self.classes)))
        self.nodes["parent"] = -1
        self._set_bins(Binning.learn(self.schema, table, rules.max_bins, 1))
        self._count(table, self.first_labels, self.first_weights, rules)

    def _renew_stale_bins(self, rules: Rules) -> None:
        improved = fullest_bins(self.binning, self.sample) - STALE_SHARE * SAMPLE  # what new bins must beat
        if improved.max() > 0:
            fresh = Binning.learn(self.schema, Encoded(self.sample, SAMPLE), rules.max_bins, 1)
            if (fullest_bins(fresh, self.sample) < improved).any():
                self._set_bins(fresh)

    def _count(self, table: Encoded, labels: np.ndarray, weights: np.ndarray, rules: Rules) -> None:
        nodes, columns, row = Nodes(self.nodes, self.subsets.start, self.subsets.items), table.columns(), 0
        try:
            while row < table.n_rows:
                if (len(nodes) + 1) // 2 == len(self.totals) < rules.max_leaf_nodes:
                    slots = min(2 * len(self.totals), rules.max_leaf_nodes)
                    self.histograms, self.totals = (
                        lengthened(self.histograms, slots),
                        lengthened(self.totals, slots),
                    )
                learner = Learner(
                    self._layout, self.target.statistics, rules, nodes, self.histograms, self.totals
                )
                row = learner.learn(columns, labels, weights, row)
        finally:  # even after Ctrl-C, the nodes are those that the histograms belong to
            self.nodes, *subsets = nodes.to_arrays()
            self.subsets = Lists(*subsets)

    @cached_property
    def model(self) -> Model:
        table, root = self.nodes.copy(), np.zeros(1, np.int64)
        leaves = np.flatnonzero(table["child"] == 0)
        totals = self.totals[table["start"][leaves]]
        values = np.zeros((len(table), self.target.n_outputs))
        table["weight"][leaves], values[leaves] = totals.sum(axis=1), self.target.shares(totals)
        sum_upwards(table["child"], table["weight"][:, None])
        table["gain"] *= table["weight"] / table["weight"][0]
        nodes = Nodes(table, self.subsets.start, self.subsets.items)
        predictors = Predictors(Inputs(self.schema, Encoded([], 0), self.directions), "tree")
        if predictors.inputs.constrained:
            predictors.projector().project(nodes, root, values, None)
        source, trees = predictors.flatten(nodes, root, (None, None))
        trees = replace(trees, values=values[source[trees.kind == LEAF]])
        return predictors.inputs.model(trees, **self.target.model_fields())

    def check(self) -> None:
        """Called on loading."""
        check_stream(self, SAMPLE)
        for name in ("sample", "first_labels", "first_weights", "nodes", "histograms", "totals"):
            setattr(self, name, np.require(getattr(self, name), requirements=["C", "A", "W"]))
