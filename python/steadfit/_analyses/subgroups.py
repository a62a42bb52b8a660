"""A term's effect within subgroups, and the test that it differs between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from steadfit._base import (
    Bools,
    ConvergenceError,
    Floats,
    InputError,
    Ints,
    SeparationError,
    counted,
    listing,
)
from steadfit._data.blocks import Columns
from steadfit._data.follow_up import strata_of
from steadfit._data.frames.labels import level_name
from steadfit._data.options import confidence_level, flag
from steadfit._data.rows import Rows
from steadfit._inference.covariance.groups import crossed
from steadfit._inference.lookup import known_name
from steadfit._inference.profile import failures_as_nan
from steadfit._inference.refits import fit_independent
from steadfit._models import Problem
from steadfit._result.fit import Fit
from steadfit._summary.labels import Labeller, comparisons, count_heading
from steadfit._summary.methods import table_notes

from .effects import Effect, effect, effects, require_refittable, with_same_covariance
from .groupings import Grouping, read_groupings
from .heterogeneity import Part, heterogeneity
from .levels import are_compared, level_counts, two_values

Line = dict[str, Any]

OK = "ok"
_SEPARATED = "separated: use firth=True"
_NOT_ESTIMABLE = "not estimable"
_NO_ERROR = "error not estimable"
_FEW_SUBGROUPS = 3  # their design has too few zeros to gain by being sparse


def subgroups(
    fit: Fit, term: str, by: object, *, exponentiate: bool = False, level: float = 0.95
) -> pd.DataFrame:
    """The effect of a term within each subgroup, with the test of interaction.

    The model is fitted anew in each subgroup, with the fit's options and kind of covariance, and
    without the covariates that are constant there. The test compares those fits: it lets every
    covariate's effect, and a Cox model's baseline hazard, differ between the subgroups. It uses the
    rows of the subgroups that have an estimate.

    Args:
        fit: The model for all the rows.
        term: The treatment, as a term or its column. No other term may use that column.
        by: A column of the model, or an array or series with a label for each row of the data that
            was passed to the fit, in that order. For several, a list of columns, a dict of such
            arrays, or a data frame. Rows without a label are left out.
        exponentiate: Give estimates and limits as ratios.
        level: The confidence level.

    Returns:
        A frame indexed by `by`, `subgroup` and `term` (the coefficient). It has `n`, `events`, the
        columns of [`Fit.table`][steadfit.Fit.table], `separated`, `status`, `interaction_pvalue`
        and `interaction_status`. A status is `"ok"` or says why the numbers are missing.
        [`paper_table`][steadfit.paper_table] and [`plot.forest`][steadfit.plot.forest] take it.
    """
    require_refittable(fit, "subgroups")
    problem, level = fit._estimate.problem, confidence_level(level)
    exponentiate, term = flag(exponentiate, "exponentiate"), _term_named(problem, term)
    _refuse_interactions(problem, term)
    groupings = read_groupings(problem, by)
    analysis = _Analysis(fit, fit._estimate.X, term, level)
    lines = [line for grouping in groupings for line in analysis.lines(grouping, exponentiate)]
    frame = pd.DataFrame([line for _, line in lines], _index([key for key, _ in lines]))
    frame.attrs = _describe(fit, term, level, groupings) | {"exponentiated": exponentiate}
    if _leaves_some_out(lines):
        frame.attrs["methods"].append("It leaves out the subgroups that have no estimate.")
    frame.attrs["methods"] += _split_strata_notes(problem, groupings)
    frame.attrs |= {"overall": analysis.overall(exponentiate), **analysis.arms(groupings)}
    return frame


@dataclass(frozen=True)
class _Analysis:
    fit: Fit
    X: Floats
    term: str
    level: float

    @property
    def coefficients(self) -> tuple[int, ...]:
        return self.fit._estimate.problem.terms[self.term]

    def lines(self, grouping: Grouping, exponentiate: bool) -> list[tuple[tuple[str, ...], Line]]:
        """The index and the values for each subgroup and coefficient."""
        problem, lines, usable, parts = self.fit._estimate.problem, [], {}, []
        for code, label in enumerate(grouping.labels):
            members = grouping.codes == code
            part, X = problem.on_rows(members), self.X[members]
            columns = _varying_columns(X, part)
            counts = {"n": part.rows.observations}
            counts |= {} if self.fit.events is None else {"events": part.rows.events}
            results, fitted = self._within(part, members, X, columns)
            for j, (row, status) in zip(self.coefficients, results, strict=True):
                line = counts | row.as_ratio(exponentiate)._asdict() | {"status": status}
                lines.append(((grouping.name, label, problem.names[j]), line))
            if fitted is not None:
                usable[code] = columns
                parts.append(fitted)
        # Without the most extreme subgroup, the test would understate the differences.
        if any(line["status"] == _SEPARATED for _, line in lines):
            pvalue, status = math.nan, _SEPARATED
        elif len(usable) < 2:
            pvalue, status = math.nan, "fewer than two subgroups have an estimate"
        # No column can give a subgroup its own cuts, dispersion or levels of the outcome.
        elif _has_cuts(problem) or _trusts_spread(self.fit) or _lack_levels(parts, problem):
            pvalue, status = self._compare(parts)
        else:
            pvalue, status = self._test(grouping, usable)
        test = {"interaction_pvalue": pvalue, "interaction_status": status}
        return [(key, line | test) for key, line in lines]

    def overall(self, exponentiate: bool) -> list[Line]:
        """The fit's own lines."""
        fit, columns = self.fit, list(self.coefficients)
        with failures_as_nan():
            rows = effects(fit, self.level, columns)
        counts = {"n": fit.n, "events": fit.events}
        return [
            row.as_ratio(exponentiate)._asdict() | {"term": fit.names[j]} | counts
            for j, row in zip(columns, rows, strict=True)
        ]

    def arms(self, groupings: list[Grouping]) -> dict[Any, Any]:
        """The events and size of the two groups that a coefficient compares, its reference last.

        They are by subgroup and coefficient, and by coefficient alone for all the rows.
        """
        problem = self.fit._estimate.problem
        columns = problem.term_columns[self.term]
        if levels := problem.encoder and problem.encoder.levels(self.term):
            codes, labels, reference = levels.codes, levels.labels, levels.columns.index(None)
        elif (
            len(columns) == 1
            and (pair := two_values(self.X[:, columns[0]]))
            and are_compared(pair[0])
        ):
            codes, labels, reference = pair[1], tuple(map(level_name, pair[0])), 0
        else:
            return {"arms": {}, "arm_levels": ()}
        others, arms = [k for k in range(len(labels)) if k != reference], {}
        parts: dict[tuple[str, ...], Bools] = {(): np.ones(len(codes), bool)}
        for g in groupings:
            parts |= {(g.name, label): g.codes == k for k, label in enumerate(g.labels)}
        for key, members in parts.items():
            counts = level_counts(problem.rows.take(members), codes[members], len(labels)).tolist()
            counts = [(events if problem.shows_events else None, n) for events, n in counts]
            for j, k in zip(self.coefficients, cycle(others)):
                arms[*key, problem.names[j]] = counts[k], counts[reference]
        column = Labeller().term(problem, self.term)
        return {"arms": arms, "arm_levels": (column, *(labels[k] for k in (reference, *others)))}

    def _within(
        self, part: Problem, members: Bools, X: Floats, columns: list[int]
    ) -> tuple[list[tuple[Effect, str]], Part | None]:
        if part.kind.by_level is not None and part.kind.lacks(part.rows):
            kind, rows = part.kind.by_level.on_own_levels(part.rows)
            part = replace(part.with_spec(kind=kind), rows=rows)
        if lack := part.kind.lacks(part.rows):
            return self._nothing(lack)
        if not set(columns) & set(self.fit._estimate.problem.term_columns[self.term]):
            return self._nothing(_NOT_ESTIMABLE)
        part = replace(part, columns=tuple(part.columns[j] for j in columns), encoder=None)
        names = self.fit.names
        places = {
            j: part.names.index(names[j]) for j in self.coefficients if names[j] in part.names
        }
        try:
            estimate, kept, aliased = fit_independent(part, X[:, columns[part.spec.intercept :]])
            places = {j: kept.index(k) for j, k in places.items() if k not in aliased}
            if not places:
                return self._nothing(_NOT_ESTIMABLE)
            within = with_same_covariance(self.fit, estimate, members)
        except SeparationError:
            return self._nothing(_SEPARATED)
        except (InputError, ConvergenceError) as error:  # such as a single cluster, or few rows
            return self._nothing(_first_sentence(error))
        found = [
            effect(within, places[j], self.level) if j in places else Effect()
            for j in self.coefficients
        ]
        return [(row, _status(row)) for row in found], Part(within, places, members)

    def _nothing(self, reason: str) -> tuple[list[tuple[Effect, str]], None]:
        return [(Effect(), reason)] * len(self.coefficients), None

    def _compare(self, parts: list[Part]) -> tuple[float, str]:
        for fit, places, _ in parts:
            if np.isnan(fit._inference.calibration.scale[list(places.values())]).any():
                return math.nan, _NO_ERROR
        try:
            test = heterogeneity(parts, self.fit._covariance)
        except InputError as error:
            return math.nan, _first_sentence(error)
        return (test.pvalue, OK) if test else (math.nan, _NOT_ESTIMABLE)

    def _test(self, grouping: Grouping, usable: dict[int, list[int]]) -> tuple[float, str]:
        """Of the interaction, on the subgroups with these codes and the columns that vary there."""
        members = np.isin(grouping.codes, list(usable))
        own = self.fit._estimate.problem.term_columns[self.term]
        problem, codes = self.fit._estimate.problem.on_rows(members), grouping.codes[members]
        if problem.kind.is_timed or problem.rows.strata is not None:
            problem = replace(problem, rows=_with_own_groups(problem.rows, codes))
        X = self.X if members.all() else self.X[members]
        design = _by_subgroup(X, codes, usable, own, problem.spec.intercept)
        size = problem.spec.intercept + design.shape[1]
        problem = replace(problem, columns=tuple(f"column {j}" for j in range(size)))
        try:
            estimate, kept, _ = fit_independent(problem, design)
            added = problem.coefficients_of(range(size - len(own) * (len(usable) - 1), size))
            tested = [place for place, j in enumerate(kept) if j in added]
            if not tested:
                return math.nan, _NOT_ESTIMABLE
            pooled = with_same_covariance(self.fit, estimate, members)
            if np.isnan(pooled._inference.calibration.scale[tested]).any():
                return math.nan, _NO_ERROR
            return pooled.test(*(pooled.names[j] for j in tested)).pvalue, OK
        except SeparationError:
            return math.nan, _SEPARATED
        except (InputError, ConvergenceError) as error:
            return math.nan, _first_sentence(error)


def _leaves_some_out(lines: list[tuple[tuple[str, ...], Line]]) -> bool:
    tested = {key[:2] for key, line in lines if line["interaction_status"] == OK}
    return bool(tested - {key[:2] for key, line in lines if not math.isnan(line["estimate"])})


def _split_strata_notes(problem: Problem, groupings: list[Grouping]) -> Iterator[str]:
    def informative(rows: Rows) -> int:
        constants = problem.kind.shared_constants(rows, False)
        assert constants is not None
        sizes = np.bincount(constants[constants >= 0])
        return int(sizes[sizes > 1].sum())

    if problem.rows.strata is None:
        return
    for grouping in groupings:
        labelled = grouping.codes >= 0
        rows = problem.rows.take(labelled)
        split = _with_own_groups(rows, grouping.codes[labelled])
        if (lost := informative(rows) - informative(split)) > 0:
            yield (
                f"{grouping.name!r} splits strata, which leaves {counted(lost, 'row')} with "
                "nothing to be compared with. An interaction in the whole model would keep them."
            )


def _index(keys: list[tuple[str, ...]]) -> pd.MultiIndex:
    """With levels in the order of the lines, which pandas then takes to be sorted."""
    parts = list(zip(*keys, strict=True))
    levels = [list(dict.fromkeys(part)) for part in parts]
    codes = [list(map(own.index, part)) for own, part in zip(levels, parts, strict=True)]
    return pd.MultiIndex(levels, codes, names=["by", "subgroup", "term"], verify_integrity=False)


def _varying_columns(X: Floats, problem: Problem) -> list[int]:
    """The intercept, and the columns that it or the baseline does not simply take up."""
    varies = (X[0] != X).any(axis=0)
    varies[: problem.spec.intercept] = True
    return np.flatnonzero(varies).tolist()


def _has_cuts(problem: Problem) -> bool:
    """Whether the intercept stands for more coefficients than another column does."""
    count = [len(problem.coefficients_of([j])) for j in range(1 + problem.spec.intercept)]
    return count[0] > count[-1]


def _lack_levels(parts: list[Part], whole: Problem) -> bool:
    return any(part.fit._estimate.problem.comparisons != whole.comparisons for part in parts)


def _trusts_spread(fit: Fit) -> bool:
    """Whether the errors rest on an estimated dispersion or shape."""
    has_spread = fit._estimate.kind.estimates_dispersion or fit.shape is not None
    return has_spread and fit._covariance.kind == "model"


def _with_own_groups(rows: Rows, codes: Ints) -> Rows:
    """Each subgroup gets its own strata, and its own levels of any factor that crosses them."""
    strata, *others = (crossed(own, codes) for own in rows.factors or [strata_of(rows)])
    return replace(rows, strata=strata, crossed=np.column_stack(others) if others else None)


def _by_subgroup(
    X: Floats, codes: Ints, varying: dict[int, list[int]], own: tuple[int, ...], intercept: bool
) -> Columns:
    """Each subgroup's copy of the other columns, then `own`, and last how `own` differs in each.

    The first subgroup is the reference, and has the model's intercept.
    """
    first, *rest = varying
    rows = {code: np.flatnonzero(codes == code) for code in varying}
    others = {code: [j for j in columns if j not in own] for code, columns in varying.items()}
    parts = [(rows[first], others[first][intercept:]), *((rows[k], others[k]) for k in rest)]
    parts += [(np.arange(len(X)), list(own)), *((rows[k], list(own)) for k in rest)]
    if len(varying) <= _FEW_SUBGROUPS:
        blocks = [np.zeros((len(X), len(columns))) for _, columns in parts]
        for block, (held, columns) in zip(blocks, parts, strict=True):
            block[held] = X.take(held, axis=0).take(columns, axis=1)
        return np.hstack(blocks)
    heights = [len(held) for held, columns in parts for _ in columns]
    values = np.concatenate([X[held, j] for held, columns in parts for j in columns])
    places = np.concatenate([np.tile(held, len(columns)) for held, columns in parts])
    design = sparse.csc_array((values, places, np.cumsum([0, *heights])), (len(X), len(heights)))
    design.eliminate_zeros()
    return design


def _status(row: Effect) -> str:
    if math.isnan(row.estimate):
        return _NOT_ESTIMABLE
    return _NO_ERROR if math.isnan(row.se) else OK


def _first_sentence(error: Exception) -> str:
    return str(error).split(". ")[0].rstrip(".")


def _term_named(problem: Problem, name: str) -> str:
    """`arm` also names `C(arm, Treatment("placebo"))`, if that is the only term made of it."""
    made_of = problem.encoder.terms_of(str(name)) if problem.encoder else []
    return made_of[0] if len(made_of) == 1 else known_name(name, problem.terms, "term")


def _refuse_interactions(problem: Problem, label: str) -> None:
    terms = problem.encoder.whole.terms if problem.encoder else {}
    if terms and len(terms[label].columns) > len(problem.term_columns[label]):
        raise InputError(
            f"Some columns of {label!r} are omitted, so the test of interaction would miss them. "
            "Fit the model without what they depend on, or merge the levels that coincide."
        )
    if others := [
        k for k, t in terms.items() if k != label and t.variables & terms[label].variables
    ]:
        raise InputError(
            f"{label!r} shares a variable with {listing(others)}, so it has no effect of its own. "
            "Fit the model without the interaction or the other transforms: subgroups() adds the "
            "interaction that it tests."
        )
    if not problem.displaced.isdisjoint(problem.terms[label]):
        raise InputError(
            f"The effect of {label!r} is not estimable: other terms make it up, and it only stands "
            "in for an omitted column of theirs. Fit the model without those terms."
        )


def _interaction_note(fit: Fit) -> str:
    problem = fit._estimate.problem
    free = "baseline hazard" if problem.kind.is_timed else "intercept"
    if _has_cuts(problem):
        free = "cuts"
    elif problem.rows.crossed is not None:
        free = "absorbed effects"
    has_covariates = len(problem.terms) > 1
    if _trusts_spread(fit):
        free += ", dispersion" if has_covariates else " and dispersion"
    if has_covariates:
        free += " and effects of the covariates"
    return f"The test of interaction gives each subgroup its own {free}."


def _describe(fit: Fit, term: str, level: float, groupings: list[Grouping]) -> dict[str, Any]:
    """What a table or figure needs beside the rows. Plain values, because pandas compares them."""
    problem = fit._estimate.problem
    return {
        "ratio": problem.kind.wording.ratio,
        "level": level,
        "counts": count_heading(problem),
        "shows_events": problem.shows_events,
        "methods": [*table_notes(fit._inference), _interaction_note(fit)],
        "comparisons": comparisons(problem, term),
        "unlabelled": {g.name: int((g.codes < 0).sum()) for g in groupings},
    }
