"""What Cox's model with time-varying effects says about itself, where it differs from Cox's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints, listing
from steadfit._base.sizes import MAX_SPLIT_ROWS, MAX_SPLITS_PER_ROW
from steadfit._data.blocks import Columns, dense
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._data.varying import Varying
from steadfit._models.cox.model import Cox, intervals_at_risk, ranked_times
from steadfit._models.cox.sums import CoxSums
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind

from .groups import group_spans, groups_of, spanning_pairs
from .separation import varying_separation
from .sums import VaryingSums

_CONSTANT = "Leave the time-varying terms out: strata(x) lets a factor's effect change freely."
_ONE_PREDICTOR = f"It needs each row's linear predictor, and that changes with time. {_CONSTANT}"
_REFUSALS = {
    **dict.fromkeys(("concordance", "validate", "plot.residuals"), _ONE_PREDICTOR),
    **dict.fromkeys(("select", "scan", "collinearity_test", "unpenalized_profile"), _ONE_PREDICTOR),
    "univariable": f"An effect that changes with time has no term to show alone. {_CONSTANT}",
    "subgroups": "It compares constant effects, and here one changes with time. Add the subgroup's "
    "product with the treatment, and use effect() and fit.test().",
    "check_ph": "A ratio already changes with time. To test another, add its x:log(time), and read "
    "that term's p-value.",
}


def with_varying(kind: Kind, varying: Varying) -> Kind:
    """The form of a timed model in which these columns change with time."""
    if type(kind) is not Cox:
        raise InputError(f"{varying.names[0]} changes with time. {kind.refusals['with_varying']}")
    return TimeVaryingCox(kind.ties, varying)


class TimeVaryingCox(Cox):
    """The core's design holds each varying column at one value of f, and shifts it from there."""

    varies_with_time = True
    row_residuals = residual_kinds = ()
    refusals = MappingProxyType(_REFUSALS)

    def __init__(self, ties: object, varying: Varying, columns: Sequence[str] = ()) -> None:
        super().__init__(choice(ties, "ties", ("efron", "breslow")))
        self._varying = varying.among(columns) if columns else varying
        self._positions = [columns.index(name) for name in self._varying.names if columns]
        self.wording = self.wording._replace(
            name="Cox regression with time-varying effects",
            short="time-varying Cox",
            method=self.wording.method.replace("(Cox 1972)", "(Cox 1972) for time-varying effects"),
        )

    def for_columns(self, names: Sequence[str]) -> Kind:
        return TimeVaryingCox(self.ties, self._varying, names)

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        group, of_group = groups_of(self._varying.of_row, rows)
        self._check_size(rows, group, len(of_group))
        held = self._held(rows)
        columns = [column for block in blocks for column in dense(block).reshape(len(rows), -1).T]
        for k, j in enumerate(self._positions):
            columns[j] = self._varying.of_row[:, k] * held[k]
        times = *ranked_times(rows), rows.y, rows.strata
        sizes = weights, rows.frequencies, rows.offset
        varying = np.array(self._positions, np.int32), group, of_group, self._varying.of_time - held
        return _core.TimeVaryingCox(
            columns, len(rows), self.is_efron, *times, *sizes, *varying, threads
        )

    def compared_rows(self, X: Columns, rows: Rows) -> tuple[Columns, Ints]:
        """At the rows' own times alone, columns can coincide that differ in the risk sets."""
        (enters, leaves), events = intervals_at_risk(rows), np.flatnonzero(rows.y)
        row, time = spanning_pairs(enters, leaves, groups_of(self._varying.of_row, rows)[0])
        event_at = np.empty(leaves.max(), np.int64)
        event_at[enters[events]] = events
        compared, varying = dense(X)[row], self._varying
        compared[:, self._positions] = varying.of_row[row] * varying.of_time[event_at[time]]
        return compared, time

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return self.separation_after(np.asarray, X, rows, model)

    def separation_after(
        self, change: Callable[[Floats], Floats], X: Floats, rows: Rows, model: _core.Model
    ) -> dict[int, int]:
        group, of_group = groups_of(self._varying.of_row, rows)
        X[:, self._positions] = 0
        shifts = self._positions, of_group, self._varying.of_time
        return varying_separation(X, *intervals_at_risk(rows), rows.y > 0, group, shifts, change)

    def risk_sums(self, fit: Fitted, wanted_for: str) -> CoxSums:
        return VaryingSums(fit, self._positions, self._varying, self._held(fit.rows))

    def _held(self, rows: Rows) -> Floats:
        """The events' mean of each f, but no nearer to 0 than their spread, so that u shows."""
        at_events = self._varying.of_time[rows.y > 0]
        mean = at_events.mean(axis=0)
        held: Floats = np.copysign(np.maximum(np.abs(mean), at_events.std(axis=0)), mean)
        return held

    def _check_size(self, rows: Rows, group: Ints, groups: int) -> None:
        limit = max(MAX_SPLIT_ROWS, MAX_SPLITS_PER_ROW * len(rows))
        if groups * np.count_nonzero(rows.y) <= limit:
            return
        first, end = group_spans(*intervals_at_risk(rows), group)
        if (needed := int((end - first).sum())) > limit:
            raise InputError(
                f"{listing(self._varying.names)} would need {needed:,} split rows, one for each "
                f"different value at risk at each event time, and the limit is {limit:,}. Round "
                "the column to fewer values, as in np.round(x, 1), or make the times coarser."
            )
