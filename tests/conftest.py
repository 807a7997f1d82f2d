import os

import pytest

from treecore.cpu import use_avx2
from treecore_py.model import predictor

os.environ["MPLBACKEND"] = "agg"
predictor.STEPS_PER_PLAN = 0  # so that small tests reach the block kernel too


@pytest.fixture
def portable():
    """Call it to switch to the kernels that need no AVX2, until the test ends."""
    yield lambda: use_avx2(False)
    use_avx2(True)
