"""Turns the times of a series into whole numbers of periods."""

from typing import Any

import numpy as np

from steadfit._base import Array, Floats, InputError, Ints, counted
from steadfit._data.numbers import as_array, finite_vector
from steadfit._models import Problem

from .groups import given, kept_rows

# Times such as 1990.083, 1990.167 are rounded, so a gap may miss a whole step by this much.
_ROUNDING = 0.05
# If fewer gaps than this are one step long, the step is an accident of irregular times.
_FEWEST_SINGLE_STEPS = 0.1
# A month's last working day, or its third Friday, moves about within a week.
_WEEK = np.timedelta64(7, "D")
_FEWEST_WORKING_DAYS = 5


def periods(problem: Problem, time: object) -> tuple[Floats, Ints, Floats]:
    """Each kept row's period from 0, its rank among the distinct ones, and the steps between those.

    A step is the shortest gap. Dates count in months or working days, if they keep to those.
    """
    ranks, steps = _ranks_and_steps(problem, time)
    return np.append(0.0, np.cumsum(steps))[ranks], ranks, steps


def _ranks_and_steps(problem: Problem, time: object) -> tuple[Ints, Floats]:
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
    units = _in_calendar_units(distinct) if distinct.dtype.kind == "M" else distinct
    gaps = np.diff(units.astype(np.int64) if units.dtype.kind in "mM" else units)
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


def periods_in_units(problem: Problem, time: object, units: Ints) -> tuple[Floats, Ints, Floats]:
    """The same for the periods of each unit in turn, with an endless step between two units."""
    if time is None:
        if len(problem.dropped) or problem.rows.observations > len(problem.rows):
            raise InputError(
                "Where rows are left out or repeated, a row's position in its cluster is not a "
                "time. Give each row's period, as in HAC(time=...)."
            )
        order, period = np.argsort(units, kind="stable"), np.empty(len(units))
        period[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    else:
        period = periods(problem, time)[0]
    cells, ranks = np.unique(units + 1j * period, return_inverse=True)  # by unit, then by period
    return period, ranks, np.where(np.diff(cells.real) == 0, np.diff(cells.imag), np.inf)


def _times(problem: Problem, time: object) -> Array:
    name = "HAC's time"
    time = given(problem, time, name)
    array = as_array(time, name)
    rows = kept_rows(problem, array, name)
    values = array.reshape(-1)
    if array.dtype.kind == "O" or (array.dtype.kind == "M" and array is not time):
        values = _from_frame_types(time if array.ndim == 1 else values, values, rows, name)
    else:
        values = values[rows]
    if values.dtype.kind not in "mM":
        return finite_vector(values, name, len(values))
    if missing := int(np.isnat(values).sum()):
        raise InputError(f"{name} has {counted(missing, 'missing value')}. Drop those rows.")
    return values


def _from_frame_types(time: object, plain: Array, rows: Ints | slice, name: str) -> Array:
    """The kept rows of periods, of zoned times, or of dates as Python objects."""
    from steadfit._data.frames.columns import read  # these bring pandas, which numbers do not need
    from steadfit._data.frames.labels import Labels, is_periods

    column: Any = read(time, name).values
    if isinstance(column, Labels):
        column = read(column.objects(), name).values
    if isinstance(column, Labels) or column.dtype.kind in "biuf":
        return plain[rows]
    column = column[rows]
    if isinstance(column, np.ndarray):
        return column
    if is_periods(column):
        return np.where(column.isna(), np.nan, column.asi8 - column.asi8.max())
    # Days and months follow the local calendar, but hours must not jump with the clocks.
    local, instants = column.tz_localize(None).to_numpy(), column.tz_convert(None).to_numpy()
    is_daily = len(np.unique(local.astype("datetime64[D]"))) == len(np.unique(instants))
    return np.asarray(local if is_daily else instants)


def _in_calendar_units(dates: Array) -> Array:
    for shifted in (dates, dates + _WEEK):  # The second finds ends of months.
        months = shifted.astype("datetime64[M]")
        if np.ptp(shifted - months) < _WEEK and np.all(months[1:] > months[:-1]):
            return months
    days = dates.astype("datetime64[D]")
    from_monday = (days - np.datetime64("2024-01-01")).astype(np.int64) % 7
    worked = np.bincount(from_monday, minlength=7) > 0
    if _FEWEST_WORKING_DAYS <= worked.sum() < 7 and np.all(days[1:] > days[:-1]):
        return np.asarray(np.busday_count(days[0], days, weekmask=worked.tolist()))
    return dates
