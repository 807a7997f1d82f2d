"""Linked tables for benchmarks: the public sets with their folds, and a generated ledger of any size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.suite.datasets import meta, table

CARAF = ("auslan", "diterpenes", "japanese_vowels", "musk1", "musk2", "optdigits", "mutagenesis")
OPTDIGITS_TEST_ROWS = 1797


@dataclass
class LinkedTask:
    """`main` has the key "id". Each link is (name, frame, key, time or None), from a child of `main`."""

    name: str
    main: pd.DataFrame
    links: list[tuple[str, pd.DataFrame, str, str | None]]
    y: np.ndarray
    time: str | None = None
    test_rows: np.ndarray | None = None  # of the official split
    risk: np.ndarray | None = None  # the number that a generated `y` is cut from

    def relational(self):
        from treecore_py.linked import Relational, Table  # peers load this module without treecore

        tables = {
            name: Table(frame, key, parent_key="id", time=time) for name, frame, key, time in self.links
        }
        return Relational(self.main, tables, time=self.time)

    def subset(self, rows: np.ndarray) -> "LinkedTask":
        """Some main rows, with copies of their own child rows alone."""
        main = self.main.iloc[rows].reset_index(drop=True)
        links = [
            (name, frame[frame[key].isin(main["id"])].reset_index(drop=True), key, time)
            for name, frame, key, time in self.links
        ]
        return LinkedTask(self.name, main, links, self.y[rows], self.time)

    def folds(self, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The official split; else 10 folds under 300 rows, 3 over 50,000, and 5 between."""
        rows = np.arange(len(self.y))
        if self.test_rows is not None:
            return [(np.setdiff1d(rows, self.test_rows), self.test_rows)]
        count = 10 if len(rows) < 300 else 3 if len(rows) > 50_000 else 5
        stratified = np.unique(self.y, return_counts=True)[1].min() >= count
        return list(
            (StratifiedKFold if stratified else KFold)(count, shuffle=True, random_state=seed).split(
                rows, self.y
            )
        )


def public(name: str) -> LinkedTask:
    """A public set as a star: the tables that link straight to the main table, less the keys between them."""
    about = meta("relational", name)
    unused = [
        link[end] for link in about["links"] if link["parent"] != "main" for end in ("key", "parent_key")
    ]

    def read(part: str) -> pd.DataFrame:
        frame = table("relational", name, part).drop(columns=unused, errors="ignore")
        return frame.astype({column: "category" for column in frame if frame[column].dtype.kind == "O"})

    main = read("main")
    test_rows = np.flatnonzero(main["split"] == "test") if "split" in main else None
    if name == "optdigits":
        test_rows = np.arange(len(main) - OPTDIGITS_TEST_ROWS, len(main))
    y = main.pop(about["target"]).to_numpy()
    direct = [link for link in about["links"] if link["parent"] == "main"]
    links = [(link["table"], read(link["table"]), link["key"], link.get("time")) for link in direct]
    main = main.drop(columns=about.get("not_predictors", []))
    return LinkedTask(name, main, links, y, about.get("cutoff_time"), test_rows)


def ledger(n_main: int, n_child: int, seed: int = 0) -> LinkedTask:
    """Loans, and their payments in random order. Risk rises with the fees of the last 90 days."""
    rng = np.random.default_rng(seed)
    day, start = np.timedelta64(1, "D"), np.datetime64("2022-01-01", "us")
    granted = start + rng.integers(700, 800, n_main) * day
    payments = pd.DataFrame(
        {
            "account": rng.integers(0, n_main, n_child),
            "paid_on": start + rng.integers(0, 730, n_child) * day,
            "amount": rng.lognormal(3, 0.7, n_child).round(2),
            "days_late": rng.poisson(3, n_child),
            "kind": pd.Categorical.from_codes(
                rng.integers(0, 5, n_child), ["cash", "fee", "food", "fuel", "rent"]
            ),
        }
    )
    age = granted[payments["account"]] - payments["paid_on"].to_numpy()
    recent_fee = (age > 0 * day) & (age < 90 * day) & (payments["kind"] == "fee").to_numpy()
    fees = np.bincount(payments["account"][recent_fee], payments["amount"][recent_fee], n_main)
    main = pd.DataFrame({"id": np.arange(n_main), "granted": granted, "income": rng.normal(size=n_main)})
    risk = (
        (fees - fees.mean()) / fees.std() - 0.5 * main["income"].to_numpy() + 0.3 * rng.logistic(size=n_main)
    )
    links = [("payments", payments, "account", "paid_on")]
    return LinkedTask(f"{n_main:,} x {n_child:,}", main, links, risk > 0, "granted", risk=risk)
