"""One group's Aalen-Johansen curve, which without competing events is Kaplan and Meier's.

It is held as the chance of not having had the event: survival, or 1 less the incidence.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from steadfit._base import Floats, Ints
from steadfit._inference.significance import normal_critical_value
from steadfit._models.scales import LOG_LOG

_FEW_EVENTS = 5
_ROUNDING = 1e-9  # a curve this near to ½ is at it


class Points(NamedTuple):
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


class Steps(NamedTuple):
    """The core's product_limit.hpp explains them."""

    rank: Floats
    at_risk: Floats
    events: Floats
    events_so_far: Floats
    before: Floats
    free: Floats
    rises: Floats
    spared: Floats
    se: Floats
    own: Floats
    cross: Floats
    later: Floats


class Clock(NamedTuple):
    moments: Floats  # the time of each rank, and last -inf
    origin: float
    tolerance: float


class Curve:
    """It has a step for each time at which a row starts or stops, after one for -inf."""

    def __init__(self, steps: Steps, clock: Clock, level: float, *, is_widened: bool) -> None:
        self.times, self.steps = clock.moments[steps.rank.astype(np.int64)], steps
        self._origin, self._tolerance = clock.origin, clock.tolerance
        self._level, self._is_widened = level, is_widened

    @property
    def end(self) -> float:
        """The last time at which the curve is known."""
        return float(self.times[-1]) if self.steps.free[-1] > 0 else np.inf

    def last_passed(self, times: Floats) -> Ints:
        return self.times.searchsorted(times + self._tolerance, "right") - 1

    def at(self, times: Floats) -> Points:
        steps, last = self.steps, self.last_passed(times)
        spared, se = steps.spared[last], steps.se[last]
        lower, upper = self._limits(spared, se, steps.events_so_far[last])
        if self._is_widened and steps.spared[-1] == 0:
            # The last rows all had the event, which is as likely as the tail at this chance.
            first = int(np.argmin(steps.spared))
            before = (a[first - 1 : first] for a in (steps.spared, steps.se, steps.events_so_far))
            chance = 1 - self._tail ** (1 / steps.at_risk[first])
            upper[last >= first] = self._limits(*before)[1] * chance
        if self._is_widened:
            lower = np.minimum(lower, self._floor(times))
        return Points(spared, se, lower, upper)

    def median(self) -> list[float]:
        """The first times at which the curve and its limits reach ½, or infinity."""
        # That takes an event, or so few at risk that the floor lies below ½.
        can_cross = (self.steps.events > 0) | (self.steps.at_risk <= 1 - np.log2(self._tail))
        times = np.append(self.times[1:][can_cross[1:]], self.times[-1])
        estimate, _, lower, upper = self.at(times)
        values = np.array([estimate, lower, upper])
        reached, passed = values <= 0.5 + _ROUNDING, values <= 0.5 - _ROUNDING
        passed[:, -1] = True
        # A stretch at exactly ½ counts by its middle, as in R.
        middles = (times[reached.argmax(axis=1)] + times[passed.argmax(axis=1)]) / 2
        crossings: list[float] = np.where(reached.any(axis=1), middles, np.inf).tolist()
        if self._is_widened:  # past the end of follow-up, nothing holds the curve up
            crossings[1] = min(crossings[1], self.end)
        return crossings

    def area(self, horizon: float) -> list[float]:
        """The area under the curve, its error, and its limits."""
        edges = np.append(self.times, horizon).clip(self._origin, horizon)
        widths, length = np.diff(edges), horizon - self._origin
        steps, left = self.steps, horizon - edges[:-1]
        gains = steps.rises * left
        later = np.append(gains[:0:-1].cumsum()[::-1], 0)
        variance = steps.own @ left**2 - 2 * (steps.cross * left) @ later + steps.later @ later**2
        area, se = length - gains.sum(), np.sqrt(max(variance, 0))
        share = np.array([[area / length], [se / length], [steps.events @ (left > 0)]])
        lower, upper = length * self._limits(*share)[:, 0]
        if self._is_widened:
            lower = min(lower, widths @ self._floor(edges[1:]))
        return [area, se, lower, upper]

    @property
    def _tail(self) -> float:
        return (1 - self._level) / 2

    def _limits(self, value: Floats, se: Floats, events: Floats) -> Floats:
        """On the log(-log) scale, which after only a few events is too sure that there is a risk.

        There the upper limit is at least the exact one of a binomial share with the same error.
        """
        is_inside = (se > 0) & (value < 1)
        steps = np.multiply.outer([-1, 1], normal_critical_value(self._level) * se)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            limits = np.where(is_inside, LOG_LOG.limit(value, steps), value)
        few = is_inside & (events < _FEW_EVENTS) & self._is_widened
        share = value[few]
        size = share * (1 - share) / se[few] ** 2
        exact = special.betaincinv(size * share + 1, size * (1 - share), 1 - self._tail)
        limits[1, few] = np.maximum(limits[1, few], exact)
        return limits

    def _floor(self, times: Floats) -> Floats:
        """The exact lower limit for no events among those known to be without the event.

        They are the rows at risk, and the share of those with a competing event that censoring
        would have left.
        """
        steps, following = self.steps, self.times.searchsorted(times - self._tolerance)
        if steps.free[-1] == 0:  # no later event is possible
            following = np.minimum(following, np.argmin(steps.free))
        step = np.minimum(following, len(self.times) - 1)
        known = steps.at_risk[step] * steps.spared[step - 1] * (following == step)
        with np.errstate(divide="ignore"):
            floor: Floats = self._tail ** (1 / (known / np.maximum(steps.before[step], 1e-300)))
        return np.where(times <= self._origin, 1, floor)
