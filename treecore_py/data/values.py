"""Single Python values: what they mean as levels and as numbers."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from treecore_py.data.schema import Kind

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
# A subclass comes before its base.
KINDS: dict[type, Kind] = {
    bool: "boolean",
    int: "number",
    float: "number",
    datetime: "datetime",
    date: "date",
    time: "time",
    timedelta: "duration",
}


def to_level(value: Any) -> Any:
    """The one plain Python value that stands for all forms of `value`, or None for a gap."""
    if isinstance(value, str):
        return str.strip(value) or None
    if type(value) is int:
        return value
    if isinstance(value, float):
        return _whole_if_exact(value) if value == value else None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, complex):
        raise ValueError(f"Complex data not supported: {value!r}")
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        raise TypeError(f"a cell's argument must be a string, a number or a date, not {type(value).__name__}")
    if type(value).__name__ in ("NAType", "NaTType") or value != value:
        return None
    if isinstance(value, Real | Decimal):
        return _whole_if_exact(value)
    if isinstance(value, datetime):
        return EPOCH + _since_epoch(value) // MICROSECOND * MICROSECOND
    if isinstance(value, timedelta):
        return value // MICROSECOND * MICROSECOND
    if isinstance(value, time):
        return value.replace(tzinfo=None)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip() or None
    return value if type(value) is date else str(value)


def kind_of(level: Any) -> Kind:
    """The kind of column that a value from `to_level` belongs in."""
    return KINDS.get(type(level), "category")


def sort_key(level: Any) -> tuple[str, Any]:
    """Orders levels of mixed types: by kind, then by value."""
    return kind_of(level), level


def to_number(level: Any) -> float:
    """The encoding of a value from `to_level` that is not text."""
    if level is None:
        return np.nan
    if isinstance(level, time):
        level = datetime.combine(EPOCH, level)
    elif type(level) is date:
        level = datetime.combine(level, time())
    if isinstance(level, datetime):
        level = level - EPOCH
    return float(level // MICROSECOND if isinstance(level, timedelta) else level)


def from_number(kind: str, number: float) -> Any:
    """The value that `number` encodes in a column without levels. Dates stop at the ends of the calendar."""
    if kind == "number":
        return number
    if kind == "boolean":
        return number > 0.5
    if kind == "duration":
        return _clipped(number, timedelta.min, timedelta.max)
    if kind == "time":
        return (EPOCH + _clipped(number, timedelta(0), timedelta(days=1) - MICROSECOND)).time()
    moment = EPOCH + _clipped(number, datetime.min - EPOCH, datetime.max - EPOCH)
    return moment.date() if kind == "date" else moment


def _whole_if_exact(number: Any) -> int | float:
    return int(number) if float(number).is_integer() and number == int(number) else float(number)


def _clipped(microseconds: float, least: timedelta, most: timedelta) -> timedelta:
    return int(min(max(microseconds, least // MICROSECOND), most // MICROSECOND) // 1) * MICROSECOND


def _since_epoch(moment: datetime) -> timedelta:
    return moment - (EPOCH if moment.utcoffset() is None else EPOCH.replace(tzinfo=UTC))
