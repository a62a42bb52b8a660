"""Predictions averaged over a population, with what their errors need."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steadfit._base import Bools, Floats, InputError
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._inference.covariance import Covariance
from steadfit._models.by_level import ByLevel
from steadfit._result.predictions.new_rows import NewRows
from steadfit._result.predictions.risk import Coefficients
from steadfit._result.predictions.variance import (
    RobustVariances,
    degrees_of,
    is_robust,
)


@dataclass(frozen=True)
class Linear:
    """Quantities to first order. The last axis of each array runs over them, as over times."""

    value: Floats
    gradient: Floats  # in the coefficients
    own: Floats  # each row's effect at fixed coefficients; no rows if they are taken as fixed
    noise: Floats  # the signed errors from independent sources: the strata's baseline hazards

    def __sub__(self, other: Linear) -> Linear:
        return Linear(*(mine - vars(other)[name] for name, mine in vars(self).items()))

    def complement(self) -> Linear:
        return Linear(1 - self.value, -self.gradient, -self.own, -self.noise)

    def log(self) -> Linear:
        value = np.where(self.value > 0, self.value, np.nan)
        return Linear(np.log(value), self.gradient / value, self.own / value, self.noise / value)


class Averager:
    """Averages over the fitted rows, as a sample, or over other rows, as a fixed population."""

    def __init__(
        self,
        covariance: Covariance,
        scenarios: list[NewRows],
        fitted: bool,
        members: Bools | None,
        *,
        safeguarded: bool,
    ) -> None:
        """With `members`, only those rows are averaged."""
        self.covariance, self.scenarios = covariance, scenarios
        self.checks_trials = safeguarded and covariance.checks_trials
        self._estimate, self._rows = covariance.estimate, covariance.estimate.problem.rows
        # The rows of a series are no sample of independent units.
        self.is_sampled = fitted and covariance.kind != "HAC"
        self.sandwich = RobustVariances(covariance) if is_robust(covariance) else None
        weights = self._rows.total_weights if fitted else None
        weights = np.ones(len(scenarios[0])) if weights is None else weights
        weights = weights if members is None else weights * members
        self.shares: Floats = weights / weights.sum()
        # Of the rows' own parts. Without a sandwich these are only squared and added up, and a
        # row's repeats are units of their own.
        repeats = self._rows.repeats if fitted and self.sandwich is None else None
        self.scales = self.shares if repeats is None else self.shares / np.sqrt(repeats)

    def means(self, predictor: Coefficients) -> list[Linear]:
        """A GLM's mean in each scenario, or the probability of each level."""
        if (by_level := self._estimate.kind.by_level) is not None:
            return [self._levels(by_level, rows, predictor.coef) for rows in self.scenarios]
        result = []
        for rows in self.scenarios:
            means, slopes = self._estimate.kind.response(rows.predictor(predictor.coef))
            if not means.max() <= MAX_MAGNITUDE**2:
                raise InputError(
                    "The predicted means overflow, so the exposure's values or the rows lie far "
                    "outside the fitted data. Choose values= within their range."
                )
            gradient = np.asarray((self.shares * slopes) @ rows.columns)
            value, own = self._average(means[:, None])
            result.append(Linear(value, gradient[:, None], own, np.empty((0, 1))))
        return result

    def _levels(self, model: ByLevel, rows: NewRows, coef: Floats) -> Linear:
        chances = model.probabilities(rows.X, rows.offset, coef)
        gradients = [
            (self.shares * chance) @ model.log_gradient(rows.X, rows.offset, coef, level)
            for level, chance in enumerate(chances.T)
        ]
        value, own = self._average(chances)
        return Linear(value, np.column_stack(gradients), own, np.empty((0, len(value))))

    def errors(self, linear: Linear, predictor: Coefficients) -> Floats:
        """Three rows: the values, their standard errors, and the degrees of freedom of those."""
        gradients, own = linear.gradient.T, linear.own
        gradients = gradients * predictor.relative_errors(self._estimate.root, gradients)[:, None]
        if self.sandwich and len(own):
            moments = self.sandwich.moments(own, self.sandwich.all_units)
            variances = self.sandwich.variances(gradients, moments)
        else:  # under the model, the outcomes' errors are uncorrelated with the covariates
            variances = self.covariance.variances(gradients)
            variances += np.einsum("ij,ij->j", own, own)
        gradients = np.nan_to_num(gradients)
        df = degrees_of(self.covariance, gradients)
        if self.checks_trials and (moves := gradients.any(axis=1)).any():
            excess, its_df = self._overdispersion(gradients[moves])
            variances[moves] += np.fmax(excess, 0)
            df[moves] = np.where(excess > 0, np.minimum(df[moves], its_df), df[moves])
        se = np.sqrt(variances + np.square(linear.noise).sum(axis=0))
        return np.array([linear.value, se, df])

    def _overdispersion(self, gradients: Floats) -> tuple[Floats, Floats]:
        """What the fit's own limits add to these contrasts' variances, and their df."""
        scale, df = self.covariance.calibration(gradients)
        by_model = np.square(gradients @ self._estimate.root).sum(axis=1)
        return scale * by_model - self.covariance.variances(gradients), df

    def _average(self, values: Floats) -> tuple[Floats, Floats]:
        """Each column's average, and the rows' own parts in it, which overwrite the values."""
        average = self.shares @ values
        if not self.is_sampled:
            return average, values[:0]
        values -= average
        values *= self.scales[:, None]
        return average, values
