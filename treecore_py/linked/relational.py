"""How users describe linked tables: frames, the keys that join them and the times that order them."""

import copy
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import narwhals as nw
import numpy as np

from treecore.linked.rules import DEEPEST
from treecore_py.data.constraints import suggestion


def _frame(data: Any, what: str) -> nw.DataFrame:
    try:
        return nw.from_native(data, eager_only=True)
    except TypeError as error:
        found = type(data).__name__
        raise TypeError(f"{what} must be a pandas, polars or Arrow table in memory, not {found}") from error


def _require_column(data: Any, name: Any, role: str, owner: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the {role} of {owner} must be the name of one column, not {name!r}")
    columns = _frame(data, owner).columns
    if name not in columns and name in getattr(getattr(data, "index", None), "names", ()):
        raise ValueError(f"{name!r} is the index of {owner}: call reset_index() to use it as the {role}")
    if name not in columns:
        raise ValueError(
            f"{owner} has no column {name!r} to use as its {role}{suggestion(name, map(str, columns))}"
        )


class Table:
    """A child table of a `Relational`: any number of its rows belong to one row of its parent.

    Parameters
    ----------
    data : pandas, polars or Arrow table
    key : str
        The column that says which parent row a row belongs to. A missing key matches nothing.
    parent_key : str, optional
        The parent's column that `key` matches, if it has another name.
    parent : str, optional
        The table that this one is nested under. By default it is the main table.
    time : str or False, optional
        The column that says when each row became known. A main row sees only the rows from strictly before
        its own time. False states that every row was known in advance, whatever dates it holds.

    Examples
    --------
    >>> import pandas as pd, treecore_py as tc
    >>> tc.Table(pd.DataFrame({"account": [1, 1, 2], "amount": [5.0, 7.5, 1.0]}), key="account")
    Table(3 rows, key='account')
    """

    def __init__(
        self,
        data: Any,
        key: str,
        *,
        parent_key: str | None = None,
        parent: str | None = None,
        time: str | Literal[False] | None = None,
    ) -> None:
        _require_column(data, key, "key", "a Table")
        if time is not None and time is not False:
            _require_column(data, time, "time", "a Table")
        self.data = data
        self.key = key
        self.parent_key = key if parent_key is None else parent_key
        self.parent = parent
        self.time = time

    def __repr__(self) -> str:
        return f"Table({len(self.data)} rows, key={self.key!r})"


class Relational:
    """A main table with its child tables, which any tree, forest or boosting estimator takes as `X`.

    Indexing picks main rows and shares the child tables, so scikit-learn's splitters work on it.

    Parameters
    ----------
    main : pandas, polars or Arrow table
        One row for each prediction. Its columns are features, except for keys and `time`.
    tables : dict of str to Table
    time : str, optional
        The column of `main` that holds each row's cutoff: the moment at which its prediction is made.

    Examples
    --------
    >>> import pandas as pd, treecore_py as tc
    >>> loans = pd.DataFrame({"account": [1, 2], "granted": pd.to_datetime(["2024-03-01", "2024-04-01"])})
    >>> payments = pd.DataFrame({"account": [1, 2], "paid_on": pd.to_datetime(["2024-02-01", "2024-05-01"])})
    >>> X = tc.Relational(loans, {"payments": tc.Table(payments, "account", time="paid_on")}, time="granted")
    >>> X[:1]
    Relational(1 rows, tables=['payments'], time='granted')
    """

    def __init__(self, main: Any, tables: Mapping[str, Table], *, time: str | None = None) -> None:
        _frame(main, "the main table")
        if time is not None:
            _require_column(main, time, "time", "the main table")
        self.main = main
        self.tables = _parents_first(tables)
        self.time = time
        for name, table in self.tables.items():
            parent = main if table.parent is None else self.tables[table.parent].data
            _require_column(parent, table.parent_key, "parent_key", f"the parent of table {name!r}")
            _check_time(name, table, time)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the main table."""
        return _frame(self.main, "the main table").shape

    def __len__(self) -> int:
        return len(self.main)

    def __getitem__(self, rows: Any) -> "Relational":
        if isinstance(rows, tuple) and len(rows) == 2 and _is_everything(rows[1]):
            rows = rows[0]
        if isinstance(rows, tuple | str):
            raise TypeError("a Relational is indexed by row positions; its columns are in .main and .tables")
        part = copy.copy(self)
        part.main = _frame(self.main, "the main table")[np.arange(len(self))[rows].reshape(-1), :].to_native()
        return part

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "linked tables have no form as one array: give the Relational to a treecore estimator"
        )

    def __repr__(self) -> str:
        time = "" if self.time is None else f", time={self.time!r}"
        return f"Relational({len(self)} rows, tables={list(self.tables)}{time})"


def _is_everything(index: Any) -> bool:
    return index is Ellipsis or (isinstance(index, slice) and index == slice(None))


def _parents_first(tables: Mapping[str, Table]) -> dict[str, Table]:
    if not isinstance(tables, Mapping) or not tables:
        raise TypeError("tables must be a dict that gives at least one name and its Table")
    for name, table in tables.items():
        if not isinstance(name, str) or not isinstance(table, Table):
            raise TypeError(f"tables must map names to Table(frame, key=...), which {name!r} does not")
        if table.parent is not None and table.parent not in tables:
            raise ValueError(
                f"table {name!r} has parent={table.parent!r}, which is not in tables (leave parent out for a "
                f"child of the main table){suggestion(str(table.parent), tables)}"
            )
    placed: dict[str, Table] = {}
    for _ in range(DEEPEST):
        placed |= {name: t for name, t in tables.items() if t.parent is None or t.parent in placed}
    if left := [name for name in tables if name not in placed]:
        raise ValueError(f"the parents of {left} must lead to the main table in at most {DEEPEST} steps")
    return placed


def _check_time(name: str, table: Table, cutoff: str | None) -> None:
    if cutoff is None and table.time:
        raise ValueError(
            f"table {name!r} has time={table.time!r}, but the main table has no time to compare it with. "
            "Give Relational a time= column, or leave time out of the Table to let every row be seen."
        )
