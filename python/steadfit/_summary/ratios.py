"""Which coefficients are the logs of ratios."""

import numpy as np

from steadfit._base import Floats
from steadfit._models import Problem


def curve_coefficients(problem: Problem) -> list[int]:
    """Those of splines and polynomials. No change of a column moves one of them alone."""
    if problem.encoder is None:
        return []
    from .labels import curves  # it brings pandas, which the array route does without

    return [j for term in curves(problem) for j in problem.terms[term]]


def as_ratios(problem: Problem, coefficients: list[int], logs: Floats) -> Floats:
    """The exponential of each of these coefficients' rows, or NaN where that is no ratio."""
    is_curve = np.isin(coefficients, curve_coefficients(problem))
    with np.errstate(over="ignore"):
        return np.where(is_curve[:, None], np.nan, np.exp(logs))
