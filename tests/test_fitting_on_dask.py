"""Boosting on a Dask cluster, lazy prediction, and forests over joblib's backends."""

import os
import signal
import time

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from large_support import RISING, assert_same_fit, loans
from sklearn.base import clone

import treecore_py as tc

X, SCORE = loans()
SHARED = {"categorical_features": ["zip"], "missing_values": {"age": [-7]}, "random_state": 0}
GRADES = np.digitize(SCORE, [0, 1.5])
WEIGHTS = np.random.default_rng(1).lognormal(size=len(X)) * (np.arange(len(X)) % 1000 > 400)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its status pages take any free port
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def rows_stay_on_the_workers(monkeypatch):
    monkeypatch.setattr("treecore_py.large.cluster.MOST_GATHERED_ROWS", 0)


def spread(client, frame, cuts=(1, 400, 400, 1100, 2500)):
    """Uneven partitions, one of them empty, dealt to the workers in turn."""
    edges, workers = [0, *cuts, len(frame)], list(client.nthreads())
    parts = [
        client.scatter(frame[edges[i] : edges[i + 1]], workers=[workers[i % len(workers)]], hash=False)
        for i in range(len(edges) - 1)
    ]
    return dd.from_delayed(parts, meta=frame[:0], verify_meta=False)


@pytest.mark.parametrize(
    ("model", "y", "weights"),
    [
        (
            tc.BoostingRegressor(6, monotone_constraints=RISING, subsample=0.6, max_features=0.5),
            SCORE,
            WEIGHTS,
        ),
        (tc.BoostingRegressor(3, loss="quantile", quantile=[1e-7, 0.5, 0.8], subsample=0.7), SCORE, None),
        (tc.BoostingRegressor(4, loss="absolute_error", monotone_constraints=RISING), SCORE.round(), WEIGHTS),
        (tc.BoostingRegressor(4, loss="huber", max_leaf_nodes=None, max_depth=4), SCORE, None),
        (tc.BoostingRegressor(4, loss="poisson", early_stopping=True), np.exp(SCORE).round(), WEIGHTS),
        (tc.BoostingRegressor(3, loss="gamma", interaction_constraints="pairwise"), np.exp(SCORE), None),
        (tc.BoostingClassifier(learning_rate=1.0, n_iter_no_change=1, max_leaf_nodes=4), SCORE > 0, None),
        (tc.BoostingClassifier(2, class_weight="balanced"), np.array(["a", "b", "c"], object)[GRADES], None),
        (tc.BoostingClassifier(4, monotone_constraints=RISING, early_stopping=True), GRADES, None),
    ],
    ids=lambda value: str(value) if hasattr(value, "fit") else "",
)
def test_workers_give_the_model_of_memory(client, model, y, weights):
    model = clone(model).set_params(**SHARED)
    frame = spread(client, X.assign(y=y, w=weights))
    model.fit(frame[list(X)], frame.y, None if weights is None else frame.w)
    assert_same_fit(model, clone(model).fit(X, y, weights))


def test_a_grid_that_changes_after_it_was_steady_gives_the_model_of_memory(client):
    model = tc.BoostingRegressor(25, learning_rate=0.2, max_leaf_nodes=3, **SHARED)
    y = 10.0 * X.owner + SCORE / 100  # the gradients halve about every third round
    assert_same_fit(model.fit(spread(client, X), y), clone(model).fit(X, y))


def test_a_short_table_is_fitted_on_the_client(client, monkeypatch):
    monkeypatch.undo()
    monkeypatch.delattr("treecore_py.large.crew.Crew.answers")
    model = tc.BoostingRegressor(5, **SHARED)
    model.fit(spread(client, X), SCORE, X_val=spread(client, X), y_val=SCORE)
    assert_same_fit(model, clone(model).fit(X, SCORE, X_val=X, y_val=SCORE))


def test_a_long_table_with_a_named_target_gives_the_model_of_memory(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(230_000, 3)), columns=list("abc"))
    y = frame.a * frame.b > rng.normal(size=len(frame))
    model = tc.BoostingClassifier(3, random_state=0).fit(
        spread(client, frame.assign(y=y), [70_001, 150_000]), "y"
    )
    assert_same_fit(model, clone(model).fit(frame, y))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_validation_set_may_be_on_the_workers_or_here(client, lazy):
    X_val, y_val = loans(600, seed=1)
    model = tc.BoostingRegressor(5, **SHARED)
    given = spread(client, X_val, [250]) if lazy else X_val
    model.fit(spread(client, X), dd.from_array(SCORE, chunksize=2000), X_val=given, y_val=y_val)
    assert_same_fit(model, clone(model).fit(X, SCORE, X_val=X_val, y_val=y_val))


def test_categories_need_not_be_known_beforehand(client):
    frame = dd.from_pandas(X.assign(y=SCORE), 5).astype({"branch": "category", "zip": "category"})
    model, local = tc.BoostingRegressor(3, random_state=0).fit(frame, "y"), frame.compute().drop(columns="y")
    assert_same_fit(model, clone(model).fit(local, SCORE))
    np.testing.assert_array_equal(model.predict(frame).compute(), model.predict(local))


def test_a_column_is_judged_by_all_its_partitions(client):
    frame = pd.DataFrame({"id": np.append(np.arange(2998), [2**53, 2**53 + 1])})
    with pytest.raises(ValueError, match=r"beyond 2\*\*53"):
        tc.BoostingRegressor(2).fit(spread(client, frame), SCORE)


def test_a_merge_keeps_each_target_beside_its_row(client):
    left = pd.DataFrame({"key": np.arange(4000), "x": np.random.default_rng(0).normal(size=4000)})
    right = pd.DataFrame({"key": left.key, "y": left.x > 0})[::-1].reset_index(drop=True)
    merged = dd.from_pandas(left, 4).merge(dd.from_pandas(right, 4), on="key")
    assert tc.BoostingClassifier(10).fit(merged[["x"]], merged.y).score(left, left.x > 0) > 0.99


def test_a_frame_and_a_series_of_it_come_from_one_merge(client):
    left = pd.DataFrame({"key": np.arange(4000), "x": np.random.default_rng(0).normal(size=4000), "z": 0.0})
    parts = dd.from_pandas(left, 8), dd.from_pandas(left[["key"]][::-1], 7, sort=False)
    merged = dd.merge(*parts, on="key", shuffle_method="disk", broadcast=False)
    assert tc.BoostingClassifier(10).fit(merged, merged.x > 0).score(left, left.x > 0) > 0.99


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(tc.ForestClassifier, "label"), (tc.ForestRegressor, ["y", "w"]), (tc.DistributionForest, "y")],
)
def test_a_score_keeps_each_target_beside_its_row(estimator, target):
    """A merge that is shuffled on disk gives its rows in a new order each time that it is computed."""
    left = pd.DataFrame({"key": np.arange(len(X)), "x": SCORE})
    right = left[["key"]].assign(y=2 * SCORE, w=WEIGHTS, label=np.array(["a", "b", "c"])[GRADES])
    model = estimator(2, max_depth=3, random_state=0).fit(left[["x"]], right[target])
    expected = pytest.approx(model.score(left, right[target], WEIGHTS))
    with dask.config.set(scheduler="threads"):
        parts = dd.from_pandas(left, 4), dd.from_pandas(right[::-1], 5, sort=False)
        merged = dd.merge(*parts, on="key", shuffle_method="disk", broadcast=False)
        assert model.score(merged, target, "w") == expected
        assert model.score(merged[["x"]], merged[target], merged.w) == expected
        assert model.score(parts[0], dd.from_pandas(right, 3)[target], WEIGHTS) == expected


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tc.BoostingRegressor(oblique=True), "oblique"),
        (tc.BoostingRegressor(max_bins=None), "max_bins"),
        (tc.ForestRegressor(), "ForestRegressor cannot be fitted on a Dask frame"),
        (tc.BoostingRegressor(monotone_constraints={"city": 1}), "city"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(client, model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(spread(client, X), SCORE)


def test_prediction_is_lazy_and_keeps_the_index(client):
    labels, rows = np.array(["a", "b", "c"], object)[GRADES], X.set_axis(X.index * 2)
    model, frame = tc.ForestClassifier(3).fit(X, labels), spread(client, rows)
    expected, predicted, shares = model.predict_proba(X), model.predict(frame), model.predict_proba(frame)
    assert isinstance(predicted, dd.Series) and predicted.compute().tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        model.predict(frame.drop(columns="age"))
    model.fit(X, SCORE > 0)
    pd.testing.assert_frame_equal(shares.compute(), pd.DataFrame(expected, rows.index, ["a", "b", "c"]))


def test_a_lazy_prediction_is_that_of_the_stream_as_it_stood(client):
    tree = tc.StreamingTreeClassifier().fit(X, SCORE > 0)
    expected, lazy = tree.predict_proba(X), tree.predict_proba(spread(client, X))
    tree.partial_fit(X, SCORE < 0)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_distributions_are_predicted_lazily(client):
    model, frame = tc.DistributionForest(3, min_samples_leaf=50).fit(X, SCORE), spread(client, X)
    np.testing.assert_array_equal(model.predict(frame).compute().mean(), model.predict(X).mean())


@pytest.mark.parametrize("backend", ["dask", "threading"])
def test_a_forest_is_the_same_on_any_backend(client, backend):
    visits = pd.DataFrame({"id": np.arange(900) % 300, "cost": SCORE[:900]})
    linked = tc.Relational(pd.DataFrame({"id": range(300)}), tables={"visits": tc.Table(visits, key="id")})
    for model, table, y in [
        (tc.ForestClassifier(12, monotone_constraints=RISING, oblique=True, **SHARED), X, GRADES),
        (tc.ForestRegressor(10, random_state=0), linked, SCORE[:300]),
        (tc.DistributionForest(7, **SHARED), X, SCORE),
    ]:
        with joblib.parallel_config(backend=backend, n_jobs=2):
            model.fit(table, y)
        assert_same_fit(model, clone(model).fit(table, y))


def test_a_finished_fit_leaves_no_actor(client):
    tc.BoostingRegressor(2).fit(spread(client, X), SCORE)
    deadline = time.monotonic() + 20
    while any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
        assert time.monotonic() < deadline


def test_a_killed_worker_gives_an_error_and_no_model(client, monkeypatch):
    victim, pid = client.run(os.getpid).popitem()
    monkeypatch.setattr(
        "treecore_py.growth.progress.Progress.advance", lambda _: os.kill(pid, signal.SIGKILL)
    )
    model = tc.BoostingRegressor(5)
    with pytest.raises(RuntimeError, match=f"{victim} was lost"):
        model.fit(spread(client, X), SCORE)
    assert not hasattr(model, "model_")
