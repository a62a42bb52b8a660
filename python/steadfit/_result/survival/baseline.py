"""The cumulative baseline hazard, held as its logarithm so that it cannot overflow."""

from functools import cached_property

import numpy as np

from steadfit._base import Floats
from steadfit._data.follow_up import numbers_at_risk, origin_of, stop_times, strata_of, tolerance_of
from steadfit._data.varying import Patterns, patterns_of
from steadfit._inference.estimate import Estimate

from .steps import Bands, Hazards, Steps, Trend, running_means

_ROUNDING = 1e-13


def safeguard_notes(curve: str, *, is_skewed: bool) -> list[str]:
    """What widens the default bands of survival, or of incidence, which is 1 less that."""
    exact, bound, end, other = {
        "survival": ("A lower", "most", 0, "upper"),
        "incidence": ("An upper", "least", 1, "lower"),
    }[curve]
    floored = (
        f"{exact} limit of {curve} is at {bound} the exact one for no events among those then at "
        f"risk, and {end} if there are none; this safeguard is steadfit's own."
    )
    skewed = (
        f"Its {other} limit has a term of our own for the skewness of a hazard from few events."
    )
    return [floored, *[skewed] * is_skewed]


class Baseline(Steps):
    """With its rows. Its error comes from those of its rises, one at each event time.

    A quantity's `weights` are its slopes in the logs of those rises. Its `sensitivities` are its
    slopes in the patterns' log cumulative hazards.
    """

    trend: Trend

    def __init__(self, estimate: Estimate, wanted_for: str) -> None:
        self._sums = sums = estimate.kind.risk_sums(estimate, wanted_for)
        self._rows = rows = estimate.rows
        self.centre, first = sums.centre, sums.first_risk_row
        stratum = sums.for_risk_rows(strata_of(rows))[first].astype(np.int64)
        self._order = order = len(first) - 1 - stratum[::-1].argsort(kind="stable")
        # Each risk row's share of its time's rise.
        parts = sums.count * np.exp(sums.log_total[first][sums.time_of_risk_row] - sums.log_total)
        totals = np.add.reduceat(parts, first)
        self._shares = parts / totals[sums.time_of_risk_row]
        self.rise_errors = np.sqrt(self._by_step(self._shares**2 / sums.count))  # of their logs

        stratum, log_rises = stratum[order], (np.log(totals) - sums.log_total[first])[order]
        time = sums.for_risk_rows(stop_times(rows))[first[order]]
        ends = np.full(strata_of(rows).max() + 1, -np.inf)
        np.maximum.at(ends, strata_of(rows), stop_times(rows))
        of_time = sums.of_time[first[order]]
        trend = Trend(sums.varying, estimate.coef[sums.varying], of_time, log_rises)
        log = running_means(log_rises, stratum)[:, 0]
        super().__init__(stratum, time, log, ends, origin_of(rows), tolerance_of(rows), trend)

    def bands(self, patterns: Patterns, times: Floats) -> Bands:
        strata, stratum = np.unique(patterns.strata, return_inverse=True)
        return Bands(
            self.at(patterns, times),
            self.centre,
            self.log_hazard_of_one_event(patterns, times),
            numbers_at_risk(self._rows, strata, times)[stratum],
        )

    def at(self, patterns: Patterns, times: Floats) -> Hazards:
        shape, width = (len(patterns.strata), len(times)), len(self.centre)
        hazards = Hazards(np.empty(shape), np.empty(shape), np.empty((*shape, width)))
        for run in self.runs(patterns, times, width):
            means = self._means.take(run.step, axis=0)
            means[:, self.trend.columns] -= run.columns
            sums = run.at_times(run.log_rises, means)
            squares = run.at_times(2 * (run.log_rises + np.log(self.rise_errors[run.step])))
            log, begun = sums[..., 0], run.passed > 0
            hazards.log[run.patterns], hazards.mean[run.patterns] = log, sums[..., 1:]
            hazards.variance[run.patterns] = np.exp(squares[..., 0] - 2 * np.where(begun, log, 0))
        return hazards

    def log_hazard_of_one_event(self, patterns: Patterns, times: Floats) -> Floats:
        """Each pattern's log hazard at which those at risk at each time would expect one event.

        It is minus the log of their sum of exp(η): infinite if there are none. The chance of no
        event does not depend on the weights, so they are left out. Effects that vary count as they
        were at the latest event.
        """
        rows, tolerance = self._rows, self.tolerance
        grid, column = np.unique(times, return_inverse=True)
        wanted, size = np.isin(strata_of(rows), patterns.strata), len(grid) + 1
        fitted, pattern = patterns_of(strata_of(rows)[wanted], self._sums.of_row[wanted])
        eta, largest = self._sums.fixed_eta[wanted], np.full(len(fitted.strata), -np.inf)
        np.maximum.at(largest, pattern, eta)
        risks = np.exp(eta - largest[pattern]) * rows.copies[wanted]

        def not_before(moments: Floats) -> Floats:
            """The risks of the rows whose moment is at or after each time."""
            cells = grid.searchsorted(moments[wanted] + tolerance, "right")
            sums = np.bincount(pattern * size + cells, risks, largest.size * size)
            return sums.reshape(-1, size)[:, :0:-1].cumsum(axis=1, dtype=float)[:, ::-1]

        totals = not_before(stop_times(rows))
        if rows.start is not None:
            remaining = totals - not_before(rows.start)
            totals = np.where(remaining > _ROUNDING * totals, remaining, 0)
        order = self.time.argsort(kind="stable")
        latest = order[np.maximum(self.time[order].searchsorted(grid + tolerance, "right") - 1, 0)]
        effects = (self.trend.of_time[latest] * self.trend.slopes).T
        with np.errstate(divide="ignore"):
            logs = np.log(totals) + largest[:, None] + fitted.values @ effects
        strata = fitted.strata[fitted.firsts]
        of_strata = np.logaddexp.reduceat(logs, fitted.firsts)
        log_hazards: Floats = patterns.values @ effects
        log_hazards -= of_strata[strata.searchsorted(patterns.strata)]
        log_hazards[:, grid <= self.origin + tolerance] = -np.inf  # no time has passed
        return log_hazards[:, column]

    def weights(
        self, patterns: Patterns, times: Floats, log_hazards: Floats, sensitivities: Floats
    ) -> Floats:
        """Those of some curves, by curve, rise and time, from the same by pattern and time."""
        from scipy.sparse import csc_array

        weights = np.zeros((len(sensitivities), len(self.time), len(times)))
        for run in self.runs(patterns, times, len(times)):
            pattern, count = run.pattern + run.patterns.start, len(run.step)
            passed = self.time[run.step, None] <= times + self.tolerance
            log_shares = run.log_rises[:, None] - log_hazards[pattern]
            shares = np.exp(log_shares, where=passed, out=np.zeros(passed.shape))
            entries = np.ones(count), run.step, np.arange(count + 1)
            by_step = csc_array(entries, (len(self.time), count))
            for total, own in zip(weights, sensitivities, strict=True):
                total += by_step @ (shares * own[pattern])
        return weights

    def weights_of_sums(
        self, patterns: Patterns, times: Floats, log_hazards: Floats, sensitivities: Floats
    ) -> Floats:
        """The same for each falling curve's sum over these times, which ascend."""
        weights = np.zeros((len(sensitivities), len(self.time)))
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.where(sensitivities < 0, np.log(-sensitivities) - log_hazards, -np.inf)
        from_then_on = np.logaddexp.accumulate(terms[..., ::-1], axis=-1)[..., ::-1]
        for run in self.runs(patterns, times, len(sensitivities)):
            then = (times + self.tolerance).searchsorted(self.time[run.step])
            for total, own in zip(weights, from_then_on[:, run.patterns], strict=True):
                parts = np.exp(run.log_rises + own[run.pattern, then])
                total -= np.bincount(run.step, parts, len(total))
        return weights

    def influence(self, weights: Floats) -> Floats:
        """Each row's effect at fixed coefficients, on the quantity of each column of weights."""
        sums = self._sums
        shares = weights[self._order.argsort()[sums.time_of_risk_row]]
        shares *= -self._shares[:, None]
        influence = sums.up(shares)
        shares /= sums.count[:, None]
        influence[sums.events] -= sums.at_events(shares) * sums.weights[sums.events, None]
        return influence

    def influence_on_logs(self, patterns: Patterns, times: Floats, log_hazards: Floats) -> Floats:
        """The same on the log hazard of the pattern in the row's stratum, which has at most one."""
        ones = np.ones((1, *log_hazards.shape))
        return self.influence(self.weights(patterns, times, log_hazards, ones)[0])

    @cached_property
    def _means(self) -> Floats:
        return self._by_step(self._shares[:, None] * self._sums.means)

    def _by_step(self, values: Floats) -> Floats:
        """Sums over the risk rows of each event time."""
        if len(values) > len(self._order):
            values = np.add.reduceat(values, self._sums.first_risk_row)
        return values.take(self._order, axis=0)
