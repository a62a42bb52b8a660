"""A cumulative baseline hazard without its rows: a step function, or its values at a few times."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints, listing
from steadfit._base.sizes import MAX_CURVE_TERMS
from steadfit._data.follow_up import Timeline, checked_times
from steadfit._data.times import RELATIVE_TIE
from steadfit._data.varying import Patterns
from steadfit._models import Problem

if TYPE_CHECKING:
    import pandas as pd

# Without times=, curves are thinned where all the event times would take more values than this.
_USUAL_VALUES = 20_000_000
_FEWEST_TIMES = 50
_RUN_VALUES = 1 << 20


class Hazards(NamedTuple):
    """By pattern and time. Before a stratum's first event the hazard is 0, and its error too."""

    log: Floats
    variance: Floats  # of `log`, were the coefficients known
    mean: Floats  # of the centred columns: the gradient of `log` is minus the uncentred one


class Bands(NamedTuple):
    """What confidence bands need. All but the centre are by pattern and time."""

    hazards: Hazards
    centre: Floats
    log_hazard_of_one_event: Floats
    at_risk: Ints


class Trend(NamedTuple):
    """The effects that vary: a row's hazard rises by exp(Σ slope · u · f) times the baseline's."""

    columns: list[int]
    slopes: Floats
    of_time: Floats  # f, at each event time
    log_rises: Floats  # the baseline's, likewise


class Run(NamedTuple):
    """Some patterns, with an entry for each event time of each."""

    patterns: slice
    pattern: Ints  # from 0 within the run
    step: Ints
    columns: Floats  # u · f
    log_rises: Floats
    passed: Ints  # by pattern and time: 1 more than the position of the last entry, or 0 for none

    def at_times(self, log_terms: Floats, values: Floats | None = None) -> Floats:
        """The running means, by pattern and time."""
        sums = running_means(log_terms, self.pattern, values)
        found = np.zeros((*self.passed.shape, sums.shape[1]))
        found[..., 0] = -np.inf
        found[self.passed > 0] = sums[self.passed[self.passed > 0] - 1]
        return found


def running_means(log_terms: Floats, group: Ints, values: Floats | None = None) -> Floats:
    """In each group, the log of the sum of the terms so far, and the values' means by them."""
    columns = np.empty((len(log_terms), 0)) if values is None else values
    return _core.running_means(log_terms, columns, group.astype(np.int32))


class Curves(Protocol):
    time: Floats  # at which the hazard is held

    @property
    def strata(self) -> Ints:
        """The codes that have rows."""

    def grid(self, times: object, strata: Ints, values_per_time: int) -> Floats:
        """The times asked for, or the default ones."""

    def followed(self, strata: Ints, times: Floats) -> Bools:
        """Which of the default times belong on each stratum's curve."""

    def log_hazards(self, patterns: Patterns, times: Floats) -> Floats: ...
    def bands(self, patterns: Patterns, times: Floats) -> Bands | None: ...
    def table(self, problem: Problem) -> pd.DataFrame: ...


@dataclass(eq=False)
class Steps:
    """The first three have an entry for each event time, by stratum and then by time."""

    stratum: Ints
    time: Floats
    log: Floats
    ends: Floats  # the last time of follow-up in each stratum
    origin: float
    tolerance: float  # of tied times
    trend: Trend | None = None

    @property
    def strata(self) -> Ints:
        return np.flatnonzero(self.ends > -np.inf)

    def grid(self, times: object, strata: Ints, values_per_time: int) -> Floats:
        """By default the origin, the events, and the end of follow-up."""
        if times is not None:
            return checked_times(times, self.origin)
        events = np.unique(self.time[np.isin(self.stratum, strata)])
        most = max(_FEWEST_TIMES, _USUAL_VALUES // max(1, values_per_time))
        if len(events) > most:
            events = events[np.linspace(0, len(events) - 1, most).round().astype(int)]
        ends = np.unique(self.ends[strata])[-most:]
        grid = np.unique(np.concatenate([[self.origin], events, ends]))
        return grid[np.diff(grid, prepend=-np.inf) >= self.tolerance]

    def followed(self, strata: Ints, times: Floats) -> Bools:
        return times <= self.ends[strata, None] + self.tolerance

    def log_hazards(self, patterns: Patterns, times: Floats) -> Floats:
        if not patterns.values.size:
            first, end = self._span(patterns, times)
            return np.append(-np.inf, self.log)[np.where(end > first, end, 0)]
        runs = self.runs(patterns, times, 0)
        return np.vstack([run.at_times(run.log_rises)[..., 0] for run in runs])

    def terms(self, patterns: Patterns) -> int:
        """How many rises these patterns have in all."""
        return int(np.bincount(self.stratum, minlength=len(self.ends))[patterns.strata].sum())

    def runs(self, patterns: Patterns, times: Floats, values_each: int) -> Iterator[Run]:
        """The patterns' rises up to the last of the times, as many at once as memory allows."""
        assert self.trend is not None
        first, end = self._span(patterns, times)
        sizes = end.max(axis=1) - first[:, 0]
        if (terms := int(sizes.sum())) > MAX_CURVE_TERMS:
            raise InputError(
                f"These curves would take {terms:,} terms, one for each different value of the "
                f"time-varying columns at each event time, and the limit is {MAX_CURVE_TERMS:,}. "
                "Pass fewer rows, or round those columns."
            )
        run = (sizes.cumsum() - sizes) * (values_each + 1) // _RUN_VALUES
        for bounds in pairwise([*np.flatnonzero(np.diff(run, prepend=-1)).tolist(), len(run)]):
            own = slice(*bounds)
            starts = (sizes[own].cumsum() - sizes[own])[:, None] - first[own]
            pattern = np.arange(len(starts)).repeat(sizes[own])
            step = np.arange(len(pattern)) - starts[pattern, 0]
            columns = patterns.values[own][pattern] * self.trend.of_time[step]
            log_rises = self.trend.log_rises[step] + columns @ self.trend.slopes
            passed = np.where(end[own] > first[own], starts + end[own], 0)
            yield Run(own, pattern, step, columns, log_rises, passed)

    def _span(self, patterns: Patterns, times: Floats) -> tuple[Ints, Ints]:
        strata, stratum = np.unique(patterns.strata, return_inverse=True)
        first, end = Timeline(self.stratum, self.time).span(strata, times + self.tolerance)
        return first[stratum], end[stratum]

    def bands(self, patterns: Patterns, times: Floats) -> Bands | None:
        return None

    def table(self, problem: Problem) -> pd.DataFrame:
        return _table(problem, self.stratum, self.time, self.log)


@dataclass(eq=False)
class Horizons:
    """It is known at these times alone."""

    time: Floats
    log: Floats  # by stratum and time
    kept_bands: Bands | None

    @property
    def strata(self) -> Ints:
        return np.arange(len(self.log))

    def grid(self, times: object, strata: Ints, values_per_time: int) -> Floats:
        return self.time if times is None else checked_times(times, -np.inf)

    def followed(self, strata: Ints, times: Floats) -> Bools:
        return np.ones((len(strata), len(times)), bool)

    def log_hazards(self, patterns: Patterns, times: Floats) -> Floats:
        return self.log[self._cells(patterns.strata, times)]

    def bands(self, patterns: Patterns, times: Floats) -> Bands | None:
        if self.kept_bands is None:
            return None
        hazards, centre, floor, at_risk = self.kept_bands
        cells = self._cells(patterns.strata, times)
        return Bands(Hazards(*(a[cells] for a in hazards)), centre, floor[cells], at_risk[cells])

    def table(self, problem: Problem) -> pd.DataFrame:
        strata, times = self.strata.repeat(len(self.time)), np.tile(self.time, len(self.log))
        return _table(problem, strata, times, self.log.ravel())

    def _cells(self, strata: Ints, times: Floats) -> tuple[Ints, Ints]:
        slack = RELATIVE_TIE * np.abs(times)
        columns = self.time.searchsorted(times - slack)
        if (absent := columns == self.time.searchsorted(times + slack, "right")).any():
            raise InputError(
                f"This model was saved for the times {listing(self.time.tolist(), 10)}, and not "
                f"{listing(times[absent].tolist())}. Ask for those, or save the fit with others."
            )
        return strata[:, None], columns


def _table(problem: Problem, strata: Ints, times: Floats, log_hazards: Floats) -> pd.DataFrame:
    import pandas as pd

    with np.errstate(over="ignore"):
        columns = {"time": times, "cumulative_hazard": np.exp(log_hazards)}
    return pd.DataFrame({**stratum_column(problem, strata), **columns})


def stratum_column(problem: Problem, codes: Ints) -> dict[str, object]:
    """The strata by name, if there are any."""
    import pandas as pd

    if problem.rows.strata is None:
        return {}
    labels: Any = problem.encoder.strata_labels if problem.encoder else problem.strata_levels
    return {"stratum": pd.Categorical.from_codes(codes, pd.Index(labels))}
