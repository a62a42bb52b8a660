"""One candidate by the path of any other fit, with a status in place of each error."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steadfit._base import Bools, ConvergenceError, Floats, InputError, SeparationError
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._inference.covariance import Covariance, covariance_like
from steadfit._inference.estimate import Estimate
from steadfit._inference.inference import Inference
from steadfit._models import Problem

from .plan import Findings, Plan, Status, no_findings
from .pvalues import NEARLY_UNDERFLOWING


def fit_singly(plan: Plan, candidate: Floats, threads: int) -> Findings:
    complete = ~np.isnan(candidate)
    base = plan.problem.on_rows(complete).with_spec(max_threads=threads)
    problem, finding = replace(base, columns=(*base.columns, "the candidate")), no_findings(1)
    finding["n"] = problem.rows.observations
    try:
        finding["status"] = _measure(plan, problem, candidate[complete], complete, finding)
    except SeparationError:
        finding["status"] = Status.SEPARATED
    except ConvergenceError:
        finding["status"] = Status.FAILED
    return finding


def _measure(
    plan: Plan, problem: Problem, values: Floats, complete: Bools, finding: Findings
) -> Status:
    """Fill in the finding, as far as the candidate allows."""
    if (status := _evident_fault(problem, values)) is not None:
        return status
    columns = plan.columns if complete.all() else plan.columns[complete]
    # The start may decide which maximum a penalized fit finds, so it is that of any single fit.
    start = None if problem.spec.firth else plan.start
    try:
        estimate = Estimate(problem, [columns, values], start)
    except InputError as error:
        if error._is_biased:
            return Status.BIASED
        return Status.DEPENDENT if _is_in_range(values) else Status.OUT_OF_RANGE

    finding["estimate"], last = estimate.coef[-1], [len(estimate.coef) - 1]
    errors = _covariance(plan, estimate, complete)
    if errors is None:
        return Status.SE_NOT_ESTIMABLE
    inference = Inference(errors)
    statistic, pvalue = inference.tests(None, last)
    if plan.level is not None:
        finding["lower"], finding["upper"] = inference.limits(plan.level, None, last)[0]
    finding["se"], finding["statistic"], finding["pvalue"] = errors.se[-1], statistic, pvalue
    if pvalue[0] < NEARLY_UNDERFLOWING:
        finding["df"] = inference.contrast(np.eye(len(estimate.coef))[-1], 0.95, None).df
    return Status.SE_NOT_ESTIMABLE if np.isnan(errors.se[-1]) else Status.OK


def _evident_fault(problem: Problem, values: Floats) -> Status | None:
    spec, rows = problem.spec, problem.rows
    needed = len(problem.names) + spec.kind.estimates_dispersion
    too_few = rows.observations < needed or len(rows) < len(problem.names)
    if too_few or (spec.kind.is_timed and rows.events == 0):
        return Status.TOO_FEW_ROWS
    if np.isinf(values).any():
        return Status.OUT_OF_RANGE
    absorbed = spec.absorbs_constants or values[0] == 0
    return Status.CONSTANT if absorbed and values.min() == values.max() else None


def _is_in_range(values: Floats) -> bool:
    """Whether it is so from any centre."""
    return bool(
        np.abs(values).max() <= MAX_MAGNITUDE / 2 and not 0 < np.ptp(values) < 2 / MAX_MAGNITUDE
    )


def _covariance(plan: Plan, estimate: Estimate, complete: Bools) -> Covariance | None:
    """None if the complete rows are too few for it, as when they lie in one cluster."""
    try:
        return covariance_like(plan, estimate, complete)
    except InputError:
        return None
