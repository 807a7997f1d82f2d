"""Feed `loads` mutated model files, and use whatever loads. Run as `python tests/fuzz_load.py --help`.

Checksums and sizes are repaired, so that the checks behind them are reached. A file may load or raise
ValueError; anything else ends the run, and leaves the file at fault on disk.
"""

import argparse
import dataclasses
import faulthandler
import json
import random
import resource
import signal
import tempfile
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from saved_models import fitted_models

from treecore_py.storage import dumps, loads
from treecore_py.storage.files import MAGIC, PREFIX, VERSION

NUMBERS = [-(2**31), -2, -1, 0, 1, 2, 3, 4, 5, 15, 16, 255, 256, 2**15 - 1, 2**24, 2**31 - 1, 2**62]
FLOATS = [np.nan, np.inf, -np.inf, 0.5, -0.0, 1e308]
WORDS = ["identity", "exp", "sorted", "logit", "softmax", "shares", "at_least", "Model", "Trees", "Sums"]
WORDS += ["number", "ordered", "category", "date", "u1", "i4", "i8", "f4", "f8", "b1", "U9", "O", "M8[s]", ""]
ODDITIES = [
    None,
    True,
    [],
    {},
    {"tuple": []},
    {"float": "nan"},
    {"same": [0]},
    {"dataclass": ["Sums", {}]},
    {"array": ["f8", [2**40, 0], "f8"]},
    0.5,
    10**30,
]
USES = [
    lambda model, few, many: model.predict(few),
    lambda model, few, many: model.predict(many),
    lambda model, few, many: model.predict(few).quantile([0.1, 0.9]),
    lambda model, few, many: model.apply(few),
    lambda model, few, many: model.shap_values(few),
    lambda model, few, many: model.feature_importances_,
    lambda model, few, many: model.pruned(2).predict(few),
    lambda model, few, many: model.partial_fit(many, np.resize(model.classes_, len(many))).predict(few),
]


def split(data):
    """The header and the arrays of a file."""
    end = PREFIX.size + PREFIX.unpack(data[: PREFIX.size])[3]
    return data[PREFIX.size : end], data[end:]


def seal(header, arrays):
    """A file with a sound prefix."""
    return (
        PREFIX.pack(MAGIC, VERSION, zlib.crc32(header + arrays), len(header), len(arrays)) + header + arrays
    )


class Mutator:
    """Makes damaged copies of one estimator's file."""

    def __init__(self, estimator):
        self.estimator = estimator
        self.header, self.arrays = split(dumps(estimator))
        self.tree = json.loads(self.header)
        self.slots = list(_json_slots(self.tree))
        self.fields = list(_fields(estimator))
        self.array_fields = [(o, name) for o, name in self.fields if np.size(_array(getattr(o, name))) > 0]

    def mutate(self, rng):
        ways = [self._header_bytes, self._array_bytes, self._json, self._array, self._swap]
        return rng.choices(ways, [1, 4, 5, 8, 2])[0](rng)

    def _header_bytes(self, rng):
        return seal(_scramble(self.header, rng), self.arrays)

    def _array_bytes(self, rng):
        return seal(self.header, _scramble(self.arrays, rng))

    def _json(self, rng):
        (owner, key), (other, other_key) = rng.choices(self.slots, k=2)
        old = owner[key]
        alike = WORDS if isinstance(old, str) else [old - 1, old + 1] if isinstance(old, int) else NUMBERS
        copied = json.loads(json.dumps(other[other_key]))
        owner[key] = rng.choice(rng.choice([alike, alike, NUMBERS, ODDITIES, [copied]]))
        header = json.dumps(self.tree).encode()
        owner[key] = old
        return seal(header, self.arrays)

    def _array(self, rng):
        owner, name = rng.choice(self.array_fields)
        array = getattr(owner, name).copy()
        if rng.random() < 0.15:
            reshaped = [array[:-1], array[:0], array[..., :-1], array[::-1], array.T, np.repeat(array, 2, -1)]
            return self._with(owner, name, rng.choice(reshaped))
        for _ in range(rng.choice([1, 1, 3])):
            at = rng.randrange(array.size)
            near = [rng.choice(array.flat), array.flat[at] + 1, array.flat[at] - 1]
            array.flat[at] = np.array(rng.choice(rng.choice([NUMBERS, FLOATS, near]))).astype(array.dtype)
        return self._with(owner, name, array)

    def _swap(self, rng):
        (owner, name), other = rng.choices(self.fields, k=2)
        value = getattr(*other)
        holds_owner = any(inner is owner for inner, _ in _fields(value))
        return self._with(owner, name, None if holds_owner else value)

    def _with(self, owner, name, value):
        old = vars(owner)[name]
        vars(owner)[name] = value
        data = dumps(self.estimator)
        vars(owner)[name] = old
        return data


def _array(value):
    return value if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" else ()


def _json_slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _json_slots(node[key])


def _fields(value):
    if isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _fields(item)
    elif dataclasses.is_dataclass(value) or hasattr(value, "get_params"):
        plain = dataclasses.is_dataclass(value)
        for name in (
            [f.name for f in dataclasses.fields(value)] if plain else [n for n in vars(value) if n[-1] == "_"]
        ):
            yield value, name
            yield from _fields(getattr(value, name))


def _scramble(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data))
        data[at] = rng.choice([0, 1, 255, rng.randrange(256), data[at] ^ 1 << rng.randrange(8)])
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


def use(estimator, X):
    """Reaches the kernels, with few rows and with many. A damaged model may raise, but not exhaust memory."""
    for call in USES:
        try:
            call(estimator, *X)
        except MemoryError:
            raise
        except Exception:
            continue


def fuzz(count, seed, current, seconds):
    """Counts the files that loaded and that were refused. `current` is an open file for the one in hand."""
    rng, outcomes = random.Random(seed), Counter()
    cases = [(Mutator(estimator), (X[:2], X[:64])) for estimator, X in fitted_models().values()]
    for _ in range(count):
        mutator, X = rng.choice(cases)
        data = mutator.mutate(rng)
        current.seek(0)
        current.truncate(current.write(data))
        signal.setitimer(signal.ITIMER_PROF, seconds)  # ends the process, even inside a kernel
        loaded = None
        with suppress(ValueError):
            loaded = loads(data)
        outcomes["refused" if loaded is None else "loaded"] += 1
        if loaded is not None:
            use(loaded, X)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="files to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=int, default=10, help="CPU time allowed for each file")
    parser.add_argument(
        "--gigabytes", type=int, default=2, help="cap on memory; 0 for none, as sanitizers need"
    )
    options = parser.parse_args()
    if options.gigabytes:
        resource.setrlimit(resource.RLIMIT_DATA, (options.gigabytes << 30,) * 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("ignore")
    with tempfile.NamedTemporaryFile(buffering=0, suffix=".treecore", delete=False) as current:
        print("The file in hand is", current.name, flush=True)
        print(json.dumps(fuzz(options.count, options.seed, current, options.seconds)))
    Path(current.name).unlink()


if __name__ == "__main__":
    main()
