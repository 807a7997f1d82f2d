"""A query as a list of named steps, each of which selects from earlier ones."""

from collections.abc import Iterable, Mapping

from treecore_py.export.sql.dialects import Dialect

Selection = Mapping[str, str]  # the expression for each column of a step


def same(names: Iterable[str]) -> dict[str, str]:
    """Columns that a step passes on as they are."""
    return {name: name for name in names}


class Steps:
    """`last` names the latest step over the main table's rows. Every such step passes on `carried`."""

    def __init__(self, sql: Dialect) -> None:
        self.sql = sql
        self.written: list[str] = []
        self.last, self.length = "", 0
        self.carried: list[str] = []

    def add(self, purpose: str, columns: Selection, source: str, stored: bool = False) -> str:
        """Add a step and return its name. A `stored` step is computed once, so its row numbers are stable."""
        name = f"treecore_{len(self.written)}_{purpose}"
        select = self.select(columns, source) + ("" if stored else self.sql.fence)
        self.written.append(f"{name} AS {'MATERIALIZED ' * stored}(\n{select}\n)")
        return name

    def then(self, purpose: str, columns: Selection, joins: str = "", stored: bool = False) -> None:
        self.length += 1
        if self.length > self.sql.most_steps:
            raise ValueError(
                f"the model's trees, outputs and aggregates need over {self.sql.most_steps} steps, "
                f"which is more than {self.sql.title} takes: export fewer trees, or to another engine"
            )
        self.last = self.add(purpose, same(self.carried) | dict(columns), self.last + joins, stored)

    def select(self, columns: Selection, source: str) -> str:
        if len(columns) > self.sql.most_columns:
            raise ValueError(
                f"the query needs {len(columns):,} columns at once for the model's inputs, aggregates and "
                f"outputs, and {self.sql.title} allows {self.sql.most_columns:,}: export to DuckDB"
            )
        items = (name if name == value else f"{value} AS {name}" for name, value in columns.items())
        return "  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}"

    def finish(self, columns: Selection, order: str = "") -> str:
        final = self.select(columns, self.last + order).lstrip()
        return f"WITH {self.sql.advice}" + ",\n".join(self.written) + f"\n{final}"
