"""Boosting and forests, with constraints: time, peak memory and test loss."""

import pickle

import treecore_py as tc
from benchmarks.suite.datasets import held_out_loss, scorer, train_and_test


class _Ensemble:
    param_names = ("table", "threads")
    number, repeat, warmup_time = 1, (1, 5, 5.0), 0

    def build(self, regression: bool, rows: int):
        raise NotImplementedError

    def setup(self, table: str, threads: int) -> None:
        self.train, self.test = train_and_test(table, 50_000)
        self.model = self.build(self.train.kind == "regression", len(self.train.y))
        self.model.set_params(monotone_constraints=self.train.directions, n_jobs=threads, random_state=0)


class _Fit(_Ensemble):
    def time_fit(self, *_) -> None:
        self.model.fit(self.train.X, self.train.y)

    def peakmem_fit(self, *_) -> None:
        self.model.fit(self.train.X, self.train.y)

    def track_loss(self, *_) -> float:
        return held_out_loss(self.model.fit(self.train.X, self.train.y), self.test)


class _Predict(_Ensemble):
    number = 0

    def setup(self, table: str, threads: int) -> None:
        super().setup(table, threads)
        self.score = scorer(self.model.fit(self.train.X[:20_000], self.train.y[:20_000]))
        self.one_row = self.test.X[:1]

    def time_batch(self, *_) -> None:
        self.score(self.test.X)

    def time_one_row(self, *_) -> None:
        self.score(self.one_row)

    def track_saved_bytes(self, *_) -> int:
        return len(pickle.dumps(self.model))


class _Boosted:
    params = (("2000x10", "2000x200", "100000x28r", "20000x28m", "1000000x28", "flights"), (1, 2))

    def build(self, regression: bool, rows: int):
        return (tc.BoostingRegressor if regression else tc.BoostingClassifier)(100, max_leaf_nodes=31)


class _Bagged:
    params = (("1000x28", "30000x28r", "30000x28m", "1000000x28", "flights"), (1, 2))

    def build(self, regression: bool, rows: int):
        return (tc.ForestRegressor if regression else tc.ForestClassifier)(100 if rows < 100_000 else 4)


class BoostingFit(_Boosted, _Fit): ...


class BoostingPredict(_Boosted, _Predict): ...


class ForestFit(_Bagged, _Fit): ...


class ForestPredict(_Bagged, _Predict): ...
