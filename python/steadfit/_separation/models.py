"""The order that each model's linear predictor must keep for its likelihood not to fall."""

import numpy as np

from .._types import Bools, Floats, Ints
from .cone import diverging_signs

_MEDIAN_SAMPLE = 1_000


def glm_separation(X: Floats, y: Floats, *, family: str, trials: Floats | None) -> dict[int, int]:
    """Find the coefficients of a binomial or Poisson model that have no finite estimate.

    Args:
        X: The design, of full rank, with the intercept's column if there is one.
        y: Successes or counts.
        family: `"binomial"` or `"poisson"`. The link makes no difference.
        trials: Binomial trials in each row; one if None.

    Returns:
        Each such column's position, mapped to the way it diverges: +1, -1, or 0 for either.
    """
    n, p = X.shape
    # A last row of zeros makes "not below zero" a comparison of two rows, as in a Cox model.
    rows = np.zeros((n + 1, p), order="F")
    rows[:n] = X
    intercept = next((j for j in range(p) if np.ptp(rows[:n, j]) == 0), None)
    centred = np.zeros(p, dtype=bool) if intercept is None else np.arange(p) != intercept
    centres, scales = _standardize(rows[:n], centred)
    coefficients = np.eye(p)
    if intercept is not None:
        coefficients[intercept] -= centres / scales
        coefficients[intercept] *= rows[0, intercept]

    cannot_fall = y > 0
    cannot_rise = y < (np.inf if family == "poisson" else 1 if trials is None else trials)

    def broken_pairs(low: Floats, high: Floats, count: int) -> Ints:
        fell = _worst(-high[:n] * cannot_fall, count // 2)
        rose = _worst(low[:n] * cannot_rise, count // 2)
        above = np.concatenate([fell, np.full_like(rose, n)])
        below = np.concatenate([np.full_like(fell, n), rose])
        return np.column_stack([above, below])

    return diverging_signs(rows, coefficients, broken_pairs)


def cox_separation(X: Floats, enters: Ints, leaves: Ints, event: Bools) -> dict[int, int]:
    """Find the coefficients of a Cox model that have no finite estimate.

    Args:
        X: The design, of full rank in the partial likelihood.
        enters: With the event times numbered stratum by stratum, latest first, the first at which
            each row is at risk. For an event it is the row's own time.
        leaves: One past the last time at which each row is at risk.
        event: Whether each row ends in an event.

    Returns:
        Each such column's position, mapped to the way it diverges: +1, -1, or 0 for either.
    """
    # In time order, the look-ups below walk through memory.
    used = np.flatnonzero(enters < leaves)
    used = used[np.argsort(enters[used], kind="stable")]
    rows, enters, leaves = np.asfortranarray(X[used], dtype=float), enters[used], leaves[used]
    _standardize(rows, np.ones(X.shape[1], dtype=bool))

    events = np.flatnonzero(event[used])
    first, last = np.searchsorted(enters[events], [enters, leaves])
    events_survived = _Ranges(first, last)

    def broken_pairs(low: Floats, high: Floats, count: int) -> Ints:
        """No row may outrank an event for which it was at risk."""
        ceilings = high[events]
        pairs = []
        for row in _worst(low - events_survived.minima(ceilings), count // 2):
            faced = ceilings[first[row] : last[row]]
            # The lowest event is the same for most rows; the nearest in time adds variety.
            for position in (np.argmin(faced), np.argmax(faced < low[row])):
                pairs.append((events[first[row] + position], row))
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    return diverging_signs(rows, np.eye(X.shape[1]), broken_pairs)


class _Ranges:
    """Minima over fixed, non-empty ranges, from a sparse table kept one level at a time."""

    def __init__(self, first: Ints, last: Ints) -> None:
        self._count = len(first)
        levels = np.frexp(last - first)[1] - 1
        self._queries = []
        for level in range(levels.max() + 1):
            members = np.flatnonzero(levels == level)
            self._queries.append((members, first[members], last[members] - 2**level))

    def minima(self, values: Floats) -> Floats:
        result = np.empty(self._count)
        for level, (members, left, right) in enumerate(self._queries):
            result[members] = np.minimum(values[left], values[right])
            values = np.minimum(values[: -(2**level)], values[2**level :])
        return result


def _worst(excess: Floats, count: int) -> Ints:
    """The position of the largest positive excess in each of `count` blocks of rows."""
    broken = np.flatnonzero(excess > 0)
    if len(broken) <= count:
        return broken
    return np.array([block[np.argmax(excess[block])] for block in np.array_split(broken, count)])


def _standardize(rows: Floats, centred: Bools) -> tuple[Floats, Floats]:
    """Centre and scale columns in place, by medians, so that outliers cannot crush the rest."""
    centres, scales = np.zeros(len(centred)), np.ones(len(centred))
    for j, column in enumerate(rows.T):
        if centred[j]:
            centres[j] = _typical(column)
            column -= centres[j]
        scales[j] = _typical(np.abs(column[column != 0]))
        column /= scales[j]
    return centres, scales


def _typical(values: Floats) -> float:
    """One of the values, near their median."""
    sample = np.sort(values[:: 1 + len(values) // _MEDIAN_SAMPLE])
    return float(sample[(len(sample) - 1) // 2])
