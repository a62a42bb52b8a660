"""From a fit to its saved form. Whatever is taken here is what a file reveals."""

from contextlib import suppress
from typing import Literal

import numpy as np

from steadfit._base import ConvergenceError, Floats, InputError, Ints, listing
from steadfit._data.follow_up import checked_times
from steadfit._data.omission import Omission
from steadfit._data.varying import Patterns
from steadfit._inference.profile import failures_as_nan
from steadfit._models.catalogue import name_of
from steadfit._result.equation import Equation
from steadfit._result.fitted import FittedEquation
from steadfit._result.predictions.variance import common_degrees
from steadfit._result.survival.baseline import Baseline
from steadfit._result.survival.curves import require_unsplit

from . import format as saved
from .format import SAVED_LEVEL
from .loaded import LoadedEquation
from .values import written

_TESTED_ROWS = 200
_SAME_VALUE = 1e-11  # of an omission's probe, whose largest values are near 1
_MOST_SEEN = 20


def saved_form(equation: Equation, times: object, limits: bool) -> saved.Saved:
    if isinstance(equation, LoadedEquation):
        return equation.saved(times, limits)
    assert isinstance(equation, FittedEquation)
    problem, baseline = equation.problem, None
    try:
        if not isinstance(times, list | tuple) or times:
            require_unsplit(problem)
            baseline = equation.baseline("times=")
    except InputError:  # the model has no curves
        if times is not None:
            raise
    formula, omission = None, problem.omission
    if problem.encoder is not None:  # first, since it may be refused
        from .formulas import saved_formula

        formula = saved_formula(problem.encoder.whole, with_strata=baseline is not None)
    strata = None if baseline is None else baseline.strata
    omitted = None if omission is None else _omitted(omission, strata)
    estimates = list(problem.names), equation.coef, equation.covariance.se, equation.df
    return saved.Saved(
        _model(equation),
        list(omission.columns if omission else problem.columns[problem.spec.intercept :]),
        saved.Table(*estimates, equation.separation, _limits(equation) if limits else None),
        _covariance(equation),
        _corrections(equation) or None,
        omitted,
        formula,
        None if baseline is None else _baseline(equation, baseline, times),
    )


def _model(equation: FittedEquation) -> saved.Model:
    problem, shape = equation.problem, equation.shape
    (name, ties), by_level = name_of(problem.kind), problem.kind.by_level
    return saved.Model(
        name,
        problem.kind.link,
        problem.spec.firth,
        problem.spec.intercept,
        equation.takes_offset,
        problem.rows.strata is not None,
        *equation.sample,
        ties,
        None if by_level is None else list(map(written, by_level.levels.values)),
        None if shape is None else np.array(shape),
        problem.chosen_by,
    )


def _limits(equation: FittedEquation) -> saved.Limits:
    everything = list(range(len(equation.coef)))
    with failures_as_nan():
        lower, upper = equation.limits(SAVED_LEVEL, None, everything).T
        statistic, pvalue = equation.tests(None, everything)
    methods = equation.methods["interval"], equation.methods["pvalue"]
    return saved.Limits(lower, upper, statistic, pvalue, *methods)


def _covariance(equation: FittedEquation) -> saved.Covariance:
    meat, df = equation.covariance.meat, common_degrees(equation.covariance)
    if len(meat) and np.array_equal(meat, meat[0, 0] * np.eye(len(meat))):
        meat = np.array(meat[0, 0])
    return saved.Covariance(
        equation.label,
        equation.root,
        meat,
        np.array(_fewest_degrees(equation) if df is None else df),
        df is None,
        equation.covariance.blind,
        None if equation.alike_trials is None else saved.AlikeTrials(*equation.alike_trials),
    )


def _fewest_degrees(equation: FittedEquation) -> float:
    """Among the coefficients, and the predictions for a sample of the fitted rows."""
    problem, gradients = equation.problem, np.eye(len(equation.coef))
    if problem.kind.by_level is None and not problem.kind.varies_with_time:
        rows = equation.some_rows(_TESTED_ROWS)
        return min(float(equation.degrees(g).min()) for g in (gradients, rows))
    return float(equation.degrees(gradients).min())


def _corrections(equation: FittedEquation) -> dict[Literal["flac", "flic"], saved.Correction]:
    corrections: dict[Literal["flac", "flic"], saved.Correction] = {}
    for kind in ("flac", "flic"):
        if kind in equation.problem.kind.predictions:
            with suppress(InputError, ConvergenceError):  # the other predictions still stand
                corrections[kind] = saved.Correction(*equation.coefficients(kind))
    return corrections


def _omitted(omission: Omission, strata: Ints | None) -> saved.Omitted:
    seen = omission.seen[np.diff(omission.seen, prepend=-np.inf) > _SAME_VALUE]
    if len(seen) > _MOST_SEEN:
        raise InputError(
            f"The model cannot be saved: the omitted {listing(omission.names)} would put the "
            f"values of {len(seen):,} groups in the file. Leave such columns out of the model, "
            "and fit again."
        )
    kept = strata if strata is not None else slice(len(omission.lowest) == 1)
    ranges = omission.lowest[kept], omission.highest[kept]
    return saved.Omitted(list(omission.relations), omission.probe, seen, *ranges)


def _baseline(
    equation: FittedEquation, baseline: Baseline, times: object
) -> saved.Steps | saved.Horizons:
    levels, strata = equation.problem.strata_levels, baseline.strata
    labels = None if levels is None else list(map(written, levels[strata]))
    if times is None:
        bounds = baseline.stratum.searchsorted([strata, strata + 1]).T
        curves = [
            _curve(baseline, slice(first, end), float(last))
            for (first, end), last in zip(bounds, baseline.ends[strata], strict=True)
        ]
        return saved.Steps(baseline.origin, float(baseline.tolerance), curves, labels)
    if baseline.trend.columns:
        raise InputError(
            "With time-varying effects a row's curve needs the hazard at every event time, so it "
            "cannot be kept at a few. Leave times= out, or pass times=[] for no curves."
        )
    grid: Floats = np.unique(checked_times(times, baseline.origin))
    patterns, bands = Patterns.of_strata(strata), None
    if equation.sandwich is None:
        hazards, centre, floor, at_risk = baseline.bands(patterns, grid)
        bands = saved.Bands(centre, hazards.variance, hazards.mean, floor, at_risk.astype(float))
    return saved.Horizons(grid, baseline.log_hazards(patterns, grid), bands, labels)


def _curve(baseline: Baseline, steps: slice, end: float) -> saved.Curve:
    curve, trend = saved.Curve(baseline.time[steps], baseline.log[steps], end), baseline.trend
    if trend.columns:
        curve.log_rise, curve.of_time = trend.log_rises[steps], trend.of_time[steps].ravel()
    return curve
