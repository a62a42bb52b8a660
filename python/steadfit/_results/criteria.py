"""Criteria for model choice (Nagashima and Sato 2017)."""

import math

from .._problem import Problem

# Whether each criterion uses the penalized log-likelihood.
IS_PENALIZED = {"AICF": False, "BICF": False, "AIC*": True, "BIC*": True}


def coefficient_cost(criterion: str, problem: Problem) -> float:
    """What each coefficient adds to −2 log-likelihood."""
    if criterion.startswith("AIC"):
        return 2.0
    rows = problem.rows
    return math.log(rows.events if problem.spec.family == "cox" else rows.observations)
