"""How each engine spells names, literals and the few functions that a model needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from treecore_py.data.schema import Column
from treecore_py.export import wording

SMALLEST = math.ulp(0.0)
FEW_LEVELS = 500
SPACES = [point for point in range(0x3001) if chr(point).isspace()]  # what `predict` strips from text


class Dialect(ABC):
    """What the engines share. An argument called `value` and typed `str` is an SQL expression."""

    title: str
    double = "DOUBLE PRECISION"
    fence = ""  # ends a step, so that the planner does not copy its expressions to where they are used
    advice = ""  # a comment for whoever runs the query
    stores_scores = False  # after each batch of trees
    most_columns: float = math.inf
    most_steps: float = math.inf  # that each select from the one before
    most_nesting: float = math.inf  # of CASE within CASE
    extremes = ("LEAST", "GREATEST")

    def name(self, name: str) -> str:
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def identity(self, name: str) -> bytes:
        """The part of a quoted name that the engine compares."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    @abstractmethod
    def number(self, value: float) -> str:
        """An expression of type double with exactly this value."""

    def choices(self, values: list[float]) -> tuple[list[str], str]:
        """Results for a CASE, and what must follow its END for them to come out as `values`."""
        return list(map(self.number, values)), ""

    def literal(self, value: Any) -> str:
        """A level or a class."""
        value = value.item() if isinstance(value, np.number | np.bool_) else value
        if isinstance(value, int):
            return str(value).upper()
        return self.number(value) if isinstance(value, float) else self.text(str(value))

    def as_text(self, value: str) -> str:
        return f"trim(CAST({value} AS TEXT), {' || '.join(f'chr({point})' for point in SPACES)})"

    def as_number(self, value: str) -> str:
        return self.nan_to_null(f"CAST({value} AS {self.double})")

    def nan_to_null(self, value: str) -> str:
        return f"NULLIF({value}, {self.number(math.nan)})"

    @abstractmethod
    def microseconds(self, value: str, column: Column) -> str:
        """A date, time or duration as the model encodes it."""

    def position(self, value: str, levels: list[str], textual: bool) -> str:
        """The position of a value among some literals, or NULL."""
        return f"CASE {value} {' '.join(f'WHEN {level} THEN {k}' for k, level in enumerate(levels))} END"

    def among(self, value: str, members: Sequence[float]) -> str:
        if not members:
            return f"{value} < {value}"
        return f"{value} IN ({', '.join(map(self.number, members))})"

    def times(self, weight: float, value: str) -> str:
        return f"{self.number(weight)} * {value}"

    def exp(self, value: str) -> str:
        return f"exp({value})"

    def extreme(self, values: Sequence[str], greatest: bool) -> str:
        while len(values) > 1:  # SQLite's functions take at most 127 arguments
            groups = [values[at : at + 100] for at in range(0, len(values), 100)]
            values = [f"{self.extremes[greatest]}({', '.join(g)})" if len(g) > 1 else g[0] for g in groups]
        return values[0]


class DuckDB(Dialect):
    title = "DuckDB"
    double = "DOUBLE"
    most_steps = 960  # each counts towards its max_expression_depth of 1,000

    def number(self, value: float) -> str:
        if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        text = wording.number(value)
        return text if "e" in text else text + "e0"  # without an exponent it would be a DECIMAL

    def microseconds(self, value: str, column: Column) -> str:
        return f"CAST(epoch_us({value}) AS DOUBLE)"

    def position(self, value: str, levels: list[str], textual: bool) -> str:
        """A CASE would compute `value` again for each level."""
        if textual:
            return f"enum_code(TRY_CAST({value} AS ENUM({', '.join(levels)})))"
        return f"NULLIF(list_position([{', '.join(levels)}], {value}), 0) - 1"

    def among(self, value: str, members: Sequence[float]) -> str:
        if len(members) < 5:  # a longer IN becomes a join
            return super().among(value, members)
        return f"list_contains([{', '.join(map(self.number, members))}], {value})"


class PostgreSQL(Dialect):
    """It raises an error where a result underflows to zero, so those results are spelt out."""

    title = "PostgreSQL"
    fence = "\n  OFFSET 0"
    advice = "/* Run SET jit = off first: compiling this query can take longer than running it. */\n"
    stores_scores = True  # planning takes time quadratic in the length of a chain of unstored steps
    most_columns = 1600

    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        if "\\" not in text:
            return super().text(text)
        return "E" + super().text(text.replace("\\", "\\\\"))  # whatever standard_conforming_strings is

    def number(self, value: float) -> str:
        return f"{wording.number(value)}::float8" if math.isfinite(value) else f"'{value}'::float8"

    def microseconds(self, value: str, column: Column) -> str:
        return f"CAST(EXTRACT(EPOCH FROM {value}) * 1000000 AS {self.double})"

    def times(self, weight: float, value: str) -> str:
        if not 0 < abs(weight) <= 0.5:
            return super().times(weight, value)
        vanishing = SMALLEST / (2 * abs(weight))
        while vanishing * weight:
            vanishing = math.nextafter(vanishing, 0)
        guarded = f"CASE WHEN abs({value}) <= {self.number(vanishing)} THEN 0 ELSE {value} END"
        return super().times(weight, guarded)

    def exp(self, value: str) -> str:
        beyond = f"WHEN {value} < -745.13 THEN 0 WHEN {value} > 709.782712893384 THEN {self.number(math.inf)}"
        return f"CASE {beyond} ELSE exp({value}) END"


class SQLite(Dialect):
    title = "SQLite"
    double = "REAL"
    fence = "\n  LIMIT -1 OFFSET 0"
    most_columns = 2000
    most_nesting = 12  # before version 3.46, the parser's stack holds 100 symbols
    extremes = ("min", "max")

    def number(self, value: float) -> str:
        """SQLite may round a decimal to the wrong neighbour, but its arithmetic on whole numbers is exact."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        top, bottom = Decimal(repr(float(value))).as_integer_ratio()
        if max(abs(top), bottom) <= 2**53:
            return f"{top}.0" if bottom == 1 else f"({top}.0/{bottom})"
        fraction, exponent = math.frexp(value)
        full, rest = divmod(abs(exponent - 53), 62)
        sign = "*" if exponent > 53 else "/"
        return f"({int(fraction * 2**53)}.0{sign}{2**rest}{f'{sign}{2**62}' * full})"

    def choices(self, values: list[float]) -> tuple[list[str], str]:
        """Whole numbers over one power of two: preparing takes time quadratic in the number of fractions."""
        bits = 62 - math.frexp(max(map(abs, values)))[1]
        if not 0 < bits < 500 or all(value.is_integer() for value in values):
            return super().choices(values)
        scaled = (math.ldexp(value, bits) for value in values)
        texts = [str(int(value)) if value.is_integer() else self.number(value) for value in scaled]
        return texts, f" / {self.number(2.0**bits)}"

    def position(self, value: str, levels: list[str], textual: bool) -> str:
        """A long CASE is slow to prepare and run. IN has an index, so it finds each bit of the position."""
        if len(levels) <= FEW_LEVELS:
            return super().position(value, levels, textual)
        powers = (1 << bit for bit in range((len(levels) - 1).bit_length()))
        having = {power: [level for k, level in enumerate(levels) if k & power] for power in powers}
        bits = (f"{power} * ({value} IN ({', '.join(own)}))" for power, own in having.items())
        return f"CASE WHEN {value} IN ({', '.join(levels)}) THEN {' + '.join(bits)} END"

    def as_text(self, value: str) -> str:
        return f"trim({value}, char({', '.join(map(str, SPACES))}))"

    def as_number(self, value: str) -> str:
        return f"CAST(NULLIF({value}, '') AS REAL)"  # a CSV import stores a gap as '', which would cast to 0

    def nan_to_null(self, value: str) -> str:
        return f"({value})"  # it has no NaN

    def microseconds(self, value: str, column: Column) -> str:
        if column.kind == "duration":
            raise ValueError(
                f"SQLite has no type for durations such as {column.name!r}: "
                "fit on a number of days or seconds, or export to DuckDB or PostgreSQL"
            )
        if column.kind == "time":
            value = f"('1970-01-01 ' || {value})"
        # strftime rounds to milliseconds, so it gets whole seconds and the zone, and the fraction is added.
        tail = f"substr({value}, 20)"
        seconds = f"strftime('%s', substr({value}, 1, 19) || ltrim({tail}, '.0123456789'))"
        return f"({seconds} * 1000000 + round(CAST('0' || {tail} AS REAL) * 1000000))"


DIALECTS = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite()}


def find_dialect(name: str) -> Dialect:
    key = str(name).lower()
    dialect = DIALECTS.get("postgresql" if key == "postgres" else key)
    if dialect is None:
        raise ValueError(f"dialect must be 'duckdb', 'postgresql' or 'sqlite', not {name!r}")
    return dialect


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return text
