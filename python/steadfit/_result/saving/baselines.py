"""From a saved baseline hazard to the one that curves are drawn from."""

import numpy as np

from steadfit._base import Floats
from steadfit._base.sizes import MAX_COUNT
from steadfit._models import Problem
from steadfit._result.predictions.varying import varying_columns
from steadfit._result.survival.steps import Bands, Curves, Hazards, Horizons, Steps, Trend

from . import format as saved
from .checks import DamageError, ascending, require, shaped

_NO_EVENT_YET = (-np.inf,)


def loaded_baseline(
    baseline: saved.Steps | saved.Horizons, problem: Problem, coef: Floats
) -> Curves:
    count, varying = _strata_count(problem), varying_columns(problem)
    require(problem.kind.is_timed, "the model can have no baseline")
    require(
        problem.omission is None or len(problem.omission.lowest) == count, "lowest is misshapen"
    )
    if isinstance(baseline, saved.Horizons):
        require(not varying, "time-varying effects need every step")
        return _horizons(baseline, count, len(problem.names))
    curves = baseline.curves
    require(len(curves) == count, "the curves do not fit the strata")
    times = [ascending(curve.time, "time") for curve in curves]
    logs = [shaped(curve.log_hazard, "log_hazard", len(curve.time)) for curve in curves]
    return Steps(
        np.arange(count).repeat(list(map(len, times))),
        np.concatenate(times),
        np.concatenate(logs),
        np.array([curve.end for curve in curves]),
        baseline.origin,
        baseline.tolerance,
        _trend(curves, varying, coef) if varying else None,
    )


def _trend(curves: list[saved.Curve], columns: list[int], coef: Floats) -> Trend:
    rises, of_time = [], []
    for curve in curves:
        if curve.log_rise is None or curve.of_time is None:
            raise DamageError("a curve lacks what time-varying effects need")
        rises.append(shaped(curve.log_rise, "log_rise", len(curve.time)))
        of_time.append(shaped(curve.of_time, "of_time", len(curve.time) * len(columns)))
    values = np.concatenate(of_time).reshape(-1, len(columns))
    return Trend(columns, coef[columns], values, np.concatenate(rises))


def _strata_count(problem: Problem) -> int:
    given = () if problem.strata_levels is None else problem.strata_levels
    labels = list(problem.encoder.strata_labels if problem.encoder else given)
    is_labelled = bool(labels) == (problem.rows.strata is not None)
    require(is_labelled and len({*labels}) == len(labels), "the strata lack their labels")
    return len(labels) or 1


def _horizons(baseline: saved.Horizons, count: int, width: int) -> Horizons:
    time, kept, bands = ascending(baseline.time, "time"), baseline.bands, None
    require(len(time), "the baseline has no times")
    shape = count, len(time)
    log = shaped(baseline.log_hazard, "log_hazard", *shape, allow=_NO_EVENT_YET)
    if kept is not None:
        variance = shaped(kept.variance, "variance", *shape, least=0)
        bands = Bands(
            Hazards(log, variance, shaped(kept.mean, "mean", *shape, width)),
            shaped(kept.centre, "centre", width),
            shaped(kept.log_hazard_of_one_event, "a floor", *shape, allow=(-np.inf, np.inf)),
            shaped(kept.at_risk, "at_risk", *shape, least=0).clip(0, MAX_COUNT).astype(np.int64),
        )
    return Horizons(time, log, bands)
