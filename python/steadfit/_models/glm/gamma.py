"""Gamma regression with the log link: a positive outcome whose spread grows with its mean."""

import numpy as np
from scipy.special import gammaln

from steadfit import _core
from steadfit._base import Floats
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._data.checks import RowChecker
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, NullLaws, Wording
from steadfit._models.scales import LOG

from .model import ROBUST_BY_DEFAULT, Glm, exponential

ROUNDING = 1e-28  # the dispersion that an exact fit leaves


class Gamma(Glm):
    family, links = "gamma", ("log",)
    wording = Wording(
        name="gamma regression",
        short="gamma",
        outcome="y",
        mean="mean",
        ratio="ratio of means",
        counts="N",
        penalty=None,  # the information is constant, and so is Jeffreys's penalty
        method="gamma regression with a log link and Pearson's estimate of the dispersion",
        details=(),
        compared="",
    )
    covariances = ROBUST_BY_DEFAULT
    null_laws = NullLaws(("signs", "permutations"), (), is_cosine=True)
    mean_scale = LOG
    predictions = ("response", "link")
    is_quadratic, estimates_dispersion, counts_events = False, True, False

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        checker.refuse_trials(rows)
        if (wrong := rows.y < 1 / MAX_MAGNITUDE).any():
            remedy = "For amounts that may be 0, use family='poisson' with firth=False."
            checker.refuse(wrong, "y", rows.y, "be positive", remedy)

    def is_quasi(self, rows: Rows) -> bool:
        return False

    def lacks(self, rows: Rows) -> None:
        return None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return {}

    def dispersion(self, fit: Fitted) -> float:
        return max(self.pearson_dispersion(fit), ROUNDING)

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> float:
        return 1 / self.dispersion(fit)

    def is_exact(self, fit: Fitted) -> bool:
        return self.dispersion(fit) <= 1e4 * ROUNDING

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        """At the shape n / deviance, as in R."""
        n = fit.rows.observations
        shape = 1 / np.maximum(-2 * core_loglik / n, ROUNDING)
        loglik: Floats = n * (log_density_at_mean(shape) - 0.5) - fit.total(_log_outcomes)
        return loglik

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        return exponential(eta)

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within.profiled import ProfiledGamma  # it derives from this class

        return ProfiledGamma(factors)

    def pooled_repeats(self, rows: Rows) -> None:
        return None


def log_density_at_mean(shape: Floats) -> Floats:
    """For a mean of 1. Stirling's series takes over where the exact terms would cancel."""
    exact = shape * (np.log(shape) - 1) - gammaln(shape)
    return np.where(shape < 1e5, exact, np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape))


def _log_outcomes(fit: Fitted) -> float:
    logs, weights = np.log(fit.rows.y), fit.rows.total_weights
    return float(logs.sum() if weights is None else logs @ weights)
