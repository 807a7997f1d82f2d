"""The memory budget of a fit on a large table, which is scikit-learn's `working_memory`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real

import sklearn

from treecore.spill import Spill

ARRAY_SHARE = 0.75  # the rest is for the batch that is being read


def budget_bytes() -> int:
    mebibytes = sklearn.get_config()["working_memory"]
    if not (isinstance(mebibytes, Real) and float(mebibytes) >= 0):
        raise ValueError(f"working_memory must be a number of MiB, not {mebibytes!r}")
    return int(min(float(mebibytes) * 2**20, 2**60))


@contextmanager
def within_budget() -> Iterator[None]:
    """Arrays made inside go to mapped scratch files once the budget is spent."""
    folder = tempfile.gettempdir()
    pattern = os.fsencode(os.path.join(folder, "treecore-XXXXXX"))
    with Spill(int(ARRAY_SHARE * budget_bytes()), pattern) as spill:
        try:
            yield
        except MemoryError as error:
            if not spill.failure:
                raise
            cause = f"no scratch file could be made in {folder}: {os.strerror(spill.failure)}"
            raise OSError(spill.failure, f"{cause}. Set TMPDIR, or raise working_memory") from error
