"""The test that fits to separate rows have the same coefficients."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from steadfit._base import Bools, Floats, InputError
from steadfit._inference.covariance import Covariance, covariance_like
from steadfit._inference.hypotheses import Hypothesis
from steadfit._inference.profile import likelihood_ratios
from steadfit._inference.side_by_side import SideBySide
from steadfit._inference.significance import Test
from steadfit._models.within.counting import is_nested
from steadfit._result.fit import Fit

_TOLERANCE = 1e-3  # in standard errors. The statistic's error is about its square


class Part(NamedTuple):
    fit: Fit
    places: Mapping[int, int]  # for each shared coefficient that it has, its own position
    members: Bools  # its rows among all

    def having(self, common: Mapping[int, float]) -> Hypothesis:
        contrasts = np.eye(len(self.fit.coef))[list(self.places.values())]
        return Hypothesis(contrasts, np.array([common[j] for j in self.places]))

    def deviance(self, hypothesis: Hypothesis) -> float:
        contrasts, values = hypothesis
        return likelihood_ratios(self.fit._estimate, contrasts.T, len(values), values).item()

    def chi_square(self, hypothesis: Hypothesis) -> float:
        """The one with the p-value of the fit's usual test."""
        test = self.fit._inference.test_of(hypothesis, None)
        if math.isinf(test.df_denominator):
            return test.statistic
        return float(special.chdtri(test.df, max(test.pvalue, 1e-300)))


def heterogeneity(parts: Sequence[Part], whole: Covariance) -> Test | None:
    """The parts have the kind of covariance of the `whole`. None if they share no coefficient."""
    if not (df := sum(len(part.places) for part in parts) - len(_shared(parts))):
        return None
    owners = np.argmax([part.members for part in parts], axis=0)
    members = np.any([part.members for part in parts], axis=0)
    is_one_series = whole.hac is not None and not whole.clusters
    if not is_one_series and all(is_nested(w[members], owners[members]) for w in whole.clusters):
        return Test.likelihood_ratio(_least_sum(parts, Part.chi_square), df)

    if whole.estimate.groups:
        raise InputError("Stratified subgroups that share clusters must have the same levels.")
    problem = whole.estimate.problem.on_rows(members)
    rows = [part.members[members] for part in parts]
    estimate = SideBySide(problem, [part.fit._estimate for part in parts], rows)
    covariance = covariance_like(whole, estimate, members)
    ratio = _least_sum(parts, Part.deviance) if covariance.uses_likelihood else None
    return covariance.calibrated_joint_test(_no_differences(parts, estimate), ratio=ratio)


def _shared(parts: Sequence[Part]) -> list[int]:
    return sorted({j for part in parts for j in part.places})


def _no_differences(parts: Sequence[Part], estimate: SideBySide) -> Hypothesis:
    pairs: list[tuple[int, int]] = []
    for j in _shared(parts):
        own = [estimate.starts[k] + p.places[j] for k, p in enumerate(parts) if j in p.places]
        pairs += pairwise(own)
    contrasts = np.zeros((len(pairs), len(estimate.coef)))
    np.put_along_axis(contrasts, np.array(pairs), [-1, 1], axis=1)
    return Hypothesis(contrasts, np.zeros(len(pairs)))


def _least_sum(parts: Sequence[Part], statistic: Callable[[Part, Hypothesis], float]) -> float:
    """Over the common values. For likelihood ratios, that is the joint fit's ratio."""
    shared = _shared(parts)
    precision, pull = np.zeros((2, len(shared)))
    for fit, places, _ in parts:
        at, own = np.searchsorted(shared, list(places)), list(places.values())
        variances = fit._estimate.dispersion * np.square(fit._estimate.root[own]).sum(axis=1)
        weights = 1 / np.fmax(variances, fit.se[own] ** 2).clip(1e-200)
        precision[at] += weights
        pull[at] += weights * fit.coef[own]

    def total(shift: Floats) -> float:
        common = dict(zip(shared, pull / precision + shift / np.sqrt(precision), strict=True))
        return sum(statistic(part, part.having(common)) for part in parts)

    start, step = np.zeros(len(shared)), _TOLERANCE / 10
    return max(float(optimize.minimize(total, start, tol=_TOLERANCE, options={"eps": step}).fun), 0)
