"""Fits of only some of a model's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ._errors import InputError
from ._estimate import Estimate
from ._problem import Problem
from ._types import Floats


def fit_terms(problem: Problem, X: Floats, terms: Sequence[str]) -> Estimate:
    """Fit these terms, in the model's order, on the same rows. `X` has all the model's columns."""
    columns = [j for term in terms for j in problem.terms[term]]
    names = (*problem.names[: problem.spec.intercept], *(problem.names[j] for j in columns))
    encoder = problem.encoder.subset(terms) if problem.encoder else None
    return Estimate(replace(problem, names=names, encoder=encoder), [X[:, j] for j in columns])


class Reduced(NamedTuple):
    estimate: Estimate
    kept: list[int]  # which of the problem's coefficients the estimate has
    aliased: set[int]  # those dropped, and the kept ones whose meaning that changed


def fit_independent(problem: Problem, X: Floats) -> Reduced:
    """Fit without each column that depends on earlier ones. X lacks the intercept."""
    first, kept = int(problem.spec.intercept), list(range(len(problem.names)))
    aliased: set[int] = set()
    while True:
        tried = kept[: len(X) + 1]  # more than that would only make the failure slower
        reduced, blocks = problem, [X]
        if len(tried) < len(problem.names):
            reduced = replace(problem, names=tuple(problem.names[j] for j in tried), encoder=None)
            blocks = [X[:, j - first] for j in tried[first:]]
        try:
            return Reduced(Estimate(reduced, blocks), tried, aliased)
        except InputError as error:
            if not error._dependent:
                raise
            # There are often many empty columns, so they all go at once.
            if not aliased and (empty := _empty_columns(problem, X)):
                aliased, kept = empty, [j for j in kept if j not in empty]
            else:
                aliased.update(tried[j] for j in error._dependent)
                kept.remove(tried[error._dependent[-1]])


def _empty_columns(problem: Problem, X: Floats) -> set[int]:
    spec = problem.spec
    level = X[0] if spec.absorbs_constants else 0
    return set((np.flatnonzero(np.equal(X, level).all(axis=0)) + spec.intercept).tolist())
