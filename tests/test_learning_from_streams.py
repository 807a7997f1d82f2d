"""The Hoeffding tree."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from large_support import RISING, assert_same_fit, loans
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import treecore_py as tc
from treecore_py import storage

X, SCORE = loans(9000)
GRADES = np.digitize(SCORE, [0, 1.5])
SHARED = {"categorical_features": ["zip"], "missing_values": {"age": [-7]}}


def feed(tree, X, y, cuts, weights=None):
    for rows in np.split(np.arange(len(y)), cuts):
        tree.partial_fit(
            X.take(rows, axis=0), y[rows], np.unique(y), None if weights is None else weights[rows]
        )
    return tree


def plane(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + np.abs(X[:, 1]) + 0.3 * rng.normal(size=n_rows) > 1


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).integers(1, 4, len(X)) / 3])
def test_the_tree_does_not_depend_on_where_batches_end(weights):
    whole = tc.StreamingTreeClassifier(**SHARED).fit(X, GRADES, weights)
    assert whole.n_leaves_ > 8 and whole.n_samples_seen_ == len(X)
    assert_same_fit(feed(clone(whole), X, GRADES, [1, 2, 700, 1024, 1500, 1500, 2049, 8000], weights), whole)


@pytest.mark.parametrize("cut", [300, 3000])
def test_a_saved_stream_resumes_with_the_same_result(tmp_path, cut):
    whole = tc.StreamingTreeClassifier(monotone_constraints=RISING, **SHARED).fit(X, GRADES)
    begun = clone(whole).fit(X[:cut], GRADES[:cut])
    begun.predict(X[:5])
    begun.save(tmp_path / "tree")
    for resumed in (tc.load(tmp_path / "tree"), pickle.loads(pickle.dumps(begun))):
        assert_same_fit(resumed.partial_fit(X[cut:], GRADES[cut:]), whole)


def test_the_first_split_is_the_one_of_highest_information_gain():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (1000, 5))
    y = (X[:, 3] + rng.integers(0, 12, 1000)) // 11
    trees = tc.StreamingTreeClassifier(grace_period=1000).fit(X, y).model_.trees
    stump = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, y).tree_
    assert (trees.feature[0], trees.threshold[0]) == (stump.feature[0], stump.threshold[0])
    np.testing.assert_allclose(trees.values, stump.value[1:, 0])


def test_it_comes_close_to_a_tree_that_sees_all_rows_at_once():
    train, test = plane(60_000), plane(10_000, seed=1)
    batch = DecisionTreeClassifier(min_samples_leaf=100).fit(*train).score(*test)
    assert tc.StreamingTreeClassifier().fit(*train).score(*test) > batch - 0.01


def test_noise_and_identifiers_grow_next_to_nothing():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=30_000), "id": rng.integers(0, 5000, 30_000)})
    tree = tc.StreamingTreeClassifier(categorical_features=["id"]).fit(noise, rng.random(30_000) < 0.5)
    assert tree.n_leaves_ <= 3 and len(tree.model_.schema.columns[1].levels) == 1000


def test_a_close_race_between_columns_waits_for_the_tie_threshold():
    X, y = plane(3000)
    twins = X[:, [0, 0]]
    assert tc.StreamingTreeClassifier(tie_threshold=0).fit(twins, y).n_leaves_ == 1
    assert tc.StreamingTreeClassifier(tie_threshold=0).fit(X[:, [0, 3]], y).n_leaves_ > 1
    assert tc.StreamingTreeClassifier().fit(twins, y).n_leaves_ > 1


def test_it_is_monotone_after_every_batch():
    tree = tc.StreamingTreeClassifier(monotone_constraints=RISING, delta=0.3, grace_period=20, **SHARED)
    for rows in np.split(np.arange(len(X)), 6):
        shares = tree.partial_fit(X.take(rows), GRADES[rows]).predict_proba(X)
        richer = tree.predict_proba(X.assign(income=X.income + 0.3))
        assert (richer[:, 2] >= shares[:, 2]).all() and (richer[:, 0] <= shares[:, 0]).all()
        assert tc.verify_monotone(tree).holds
    assert tree.n_leaves_ > 50


def test_memory_stops_growing_and_the_leaves_go_on_learning():
    X, y = plane(40_000)
    tree = tc.StreamingTreeClassifier(max_leaf_nodes=10).fit(X[:20_000], y[:20_000])
    size, before = len(storage.dumps(tree)), tree.predict_proba(X)[:, 1].mean()
    tree.partial_fit(X[20_000:], np.ones(20_000, bool))
    assert tree.n_leaves_ == 10 and len(storage.dumps(tree)) == size
    assert tree.predict_proba(X)[:, 1].mean() > before + 0.2
    assert tc.StreamingTreeClassifier(max_depth=2).fit(X, y).n_leaves_ == 4


def test_levels_and_values_that_first_come_late_are_learned():
    rng = np.random.default_rng(0)
    late = np.arange(30_000) >= 3000
    city = np.where(late, rng.choice(["old", "new"], len(late)), "old")
    frame = pd.DataFrame({"city": city, "dose": np.where(late, rng.random(len(late)), np.nan)})
    y = (frame.city == "new").to_numpy() | (frame.dose > 0.7).to_numpy()
    assert feed(tc.StreamingTreeClassifier(), frame, y, range(1000, 30_000, 1000)).score(frame, y) > 0.98


def test_the_scale_of_the_weights_and_rows_without_weight_change_nothing():
    X, y = plane(8000)
    expected = tc.StreamingTreeClassifier().fit(X[::2], y[::2])
    for scale in (1e-6, 1e40):
        tree = tc.StreamingTreeClassifier().fit(X, y, scale * (np.arange(8000) % 2 == 0))
        np.testing.assert_allclose(tree.predict_proba(X), expected.predict_proba(X))


def test_a_later_batch_may_have_no_weight_at_all():
    weights = np.where((np.arange(len(X)) // 500) % 4 == 1, 0.0, 1.0)
    whole = tc.StreamingTreeClassifier(**SHARED).fit(X, GRADES, weights)
    assert_same_fit(feed(clone(whole), X, GRADES, range(500, len(X), 500), weights), whole)


def test_explanations_and_rules_read_it_like_any_tree():
    tree = tc.StreamingTreeClassifier(**SHARED).fit(X, SCORE > 0)
    explained = tree.shap_values(X[:50]).sum(axis=1) + tree.expected_value_
    np.testing.assert_allclose(explained, tree.predict_proba(X[:50])[:, 1], atol=1e-12)
    assert "income" in tree.to_text() and tree.feature_importances_[0] > 0.2


def test_a_bad_batch_is_refused_and_changes_nothing():
    tree = tc.StreamingTreeClassifier(**SHARED)
    with pytest.raises(NotFittedError):
        tree.predict(X)
    saved = storage.dumps(tree.partial_fit(X[:2000], GRADES[:2000]))
    for arguments, message in [
        ((X[-9:], GRADES[-9:] + 3), "not one of the classes"),
        ((X[-9:], GRADES[-8:]), "inconsistent"),
        ((X[-9:].drop(columns="age"), GRADES[-9:]), "lacks the column 'age'"),
        ((X[-9:], GRADES[-9:], [0, 1]), "classes must stay"),
        ((X[-9:], GRADES[-9:], None, -1.0), "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            tree.partial_fit(*arguments)
    assert storage.dumps(tree) == saved


@pytest.mark.parametrize(
    ("field", "at", "value"), [("child", 0, 10**6), ("child", 1, 1), ("feature", 0, 99), ("start", -1, 10**6)]
)
def test_a_file_with_impossible_nodes_is_refused(field, at, value):
    tree = tc.StreamingTreeClassifier().fit(*plane(3000))
    tree.stream_ = replace(tree.stream_)
    tree.stream_.nodes[field][at] = value
    with pytest.raises(ValueError, match=r"node|leaf"):
        storage.loads(storage.dumps(tree))
