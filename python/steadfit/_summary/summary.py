"""What `print(fit)` shows."""

from collections.abc import Iterator

import numpy as np

from steadfit._base import Floats, counted, directions, joined, listing
from steadfit._data.rows import Instants, Rows
from steadfit._inference.criteria import criteria
from steadfit._inference.inference import Inference
from steadfit._inference.profile import failures_as_nan
from steadfit._inference.significance import GAP, format_df, format_pvalue, has_gap_at_zero
from steadfit._models import Problem

from .adjustments import adjustments
from .methods import event_counts
from .ratios import curve_coefficients
from .shape import shape_note
from .sheet import Sheet, number, ratio

MARK = "*"
NOT_ESTIMABLE = "n.e."  # the covariance's notes say why
NOT_CONVERGED = "n.c."
NOT_CONVERGED_NOTE = f"{NOT_CONVERGED}: the fit for this limit or test did not converge."


def summarize(fit: Inference) -> Sheet:
    spec = fit.estimate.problem.spec
    scale, separation = spec.kind.wording.ratio, fit.estimate.separation
    limit = ratio if scale else number
    with failures_as_nan():
        limits, pvalues = fit.limits(0.95), fit.tests()[1]
    columns = {
        "": [
            f"{name} {MARK}" if name in separation else name for name in fit.estimate.problem.names
        ],
        "coef": list(map(number, fit.estimate.coef)),
        "se": list(map(number, fit.covariance.se)),
    }
    if scale:
        columns[scale] = list(map(ratio, fit.estimate.coef))
    for side, values in zip(("lower", "upper"), limits.T, strict=True):
        columns[f"95% {side}"] = list(map(limit, values))
    is_per_row = fit.covariance.checks_rows and fit.covariance.uses_likelihood
    are_vast = is_per_row or fit.covariance.beside_model is not None  # or most of them are
    if len(_degrees(fit)) > 1 and not are_vast:
        columns["df"] = [f"{df:.1f}" for df in fit.calibration.df]
    columns["p"] = list(map(format_pvalue, pvalues))

    blanks = [NOT_ESTIMABLE if np.isnan(se) else NOT_CONVERGED for se in fit.covariance.se]
    for cells in list(columns.values())[2:]:
        cells[:] = [b if cell == "nan" else cell for cell, b in zip(cells, blanks, strict=True)]

    title = spec.name
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    notes = [*_omission_notes(fit), *_separation_notes(fit), *_gap_notes(fit, limits, pvalues)]
    notes += blank_curve_ratios(fit.estimate.problem, rows)
    if any(NOT_CONVERGED in row[1:] for row in rows):
        notes.append(NOT_CONVERGED_NOTE)
    notes += [*choice_notes(fit.estimate.problem), *_method_notes(fit), _likelihood_note(fit)]
    return Sheet(title[0].upper() + title[1:], list(_facts(fit)), list(columns), rows, notes)


def choice_notes(problem: Problem) -> Iterator[str]:
    if problem.chosen_by:
        yield (
            f"The terms were chosen by {problem.chosen_by} on these data. The limits and p-values "
            "ignore that, and overstate the evidence; the selection's stability() allows for it."
        )


def blank_curve_ratios(problem: Problem, rows: list[list[str]]) -> list[str]:
    """Empty the ratio and its limits, which follow `se`, in a curve's rows. Return the note."""
    scale = problem.kind.wording.ratio
    if not scale or not (columns := curve_coefficients(problem)):
        return []
    for j in columns:
        rows[j][3:6] = "", "", ""
    return [f"A coefficient of a spline or polynomial is no {scale} on its own: use sf.effect()."]


def _degrees(fit: Inference) -> Floats:
    """The distinct degrees of freedom of the default tests."""
    df = fit.calibration.df
    return np.unique(df[~np.isnan(df)])


def _facts(fit: Inference) -> Iterator[str]:
    problem = fit.estimate.problem
    rows = problem.rows
    if problem.encoder is not None:
        yield problem.encoder.formula
    used = f"{counted(len(rows), 'row')} used"
    if problem.rows.observations != len(rows):
        used += f" ({problem.rows.observations:,} observations)"
    facts = [used, *dropped_facts(rows, len(problem.dropped), problem.instants)]
    if problem.shows_events:
        facts += event_counts(rows.events, rows.competing_events)
    if fit.estimate.groups is not None:
        facts.append(fit.estimate.groups.counts_text("groups absorbed"))
    elif rows.strata is not None:
        count = rows.strata_count
        facts.append(f"{count:,} {'stratum' if count == 1 else 'strata'}")
    if rows.weights is not None:
        facts.append("weighted")
    yield ", ".join([*facts, *problem.kind.wording.details])


def _omission_notes(fit: Inference) -> Iterator[str]:
    if omission := fit.estimate.problem.omission:
        names = listing(omission.names, limit=20)
        yield f"Omitted as constant or combinations of earlier columns: {names}."
        if (encoder := fit.estimate.problem.encoder) and encoder.altered:
            yield f"That changes the meaning of {listing(list(encoder.altered))}."


def _separation_notes(fit: Inference) -> Iterator[str]:
    separation = fit.estimate.separation
    if not separation:
        return
    yield (
        f"{MARK} Finite only through the penalty. The data are separated, and without it these "
        f"would diverge: {directions(separation)}."
    )


def _gap_notes(fit: Inference, limits: Floats, pvalues: Floats) -> Iterator[str]:
    rows = zip(fit.estimate.problem.names, limits, pvalues, strict=True)
    if names := [name for name, ends, p in rows if has_gap_at_zero(ends[0], ends[1], p, 0.95)]:
        subject = "each of " * (len(names) > 1) + joined(names)
        yield f"The confidence set of {subject} {GAP} That is why its p is below 0.05."


def _method_notes(fit: Inference) -> Iterator[str]:
    """How the errors, limits and p-values were made."""
    penalized = "penalized " if fit.estimate.problem.spec.firth else ""
    degrees = _degrees(fit)
    if fit.covariance.uses_likelihood:
        method = f"Limits: profile {penalized}likelihood. Tests: {penalized}likelihood ratio."
    elif len(degrees) and np.isinf(degrees).all():
        method = "Limits and tests: Wald, normal."
    else:
        count = format_df(degrees[0]) if len(degrees) == 1 else "each coefficient's"
        method = f"Limits and tests: Wald, t on {count} degrees of freedom."
    yield f"{method} Errors: {fit.covariance.label}."
    yield from fit.covariance.notes
    yield from adjustments(fit, lambda names: listing(list(names), limit=10))
    if (shape := fit.estimate.kind.shape(fit.estimate)) is not None:
        yield shape_note(shape)
    if fit.estimate.is_exact:
        yield "The fit is exact, so its errors and tests reflect nothing but rounding."


def _likelihood_note(fit: Inference) -> str:
    firth = fit.estimate.problem.spec.firth
    penalized = f" (penalized {fit.estimate.penalized_loglik:.2f})" if firth else ""
    name = "Quasi-log-likelihood" if fit.estimate.problem.is_quasi else "Log-likelihood"
    if fit.estimate.kind.covariances.is_composite:
        name = "Scaled composite log-likelihood"
    note = f"{name} {fit.estimate.loglik:.2f}{penalized}"
    if fit.estimate.problem.rows.weights is not None or fit.covariance.forbids_likelihood:
        return f"{note}."  # it does not describe such data, so the criteria mean nothing
    values = criteria(fit.estimate)
    return f"{note}, AICF {values['AICF']:.2f}, BICF {values['BICF']:.2f}."


def dropped_facts(rows: Rows, count: int, instants: Instants) -> Iterator[str]:
    if incomplete := count - instants.rows:
        yield f"{incomplete:,} dropped for missing values" + " or a size of 0" * rows.has_sizes
    if instants.rows:
        events = counted(instants.events, "event")
        yield f"{instants.rows:,} dropped for start = stop (with {events})"
    if not count:
        yield "0 dropped"
