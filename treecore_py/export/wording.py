"""Words for the values of one column. Nothing is rounded: what is printed is what the model tests."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from treecore_py.data.schema import DAY, SECOND, TIME_KINDS, Column

UNITS = (("day", DAY), ("hour", 3600 * SECOND), ("minute", 60 * SECOND))
# The distance between neighbouring encoded values, for the kinds that have one.
STEPS = {"boolean": 1, "ordered": 1, "date": DAY}
RULE_WORDS = frozenset(["and", "or", "is", "not", "in", "except", "missing", "present", "+", "-"])
CALENDAR_END = 2.0**63  # microseconds


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def label(level: Any) -> str:
    """A name, level or class, quoted where it could be taken for something else in a rule."""
    if not isinstance(level, str):
        return number(level) if isinstance(level, float) else str(level)
    words = level.split(" ")
    plain = level.isprintable() and all(words) and not set(level) & set(",{}()[]'\"<>=*")
    return str(level) if plain and not RULE_WORDS.intersection(words) else repr(str(level))


def value(column: Column, encoded: float) -> str:
    """One encoded value in the user's terms: a number, level, date or duration."""
    if math.isnan(encoded):
        return "missing"
    if column.kind in ("ordered", "category"):
        return label(column.levels[int(encoded)])
    if column.kind == "boolean" and encoded in (0, 1):
        return str(bool(encoded))
    if column.kind not in TIME_KINDS or abs(encoded) >= CALENDAR_END:
        return number(encoded)
    return _duration(encoded) if column.kind == "duration" else _moment(column, encoded)


def values(column: Column, encoded: Iterable[float]) -> str:
    """Several values as a set, such as `{fee, fine}`."""
    return "{" + ", ".join(value(column, item) for item in encoded) + "}"


def snap(column: Column, threshold: float) -> float:
    """The largest value that the column can take at or below `threshold`: it splits rows the same way."""
    if column.kind not in STEPS or math.isinf(threshold):
        return threshold
    below = threshold // STEPS[column.kind] * STEPS[column.kind]
    return min(below, len(column.levels) - 1) if column.kind == "ordered" else below


def _seconds(microseconds: float) -> str:
    """Exact decimal seconds, from the shortest digits that identify the count of microseconds."""
    whole, _, part = np.format_float_positional(microseconds, trim="-").partition(".")
    whole = whole.zfill(7)
    return f"{whole[:-6]}.{whole[-6:]}{part}".rstrip("0").rstrip(".")


def _duration(microseconds: float) -> str:
    rest, parts = abs(microseconds), []
    for unit, size in UNITS:
        count, rest = divmod(rest, size)
        if count:
            parts.append((number(count), unit))
    if rest or not parts:
        parts.append((_seconds(rest), "second"))
    text = " ".join(f"{count} {unit}{'' if count == '1' else 's'}" for count, unit in parts)
    if microseconds >= 0:
        return text
    return f"-{text}" if len(parts) == 1 else f"-({text})"


def _moment(column: Column, microseconds: float) -> str:
    minutes, rest = divmod(microseconds, 60 * SECOND)
    day, clock = str(np.datetime64(int(minutes), "m")).split("T")
    if rest:
        clock += (":0" if rest < 10 * SECOND else ":") + _seconds(rest)
    if column.kind == "time":
        return clock
    return day if clock == "00:00" else f"{day} {clock}"
