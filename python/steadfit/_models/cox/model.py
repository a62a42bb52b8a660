"""What Cox's model says about itself."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from steadfit import _core
from steadfit._base import Array, Bools, Floats, InputError, Ints
from steadfit._base.sizes import MAX_EFRON_REPEATS
from steadfit._data.blocks import Columns
from steadfit._data.checks import EVENT, RowChecker
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._data.times import time_ranks
from steadfit._models.fitted import Fitted
from steadfit._models.glm.model import exponential
from steadfit._models.kind import Covariances, Kind, NullLaws, Wording
from steadfit._models.scales import LOG_LOG

from .separation import cox_separation
from .sums import CoxSums

_TIES = {"efron": "Efron 1977", "breslow": "Breslow 1974"}


class Cox(Kind):
    family, link = "cox", "log"
    covariances = Covariances(
        default="model",
        clustered="CR3",
        allowed=("model", "HC0", "HC1", "HC3", "CR0", "CR1", "CR2", "CR3"),
        source="Lin and Wei 1989",
        has_rank_one_rows=False,
        needs_bartlett=True,
    )
    null_laws = NullLaws(("outcomes",), (), is_cosine=False)
    mean_scale = LOG_LOG
    predictions = ("link", "response")
    row_residuals: tuple[str, ...] = ("martingale", "deviance")
    residual_kinds = (*row_residuals, "schoenfeld", "scaled_schoenfeld")
    is_timed, is_quadratic, estimates_dispersion, counts_events = True, False, False, True

    def __init__(self, ties: object = "efron") -> None:
        self.ties = ties = choice(ties, "ties", _TIES)
        self.is_efron, author = ties == "efron", ties.capitalize()
        self.wording = Wording(
            name="Cox regression",
            short="Cox",
            outcome="event",
            mean="survival",
            ratio="hazard ratio",
            counts="Events/N",
            penalty="Firth's penalized likelihood (Firth 1993; Heinze and Schemper 2001)",
            method=f"Cox regression (Cox 1972){{penalty}}, and {author}'s method for tied times "
            f"({_TIES[ties]})",
            details=(f"{author} ties",),
            compared=" within every risk set",
        )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        checker.require("y", rows.y, EVENT)
        repeats_cost = self.is_efron and rows.frequencies is not None
        if repeats_cost and rows.events > len(rows) + MAX_EFRON_REPEATS:
            raise InputError(
                f"{checker.label('frequencies')} add up to {rows.events:,} events, and Efron's "
                f"method is limited to {MAX_EFRON_REPEATS:,} repeats. Use ties='breslow'."
            )

    def is_quasi(self, rows: Rows) -> bool:
        return False

    def lacks(self, rows: Rows) -> str | None:
        return None if rows.y.any() else "no events"

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        times = *ranked_times(rows, threads), rows.y, rows.strata
        steps = rows.frequencies if rows.efron_steps is None else rows.efron_steps
        sizes = weights, steps, rows.offset
        return _core.Cox(blocks, len(rows), self.is_efron, *times, *sizes, threads)

    def squared_scores(self, rows: Rows) -> Floats:
        return rows.y

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints:
        enters, leaves = intervals_at_risk(rows)
        at_risk, size = leaves > enters, int(leaves.max()) + 1
        # Two successive risk sets share their constant if some row is in both.
        links = np.bincount(enters[at_risk] + 1, minlength=size)
        links -= np.bincount(leaves[at_risk], minlength=size)
        return np.where(at_risk, np.cumsum(links.cumsum() == 0)[enters], -1)

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        assert isinstance(model, _core.Cox)
        enters, leaves = (times.astype(np.int64) for times in model.intervals())
        return cox_separation(X, enters, leaves, rows.y > 0)

    def dispersion(self, fit: Fitted) -> float:
        return 1.0

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> None:
        return None

    def is_exact(self, fit: Fitted) -> bool:
        return False

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        return core_loglik

    def sample_size(self, rows: Rows) -> int:
        return rows.events

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        return exponential(eta)

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        sums, event = self.risk_sums(fit, "residuals()"), fit.rows.y
        if kind == "schoenfeld":
            return sums.schoenfeld
        if kind == "scaled_schoenfeld":
            return sums.scaled_schoenfeld()
        expected = np.maximum(sums.expected_events(), 0)
        martingale = event - expected
        if kind == "martingale":
            return martingale
        squares = -2 * (martingale + xlogy(event, expected))
        return np.asarray(np.sign(martingale) * np.sqrt(np.maximum(squares, 0)))

    def risk_sums(self, fit: Fitted, wanted_for: str) -> CoxSums:
        return CoxSums(fit)

    def as_ranking(self, rows: Rows) -> tuple[Kind, Rows, None]:
        return self, rows, None

    def assessor(self, fit: Fitted, by_horizon: Bools | None) -> _core.Assessor:
        model = fit.solution.model
        assert isinstance(model, _core.Cox)
        return _core.survival_assessor(model, by_horizon)

    def within_groups(self, factors: int) -> Kind:
        if factors > 1:
            raise InputError(
                "A baseline hazard cannot be shared out among crossed factors. Write strata(a, b) "
                "for one in each combination, or C(b) + strata(a)."
            )
        return self

    def for_drawing(self) -> Kind:
        """Ties pull Breslow's estimate towards 0, so outcomes drawn from it would be too alike."""
        return self if self.is_efron else Cox("efron")

    def pooled_repeats(self, rows: Rows) -> None:
        return None


def comparable_pairs(model: _core.Model, risk: Floats) -> Floats:
    """The weight of each row's concordant, discordant and tied partners in a ranking's model."""
    assert isinstance(model, _core.Cox)
    # Equal rows can differ in their last digits, so risks are tied by the rule for times.
    return _core.comparable_pairs(model, time_ranks(risk))


def ranked_times(rows: Rows, threads: int = 1) -> tuple[Array, Array | None]:
    """The ranks of the stop times, and of any start times."""
    assert rows.time is not None
    if rows.start is None:
        stop, start = time_ranks(rows.time, threads), None
    else:
        stop, start = time_ranks(np.concatenate([rows.time, rows.start]), threads).reshape(2, -1)
        if (stop == start).any():
            raise InputError(
                f"The row that stops at {rows.time[stop == start][0]:.15g} starts then too, "
                "but for rounding, which leaves no time at risk. Correct or drop such rows."
            )
    return stop, start


def intervals_at_risk(rows: Rows) -> tuple[Ints, Ints]:
    """Each row is at risk at the event times t, latest first, with enters <= t < leaves."""
    times = *ranked_times(rows), rows.y, rows.strata
    enters, leaves = _core.Cox([], len(rows), False, *times, None, None, None, 1).intervals()
    return enters.astype(np.int64), leaves.astype(np.int64)
