"""A small bank with nested, dated tables, and a slow definition of aggregates to compare with."""

import math

import numpy as np
import pandas as pd

from treecore_py.linked import Relational, Table

START = pd.Timestamp("2023-01-01")
MICROSECOND = pd.Timedelta("1us")


def bank(n_loans=60, per_account=12, seed=0):
    """Loans share accounts. Some accounts have no payments, some payments no account, and there are gaps."""
    rng = np.random.default_rng(seed)
    n_accounts = 2 * n_loans // 3
    n = per_account * n_accounts

    def days(size, first=0):
        return START + pd.to_timedelta(rng.integers(first, 400, size), unit="D")

    def holed(values, share=0.1):
        return pd.Series(values).mask(rng.random(len(values)) < share)

    loans = pd.DataFrame(
        {
            "account": rng.integers(0, n_accounts, n_loans),
            "granted": days(n_loans, 150),
            "income": rng.random(n_loans),
        }
    )
    payments = pd.DataFrame(
        {
            "payment_id": rng.permutation(n),
            "account": holed(rng.integers(1, n_accounts + 2, n), 0.02),
            "paid_on": holed(days(n), 0.02),
            "amount": holed(rng.lognormal(3, 1, n).round(2)),
            "days_late": rng.integers(0, 30, n),
            "kind": holed(rng.choice(["fee", "rent", "food", "cash"], n)),
        }
    )
    fees = pd.DataFrame({"payment_id": rng.integers(0, n, n), "charged": days(n), "size": rng.normal(size=n)})
    return loans, payments, fees


def link(loans, payments, fees=None):
    tables = {"payments": Table(payments, key="account", time="paid_on")}
    if fees is not None:
        tables["fees"] = Table(fees, key="payment_id", parent="payments", time="charged")
    return Relational(loans, tables, time="granted")


FUNCTIONS = {
    "sum": math.fsum,
    "mean": np.mean,
    "min": min,
    "max": max,
    "std": np.std,
    "q25": lambda values: np.quantile(values, 0.25),
    "median": np.median,
    "q75": lambda values: np.quantile(values, 0.75),
    "distinct": lambda values: len(set(values)),
}


class Oracle:
    """Evaluates the view of an aggregate on the users' own rows, one at a time."""

    def __init__(self, X):
        self.X = X
        self.groups = {name: {} for name in X.tables}
        for name, table in X.tables.items():
            for row in table.data.to_dict("records"):
                if pd.notna(row[table.key]):
                    self.groups[name].setdefault(row[table.key], []).append(row)
        self.main = X.main.to_dict("records")

    def column(self, aggregate):
        return np.array([self.value(aggregate, row, row.get(self.X.time)) for row in self.main], float)

    def value(self, aggregate, parent, cutoff):
        link = aggregate.link
        rows = self.groups[link.name].get(parent[link.parent_key], [])
        if link.time:
            rows = [row for row in rows if row[link.time] < cutoff]
            rows = [row | {link.age.name: (cutoff - row[link.time]) / MICROSECOND} for row in rows]
        chosen = [
            row for row in rows if all(passes(test, row[test.column.name]) for test in aggregate.conditions)
        ]
        if aggregate.function == "count":
            return len(chosen)
        if aggregate.function == "share":
            return len(chosen) / len(rows) if rows else np.nan
        if aggregate.inner:
            values = [self.value(aggregate.inner, row, cutoff) for row in chosen]
        else:
            values = [row[aggregate.column.name] for row in chosen]
            values = [value for value in values if value not in aggregate.column.codes]
        values = [value for value in values if pd.notna(value)]
        if values or aggregate.function in ("sum", "distinct"):
            return FUNCTIONS[aggregate.function](values)
        return np.nan


def passes(test, value):
    if test.gap is not None:
        return value == test.column.codes[test.gap - 1] if test.gap else pd.isna(value)
    if pd.isna(value) or value in test.column.codes:
        return False
    if test.levels is not None:
        return value in [test.column.levels[level] for level in test.levels]
    return test.low <= value < test.high
