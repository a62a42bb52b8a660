"""Regression standardization, or g-computation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from textwrap import fill
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from steadfit._analyses.groupings import one_grouping
from steadfit._base import Bools, Floats, InputError, counted, frame_text, listing, printable
from steadfit._base.literals import PredictionKind
from steadfit._data.options import confidence_level
from steadfit._inference.covariance.alike_trials import ALIKE
from steadfit._models.scales import IDENTITY
from steadfit._result.fit import Fit, require_fit
from steadfit._result.predictions.new_rows import NewRows
from steadfit._result.predictions.predict import (
    WIDENED,
    needs_widening,
    prediction_kind,
    prediction_notes,
    wants_safeguards,
)
from steadfit._result.predictions.risk import Coefficients, coefficients_for, unshrunk_coefficients
from steadfit._result.predictions.varying import require_estimable_at
from steadfit._result.survival.baseline import Baseline, safeguard_notes
from steadfit._result.survival.curves import require_unsplit

from . import limits
from .averages import Averager, Linear
from .limits import Errors, Means
from .scenarios import scenarios
from .survival import AverageCurves, RestrictedMeans, SurvivalAverager

_LINE = 88
_RESTRICTED = {
    "survival": "restricted mean survival time",
    "incidence": "restricted mean time lost",
}
_COMBINED = (
    "Limits and tests of differences and ratios combine those of their two terms (after Zou and "
    "Donner 2008)."
)


@dataclass(frozen=True, eq=False)
class Standardized:
    """Adjusted outcomes. Each frame is indexed by the exposure's value, and any time or level.

    Attributes:
        exposure: The column that was set.
        reference: Its value that the others are compared with.
        measure: What was averaged: `"risk"`, `"probability"`, `"mean count"`, `"mean"`,
            `"survival"`, `"cumulative incidence"`, `"restricted mean survival time"` or
            `"restricted mean time lost"`.
        estimates: `estimate, se, lower, upper` for each value.
        difference: The same and `pvalue`, for each other value less the reference.
        ratio: The same for their ratio, with the `se` of its logarithm. It is NaN where either
            estimate is not positive.
        level: The confidence level.
        covariance: The fit's covariance, which the errors follow.
        separated: The coefficients that are finite only through the penalty.
        notes: Sentences on how the estimates and limits were made, with references.
    """

    __module__ = "steadfit"

    exposure: str
    reference: object
    measure: str
    estimates: pd.DataFrame
    difference: pd.DataFrame
    ratio: pd.DataFrame
    level: float
    covariance: str
    separated: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        parts = {
            f"Standardized {self.measure}": self.estimates,
            f"Difference from {self.exposure} = {self.reference}": self.difference,
            "Ratio (se of its logarithm)": self.ratio,
        }
        tables = (f"{title}\n{frame_text(frame, most_rows=20)}" for title, frame in parts.items())
        note = f"{100 * self.level:g}% limits, from errors by the delta method."
        note = fill(" ".join([note, f"Covariance: {self.covariance}.", *self.notes]), _LINE)
        if self.estimates["se"].isna().any():
            note += "\nErrors are NaN where one cluster or row alone determines a part of them."
        if self.separated:
            note += "\n" + fill(
                "The data are separated, so these estimates rest partly on the penalty. "
                f"Finite only through it: {listing(self.separated)}.",
                _LINE,
            )
        return printable("\n\n".join([*tables, note]))


def standardize(
    fit: Fit,
    exposure: str,
    *,
    values: Sequence[object] | None = None,
    by: object = None,
    times: ArrayLike | None = None,
    horizon: ArrayLike | None = None,
    data: object = None,
    offset: object = None,
    level: float = 0.95,
    kind: PredictionKind | None = None,
    method: Literal["wald"] | None = None,
) -> Standardized:
    """Covariate-adjusted risks, means or survival curves, with their differences and ratios.

    Every row is predicted with the exposure set to each value in turn, and the predictions are
    averaged. Risks are `predict`'s corrected ones. The errors follow the fit's covariance, and
    include the sampling of the fitted rows.

    Args:
        fit: Any fit.
        exposure: A column of the data. A formula carries it into every term and stratum that uses
            it. In a fit from arrays, only that one column is changed.
        values: The values to compare, the reference first. By default a factor's levels, or the
            two values of a binary column.
        by: Average within each of these groups: a column of the formula or of `data`, or a label
            for each row. The groups come first in the index. The model is not refitted, so it
            needs an interaction if the exposure's own ratio may differ between them.
        times: For Cox fits, as in [`Fit.survival`][steadfit.Fit.survival].
        horizon: In place of `times`, for restricted means: the area under each curve up to this
            time, or to each of several. That is the mean time without the event, or for a
            Fine-Gray fit the mean time lost to it.
        data: Another population to average over, taken as fixed. A fit to start/stop rows needs
            one, with a row for each subject.
        offset: For `data`, as in [`Fit.predict`][steadfit.Fit.predict].
        level: The confidence level.
        kind: For binomial fits, which of [`Fit.predict`][steadfit.Fit.predict]'s risks to average.
        method: `"wald"` gives the delta method's plain limits and tests, which miss too often when
            events are few or a row's trials are alike.
    """
    require_fit(fit, "standardize")
    estimate, problem, level = fit._estimate, fit._estimate.problem, confidence_level(level)
    safeguarded = wants_safeguards(method)
    if kind is not None and (problem.kind.is_timed or str(kind) == "link"):
        raise InputError(
            f"standardize() averages the {problem.kind.wording.mean}, which kind={kind!r} does "
            "not give. Leave kind= out."
        )
    if times is not None and horizon is not None:
        raise InputError("times= asks for curves, and horizon= for their areas. Pass only one.")
    require_unsplit(problem)
    if problem.rows.start is not None and data is None:
        raise InputError(
            "Start/stop rows are not subjects, so their average describes no population. Pass "
            "data= with one row for each subject."
        )
    name, rows_at = scenarios(estimate, exposure, values, data, offset)
    populations = list(rows_at.values())
    _check(name, populations)

    def within(members: Bools | None) -> Standardized:
        averager = Averager(
            fit._covariance, populations, data is None, members, safeguarded=safeguarded
        )
        return _standardized(fit, averager, name, rows_at, times, horizon, level, kind, safeguarded)

    if by is None:
        return within(None)
    groups = one_grouping(problem, by, data, len(populations[0]))
    parts = {label: within(groups.codes == k) for k, label in enumerate(groups.labels)}
    first = parts[groups.labels[0]]
    names = [
        f"observed {groups.name}" if groups.name in first.estimates.index.names else groups.name
    ]
    estimates, difference, ratio = (
        pd.concat({label: getattr(part, frame) for label, part in parts.items()}, names=names)
        for frame in ("estimates", "difference", "ratio")
    )
    notes = first.notes
    if unlabelled := int((groups.codes < 0).sum()):
        notes += (f"{groups.name} is missing in {counted(unlabelled, 'row')}.",)
    return replace(first, estimates=estimates, difference=difference, ratio=ratio, notes=notes)


def _standardized(
    fit: Fit,
    averager: Averager,
    name: str,
    rows_at: dict[Any, NewRows],
    times: ArrayLike | None,
    horizon: ArrayLike | None,
    level: float,
    kind: str | None,
    safeguarded: bool,
) -> Standardized:
    covariance, estimate, problem = fit._covariance, fit._estimate, fit._estimate.problem
    chosen, scale, measure = list(rows_at), problem.kind.mean_scale, problem.kind.wording.mean
    within = [] if fit.levels is None else [pd.Index(fit.levels, name="level")]
    kind = prediction_kind(problem, kind)
    predictor = coefficients_for(estimate, kind)
    notes, unshrunk, floors = prediction_notes(problem, kind), None, None
    notes += [ALIKE] * averager.checks_trials
    is_incidence = problem.kind.wording.curve == "incidence"
    is_timed = problem.kind.is_timed or times is not None or horizon is not None
    if is_timed:
        baseline = Baseline(estimate, "times=" if horizon is None else "horizon=")
        if horizon is None:
            curves: SurvivalAverager = AverageCurves(averager, baseline, times)
        else:
            curves = RestrictedMeans(averager, baseline, horizon)
            measure = _RESTRICTED[problem.kind.wording.curve]
        for rows in rows_at.values():
            require_estimable_at(problem, rows, baseline.time[baseline.time <= curves.grid.max()])
        within = [pd.Index(curves.grid, name="time" if horizon is None else "horizon")]
        parts = curves.linears()
        if is_incidence:
            parts = ([linear.complement() for linear in part] for part in parts)
        runs = [_compare(averager, part, predictor) for part in parts]
    else:
        runs = [_compare(averager, averager.means(predictor), predictor)]
    # Each has three rows (value, error, degrees of freedom), by exposure and then by time.
    alone, difference, log_ratio = (np.dstack(r) for r in zip(*runs, strict=True))

    if safeguarded and is_timed:
        survival = 1 - alone[0] if is_incidence else alone[0]
        floors = curves.floors(survival)
        unshrunk = np.array([survival, alone[1]]) if problem.spec.firth else None
        notes += safeguard_notes(problem.kind.wording.curve, is_skewed=problem.spec.firth)
    elif safeguarded and needs_widening(problem, kind):
        other = unshrunk_coefficients(estimate)
        unshrunk = np.stack([averager.errors(m, other) for m in averager.means(other)], axis=1)
        notes.append(WIDENED)

    def means(values: ArrayLike) -> Means:
        def of(array: Floats) -> Floats:
            return array[:, np.asarray(values)].reshape(len(array), -1)

        safeguards = [None if a is None else (of(a)[0], of(a)[1]) for a in (unshrunk, floors)]
        return Means(scale, Errors(*of(alone)), safeguards[0], safeguards[1], is_incidence)

    each = np.arange(len(chosen))
    pair = means(each[1:]), means(0 * each[1:])
    subtracted, divided = (Errors(*a.reshape(3, -1)) for a in (difference, log_ratio))
    with np.errstate(all="ignore"):  # a mean, or its limit, may lie on a bound of its scale
        estimates = limits.estimates(means(each), level)
        if safeguarded and scale != IDENTITY:
            differences = limits.differences(*pair, subtracted, level)
            ratios = limits.log_ratios(*pair, divided, level)
            notes.append(_COMBINED)
        else:
            differences = limits.wald_differences(scale, subtracted, level)
            ratios = limits.wald_contrasts(divided, level)
        ratios |= {column: np.exp(ratios[column]) for column in ("estimate", "lower", "upper")}
    if horizon is not None:  # so far they are shares of the time to the horizon
        for columns, key in product((estimates, differences), ("estimate", "se", "lower", "upper")):
            columns[key] = columns[key] * np.resize(
                curves.grid - baseline.origin, len(columns[key])
            )
    compared = _index(name, chosen[1:], within)
    return Standardized(
        name,
        chosen[0],
        measure,
        pd.DataFrame(estimates, _index(name, chosen, within)),
        pd.DataFrame(differences, compared),
        pd.DataFrame(ratios, compared.copy()),
        level,
        covariance.label,
        tuple(fit.separation),
        tuple(notes),
    )


def _check(name: str, populations: list[NewRows]) -> None:
    first, *others = populations
    if not len(first):
        raise InputError("data has no rows. Pass the population to average over.")
    if all(map(first.equals, others)):
        raise InputError(
            f"The model predicts the same at all these values of {name!r}. Name a column that "
            "its terms use, and values that they tell apart."
        )


def _compare(averager: Averager, linears: list[Linear], predictor: Coefficients) -> list[Floats]:
    reference, *others = linears
    log_reference = reference.log()
    differences = (linear - reference for linear in others)
    log_ratios = (linear.log() - log_reference for linear in others)
    return [
        np.stack([averager.errors(linear, predictor) for linear in group], axis=1)
        for group in (linears, differences, log_ratios)
    ]


def _index(name: str, values: list[Any], within: list[pd.Index[Any]]) -> pd.Index[Any]:
    index: pd.Index[Any] = pd.Index(values, name=name)
    return pd.MultiIndex.from_product([index, *within]) if within else index
