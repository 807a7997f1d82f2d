"""SHAP values, conversion and proofs, and the calls that have no peer.

`python -m benchmarks.compare.review [shap] [convert] [verify] [alone]`
"""

import gc
import sys
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

import treecore_py as tc
from benchmarks.compare.measure import header, race, row
from benchmarks.suite.datasets import generated, public
from benchmarks.suite.export import Exports
from benchmarks.suite.review import MODELS, Review, Tables

SECONDS = 0.3
ALONE = [
    *(("20,000 rows, pandas", name) for name in MODELS),
    *(
        (shape, "forest")
        for shape in ("200,000 rows, NumPy", "2,000 columns", "100 classes", "10,000 levels")
    ),
    *((shape, "forest") for shape in ("mostly gaps", "30,000 sparse columns")),
]


def light(**settings: Any) -> Any:
    return lgb.LGBMClassifier(verbose=-1, n_jobs=1, **settings)


def their_shap(original: Any, X: Any, threads: int) -> np.ndarray:
    if isinstance(original, lgb.LGBMModel):
        return original.booster_.predict(X, pred_contrib=True, num_threads=threads)
    booster = original.get_booster()
    booster.set_param("nthread", threads)
    return booster.predict(xgb.DMatrix(X, nthread=threads, enable_categorical=True), pred_contribs=True)


def compare_shap() -> None:
    header("model", "data", "rows", "threads", "original, ms", "treecore, ms", "ratio", "largest difference")
    plain, adult = generated(20_000, 28), public("monotone", "adult")
    for name, original, task, runs in [
        ("LightGBM, 100 x 31 leaves", light(), plain, [(1, 1), (30, 1), (3000, 1), (3000, 2)]),
        ("LightGBM, 100 x 31 leaves", light(), adult, [(1, 1), (3000, 1)]),
        ("LightGBM, 300 x 4 leaves", light(n_estimators=300, num_leaves=4), plain, [(10_000, 1)]),
        ("LightGBM, 30 x 500 leaves", light(n_estimators=30, num_leaves=500), plain, [(300, 1)]),
        (
            "LightGBM, 5 classes, 20 rounds",
            light(n_estimators=20),
            generated(20_000, 28, "ordinal"),
            [(2000, 1)],
        ),
        ("XGBoost, 100 x depth 6", xgb.XGBClassifier(n_jobs=1), plain, [(1, 1), (2000, 1), (2000, 2)]),
    ]:
        model = tc.convert(original.fit(task.X, task.y))
        for rows, threads in runs:
            X = task.X[:rows]
            model.set_params(n_jobs=threads)
            jobs = {
                "theirs": partial(their_shap, original, X, threads),
                "ours": partial(model.shap_values, X),
            }
            times, results = race(jobs, SECONDS)
            theirs = results["theirs"].reshape(rows, -1, X.shape[1] + 1)[:, :, :-1].swapaxes(1, 2)
            gap = np.abs(theirs - results["ours"].reshape(theirs.shape)).max()
            row([name, task.name, rows, threads, *_side_by_side(times), f"{gap:.0e}"])


@threadpool_limits.wrap(limits=1)
def compare_converted() -> None:
    header("model", "convert, ms", "rows", "original, ms", "treecore, ms", "ratio", "largest difference")
    task, fresh = generated(20_000, 28), generated(50_000, 28, seed=1).X
    for name, original in [
        ("LightGBM, 100 x 31 leaves", light()),
        ("XGBoost, 100 x depth 6", xgb.XGBClassifier(n_jobs=1)),
        ("HistGradientBoosting, 100 x 31 leaves", HistGradientBoostingClassifier(early_stopping=False)),
        ("RandomForest, 20 x full depth", RandomForestClassifier(20, random_state=0)),
    ]:
        original.fit(task.X, task.y)
        taken, made = race({"": partial(tc.convert, original)}, SECONDS)
        model = made[""].set_params(n_jobs=1)
        for X in (fresh[:1], fresh):
            jobs = {"theirs": partial(original.predict_proba, X), "ours": partial(model.predict_proba, X)}
            times, results = race(jobs, SECONDS)
            gap = np.abs(results["theirs"] - results["ours"]).max()
            row([name, 1e3 * taken[""], len(X), *_side_by_side(times), f"{gap:.0e}"])


def time_proofs() -> None:
    header("model", "data", "leaves", "verdict", "ms")
    small, large, credit = (
        generated(20_000, 28),
        generated(300_000, 28, "regression"),
        public("monotone", "german_credit"),
    )
    ours = {"monotone_constraints": small.directions, "n_jobs": 1, "random_state": 0}
    advanced = {"monotone_constraints_method": "advanced"}
    for name, model, task in [
        ("BoostingClassifier, 500 trees", tc.BoostingClassifier(n_estimators=500, **ours), small),
        ("ForestClassifier, 100 trees", tc.ForestClassifier(n_estimators=100, **ours), small),
        ("ForestRegressor, 5 full-depth trees", tc.ForestRegressor(5, min_samples_leaf=1, **ours), large),
        ("LightGBM, basic", light(monotone_constraints=credit.directions), credit),
        ("LightGBM, advanced", light(monotone_constraints=credit.directions, **advanced), credit),
        ("LightGBM, no constraints", light(), small),
    ]:
        model.fit(task.X, task.y)
        model = tc.convert(model).set_params(n_jobs=1) if isinstance(model, lgb.LGBMModel) else model
        times, verdicts = race({"": partial(tc.verify_monotone, model, task.directions)}, SECONDS)
        row([name, task.name, f"{model.n_leaves_:,}", verdicts[""].holds, 1e3 * times[""]])


def time_alone() -> None:
    gc.freeze()  # or a collection of the peers' modules lands on whichever call is running
    header("table", "model", "leaves", "SHAP", "proof", "counterexample", "`rules`", "`to_sql`", "data check")
    for shape, name in ALONE:
        review, tables = Review(), Tables()
        review.setup(shape, name)
        tables.setup(shape)
        calls = [Review.time_shap_values, Review.time_proof, Review.time_counterexample]
        jobs = {
            call.__name__: partial(call, review) for call in (*calls, Exports.time_rules, Exports.time_to_sql)
        }
        times, _ = race(jobs | {"check": partial(tables.time_data_check, shape)}, 0.05)
        row([shape, name, f"{review.model.n_leaves_:,}", *(float(f"{1e3 * t:.2g}") for t in times.values())])


def _side_by_side(times: dict[str, float]) -> list[Any]:
    return [1e3 * times["theirs"], 1e3 * times["ours"], f"{times['theirs'] / times['ours']:.1f}"]


if __name__ == "__main__":
    parts = {"shap": compare_shap, "convert": compare_converted, "verify": time_proofs, "alone": time_alone}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
