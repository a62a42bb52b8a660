"""The groups that a term compares, and their counts."""

import math

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._data.rows import Rows


def two_values(x: Floats) -> tuple[tuple[float, float], Ints] | None:
    """Those of a column that has only two but for rounding, and which of them each row has."""
    low, high = float(x.min()), float(x.max())
    if not np.minimum(x - low, high - x).max() < 1e-11 * (high - low):
        return None
    decimals = 8 - math.floor(math.log10(high - low))
    values = round(low, decimals) + 0.0, round(high, decimals) + 0.0  # never -0
    return values, (x > (low + high) / 2).astype(np.int64)


def are_compared(values: tuple[float, float]) -> bool:
    """A coefficient is per unit, so it compares two values only if they are 1 apart."""
    return math.isclose(values[1] - values[0], 1)


def level_counts(rows: Rows, codes: Ints, levels: int = 0) -> Floats:
    """A row for each level, with its events and its observations."""
    events = rows.y if rows.frequencies is None else rows.y * rows.frequencies
    return np.column_stack([np.bincount(codes, v, levels) for v in (events, rows.copies)])
