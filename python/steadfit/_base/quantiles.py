"""Weighted quantiles, which NumPy has only from version 2."""

import numpy as np
from numpy.typing import ArrayLike

from .types import Array, Floats, Ints


def quantile_rows(values: Array, shares: ArrayLike, weights: Floats | None) -> Ints:
    """For each share, the row with the least value that has that share at or below it."""
    order = values.argsort()
    below = np.arange(1.0, len(order) + 1) if weights is None else weights[order].cumsum()
    return order[np.searchsorted(below / below[-1], shares)]
