"""SHAP values, proofs of monotonicity and conversion."""

from sklearn.ensemble import HistGradientBoostingClassifier

import treecore_py as tc
from benchmarks.suite.datasets import generated


class Review:
    params = ("boosting", "forest")
    param_names = ("model",)

    def setup(self, model: str) -> None:
        task = generated(20_000, 28)
        family, trees = (tc.BoostingClassifier, 100) if model == "boosting" else (tc.ForestClassifier, 5)
        self.model = family(
            n_estimators=trees, monotone_constraints=task.directions, n_jobs=1, random_state=0
        )
        self.model.fit(task.X, task.y)
        self.X = task.X[:1000]

    def time_shap_values(self, _: str) -> None:
        self.model.shap_values(self.X)

    def time_one_reason_code(self, _: str) -> None:
        self.model.reason_codes(self.X[:1])

    def time_proof(self, _: str) -> None:
        tc.verify_monotone(self.model)

    def time_counterexample(self, _: str) -> None:
        tc.verify_monotone(self.model, {5: +1})


class Convert:
    def setup(self) -> None:
        task = generated(5_000, 28)
        self.original = HistGradientBoostingClassifier().fit(task.X, task.y)

    def time_convert(self) -> None:
        tc.convert(self.original)
