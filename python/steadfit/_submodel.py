"""A model with only some of another's terms."""

from collections.abc import Sequence
from dataclasses import replace

from ._estimate import Estimate
from ._problem import Problem
from ._types import Floats


def fit_terms(problem: Problem, X: Floats, terms: Sequence[str]) -> Estimate:
    """Fit these terms, in the model's order, on the same rows. `X` has all the model's columns."""
    columns = [j for term in terms for j in problem.terms[term]]
    names = (*problem.names[: problem.spec.intercept], *(problem.names[j] for j in columns))
    encoder = problem.encoder.subset(terms) if problem.encoder else None
    return Estimate(replace(problem, names=names, encoder=encoder), [X[:, j] for j in columns])
