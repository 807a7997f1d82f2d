"""A classification tree that learns from a stream."""

from typing import Any, ClassVar, Self

import numpy as np

from treecore_py.data.targets import Labels, encode_classes, read_classes, read_costs
from treecore_py.estimators.base import Classifier, Rows
from treecore_py.estimators.exported import ShownAsTree
from treecore_py.estimators.parameters import NOT_NEGATIVE, PART, Rule, integer
from treecore_py.growth.limits import UNLIMITED, share_of
from treecore_py.large.entry import is_dask_frame, is_dataset, predicts_large
from treecore_py.linked import Relational
from treecore_py.model.checks import require
from treecore_py.model.model import Model
from treecore_py.storage import stored
from treecore_py.stream.levels import read_batch, without_levels
from treecore_py.stream.state import Rules, Stream

WEIGHT_RANGE = 1e-100, 1e100  # their squares are summed


@stored
class StreamingTreeClassifier(ShownAsTree, Classifier):
    """A Hoeffding tree: it learns from a stream in bounded memory, monotone in the columns that you name.

    Parameters
    ----------
    grace_period : int
        The fewest rows that a leaf takes between two looks for a split.
    delta : float
        The chance of error that each test of a split allows.
    tie_threshold : float
        A leaf stops waiting to learn which column is best once Hoeffding's bound is under this share of
        the largest possible gain. Smaller values grow the tree more slowly, and choose more carefully.
    max_leaf_nodes, max_bins : int
        They bound the memory: 8 bytes for each leaf, column, bin and class. A tree that has all its leaves
        goes on learning their probabilities.

    docs/parameters.md describes the parameters that all estimators share.

    Examples
    --------
    >>> import numpy as np, treecore_py as tc
    >>> tree, rng = tc.StreamingTreeClassifier(monotone_constraints=[1, 0]), np.random.default_rng(0)
    >>> for _ in range(20):
    ...     X = rng.normal(size=(1000, 2))
    ...     tree = tree.partial_fit(X, X[:, 0] > X[:, 1] ** 2, classes=[False, True])
    >>> tree.predict([[1, 0], [1, 3]]).tolist()
    [True, False]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "grace_period": integer(1),
        "delta": PART,
        "tie_threshold": NOT_NEGATIVE,
        "max_leaf_nodes": integer(2),
        "max_bins": integer(2),
    }
    grace_period: int
    delta: float
    tie_threshold: float
    max_depth: int | None
    max_leaf_nodes: int
    max_bins: int
    stream_: Stream

    def __init__(
        self,
        *,
        monotone_constraints: Any = None,
        grace_period: int = 150,
        delta: float = 1e-5,
        tie_threshold: float = 0.2,
        max_depth: int | None = None,
        max_leaf_nodes: int = 2000,
        max_bins: int = 64,
        class_order: Any = None,
        cost_matrix: Any = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, and learn these rows in their order."""
        return self._learn(None, X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call fixes the columns, the constraints and the classes.

        It needs `classes`, or `class_order`, unless its `y` has them all.

        >>> import treecore_py as tc
        >>> tree = tc.StreamingTreeClassifier().partial_fit([[0]], ["no"], classes=["no", "yes"])
        >>> tree.partial_fit([[1], [2]], ["yes", "yes"]).n_samples_seen_
        3
        """
        return self._learn(vars(self).get("stream_"), X, y, classes, sample_weight)

    def _learn(self, stream: Stream | None, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        if isinstance(X, Relational) or is_dataset(X) or is_dask_frame(X):
            raise TypeError(
                f"{type(self).__name__} takes one table in memory at a time, not a {type(X).__name__}"
            )
        rows, weights = self._weighted_rows(X, sample_weight, stream is not None)
        if stream is None:
            stream = self._begin(X, y, classes, rows)
        elif classes is not None and set(np.asarray(classes, object).tolist()) != set(
            stream.classes.tolist()
        ):
            raise ValueError(f"classes must stay {np.sort(stream.classes).tolist()}, as in the first call")
        labels, (schema, table) = encode_classes(stream.target.labels, y), read_batch(stream.schema, X, rows)
        if len(labels) != (n_rows := table.n_rows if rows is None else self._count_rows(X)):
            raise ValueError(f"inconsistent numbers of samples: X has {n_rows} rows, but y has {len(labels)}")
        weights = np.ones(n_rows) if weights is None else weights
        stream.learn(schema, table, labels if rows is None else labels[rows], weights, self._growth_rules())
        return self._adopt(stream_=stream)

    def _weighted_rows(self, X: Any, sample_weight: Any, begun: bool) -> tuple[Rows, np.ndarray | None]:
        """The rows that have weight, and their weights. Once the stream has begun, there may be none."""
        if sample_weight is None:
            return None, None
        if begun and np.array_equal(sample_weight, np.zeros(self._count_rows(X))):
            return np.zeros(0, np.intp), np.zeros(0)
        _, rows, weights = self._read_weights(X, sample_weight)
        if weights is not None and weights.max() > WEIGHT_RANGE[1]:
            raise ValueError(f"sample_weight reaches {weights.max():g}; the limit is {WEIGHT_RANGE[1]:g}")
        return rows, None if weights is None else np.maximum(weights, WEIGHT_RANGE[0])

    def _begin(self, X: Any, y: Any, classes: Any, rows: Rows) -> Stream:
        inputs, order = self._read_inputs(X, rows), self._parameter("class_order")
        if classes is None:
            labels: Labels = read_classes(y, self._count_rows(X), order, inputs.constrained)
            classes = labels.stated
        if classes is not None:
            listed = classes if hasattr(classes, "dtype") else list(classes)
            labels = read_classes(listed, len(listed), order, inputs.constrained)
        costs = read_costs(self._parameter("cost_matrix"), labels, inputs.constrained)
        return Stream.empty(without_levels(inputs.schema), inputs.directions, labels, costs)

    def _growth_rules(self) -> Rules:
        counts = (self.grace_period, self.max_depth, self.max_leaf_nodes, self.max_bins)
        period, depth, leaves, bins = (share_of(UNLIMITED, count) for count in counts)
        return Rules(period, self.delta, self.tie_threshold, depth, leaves, bins)

    def __sklearn_is_fitted__(self) -> bool:
        return "stream_" in vars(self)

    @property
    def model_(self) -> Model:  # type: ignore[override]
        """The tree as it stands. It is flattened, and made monotone, on first use after each batch."""
        return self.stream_.model

    @property
    def n_samples_seen_(self) -> int:
        """The rows learned so far, without those of weight 0."""
        return self.stream_.n_rows

    @predicts_large
    def apply(self, X: Any) -> np.ndarray:
        """The position in the tree of the leaf that each row reaches."""
        return super().apply(X)[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # a few hundred rows are evidence for one split at most
        return tags

    def check(self) -> None:
        """Called on loading."""
        require(not self.__sklearn_is_fitted__() or isinstance(self.stream_, Stream), "the stream is missing")
