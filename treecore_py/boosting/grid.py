"""The integers that stand for gradients and hessians.

Every choice here rests on maxima and integer sums, so it is the same however the rows are divided.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

SUM_BITS = 50  # sums of this size pass through float64 exactly
COARSE_TOTAL_BITS, COARSE_WEIGHT_BITS = 16, 11  # what the packed histograms have room for
FEWEST_COARSE_ROWS = 8_000
SQUARE_BITS = 15


class Grid(NamedTuple):
    total_scale: float
    weight_scale: float
    count_bits: int
    coarse: bool


def scale_for(largest: float, bits: int) -> float:
    """The highest power of two that keeps `largest` within `bits` bits."""
    return math.ldexp(1.0, min(bits - math.frexp(largest)[1], 400))


def quantise(
    n_rows: int,
    compute: Callable[[], tuple[float, float]],
    round_to: Callable[[Grid, float], tuple[int, int, int]],
) -> tuple[Grid, float]:
    """Round the slopes that `compute` writes. Returns their grid, and sum(gradient**2) / sum(hessian).

    The grid is first fitted to the largest row. If that leaves the typical row too few bits, as one huge
    target or weight does, it is fitted to the sum of all rows instead.
    """
    count_bits = n_rows.bit_length()
    weight_bits = min(SUM_BITS, 62 - count_bits)
    top_total, top_weight = compute()
    coarse = n_rows >= FEWEST_COARSE_ROWS and weight_bits - count_bits >= COARSE_WEIGHT_BITS
    bits = (
        (COARSE_TOTAL_BITS, COARSE_WEIGHT_BITS)
        if coarse
        else (SUM_BITS - count_bits, weight_bits - count_bits)
    )
    grid = Grid(scale_for(top_total, bits[0]), scale_for(top_weight, bits[1]), count_bits, coarse)
    unit = scale_for(top_total, SQUARE_BITS)
    magnitude, weight, squares = round_to(grid, unit)
    dispersion = squares / unit / unit * grid.weight_scale / max(weight, 1)
    spare_bits = (7, 5) if coarse else (bits[0] - 8, bits[1] - 8)
    if magnitude < n_rows * 2.0 ** spare_bits[0] or weight < n_rows * 2.0 ** spare_bits[1]:
        total_scale = scale_for((magnitude + n_rows) / grid.total_scale, SUM_BITS)
        grid = Grid(
            total_scale, scale_for((weight + n_rows) / grid.weight_scale, weight_bits), count_bits, False
        )
        compute()
        round_to(grid, unit)
    return grid, dispersion
