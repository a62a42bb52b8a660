"""Counts whose variance is μ + μ² / shape. With an infinite shape they are Poisson counts."""

import math
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
from scipy.special import betaln, rel_entr

from steadfit import _core
from steadfit._base import Floats
from steadfit._base.sizes import MAX_COUNT
from steadfit._data.checks import RowChecker, Rule
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind

from .poisson import Poisson

_OWN_SHAPE = "Each model that it compares would need its own estimate of the shape"
_COUNT = Rule(
    MAX_COUNT,
    True,
    f"hold whole counts from 0 to {MAX_COUNT:g}",
    "For a rate, pass the count with an offset of log(exposure). For amounts, use "
    "family='poisson' with firth=False.",
)


class NegativeBinomial(Poisson):
    family = "negative_binomial"
    wording = Poisson.wording._replace(
        name="negative binomial regression",
        short="negative binomial",
        penalty="the Jeffreys-prior penalty (Jeffreys 1946) on the coefficients",
        method="negative binomial regression{penalty}, and estimated the shape by maximum "
        "likelihood",
    )
    builds_submodels, extra_parameters = False, 1
    refusals: Mapping[str, str] = MappingProxyType(
        {
            "select": f"{_OWN_SHAPE}. Fit family='poisson' and select by criterion='QAICF'.",
            "scan": f"{_OWN_SHAPE}. Scan a fit with family='poisson', whose default errors allow "
            "for overdispersion.",
            "collinearity_test": "Each outcome that it draws would need its own estimate of the "
            "shape. Test a fit with family='poisson', whose draws allow for overdispersion.",
        }
    )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        checker.refuse_trials(rows)
        checker.require("y", rows.y, _COUNT)

    def solve(
        self, model: _core.Model, firth: bool, init: Floats | None, known_finite: bool, threads: int
    ) -> _core.Solution | list[int]:
        assert isinstance(model, _core.Glm | _core.Profiled)
        return _core.fit_with_shape(model, firth, init, known_finite, threads)

    @property
    def core_family(self) -> tuple[str, str]:
        """A fit starts from Poisson counts, and finds the shape."""
        return Poisson.family, self.link

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        """Those of the Poisson model, put right for the larger variance."""
        poisson, shape = super().residuals(fit, kind), self.shape(fit)
        if kind == "response" or math.isinf(shape):
            return poisson
        y, mean = fit.rows.y, self.response(self.predictors(fit))[0]
        if kind == "pearson":
            return poisson / np.sqrt(1 + mean / shape)
        half = rel_entr(y, mean) + (y + shape) * np.log1p((mean - y) / (y + shape))
        weights = 1 if fit.weights is None else fit.weights / fit.rows.copies
        return np.asarray(np.sign(y - mean) * np.sqrt(2 * weights * np.maximum(half, 0)))

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within import profiled  # it derives from this class

        return profiled.ProfiledNegativeBinomial(factors)

    def without_shape(self) -> Kind:
        return Poisson()

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> float:
        return 1 / alpha if (alpha := _alpha_of(fit)) else math.inf

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        if math.isinf(shape := self.shape(fit)):
            return super().full_loglik(core_loglik, fit)
        positive = fit.rows.y > 0  # a count of 0 is certain at a mean of 0
        y = fit.rows.y[positive]
        perfect = (
            -np.log(y) - betaln(y, shape) - y * np.log1p(shape / y) - shape * np.log1p(y / shape)
        )
        weights = np.ones(len(y)) if fit.weights is None else fit.weights[positive]
        return core_loglik + float(perfect @ weights)


def _alpha_of(fit: Fitted) -> float:
    model = fit.solution.model
    assert isinstance(model, _core.NegativeBinomial | _core.Profiled)
    return model.alpha
