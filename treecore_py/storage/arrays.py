"""Arrays as raw little-endian bytes, in the narrowest type that loses nothing."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from treecore_py.model.checks import require

ALIGNMENT = 8
PROBE = 256
LEAST_NARROWED = 8192  # bytes: in a smaller array, there is too little to gain
_RAW = re.compile(r"b1|[iu][1248]|f[248]|[US][1-9]\d{0,8}|[mM]8(\[[A-Za-z]{1,2}\])?", re.ASCII)
_NARROW = [np.dtype(name) for name in ("u1", "i1", "<u2", "<i2", "<i4", "<f4")]


class ArrayWriter:
    """Collects the `chunks` that follow a file's header."""

    def __init__(self) -> None:
        self.chunks: list[Any] = []

    def write(self, array: np.ndarray) -> list[Any]:
        """Append an array, and return its description for the header."""
        name = array.dtype.str[1:]
        if not _RAW.fullmatch(name):
            raise TypeError(f"an array of {array.dtype} cannot be saved")
        flat = np.ascontiguousarray(array, f"<{name}")
        if flat.nbytes < LEAST_NARROWED:
            self.chunks.append(flat.tobytes() + bytes(-flat.nbytes % ALIGNMENT))
            return [name, list(array.shape), name]
        flat = _narrowed(flat.reshape(-1))
        self.chunks += [flat.view(np.uint8), bytes(-flat.nbytes % ALIGNMENT)]
        return [name, list(array.shape), flat.dtype.str[1:]]


class ArrayReader:
    """Hands out arrays in the order they were written. Each takes its own bytes, which bounds the memory."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def read(self, name: str, shape: list[int], written_as: str) -> np.ndarray:
        dtype, written = _read_types(name, written_as)
        size = count_items(shape) * written.itemsize
        require(size <= len(self.rest), "an array declares a size beyond the end of the file")
        flat = np.frombuffer(self.rest[:size], written)
        self.rest = self.rest[size + -size % ALIGNMENT :]
        if dtype.kind in "bU":
            units, most = ("u1", 1) if dtype.kind == "b" else ("<u4", 0x10FFFF)
            require(flat.view(units).max(initial=0) <= most, f"an array of {name} holds an impossible value")
        if dtype is written:
            return flat.reshape(shape).copy()
        with np.errstate(invalid="ignore"):
            return flat.reshape(shape).astype(dtype)


@lru_cache
def _read_types(name: str, written_as: str) -> tuple[np.dtype, np.dtype]:
    require(_RAW.fullmatch(name) and _RAW.fullmatch(written_as), "an array has an unknown type")
    dtype, written = np.dtype(name), np.dtype(f"<{written_as}")
    widened = dtype.kind in "iuf" and written in _NARROW and written.itemsize < dtype.itemsize
    require(name == written_as or widened, f"{name} cannot be written as {written_as}")
    return dtype, dtype if dtype == written else written


def count_items(shape: Any) -> int:
    """The number of items in an array of a shape that a file declares."""
    sound = type(shape) is list and len(shape) <= 32 and all(type(n) is int and 0 <= n < 2**48 for n in shape)
    require(sound, "an array declares an impossible size")
    # An empty array takes no bytes, yet a loop over its other dimensions takes time.
    require(all(shape) or math.prod(filter(None, shape)) <= 2**24, "an empty array declares a huge size")
    return math.prod(shape)


def _narrowed(flat: np.ndarray) -> np.ndarray:
    if flat.dtype.kind not in "iuf" or flat.dtype.itemsize == 1:
        return flat
    candidates = [dtype for dtype in _NARROW if dtype.itemsize < flat.dtype.itemsize]
    if flat.dtype.kind != "f":
        low, high = int(flat.min()), int(flat.max())
        fitting = (
            d for d in candidates if d.kind != "f" and np.iinfo(d).min <= low and high <= np.iinfo(d).max
        )
        return flat.astype(next(fitting, flat.dtype), copy=False)
    probe = np.append(flat[:: len(flat) // PROBE + 1], flat[0])
    with np.errstate(all="ignore"):
        for dtype in candidates:
            if _same_bits(probe, probe.astype(dtype)) and _same_bits(flat, narrow := flat.astype(dtype)):
                return narrow
    return flat


def _same_bits(wide: np.ndarray, narrow: np.ndarray) -> bool:
    bits, step = f"u{wide.itemsize}", 1 << 15
    return all(
        np.array_equal(wide[at : at + step].view(bits), narrow[at : at + step].astype(wide.dtype).view(bits))
        for at in range(0, len(wide), step)
    )
