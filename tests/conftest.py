import os

import pytest

from treecore.cpu import use_avx2

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def portable():
    """Call it to switch to the kernels that need no AVX2, until the test ends."""
    yield lambda: use_avx2(False)
    use_avx2(True)
