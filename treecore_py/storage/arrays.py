"""Arrays as raw little-endian bytes, in the narrowest type that loses nothing."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from treecore.storage import survey
from treecore_py.model.checks import require

ALIGNMENT = 8
LEAST_NARROWED = 8192  # bytes: in a smaller array, there is too little to gain
_RAW = re.compile(r"b1|[iu][1248]|f[248]|[US][1-9]\d{0,8}|[mM]8(\[[A-Za-z]{1,2}\])?", re.ASCII)
_WHOLE = [
    (np.dtype(name), np.iinfo(name).min, np.iinfo(name).max) for name in ("u1", "i1", "<u2", "<i2", "<i4")
]
_SINGLE = np.dtype("<f4")
_NARROW = [*(dtype for dtype, _, _ in _WHOLE), _SINGLE]


class ArrayWriter:
    """Collects the `chunks` that follow a file's header."""

    def __init__(self) -> None:
        self.chunks: list[Any] = []

    def write(self, array: np.ndarray) -> list[Any]:
        """Append an array, and return its description for the header."""
        name, little_endian = _write_type(array.dtype)
        array = array.astype(little_endian, copy=False)
        if array.nbytes < LEAST_NARROWED:
            self.chunks.append(array.tobytes() + bytes(-array.nbytes % ALIGNMENT))
            return [name, array.shape, name]
        flat = _narrowed(array.ravel())
        self.chunks += [flat.view(np.uint8), bytes(-flat.nbytes % ALIGNMENT)]
        return [name, array.shape, _write_type(flat.dtype)[0]]


class ArrayReader:
    """Hands out arrays in the order they were written. Each takes its own bytes, which bounds the memory."""

    def __init__(self, data: memoryview) -> None:
        self.data, self.taken = data, 0

    def read(self, name: str, shape: list[int], written_as: str) -> np.ndarray:
        dtype, written = _read_types(name, written_as)
        first, size = self.taken, count_items(shape) * written.itemsize
        if first + size > len(self.data):
            raise ValueError("an array declares a size beyond the end of the file")
        self.taken += size + -size % ALIGNMENT
        array = np.ndarray(shape, written, self.data, first)
        if dtype.kind in "bU":
            units, most = ("u1", 1) if dtype.kind == "b" else ("<u4", 0x10FFFF)
            flat = np.frombuffer(self.data[first : first + size], units)
            require(not size or flat[flat.argmax()] <= most, f"an array of {name} holds an impossible value")
        if dtype is written or written.kind != "f":
            return array.astype(dtype)
        with np.errstate(invalid="ignore"):
            return array.astype(dtype)


@lru_cache
def _write_type(dtype: np.dtype) -> tuple[str, np.dtype]:
    name = dtype.str[1:]
    if not _RAW.fullmatch(name):
        raise TypeError(f"an array of {dtype} cannot be saved")
    return name, np.dtype(f"<{name}")


@lru_cache
def _read_types(name: str, written_as: str) -> tuple[np.dtype, np.dtype]:
    require(_RAW.fullmatch(name) and _RAW.fullmatch(written_as), "an array has an unknown type")
    dtype, written = np.dtype(name), np.dtype(f"<{written_as}")
    widened = dtype.kind in "iuf" and written in _NARROW and written.itemsize < dtype.itemsize
    require(name == written_as or widened, f"{name} cannot be written as {written_as}")
    return dtype, dtype if dtype == written else written


def count_items(shape: Any) -> int:
    """The number of items in an array of a shape that a file declares."""
    if type(shape) is list and len(shape) == 1 and type(shape[0]) is int and shape[0] >= 0:
        return shape[0]
    sound = type(shape) is list and len(shape) <= 32 and all(type(n) is int and 0 <= n < 2**48 for n in shape)
    require(sound, "an array declares an impossible size")
    # An empty array takes no bytes, yet a loop over its other dimensions takes time.
    require(all(shape) or math.prod(filter(None, shape)) <= 2**24, "an empty array declares a huge size")
    return math.prod(shape)


def _narrowed(flat: np.ndarray) -> np.ndarray:
    span, single = None, False
    if flat.dtype == np.float64:
        span, single = survey(flat)
    elif flat.dtype.kind in "iu" and flat.itemsize > 1:
        span = int(flat.min()), int(flat.max())
    for dtype, least, most in _WHOLE:
        if span and least <= span[0] and span[1] <= most and dtype.itemsize < flat.itemsize:
            return flat.astype(dtype)
    return flat.astype(_SINGLE) if single else flat
