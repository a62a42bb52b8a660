"""Columns that were computed from the outcome's time, and then used as if they were the clock."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from steadfit._base import Array, Bools, Floats, InputError, Ints
from steadfit._data.frames.labels import Column, Labels
from steadfit._data.times import is_split_at_events

from .evaluation import Scope
from .parsing import Parsed

_GLANCE = 100  # rows, which settle it for nearly every column
_FEWEST_IN_STEP = 12  # so many values are in order by chance once in 479 million
_FEWEST_ORDERS = 1e6  # of the events among the periods, so that this one is no accident


def refuse_copies_of_time(
    parsed: Parsed, outcome: Mapping[str, Floats], strata: Ints | None, scope: Scope
) -> None:
    """In `Surv(years, event) ~ x:log(days)`, the days would be each row's last, not the current."""
    if (time := parsed.outcome.get("time")) is None:
        return
    times, events, start = outcome["time"], outcome["y"], outcome.get("start")
    known = {name for part in parsed.outcome.values() for name in part.variables}
    in_products = {name for t in parsed.terms if len(t.variables) > 1 for name in t.variables}
    alone = {name for t in parsed.terms if len(t.variables) == 1 for name in t.variables}
    alone.update(name for stratum in parsed.strata for name in stratum.variables)
    for name in sorted(in_products - known):
        column = scope.columns[name]
        if isinstance(column, Labels) and name in alone:
            continue
        values = _sortable(column, times)
        if _is_monotone(values, times):
            is_copy = not isinstance(column, Labels) and _has_many(values) and _has_many(times)
            # A factor with an effect of its own may be so strong that it sorts the rows.
            is_period = name not in alone and _is_period(values, times, events)
            # The number of a row's period, as from R's survSplit, is known when the row starts.
            is_unknown = (is_copy or is_period) and not (
                start is not None
                and (_follows(values, start) or is_split_at_events(start, times, events, strata))
            )
        else:
            is_unknown = start is not None and _is_final_time(values, start, times, events > 0)
        if not is_unknown:
            continue
        clock = time.label if time.code is None else "time"
        raise InputError(
            f"Column {name!r} puts the events in the order of the outcome's time, {time.label}, "
            "so it is not known while a row is at risk. For an effect that changes with time, "
            f"use one column on both sides of the ~, as in x + x:log({clock}), or "
            f"x:I({clock} > 90) for a step."
        )


def _sortable(column: Column, times: Floats) -> Array:
    """Labels have no order of their own, so each stands for its last time."""
    if not isinstance(column, Labels):
        return np.asarray(column)
    last = np.full(len(column.levels), -np.inf)
    np.maximum.at(last, column.codes, times)
    return last[column.codes]


def _is_monotone(values: Array, times: Floats) -> bool:
    return any(
        _rises(values[:_GLANCE], way * times[:_GLANCE]) and _rises(values, way * times)
        for way in (1, -1)
    )


def _rises(values: Array, times: Floats) -> bool:
    ordered = values[np.lexsort((values, times))]
    return not (ordered[1:] < ordered[:-1]).any()


def _follows(values: Array, times: Floats) -> bool:
    """Whether they rise or fall with the times, and are equal where those are."""
    _, first, position = np.unique(times, return_index=True, return_inverse=True)
    return bool((values[first][position] == values).all()) and _is_monotone(values, times)


def _has_many(values: Array) -> bool:
    return len(np.unique(values)) >= _FEWEST_IN_STEP


def _is_period(values: Array, times: Floats, events: Floats) -> bool:
    """Whether it cuts the times into stretches, each with too many events for that to be chance."""
    counts = np.unique(values[events > 0], return_counts=True)[1]
    log_orders = (
        math.lgamma(counts.sum() + 1)
        - special.gammaln(counts + 1).sum()
        - math.lgamma(len(counts) + 1)  # the stretches may come in any order
    )
    return bool(log_orders >= math.log(_FEWEST_ORDERS)) and _follows(values, times)


def _is_final_time(values: Array, start: Floats, stop: Floats, ends: Bools) -> bool:
    """Whether it tells the time of an event that a later row has, as after splitting subjects."""
    if not (_is_monotone(values[ends], stop[ends]) and _has_many(values[ends])):
        return False
    final, first = np.unique(values[ends], return_index=True)
    nearest = final.searchsorted(values).clip(max=len(final) - 1)
    return bool(((values == final[nearest]) & (stop <= start[ends][first][nearest])).any())
