"""Python values to JSON and back. What JSON has no type for is an object with one key, its tag."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, MappingView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from treecore_py.data.schema import Column, ColumnList, Schema
from treecore_py.data.values import to_level
from treecore_py.model.checks import check_model, require
from treecore_py.model.model import Model
from treecore_py.model.trees import Lists, Sums, Trees
from treecore_py.storage.arrays import ALIGNMENT, ArrayReader, ArrayWriter, count_items
from treecore_py.storage.parameters import SPLITTERS, NotSaved, splitter_arguments
from treecore_py.storage.registry import CLASSES, stored

for _class in (Column, ColumnList, Schema, Lists, Sums, Trees, Model):
    stored(_class)

_AS_IS = {type(None), bool, int, str}
# For each tag: the class, how to write it and how to read it. A subclass comes before its base.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, float.__repr__, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def to_json(value: Any, arrays: ArrayWriter) -> Any:
    """The JSON form of `value`. Its arrays go to `arrays`, in the order in which they stand in that form."""
    cls = type(value)
    if cls in _AS_IS or (cls is float and math.isfinite(value)):
        return value
    if cls is np.ndarray:
        return _array_to_json(value, arrays)
    if cls is list or cls is tuple:
        items = _items_to_json(value, arrays)
        return items if cls is list else {"tuple": items}
    if CLASSES.get(cls.__name__) is cls:
        return _stored_to_json(value, arrays)
    if SPLITTERS.get(cls.__name__) is cls:
        return {"splitter": [cls.__name__, _fields_to_json(splitter_arguments(value), arrays)]}
    if isinstance(value, np.ndarray):
        return _array_to_json(np.asarray(value), arrays)
    if isinstance(value, np.generic):
        return {"scalar": _array_to_json(np.asarray(value), arrays)}
    if isinstance(value, set | frozenset):
        return {
            "set" if isinstance(value, set) else "frozenset": _items_to_json(sorted(value, key=repr), arrays)
        }
    if isinstance(value, Mapping):
        return {"dict": [_items_to_json(pair, arrays) for pair in value.items()]}
    if (
        isinstance(value, np.random.RandomState)
        and value.get_state(legacy=False)["bit_generator"] == "MT19937"
    ):
        return {"random_state": _items_to_json(value.get_state(), arrays)}
    if cls.__module__.partition(".")[0] not in ("pandas", "polars", "pyarrow"):
        for tag, (scalar, write, _) in _SCALARS.items():
            if isinstance(value, scalar):
                return {tag: write(value)}
    return to_json(_plain(value), arrays)


def from_json(node: Any, arrays: ArrayReader) -> Any:
    """The inverse of `to_json`. Only stored classes are built, and each is checked."""
    if type(node) is list:
        return node if set(map(type, node)) <= _AS_IS else [from_json(item, arrays) for item in node]
    if type(node) is not dict:
        return node
    [(tag, body)] = node.items()
    if tag in _SCALARS:
        return _SCALARS[tag][2](body)
    require(type(body) is list or tag == "scalar", f"the body of {tag!r} is not a list")
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](from_json(body, arrays))
    require(tag in _READERS, f"the tag {tag!r} is unknown")
    return _READERS[tag](body, arrays)


def saved_parameters(estimator: Any) -> dict[str, Any]:
    """The parameters that a file can hold."""
    return {name: value for name, value in _arguments(estimator).items() if _can_be_saved(value)}


def _arguments(value: Any) -> dict[str, Any]:
    """What the constructor of a dataclass or an estimator takes."""
    return {name: getattr(value, name) for name in _argument_names(value.__class__)}


@cache
def _argument_names(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def _can_be_saved(value: Any) -> bool:
    try:
        if type(value) not in _AS_IS:
            to_json(value, ArrayWriter())
    except TypeError:
        return False
    return True


def _items_to_json(items: Any, arrays: ArrayWriter) -> list[Any]:
    return list(items) if set(map(type, items)) <= _AS_IS else [to_json(item, arrays) for item in items]


def _plain(value: Any) -> Any:
    """A value that means the same as a parameter, and needs no other library."""
    if isinstance(value, range | MappingView | list | tuple):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, int):
        return int(value)
    if hasattr(value, "__array__"):
        by_name = getattr(value, "ndim", 0) == 1 and hasattr(value, "keys") and value.keys().dtype.kind == "O"
        return dict(value.items()) if by_name else np.asarray(value)
    if type(value).__module__.startswith("pandas") and not np.iterable(value):
        return to_level(value)
    raise TypeError(f"a {type(value).__name__} cannot be saved in a model file")


def _array_to_json(array: np.ndarray, arrays: ArrayWriter) -> Any:
    dtype, shape = array.dtype, list(array.shape)
    if dtype.names is not None:
        fields = [[name, dtype.fields[name][1], _array_to_json(array[name], arrays)] for name in dtype.names]  # type: ignore[index]
        return {"records": [shape, dtype.itemsize, fields]}
    if dtype.kind in "OT":
        return {"objects": [shape, _items_to_json(array.ravel().tolist(), arrays)]}
    return {"array": arrays.write(array)}


def _stored_to_json(value: Any, arrays: ArrayWriter) -> Any:
    name, arguments = type(value).__name__, _arguments(value)
    if dataclasses.is_dataclass(value):
        return {"dataclass": [name, _fields_to_json(arguments, arrays)]}
    held = {key: a if _can_be_saved(a) else NotSaved(type(a).__name__) for key, a in arguments.items()}
    parameters = _fields_to_json(held, arrays)
    fitted = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
    return {"estimator": [name, parameters, _fields_to_json(fitted, arrays)]}


def _fields_to_json(fields: dict[str, Any], arrays: ArrayWriter) -> dict[str, Any]:
    written = {}
    for name, value in fields.items():
        try:
            written[name] = value if type(value) in _AS_IS else to_json(value, arrays)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
    return written


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _read_objects(body: Any, arrays: ArrayReader) -> np.ndarray:
    shape, items = body
    require(
        type(items) is list and count_items(shape) == len(items),
        "an array declares a size that it does not have",
    )
    return np.fromiter(from_json(items, arrays), object, len(items)).reshape(shape)


def _read_columns(body: Any, arrays: ArrayReader) -> tuple[Any, ...]:
    return tuple([Column(item) if type(item) is str else from_json(item, arrays) for item in body])


def _read_records(body: Any, arrays: ArrayReader) -> np.ndarray:
    shape, itemsize, fields = body
    names, offsets, nodes = zip(*fields, strict=True)
    parts = from_json(list(nodes), arrays)
    require(all(list(part.shape[: len(shape)]) == shape for part in parts), "a field has the wrong shape")
    formats = [np.dtype((part.dtype, part.shape[len(shape) :])) for part in parts]
    require(itemsize <= sum(f.itemsize + 2 * ALIGNMENT for f in formats), "a record declares a huge size")
    records = np.zeros(shape, {"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize})
    for name, part in zip(names, parts, strict=True):
        records[name] = part
    return records


def _read_random_state(body: Any, arrays: ArrayReader) -> np.random.RandomState:
    state = tuple(from_json(body, arrays))
    # NumPy takes the position on trust, and would read outside its 624 words.
    require(state[0] == "MT19937" and 0 <= state[2] <= 624, "a random state is out of range")
    random_state = np.random.RandomState(0)
    random_state.set_state(state)
    return random_state


def _read_dataclass(body: Any, arrays: ArrayReader) -> Any:
    name, fields = body
    require(dataclasses.is_dataclass(CLASSES.get(name)), f"the class {name!r} is unknown")
    return _checked(CLASSES[name](**_read_fields(fields, arrays)))


def _read_estimator(body: Any, arrays: ArrayReader) -> Any:
    name, parameters, fitted = body
    require(hasattr(CLASSES.get(name), "get_params"), f"the estimator {name!r} is unknown")
    require(all(map(_is_fitted_name, fitted)), "a fitted attribute has an impossible name")
    estimator = CLASSES[name](**_read_fields(parameters, arrays))
    state = _read_fields(fitted, arrays)
    require("model_" not in state or isinstance(state["model_"], Model), "the model is missing")
    vars(estimator).update(state)
    return _checked(estimator)


def _read_fields(fields: dict[str, Any], arrays: ArrayReader) -> dict[str, Any]:
    return {name: from_json(node, arrays) for name, node in fields.items()}


def _checked(value: Any) -> Any:
    if isinstance(value, Model):
        check_model(value)
    elif _checks_itself(value.__class__):
        value.check()
    return value


@cache
def _checks_itself(cls: Any) -> bool:
    """A `check` that takes arguments is called by the owner, which has them."""
    return hasattr(cls, "check") and len(inspect.signature(cls.check).parameters) == 1


_READERS: dict[str, Callable[[Any, ArrayReader], Any]] = {
    "array": lambda body, arrays: arrays.read(*body),
    "scalar": lambda body, arrays: from_json(body, arrays).reshape(())[()],
    "dict": lambda body, arrays: dict(from_json(body, arrays)),
    "columns": _read_columns,
    "objects": _read_objects,
    "records": _read_records,
    "random_state": _read_random_state,
    "splitter": lambda body, arrays: SPLITTERS[body[0]](**_read_fields(body[1], arrays)),
    "dataclass": _read_dataclass,
    "estimator": _read_estimator,
}
