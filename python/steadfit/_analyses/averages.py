"""Predictions averaged over a population, with what their errors need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from .._covariance import Covariance
from .._predictions.families import mean_and_slope
from .._predictions.new_rows import NewRows
from .._predictions.predict import kind_and_coefficients
from .._predictions.variance import Sandwich, Units, blocks, degrees_of, is_robust
from .._survival.baseline import Baseline
from .._survival.follow_up import strata_of
from .._survival.strata import StratumClusters
from .._types import Floats

_LARGEST_LOG_HAZARD = 7.0  # survival is 0 in double precision beyond it


@dataclass(frozen=True)
class Linear:
    """Quantities to first order. The last axis of each array runs over them, as over times."""

    value: Floats
    gradient: Floats  # in the coefficients
    own: Floats  # each row's effect at fixed coefficients; no rows if they are taken as fixed
    noise: Floats  # the signed errors from independent sources: the strata's baseline hazards

    def __sub__(self, other: Linear) -> Linear:
        return Linear(*(mine - vars(other)[name] for name, mine in vars(self).items()))

    def log(self) -> Linear:
        value = np.where(self.value > 0, self.value, np.nan)
        return Linear(np.log(value), self.gradient / value, self.own / value, self.noise / value)


class Averager:
    """Averages over the fitted rows, as a sample, or over other rows, as a fixed population."""

    def __init__(self, covariance: Covariance, scenarios: list[NewRows], fitted: bool) -> None:
        self._covariance, self._scenarios = covariance, scenarios
        self._estimate, self._rows = covariance.estimate, covariance.estimate.problem.rows
        # The rows of a series are no sample of independent units.
        self._sampled = fitted and covariance.kind != "HAC"
        self._sandwich = Sandwich(covariance) if is_robust(covariance) else None
        weights = self._rows.total_weights if fitted else None
        weights = np.ones(len(scenarios[0])) if weights is None else weights
        self._shares: Floats = weights / weights.sum()

    def means(self) -> list[Linear]:
        """A GLM's mean in each scenario."""
        coef, result = kind_and_coefficients(self._estimate, None)[1], []
        for rows in self._scenarios:
            means, slopes = mean_and_slope(self._estimate.problem.spec, rows.predictor(coef))
            value, own = self._average(means[:, None])
            gradient = (self._shares * slopes) @ rows.X
            result.append(Linear(value, gradient[:, None], own, np.empty((0, 1))))
        return result

    def curves(self, baseline: Baseline, grid: Floats) -> Iterator[list[Linear]]:
        """Survival in each scenario, for one run of times after another."""
        strata, count = np.arange(strata_of(self._rows).max() + 1), len(self._shares)
        codes = [np.zeros(count, int) if s.strata is None else s.strata for s in self._scenarios]
        etas = [rows.predictor(self._estimate.coef) for rows in self._scenarios]
        members = [
            csc_array((self._shares, c, np.arange(count + 1)), (len(strata), count)) for c in codes
        ]
        clusters = StratumClusters(self._covariance)
        # A stratum in one cluster is sampled with it, and its error shows in the spread between
        # clusters. That fails if the exposure moves rows into it, or the population is given.
        stays = self._sampled and all(np.array_equal(c, codes[0]) for c in codes)
        modelled = clusters.lone & (not stays) if self._sandwich else np.ones(len(strata), bool)
        centre = self._estimate.model.centre

        for part in blocks(len(grid), max(count, len(self._rows))):
            hazards, result = baseline.at(strata, grid[part]), []
            if self._sandwich:
                influence = baseline.influence(strata, grid[part], hazards.log)
                influence *= clusters.row_scale[:, None]
            for rows, eta, stratum, summing in zip(
                self._scenarios, etas, codes, members, strict=True
            ):
                log_hazard = eta[:, None] + (hazards.log[stratum] if strata.any() else hazards.log)
                hazard = np.exp(np.minimum(log_hazard, _LARGEST_LOG_HAZARD, out=log_hazard))
                change = np.expm1(-hazard)  # exactly 0 before the first event
                value, own = self._average(change)
                slope = -hazard * (1 + change)  # of survival, in the log hazard
                by_stratum = summing @ slope
                means = np.einsum("st,stj->jt", by_stratum, hazards.mean + centre)
                gradient = rows.X.T @ (self._shares[:, None] * slope) - means
                if self._sandwich:
                    moved = influence * by_stratum[strata_of(self._rows)]
                    own = own + moved if self._sampled else moved
                noise = (by_stratum * np.sqrt(hazards.variance))[modelled]
                result.append(Linear(np.maximum(1 + value, 0), gradient, own, noise))
            yield result

    def errors(self, linear: Linear) -> Floats:
        """Three rows: the values, their standard errors, and the degrees of freedom of those."""
        gradients, own = linear.gradient.T, linear.own
        if self._sandwich and len(own):
            moments = self._sandwich.moments(own, self._sandwich.all_units)
            variances = self._sandwich.variances(gradients, moments)
        else:  # under the model, the outcomes' errors are uncorrelated with the covariates
            variances = self._covariance.variances(gradients)
            if len(own):
                totals = Units(None, self._rows.repeats, slice(None)).totals(own)
                variances += np.einsum("ij,ij->j", totals, totals)
        se = np.sqrt(variances + np.square(linear.noise).sum(axis=0))
        return np.array([linear.value, se, degrees_of(self._covariance, np.nan_to_num(gradients))])

    def _average(self, values: Floats) -> tuple[Floats, Floats]:
        average = self._shares @ values
        return average, self._shares[:, None] * (values - average) if self._sampled else values[:0]
