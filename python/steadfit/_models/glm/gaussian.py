"""Least squares."""

import math

import numpy as np

from steadfit import _core
from steadfit._base import Floats
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._data.checks import RowChecker
from steadfit._data.numbers import refuse_unusable
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, NullLaws, Wording
from steadfit._models.scales import IDENTITY

from .model import ROBUST_BY_DEFAULT, Glm


class Gaussian(Glm):
    family, links = "gaussian", ("identity",)
    wording = Wording(
        name="least-squares regression",
        short="least-squares",
        outcome="y",
        mean="mean",
        ratio=None,
        counts="N",
        penalty=None,
        method="least-squares regression",
        details=(),
        compared="",
    )
    covariances = ROBUST_BY_DEFAULT
    # Signs guard against unequal variance, and permutations against skewed errors.
    null_laws = NullLaws(("signs", "permutations"), ("signs", "permutations"), is_cosine=True)
    mean_scale = IDENTITY
    predictions = ("response", "link")
    is_quadratic, estimates_dispersion, counts_events = True, True, False

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        if 0 < rows.largest_outcome < 1 / MAX_MAGNITUDE:
            refuse_unusable(rows.y, checker.label("y"))

    def is_quasi(self, rows: Rows) -> bool:
        return False

    def lacks(self, rows: Rows) -> None:
        return None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return {}

    def dispersion(self, fit: Fitted) -> float:
        return max(-2 * fit.solution.loglik, _rounding_squares(fit.rows)) / fit.residual_df

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> None:
        return None

    def is_exact(self, fit: Fitted) -> bool:
        return -2 * fit.solution.loglik <= 100 * _rounding_squares(fit.rows)

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        rows = fit.rows
        squares = np.maximum(-2 * core_loglik, _rounding_squares(rows))
        n, weights = rows.observations, rows.unit_weights
        precision = 0 if weights is None else np.average(np.log(weights), weights=rows.repeats)
        loglik: float | Floats = n / 2 * (precision - np.log(2 * math.pi * squares / n) - 1)
        return loglik

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        return eta, np.ones(len(eta))

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within.absorbed import AbsorbedGaussian  # it derives from this class

        return AbsorbedGaussian(factors)

    def pooled_repeats(self, rows: Rows) -> None:
        return None


def _rounding_squares(rows: Rows) -> float:
    """The sum of squares that rounding leaves in an exact fit."""
    return rows.observations * (2e-16 * (rows.largest_outcome or 1e-50)) ** 2
