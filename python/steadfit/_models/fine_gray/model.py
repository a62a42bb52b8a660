"""What Fine and Gray's model says about itself, where that differs from Cox's."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints
from steadfit._data.blocks import Columns
from steadfit._data.checks import RowChecker
from steadfit._data.follow_up import stop_times
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._data.times import time_ranks
from steadfit._models.cox.model import Cox, intervals_at_risk
from steadfit._models.cox.separation import cox_separation

_CAUSE_SPECIFIC = "cox() models the rate of the event among those who have had neither."
_REFUSALS = {
    "collinearity_test": "It has no law from which to draw competing events and censoring under "
    "the null. Use scan(), whose p-values are adjusted for the number of candidates.",
    "validate": "Its measures do not allow for competing events.",
    "concordance": f"Harrell's C does not allow for competing events. {_CAUSE_SPECIFIC}",
    "plot.hazard_ratio": f"Its effects cannot vary with time. {_CAUSE_SPECIFIC}",
    "with_varying": "A Fine-Gray model does not allow that. Put a factor whose effect changes in "
    "strata(), or use cox().",
    "survival": "It models the cumulative incidence of one event, and not survival from all of "
    "them. Use fit.incidence().",
}


class FineGray(Cox):
    family = "fine_gray"
    covariances = Cox.covariances._replace(source="Fine and Gray 1999")
    refusals = MappingProxyType(_REFUSALS)

    def __init__(self, ties: object = "breslow") -> None:
        super().__init__(choice(ties, "ties", ("breslow", "efron")))
        self.wording = self.wording._replace(
            name="Fine-Gray regression",
            short="Fine-Gray",
            mean="cumulative incidence",
            ratio="subdistribution hazard ratio",
            penalty="Firth's penalized likelihood (Firth 1993; Kohl et al. 2015)",
            method=self.wording.method.replace(
                "Cox regression (Cox 1972)",
                "proportional subdistribution hazards regression (Fine and Gray 1999)",
            ),
            curve="incidence",
        )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)
        if rows.competing is None:
            raise InputError(
                'competing must say which rows end in a competing event, as in "status == 2". '
                "If no event competes, use cox()."
            )
        checker.check_competing(rows)
        if rows.start is not None:
            raise InputError(
                "A Fine-Gray model cannot have start times, since it follows each subject from "
                f"time 0 and past a competing event. Write Surv(time, event). {_CAUSE_SPECIFIC}"
            )

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        times = time_ranks(stop_times(rows)), rows.competing, rows.y, rows.strata
        sizes = weights, rows.frequencies, rows.offset
        return _core.FineGray(blocks, len(rows), self.is_efron, *times, *sizes, threads)

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints:
        return super().shared_constants(_staying_at_risk(rows), intercept)

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return cox_separation(X, *intervals_at_risk(_staying_at_risk(rows)), rows.y > 0)


def _staying_at_risk(rows: Rows) -> Rows:
    """The same risk sets without their weights, which are all positive."""
    assert rows.competing is not None
    time = stop_times(rows)
    return replace(rows, time=np.where(rows.competing > 0, time.max(), time))
