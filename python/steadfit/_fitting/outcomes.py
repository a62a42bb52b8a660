"""One term's effect on each of many outcomes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from steadfit._analyses.effects import Effect, effect, effect_frame
from steadfit._analyses.levels import are_compared, two_values
from steadfit._analyses.scan.pvalues import NEARLY_UNDERFLOWING, benjamini_hochberg, neg_log10
from steadfit._base import (
    Bools,
    ConvergenceError,
    InputError,
    Ints,
    SeparationError,
    listing,
)
from steadfit._base.literals import CovName, Family, Link
from steadfit._base.progress import progress_bar
from steadfit._data.blocks import Columns, column_at, stacked
from steadfit._data.checks import RowChecker
from steadfit._data.formula import build_design
from steadfit._data.formula.design import Design
from steadfit._data.frames.columns import as_numbers
from steadfit._data.frames.frame import Frame
from steadfit._data.options import choice, confidence_level, flag
from steadfit._data.rows import INTERCEPT, Rows
from steadfit._data.tables import in_memory
from steadfit._inference.covariance import covariance
from steadfit._inference.lookup import known_name
from steadfit._inference.offsets import fit_with_wide_offset, has_wide_offset
from steadfit._inference.refits import fit_independent
from steadfit._models import Problem, Spec
from steadfit._models.glm import Gaussian, glm_named
from steadfit._result.fit import Fit
from steadfit._summary.labels import Labeller, comparisons, count_heading
from steadfit._summary.methods import table_notes

from .formulas import PerRow

_STAND_IN = "the_outcome_of_the_scan"
_OK = "ok"
_SIZES = ("weights", "frequencies")


def scan_outcomes(
    formula: str,
    data: object,
    outcomes: object,
    *,
    term: str,
    family: Literal[Family, "gaussian"] = "binomial",
    link: Literal[Link, "identity"] | None = None,
    firth: bool = True,
    cov: CovName | None = None,
    cluster: PerRow = None,
    weights: PerRow = None,
    frequencies: PerRow = None,
    offset: PerRow = None,
    exponentiate: bool = False,
    level: float = 0.95,
    threads: int | None = None,
) -> pd.DataFrame:
    """One term's effect on each of many outcomes, as for adverse events or a phenome-wide study.

    Each outcome is fitted on the rows where it is known, without the covariates that are constant
    there. Arguments not described here are those of [`glm`][steadfit.glm].

    Args:
        formula: The terms alone, as in `"~ drug + age"`.
        data: A pandas, polars or pyarrow frame, or a dict of columns.
        outcomes: The names of columns of `data`.
        term: The exposure, as a term or its column.
        family: A family of `glm`, or `"gaussian"` for least squares.
        exponentiate: Give estimates and limits as ratios.
        level: The confidence level.

    Returns:
        A frame indexed by outcome, with a row for each of the term's coefficients. It has `term`,
        `n`, `events`, the columns of [`Fit.table`][steadfit.Fit.table], `neg_log10_pvalue`,
        `pvalue_fdr`, `separated`, `omitted` and `status`. A factor or a column of two values also
        gives `n_exposed, events_exposed, n_reference, events_reference`. A status is `"ok"` or says
        why the numbers are missing. [`paper_table`][steadfit.paper_table] and
        [`plot.forest`][steadfit.plot.forest] take the frame.
    """
    level, exponentiate = confidence_level(level), flag(exponentiate, "exponentiate")
    if isinstance(family, str) and family == Gaussian.family:
        choice(link or "identity", "link", ("identity",))
        spec = Spec.checked(Gaussian(), firth, True, threads)
    else:
        spec = Spec.checked(glm_named(family, link), firth, True, threads)
    data, names = in_memory(data), _outcome_names(outcomes)
    frame = Frame(data)
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset, "cluster": cluster}
    design = _design(formula, data, frame, names, per_row)
    if groupings := design.encoder.parsed.groupings:
        spec = replace(spec, kind=spec.kind.within_groups(len(groupings)))
    study = _Study.of(replace(spec, intercept=design.intercept), design, frame.rows, term)
    # All are read first, since a fault in the last column must not end a long run.
    uncounted = [name for name in names if not study.shows_events(frame, name)]

    results: list[_Result] = []
    with progress_bar("Outcomes", len(names)) as progress:
        for done, name in enumerate(names):
            progress(done)
            results.append(study.examine(*study.rows_of(frame, name), cov, level))
    fits = {name: r.notes for name, r in zip(names, results, strict=True) if r.notes}
    if not fits and (refusal := next((r.refusal for r in results if r.refusal), None)):
        raise refusal
    table = study.table(names, results, exponentiate)
    table.attrs = {
        "ratio": spec.kind.wording.ratio,
        "level": level,
        "counts": "N" if len(uncounted) == len(names) else count_heading(study.problem),
        "uncounted": uncounted,
        "methods": [*study.term_notes(), *_method_notes(fits)],
        "comparisons": comparisons(study.problem, study.term),
        "exponentiated": exponentiate,
        "is_by_outcome": True,
    }
    return table


def _method_notes(fits: dict[str, list[str]]) -> Iterator[str]:
    """Those of most outcomes, and then any others, as when shares stand among binary outcomes."""
    if not fits:
        return
    counts = Counter(map(tuple, fits.values()))
    usual, *others = (notes for notes, _ in counts.most_common())
    yield from usual
    for notes in others:
        names = [name for name, own in fits.items() if tuple(own) == notes]
        yield f"For {listing(names)}: {' '.join(note for note in notes if note not in usual)}"


def _outcome_names(outcomes: Any) -> list[str]:
    names = [outcomes] if isinstance(outcomes, str) else outcomes
    if not np.iterable(names) or getattr(names, "ndim", 1) != 1 or not len(names := list(names)):
        raise InputError(
            'outcomes must be a list of columns of the data, as in ["nausea", "rash"]. Join any '
            "other table of outcomes to the data first."
        )
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"outcomes repeats {listing(repeated)}. Name each once.")
    return list(map(str, names))


def _design(
    formula: object, data: Any, frame: Frame, outcomes: list[str], per_row: dict[str, Any]
) -> Design:
    """That of every outcome. Its `.` stands for no outcome."""
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise InputError(
            f'formula must begin with the ~, as in "~ drug + age", but it is {formula!r}. The '
            "outcomes go in outcomes=."
        )
    mentioned = {
        name for name in outcomes if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula)
    }
    hidden = set(outcomes) - mentioned
    keys = data.keys() if hasattr(data, "keys") else frame.names
    columns = {str(key): data[key] for key in keys if str(key) not in hidden}
    columns[_STAND_IN] = np.zeros(frame.rows)
    design = build_design(_STAND_IN + formula, columns, survival=False, per_row=per_row)
    if used := sorted(mentioned.intersection(design.encoder.parsed.variables())):
        raise InputError(
            f"{listing(used)} cannot explain itself. Remove it from outcomes or from the formula."
        )
    return design


@dataclass(frozen=True)
class _Result:
    counts: list[dict[str, float]]  # these three have an entry for each coefficient of the term
    effects: list[Effect]
    statuses: list[str]
    omitted: str = ""
    notes: list[str] | None = None  # on the method, if there was a fit
    refusal: InputError | None = None
    heights: list[float] | None = None  # minus log10 p


@dataclass(frozen=True)
class _Study:
    problem: Problem  # with a stand-in for the outcome
    X: Columns  # without the intercept
    cluster: Ints | None
    term: str
    groups: list[tuple[Bools, Bools]]  # for each coefficient the exposed and the reference, if any

    @classmethod
    def of(cls, spec: Spec, design: Design, count: int, term: str) -> "_Study":
        offsets = [v for v in (design.offset, design.per_row.get("offset")) if v is not None]
        inputs: dict[str, Any] = {name: design.per_row.get(name) for name in _SIZES}
        inputs.update(y=design.y, offset=sum(offsets) if offsets else None)
        inputs.update(strata=design.strata, crossed=design.crossed)
        kept = np.delete(np.arange(count), design.dropped)
        rows = RowChecker(lambda *_: None, {}, kept).read(inputs, len(kept))[0]
        names = (INTERCEPT,) * spec.intercept + design.names
        problem = Problem(spec, rows, names, design.dropped, design.encoder)
        made_of = design.encoder.terms_of(str(term))
        term = made_of[0] if len(made_of) == 1 else known_name(term, problem.terms, "term")
        X = stacked(design.columns)
        groups = list(_groups(problem, X, term))
        return cls(problem, X, design.per_row.get("cluster"), term, groups)

    def rows_of(self, frame: Frame, name: str) -> tuple[Rows, Bools]:
        """Those in which the outcome is known, and which of the design's they are."""
        values, missing = frame.column(name, "outcomes")
        remedy = "Code it as 0/1 or as numbers, or leave it out of outcomes."
        kept = self.problem.kept
        y = as_numbers(values, f"Outcome {name!r}", remedy)[kept]
        known = ~np.isnan(y) if missing is None else ~(np.isnan(y) | missing[kept])
        rows = replace(self.problem.rows, y=y).take(known)
        if known.any():
            checker = RowChecker(self.problem.spec.check_outcome, {"y": f"`{name}`"}, kept[known])
            inputs = {key: getattr(rows, key) for key in ("y", *_SIZES, "strata", "crossed")}
            checker.read(inputs, len(rows))
        return rows, known

    def shows_events(self, frame: Frame, name: str) -> bool:
        rows = self.rows_of(frame, name)[0]
        return not len(rows) or replace(self.problem, rows=rows).shows_events

    def term_notes(self) -> Iterator[str]:
        """Where the estimate does not simply compare the groups that are counted."""
        problem, own = self.problem, self.problem.terms[self.term]
        if where := Labeller().where(problem, self.term):
            yield f"The term is in an interaction, so each estimate holds {where.strip()[1:-1]}."
        pair = len(own) == 1 and two_values(column_at(self.X, own[0] - problem.spec.intercept))
        if pair and not are_compared(pair[0]):
            low, high = pair[0]
            yield f"Each estimate is per unit, and the counts are for {high:g} vs {low:g}."

    def examine(self, rows: Rows, known: Bools, cov: CovName | None, level: float) -> _Result:
        own = self.problem.terms[self.term]
        counts = [self._counts(rows, known, k) for k in range(len(own))]

        def nothing(status: str, refusal: InputError | None = None) -> _Result:
            return _Result(counts, [Effect()] * len(own), [status] * len(own), refusal=refusal)

        problem = replace(self.problem.on_rows(known), rows=rows)
        if lack := problem.kind.lacks(rows) if len(rows) else "no rows":
            return nothing(lack)
        try:
            if has_wide_offset(problem):  # which is refused if it looks like an exposure
                fit_with_wide_offset(problem, [self.X[known]], None, drop_any=True)
            estimate, kept, aliased = fit_independent(problem, self.X[known])
            if aliased.issuperset(own):
                return nothing("not estimable")
            cluster = None if self.cluster is None else self.cluster[known]
            fit = Fit(covariance(estimate, cov, cluster))
            effects = [Effect() if j in aliased else effect(fit, kept.index(j), level) for j in own]
        except SeparationError:
            return nothing("separated: use firth=True")
        except ConvergenceError:
            return nothing("failed")
        except InputError as error:  # such as a single cluster, or too few rows
            return nothing(str(error).split(". ")[0].rstrip("."), error)
        omitted = ", ".join(name for j, name in enumerate(problem.names) if j not in kept)
        notes = [note for note in table_notes(fit._inference) if "left out of" not in note]
        heights = [
            _neg_log10(fit, problem.names[j], row) for j, row in zip(own, effects, strict=True)
        ]
        return _Result(counts, effects, list(map(_status, effects)), omitted, notes, None, heights)

    def _counts(self, rows: Rows, known: Bools, coefficient: int) -> dict[str, float]:
        parts = {"": np.ones(len(rows), bool)}
        if self.groups:
            exposed, reference = self.groups[coefficient]
            parts |= {"_exposed": exposed[known], "_reference": reference[known]}
        counts: dict[str, float] = {}
        for suffix, members in parts.items():
            counts[f"n{suffix}"] = round(rows.copies[members].sum())
            if self.problem.kind.counts_events:
                counts[f"events{suffix}"] = round((rows.y * rows.copies)[members].sum())
        return counts

    def table(self, names: list[str], results: list[_Result], exponentiate: bool) -> pd.DataFrame:
        own = [self.problem.names[j] for j in self.problem.terms[self.term]]
        counts = pd.DataFrame([entry for result in results for entry in result.counts])
        counts.insert(0, "term", own * len(names))
        table = effect_frame([row for result in results for row in result.effects], exponentiate)
        none = [np.nan] * len(own)
        table["neg_log10_pvalue"] = [
            value for result in results for value in result.heights or none
        ]
        table["pvalue_fdr"] = benjamini_hochberg(table["pvalue"].to_numpy())
        table["separated"] = table.pop("separated")
        table["omitted"] = [result.omitted for result in results for _ in own]
        table["status"] = [status for result in results for status in result.statuses]
        index = pd.Index([name for name in names for _ in own], name="outcome")
        return pd.concat([counts, table], axis=1).set_index(index)


def _groups(problem: Problem, X: Columns, term: str) -> Iterator[tuple[Bools, Bools]]:
    assert problem.encoder is not None
    if (levels := problem.encoder.levels(term)) is not None:
        reference = levels.codes == levels.columns.index(None)
        for code, column in enumerate(levels.columns):
            if column is not None:
                yield levels.codes == code, reference
    elif len(own := problem.terms[term]) == 1:
        values = column_at(X, own[0] - problem.spec.intercept)
        low, high = values == values.min(), values == values.max()
        if (low ^ high).all():
            yield high, low


def _neg_log10(fit: Fit, name: str, row: Effect) -> float:
    t, df = np.nan, np.nan
    if row.pvalue < NEARLY_UNDERFLOWING:
        test = fit.contrast({name: 1})
        t, df = test.statistic if test.method == "wald" else np.sqrt(test.statistic), test.df
    return neg_log10(*np.array([[row.pvalue], [t], [df]])).item()


def _status(row: Effect) -> str:
    if np.isnan(row.estimate):
        return "not estimable"
    return "error not estimable" if np.isnan(row.se) else _OK
