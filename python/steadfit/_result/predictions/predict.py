"""Predictions, and their confidence intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from steadfit._base import Floats, InputError
from steadfit._data.options import choice
from steadfit._inference.covariance.alike_trials import ALIKE
from steadfit._inference.significance import critical_values
from steadfit._models import Problem
from steadfit._result.equation import Equation

from .by_level import level_intervals, predict_levels
from .varying import at_time, check_time

if TYPE_CHECKING:
    import pandas as pd

WIDENED = (
    "Limits are widened to hold those of Firth's own slopes, with a term for the skewness of few "
    "events; this safeguard is steadfit's own."
)
SOURCES = {
    "risk": "Risks are from Firth's fit with an added covariate (FLAC; Puhr et al. 2017).",
    "flic": "Risks are from Firth's fit with its intercept refitted (FLIC; Puhr et al. 2017).",
}
SOURCES["flac"] = SOURCES["risk"]


def predict(
    equation: Equation, data: object, kind: str | None, offset: object, time: object
) -> Floats:
    model = equation.problem.kind
    check_time(equation.problem, time)
    if model.by_level is not None:
        return predict_levels(model.by_level, equation, data, kind, offset)
    is_mean = (model.predictions[0] if kind is None else str(kind)) == "response"
    is_fitted_mean = is_mean and data is None and offset is None
    if is_fitted_mean and (means := equation.group_means()) is not None:
        return means
    kind = prediction_kind(equation.problem, kind)
    coef = equation.coefficients(kind).coef
    eta = at_time(equation.problem, equation.rows(data, offset), data, time).predictor(coef)
    return eta if kind == "link" else model.response(eta)[0]


def predict_interval(
    equation: Equation,
    data: object,
    kind: str | None,
    offset: object,
    time: object,
    level: float,
    method: str | None,
) -> pd.DataFrame:
    import pandas as pd

    problem, safeguarded = equation.problem, wants_safeguards(method)
    check_time(problem, time)
    if (by_level := problem.kind.by_level) is not None:
        return level_intervals(by_level, equation, data, kind, offset, level)
    kind = prediction_kind(problem, kind)
    own = equation.coefficients(kind)
    rows = at_time(problem, equation.rows(data, offset), data, time)
    response = problem.kind.response
    variances, df = equation.variances(rows.X), equation.degrees(rows.X)
    notes = [*prediction_notes(problem, kind), *equation.caveats]
    if safeguarded and (alike := equation.alike_trials):
        variances, df = alike.widened(rows.X, variances, df)
        notes.append(ALIKE)
    value, fit_se = rows.predictor(own.coef), np.sqrt(variances)
    se, critical = fit_se * own.relative_errors(equation.root, rows.X), critical_values(level, df)
    lower, upper = value - critical * se, value + critical * se
    if safeguarded and needs_widening(problem, kind):
        eta = rows.predictor(equation.coef)
        mean, slope = response(eta)
        with np.errstate(all="ignore"):  # there is no shift where the mean rounds to its bound
            shift = problem.kind.mean_scale.skewness_shift(mean, fit_se, critical) * slope
        shift[~np.isfinite(shift)] = 0
        lower = np.minimum(lower, eta - critical * fit_se + np.minimum(shift, 0))
        upper = np.maximum(upper, eta + critical * fit_se + np.maximum(shift, 0))
        notes.append(WIDENED)
    if kind != "link":
        value, slope = response(value)
        known = np.where(np.isnan(se), np.nan, 1.0)
        se, lower, upper = se * slope, known * response(lower)[0], known * response(upper)[0]
    index = problem.kept if data is None else None
    table = pd.DataFrame(
        {"estimate": value, "se": se, "lower": lower, "upper": upper},
        data.index if isinstance(data, pd.DataFrame) else index,
    )
    table.attrs = {
        "kind": kind,
        "se": equation.label,
        "interval": "wald",
        "note": " ".join(notes),
    }
    return table


def wants_safeguards(method: str | None) -> bool:
    """Whether to give the default limits, and not the textbook's."""
    if method is not None:
        choice(method, "method", ("wald",))
    return method is None


def needs_widening(problem: Problem, kind: str) -> bool:
    """Whether these are a penalized fit's usual predictions of a risk or a count of events."""
    model = problem.kind
    is_usual = kind in (model.predictions[0], "flac") and kind != "link"
    return is_usual and model.counts_events and problem.spec.firth


def prediction_notes(problem: Problem, kind: str) -> list[str]:
    return [SOURCES[kind]] if kind in SOURCES and problem.spec.firth else []


def prediction_kind(problem: Problem, kind: str | None) -> str:
    """The one asked for if the model has it, or the default."""
    model = problem.kind
    if kind is None:
        kind = model.predictions[0]
    if problem.spec.within and str(kind) != "link":
        raise InputError(
            "A mean or a risk needs its group's intercept, which this fit does not estimate. "
            "predict(kind='response') gives those of the fitted rows, and kind='link' compares any "
            "rows within a group. If the groups are large, fit with C(g) in place of strata(g)."
        )
    if choice(kind, "kind", ("link", "response", "risk", "flac", "flic")) not in model.predictions:
        remedy = f"{model.wording.curve}(data, times)" if model.is_timed else "kind='response'"
        raise InputError(
            f"kind={kind!r} is for binomial fits, and this is a {model.wording.short} fit. "
            f"Use {remedy}."
        )
    return kind
