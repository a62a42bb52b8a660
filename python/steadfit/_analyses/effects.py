"""What the analyses that refit a model share: its covariance again, and a row of results."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from steadfit._base import Bools, InputError
from steadfit._data.options import flag
from steadfit._inference.covariance import covariance_like
from steadfit._inference.estimate import Estimate
from steadfit._result.fit import Fit, require_fit

from .pooling import Pooled


class Effect(NamedTuple):
    """One coefficient, with the columns of `Fit.table` and its entry in `Fit.separation`."""

    estimate: float = math.nan
    se: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    statistic: float = math.nan
    pvalue: float = math.nan
    separated: bool = False

    def as_ratio(self, exponentiate: bool) -> "Effect":
        if not exponentiate:
            return self
        with np.errstate(over="ignore"):
            estimate, lower, upper = np.exp([self.estimate, self.lower, self.upper]).tolist()
        return self._replace(estimate=estimate, lower=lower, upper=upper)


def effect(fit: Fit, column: int, level: float) -> Effect:
    """Only this coefficient is profiled."""
    return effects(fit, level, [column])[0]


def effects(fit: Fit | Pooled, level: float, columns: list[int]) -> list[Effect]:
    """These coefficients, from the limits and tests that the fit keeps."""
    if not columns:
        return []
    inference = fit._inference
    limits, tests = inference.limits(level, None, columns), inference.tests(None, columns)
    rows = np.column_stack([fit.coef[columns], fit.se[columns], limits, *tests]).tolist()
    separation = fit.separation
    return [
        Effect._make([*values, fit.names[j] in separation])
        for j, values in zip(columns, rows, strict=True)
    ]


def effect_frame(rows: list[Effect], exponentiate: bool) -> pd.DataFrame:
    exponentiate = flag(exponentiate, "exponentiate")
    return pd.DataFrame([row.as_ratio(exponentiate) for row in rows], columns=list(Effect._fields))


def with_same_covariance(fit: Fit, estimate: Estimate, rows: Bools | None = None) -> Fit:
    """Another estimate, on all of the fit's rows or these, with its kind of covariance."""
    return Fit(covariance_like(fit._covariance, estimate, rows))


def require_refittable(fit: Fit, caller: str) -> None:
    require_fit(fit, caller)
    problem = fit._estimate.problem
    if not problem.terms:
        raise InputError(f"The model has no terms for {caller}() to show. Add one.")
    if not problem.spec.absorbs_constants:
        raise InputError(
            f"{caller}() needs a model with an intercept, which gives each of its fits a baseline. "
            "Fit the model with one."
        )
