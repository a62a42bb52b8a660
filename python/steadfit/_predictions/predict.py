"""Predictions, and their Wald intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._covariance import Covariance
from .._errors import InputError
from .._estimate import Estimate
from .._inputs.options import choice
from .._significance import wald_limits
from .._types import Floats
from .families import MODEL_NAMES, mean_and_slope, mean_at
from .new_rows import new_rows
from .risk import flac, flic
from .variance import degrees_of

if TYPE_CHECKING:
    import pandas as pd

_CORRECTIONS = {"risk": flic, "flac": flac}
_DEFAULTS = {"binomial": "risk", "cox": "link", "poisson": "response", "gaussian": "response"}


def predict(estimate: Estimate, data: object, kind: str | None, offset: object) -> Floats:
    kind, coef = kind_and_coefficients(estimate, kind)
    eta = new_rows(estimate, data, offset).predictor(coef)
    return eta if kind == "link" else mean_at(estimate.problem.spec, eta)


def predict_interval(
    covariance: Covariance, data: object, kind: str | None, offset: object, level: float
) -> pd.DataFrame:
    import pandas as pd

    estimate = covariance.estimate
    kind, coef = kind_and_coefficients(estimate, kind)
    rows, spec = new_rows(estimate, data, offset), estimate.problem.spec
    value, se = rows.predictor(coef), np.sqrt(covariance.variances(rows.X))
    lower, upper = wald_limits(value, se, degrees_of(covariance, rows.X), level)
    if kind != "link":
        value, slope = mean_and_slope(spec, value)
        known = np.where(np.isnan(se), np.nan, 1.0)
        se, lower, upper = se * slope, known * mean_at(spec, lower), known * mean_at(spec, upper)
    index = estimate.problem.kept if data is None else None
    table = pd.DataFrame(
        {"estimate": value, "se": se, "lower": lower, "upper": upper},
        data.index if isinstance(data, pd.DataFrame) else index,
    )
    table.attrs = {"kind": kind, "se": covariance.label, "interval": "wald"}
    return table


def kind_and_coefficients(estimate: Estimate, kind: str | None) -> tuple[str, Floats]:
    family = estimate.problem.spec.family
    if kind is None:
        kind = _DEFAULTS[family]
    if choice(kind, "kind", ("link", "response", *_CORRECTIONS)) not in _CORRECTIONS:
        return kind, estimate.coef
    if family != "binomial":
        remedy = "survival(data, times)" if family == "cox" else "kind='response'"
        raise InputError(
            f"kind={kind!r} is for binomial fits, and this is a {MODEL_NAMES[family]} fit. "
            f"Use {remedy}."
        )
    return kind, _CORRECTIONS[kind](estimate)
