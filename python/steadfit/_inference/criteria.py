"""Criteria for model choice (Nagashima and Sato 2017)."""

import math

from steadfit._models import Problem

from .estimate import Estimate

# Whether each criterion uses the penalized log-likelihood.
IS_PENALIZED = {"AICF": False, "BICF": False, "AIC*": True, "BIC*": True}


def coefficient_cost(criterion: str, problem: Problem) -> float:
    """What each coefficient adds to −2 log-likelihood."""
    if criterion.startswith("AIC"):
        return 2.0
    return math.log(problem.kind.sample_size(problem.rows))


def criteria(estimate: Estimate) -> dict[str, float]:
    estimate.problem.require("criteria")
    parameters = len(estimate.coef) + estimate.kind.extra_parameters
    return {
        name: -2 * (estimate.penalized_loglik if penalized else estimate.loglik)
        + parameters * coefficient_cost(name, estimate.problem)
        for name, penalized in IS_PENALIZED.items()
    }
