"""Python values to JSON and back. What JSON has no type for is an object with one key, its tag."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, MappingView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from treecore.storage import as_integers
from treecore_py.data.schema import Column, ColumnList, Schema
from treecore_py.data.values import to_level
from treecore_py.model.checks import check_model, require
from treecore_py.model.model import Model
from treecore_py.model.trees import Lists, Sums, Trees
from treecore_py.storage.arrays import ALIGNMENT, ArrayReader, ArrayWriter, count_items
from treecore_py.storage.parameters import NotSaved, is_splitter, make_splitter, splitter_arguments
from treecore_py.storage.registry import CLASSES, is_fitted_name, stored

for _class in (Column, ColumnList, Schema, Lists, Sums, Trees, Model):
    stored(_class)

LONG_TUPLE = 64  # from here on, integers are written as an array
SHARED = (Model, Schema)  # one that occurs again is written as a reference
MOST_REFERENCES = 4  # in a file: each could double the work of whatever walks the loaded value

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
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def encode(value: Any) -> tuple[bytes, list[Any]]:
    """The header for `value`, and the chunks of its arrays in the order in which the header has them."""
    writer = _Writer()
    return _ENCODER.encode(writer.value(value)).encode(), writer.arrays.chunks


def decode(header: str, arrays: memoryview) -> Any:
    """The inverse of `encode`. Only stored classes are built, and each is checked."""
    reader = _Reader(arrays)
    value = json.JSONDecoder(object_hook=reader.object).decode(header)
    if reader.untagged:
        raise ValueError(f"the tag {next(iter(reader.untagged[0]), None)!r} is unknown")
    require(reader.arrays.taken >= len(arrays), "some bytes belong to no array")
    return value


def unsaved_attributes(estimator: Any) -> dict[str, Any]:
    """The attributes that a file leaves out: those that a user added, and parameters that it cannot hold."""
    parameters = _argument_names(estimator.__class__)
    return {
        name: value
        for name, value in vars(estimator).items()
        if not (type(value) in _AS_IS or _can_be_saved(value) if name in parameters else is_fitted_name(name))
    }


@cache
def _argument_names(cls: type) -> dict[str, None]:
    """What the constructor of a dataclass or an estimator takes."""
    return dict.fromkeys(inspect.signature(cls).parameters)


def _can_be_saved(value: Any) -> bool:
    try:
        if type(value) is not float:
            _Writer().value(value)
    except TypeError:
        return False
    return True


class _Writer:
    """Each method returns the JSON form of its argument."""

    def __init__(self) -> None:
        self.arrays = ArrayWriter()
        self.shared: dict[int, int] = {}  # by `id`, the number that a reference gives
        self.n_shared = self.n_references = 0

    def value(self, value: Any) -> Any:
        cls = type(value)
        if cls is np.ndarray:
            return self.array(value)
        if cls in _AS_IS or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return self.items(value)
        if cls is tuple:
            return self.tuple(value)
        if CLASSES.get(cls.__name__) is cls:
            return self.dataclass(value) if hasattr(cls, "__dataclass_fields__") else self.estimator(value)
        if cls is dict or isinstance(value, Mapping):
            return {"dict": list(map(self.items, value.items()))}
        return self.rare(value)

    def rare(self, value: Any) -> Any:
        cls = type(value)
        if is_splitter(value):
            return {"splitter": [cls.__name__, self.fields(splitter_arguments(value))]}
        if isinstance(value, np.ndarray):
            return self.array(np.asarray(value))
        if isinstance(value, np.generic):
            return {"scalar": self.array(np.asarray(value))}
        if isinstance(value, set | frozenset):
            return {"set" if isinstance(value, set) else "frozenset": self.items(sorted(value, key=repr))}
        if (
            isinstance(value, np.random.RandomState)
            and value.get_state(legacy=False)["bit_generator"] == "MT19937"
        ):
            return {"random_state": self.items(value.get_state())}
        if cls.__module__.partition(".")[0] not in ("pandas", "polars", "pyarrow"):
            for tag, (scalar, write, _) in _SCALARS.items():
                if isinstance(value, scalar):
                    return {tag: write(value)}
        return self.value(_plain(value))

    def items(self, items: Any) -> Any:
        return items if _AS_IS.issuperset(map(type, items)) else list(map(self.value, items))

    def tuple(self, items: Any) -> Any:
        if len(items) >= LONG_TUPLE and (numbers := as_integers(items)) is not None:
            return {"integers": self.array(numbers)}
        return {"tuple": self.items(items)}

    def array(self, array: np.ndarray) -> Any:
        dtype: Any = array.dtype
        if dtype.names is not None:
            fields = [[name, dtype.fields[name][1], self.array(array[name])] for name in dtype.names]
            return {"records": [array.shape, dtype.itemsize, fields]}
        if dtype.kind in "OT":
            return {"objects": [array.shape, self.items(array.ravel().tolist())]}
        return {"array": self.arrays.write(array)}

    def dataclass(self, value: Any) -> Any:
        cls = value.__class__
        if id(value) in self.shared and self.n_references < MOST_REFERENCES:
            self.n_references += 1
            return {"same": [self.shared[id(value)]]}
        empty = cls in (Lists, Sums) and getattr(value.start, "shape", None) == (1,)
        fields = {} if empty else self.fields({name: getattr(value, name) for name in _argument_names(cls)})
        if cls in SHARED:
            self.shared[id(value)] = self.n_shared
            self.n_shared += 1
        return {"dataclass": [cls.__name__, fields]}

    def estimator(self, estimator: Any) -> Any:
        names = _argument_names(estimator.__class__)
        parameters = {name: getattr(estimator, name) for name in names}
        for name, value in parameters.items():
            if type(value) not in _AS_IS:
                parameters[name] = self.value(
                    value if _can_be_saved(value) else NotSaved(type(value).__name__)
                )
        fitted = {
            name: value
            for name, value in vars(estimator).items()
            if name not in names and is_fitted_name(name)
        }
        return {"estimator": [type(estimator).__name__, parameters, self.fields(fitted)]}

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Changes `fields` in place."""
        for name, value in fields.items():
            try:
                if type(value) not in _AS_IS:
                    fields[name] = self.value(value)
            except TypeError as error:
                raise TypeError(f"{name}: {error}") from None
        return fields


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


class _Reader:
    """The JSON parser hands `object` each object as it ends, so the values in a body are already built."""

    def __init__(self, arrays: memoryview) -> None:
        self.arrays = ArrayReader(arrays)
        self.untagged: list[dict[str, Any]] = []  # each must turn out to be the fields of a class
        self.shared: list[Any] = []
        self.n_references = 0

    def object(self, node: dict[str, Any]) -> Any:
        if len(node) == 1:
            [tag] = node
            body = node[tag]
            if tag in _LISTS:
                if type(body) is not list:
                    raise ValueError(f"the body of {tag!r} is not a list")
                return _LISTS[tag](self, body)
            if tag in _SCALARS:
                require(type(body) in (str, list), f"the body of {tag!r} is not text or a list")
                return _SCALARS[tag][2](body)
            if tag == "scalar":
                return body.reshape(())[()]
            if tag == "integers":
                require(body.ndim == 1 and body.dtype == np.int64, "integers are not a vector of them")
                return tuple(body.tolist())
        self.untagged.append(node)
        return node

    def fields(self, node: Any) -> dict[str, Any]:
        if not self.untagged or self.untagged[-1] is not node:
            raise ValueError("a class lacks its fields, or one of them has an unknown tag")
        return self.untagged.pop()

    def dataclass(self, body: list[Any]) -> Any:
        name, fields = body
        value = _dataclass_named(name)(**self.fields(fields))
        if type(value) in SHARED:
            self.shared.append(value)
        return _checked(value)

    def same(self, body: list[Any]) -> Any:
        [number] = body
        self.n_references += 1
        require(self.n_references <= MOST_REFERENCES, "there are too many references")
        require(type(number) is int and 0 <= number < len(self.shared), "a reference is out of range")
        return self.shared[number]

    def estimator(self, body: list[Any]) -> Any:
        name, parameters, fitted = body
        require(hasattr(CLASSES.get(name), "get_params"), f"the estimator {name!r} is unknown")
        require(all(map(is_fitted_name, self.fields(fitted))), "a fitted attribute has an impossible name")
        require("model_" not in fitted or isinstance(fitted["model_"], Model), "the model is missing")
        estimator = CLASSES[name](**self.fields(parameters))
        vars(estimator).update(fitted)
        return _checked(estimator)


def _dataclass_named(name: str) -> type:
    if not hasattr(CLASSES.get(name), "__dataclass_fields__"):
        raise ValueError(f"the class {name!r} is unknown")
    return CLASSES[name]


def _read_objects(shape: list[int], items: list[Any]) -> np.ndarray:
    sound = type(items) is list and count_items(shape) == len(items)
    require(sound, "an array declares a size that it does not have")
    return np.fromiter(items, object, len(items)).reshape(shape)


def _read_records(shape: list[int], itemsize: int, fields: list[Any]) -> np.ndarray:
    require(type(fields) is list and set(map(type, fields)) == {list}, "a record lacks its fields")
    names, offsets, parts = zip(*fields, strict=True)
    require(all(list(part.shape[: len(shape)]) == shape for part in parts), "a field has the wrong shape")
    formats = [np.dtype((part.dtype, part.shape[len(shape) :])) for part in parts]
    require(itemsize <= sum(f.itemsize + 2 * ALIGNMENT for f in formats), "a record declares a huge size")
    records = np.zeros(shape, {"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize})
    for name, part in zip(names, parts, strict=True):
        records[name] = part
    return records


def _read_random_state(state: list[Any]) -> np.random.RandomState:
    # NumPy takes the position on trust, and would read outside its 624 words.
    require(state[0] == "MT19937" and 0 <= state[2] <= 624, "a random state is out of range")
    random_state = np.random.RandomState(0)
    random_state.set_state(tuple(state))
    return random_state


def _checked(value: Any) -> Any:
    if type(value) is Model:
        check_model(value)
    elif _checks_itself(value.__class__):
        value.check()
    return value


@cache
def _checks_itself(cls: Any) -> bool:
    """A `check` that takes arguments is called by the owner, which has them."""
    return hasattr(cls, "check") and len(inspect.signature(cls.check).parameters) == 1


# The tags whose body is a list. No stored class may have a tag's name as its only field.
_LISTS: dict[str, Callable[[_Reader, list[Any]], Any]] = {
    "array": lambda reader, body: reader.arrays.read(*body),
    "dataclass": _Reader.dataclass,
    "estimator": _Reader.estimator,
    "same": _Reader.same,
    "tuple": lambda _, items: tuple(items),
    "set": lambda _, items: set(items),
    "frozenset": lambda _, items: frozenset(items),
    "dict": lambda _, pairs: {key: value for key, value in pairs},
    "columns": lambda _, items: tuple(Column(item) if type(item) is str else item for item in items),
    "objects": lambda _, body: _read_objects(*body),
    "records": lambda _, body: _read_records(*body),
    "random_state": lambda _, state: _read_random_state(state),
    "splitter": lambda reader, body: make_splitter(body[0], reader.fields(body[1])),
}
