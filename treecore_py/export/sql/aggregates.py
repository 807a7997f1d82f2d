"""Aggregates over linked tables, as treecore_py/linked/view.py defines them.

Each child table is joined once to the rows above it, under their cutoff. In the result `row_id` numbers the
rows and `parent_id` is the `row_id` of the row above. Rows are then grouped from the innermost table out.
"""

import math
from collections.abc import Iterable, Mapping

from treecore_py.data.schema import Column
from treecore_py.export.sql.dialects import Dialect
from treecore_py.export.sql.inputs import alias, encoded, ordinary
from treecore_py.export.sql.steps import Steps, same
from treecore_py.linked.linkage import Link, Linkage
from treecore_py.linked.view import Aggregate, Condition

QUARTERS = {"q25": 1, "median": 2, "q75": 3}
ZERO_WHEN_EMPTY = ("count", "sum", "distinct")
BY_PARENT = "PARTITION BY parent_id"


class AggregateWriter:
    """`tables` holds the quoted SQL name of each child table. Only what the `views` need of those is read."""

    def __init__(
        self, steps: Steps, linkage: Linkage, tables: Mapping[str, str], views: list[Aggregate]
    ) -> None:
        self.steps, self.sql, self.linkage, self.tables = steps, steps.sql, linkage, tables
        self.views = views
        self.read: dict[Link, dict[str, Column]] = {link: {} for link in linkage.links}
        for step in (step for view in views for step in view.steps()):
            columns = [step.column, *(test.column for test in step.conditions)]
            self.read[step.link] |= {_name(step.link, column): column for column in columns if column}
        self.main = ""  # the step that selects `main_columns`
        self.joined: dict[Link, str] = {}

    def main_columns(self, table: str) -> dict[str, str]:
        """What the child tables need of the main table."""
        time = self.linkage.time
        return self._handles(table, -1) | ({} if time is None else {"cutoff": encoded(self.sql, table, time)})

    def join(self, chosen: Iterable[int]) -> tuple[dict[str, str], str]:
        """The columns for some of the `views`, and the joins to rows with a `row_id` that supply them."""
        return self._join({f"a{i}": self.views[i] for i in chosen})

    def _join(self, aggregates: Mapping[str, Aggregate]) -> tuple[dict[str, str], str]:
        columns, joins = {}, ""
        for link in dict.fromkeys(aggregate.link for aggregate in aggregates.values()):
            own = {name: aggregate for name, aggregate in aggregates.items() if aggregate.link is link}
            groups = self._grouped(link, own)
            joins += f"\n  LEFT JOIN {groups} ON {groups}.group_id = row_id"
            for name, aggregate in own.items():
                value = f"{groups}.{name}"
                columns[name] = f"COALESCE({value}, 0)" if aggregate.function in ZERO_WHEN_EMPTY else value
        return columns, joins

    def _handles(self, table: str, position: int) -> dict[str, str]:
        children = ((k, link) for k, link in enumerate(self.linkage.links) if link.parent == position)
        keys = {
            f"key_{k}": self._present(link, self._key(link, table, link.parent_key)) for k, link in children
        }
        return {"row_id": "row_number() OVER ()"} | keys

    def _key(self, link: Link, table: str, name: str) -> str:
        key = f"{table}.{self.sql.name(name)}"
        return self.sql.as_text(key) if link.text_key else key

    @staticmethod
    def _present(link: Link, key: str) -> str:
        """NULL in place of a blank or NaN key, which engines would match with another."""
        return (
            f"NULLIF({key}, '')"
            if link.text_key
            else f"CASE WHEN lower(CAST({key} AS TEXT)) <> 'nan' THEN {key} END"
        )

    def _rows(self, link: Link) -> str:
        """The step with every row of a child table that each row above it sees."""
        if link in self.joined:
            return self.joined[link]
        position, time = self.linkage.links.index(link), self.linkage.time
        above = self.main if link.parent < 0 else self._rows(self.linkage.links[link.parent])
        source = f"{above} AS p\n  JOIN {self.tables[link.name]} AS c"
        source += f" ON {self._key(link, 'c', link.key)} = p.key_{position}"
        columns = self._handles("c", position) | {"parent_id": "p.row_id"}
        columns |= {
            name: encoded(self.sql, "c", own) for name, own in self.read[link].items() if own != link.age
        }
        if time is not None:
            columns["cutoff"] = "p.cutoff"
        if time is not None and link.time is not None and link.age is not None:
            when = encoded(self.sql, "c", Column(link.time, time.kind))
            columns[_name(link, link.age)] = f"p.cutoff - {when}"
            source += f" AND {when} < p.cutoff"
        self.joined[link] = self.steps.add(f"table_{position}", columns, source, stored=True)
        return self.joined[link]

    def _grouped(self, link: Link, aggregates: Mapping[str, Aggregate]) -> str:
        """The step with one row of aggregates for each row above that sees any rows of `link`."""
        source = self._rows(link)
        inner, joins = self._join({f"{name}_inner": a.inner for name, a in aggregates.items() if a.inner})
        rows = same(["parent_id", *self.read[link]]) | inner
        groups = {"group_id": "parent_id"}
        for name, aggregate in aggregates.items():
            value, chosen = self._values(aggregate, inner.get(f"{name}_inner", ""))
            rows |= _windows(name, aggregate.function, value, chosen)
            _, chosen = self._values(aggregate, f"{name}_inner")
            groups[name] = _function(self.sql, name, aggregate.function, chosen)
        return self.steps.add(
            "groups", groups, self.steps.add("rows", rows, source + joins) + "\n  GROUP BY parent_id"
        )

    def _values(self, aggregate: Aggregate, inner: str) -> tuple[str, str]:
        """A child row's value, and the same with NULL where the aggregate leaves it out."""
        link, column = aggregate.link, aggregate.column
        value = inner if aggregate.inner else "1"
        if column is not None:
            value = ordinary(self.sql, _name(link, column), column.codes)
        tests = " AND ".join(_test(self.sql, _name(link, test.column), test) for test in aggregate.conditions)
        return value, f"CASE WHEN {tests} THEN {value} END" if tests else value


def _name(link: Link, column: Column) -> str:
    return alias("c", link.columns.index(column), column.name)


def _test(sql: Dialect, value: str, test: Condition) -> str:
    if test.gap is not None:
        return f"{value} = {sql.number(test.column.codes[test.gap - 1])}" if test.gap else f"{value} IS NULL"
    if test.levels is not None:
        return sql.among(value, test.levels)
    parts = [f"{value} >= {sql.number(test.low)}"] if test.low > -math.inf else []
    parts += [f"{value} < {sql.number(test.high)}"] if test.high < math.inf else []
    parts += [f"NOT {sql.among(value, test.column.codes)}"] if test.column.codes else []
    return " AND ".join(parts) or f"{value} IS NOT NULL"


def _windows(name: str, function: str, value: str, chosen: str) -> dict[str, str]:
    """What each child row must know of its siblings before they are grouped."""
    count = f"count({chosen}) OVER ({BY_PARENT})"
    if function == "std":
        return {f"{name}_mean": f"sum({chosen}) OVER ({BY_PARENT}) / NULLIF({count}, 0)"}
    if function in QUARTERS:
        return {
            f"{name}_count": count,
            f"{name}_rank": f"count({chosen}) OVER ({BY_PARENT} ORDER BY {value})",
        }
    return {}


def _function(sql: Dialect, name: str, function: str, chosen: str) -> str:
    count, lowest = f"CAST(count({chosen}) AS {sql.double})", sql.number(-math.inf)
    total = f"CASE WHEN min({chosen}) = {lowest} THEN {lowest} ELSE sum({chosen}) END"
    if function in QUARTERS:
        return _quantile(sql, name, QUARTERS[function], chosen)
    if function == "std":
        spread = f"sqrt(sum(({chosen} - {name}_mean) * ({chosen} - {name}_mean)) / NULLIF({count}, 0))"
        spread = f"COALESCE({sql.nan_to_null(spread)}, {sql.number(math.inf)})"  # if a value is infinite
        return f"CASE WHEN min({chosen}) = max({chosen}) THEN 0 WHEN {count} > 0 THEN {spread} END"
    return {
        "count": count,
        "share": f"{count} / count(*)",
        "sum": total,
        "mean": f"{total} / NULLIF({count}, 0)",
        "min": f"min({chosen})",
        "max": f"max({chosen})",
        "distinct": f"CAST(count(DISTINCT {chosen}) AS {sql.double})",
    }[function]


def _quantile(sql: Dialect, name: str, quarters: int, chosen: str) -> str:
    """The engines' own quantiles round in other ways, and SQLite has none."""
    low, high = (
        f"min(CASE WHEN 4 * ({name}_rank - {after}) > {quarters} * ({name}_count - 1) THEN {chosen} END)"
        for after in (0, 1)
    )
    rest = f"{quarters} * (count({chosen}) - 1) % 4"
    part = f"({rest} / {sql.number(4)})"
    mixed = f"COALESCE({sql.nan_to_null(f'{low} * (1 - {part}) + {high} * {part}')}, {low})"
    within = sql.extreme([high, sql.extreme([low, mixed], greatest=True)], greatest=False)
    return f"CASE WHEN {rest} = 0 THEN {low} ELSE {within} END"
