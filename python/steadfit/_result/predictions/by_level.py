"""Predictions of an outcome in levels: a probability for each, or the linear predictors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from steadfit._base import Floats
from steadfit._data.options import choice
from steadfit._inference.significance import wald_limits
from steadfit._models.by_level import ByLevel
from steadfit._result.equation import Equation

from .new_rows import NewRows

if TYPE_CHECKING:
    import pandas as pd

_TINY = np.finfo(float).tiny


def predict_levels(
    model: ByLevel, equation: Equation, data: object, kind: str | None, offset: object
) -> Floats:
    kind = _kind(equation, kind)
    are_fitted = kind == "response" and data is None and offset is None
    if are_fitted and (chances := equation.group_means()) is not None:
        return chances
    rows = equation.rows(data, offset)
    if kind == "response":
        return model.probabilities(rows.X, rows.offset, equation.coef)
    eta = model.predictors(rows.X, rows.offset, equation.coef)
    return eta if model.comparisons else eta[:, 0]


def level_intervals(
    model: ByLevel,
    equation: Equation,
    data: object,
    kind: str | None,
    offset: object,
    level: float,
) -> pd.DataFrame:
    """A line for each row and level, in that order."""
    import pandas as pd

    kind, rows = _kind(equation, kind), equation.rows(data, offset)
    if kind == "response":
        labels, parts = model.levels.values, _probabilities(model, equation, rows, level)
    else:
        eta = model.predictors(rows.X, rows.offset, equation.coef)
        labels = model.levels.values[1:] if model.comparisons else ()
        parts = [
            _wald(equation, value, model.predictor_gradient(rows.X, k), level)
            for k, value in enumerate(eta.T)
        ]
    own = equation.problem.kept if data is None else range(len(rows))
    index = data.index if isinstance(data, pd.DataFrame) else pd.Index(own)
    if labels:
        keys = index.repeat(len(labels)).to_frame(index=False)
        names = [*(["row"] if index.names == [None] else index.names), "level"]
        arrays: list[Any] = [
            *(keys.iloc[:, j] for j in range(index.nlevels)),
            list(labels) * len(rows),
        ]
        index = pd.MultiIndex.from_arrays(arrays, names=names)
    values = np.stack(parts, axis=1).reshape(-1, 4)
    table = pd.DataFrame(values, index, ["estimate", "se", "lower", "upper"])
    table.attrs = {"kind": kind, "se": equation.label, "interval": "wald"}
    if equation.caveats:
        table.attrs["note"] = " ".join(equation.caveats)
    return table


def _kind(equation: Equation, kind: str | None) -> str:
    default = equation.problem.kind.predictions[0]
    return default if kind is None else choice(kind, "kind", ("response", "link"))


def _probabilities(model: ByLevel, equation: Equation, rows: NewRows, level: float) -> list[Floats]:
    """Limits are set on the log odds of each level against the rest."""
    coef, parts = equation.coef, []
    chances = model.probabilities(rows.X, rows.offset, coef)
    for k, chance in enumerate(chances.T):
        rest = np.maximum(np.delete(chances, k, axis=1).sum(axis=1), _TINY)
        gradient = model.log_gradient(rows.X, rows.offset, coef, k) / rest[:, None]
        _, se, *limits = _wald(equation, np.log(chance.clip(_TINY) / rest), gradient, level).T
        parts.append(np.column_stack([chance, se * chance * rest, *expit(limits)]))
    return parts


def _wald(equation: Equation, value: Floats, gradient: Floats, level: float) -> Floats:
    se = np.sqrt(equation.variances(gradient))
    return np.column_stack([value, se, *wald_limits(value, se, equation.degrees(gradient), level)])
