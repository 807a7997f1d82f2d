"""Too little memory raises MemoryError, wherever it runs out, and the process can go on."""

import json
import os
import resource
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import treecore_py as tc


def mapped_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def count_refusals(job):
    """Runs `job` with ever more room until it succeeds, so one allocation after another fails."""
    limits, results = resource.getrlimit(resource.RLIMIT_AS), []
    for refusals in range(100):
        resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes() + int(2e5 * 1.25**refusals), limits[1]))
        try:
            results.append(job())
        except MemoryError:
            continue
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        np.testing.assert_array_equal(results[0], job())
        return refusals


def starve():
    X = np.random.default_rng(0).normal(size=(60_000, 6))
    y = X[:, 0] + np.sin(3 * X[:, 1])
    shared = {"monotone_constraints": {0: 1}, "max_depth": 8, "n_jobs": 1, "random_state": 0}
    models = {
        "boosting": tc.BoostingRegressor(3, **shared),
        "forest": tc.ForestRegressor(3, **shared),
        "tree": tc.TreeRegressor(cv=2, **shared),
    }
    for model in models.values():
        model.fit(X[:100], y[:100]).predict(X[:100])  # whatever is imported on first use
    jobs = {name: lambda model=model: model.fit(X, y).predict(X[:100]) for name, model in models.items()}
    many = np.tile(X, (5, 1))
    jobs["predict"] = lambda: models["forest"].predict(many)
    return {name: count_refusals(job) for name, job in jobs.items()}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer needs unlimited address space")
def test_fit_and_predict_raise_memory_error():
    # With a fixed threshold, glibc gives freed arrays back, so a later job cannot live on them.
    settings = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [sys.executable, __file__]
    run = subprocess.run(command, capture_output=True, text=True, check=False, env=settings, timeout=600)
    assert run.returncode == 0, run.stderr
    assert min(json.loads(run.stdout).values()) > 3


@pytest.mark.parametrize("estimator", [tc.BoostingRegressor, tc.ForestRegressor])
def test_a_thread_whose_stack_does_not_fit_raises_memory_error(estimator):
    X = np.random.default_rng(0).normal(size=(20_000, 6))
    usual = threading.stack_size(2**60)
    try:
        with pytest.raises(MemoryError, match="lower n_jobs"):
            estimator(3, n_jobs=2).fit(X, X[:, 0])
    finally:
        threading.stack_size(usual)


if __name__ == "__main__":
    print(json.dumps(starve()))
