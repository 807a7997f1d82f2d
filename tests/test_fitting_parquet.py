"""Fitting on, and predicting for, Parquet files that are read in batches."""

import errno
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import sklearn
from large_support import RISING, assert_same_fit, loans
from sklearn.base import clone
from sklearn.model_selection import KFold

import treecore_py as tc
from treecore_py.large.budget import within_budget

X, SCORE = loans()
SHARED = {"categorical_features": ["zip"], "missing_values": {"age": [-7]}, "random_state": 0}
TARGETS = {
    "number": SCORE,
    "binary": SCORE > 0,
    "text": np.array(["low", "mid", "top"])[np.digitize(SCORE, [0, 1.5])].astype(object),
}
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def write(folder, frame, cuts=(1, 700, 700, 2500)):
    edges = [0, *cuts, len(frame)]
    for number in range(len(edges) - 1):
        table = pa.Table.from_pandas(frame, preserve_index=False)[edges[number] : edges[number + 1]]
        pq.write_table(table, folder / f"{number:03}.parquet", row_group_size=400)
    return ds.dataset(folder)


def scratch_files():
    return [line for line in Path("/proc/self/maps").read_text().splitlines() if "/treecore-" in line]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tc.BoostingRegressor(15, monotone_constraints=RISING, subsample=0.6), "number"),
        (tc.BoostingRegressor(5, loss="quantile", quantile=[0.2, 0.8]), "number"),
        (tc.BoostingRegressor(3, oblique=True), "number"),
        (tc.BoostingClassifier(learning_rate=0.5, class_weight="balanced"), "text"),
        (tc.BoostingClassifier(5, max_bins=None), "binary"),
        (tc.ForestClassifier(8, monotone_constraints=RISING, oob_score=True, n_jobs=2), "binary"),
        (tc.ForestRegressor(3, oob_importances=True), "number"),
        (tc.TreeClassifier(max_bins=32, cv=3), "text"),
        (tc.TreeRegressor(linear_leaves=True, max_depth=2, prune=None), "number"),
    ],
    ids=str,
)
def test_disk_gives_the_model_and_predictions_of_memory(tmp_path, model, target):
    model, y = clone(model).set_params(**SHARED), TARGETS[target]
    dataset, expected = write(tmp_path, X.assign(y=y)), clone(model).fit(X, y)
    with sklearn.config_context(working_memory=0):
        assert_same_fit(model.fit(dataset, "y"), expected)
        np.testing.assert_array_equal(model.predict(dataset), expected.predict(X))
    np.testing.assert_array_equal(model.apply(dataset), expected.apply(X))


def test_weights_and_a_validation_set_can_be_columns_too(tmp_path):
    weights = np.random.default_rng(0).integers(0, 3, len(X)) * ~X.branch.str.endswith("5")
    dataset = write(tmp_path, X.assign(y=SCORE, w=weights), cuts=range(50, 3000, 70))
    model = tc.BoostingRegressor(10, **SHARED)
    expected = clone(model).fit(X, SCORE, weights, X_val=X, y_val=SCORE, sample_weight_val=weights)
    assert_same_fit(model.fit(dataset, "y", "w", X_val=dataset, y_val="y", sample_weight_val="w"), expected)
    np.testing.assert_array_equal(model.shap_values(dataset), expected.shap_values(X))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(tc.BoostingRegressor, "number"), (tc.BoostingClassifier, "text"), (tc.DistributionForest, "number")],
)
def test_the_score_takes_column_names_as_the_fit_does(tmp_path, estimator, target):
    y, weights = TARGETS[target], np.arange(len(X)) % 3
    model, dataset = estimator(3, **SHARED).fit(X, y), write(tmp_path, X.assign(y=y, w=weights))
    assert model.score(dataset, "y", "w") == model.score(X, y, weights)
    assert model.score(dataset, y.tolist()) == model.score(X, y)
    with pytest.raises(ValueError, match="sample_weight names 'weight', but the table has no such column"):
        model.score(dataset, "y", "weight")
    with pytest.raises(ValueError, match="Pass the column itself"):
        model.score(X, "y")


@pytest.mark.parametrize("leaves", [1, 3])
def test_prediction_reads_only_the_numbers_that_the_trees_do(tmp_path, leaves):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 6))).add_prefix("c")
    model = tc.TreeRegressor(prune=None).fit(frame, frame.c2 + frame.c4).pruned(leaves)
    dataset = write(tmp_path, frame)
    frame[2500:].drop(columns="c5").to_parquet(tmp_path / "004.parquet")  # reading c5 would raise
    np.testing.assert_array_equal(model.predict(dataset), model.predict(frame))


def test_several_outputs_are_named_in_a_list(tmp_path):
    model, y = tc.ForestRegressor(2, **SHARED), np.column_stack([SCORE, SCORE**2])
    dataset = write(tmp_path, X.assign(a=y[:, 0], b=y[:, 1]))
    assert_same_fit(model.fit(dataset, ["a", "b"]), clone(model).fit(X, y))
    assert model.score(dataset, ["a", "b"]) == model.score(X, y)


def test_edges_come_from_the_same_sample_of_a_long_table(tmp_path):
    frame = pd.DataFrame({"x": np.sort(np.random.default_rng(0).normal(size=230_000))})
    model, y = tc.BoostingRegressor(2, random_state=0), np.sin(3 * frame.x)
    assert_same_fit(model.fit(write(tmp_path, frame, [99_999]), y), clone(model).fit(frame, y))


def test_folder_names_are_columns_and_a_stored_index_is_not(tmp_path):
    frame = X[["income", "zip"]].assign(y=SCORE).sort_values("zip", kind="stable")
    frame.to_parquet(tmp_path, partition_cols=["zip"])
    model = tc.BoostingRegressor(5, random_state=0).fit(ds.dataset(tmp_path, partitioning="hive"), "y")
    assert_same_fit(model, clone(model).fit(frame[["income", "zip"]], frame.y))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([str(i) for i in range(3000)], "numbers as text"),
        (np.arange(3000) // 2999 + 2**53, "beyond 2\\*\\*53"),
    ],
)
def test_a_column_is_judged_whole_however_it_is_divided(tmp_path, column, message):
    dataset = write(tmp_path, pd.DataFrame({"x": column, "y": SCORE}), cuts=[*range(99, 3000, 100)])
    with pytest.raises(ValueError, match=message):
        tc.BoostingRegressor(2).fit(dataset, "y")


def test_a_gap_in_the_target_is_reported_by_its_row_in_the_whole_table(tmp_path):
    y = pd.array(TARGETS["binary"], "boolean")
    y[2600] = pd.NA
    with pytest.raises(ValueError, match="row 2600"):
        tc.BoostingClassifier(2).fit(write(tmp_path, X.assign(y=y)), "y")


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.drop(columns="age"),
        lambda frame: frame.assign(age=frame.age.astype(str)),
        lambda frame: frame.assign(age=frame.age + 0.5),
        lambda frame: frame.assign(height=1.0),
    ],
)
def test_a_file_with_another_schema_is_named(tmp_path, change):
    write(tmp_path, X.assign(y=SCORE))
    change(X.assign(y=SCORE)).to_parquet(tmp_path / "003.parquet")
    with pytest.raises(ValueError, match=r"003.parquet' has another schema.*(age|height)"):
        tc.BoostingRegressor(2).fit(ds.dataset(tmp_path), "y")


def test_narrower_types_in_some_files_are_widened(tmp_path):
    frame = X[["income", "age", "city"]].assign(y=SCORE)
    frame[:2000].to_parquet(tmp_path / "0.parquet")
    frame[2000:].astype({"age": "int8", "city": "category"}).to_parquet(tmp_path / "1.parquet")
    model = tc.BoostingRegressor(5, random_state=0).fit(ds.dataset(tmp_path), "y")
    assert_same_fit(model, clone(model).fit(frame.drop(columns="y"), SCORE))


def test_orders_that_disagree_between_files_are_refused(tmp_path):
    for name, levels in {"0": ["low", "high"], "1": ["low", "mid", "high"]}.items():
        frame = pd.DataFrame({"size": pd.Categorical(levels, levels, ordered=True), "y": 1.0})
        frame.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(TypeError, match="'size': the ordered levels differ"):
        tc.BoostingRegressor(2).fit(ds.dataset(tmp_path), "y")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-50], lambda data: data[:4] + bytes(3000) + data[3004:]]
)
def test_a_damaged_file_is_named(tmp_path, damage):
    dataset, path = write(tmp_path, X.assign(y=SCORE)), tmp_path / "003.parquet"
    path.write_bytes(damage(path.read_bytes()))
    model = tc.ForestRegressor(2)
    with pytest.raises(ValueError, match=r"003.parquet' cannot be read"):
        model.fit(dataset, "y")
    assert not hasattr(model, "model_")


def test_requests_that_cannot_be_served_are_refused(tmp_path):
    dataset, model = write(tmp_path, X.assign(target=SCORE)), tc.BoostingRegressor(2)
    with pytest.raises(ValueError, match=r"no such column.*'target'"):
        model.fit(dataset, "Target")
    with pytest.raises(ValueError, match="only an Arrow dataset or a Dask frame"):
        model.fit(dataset.to_table(), "target")
    with pytest.raises(ValueError, match="filtered dataset"):
        model.fit(dataset.filter(ds.field("age") > 30), "target")
    with pytest.raises(TypeError, match="not one of Parquet files"):
        model.fit(ds.dataset(dataset.to_table()), "target")
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(dataset, SCORE[1:])
    with pytest.raises(ValueError, match="give cv a number"):
        tc.TreeRegressor(cv=KFold(3)).fit(dataset, "target")
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(ds.dataset(tmp_path / "002.parquet"), "target")


@linux
def test_arrays_past_the_budget_go_to_files_that_have_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with sklearn.config_context(working_memory=4), within_budget():
        first, second = np.ones(2**18), np.zeros(2**18)
        assert len(scratch_files()) == 1 and not second.any() and not list(tmp_path.iterdir())
        del first
        third = np.arange(2**18)
        assert len(scratch_files()) == 1
        third.resize(2**20, refcheck=False)
        assert len(scratch_files()) == 2 and third.sum() == 2**17 * (2**18 - 1)
    outside = np.ones(2**20)
    del second, third
    assert not scratch_files() and outside.all()


@linux
@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_a_fit_that_is_stopped_leaves_no_scratch(tmp_path, monkeypatch, stop):
    dataset, during = write(tmp_path, pd.DataFrame({"x": np.arange(50_000.0), "y": 1.0})), []

    def interrupt(*_):
        during.extend(scratch_files())
        raise stop

    monkeypatch.setattr("treecore_py.growth.progress.Progress.advance", interrupt)
    with sklearn.config_context(working_memory=0):
        try:
            tc.BoostingRegressor(5).fit(dataset, "y")
        except stop:
            assert during
    assert not scratch_files()


def test_a_scratch_folder_that_cannot_be_used_is_named(tmp_path, monkeypatch):
    dataset = write(tmp_path, pd.DataFrame({"x": np.arange(50_000.0), "y": 1.0}))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with sklearn.config_context(working_memory=0), pytest.raises(OSError, match="absent") as raised:
        tc.BoostingRegressor(5).fit(dataset, "y")
    assert raised.value.errno == errno.ENOENT
