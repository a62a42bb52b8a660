"""Turns the times of a series into whole numbers of periods."""

from datetime import date

import numpy as np

from .._errors import InputError
from .._inputs.numbers import finite_vector
from .._problem import Problem
from .._types import Array, Floats, Ints
from .._wording import counted
from .groups import kept_values

# Times such as 1990.083, 1990.167 are rounded, so a gap may miss a whole step by this much.
_ROUNDING = 0.05
# If fewer gaps than this are one step long, the step is an accident of irregular times.
_FEWEST_SINGLE_STEPS = 0.1


def periods(problem: Problem, time: object) -> tuple[Ints, Floats]:
    """Each kept row's rank among the distinct times, and the steps from each of those to the next.

    A step is the shortest gap. Dates on one day of each month count in months.
    """
    if time is None:
        if problem.rows.observations > len(problem.rows):
            raise InputError(
                "With frequencies or trials a row holds several observations, so its position is "
                "not a time. Give each row's period, as in HAC(time=...)."
            )
        if len(problem.rows) > 1:
            return np.arange(len(problem.rows)), np.diff(problem.kept).astype(float)
        time = [0]
    distinct, ranks = np.unique(_times(problem, time), return_inverse=True)
    if len(distinct) < 2:
        raise InputError("HAC's time is the same in every row. Give each row's period.")
    if distinct.dtype.kind == "M":
        distinct = _in_calendar_units(distinct)
    gaps = np.diff(distinct.astype(np.int64) if distinct.dtype.kind in "mM" else distinct)
    step = np.mean(gaps[gaps < (1 + _ROUNDING) * gaps.min()])
    exact = gaps / step
    steps = np.rint(exact)
    single = np.mean(steps == 1)
    if np.any(np.abs(exact - steps) > _ROUNDING + 1e-3 * steps) or single < _FEWEST_SINGLE_STEPS:
        first = int(gaps.argmin())
        raise InputError(
            f"HAC's time is not on a regular grid: {distinct[first]} and {distinct[first + 1]} are "
            "the closest times, and the other gaps are not mostly small multiples of theirs. Give "
            "each row's period as a whole number, or round the times."
        )
    return ranks, steps


def _times(problem: Problem, time: object) -> Array:
    name = "HAC's time"
    values = kept_values(problem, time, name)
    if values.dtype.kind == "O" and isinstance(values[0], date):
        import pandas as pd

        values = pd.to_datetime(values, utc=True, errors="coerce").tz_convert(None).to_numpy()
    if values.dtype.kind not in "mM":
        return finite_vector(values, name, len(values))
    if missing := int(np.isnat(values).sum()):
        raise InputError(f"{name} has {counted(missing, 'missing value')}. Drop those rows.")
    return values


def _in_calendar_units(dates: Array) -> Array:
    for shifted in (dates, dates + np.timedelta64(1, "D")):  # The second finds ends of months.
        months = shifted.astype("datetime64[M]")
        into_month = shifted - months
        if np.ptp(into_month) <= np.timedelta64(1, "D") and np.all(months[1:] > months[:-1]):
            return months
    return dates
