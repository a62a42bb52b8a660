"""The test that independent fits have the same coefficients, from each fit's own tests."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from steadfit._base import Floats
from steadfit._inference.hypotheses import Hypothesis
from steadfit._inference.significance import Test
from steadfit._result.fit import Fit

_TOLERANCE = 1e-3  # in standard errors. The statistic's error is about its square


class Part(NamedTuple):
    fit: Fit
    places: Mapping[int, int]  # for each shared coefficient that it has, its own position

    def chi_square(self, common: Mapping[int, float]) -> float:
        """The one with the p-value of the fit's usual test of these values."""
        contrasts = np.eye(len(self.fit.coef))[list(self.places.values())]
        values = np.array([common[j] for j in self.places])
        test = self.fit._inference.test_of(Hypothesis(contrasts, values), None)
        if math.isinf(test.df_denominator):
            return test.statistic
        return float(special.chdtri(test.df, max(test.pvalue, 1e-300)))


def heterogeneity(parts: Sequence[Part]) -> Test | None:
    """The least sum of their statistics. For likelihood ratios, that is the joint fit's ratio.

    None if no two of the fits share a coefficient.
    """
    shared = sorted({j for part in parts for j in part.places})
    if not (df := sum(len(part.places) for part in parts) - len(shared)):
        return None
    precision, pull = np.zeros((2, len(shared)))
    for fit, places in parts:
        at, own = np.searchsorted(shared, list(places)), list(places.values())
        weights = 1 / np.square(fit._estimate.root[own]).sum(axis=1)
        weights = np.fmin(weights, 1 / np.maximum(fit.se[own] ** 2, 1e-300))
        precision[at] += weights
        pull[at] += weights * fit.coef[own]

    def total(shift: Floats) -> float:
        common = dict(zip(shared, pull / precision + shift / np.sqrt(precision), strict=True))
        return sum(part.chi_square(common) for part in parts)

    start, step = np.zeros(len(shared)), _TOLERANCE / 10
    least = optimize.minimize(total, start, tol=_TOLERANCE, options={"eps": step}).fun
    return Test.likelihood_ratio(max(float(least), 0), df)
