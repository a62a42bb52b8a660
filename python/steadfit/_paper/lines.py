"""The lines of a paper's table or forest plot, from a fit or a subgroup analysis."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._analyses.effects import Effect, effects, require_refittable
from .._analyses.subgroups import OK
from .._analyses.univariable import fits_alone
from .._errors import InputError
from .._fit import Fit
from .._inputs.options import confidence_level, flag
from .._problem import INTERCEPT, Rows
from .._reports.labels import Labeller, Relabelling, count_heading
from .._reports.methods import table_notes
from .._reports.summary import ratio_name
from .._types import Ints
from .._wording import counted

MARK = "†"
REFERENCE = "Reference"


@dataclass(frozen=True)
class Cell:
    """One model's entry in a line. `effect` is on the coefficient scale."""

    effect: Effect | None = None
    remark: str = ""  # in place of an effect
    pvalue: float = math.nan


@dataclass(frozen=True)
class Line:
    label: str
    cells: tuple[Cell, ...]
    counts: str = ""
    indented: bool = False


@dataclass(frozen=True)
class Listing:
    lines: list[Line]
    models: tuple[str, ...]  # a heading for each cell of a line
    ratio: str | None  # what exp(coefficient) is, if anything
    level: float
    count_heading: str
    notes: list[str]
    pvalue_heading: str = "p"
    subject: str = ""  # what is estimated, if every line estimates the same

    @property
    def scale(self) -> str:
        return f"{(self.ratio or 'coefficient').capitalize()} ({100 * self.level:g}% CI)"

    @property
    def marks(self) -> list[str]:
        """The note that explains the mark, if any estimate has it."""
        cells = (cell for line in self.lines for cell in line.cells)
        if not any(cell.effect and cell.effect.separated for cell in cells):
            return []
        return [
            f"{MARK} Finite only through Firth's penalty: rely on the limits, not the estimate."
        ]


def listing_of(
    result: Fit | pd.DataFrame, labels: Relabelling, level: float | None, univariable: bool = False
) -> Listing:
    labeller, univariable = Labeller(labels), flag(univariable, "univariable")
    if isinstance(result, Fit):
        return _of_fit(
            result, labeller, confidence_level(0.95 if level is None else level), univariable
        )
    if not (isinstance(result, pd.DataFrame) and "comparisons" in result.attrs):
        raise InputError(
            f"Pass a fit or the frame from subgroups(), not this {type(result).__name__}. For "
            "unadjusted estimates, pass the fit with univariable=True."
        )
    if univariable or level not in (None, result.attrs["level"]):
        raise InputError("level and univariable apply to a fit. Give subgroups() its own level.")
    return _of_subgroups(result, labeller)


def _of_fit(fit: Fit, labeller: Labeller, level: float, univariable: bool) -> Listing:
    problem = fit._estimate.problem
    if not problem.terms:
        raise InputError("The model has no terms to show. Add one, or use fit.table().")
    adjusted = effects(fit, level)
    models = [{t: _cells(fit, t, [adjusted[j] for j in js]) for t, js in problem.terms.items()}]
    if univariable:
        require_refittable(fit, "univariable")
        models.insert(0, {t: _cells(alone, t, rows) for t, alone, rows in fits_alone(fit, level)})
    lines = [
        line
        for term in problem.terms
        for line in _term_lines(
            fit, term, list(zip(*(m[term] for m in models), strict=True)), labeller
        )
    ]
    notes = [*table_notes(fit), *_fit_notes(fit, lines, labeller)]
    headings = ("Univariable", "Adjusted") if univariable else ("",)
    return Listing(lines, headings, ratio_name(problem.spec), level, count_heading(problem), notes)


def _cells(fit: Fit, term: str, rows: list[Effect]) -> list[Cell]:
    """The term's heading, with its joint test, and then its coefficients."""
    heading = Cell()
    if len(rows) > 1:
        try:
            heading = Cell(pvalue=fit.test(term).pvalue)
        except InputError:  # too few clusters for so many coefficients
            heading = Cell(remark="No joint test")
    return [heading, *(Cell(row, pvalue=row.pvalue) for row in rows)]


def _term_lines(
    fit: Fit, term: str, cells: list[tuple[Cell, ...]], labeller: Labeller
) -> Iterator[Line]:
    problem, (heading, *coefficients) = fit._estimate.problem, cells
    levels = problem.encoder.levels(term) if problem.encoder else None
    total = _counts(fit.events, fit.n)
    if levels is None and len(coefficients) == 1:
        is_product = problem.encoder and len(problem.encoder.terms[term].factors) > 1
        yield Line(
            labeller.coefficients(problem, term)[0], coefficients[0], "" if is_product else total
        )
        return
    yield Line(labeller.term(problem, term), heading)
    if levels is None:
        for label, row in zip(labeller.coefficients(problem, term), coefficients, strict=True):
            yield Line(label, row, indented=True)
        return
    remaining, reference = iter(coefficients), (Cell(remark=REFERENCE),) * len(heading)
    names = labeller.levels(problem, term, levels.labels)
    sizes = _level_counts(problem.rows, levels.codes, fit.events is not None)
    for label, column, counts in zip(names, levels.columns, sizes, strict=True):
        yield Line(label, reference if column is None else next(remaining), counts, indented=True)


def _level_counts(rows: Rows, codes: Ints, has_events: bool) -> list[str]:
    events = np.bincount(codes, rows.y if rows.frequencies is None else rows.y * rows.frequencies)
    sizes = np.bincount(codes, rows.repeats)
    return [_counts(e if has_events else None, n) for e, n in zip(events, sizes, strict=True)]


def _counts(events: float | None, n: float) -> str:
    return f"{n:,.0f}" if events is None else f"{events:,.0f}/{n:,.0f}"


def _fit_notes(fit: Fit, lines: list[Line], labeller: Labeller) -> Iterator[str]:
    problem = fit._estimate.problem
    if any(cell.effect is None and cell.pvalue >= 0 for line in lines for cell in line.cells):
        yield "A p-value beside a heading tests all of its lines together."
    terms = problem.encoder.terms.values() if problem.encoder else ()
    if any(len(term.factors) > 1 for term in terms):
        yield "A main effect in an interaction holds at the other variable's reference or 0."
    for name, direction in fit.separation.items():
        if direction * fit.coef[fit.names.index(name)] < 0 and name != INTERCEPT:
            label = labeller.coefficient(problem, name)
            yield f"The estimate for '{label}' opposes the data, too few to outweigh the penalty."


def _of_subgroups(frame: pd.DataFrame, labeller: Labeller) -> Listing:
    facts, lines = frame.attrs, []
    comparisons = {k: labeller.comparison(k, parts) for k, parts in facts["comparisons"].items()}
    subject = next(iter(comparisons.values())) if len(comparisons) == 1 else ""
    notes = [f"Effect of {subject}."] * bool(subject) + facts["methods"]
    for by, part in frame.groupby(level="by", sort=False):
        name, records = labeller.name(str(by)), part.reset_index().to_dict("records")
        lines.append(Line(name, (Cell(pvalue=records[0]["interaction_pvalue"]),)))
        if (reason := records[0]["interaction_status"]) != OK:
            notes.append(f"No test for {name}: {reason}.")
        if unlabelled := facts["unlabelled"][by]:
            notes.append(f"{name} is missing in {counted(unlabelled, 'row')}.")
        for row in records:
            label = labeller.level(str(by), row["subgroup"])
            label += f" ({comparisons[row['term']]})" if len(comparisons) > 1 else ""
            cell = Cell(
                _log_scale(Effect._make(map(row.get, Effect._fields)), facts["exponentiated"])
            )
            if math.isnan(row["estimate"]):
                is_short = len(row["status"]) < 30
                cell = Cell(remark=row["status"].capitalize() if is_short else "Not estimable")
                notes += [] if is_short else [f"{name}, {label}: {row['status']}."]
            lines.append(Line(label, (cell,), _counts(row.get("events"), row["n"]), indented=True))
    scale = facts["ratio"], facts["level"]
    return Listing(lines, ("",), *scale, facts["counts"], notes, "p for interaction", subject)


def _log_scale(effect: Effect, exponentiated: bool) -> Effect:
    if not exponentiated:
        return effect
    with np.errstate(divide="ignore"):
        estimate, lower, upper = np.log([effect.estimate, effect.lower, effect.upper]).tolist()
    return effect._replace(estimate=estimate, lower=lower, upper=upper)
