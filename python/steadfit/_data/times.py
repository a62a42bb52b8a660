"""The one rule for tied times."""

import numpy as np
from numpy.typing import NDArray

from steadfit import _core
from steadfit._base import Bools, Floats, Ints

RELATIVE_TIE = 1e-12


def tie_tolerance(earliest: float, latest: float) -> float:
    """Two times in this range are tied when they differ by less than this."""
    return RELATIVE_TIE * float(max(-earliest, latest))


def time_ranks(times: Floats, threads: int = 1) -> NDArray[np.int32]:
    """Ranks from 0, equal for tied times."""
    return _core.ranks(times, tie_tolerance(times.min(), times.max()) or np.inf, threads)


def has_no_length(start: Floats, stop: Floats) -> Bools:
    """Whether each row ends as it begins, but for rounding, and so is never at risk."""
    return np.abs(stop - start) <= RELATIVE_TIE * np.abs(stop)


def is_split_at_events(start: Floats, stop: Floats, event: Floats, strata: Ints | None) -> bool:
    """Whether no row is at risk at an event time of its stratum before its own stop."""
    ranks = time_ranks(np.concatenate([start, stop])).astype(np.int64).reshape(2, -1)
    first, last = ranks if strata is None else ranks + strata * (ranks.max() + 1)
    times = np.unique(last[event != 0])
    return bool((times.searchsorted(first, "right") >= times.searchsorted(last)).all())
