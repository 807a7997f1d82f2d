"""Generated linked tables of many shapes. Each is the ledger, with something changed."""

import numpy as np
import pandas as pd
import polars as pl

import treecore_py as tc
from benchmarks.suite.linked_sets import ledger
from benchmarks.suite.shapes import Shaped

PAYMENTS_PER_LOAN = 20
SIZES = {"200 parents": 200, "20,000 parents": 20_000, "200,000 parents": 200_000}
PARENTS = {**SIZES, "300 child columns": 2000, "100 classes": 5000}
SHAPES = [
    *(f"{size}, {form}" for size in SIZES for form in ("pandas", "polars")),
    "a million children",
    "a million children, no times",
    "300 child columns",
    "10,000 levels",
    "text keys",
    "mostly gaps",
    "heavy ties",
    "sorted rows",
    "100 classes",
    "nested tables",
]


def shaped(shape: str, seed: int = 0) -> Shaped:
    rng, (size, _, form) = np.random.default_rng(seed + 1), shape.partition(", ")
    n_loans = PARENTS.get(size, 20_000)
    task = ledger(n_loans, PAYMENTS_PER_LOAN * n_loans, seed)
    loans, payments, nested = task.main, task.links[0][1], {}
    n = len(payments)
    if size == "a million children":
        payments = pd.concat([payments, ledger(2, 1_000_000, seed).links[0][1].assign(account=7)])
        payments = payments.sample(frac=1, random_state=seed, ignore_index=True)
    elif shape == "300 child columns":
        payments = payments.join(pd.DataFrame(rng.normal(size=(n, 297))).add_prefix("c"))
    elif shape == "10,000 levels":
        payments["shop"] = pd.Categorical(rng.integers(10_000, size=n).astype(str))
    elif shape == "text keys":
        loans["id"], payments["account"] = (
            "A" + loans["id"].astype(str),
            "A" + payments["account"].astype(str),
        )
    elif shape == "mostly gaps":
        values = np.where(rng.random((n, 20)) < 0.98, np.nan, rng.normal(size=(n, 20)))
        payments = payments.join(pd.DataFrame(values).add_prefix("c"))
    elif shape == "heavy ties":
        payments["amount"], payments["days_late"] = (
            (payments["amount"] / 30).round(),
            payments["days_late"] // 4,
        )
        payments["paid_on"] = payments["paid_on"].dt.floor("90D")
    elif shape == "sorted rows":
        payments = payments.sort_values(["account", "paid_on"], ignore_index=True)
    elif shape == "nested tables":
        payments["payment"] = np.arange(n)
        fees = pd.DataFrame({"payment": rng.integers(n, size=2 * n), "size": rng.random(2 * n)})
        nested = {"fees": tc.Table(fees, "payment", parent="payments")}
    if form == "polars":
        loans, payments = pl.from_pandas(loans), pl.from_pandas(payments)
    timed = form != "no times"
    if not timed:
        loans, payments = loans.drop(columns="granted"), payments.drop(columns="paid_on")
    table = tc.Table(payments, "account", parent_key="id", time="paid_on" if timed else None)
    X = tc.Relational(loans, {"payments": table, **nested}, time="granted" if timed else None)
    return Shaped(X, task.risk, 100 if shape == "100 classes" else 2)


def first_parent(X: tc.Relational) -> tc.Relational:
    """The first loan, with its own child rows alone."""
    frames, tables = {None: X[:1].main}, {}
    for name, table in X.tables.items():
        own = np.isin(table.data[table.key].to_numpy(), frames[table.parent][table.parent_key].to_numpy())
        frames[name] = table.data.filter(own) if isinstance(table.data, pl.DataFrame) else table.data[own]
        link = {"parent_key": table.parent_key, "parent": table.parent, "time": table.time}
        tables[name] = tc.Table(frames[name], table.key, **link)
    return tc.Relational(frames[None], tables, time=X.time)
