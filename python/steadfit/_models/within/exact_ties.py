"""Cox's discrete model, in which each risk set is conditioned on its number of events."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError
from steadfit._data.blocks import Columns
from steadfit._data.checks import RowChecker
from steadfit._data.follow_up import strata_of
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._models.cox.model import Cox, intervals_at_risk, ranked_times
from steadfit._models.cox.separation import cox_separation
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind

from .counting import NO_NULL_LAWS


class ExactTies(Cox):
    null_laws = NO_NULL_LAWS
    has_separate_rows = False
    refusals = MappingProxyType(
        {
            "validate": "With ties='exact' it has no survival curves. Fit with ties='efron'.",
            "with_varying": "With ties='exact' no effect can. Use ties='efron', or split the rows "
            "at the visits and write Surv(start, stop, event).",
            "stability": "With ties='exact', an event that is drawn twice would be a tie with "
            "itself. Fit with ties='efron'.",
        }
    )

    def __init__(self) -> None:
        super().__init__("breslow")
        self.wording = self.wording._replace(
            ratio="hazard odds ratio",
            method="Cox regression{penalty}, and the exact partial likelihood of the discrete "
            "model for tied times (Cox 1972)",
            details=("exact ties",),
        )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)
        if rows.weights is not None:
            raise InputError(
                "ties='exact' counts the events at each time, so rows cannot have weights. Use "
                "ties='efron', or pass counts of repeated rows as frequencies=."
            )

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        stop, start = ranked_times(rows)
        strata, events = strata_of(rows), rows.y * rows.copies
        times = np.unique(strata * (int(stop.max()) + 1) + stop, return_inverse=True)[1]
        untied = rows.y * (np.bincount(times, events)[times] == 1)
        rest = super().build(blocks, replace(rows, y=untied), weights, intercept, threads)
        outcome = stop, start, strata, events - untied, untied
        return _core.ExactTies(rest, *outcome, rows.frequencies, rows.offset)

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        """Events at one time are not compared, so each is given a time of its own."""
        enters, leaves = intervals_at_risk(rows)
        events = np.flatnonzero(rows.y)
        events = events[np.argsort(enters[events])]
        first, last = np.searchsorted(enters[events], [enters + (rows.y > 0), leaves])
        own, stacked = np.arange(len(events)), np.vstack([X[events], X])
        is_event = np.arange(len(stacked)) < len(events)
        return cox_separation(stacked, np.append(own, first), np.append(own + 1, last), is_event)

    def residuals(self, fit: Fitted, kind: str) -> NoReturn:
        self.risk_sums(fit, "residuals()")

    def risk_sums(self, fit: Fitted, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} needs hazards in continuous time, and ties='exact' fits the odds of an "
            "event at discrete times. Fit with ties='efron' for it."
        )

    def as_ranking(self, rows: Rows) -> tuple[Kind, Rows, None]:
        return Cox("breslow"), rows, None

    def for_drawing(self) -> Kind:
        return self


_BY_TIES = {"efron": Cox("efron"), "breslow": Cox("breslow"), "exact": ExactTies()}


def cox_with_ties(ties: object) -> Cox:
    return _BY_TIES[choice(ties, "ties", _BY_TIES)]
