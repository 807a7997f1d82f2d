"""Threads, processors, forks and interrupts."""

import _thread
import gc
import multiprocessing
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import treecore_py as tc
from support import CODES, DIRECTIONS, awkward_table, every_kind, outputs
from treecore_py.growth import progress
from treecore_py.threads import count_threads, map_threads


@every_kind()
def test_the_same_bits_for_any_threads_and_either_instruction_set(kind, portable):
    X, score = awkward_table(20_000 if "boosting" in kind.name and "oblique" not in kind.name else 4000)
    weights = 10 ** np.random.default_rng(0).uniform(-6, 6, len(X)) if len(kind.name) % 2 else None
    options = {
        "missing_values": CODES,
        "monotone_constraints": None if kind.response == "classes" else DIRECTIONS,
    }
    expected = outputs(kind.fit(X, score, weights, **options), X)
    np.testing.assert_array_equal(outputs(kind.fit(X, score, weights, n_jobs=8, **options), X), expected)
    portable()
    np.testing.assert_array_equal(outputs(kind.fit(X, score, weights, n_jobs=2, **options), X), expected)


@every_kind()
def test_threads_may_share_a_model_and_a_row_scores_the_same_in_any_batch(kind):
    X, score = awkward_table()
    model, sizes = kind.fit(X, score, missing_values=CODES), [1, 7, 47, 48, 257, 400] * 2
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda size: outputs(model, X[:size]), sizes))
    for result in results:
        np.testing.assert_array_equal(result, results[-1][: len(result)])


def fit_with_threads(_):
    X, score = awkward_table(5000)
    return [
        model(4, n_jobs=2, random_state=0).fit(X, score).predict(X)
        for model in (tc.BoostingRegressor, tc.ForestRegressor)
    ]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_of_a_parent_that_used_threads():
    expected = fit_with_threads(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(fit_with_threads, [None]).get(60)[0], expected)


def test_inside_a_parallel_grid_search():
    X, score = awkward_table()
    search = GridSearchCV(tc.BoostingRegressor(10), {"learning_rate": [1e-6, 0.3]}, n_jobs=2, cv=2).fit(
        X, score
    )
    assert search.best_params_ == {"learning_rate": 0.3}


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (count_threads(None), count_threads(3)) == (1, 3)
    with pytest.raises(ValueError, match="n_jobs"):
        count_threads(0)


@pytest.mark.parametrize("estimator", [tc.BoostingRegressor, tc.ForestRegressor])
def test_an_interrupted_fit_leaves_no_model_and_no_threads(estimator, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    X, score = awkward_table(20_000)
    model, before = estimator(1_000_000, n_jobs=2), set(threading.enumerate())
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, score)
    timer.join()
    assert set(threading.enumerate()) <= before
    with pytest.raises(NotFittedError):
        model.predict(X)


@every_kind()
def test_a_failed_fit_leaves_the_last_model_whole(kind):
    X, score = awkward_table(60)
    model = kind.fit(X, score)
    expected = outputs(model, X)
    with pytest.raises(ValueError):
        model.fit(X[["up"]], kind.target(score[:50]))
    np.testing.assert_array_equal(outputs(model, X), expected)


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda n: 1 / n, [3, 2, 1, 0] * 5, 3)


@every_kind()
def test_repeated_fits_hold_on_to_nothing(kind):
    X, score = awkward_table(1000)
    held = []
    tracemalloc.start()
    for _ in range(3):
        outputs(kind.fit(X, score, monotone_constraints=DIRECTIONS), X)
        gc.collect(1)
        arrays = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        )
        held.append(sum(trace.size for trace in arrays.traces))
    tracemalloc.stop()
    assert held[2] <= held[1]


@pytest.mark.parametrize("estimator", [tc.BoostingRegressor, tc.ForestRegressor])
def test_progress_shows_on_long_fits_in_a_terminal_only(estimator, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    for verbose, terminal, shown in [
        (None, False, False),
        (None, True, True),
        (False, True, False),
        (True, False, True),
    ]:
        monkeypatch.setattr("sys.stderr.isatty", lambda terminal=terminal: terminal)
        estimator(20, verbose=verbose).fit(*awkward_table(50))
        assert ("/20" in capsys.readouterr().err) == shown
