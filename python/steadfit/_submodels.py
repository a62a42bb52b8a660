"""Fits of only some of a model's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from . import _core
from ._estimate import Estimate
from ._models import build_model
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
    """Fit without each column that depends on earlier ones. X includes any intercept."""
    spec = problem.spec
    if spec.intercept or spec.family == "cox":
        empty = (X[0] == X).all(axis=0) & (np.arange(X.shape[1]) >= spec.intercept)
    else:
        empty = ~X.any(axis=0)
    kept, aliased = np.flatnonzero(~empty).tolist(), set(np.flatnonzero(empty).tolist())
    while True:
        tried = kept[: len(X) + 1]  # more than that would only make the failure slower
        reduced = replace(problem, names=tuple(problem.names[j] for j in tried), encoder=None)
        blocks = [X[:, j] for j in tried[spec.intercept :]]
        outcome = _core.fit(build_model(reduced, blocks), spec.firth, None, False, spec.threads)
        if isinstance(outcome, _core.Solution):
            init = outcome.coefficients if outcome.converged and tried else None
            return Reduced(Estimate(reduced, blocks, init), tried, aliased)
        aliased.update(tried[j] for j in outcome)
        kept.remove(tried[outcome[-1]])
