"""Few rows cannot prove a small variance: what a sandwich of independent rows is taken to show.

The cutoffs here come from simulation, and docs/methods.md has the formulas.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Floats
from steadfit._inference.estimate import Estimate
from steadfit._models import Problem

from .freedom import Satterthwaite, plain_df

_ENOUGH_TO_SHOW = 10  # degrees of freedom, net of kurtosis, from which a small variance is believed
FEWEST_DF = 4  # for a model that has a variance of its own to fall back on
_AMPLE_DF = 100
_LIGHTEST = 0.002  # rows of less leverage hardly bear on a prediction's degrees of freedom
_CONTRASTS_AT_ONCE = 4096


class Evidence(NamedTuple):
    """An entry for each contrast. The core's sandwich_freedom.hpp defines them."""

    sandwich: Floats
    unseen: Floats
    rows: Floats
    terms: Floats
    units: Floats
    kurtosis: Floats
    weighting: Floats
    pearson: Floats


class Units(NamedTuple):
    """The core's RowUnits: the sandwich that limits and tests rest on."""

    kind: str
    copies: Floats | None
    weights: Floats | None


class Verdict(NamedTuple):
    """For each contrast. Variances are relative to the inverse information."""

    sandwich: Floats
    floor: Floats
    df: Floats

    @property
    def variance(self) -> Floats:
        return np.maximum(self.sandwich, self.floor)


def has_own_variance(problem: Problem) -> bool:
    """Whether the model says how large the variance is, and not only how it changes."""
    return not (problem.kind.estimates_dispersion or problem.is_quasi)


def units_of(problem: Problem, kind: str) -> Units:
    """For a covariance of this kind. With a floor, HC2 is enough where it is unbiased."""
    rank_one, weights = problem.kind.covariances.has_rank_one_rows, problem.rows.unit_weights
    if kind == "model" or (kind in ("HC3", "HC3w") and rank_one and has_own_variance(problem)):
        kind = "HC2"
    if weights is not None and problem.weight_scale != 1:
        weights = weights * problem.weight_scale
    return Units(kind, problem.rows.frequencies, weights)


def judge(problem: Problem, evidence: Evidence, parameters: int, tested: int = 1) -> Verdict:
    """The rule, for a fit of so many parameters and a test of so many contrasts."""
    spare = evidence.units - parameters
    shown = 2 * evidence.rows / (np.maximum(evidence.kurtosis, 3) - 1)
    dispersion = evidence.pearson / np.maximum(spare, 1)
    if has_own_variance(problem):
        return _beside_model(problem, evidence, spare, shown, dispersion)

    enough = _enough_df(spare, tested)
    floor = evidence.weighting * dispersion * ramp(shown, np.minimum(_ENOUGH_TO_SHOW, enough))
    df = 1 / (1 / evidence.rows + 3 * _unevenness(problem) / evidence.terms)
    usual = spare if problem.kind.estimates_dispersion else np.inf
    return Verdict(evidence.sandwich, floor, _blended(df, enough, usual))


def _beside_model(
    problem: Problem, evidence: Evidence, spare: Floats, shown: Floats, dispersion: Floats
) -> Verdict:
    """Only the part of the variance that the model does not account for is estimated."""
    own, weighting = problem.kind.covariances, evidence.weighting
    may_exceed = own.default != "model" or problem.rows.trials is not None
    saturated, excess = spare < 1, np.ones(len(spare))
    if may_exceed and own.has_rank_one_rows:
        excess = np.where(saturated, 1, np.maximum(1, dispersion / problem.weight_scale))
    sandwich = evidence.sandwich + excess * evidence.unseen
    floor = np.where(saturated, 0, weighting * excess * ramp(shown, _ENOUGH_TO_SHOW))
    # Residuals that all but vanish would leave only the likelihood's rounding errors to test.
    floor = np.where(sandwich < 1e-8 * weighting, np.maximum(floor, weighting), floor)
    estimated = np.minimum(1, np.abs(1 - weighting / np.maximum(sandwich, floor)))
    noise = np.minimum(1 / evidence.rows + 1 / evidence.terms, 1 / np.clip(spare, 1, FEWEST_DF))
    with np.errstate(divide="ignore"):
        return Verdict(sandwich, floor, np.where(saturated, np.inf, 1 / (estimated * noise)))


def ramp(value: Floats, end: Floats | float) -> Floats:
    """1 up to half of `end`, and 0 from `end` on."""
    return np.clip(2 - 2 * value / end, 0, 1)


def _enough_df(spare: Floats | float, tested: int) -> Floats:
    return np.minimum(_AMPLE_DF, np.maximum(3 * tested, np.divide(spare, 4)))


def _blended(df: Floats, enough: Floats, usual: Floats | float) -> Floats:
    share = ramp(df, enough)
    with np.errstate(divide="ignore"):
        mixed = 1 / (share / df + (1 - share) / usual)
    return np.where(share > 0, np.clip(mixed, 1, usual), usual)


def _unevenness(problem: Problem) -> float:
    """The share of the sample that unequal weights lose, by Kish's effective size."""
    weights = problem.rows.unit_weights
    if weights is None:
        return 0.0
    return 1 - 1 / float(np.average(weights**2, weights=problem.rows.repeats))


def weighted_cluster_df(freedom: Satterthwaite, contrasts: Floats, df: Floats) -> Floats:
    """Satterthwaite's take weights for precisions. Very unequal ones leave few clusters counting.

    So the noise of the clusters' own terms is added, once the weights lose half of the sample.
    """
    problem = freedom.estimate.problem
    lost = _unevenness(problem)
    share = lost * float(ramp(np.asarray(1 - lost), 0.5))
    if share == 0:
        return df
    core, noise = freedom.estimate.sandwich(), np.zeros(len(contrasts))
    for codes in freedom.clusters:
        scores = core.cluster_meat(codes, freedom.power, contrasts[:0], 1).scores
        terms = np.square(scores[:, : contrasts.shape[1]] @ contrasts.T)
        terms /= np.maximum(terms.sum(axis=0), 1e-300)
        noise = np.maximum(noise, np.square(terms).sum(axis=0))
    return np.maximum(1, 1 / (1 / df + share * noise))


@dataclass(frozen=True, eq=False)
class FewRows:
    """The rule for one fit. Contrasts are whitened, one a row."""

    estimate: Estimate
    kind: str  # of the fit's covariance
    typical: float = 1.0  # a variance of its meat's size
    # No contrast has fewer degrees of freedom, and the residuals have no larger kurtosis.
    least_df: float = 0.0
    most_kurtosis: float = np.inf

    @classmethod
    def beside(cls, estimate: Estimate, kind: str, meat: _core.Meat) -> FewRows:
        """With the bounds that came with the sandwich's meat."""
        rows, kurtosis = estimate.rows, np.inf
        if not rows.has_sizes and 1e-250 < meat.fourths < 1e250:
            kurtosis = len(rows) * meat.fourths / meat.squares**2
        least = 1 / max(meat.heaviest, 1e-300) - 1
        return cls(estimate, kind, float(meat.value.diagonal().max()) or 1.0, least, kurtosis)

    @property
    def is_idle(self) -> bool:
        """Whether the rule is sure to leave the sandwich's Wald inference as it is."""
        shown = 2 * self.least_df / (max(self.most_kurtosis, 3) - 1)
        is_ample = self.least_df >= _AMPLE_DF and shown >= _ENOUGH_TO_SHOW
        return is_ample and not has_own_variance(self.estimate.problem)

    @property
    def has_residuals(self) -> bool:
        """Whether there are more rows of trials than parameters."""
        rows = self.estimate.rows
        return bool(
            (len(rows) if rows.frequencies is None else rows.frequencies.sum()) > self._parameters
        )

    def verdict(self, contrasts: Floats, tested: int = 1) -> Verdict:
        table = self._evidence(contrasts, self._units)[0]
        return judge(self.estimate.problem, Evidence(*table.T), self._parameters, tested)

    def axes(self, basis: Floats) -> Floats:
        """The rotation of these orthonormal contrasts that leaves them uncorrelated."""
        table, seen, unseen = self._evidence(basis, self._units, joint=True)
        problem, one = self.estimate.problem, Evidence(*table[:1].T)
        one = one._replace(sandwich=np.zeros(1), unseen=np.ones(1))
        worth = judge(problem, one, self._parameters).sandwich  # of the part that is unseen
        axes: Floats = np.linalg.eigh(seen + worth * unseen)[1]
        return axes

    def design_df(self, contrasts: Floats) -> Floats:
        """Degrees of freedom from the design alone, for Wald limits of any number of contrasts."""
        usual, enough = plain_df(self.estimate), _enough_df(self.estimate.residual_df, 1)
        rows, moves = np.full(len(contrasts), np.inf), np.flatnonzero(contrasts.any(axis=1))
        units = Units(self.kind, self.estimate.rows.repeats, None)
        for first in range(0, len(moves) if self.least_df < enough else 0, _CONTRASTS_AT_ONCE):
            part = moves[first : first + _CONTRASTS_AT_ONCE]
            rows[part] = Evidence(*self._evidence(contrasts[part], units, _LIGHTEST)[0].T).rows
        return _blended(rows, enough, usual)

    @property
    def _units(self) -> Units:
        return units_of(self.estimate.problem, self.kind)

    @property
    def _parameters(self) -> int:
        return self.estimate.rows.observations - self.estimate.residual_df

    def _evidence(
        self, contrasts: Floats, units: Units, lightest: float = 0.0, *, joint: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        scaled = contrasts / np.abs(contrasts).max(axis=1, keepdims=True)  # or squares may overflow
        return self.estimate.sandwich().row_evidence(*units, scaled, self.typical, lightest, joint)
