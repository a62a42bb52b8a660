"""Survival curves for given covariates, with pointwise bands on the log(-log) scale."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from steadfit._base import Array, Floats, InputError, Ints
from steadfit._base.sizes import MAX_CURVE_POINTS
from steadfit._data.varying import Patterns, patterns_of
from steadfit._inference.significance import critical_values
from steadfit._models import Problem
from steadfit._models.scales import LOG_HAZARD
from steadfit._result.equation import Equation
from steadfit._result.predictions.predict import wants_safeguards
from steadfit._result.predictions.variance import (
    Moments,
    RobustVariances,
    blocks,
)
from steadfit._result.predictions.varying import require_estimable_at, split

from .baseline import Baseline, safeguard_notes
from .steps import Curves, Hazards, stratum_column
from .strata import StratumClusters

if TYPE_CHECKING:
    import pandas as pd

_VALUES_PER_POINT = 20  # roughly, in the result and on the way to it
NO_BANDS = (
    "There are no confidence bands, because they need the fitted rows. Under cov='model', a fit "
    "that is saved with times= keeps them at those times."
)


def survival(
    equation: Equation,
    data: object,
    times: object,
    offset: object,
    level: float,
    method: str | None,
) -> pd.DataFrame:
    import pandas as pd

    problem, safeguarded = equation.problem, wants_safeguards(method)
    baseline = equation.baseline("survival()")
    require_unsplit(problem)
    given = equation.rows(data, offset, strata=True)
    rows, varying = split(problem, given)
    if not len(rows):
        raise InputError("data has no rows. Pass one for each curve.")
    if rows.strata is None:  # each row gets a curve in every stratum
        _check_size(len(rows) * len(baseline.strata), 1)
        row = np.arange(len(rows)).repeat(len(baseline.strata))
        stratum = np.tile(baseline.strata, len(rows))
    else:
        row, stratum = np.arange(len(rows)), rows.strata
    patterns, pattern = patterns_of(stratum, varying[row])
    rows_per_time = len(problem.rows) * len(_rounds(patterns)) if equation.sandwich else 0
    grid = baseline.grid(times, patterns.strata, _VALUES_PER_POINT * len(row) + rows_per_time)
    _check_size(len(row), len(grid))
    require_estimable_at(problem, given, baseline.time[baseline.time <= grid.max()])

    eta = rows.predictor(equation.coef)[row, None]
    log_hazard = eta + baseline.log_hazards(patterns, grid)[pattern]
    with np.errstate(over="ignore"):
        values: dict[str, Array] = {"survival": np.exp(-np.exp(log_hazard))}
    attrs: dict[Hashable, str] = {"note": NO_BANDS}
    if (bands := baseline.bands(patterns, grid)) is not None:
        X = (rows.X - bands.centre)[row]
        variance, df = _variances(equation, baseline, bands.hazards, X, patterns, pattern, grid)
        variance[np.isinf(log_hazard)] = 0
        is_skewed, critical = safeguarded and problem.spec.firth, critical_values(level, df)
        values |= _bands(log_hazard, np.sqrt(variance), critical[:, None], is_skewed)
        if safeguarded:
            with np.errstate(over="ignore"):
                hazard = np.exp(eta + bands.log_hazard_of_one_event[pattern])
            np.minimum(values["lower"], ((1 - level) / 2) ** hazard, out=values["lower"])
        values["at_risk"] = bands.at_risk[pattern]
        notes = safeguard_notes(problem.kind.wording.curve, is_skewed=is_skewed)
        note = " ".join(notes) if safeguarded else ""
        attrs = {"se": equation.label, "interval": "log-log", "note": note}

    columns = {
        "row": (problem.kept[row] if data is None else row).repeat(len(grid)),
        **stratum_column(problem, stratum.repeat(len(grid))),
        "time": np.tile(grid, len(row)),
        **{name: column.ravel() for name, column in values.items()},
    }
    table = pd.DataFrame(columns, copy=False)
    if times is None:
        table = table[baseline.followed(stratum, grid).ravel()].reset_index(drop=True)
    table.attrs = attrs
    return table


def require_unsplit(problem: Problem) -> None:
    """A curve holds a row's columns fixed, which would freeze a split row's x:log(stop)."""
    if problem.encoder is None or problem.rows.start is None:
        return
    from steadfit._data.formula.outcome import time_in_terms  # it brings pandas and formulaic

    if found := time_in_terms(problem.encoder.parsed):
        raise InputError(
            f"{found.label} changes with time, but in rows that are split at every event it is an "
            "ordinary column, which a curve would hold fixed. Fit the rows before splitting, with "
            "terms such as x:log(stop)."
        )


def _variances(
    equation: Equation,
    baseline: Curves,
    hazards: Hazards,
    X: Floats,
    patterns: Patterns,
    pattern: Ints,
    grid: Floats,
) -> tuple[Floats, Floats]:
    """Those of the log cumulative hazard by curve and time, and each curve's degrees of freedom."""
    df = equation.degrees(X - hazards.mean[pattern, grid.argmax()])
    if (covariance := equation.sandwich) is None:
        variance = hazards.variance[pattern]
        for part, gradients in _gradients(hazards, X, pattern):
            variance[:, part] += equation.variances(gradients).reshape(len(X), -1)
        return variance, df
    assert isinstance(baseline, Baseline)
    clusters, sandwich = StratumClusters(covariance), RobustVariances(covariance)
    moments = _baseline_moments(sandwich, baseline, clusters, patterns, grid, hazards)
    variance = _robust_variances(sandwich, moments, hazards, X, pattern)
    variance += (hazards.variance * clusters.lone[patterns.strata, None])[pattern]
    return variance, np.minimum(df, clusters.df[patterns.strata[pattern]])


def _gradients(hazards: Hazards, X: Floats, pattern: Ints) -> Iterator[tuple[slice, Floats]]:
    """Those of the log cumulative hazard, by curve and then time, for runs of times."""
    for part in blocks(hazards.log.shape[1], X.size):
        gradients = X[:, None] - hazards.mean[pattern, part]
        yield part, gradients.reshape(len(X) * gradients.shape[1], X.shape[1])


def _robust_variances(
    sandwich: RobustVariances, moments: Moments, hazards: Hazards, X: Floats, pattern: Ints
) -> Floats:
    variances, ways = np.empty((len(X), hazards.log.shape[1])), len(moments.squares)
    for part, gradients in _gradients(hazards, X, pattern):
        squares = moments.squares[:, pattern, part].reshape(ways, -1)
        products = moments.products[:, pattern, part].reshape(ways, *gradients.shape)
        flat = sandwich.variances(gradients, Moments(squares, products))
        variances[:, part] = flat.reshape(len(X), -1)
    return variances


def _baseline_moments(
    sandwich: RobustVariances,
    baseline: Baseline,
    clusters: StratumClusters,
    patterns: Patterns,
    grid: Floats,
    hazards: Hazards,
) -> Moments:
    """For each way of clustering, pattern and time."""
    codes, strata = clusters.strata, np.unique(patterns.strata)
    order = codes.argsort(kind="stable")
    bounds = codes[order].searchsorted([strata, strata + 1]).T
    members = {
        stratum: order[first:end] if end - first < len(order) else slice(None)
        for stratum, (first, end) in zip(strata, bounds, strict=True)
    }
    units = {stratum: sandwich.units(rows) for stratum, rows in members.items()}
    shape = len(sandwich.all_units), *hazards.mean.shape
    moments = Moments(np.empty(shape[:3]), np.empty(shape))
    for some, part in product(_rounds(patterns), blocks(len(grid), len(codes))):
        influence = baseline.influence_on_logs(
            patterns.take(some), grid[part], hazards.log[some, part]
        )
        influence *= clusters.row_scale[:, None]
        for g, stratum in zip(some, patterns.strata[some], strict=True):
            squares, products = sandwich.moments(influence[members[stratum]], units[stratum])
            moments.squares[:, g, part], moments.products[:, g, part] = squares, products
    return moments


def _rounds(patterns: Patterns) -> list[Ints]:
    """The first pattern of each stratum, then the second, and so on. One pass serves a round."""
    place = np.arange(len(patterns.strata)) - patterns.strata.searchsorted(patterns.strata)
    return np.split(place.argsort(kind="stable"), np.bincount(place).cumsum()[:-1])


def _bands(log_hazard: Floats, se: Floats, critical: Floats, is_skewed: bool) -> dict[str, Floats]:
    """Survival's error and limits, from the log of the cumulative hazard and the error of that."""
    with np.errstate(over="ignore"):
        hazard = np.exp(log_hazard)
        shift = LOG_HAZARD.skewness_shift(log_hazard, se, critical) if is_skewed else 0
        return {
            "se": se * np.exp(log_hazard - hazard),
            "lower": np.exp(-np.exp(log_hazard + critical * se)),
            "upper": np.exp(-np.exp(log_hazard - critical * se + shift)),
        }


def _check_size(curves: int, times: int) -> None:
    if curves * times > MAX_CURVE_POINTS:
        raise InputError(
            f"{curves:,} curves at {times:,} times are more than the {MAX_CURVE_POINTS:,} points "
            "that one call returns. Pass fewer rows or fewer times."
        )
