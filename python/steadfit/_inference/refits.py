"""Fits of chosen terms, and fits without the columns that depend on earlier ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit._base import ConvergenceError, Floats, InputError, listing
from steadfit._data.blocks import Columns, picked, stacked
from steadfit._data.omission import Dependence, find_dependence
from steadfit._models import Problem

from .estimate import Estimate, dependence_error


def fit_terms(problem: Problem, X: Columns, terms: Sequence[str]) -> Estimate:
    """Fit these terms, in the model's order, on the same rows. `X` has all the model's columns."""
    intercept = problem.columns[: problem.spec.intercept]
    encoder = problem.encoder.subset(terms) if problem.encoder else None
    part = replace(problem, encoder=encoder, omission=None)
    if encoder and problem.omission:  # a column may be redundant only beside the other terms
        part = replace(part, columns=(*intercept, *encoder.names))
        return fit_omitting(part, encoder.fitted_columns(), None, drop_any=True)
    columns = [j for term in terms for j in problem.term_columns[term]]
    names = (*intercept, *(problem.columns[j] for j in columns))
    return Estimate(replace(part, columns=names), picked(X, columns))


def fit_omitting(
    problem: Problem, blocks: Sequence[Columns], init: Floats | None, *, drop_any: bool
) -> Estimate:
    """Fit without the redundant columns that terms generate, or without any dependent one."""
    first = int(problem.spec.intercept)

    def without(dependence: Dependence) -> Problem:
        encoder, relations = problem.encoder, dependence.relations
        if not drop_any:
            supplied = encoder.supplied_column(relations) if encoder else min(relations)
            if supplied is not None:
                columns = [first + j for j in (*relations[supplied], supplied)]
                raise dependence_error(problem, columns) from None
        omission = dependence.omission(problem.columns[first:], problem.rows.strata)
        encoder = encoder.without(omission) if encoder else None
        return replace(problem, encoder=encoder, omission=omission)

    return _fit_independent(problem, blocks, init, without, drop_any=drop_any).estimate


class Reduced(NamedTuple):
    estimate: Estimate
    kept: list[int]  # which of the problem's coefficients the estimate has
    aliased: set[int]  # those dropped, and the kept ones whose meaning that changed


def fit_independent(problem: Problem, X: Columns) -> Reduced:
    """Fit without each column that depends on earlier ones. X lacks the intercept."""
    return _fit_independent(problem, [X], None, lambda _: replace(problem, encoder=None))


def _fit_independent(
    problem: Problem,
    blocks: Sequence[Columns],
    init: Floats | None,
    without: Callable[[Dependence], Problem],
    *,
    drop_any: bool = False,
) -> Reduced:
    first, failure = int(problem.spec.intercept), None
    try:
        return Reduced(Estimate(problem, blocks, init), list(range(len(problem.names))), set())
    except InputError as error:
        if not error._dependent:
            raise
    except ConvergenceError as error:
        # Rows that leave a risk set are subtracted from it, and the rounding errors of that can
        # pass for information on a dependent column. So can rows that crossed effects fit exactly.
        if problem.rows.start is None and problem.rows.crossed is None:
            raise
        failure = error
    X, groups = stacked(blocks), problem.kind.shared_constants(problem.rows, bool(first))
    within = problem.spec.within
    swept = X if within is None or groups is None else within.sweep(X, problem.rows, groups >= 0)
    compared = problem.kind.compared_rows(X, problem.rows) or (swept, groups)
    if problem.kind.varies_with_time:  # X is at the rows' own times, and an event's has a risk set
        groups = np.where(problem.rows.y > 0, 0, -1)
    # The core has the last word: where rounding blurs the line, and where a column has several
    # coefficients of which only some are dependent.
    known: dict[int, tuple[int, ...]] = {}
    while True:
        dependence = find_dependence(*compared, known)
        dependence = replace(dependence, X=X, groups=groups, relations=dependence.relations | known)
        if failure and not dependence.relations:
            raise failure
        kept = [*range(first), *(first + j for j in dependence.kept)]
        reduced = without(dependence) if dependence.relations else problem
        reduced = replace(reduced, columns=tuple(problem.columns[j] for j in kept))
        coefficients = list(problem.coefficients_of(kept))
        start = None if init is None or not kept else init[coefficients]
        try:
            estimate = Estimate(reduced, picked(X, dependence.kept), start)
        except InputError as error:
            if not error._dependent or error._dependent[-1] < first:
                raise
            *others, last = (kept[j] - first for j in error._dependent if j >= first)
            if problem.spec.within and problem.comparisons and not drop_any:
                raise _partly_dependent(problem, [first + j for j in (*others, last)]) from None
            known[last] = tuple(others)
            continue
        aliased = {first + i for j, others in dependence.relations.items() for i in (*others, j)}
        return Reduced(estimate, coefficients, set(problem.coefficients_of(sorted(aliased))))


def _partly_dependent(problem: Problem, columns: Sequence[int]) -> InputError:
    """Such a column is not redundant: without it, a factor's level would join the reference."""
    *others, last = (problem.columns[j] for j in columns)
    cause = f"a combination of {listing(others)}" if others else "constant"
    return InputError(
        f"Column {last!r} is {cause}{problem.kind.wording.compared}, so only some of its "
        "coefficients can be estimated. Merge rare levels of the term or of the outcome, or leave "
        'out their rows. dependent="drop" takes all its effects to be 0.'
    )
