"""Unadjusted curves as their user sees them."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from steadfit import _core
from steadfit._base import Array, Floats, InputError, Ints, counted, frame_text, listing, printable
from steadfit._base.literals import Missing
from steadfit._data.follow_up import (
    checked_times,
    numbers_at_risk,
    origin_of,
    stop_times,
    tolerance_of,
)
from steadfit._data.formula.groups import Grouped, read_groups
from steadfit._data.options import choice, confidence_level
from steadfit._data.rows import Rows
from steadfit._data.times import time_ranks
from steadfit._inference.significance import Test
from steadfit._summary.summary import dropped_facts

from .comparison import compare
from .curve import Clock, Curve, Points, Steps

_MEDIAN_COLUMNS = pd.Index(["estimate", "lower", "upper"])


def kaplan_meier(
    formula: str,
    data: object,
    *,
    competing: str | ArrayLike | None = None,
    missing: Missing = "drop",
    frequencies: str | ArrayLike | None = None,
    level: float = 0.95,
    method: Literal["wald"] | None = None,
) -> KaplanMeier:
    """Unadjusted survival curves, or with `competing` the event's cumulative incidence.

    Args:
        formula: Such as `"Surv(time, status == 1) ~ arm"`. Each combination of the values on the
            right gets a curve, and `~ 1` gives one for all rows. `strata(site)` stratifies the
            test, and leaves the curves as they are. `Surv(start, stop, event)` allows late entry.
        data: A pandas, polars or pyarrow frame, or a dict of columns.
        competing: The rows that end in an event after which this one cannot happen: a condition
            such as `"status == 2"`, a column name or an array. The curves are then Aalen and
            Johansen's, and the test is Gray's.
        missing: `"drop"` leaves incomplete rows out and says so; `"raise"` refuses them.
        frequencies: Counts, as a column name or an array. The result equals that of the repeated
            rows.
        level: The confidence level of all limits.
        method: By default, limits are on the log(-log) scale, and are widened to exact binomial
            ones where events or rows at risk are few. `"wald"` gives the plain log(-log) limits of
            R and SAS, which miss too often there.
    """
    level, is_widened = confidence_level(level), method is None
    if method is not None:
        choice(method, "method", ("wald",))
    grouped = read_groups(formula, data, competing, frequencies, missing)
    return KaplanMeier(grouped, level, is_widened=is_widened)


class KaplanMeier:
    """A curve for each group. It prints their sizes and medians, and the test between them."""

    __module__ = "steadfit"

    def __init__(self, grouped: Grouped, level: float, *, is_widened: bool) -> None:
        self._grouped, self._rows, self._level = grouped, grouped.rows, level
        self._has_competing = grouped.rows.competing is not None
        self._is_widened = is_widened
        self._ranks, moments = _ranked(self._rows)
        clock = Clock(moments, origin_of(self._rows), tolerance_of(self._rows))
        self._curves = [
            Curve(Steps(*steps.T), clock, level, is_widened=is_widened)
            for steps in self._follow_up().curves(grouped.group)
        ]

    @property
    def groups(self) -> tuple[str, ...]:
        """Their names, as in `"arm=1"`."""
        named = (", ".join(map("=".join, levels)) for levels in self._grouped.levels)
        return tuple(name or "All" for name in named)

    @property
    def dropped(self) -> Ints:
        """The positions of the rows left out: incomplete, or with no count or time at risk."""
        return self._grouped.dropped.copy()

    def table(self, times: object = None) -> pd.DataFrame:
        """The curves, with pointwise limits.

        Args:
            times: One or more. By default 0 and each time at which a row of the group ends.

        Returns:
            A frame of `group, time, survival, se, lower, upper, at_risk, events`, where `events`
            counts those so far. With competing events, `incidence` takes the place of `survival`.
            Where `at_risk` is 0 the data say nothing, and the curve keeps its last value.
        """
        origin, tables = origin_of(self._rows), []
        given = None if times is None else checked_times(times, origin)
        for code, curve in enumerate(self._curves):
            grid = np.append(origin, curve.times[curve.times > origin]) if given is None else given
            points, rows = curve.at(grid), self._rows_of(code)
            columns = self._reported(points, 1)._asdict()
            tables.append(
                {
                    "group": np.full(len(grid), code),
                    "time": grid,
                    "incidence" if self._has_competing else "survival": columns.pop("estimate"),
                    **columns,
                    "at_risk": numbers_at_risk(rows, np.zeros(1, np.int64), grid)[0],
                    "events": curve.steps.events_so_far[curve.last_passed(grid)].astype(int),
                }
            )
        table = pd.concat(map(pd.DataFrame, tables), ignore_index=True)
        return table.assign(group=pd.Categorical.from_codes(table["group"], self._index))

    @property
    def median(self) -> pd.DataFrame:
        """The time at which each curve reaches ½: `estimate, lower, upper`, or `inf` if never."""
        return pd.DataFrame(self._medians, self._index, _MEDIAN_COLUMNS.copy(), copy=True)

    def restricted_mean(self, horizon: float) -> pd.DataFrame:
        """The area under each curve up to a time within every group's follow-up.

        It is the mean time free of the event, or with competing events the mean time lost to it.

        Returns:
            A frame of `estimate, se, lower, upper` for each group. `difference`,
            `difference_lower` and `difference_upper` compare each later group with the first.
        """
        origin = origin_of(self._rows)
        end, *others = checked_times(horizon, origin, "horizon")
        if others or end == origin:
            raise InputError(
                f"horizon must be one time after {origin:g}, not {listing([horizon])}."
            )
        known, group = min(zip((curve.end for curve in self._curves), self.groups, strict=True))
        if end > known + tolerance_of(self._rows):
            raise InputError(
                f"horizon={end:g} is past the follow-up of the group {group!r}, whose curve is not "
                f"known after {known:.15g}. Choose a horizon no later than that."
            )
        areas = Points(*np.array([curve.area(end) for curve in self._curves]).T)
        mean, _, lower, upper = areas = self._reported(areas, end - origin)
        difference = np.append(np.nan, mean[1:] - mean[0])
        below, above = mean - lower, upper - mean
        compared = {  # Zou and Donner (2008)
            "difference": difference,
            "difference_lower": difference - np.hypot(below, above[0]),
            "difference_upper": difference + np.hypot(above, below[0]),
        }
        return pd.DataFrame(areas._asdict() | compared, self._index)

    @cached_property
    def test(self) -> Test:
        """The log-rank test that the curves are equal, or with competing events Gray's test."""
        if self._has_competing and self._rows.start is not None:
            raise InputError(
                "Gray's test does not allow for late entry. Leave competing= out, for the log-rank "
                "test of the event's rate among those who have had neither."
            )
        group, strata = self._grouped.group, self._rows.strata
        return compare(self._follow_up(), group, strata, has_competing=self._has_competing)

    def __repr__(self) -> str:
        group, rows = self._grouped.group, self._rows
        sizes = {"n" if rows.start is None else "intervals": rows.copies}
        sizes["events"] = rows.copies * rows.y
        if rows.competing is not None:
            sizes["competing"] = rows.copies * rows.competing
        columns = {
            name: [f"{total:,.0f}" for total in np.bincount(group, values)]
            for name, values in sizes.items()
        }
        headings = "median", f"{100 * self._level:g}% lower", f"{100 * self._level:g}% upper"
        for heading, values in zip(headings, self._medians.T, strict=True):
            columns[heading] = [f"{v:.5g}" if np.isfinite(v) else "not reached" for v in values]
        dropped = dropped_facts(self._rows, len(self.dropped), self._grouped.instants)
        lines = [
            "Aalen-Johansen cumulative incidence"
            if self._has_competing
            else "Kaplan-Meier survival",
            self._grouped.formula,
            ", ".join([f"{counted(len(self._rows), 'row')} used", *dropped]),
            "",
            frame_text(pd.DataFrame(columns, self._index), names=False),
        ]
        if len(self.groups) > 1:
            try:
                lines += ["", f"{self.test}{', stratified' * (self._rows.strata is not None)}"]
            except InputError as error:
                lines += ["", str(error)]
        return printable("\n".join(lines))

    @cached_property
    def _medians(self) -> Floats:
        return np.array([curve.median() for curve in self._curves])

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.groups, name="group")

    def _follow_up(self) -> _core.FollowUp:
        rows, (stop, *start) = self._rows, self._ranks
        outcome = rows.y, rows.competing, rows.frequencies
        return _core.FollowUp(len(rows), stop, start[0] if start else None, *outcome)

    def _rows_of(self, code: int) -> Rows:
        rows = self._rows
        bare = Rows(rows.y, rows.time, rows.start, rows.competing, frequencies=rows.frequencies)
        return bare.take(self._grouped.group == code)

    def _reported(self, spared: Points, whole: float) -> Points:
        if not self._has_competing:
            return spared
        estimate, se, lower, upper = spared
        return Points(whole - estimate, se, whole - upper, whole - lower)


def _ranked(rows: Rows) -> tuple[Array, Floats]:
    """A row of ranks for the stops and one for any starts; the time of each rank, and last -inf."""
    times = stop_times(rows) if rows.start is None else np.append(stop_times(rows), rows.start)
    ranks = time_ranks(times)
    moments = np.full(ranks.max() + 2, np.inf)
    np.minimum.at(moments, ranks, times)
    moments[-1] = -np.inf
    return ranks.reshape(-1, len(rows)), moments
