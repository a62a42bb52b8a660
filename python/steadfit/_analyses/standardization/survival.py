"""Survival averaged over a population: at some times, or from the origin to a horizon."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steadfit._base import Floats, InputError, Ints
from steadfit._base.sizes import MAX_CURVE_TERMS
from steadfit._data.follow_up import checked_times, strata_of
from steadfit._data.varying import patterns_of
from steadfit._result.predictions.variance import blocks
from steadfit._result.predictions.varying import split
from steadfit._result.survival.baseline import Baseline
from steadfit._result.survival.steps import Hazards
from steadfit._result.survival.strata import StratumClusters

from .averages import Averager, Linear
from .population import Nodes, Population

_LARGEST_LOG_HAZARD = 7.0  # survival is 0 in double precision beyond it
_LARGEST_CONDENSED = 8.0  # past this hazard, a polynomial's error is too large a part of survival
_SMALL_HAZARD = 0.01  # if all are below it, survival is held as its distance from 1
_ALL_BUT_ROUNDING = 1 - 1e-9
FLOOR_TAIL = 0.025  # the floor of survival at another level is a power of that at this one


class Survival(NamedTuple):
    """It is base + rest. With a base of 1 or 0, it keeps its digits near either."""

    base: Floats  # by time
    rest: Floats  # by node and time


class SurvivalAverager(ABC):
    grid: Floats  # the times or horizons
    _population: Population

    def __init__(self, averager: Averager, baseline: Baseline) -> None:
        self._averager, self._baseline = averager, baseline
        estimate, size = averager.covariance.estimate, len(averager.shares)
        fixed, values = zip(
            *(split(estimate.problem, rows) for rows in averager.scenarios), strict=True
        )
        self._X = [rows.X for rows in fixed]
        self._eta = np.array([rows.predictor(estimate.coef) for rows in fixed])
        strata = np.array(
            [np.zeros(size, np.int64) if r.strata is None else r.strata for r in fixed]
        )
        self._patterns, pattern = patterns_of(strata.ravel(), np.vstack(values))
        self._pattern = pattern.reshape(strata.shape)

        self._fitted_strata = strata_of(estimate.rows)
        self._clusters = StratumClusters(averager.covariance)
        # A stratum in one cluster is sampled with it, and its error shows in the spread between
        # clusters. That fails if the exposure moves rows into it, or the population is given.
        moves = bool(np.any(strata != strata[0]))
        is_apart = moves or not averager.is_sampled
        self._is_modelled = self._clusters.lone & is_apart | (averager.sandwich is None)

    @abstractmethod
    def linears(self) -> Iterator[list[Linear]]:
        """The average in each scenario, for one part of the grid after another."""

    @abstractmethod
    def floors(self, survival: Floats) -> Floats:
        """As `_floors_at`, for these averages on the grid."""

    def _condensed(self, times: int, *, is_pooled: bool) -> Population:
        rows = self._X, self._eta, self._pattern, self._averager.shares, self._averager.scales
        return Population(*rows, times=times, is_pooled=is_pooled)

    @property
    def _nodes(self) -> list[Nodes]:
        return self._population.nodes

    def _floors_at(self, grid: Floats, survival: Floats) -> Floats:
        """The exact lower limits for no events at FLOOR_TAIL, and the survival that nobody shows.

        Each is by scenario and time, as `survival` is. The second lies in strata with none at risk.
        """
        patterns, events = self._patterns, -np.log(FLOOR_TAIL)
        log_hazards = self._baseline.log_hazard_of_one_event(patterns, grid) + np.log(events)
        is_empty = log_hazards == np.inf
        followed = np.where(is_empty, -np.inf, log_hazards)
        floors, unobserved = np.zeros((2, *survival.shape))
        for k, nodes in enumerate(self._nodes):
            largest = nodes.eta.max()
            sizes = np.column_stack([nodes.shares, nodes.shares * np.exp(nodes.eta - largest)])
            shares, risks = _by_pattern(sizes, nodes.pattern, len(patterns.strata)).T
            # The strata share the few events that could have been missed, so the worst has them.
            with np.errstate(over="ignore", divide="ignore"):
                expected = np.exp(np.log(risks)[:, None] + largest + followed)
                loss = np.add.reduceat(expected, patterns.firsts).max(axis=0)
            lost = shares @ is_empty
            # That is linear in the hazard. The exact sum is smaller, and only these times need it.
            needed = np.flatnonzero(loss + lost > 1 - survival[k])
            loss[needed] = np.minimum(loss[needed], -_change(nodes, followed[:, needed]))
            floors[k] = np.where(lost > _ALL_BUT_ROUNDING, 0, np.maximum(1 - loss - lost, 0))

            if len(partly := np.flatnonzero(lost > 0)):
                last = self._baseline.log_hazards(patterns, grid[partly])
                last[~is_empty[:, partly]] = -np.inf
                unobserved[k, partly] = np.maximum(lost[partly] + _change(nodes, last), 0)
        return np.array([floors, unobserved])

    def _values_per_time(self, population: Population) -> int:
        means = len(self._patterns.strata) * (1 + len(self._baseline.centre))
        return max(len(population.nodes[0].eta), means)

    def _at(
        self, population: Population, hazards: Hazards
    ) -> tuple[list[Survival], Floats, Floats]:
        """By scenario: the nodes' survival, and its average's gradient and sensitivities."""
        survivals, gradients, sensitivities = [], [], []
        means = hazards.mean + self._baseline.centre
        for nodes in population.nodes:
            survival, slope = _survival(nodes, hazards.log)
            direct = nodes.columns.T @ slope
            slope *= nodes.shares[:, None]
            by_pattern = _by_pattern(slope, nodes.pattern, len(means))
            survivals.append(survival)
            gradients.append(direct - np.einsum("gt,gtj->jt", by_pattern, means))
            sensitivities.append(by_pattern)
        return survivals, np.array(gradients), np.array(sensitivities)

    def _errors_of(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """The baseline's part in some quantities: as noise, and under a sandwich for each row."""
        baseline = self._baseline
        noise = (weights * baseline.rise_errors[:, None])[self._is_modelled[baseline.stratum]]
        if not self._averager.sandwich:
            return noise, None
        return noise, baseline.influence(weights) * self._clusters.row_scale[:, None]

    def _linear(
        self,
        population: Population,
        scenario: int,
        survival: Survival,
        gradient: Floats,
        noise: Floats,
        moved: Floats | None,
    ) -> Linear:
        base, rest = survival
        average, own = population.nodes[scenario].shares @ rest, rest[:0]
        if self._averager.is_sampled:
            own = population.own_parts(scenario, np.subtract(rest, average, out=rest))
        if moved is not None:
            own = np.add(own, moved, out=moved) if len(own) else moved
        return Linear((base + average).clip(0, 1), gradient, own, noise)


class AverageCurves(SurvivalAverager):
    def __init__(self, averager: Averager, baseline: Baseline, times: object) -> None:
        super().__init__(averager, baseline)
        rows = len(self._eta) * max(self._eta.shape[1], len(self._fitted_strata))
        self.grid = baseline.grid(times, baseline.strata, max(rows, baseline.terms(self._patterns)))
        # Pooling takes a term for each pair of scenarios, and saves one for each time.
        is_pooled = averager.sandwich is None and len(self._eta) < len(self.grid)
        self._population = self._condensed(len(self.grid), is_pooled=is_pooled)

    def linears(self) -> Iterator[list[Linear]]:
        is_tiny = np.zeros(len(self.grid), bool)
        if self._population.is_condensed:
            log_hazards = self._baseline.log_hazards(self._patterns, self.grid)
            for nodes in self._nodes:
                lowest = np.full(len(log_hazards), np.inf)
                np.minimum.at(lowest, nodes.pattern, nodes.eta)
                least = (log_hazards[lowest < np.inf].T + lowest[lowest < np.inf]).min(axis=1)
                is_tiny |= least > np.log(_LARGEST_CONDENSED)
        by_row = self._condensed(0, is_pooled=False) if is_tiny.any() else self._population
        for run in np.split(np.arange(len(is_tiny)), np.flatnonzero(np.diff(is_tiny)) + 1):
            yield from self._curves(by_row if is_tiny[run[0]] else self._population, self.grid[run])

    def _curves(self, population: Population, grid: Floats) -> Iterator[list[Linear]]:
        baseline, patterns = self._baseline, self._patterns
        rows = 0 if population.is_pooled else len(self._averager.shares)
        if self._averager.sandwich:
            rows = max(rows, len(self._fitted_strata))
        rises = 0 if patterns.are_strata else len(self._eta) * len(baseline.time)
        for part in blocks(len(grid), max(self._values_per_time(population), rows, rises)):
            hazards = baseline.at(patterns, grid[part])
            survivals, gradients, sensitivities = self._at(population, hazards)
            errors = self._baseline_errors(grid[part], hazards, sensitivities)
            yield [
                self._linear(population, s, survivals[s], gradients[s], *own)
                for s, own in enumerate(errors)
            ]

    def floors(self, survival: Floats) -> Floats:
        return self._floors_at(self.grid, survival)

    def _baseline_errors(
        self, times: Floats, hazards: Hazards, sensitivities: Floats
    ) -> Iterator[tuple[Floats, Floats | None]]:
        """As `_errors_of`, for each scenario's curve."""
        patterns, baseline, influence = self._patterns, self._baseline, None
        if not patterns.are_strata:
            yield from map(
                self._errors_of, baseline.weights(patterns, times, hazards.log, sensitivities)
            )
            return
        # Each stratum has one hazard, so its rises are one source of error for all the scenarios.
        if self._averager.sandwich:
            influence = baseline.influence_on_logs(patterns, times, hazards.log)
            influence *= self._clusters.row_scale[:, None]
        of_rows = patterns.strata[:-1].searchsorted(self._fitted_strata)
        for own in sensitivities:
            noise = (own * np.sqrt(hazards.variance))[self._is_modelled[patterns.strata]]
            yield noise, None if influence is None else influence * _of_patterns(own, of_rows)


class RestrictedMeans(SurvivalAverager):
    """They are held as shares of the time to the horizon, so that they are like a survival."""

    def __init__(self, averager: Averager, baseline: Baseline, horizons: object) -> None:
        super().__init__(averager, baseline)
        self.grid = checked_times(horizons, baseline.origin, "horizon")
        strata = self._patterns.strata
        end = baseline.ends[strata][self._pattern[:, averager.shares > 0]].max(axis=1).min()
        if self.grid.min() == baseline.origin or self.grid.max() > end + baseline.tolerance:
            raise InputError(
                f"horizon must lie after {baseline.origin:g}, and no later than {end:.15g}, where "
                "the follow-up behind one of the curves ends."
            )
        self._events = baseline.time[np.isin(baseline.stratum, strata)]
        self._population = self._condensed(len(self._events), is_pooled=False)

    def linears(self) -> Iterator[list[Linear]]:
        return map(self._mean_until, self.grid)

    def floors(self, survival: Floats) -> Floats:
        return np.dstack(list(map(self._floors_until, self.grid)))

    def _mean_until(self, horizon: float) -> list[Linear]:
        """In each scenario, the area under the curve as a share of the time to the horizon."""
        edges, baseline, patterns = self._edges(horizon), self._baseline, self._patterns
        grid, widths = edges[:-1], np.diff(edges) / (horizon - edges[0])
        if (terms := len(grid) * self._values_per_time(self._population)) > MAX_CURVE_TERMS:
            raise InputError(
                f"A restricted mean over {len(grid):,} event times would take {terms:,} terms, "
                f"and the limit is {MAX_CURVE_TERMS:,}. Round the times, or use fewer strata."
            )
        changes = np.zeros((len(self._nodes), len(self._nodes[0].eta), 1))
        gradients = np.zeros((len(changes), len(baseline.centre), 1))
        weights = np.zeros((len(changes), len(baseline.time)))
        for part in blocks(len(grid), self._values_per_time(self._population)):
            hazards, width = baseline.at(patterns, grid[part]), widths[part]
            at_times, slopes, sensitivities = self._at(self._population, hazards)
            for total, (base, rest) in zip(changes, at_times, strict=True):
                total += rest @ width[:, None] + (base - 1) @ width
            gradients += slopes @ width[:, None]
            weights += baseline.weights_of_sums(
                patterns, grid[part], hazards.log, sensitivities * width
            )
        means = (Survival(np.ones(1), change) for change in changes)
        errors = map(self._errors_of, weights[..., None])
        return [
            self._linear(self._population, s, mean, gradients[s], *next(errors))
            for s, mean in enumerate(means)
        ]

    def _floors_until(self, horizon: float) -> Floats:
        """Each stretch between events counts by its end."""
        edges, total = self._edges(horizon), np.zeros((2, len(self._nodes)))
        ends, widths = edges[1:], np.diff(edges) / (horizon - edges[0])
        for part in blocks(len(ends), self._values_per_time(self._population)):
            logs = self._baseline.log_hazards(self._patterns, ends[part])
            survival = np.array([1 + _change(nodes, logs) for nodes in self._nodes])
            total += self._floors_at(ends[part], survival) @ widths[part]
        return total[..., None]

    def _edges(self, horizon: float) -> Floats:
        """The origin, the event times before the horizon, and the horizon."""
        origin = self._baseline.origin
        return np.unique(np.append(self._events, [origin, horizon]).clip(origin, horizon))


def _survival(nodes: Nodes, log_hazards: Floats) -> tuple[Survival, Floats]:
    """With its slope in η."""
    log_baseline = _of_patterns(log_hazards, nodes.pattern)
    hazard = np.add(nodes.eta[:, None], log_baseline, order="F")  # long columns are the fast layout
    np.exp(np.minimum(hazard, _LARGEST_LOG_HAZARD, out=hazard), out=hazard)
    is_high = hazard.max(axis=0) < _SMALL_HAZARD
    rest = np.exp(np.negative(hazard, out=hazard))
    changes = np.expm1(hazard[:, is_high])
    hazard *= rest
    rest[:, is_high] = changes
    return Survival(is_high.astype(float), rest), hazard


def _change(nodes: Nodes, log_hazards: Floats) -> Floats:
    """The average survival less 1, for each column of the patterns' log hazards."""
    changes = np.empty(log_hazards.shape[1])
    for part in blocks(len(changes), len(nodes.eta)):
        base, rest = _survival(nodes, log_hazards[:, part])[0]
        changes[part] = base - 1 + nodes.shares @ rest
    return changes


def _of_patterns(by_pattern: Floats, pattern: Ints) -> Floats:
    return by_pattern if len(by_pattern) == 1 else by_pattern.T.take(pattern, axis=1).T


def _by_pattern(values: Floats, pattern: Ints, count: int) -> Floats:
    if count == 1:
        return np.asarray(values.sum(axis=0, keepdims=True))
    cells = pattern + count * np.arange(values.shape[1])[:, None]
    totals = np.bincount(cells.ravel(), values.T.ravel(), count * values.shape[1])
    return totals.reshape(-1, count).T.astype(float, copy=False)
