"""The lines of a fit, or of pooled fits: each term with its levels and their counts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit._analyses.effects import Effect, effects, require_refittable
from steadfit._analyses.levels import are_compared, level_counts, two_values
from steadfit._analyses.pooling import Pooled, fits_of, notes_for_table
from steadfit._analyses.univariable import fit_alone
from steadfit._base import InputError, Ints, joined, listing
from steadfit._data.blocks import dense
from steadfit._inference.lookup import chosen_columns
from steadfit._models import Problem
from steadfit._result.fit import Fit, Terms
from steadfit._summary.labels import Labeller, count_heading, curves

from .lines import NOT_ESTIMABLE, REFERENCE, Cell, Line, Listing, cell_of, counts_text

_NONLINEAR = "Nonlinear"


class _Entry(NamedTuple):
    """A term, or all the terms of one polynomial, in one set of slopes."""

    term: str
    own: tuple[int, ...]  # its coefficients
    shown: tuple[int, ...]  # none for a curve, whose coefficients mean nothing one by one
    section: str


def of_fit(
    fit: Fit | Pooled, labeller: Labeller, level: float, terms: Terms, univariable: bool
) -> Listing:
    problem = fit._estimate.problem
    problem.require("paper_table() or plot.forest")
    if not problem.terms:
        raise InputError("The model has no terms to show. Add one, or use fit.table().")
    entries = list(_entries(problem, terms))
    columns = [j for entry in entries for j in entry.shown]
    adjusted = dict(zip(columns, effects(fit, level, columns), strict=True))
    writer, lines = _Writer(fit, labeller), list[Line]()
    for entry in entries:
        models = [_cells(fit, entry.own, {j: adjusted[j] for j in entry.shown}, level)]
        if univariable:
            models.insert(0, _unadjusted_cells(fit, entry, level))
        if entry.section and not (lines and lines[-1].section == entry.section):
            heading = f"Outcome: {entry.section}"
            lines.append(Line(heading, (Cell(),) * len(models), section=entry.section))
        own = writer.lines(entry, list(zip(*models, strict=True)))
        lines += (replace(line, section=entry.section) for line in own)
    notes = [*notes_for_table(fit), *_notes(fit, entries, lines, labeller)]
    headings = ("Univariable", "Adjusted") if univariable else ("",)
    scale, total = (problem.kind.wording.ratio, level), writer.total
    return Listing(lines, headings, *scale, count_heading(problem), notes, total=total)


def _entries(problem: Problem, terms: Terms) -> Iterator[_Entry]:
    chosen, whole = _shown_terms(problem, terms), curves(problem)
    for k, section in enumerate(problem.comparisons or [""]):

        def of(term: str, k: int = k) -> tuple[int, ...]:
            width = len(problem.term_columns[term])
            return problem.terms[term][k * width : (k + 1) * width]

        done: set[str] = set()
        for term, columns in chosen.items():
            shown = tuple(j for j in columns if j in of(term))
            if term in whole and shown == of(term):
                if term not in done:
                    own = tuple(j for part in whole[term] for j in of(part))
                    yield _Entry(whole[term][0], own, (), section)
                done.update(whole[term])
            elif shown:
                yield _Entry(term, of(term), shown, section)


def _shown_terms(problem: Problem, terms: Terms) -> dict[str, list[int]]:
    """The terms in the order asked for, each with those of its coefficients that were."""
    term_of = {j: term for term, columns in problem.terms.items() for j in columns}
    shown: dict[str, list[int]] = {}
    for j in chosen_columns(problem, terms):
        if j in term_of:
            shown.setdefault(term_of[j], []).append(j)
        elif terms is not None:
            raise InputError(
                f"terms names {problem.names[j]!r}, which a paper's table leaves out. "
                "Use fit.table() for it."
            )
    return {term: sorted(columns) for term, columns in shown.items()}


def _unadjusted_cells(fit: Fit | Pooled, entry: _Entry, level: float) -> list[Cell]:
    require_refittable(fits_of(fit)[0], "univariable")
    each = tuple(fit_alone(one, entry.term) for one in fits_of(fit))
    alone = Pooled(each) if isinstance(fit, Pooled) else each[0]
    own, shown = ([alone.names.index(fit.names[j]) for j in js] for js in (entry.own, entry.shown))
    return _cells(alone, own, dict(zip(shown, effects(alone, level, shown), strict=True)), level)


def _cells(
    fit: Fit | Pooled, own: Sequence[int], rows: Mapping[int, Effect], level: float
) -> list[Cell]:
    """The term's heading, with its joint test unless only a part is shown, and then these rows."""
    heading, displaced = Cell(), fit._estimate.problem.displaced
    if not displaced.isdisjoint(own):
        heading = Cell(remark="" if rows else NOT_ESTIMABLE)
    elif not rows or len(rows) == len(own) > 1:
        try:
            pvalue = fit._inference.joint_test(sorted(own), None).pvalue
            remark = "" if rows else _NONLINEAR
            heading = Cell(remark=remark, pvalue=pvalue, test_failed=math.isnan(pvalue))
        except InputError:  # too few clusters for so many coefficients
            heading = Cell(remark="No joint test")
    unknown = Cell(remark=NOT_ESTIMABLE)
    return [heading, *(unknown if j in displaced else cell_of(r, level) for j, r in rows.items())]


class _Writer:
    def __init__(self, fit: Fit | Pooled, labeller: Labeller) -> None:
        self._fits, self._labeller, self._problem = fits_of(fit), labeller, fit._estimate.problem
        self.total = counts_text(fit.events if self._problem.shows_events else None, fit.n)
        # Each is reduced at once, since the designs of many imputations would fill the memory.
        self._pairs = [self._pairs_in(one) for one in self._fits]

    def lines(self, entry: _Entry, cells: list[tuple[Cell, ...]]) -> Iterator[Line]:
        problem, labeller, (heading, *coefficients) = self._problem, self._labeller, cells
        term, where = entry.term, labeller.where(problem, entry.term)
        if not entry.shown:
            is_product = problem.encoder and len(problem.encoder.terms[term].factors) > 1
            yield Line(
                labeller.curve(problem, term) + where, heading, "" if is_product else self.total
            )
            return
        levels = problem.encoder.levels(term) if problem.encoder else None
        is_partial = problem.encoder and problem.encoder.has_lost_columns(term)
        if levels is None and len(entry.own) == 1 and not is_partial:
            yield from self._column_lines(term, where, coefficients[0])
            return
        found = dict(zip(entry.shown, coefficients, strict=True))
        yield Line(labeller.term(problem, term) + where, heading)
        if levels is None:
            for label, j in zip(labeller.coefficients(problem, term), entry.own, strict=True):
                if j in found:
                    yield Line(label, found[j], indented=True)
            return
        remaining, reference = iter(entry.own), (Cell(remark=REFERENCE),) * len(heading)
        names = labeller.levels(problem, term, levels.labels)
        encoders = (fit._estimate.problem.encoder for fit in self._fits)
        each = (encoder.levels(term) if encoder else None for encoder in encoders)
        sizes = self._counts([(own or levels).codes for own in each])
        for label, column, counts in zip(names, levels.columns, sizes, strict=True):
            if row := reference if column is None else found.get(next(remaining)):
                yield Line(label, row, counts, indented=True)

    def _column_lines(self, term: str, where: str, cells: tuple[Cell, ...]) -> Iterator[Line]:
        """One numeric column. If it has two values, each gets its counts, as levels do."""
        problem, blank = self._problem, (Cell(),) * len(cells)
        label = self._labeller.coefficients(problem, term)[0]
        if problem.encoder and len(problem.encoder.terms[term].factors) > 1:
            yield Line(label + where, cells)
            return
        pairs = [own[term] for own in self._pairs if term in own]
        if len(pairs) < len(self._fits) or len({values for values, _ in pairs}) > 1:
            yield Line(label + where, cells, self.total)
            return
        values, sizes = pairs[0][0], self._counts([codes for _, codes in pairs])
        names = self._labeller.levels(problem, term, tuple(f"{value:.12g}" for value in values))
        if are_compared(values):
            heading, groups = blank, ((Cell(remark=REFERENCE),) * len(cells), cells)
        else:
            heading, groups, label = cells, (blank, blank), f"{label}, per unit"
        yield Line(label + where, heading)
        for name, group, counts in zip(names, groups, sizes, strict=True):
            yield Line(name, group, counts, indented=True)

    @staticmethod
    def _pairs_in(fit: Fit) -> Mapping[str, tuple[tuple[float, float], Ints]]:
        """The terms of one column with two values, and which of them each row has."""
        X, terms = fit._estimate.columns, fit._estimate.problem.term_columns
        single = {term: list(own) for term, own in terms.items() if len(own) == 1}
        found = ((term, two_values(dense(X[:, own]).ravel())) for term, own in single.items())
        return {term: pair for term, pair in found if pair}

    def _counts(self, codes: list[Ints]) -> list[str]:
        """Of each level, averaged over the imputations."""
        each = [level_counts(f._estimate.rows, c) for f, c in zip(self._fits, codes, strict=True)]
        has_events = self._problem.shows_events
        return [counts_text(e if has_events else None, n) for e, n in np.mean(each, axis=0)]


def _notes(
    fit: Fit | Pooled, entries: list[_Entry], lines: list[Line], labeller: Labeller
) -> Iterator[str]:
    problem, separation = fit._estimate.problem, fit.separation
    if isinstance(fit, Pooled) and any(line.indented and line.counts for line in lines):
        yield "Counts are averages over the imputations."
    cells = (cell for line in lines for cell in line.cells)
    if any(cell.effect is None and not cell.remark and cell.pvalue >= 0 for cell in cells):
        yield "A p-value beside a heading tests all of its lines together."
    if any(not entry.shown for entry in entries):
        yield "A nonlinear term has no single estimate; its p-value tests the whole curve."
    yield from _product_notes(problem, entries, labeller)
    yield from _omission_notes(problem, entries, labeller)
    shown = (j for entry in entries for j in entry.shown)
    opposed = [fit.names[j] for j in shown if separation.get(fit.names[j], 0) * fit.coef[j] < 0]
    if opposed:
        names = joined([f"'{labeller.coefficient(problem, name)}'" for name in opposed])
        subject = (
            f"estimates for {names} oppose" if opposed[1:] else f"estimate for {names} opposes"
        )
        yield f"The {subject} the data, too few to outweigh the penalty."


def _product_notes(problem: Problem, entries: list[_Entry], labeller: Labeller) -> Iterator[str]:
    if (encoder := problem.encoder) is None:
        return
    shown = dict.fromkeys(entry.term for entry in entries if entry.shown)
    sizes = {term: len(encoder.terms[term].factors) for term in shown}
    # An omitted level becomes the reference, and the others' lines are changes from it.
    within = {t: [] if _has_new_reference(problem, t) else encoder.within(t) for t in shown}
    if any(size - len(within[term]) > 1 for term, size in sizes.items()):
        change = "the factor by which" if problem.kind.wording.ratio else "how much"
        subject = "A line with ×"
        if any(within.values()):
            subject = "Unless noted, a line with ×"
        yield f"{subject} gives {change} one variable changes the other's effect."
    for term in shown:
        if 0 < len(within[term]) < sizes[term]:
            names = joined([f"'{labeller.factor(problem, factor)}'" for factor in within[term]])
            label = labeller.term(problem, term)
            yield f"The lines of '{label}' give the effect within each level of {names}."


def _has_new_reference(problem: Problem, term: str) -> bool:
    altered = problem.encoder.altered if problem.encoder else {}
    return any(altered.get(problem.columns[j]) for j in problem.term_columns[term])


def _omission_notes(problem: Problem, entries: list[_Entry], labeller: Labeller) -> Iterator[str]:
    if (encoder := problem.encoder) is None:
        return
    if any(not problem.displaced.isdisjoint(entry.own) for entry in entries):
        yield "A line is not estimable if the rows allow no such comparison, as with an empty cell."
    whole = replace(problem, encoder=encoder.whole, columns=encoder.whole.names)
    whole = replace(whole, spec=replace(problem.spec, intercept=False))
    for term in dict.fromkeys(entry.term for entry in entries if entry.shown):
        if encoder.has_lost_columns(term):
            names = (whole.columns[j] for j in whole.term_columns[term])
            labels = dict(zip(names, labeller.coefficients(whole, term), strict=True))
            lost = [label for name, label in labels.items() if name not in encoder.names]
            moved = [label for name, label in labels.items() if encoder.altered.get(name)]
            effect = f", and so the reference of {listing(moved)}" if moved else ""
            yield f"Omitted as redundant{effect}: {listing(lost)}."
    if gone := [labeller.term(whole, t) for t in encoder.whole.terms if t not in encoder.terms]:
        yield f"Not estimable, so the model was fitted without: {listing(gone)}."
