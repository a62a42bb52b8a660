"""The one rule for tied times."""

import numpy as np
from numpy.typing import NDArray

from .._types import Floats

RELATIVE_TIE = 1e-12


def tie_tolerance(times: Floats) -> float:
    """Two times are tied when they differ by less than this."""
    return RELATIVE_TIE * float(np.abs(times).max())


def time_ranks(times: Floats) -> NDArray[np.int32]:
    """Ranks from 0, equal for tied times."""
    order = times.argsort()
    ordered = times[order]
    tolerance = tie_tolerance(ordered[:: max(1, len(ordered) - 1)]) or np.inf
    ranks = np.zeros(len(times), np.int32)
    ranks[order[1:]] = (ordered[1:] - ordered[:-1] >= tolerance).cumsum(dtype=np.int32)
    return ranks
