"""What a pooled result says about itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from steadfit._base import counted, joined
from steadfit._inference.profile import failures_as_nan
from steadfit._inference.significance import format_pvalue
from steadfit._summary.methods import (
    event_counts,
    model_sentence,
    profile_scaling,
    sample_notes,
    with_references,
)
from steadfit._summary.sheet import Sheet, number, ratio
from steadfit._summary.summary import (
    MARK,
    NOT_CONVERGED,
    NOT_CONVERGED_NOTE,
    NOT_ESTIMABLE,
    blank_curve_ratios,
)

if TYPE_CHECKING:
    from .result import Pooled


def summarize(pooled: Pooled) -> Sheet:
    problem, separated = pooled._estimate.problem, pooled.separated
    scale = problem.kind.wording.ratio
    with failures_as_nan():
        limits, pvalues = pooled.conf_int(), pooled.pvalues()
    shown = ratio if scale else number
    rows = []
    for j, (name, coef, se, missing) in enumerate(
        zip(pooled.names, pooled.coef, pooled.se, pooled.missing_information, strict=True)
    ):
        cells = [number(coef), number(se), *[ratio(coef)] * bool(scale), *map(shown, limits[j])]
        cells += [format_pvalue(pvalues[j]), f"{missing:.0%}"]
        blank = NOT_ESTIMABLE if np.isnan(se) else NOT_CONVERGED
        label = f"{name} {MARK}" if name in separated else name
        rows.append([label, *(blank if cell.startswith("nan") else cell for cell in cells)])

    sizes = f"{counted(len(problem.rows), 'row')} used, {len(problem.dropped):,} dropped"
    sizes = ", ".join([sizes, *_event_counts(pooled)])
    facts = [*([problem.encoder.formula] if problem.encoder else []), sizes]
    notes = [f"{MARK} {note}" for note in separation_notes(pooled)]
    notes += blank_curve_ratios(problem, rows)
    notes += [f"{method_sentence(pooled)} Errors: Rubin's rules, from the {_errors(pooled)}."]
    notes += ["'missing' is the share of the variance that is due to the missing values."]
    if any(NOT_CONVERGED in row[1:] for row in rows):
        notes.append(NOT_CONVERGED_NOTE)
    if any(NOT_ESTIMABLE in row[1:] for row in rows):
        notes.append(f"{NOT_ESTIMABLE}: one row or cluster alone determines it in some imputation.")
    header = ["", "coef", "se", *[scale or ""] * bool(scale), "95% lower", "95% upper", "p"]
    return Sheet(title(pooled), facts, [*header, "missing"], rows, notes)


def title(pooled: Pooled) -> str:
    name = pooled._estimate.problem.spec.name
    return f"{name[0].upper()}{name[1:]}, pooled over {len(pooled.fits):,} imputations"


def method_sentence(pooled: Pooled) -> str:
    if pooled.fits[0]._covariance.uses_likelihood:
        penalized = "penalized " * pooled._estimate.problem.spec.firth
        return (
            f"Confidence intervals and p-values are from the pooled profile {penalized}likelihoods "
            f"(Heinze et al. 2013){profile_scaling(pooled.fits[0]._inference)}."
        )
    return "Confidence intervals and p-values follow Rubin's rules (Barnard and Rubin 1999)."


def separation_notes(pooled: Pooled) -> Iterator[str]:
    if count := sum(bool(fit.separation) for fit in pooled.fits):
        each = [f"{name} ({times:,})" for name, times in pooled.separated.items()]
        more = f" and {len(each) - 20:,} more" * (len(each) > 20)
        yield (
            f"The data are separated in {count:,} of {len(pooled.fits):,} imputations. Finite only "
            f"through the penalty: {', '.join(each[:20])}{more}."
        )


def pooled_notes(pooled: Pooled) -> Iterator[str]:
    yield f"{title(pooled)}. {method_sentence(pooled)}"
    first = pooled.fits[0]
    if first._covariance.kind != "model" and not first._covariance.uses_likelihood:
        yield f"Each fit has {first._covariance.kind} sandwich standard errors."
    yield from sample_notes(first._inference)
    if count := sum(bool(fit.separation) for fit in pooled.fits):
        yield f"The data are separated in {count:,} of the imputations."


def describe(pooled: Pooled) -> str:
    first = pooled.fits[0]
    events = f" with {joined(counts)}" if (counts := _event_counts(pooled)) else ""
    sentences = [
        model_sentence(first._inference),
        f"It was fitted to each of {len(pooled.fits):,} imputed data sets of "
        f"{counted(pooled.n, 'observation')}{events}, and the estimates were averaged.",
    ]
    if first._covariance.kind != "model":
        sentences.append(f"Each fit's standard errors are from the {_errors(pooled)}.")
    sentences.append(method_sentence(pooled))
    if any(len(columns) > 1 for columns in pooled._estimate.problem.terms.values()):
        sentences.append("Joint tests combine those of the imputations (Li et al. 1991).")
    if count := sum(bool(fit.separation) for fit in pooled.fits):
        sentences.append(f"The data were separated in {counted(count, 'imputation')}.")
    return with_references(sentences)


def _event_counts(pooled: Pooled) -> list[str]:
    """Means over the imputations."""
    if pooled.events is None or not pooled._estimate.problem.shows_events:
        return []
    each = (fit._estimate.problem.rows.competing_events for fit in pooled.fits)
    counts = [count for count in each if count is not None]
    return event_counts(pooled.events, round(sum(counts) / len(counts)) if counts else None)


def _errors(pooled: Pooled) -> str:
    covariance = pooled.fits[0]._covariance
    return (
        "model-based variances"
        if covariance.kind == "model"
        else covariance.label.partition(",")[0]
    )
