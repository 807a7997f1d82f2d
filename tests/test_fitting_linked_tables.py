"""What estimators learn from linked tables, and what they promise."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from linked_support import Oracle, bank, link
from sklearn.base import clone

import treecore_py as tc
from treecore_py.linked import Aggregates

LOANS, PAYMENTS, FEES = bank(120)
X = link(LOANS, PAYMENTS, FEES)
NOISE = np.random.default_rng(0).normal(size=len(X))
MODELS = [
    tc.TreeRegressor(prune=None, random_state=0),
    tc.ForestRegressor(9, random_state=0),
    tc.ForestRegressor(3, aggregate_search="random", random_state=0),
    tc.ForestRegressor(3, aggregate_search="global", oblique=True, random_state=0),
    tc.ForestRegressor(3, aggregate_search="rrhcca", random_state=0),
    tc.BoostingRegressor(10, min_samples_leaf=3, random_state=0),
]


def shoppers(n=600):
    """The class is whether the fees of the last 90 days are high. Plain aggregates say little about that."""
    rng = np.random.default_rng(1)
    age, kind = rng.integers(1, 365, 40 * n), rng.choice(["fee", "rent", "food"], 40 * n)
    main = pd.DataFrame({"account": range(n), "granted": pd.Timestamp("2024-01-01")})
    payments = pd.DataFrame({"account": np.repeat(range(n), 40), "amount": rng.random(40 * n), "kind": kind})
    payments["paid_on"] = main["granted"][0] - pd.to_timedelta(age, unit="D")
    fees = np.bincount(payments["account"], payments["amount"] * ((age < 90) & (kind == "fee")))
    return link(main, payments), fees > np.median(fees)


@pytest.mark.parametrize("search", [None, "random", "global", "rrhcca"])
@pytest.mark.parametrize(
    "model", [tc.ForestClassifier(15), tc.BoostingClassifier(30)], ids=["forest", "boosting"]
)
def test_conditions_beat_plain_aggregates(model, search):
    X, y = shoppers()

    def accuracy(search):
        fitted = clone(model).set_params(aggregate_search=search, random_state=0).fit(X[:400], y[:400])
        return fitted.score(X[400:], y[400:])

    assert accuracy(search) > accuracy("simple") + 0.07


def test_a_tree_reads_as_the_rule_that_made_the_data():
    X, y = shoppers()
    model = tc.TreeClassifier(max_depth=2, prune=None, random_state=0).fit(X, y)
    assert re.search(
        r"sum\(payments.amount where kind in \{fee\} and age < (8\d|9\d) days\) <= ", model.to_text()
    )
    assert next(iter(model.linked_importances())) == "sum(payments.amount)"
    assert model.linked_importances("table") == pytest.approx({"payments": 1})


def test_out_of_bag_accuracy_is_not_flattered_by_the_search():
    labels = np.random.default_rng(3).random(400) < 0.5
    forest = tc.ForestClassifier(30, oob_score=True, random_state=0).fit(link(*bank(400)), labels)
    assert abs(forest.oob_score_ - 0.5) < 0.08


@pytest.mark.parametrize("model", MODELS)
def test_child_order_and_threads_change_nothing(model):
    shuffled = link(LOANS, PAYMENTS.sample(frac=1, random_state=0), FEES.sample(frac=1, random_state=1))
    one, other = (
        clone(model).set_params(n_jobs=1).fit(X, NOISE),
        clone(model).set_params(n_jobs=2).fit(shuffled, NOISE),
    )
    assert one.to_text() == other.to_text()
    np.testing.assert_array_equal(one.predict(shuffled), other.predict(X))


@pytest.mark.parametrize("model", MODELS)
def test_many_rows_are_predicted_as_each_is_alone(model):
    """A large table computes its common aggregates as columns, in blocks; a small one computes none ahead."""
    model, rows = clone(model).set_params(n_jobs=2).fit(X, NOISE), np.arange(1200) % len(X)
    for call in (model.predict, model.apply):
        alone = np.concatenate([call(X[start : start + 30]) for start in range(0, len(X), 30)])
        np.testing.assert_array_equal(call(X[rows]), alone[rows])


def test_a_parent_with_most_of_the_children_is_split_on_its_true_values():
    X, y = shoppers()
    payments = X.tables["payments"].data
    X = link(X.main, pd.concat([payments, payments.assign(account=0)]))
    assert tc.TreeClassifier(prune=None, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("model", MODELS)
def test_moving_child_values_in_their_direction_never_lowers_a_prediction(model):
    directions = {"payments.amount": -1, "payments.days_late": 1, "fees.size": 1, "income": 1}
    model = clone(model).set_params(monotone_constraints=directions).fit(X, NOISE)
    assert tc.verify_monotone(model).holds
    rng, payments, fees = np.random.default_rng(1), PAYMENTS, FEES
    first = before = model.predict(X)
    for scale in (1e-15, 0.3, 1, 3, 10, 100):
        payments = payments.assign(
            amount=payments["amount"] - scale * rng.poisson(0.3, len(payments)),
            days_late=payments["days_late"] + scale * rng.poisson(0.3, len(payments)),
        )
        fees = fees.assign(size=fees["size"] + scale * rng.poisson(0.3, len(fees)))
        after = model.predict(link(LOANS, payments, fees))
        assert (after >= before).all()
        before = after
    assert (before > first).any()


def test_distributions_and_ordered_classes():
    sizes = PAYMENTS.groupby("account").size().reindex(LOANS["account"], fill_value=0).to_numpy()
    X = tc.Relational(LOANS[["account"]], {"payments": tc.Table(PAYMENTS, "account")})
    y = tc.Distributions.from_intervals(sizes - 1.0, sizes + 1.0)
    for model in (tc.DistributionTree(random_state=0), tc.DistributionForest(5, random_state=0)):
        assert np.corrcoef(model.fit(X, y).predict(X).mean(), sizes)[0, 1] > 0.9
    grade = np.digitize(sizes, [10, 14])
    assert tc.TreeClassifier(class_order=[0, 1, 2]).fit(X, grade).score(X, grade) == 1


def test_a_main_table_with_nothing_to_learn_from():
    X = tc.Relational(pd.DataFrame({"id": range(40)}), {"t": tc.Table(pd.DataFrame({"id": range(40)}), "id")})
    for model in MODELS:
        assert np.ptp(clone(model).fit(X, NOISE[:40]).predict(X)) == 0


def test_importances_add_up_and_top_aggregates_are_what_they_say():
    model = tc.ForestRegressor(3, random_state=0).fit(X, NOISE)
    for by in ("table", "column", "family", "aggregate"):
        shares = list(model.linked_importances(by).values())
        assert sum(shares) == pytest.approx(1) and shares == sorted(shares, reverse=True)
    top, rules = model.top_aggregates(X[10:20], 5), model.model_.trees.aggregates
    assert list(top) == [name for name in model.linked_importances("aggregate") if name != "income"][:5]
    views = {str(view): view for view in (rules.view(i, model.model_.linkage) for i in range(len(rules)))}
    for name, column in top.items():
        np.testing.assert_allclose(column, Oracle(X[10:20]).column(views[name]), atol=1e-12)


def test_warm_start_adds_the_same_trees():
    forest = tc.ForestRegressor(2, warm_start=True, random_state=0).fit(X, NOISE)
    whole = tc.ForestRegressor(4, random_state=0).fit(X, NOISE)
    np.testing.assert_array_equal(
        forest.set_params(n_estimators=4).fit(X, NOISE).predict(X), whole.predict(X)
    )


def test_a_saved_model_predicts_the_same(tmp_path):
    model = tc.ForestRegressor(3, random_state=0).fit(X, NOISE)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(tc.load(tmp_path / "model").predict(X), model.predict(X))


def test_a_damaged_aggregate_is_refused_or_harmless():
    model = tc.ForestRegressor(2, monotone_constraints={"fees.size": 1}, random_state=0).fit(X, NOISE).model_
    linkage, rng, refused = model.linkage, np.random.default_rng(0), 0
    children, sound = linkage.encode(model.schema, X).linked, model.trees.aggregates
    for _ in range(600):
        numbers = sound.numbers[[rng.integers(len(sound))]]
        numbers[0, rng.integers(20)] = rng.choice([-2, -1, 0, 1, 2, 3, 5, 11, 200, 240, 241, 30_000])
        damaged = Aggregates(numbers)
        try:
            damaged.check(linkage)
        except ValueError:
            refused += 1
        else:
            assert str(damaged.view(0, linkage)) and len(damaged.keys(linkage, children).evaluate(0, len(X)))
    assert refused > 100
    with pytest.raises(ValueError, match="precedes its parent"):
        replace(linkage, links=linkage.links[::-1]).check()
