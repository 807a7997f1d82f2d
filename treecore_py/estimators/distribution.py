"""Trees and forests that predict a whole distribution."""

from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin, clone

from treecore_py.data.encoded import Encoded
from treecore_py.data.targets import normalise, read_numbers, read_weights
from treecore_py.distributions import filling, scoring, search
from treecore_py.distributions.distributions import Deferred, Distributions, checked_levels
from treecore_py.distributions.grid import BLOCK_ROWS, Grid
from treecore_py.distributions.leaves import LeafStore
from treecore_py.distributions.members import LeafBarycentres, LeafMixtures
from treecore_py.distributions.pieces import LARGEST_VALUE, Pieces
from treecore_py.distributions.scoring import Responses
from treecore_py.distributions.spread import Flanks
from treecore_py.estimators.base import Estimator, Rows, with_weight
from treecore_py.estimators.forest import Forest
from treecore_py.estimators.parameters import NONE, RULES, Rule, one_of
from treecore_py.estimators.tree import Tree
from treecore_py.growth.forest import out_of_bag_importances, spread_forest
from treecore_py.growth.grower import Grown
from treecore_py.growth.objectives import NumberObjective
from treecore_py.growth.predictors import Inputs
from treecore_py.growth.subtrees import Subtrees
from treecore_py.growth.targets import Numbers
from treecore_py.large.entry import fits_large, predict_beside, predicts_large
from treecore_py.model.checks import require
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Trees
from treecore_py.storage import stored
from treecore_py.threads import count_threads

CRITERION = one_of("w2", "w1")


def _take(y: Any, rows: Rows) -> Any:
    return y if rows is None else y.take(rows)


def _or_ones(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if weights is None else weights


def _leaves(model: Model, table: Encoded, n_jobs: int | None) -> np.ndarray:
    """Each row's leaf in each tree, numbered through the whole model."""
    nodes = model.predictor.leaves(table, n_jobs)
    return model.trees.feature.take(nodes + model.trees.start[:-1])


def _with_values(model: Model, values: np.ndarray) -> Model:
    return replace(model, trees=replace(model.trees, values=values), baseline=np.zeros(values.shape[1]))


class DistributionEstimator(RegressorMixin, Estimator):
    """`model_` has the splits and predicts the mean. `leaves_` has the distributions."""

    leaves_: LeafStore
    criterion: str
    n_jobs: int | None

    def _read_responses(self, y: Any, n_rows: int) -> Responses:
        if not isinstance(y, Distributions):
            numbers = read_numbers(y, n_rows)
            for row in np.flatnonzero(np.abs(numbers) > LARGEST_VALUE)[:1]:
                raise ValueError(f"y is {numbers[row]} in row {row}, and the limit is {LARGEST_VALUE}")
            return numbers
        if len(y) != n_rows:
            raise ValueError(f"inconsistent numbers of samples: X has {n_rows} rows, but y has {len(y)}")
        return y._pieces

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Inputs, Responses, np.ndarray | None, Rows]:
        """The rows with weight, their responses, their weights with a mean of 1, and their places in X."""
        self._check_parameters()
        n_rows, rows, weights = self._read_weights(X, sample_weight)
        inputs = self._read_inputs(X, rows)
        return inputs, _take(self._read_responses(y, n_rows), rows), normalise(weights), rows

    def _adopt_leaves(self, model: Model, leaves: LeafStore, **fitted: Any) -> Self:
        return self._adopt(model_=_with_values(model, leaves.means()[:, None]), leaves_=leaves, **fitted)

    @predicts_large
    def predict(self, X: Any) -> Distributions:
        """The distribution of each row.

        >>> import treecore_py as tc
        >>> y = tc.Distributions.from_intervals([0] * 9 + [4] * 9, [2] * 9 + [8] * 9)
        >>> X = [[0]] * 9 + [[1]] * 9
        >>> tc.DistributionTree(prune=None).fit(X, y).predict([[1]]).quantile([0.25, 0.5]).tolist()
        [[5.0, 6.0]]
        """
        leaves = _leaves(self._model, self._encode(X), self.n_jobs)
        store, n_threads = self.leaves_, count_threads(self.n_jobs)
        if store.additive and len(leaves) > BLOCK_ROWS and leaves.size >= len(store):
            return Deferred.of(store, leaves, n_threads)
        return Distributions(store.predict(leaves, n_threads))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the W2 variance of `y` that is explained; for plain numbers, the share of its CRPS.

        As with R squared, 1 is perfect, and 0 is as good as the best single distribution for all rows.
        """
        predicted, y, weights = predict_beside(self, X, y, sample_weight)
        rows, weights = with_weight(read_weights(weights, n_rows := len(predicted)))
        predicted, y = _take(predicted._pieces, rows), _take(self._read_responses(y, n_rows), rows)
        return scoring.explained(scoring.errors(predicted, y), y, _or_ones(weights, len(y)))

    def quantile_model(self, levels: Any) -> Model:
        """The flat model whose outputs are the quantiles at `levels`: what SQL and ONNX are made from."""
        model = self._leaf_quantile_model(levels)
        if not self.leaves_.additive:
            raise ValueError(
                "a DistributionForest fitted on plain numbers predicts a mixture of its leaves, whose "
                "quantiles are not a sum over trees. For quantiles that can be exported, use "
                "BoostingRegressor(loss='quantile')"
            )
        return model

    def _leaf_quantile_model(self, levels: Any) -> Model:
        return _with_values(self._model, self.leaves_.table("quantiles", checked_levels(levels).ravel()))

    def _order_model(self) -> tuple[Model, bool]:
        """A model whose outputs rise if the distribution does, and whether their rising is enough."""
        model = self._model
        values, complete = self.leaves_.comparable()
        return _with_values(model, values), complete

    def check(self) -> None:
        """Called on loading."""
        if self.__sklearn_is_fitted__():
            leaves = vars(self).get("leaves_")
            fits = isinstance(leaves, LeafStore) and len(leaves) == len(self.model_.trees.values)
            require(fits and len(self.model_.trees), "there is not one distribution for each leaf")


@stored
class DistributionTree(DistributionEstimator, Tree):
    """A pruned tree whose response is a `Distributions`. Under constraints, every quantile is monotone.

    Parameters
    ----------
    criterion : {"w2", "w1"}
        With the Mallows distance W2, a leaf is the barycentre of its rows: the mean of each quantile. With
        the earth mover's distance W1, it is the median of each quantile, which resists outlying rows.

    The other parameters are those of `TreeClassifier`.

    Examples
    --------
    >>> import treecore_py as tc
    >>> y = tc.Distributions.from_samples([[4, 5, 6]] * 10 + [[0, 5, 10]] * 10)
    >>> tree = tc.DistributionTree().fit({"machine": ["new"] * 10 + ["old"] * 10}, y)
    >>> tree.predict({"machine": ["old", "new"]}).quantile([0.1, 0.9])
    array([[ 0., 10.],
           [ 4.,  6.]])
    """

    _rules: ClassVar[dict[str, Rule]] = {**Tree._rules, "criterion": CRITERION}

    def __init__(
        self,
        *,
        monotone_constraints: Any = None,
        criterion: str = "w2",
        prune: str | None = "cv",
        cv: Any = 10,
        validation_fraction: float = 0.25,
        one_standard_error: bool = False,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        oblique: bool = False,
        aggregate_search: str | None = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(self, X: Any, y: Distributions, sample_weight: Any = None) -> Self:
        """Learn from the table `X`, and one distribution for each of its rows.

        >>> import treecore_py as tc
        >>> y = tc.Distributions.from_intervals([0] * 9 + [4] * 9, [2] * 9 + [8] * 9)
        >>> X = [[0]] * 9 + [[1]] * 9
        >>> tc.DistributionTree(prune=None).fit(X, y).n_leaves_
        2
        """
        inputs, pieces, weights, rows = self._read(X, y, sample_weight)
        if not isinstance(pieces, Pieces):
            raise TypeError("y must be a Distributions. For plain numbers, use DistributionForest")
        if self.criterion == "w1" or inputs.constrained:
            target = search.by_cells(pieces, self.criterion, weights)
        else:
            target = search.by_components(
                pieces, Grid.fitting(pieces), weights, False, count_threads(self.n_jobs)
            )
        subtrees, price, held_out = self._choose(inputs, NumberObjective(target), X, y, rows)
        model, weights = subtrees.model(price), _or_ones(weights, len(pieces))
        own = filling.runs_by_leaf(_leaves(model, inputs.table, self.n_jobs)[:, 0], weights)
        leaves: LeafStore
        if inputs.constrained:
            filler = filling.WithQuantiles(pieces, Grid.fitting(pieces), self.criterion == "w1")
            leaves = filler.finish([filler.part(own, partial(_project, subtrees, price))])
        elif self.criterion == "w1":
            leaves = filling.medians(pieces, own)
        else:
            leaves = filling.exact_barycentres(pieces, own, weights, count_threads(self.n_jobs))
        return self._adopt_leaves(model, leaves, subtrees_=subtrees, held_out_=held_out)

    def pruned(self, n_leaves: int | None = None, *, ccp_alpha: float | None = None) -> Self:
        """Refused: other leaves would need the training distributions, which the tree does not keep."""
        raise TypeError(
            "a DistributionTree does not keep its training distributions. For another size, fit again with a "
            "ccp_alpha from pruning_path_"
        )

    def check(self) -> None:
        """Called on loading."""
        Tree.check(self)
        super().check()


def _project(subtrees: Subtrees, price: float, values: np.ndarray) -> np.ndarray:
    """The values of the leaves of the subtree at `price`, made monotone."""
    kept, child = subtrees.shape(price)
    by_node = np.zeros((len(subtrees.price), values.shape[1]))
    by_node[kept[child == 0]] = values
    return replace(subtrees, full=_with_values(subtrees.full, by_node)).values(kept, child)[child == 0]


@stored
class DistributionForest(DistributionEstimator, Forest):
    """A random forest that predicts distributions. Under constraints, every quantile is monotone.

    Fitted on a `Distributions`, it predicts the barycentre of its leaves. Fitted on plain numbers, it is a
    quantile regression forest: it predicts the mixture of its leaves, and its splits also see spread.

    Parameters
    ----------
    criterion : {"w2", "w1"}
        As in `DistributionTree`. Plain numbers need "w2".
    min_samples_leaf : int, float or None
        None means 3. Under constraints or "w1", where each leaf stores about 100 numbers, it grows to a
        sixteenth of the square root of the number of rows.
    oob_score : bool
        Set `oob_score_`, `oob_error_` (the mean W2 squared or CRPS) and `oob_prediction_` from the trees that
        never saw each row. `oob_rows_` are the positions of the rows that have such a tree.

    The other parameters are those of `ForestClassifier`.

    Examples
    --------
    >>> import numpy as np, treecore_py as tc
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(2000, 2))
    >>> y = rng.normal(scale=np.where(X[:, 0] > 0.5, 5, 1))
    >>> calm, wild = tc.DistributionForest(random_state=0).fit(X, y).predict([[0.2, 0.5], [0.8, 0.5]]).std()
    >>> bool(wild > 3 * calm)
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "criterion": CRITERION,
        "min_samples_leaf": RULES["min_samples_leaf"] | NONE,
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        monotone_constraints: Any = None,
        criterion: str = "w2",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float | None = None,
        max_features: int | float | str | None = 0.75,
        max_bins: int | None = 255,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        oob_importances: bool = False,
        oblique: bool = False,
        aggregate_search: str | None = None,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._set_parameters(locals())

    @fits_large
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the table `X`, and one distribution or one plain number for each of its rows.

        >>> import treecore_py as tc
        >>> forest = tc.DistributionForest(5).fit([[0], [1]] * 20, [3, 5] * 20)
        >>> forest.predict([[1]]).quantile(0.5).tolist()
        [5.0]
        """
        inputs, y, weights, rows = self._read(X, y, sample_weight)
        bags, n_threads = self._bags(len(y), self._seed()), count_threads(self.n_jobs)
        make_grower, numbers = self._with_leaf_size(inputs)._grower, range(self.n_estimators)
        if isinstance(y, Pieces):
            target, filler = self._for_distributions(inputs, y, weights)
            turns = [(partial(make_grower, inputs, target, bags), numbers)]
        else:
            filler, means = self._for_numbers(inputs, y, weights), Numbers(y, "squared_error", weights)
            flanks = Flanks(y, partial(make_grower, inputs, means, bags), bags.seed, n_threads)
            target, half = flanks.target, (len(numbers) + 1) // 2
            turns = [(partial(flanks.grower, 0), numbers[:half]), (partial(flanks.grower, 1), numbers[half:])]

        def finish(grown: Grown) -> tuple[Trees, object]:
            source, trees = grown.layout()
            nodes = source[trees.kind == LEAF]
            own = grown.runs(nodes)
            values = target.values(own) if self.oob_importances else np.zeros((len(nodes), 1))
            project = partial(grown.project, nodes) if inputs.constrained else np.asarray
            return replace(trees, values=values), filler.part(own, project)

        batches = [
            batch
            for grower, own in turns
            for batch in spread_forest(grower, bags, own, finish, self.n_jobs, self.verbose)
        ]
        trees, parts = zip(*batches, strict=True)
        model, leaves = (
            inputs.model(Trees.join(trees), divisor=float(self.n_estimators)),
            filler.finish(parts),
        )
        fitted: dict[str, Any] = {}
        if self.oob_importances:
            fitted["oob_importances_"] = out_of_bag_importances(model, inputs.table, target, bags, n_threads)
        if self.oob_score:
            voting = _leaves(model, inputs.table, self.n_jobs)
            places = np.arange(len(y)) if rows is None else rows
            fitted |= scoring.out_of_bag(
                leaves, voting, bags, y, _or_ones(weights, len(y)), places, n_threads
            )
        return self._adopt_leaves(model, leaves, **fitted)

    def _with_leaf_size(self, inputs: Inputs) -> Self:
        if self._parameter("min_samples_leaf") is not None:
            return self
        dense = inputs.constrained or self.criterion == "w1"
        return clone(self).set_params(
            min_samples_leaf=max(3, isqrt(inputs.table.n_rows) // 16 if dense else 0)
        )

    def _for_distributions(
        self, inputs: Inputs, y: Pieces, weights: np.ndarray | None
    ) -> tuple[Numbers, filling.Filler]:
        grid = Grid.fitting(y)
        if self.criterion == "w1":
            return search.by_cells(y, "w1", weights), filling.WithQuantiles(y, grid, medians=True)
        target = search.by_components(y, grid, weights, inputs.constrained, count_threads(self.n_jobs))
        if inputs.constrained:
            return target, filling.WithQuantiles(y, grid, medians=False)
        store = partial(LeafBarycentres.of, y=y, grid=grid, n_threads=count_threads(self.n_jobs))
        return target, filling.WithMembers(_or_ones(weights, len(y)), store)

    def _for_numbers(self, inputs: Inputs, y: np.ndarray, weights: np.ndarray | None) -> filling.Filler:
        if self.criterion != "w2":
            raise ValueError("criterion='w1' compares distributions, so y must be a Distributions")
        if inputs.constrained:
            return filling.WithExceedances(y)
        store = partial(LeafMixtures.of, y=y, n_threads=count_threads(self.n_jobs))
        return filling.WithMembers(_or_ones(weights, len(y)), store)
