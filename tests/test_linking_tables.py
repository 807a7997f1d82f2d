"""Keys, times and messages: tables as people load them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from linked_support import START, bank, link
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split

import treecore_py as tc
from treecore_py.linked import read_linked

LOANS, PAYMENTS, FEES = bank()
Y = np.sin(np.arange(len(LOANS)))


def fit(X, **parameters):
    return tc.ForestRegressor(3, aggregate_search="random", random_state=0, **parameters).fit(X, Y)


def predictions(X):
    return fit(X).predict(X)


def children_seen(parent_keys, child_keys):
    X = tc.Relational(pd.DataFrame({"k": parent_keys}), {"t": tc.Table(pd.DataFrame({"k": child_keys}), "k")})
    [runs] = read_linked(X)[1].linked.tables
    return (runs.stop - runs.first).tolist()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes])
def test_any_frame_library(convert):
    X = link(*map(convert, (LOANS, PAYMENTS, FEES)))
    expected = predictions(link(LOANS, PAYMENTS, FEES))
    model = fit(X)
    np.testing.assert_array_equal(model.predict(X[[7, 2, 2]]), expected[[7, 2, 2]])
    assert type(model.top_aggregates(X, 2)) is type(X.main)


@pytest.mark.parametrize(
    ("parent", "child"),
    [
        (np.array([1, 2, 3], np.int32), np.array([1, 1, 3, 9], np.int64)),
        ([1, 2, 3], [1.0, 1.0, 3.0, np.nan]),
        ([2**53 + 1, 2**53, 3], [2**53 + 1, 2**53 + 1, 3, 2**53 + 2]),
        (np.array([2**64 - 1, 2**64 - 2, 3], np.uint64), np.array([2**64 - 1, 2**64 - 1, 3, 4], np.uint64)),
        ([0.5, 1.5, 2.0], [0.5, 0.5, 2.0, 7.0]),
        (pd.array([0, None, 3], "Int64"), pd.array([0, 0, 3, None], "Int64")),
        (["a", None, "c"], pd.Categorical(["a", "a", "c", None])),
        (["a", "", "c"], ["a", "a ", "c", ""]),
        (pd.Categorical([1, 2, 3]), [1, 1, 3, 9]),
    ],
)
def test_keys_join_exactly_and_gaps_never_match(parent, child):
    assert children_seen(parent, child) == [2, 0, 1]


@pytest.mark.parametrize(
    ("parent", "child", "cause"),
    [([1, 2], ["1", "2"], "holds numbers such as 2.*holds text"), ([2**53, 2], [2.0**53, np.nan], "rounded")],
)
def test_keys_that_cannot_join_are_refused(parent, child, cause):
    with pytest.raises(ValueError, match=cause):
        children_seen(parent, child)


def test_a_table_that_nothing_matches_warns_and_fits():
    with pytest.warns(UserWarning, match="no main row sees any row of table"):
        model = fit(link(LOANS, PAYMENTS.assign(account=-1), FEES))
    assert list(model.linked_importances()) == ["income"]
    assert np.isfinite(model.predict(link(LOANS, PAYMENTS, FEES))).all()


def test_keys_and_times_are_never_features():
    tables = {
        "payments": tc.Table(
            PAYMENTS.rename(columns={"account": "amount2"}), "amount2", parent_key="account", time="paid_on"
        ),
        "fees": tc.Table(FEES.assign(account=1), "payment_id", parent="payments", time="charged"),
    }
    model = fit(tc.Relational(LOANS, tables, time="granted")).model_
    assert model.schema.names == ["income"]
    assert [link.schema.names for link in model.linkage.links] == [["amount", "days_late", "kind"], ["size"]]


def test_rows_at_or_after_the_cutoff_change_nothing():
    latest = PAYMENTS["account"].map(LOANS.groupby("account")["granted"].max())
    hidden = ~(PAYMENTS["paid_on"] < latest)
    fee_limit = FEES["payment_id"].map(latest[~hidden].set_axis(PAYMENTS["payment_id"][~hidden]))
    edited = PAYMENTS.assign(
        amount=PAYMENTS["amount"].mask(hidden, 1e9), kind=PAYMENTS["kind"].mask(hidden, "new")
    )
    on_the_day = (
        LOANS.groupby("account", as_index=False)["granted"].max().rename(columns={"granted": "paid_on"})
    )
    edited = pd.concat([edited, on_the_day.assign(payment_id=-1, amount=5.0, days_late=99, kind="late")])
    fees = FEES.assign(size=FEES["size"].where(FEES["charged"] < fee_limit, -1e9))
    assert fit(link(LOANS, edited, fees)).to_text() == fit(link(LOANS, PAYMENTS, FEES)).to_text()


def test_a_row_that_shares_its_key_sees_only_its_own_past():
    X = link(LOANS, PAYMENTS, FEES)
    model = fit(X)
    for row, together in list(enumerate(model.predict(X)))[::4]:
        cutoff = LOANS["granted"][row]
        past = link(
            LOANS[row : row + 1], PAYMENTS[PAYMENTS["paid_on"] < cutoff], FEES[FEES["charged"] < cutoff]
        )
        assert model.predict(past) == together


def test_other_time_units_and_zones_give_the_same_model():
    def zoned(frame, name, zone, unit):
        return frame.assign(**{name: frame[name].dt.tz_localize("UTC").dt.tz_convert(zone).dt.as_unit(unit)})

    X = link(zoned(LOANS, "granted", "Asia/Tokyo", "s"), zoned(PAYMENTS, "paid_on", "America/Lima", "ns"))
    np.testing.assert_array_equal(predictions(X), predictions(link(LOANS, PAYMENTS)))


def test_rows_of_weight_zero_take_their_children_with_them():
    X, weights = link(LOANS, PAYMENTS, FEES), np.arange(len(Y)) % 3 > 0
    forest = tc.ForestRegressor(3, random_state=0)
    assert forest.fit(X, Y, weights * 1.0).to_text() == forest.fit(X[weights], Y[weights]).to_text()


def test_scikit_learn_indexes_main_rows_and_shares_the_children():
    X = link(LOANS.set_axis(LOANS.index[::-1]), PAYMENTS)
    train, test = train_test_split(X, test_size=10, shuffle=False)
    assert (train.shape, len(test), len(X[3])) == ((50, 3), 10, 1)
    assert test.tables["payments"].data is PAYMENTS and test.main.equals(X.main[50:])
    forest = tc.ForestRegressor(2, aggregate_search="simple", random_state=0)
    assert cross_val_score(forest, X, Y, cv=6)[-1] == forest.fit(train, Y[:50]).score(test, Y[50:])
    assert GridSearchCV(forest, {"max_depth": [1, 2]}, cv=2).fit(X, Y).predict(X).shape == Y.shape


def test_predicting_with_no_child_rows_or_no_main_rows():
    model = fit(link(LOANS, PAYMENTS, FEES))
    orphans = model.predict(link(LOANS.assign(account=-5), PAYMENTS, FEES))
    empty = [pd.DataFrame(columns=frame.columns) for frame in (PAYMENTS, FEES)]
    np.testing.assert_array_equal(model.predict(link(LOANS, *empty)), orphans)
    assert model.predict(link(LOANS[:0], PAYMENTS, FEES)).shape == (0,)


def test_scoring_reads_only_the_columns_in_use():
    X = link(LOANS, PAYMENTS.assign(constant=1.0))
    model = fit(X)
    unreadable = link(LOANS, PAYMENTS.assign(constant="not a number"))
    np.testing.assert_array_equal(model.predict(unreadable), model.predict(X))


def dated(payments=PAYMENTS, time=None, cutoff="granted"):
    return tc.Relational(LOANS, {"payments": tc.Table(payments, "account", time=time)}, time=cutoff)


def test_time_false_shows_every_row():
    [runs] = read_linked(dated(time=False))[1].linked.tables
    assert (runs.stop - runs.first).tolist() == [
        (PAYMENTS["account"] == key).sum() for key in LOANS["account"]
    ]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (dated, "time='paid_on'.*time=False"),
        (
            lambda: dated(PAYMENTS.assign(paid_on=pd.Categorical(["2023-01-01"] * len(PAYMENTS)))),
            "time=False",
        ),
        (lambda: dated(time="paid_on", cutoff=None), "main table has no time"),
        (lambda: link(LOANS.set_index("account"), PAYMENTS), "reset_index"),
        (lambda: dated(time="paid"), "no column 'paid'.*'paid_on'"),
        (lambda: link(LOANS, PAYMENTS.astype({"paid_on": str})), "'payments.paid_on' holds text"),
        (lambda: link(LOANS, PAYMENTS.assign(paid_on=1)), "holds numbers, but.*holds dates"),
        (lambda: link(LOANS, PAYMENTS.assign(paid_on=START.tz_localize("UTC"))), "with a time zone"),
        (
            lambda: link(LOANS.assign(granted=LOANS["granted"].mask(LOANS.index == 4)), PAYMENTS),
            "missing in row 4",
        ),
        (
            lambda: link(LOANS, PAYMENTS.assign(amount=np.arange(len(PAYMENTS)).astype(str))),
            "'payments.amount'",
        ),
        (
            lambda: tc.Relational(LOANS, {"a": tc.Table(FEES, "payment_id", parent="a")}),
            "lead to the main table",
        ),
        (lambda: tc.Relational(LOANS, {"a": tc.Table(FEES, "payment_id", parent="b")}), "not in tables"),
        (lambda: tc.Relational(LOANS, {"a": tc.Table(FEES, "payment_id")}), "no column 'payment_id'"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        fit(make())


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"monotone_constraints": {"payments.amont": 1}}, "nearest name is 'payments.amount'"),
        ({"monotone_constraints": {"payments.kind": 1}}, "unordered category"),
        ({"monotone_constraints": {"payments.age": 1}}, "a key, a time or an age"),
        ({"monotone_constraints": [1, 0, 0]}, "must be a dict"),
        ({"categorical_features": ["account"]}, "a key, a time or an age"),
        ({"categorical_features": [0]}, "takes names"),
    ],
)
def test_bad_parameters_are_refused_with_the_cause(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        fit(link(LOANS, PAYMENTS), **parameters)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (LOANS, "must be a Relational"),
        (link(LOANS, PAYMENTS), "lacks the table 'fees'"),
        (link(LOANS, PAYMENTS.drop(columns="kind"), FEES), "lacks the column 'payments.kind'"),
        (dated(cutoff=None), "fitted with time='granted'"),
    ],
)
def test_predicting_on_other_tables_is_refused(X, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fit(link(LOANS, PAYMENTS, FEES)).predict(X)
