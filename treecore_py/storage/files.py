"""The file around a saved value: prefix, header, arrays and checksum."""

import io
import os
import secrets
import shutil
import struct
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

from treecore_py.model.checks import require
from treecore_py.storage.arrays import ALIGNMENT
from treecore_py.storage.codec import decode, encode
from treecore_py.storage.registry import CLASSES

MAGIC = b"TREECORE"
VERSION = 2
PREFIX = struct.Struct("<8sIIQQ")  # magic, version, CRC-32 of the rest, bytes of header, bytes of arrays

Place = str | os.PathLike[str] | BinaryIO  # a path, or a file that is open in binary mode


def dumps(estimator: Any) -> bytes:
    """The bytes of a model file."""
    return b"".join(_chunks(estimator))


def loads(data: bytes) -> Any:
    """As `load`, for the bytes of a model file."""
    view = memoryview(data)
    checksum, header_size = _read_prefix(view[: PREFIX.size], len(view))
    body = view[PREFIX.size :]
    try:
        require(crc32(body) == checksum, "the checksum does not match")
        estimator = decode(str(body[:header_size], "utf-8"), body[header_size:])
        require(type(estimator) in CLASSES.values(), "it holds no model")
    except MemoryError:
        raise
    except Exception as error:  # a header of the wrong form can fail in any constructor, with any exception
        raise ValueError(f"the model file is damaged: {error}") from error
    return estimator


def save(estimator: Any, path: Place) -> None:
    """Write a model file. A file that is already there stays whole until the new one is complete."""
    chunks = _chunks(estimator)
    if hasattr(path, "write"):
        _binary(path).write(b"".join(chunks))
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}, which is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {os.fspath(path)!r}: its folder does not exist")
    draft = target.with_name(f".treecore-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: Place) -> Any:
    """Read a model that `save` wrote, from a path or an open binary file.

    No code from the file is run, and any damage raises ValueError.

    >>> import pathlib, tempfile
    >>> import treecore_py as tc
    >>> model = tc.ForestRegressor(n_estimators=3).fit([[0], [1], [2]], [5, 5, 5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(pathlib.Path(folder, "flat.treecore"))
    ...     tc.load(pathlib.Path(folder, "flat.treecore")).predict([[1]])
    array([5.])
    """
    if hasattr(path, "read"):
        return loads(_binary(path).read())
    with open(path, "rb", buffering=0) as file:
        _read_prefix(file.read(PREFIX.size), os.fstat(file.fileno()).st_size)
        file.seek(0)
        return loads(file.read())


def _binary(file: Any) -> Any:
    if isinstance(file, io.TextIOBase):
        raise TypeError('a model file is not text: open it in binary mode, "rb" or "wb"')
    return file


def _chunks(estimator: Any) -> list[Any]:
    cls = type(estimator)
    if cls not in CLASSES.values():
        raise TypeError(f"a {cls.__name__} cannot be saved: model files hold only treecore's own classes")
    header, chunks = encode(estimator)
    header += b" " * (-len(header) % ALIGNMENT)
    checksum = crc32(header)
    for chunk in chunks:
        checksum = crc32(chunk, checksum)
    prefix = PREFIX.pack(MAGIC, VERSION, checksum, len(header), sum(map(len, chunks)))
    return [prefix, header, *chunks]


def _read_prefix(prefix: bytes | memoryview, file_size: int) -> tuple[int, int]:
    """The checksum and the size of the header."""
    require(MAGIC.startswith(prefix[: len(MAGIC)]), "this is not a treecore model file")
    if len(prefix) < PREFIX.size:
        raise ValueError(f"the model file is truncated: it has only {file_size} bytes")
    _, version, checksum, header_size, arrays_size = PREFIX.unpack(prefix)
    if version > VERSION:
        raise ValueError(f"the model file has the newer format version {version}: upgrade treecore")
    require(version, "the model file is damaged: there is no format version 0")
    size = PREFIX.size + header_size + arrays_size
    if size != file_size:
        fault = "truncated" if file_size < size else "damaged"
        raise ValueError(
            f"the model file is {fault}: it has {file_size} bytes, but declares a size of {size}"
        )
    return checksum, header_size
