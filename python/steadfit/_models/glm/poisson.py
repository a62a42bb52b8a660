"""Poisson regression."""

import numpy as np
from scipy.special import gammaln, xlogy

from steadfit import _core
from steadfit._base import Floats
from steadfit._base.sizes import MAX_COUNT
from steadfit._data.checks import RowChecker, Rule
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, NullLaws, Wording
from steadfit._models.scales import LOG

from .model import ROBUST_BY_DEFAULT, Glm, exponential
from .separation import glm_separation

_AMOUNT = Rule(MAX_COUNT, False, f"be from 0 to {MAX_COUNT:g}", "Correct those rows.")
_COUNT = Rule(
    MAX_COUNT,
    True,
    "hold whole counts",
    "For a rate, pass the count with an offset of log(exposure). Amounts need firth=False and a "
    "sandwich, which is the default.",
)
_NO_DEVIANCE = 1e-10


class Poisson(Glm):
    family, links = "poisson", ("log",)
    wording = Wording(
        name="Poisson regression",
        short="Poisson",
        outcome="y",
        mean="mean count",
        ratio="rate ratio",
        counts="Events/rows",
        penalty="Firth's penalized likelihood (Firth 1993)",
        method="Poisson regression{penalty}",
        details=(),
        compared="",
    )
    covariances = ROBUST_BY_DEFAULT
    # Drawn counts would need the true law of the overdispersion.
    null_laws = NullLaws(("signs", "matched permutations"), (), is_cosine=True)
    mean_scale = LOG
    predictions = ("response", "link")
    is_quadratic, estimates_dispersion, counts_events = False, False, True

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        checker.refuse_trials(rows)
        checker.require("y", rows.y, _AMOUNT)
        if firth:
            checker.require("y", rows.y, _COUNT)

    def is_quasi(self, rows: Rows) -> bool:
        return rows.has_fractions

    def lacks(self, rows: Rows) -> str | None:
        return None if rows.y.any() else "no events"

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return glm_separation(X, cannot_fall=rows.y > 0, cannot_rise=np.ones(len(rows), bool))

    def dispersion(self, fit: Fitted) -> float:
        return 1.0

    def overdispersion(self, fit: Fitted) -> float | None:
        return self.pearson_dispersion(fit) if fit.residual_df > 0 else None

    def shape(self, fit: Fitted) -> float | None:
        return None

    def is_exact(self, fit: Fitted) -> bool:
        return not fit.rows.y.any() or -fit.solution.loglik < _NO_DEVIANCE

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        return core_loglik + fit.total(_perfect_loglik)

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        return exponential(eta)

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within.absorbed import AbsorbedPoisson  # it derives from this class

        return AbsorbedPoisson(factors)

    def pooled_repeats(self, rows: Rows) -> None:
        return None


def _perfect_loglik(fit: Fitted) -> float:
    y = fit.rows.y
    perfect = xlogy(y, y) - y - gammaln(y + 1)
    return float(perfect.sum() if fit.weights is None else perfect @ fit.weights)
