"""Logistic, probit and complementary log-log regression."""

from dataclasses import replace

import numpy as np
from scipy.special import entr

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints
from steadfit._data.checks import EVENT, GIVE_TRIALS, RowChecker
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, NullLaws, Wording
from steadfit._models.scales import LOGIT

from .model import ROBUST_BY_DEFAULT, Glm, Terms
from .separation import glm_separation

_FIRTH = "Firth's penalized likelihood (Firth 1993; Heinze and Schemper 2002)"
_JEFFREYS = "the Jeffreys-prior penalty (Kosmidis and Firth 2021)"  # it does not remove the bias
# The model's name, what exp(coefficient) is, and the penalty.
_LINKS = {
    "logit": ("logistic regression", "odds ratio", _FIRTH),
    "probit": ("probit regression", None, _JEFFREYS),
    "cloglog": ("complementary log-log regression", "hazard ratio", _JEFFREYS),
}
_IN_RANGE = EVENT._replace(
    whole=False, remedy=f"{EVENT.remedy} For counts of successes, {GIVE_TRIALS}."
)
_NO_SHARE = EVENT._replace(
    remedy=f"For a share of some trials, make the successes the outcome and {GIVE_TRIALS}, not as "
    "weights. Any other share needs firth=False and a sandwich, the default then."
)


class Binomial(Glm):
    family, links = "binomial", tuple(_LINKS)
    # Signs guard against a variance or a shape that the model has wrong.
    null_laws = NullLaws(("outcomes", "signs"), (), is_cosine=True)
    mean_scale = LOGIT
    predictions: tuple[str, ...] = ("risk", "link", "response", "flac", "flic")
    is_quadratic, estimates_dispersion, counts_events = False, False, True

    def __init__(self, link: object = None) -> None:
        super().__init__(link)
        (name, ratio, penalty), is_logit = _LINKS[self.link], self.link == "logit"
        self.wording = Wording(
            name, "binomial", "y", "risk", ratio, "Events/N", penalty, name + "{penalty}", (), ""
        )
        allowed = (*ROBUST_BY_DEFAULT.allowed, *["augmented"] * is_logit)
        self.covariances = ROBUST_BY_DEFAULT._replace(default="model", allowed=allowed)

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        y = rows.y
        if rows.trials is not None:
            if (wrong := (y < 0) | (y > rows.trials) | (y != np.rint(y))).any():
                remedy = "Pass the number of successes, not their proportion."
                checker.refuse(wrong, "y", y, "be a whole number from 0 to trials", remedy)
            return
        checker.refuse_added_outcomes()
        if _core.misfits(y, 0, 1, True) is not None:
            checker.require("y", y, _IN_RANGE)
            if firth:
                checker.require("y", y, _NO_SHARE)

    def is_quasi(self, rows: Rows) -> bool:
        return rows.has_fractions

    def lacks(self, rows: Rows) -> str | None:
        if not rows.y.any():
            return "no events"
        return "only events" if (rows.response == 1).all() else None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return glm_separation(X, cannot_fall=rows.y > 0, cannot_rise=rows.response < 1)

    def dispersion(self, fit: Fitted) -> float:
        return 1.0

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> None:
        return None

    def is_exact(self, fit: Fitted) -> bool:
        return self.lacks(fit.rows) is not None

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        return core_loglik

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        mean, _, _, weight = self.terms(eta, np.zeros(len(eta)))
        return mean, np.sqrt(weight * mean * (1 - mean))

    def unit_deviance(self, y: Floats, terms: Terms) -> Floats:
        return -2 * (terms.loglik + entr(y) + entr(1 - y))

    def as_ranking(self, rows: Rows) -> tuple[Kind, Rows, Ints]:
        """With all at one time, each event is compared with each row that has none."""
        from steadfit._models.cox.model import Cox  # it imports this package

        self._require_events(rows, "concordance")
        if self.lacks(rows):
            raise InputError("Every row has the same outcome, so no pair compares. Use more rows.")
        counts = np.concatenate([rows.y, (1 if rows.trials is None else rows.trials) - rows.y])
        has_none, source = np.divmod(np.flatnonzero(counts), len(rows))
        taken = rows.take(source)
        copies = counts[counts > 0] * (1 if taken.frequencies is None else taken.frequencies)
        frequencies = None if rows.repeats is None else copies
        timed = replace(taken, y=1.0 - has_none, time=np.ones(len(source)), trials=None)
        return Cox("breslow"), replace(timed, frequencies=frequencies), source

    def assessor(self, fit: Fitted, by_horizon: Bools | None) -> _core.Assessor:
        self._require_events(fit.rows, "validate")
        model = fit.solution.model
        assert isinstance(model, _core.Glm)
        return _core.binary_assessor(model)

    def _require_events(self, rows: Rows, caller: str) -> None:
        if self.is_quasi(rows):
            raise InputError(
                f"{caller}() compares events with non-events, and this outcome holds shares. Make "
                f"the successes the outcome and {GIVE_TRIALS}."
            )

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within import conditional, crossed, profiled  # all derive from this

        if self.link != "logit":
            return profiled.ProfiledBinomial(factors, self.link)
        return conditional.ConditionalLogistic() if factors == 1 else crossed.CrossedLogistic()

    def pooled_repeats(self, rows: Rows) -> Rows:
        assert rows.frequencies is not None
        return replace(rows, y=rows.y * rows.frequencies, trials=rows.repeats, frequencies=None)
