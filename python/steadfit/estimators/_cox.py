"""The survival estimator, with scikit-survival's conventions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from steadfit._base import Array, Floats, InputError
from steadfit._base.literals import ApproximateTies
from steadfit._data.blocks import Columns
from steadfit._data.follow_up import checked_times
from steadfit._data.options import flag
from steadfit._data.times import tie_tolerance
from steadfit._data.varying import Patterns
from steadfit._models import Problem, Spec
from steadfit._models.cox.fractional_ties import between_whole_ties
from steadfit._models.cox.model import Cox
from steadfit._result.survival.steps import Steps

from ._shared import READING, Estimator, repeats


@dataclass(frozen=True, eq=False)
class StepFunction:
    """One row's survival or cumulative hazard. Call it with a time, or with several.

    Past the end of follow-up it keeps its last value.

    Attributes:
        x: The event times, and the end of follow-up.
    """

    x: Floats
    _log_baseline: Floats = field(repr=False)  # at 0, and then at each of x
    _risk: float
    _is_survival: bool
    a, b = 1.0, 0.0  # scikit-survival's functions are a * y + b

    @property
    def y(self) -> Floats:
        """The values at `x`."""
        return _curves(self._risk + self._log_baseline[1:], self._is_survival)

    @property
    def domain(self) -> tuple[float, float]:
        """The span of follow-up."""
        return 0.0, float(self.x[-1])

    def __call__(self, time: ArrayLike) -> Any:
        times = checked_times(np.ravel(time), 0, "time") + tie_tolerance(0, self.x[-1])
        log_hazards = self._risk + self._log_baseline[self.x.searchsorted(times, "right")]
        return _curves(log_hazards, self._is_survival).reshape(np.shape(time))[()]


class FirthCox(Estimator):
    """Cox regression with Firth's penalty, on scikit-survival's outcome.

    `y` is a structured array with two fields: a boolean event and a time.

    Args:
        ties: `"efron"` or `"breslow"`.
        threads: The most to use. By default the process's CPU allowance.

    Attributes:
        coef_: The log hazard ratios. A column that depends on earlier ones has 0.
        intercept_: 0, for tools that expect a linear model to have one.
        support_: Whether each column was estimated.
        fit_: The [`Fit`][steadfit.Fit] of those columns. In a pickled or copied estimator it is a
            [`Predictor`][steadfit.Predictor], without the rows.
    """

    __module__ = "steadfit.estimators"

    def __init__(self, *, ties: ApproximateTies = "efron", threads: int | None = None) -> None:
        self.ties = ties
        self.threads = threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. `sample_weight` repeats each row, and need not be whole."""
        spec = Spec.checked(Cox(self.ties), True, False, self.threads)
        matrix = validate_data(self, X, **READING)
        sizes, (event, time) = repeats(sample_weight, matrix.shape[0]), _event_and_time(y)
        estimate = self._solve(spec, matrix, {"y": event, "time": time, "frequencies": sizes})
        self.coef_, self.intercept_ = self._with_zeros(estimate.coef), 0.0
        return self

    def _read(self, problem: Problem, X: Columns) -> tuple[Problem, Columns]:
        sizes = problem.rows.frequencies
        if self.ties != "efron" or sizes is None or not (sizes % 1).any():
            return problem, X
        rows, levels = between_whole_ties(problem.rows), np.array(["fewer steps", "more steps"])
        repeated = X[np.tile(np.arange(len(sizes)), rows.strata_count)]
        return replace(problem, rows=rows, strata_levels=levels), repeated

    @property
    def unique_times_(self) -> Floats:
        """The event times, and the end of follow-up."""
        return _times_of(self._steps())

    def predict(self, X: ArrayLike) -> Floats:
        """The risk score `X @ coef_`. A higher one means an earlier event."""
        return np.asarray(self._new(X) @ self.coef_)

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """The chance of no event by each time, with a row for each row of `X`."""
        risks = self.predict(X)
        log_baseline = _log_baseline(self._steps(), checked_times(times, 0))
        return _curves(risks[:, None] + log_baseline, is_survival=True)

    def predict_survival_function(self, X: ArrayLike, return_array: bool = False) -> Array:
        """A `StepFunction` for each row or, with `return_array`, its values at `unique_times_`."""
        return self._functions(X, return_array, is_survival=True)

    def predict_cumulative_hazard_function(self, X: ArrayLike, return_array: bool = False) -> Array:
        """The same for the cumulative hazard."""
        return self._functions(X, return_array, is_survival=False)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's concordance index."""
        columns, (event, time) = self._new(X)[:, self.support_], _event_and_time(y)
        is_split = self.fit_._equation.problem.rows.strata is not None
        zeros = np.zeros(columns.shape[0]) if is_split else None
        outcome = {"time": time, "event": event, "strata": zeros, "offset": zeros}
        return float(self.fit_.concordance(columns, **outcome))

    def _steps(self) -> Steps:
        check_is_fitted(self, "coef_")
        steps = self.fit_._equation.baseline("predict_survival()")
        assert isinstance(steps, Steps)
        return steps

    def _functions(self, X: ArrayLike, return_array: bool, *, is_survival: bool) -> Array:
        risks, steps = self.predict(X), self._steps()
        times = _times_of(steps)
        log_baseline = _log_baseline(steps, times)
        if flag(return_array, "return_array"):
            return _curves(risks[:, None] + log_baseline, is_survival)
        from_zero = np.append(-np.inf, log_baseline)
        functions = (StepFunction(times, from_zero, risk, is_survival) for risk in risks.tolist())
        return np.fromiter(functions, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _times_of(steps: Steps) -> Floats:
    return np.unique(np.append(steps.time, steps.ends.max()))


def _log_baseline(steps: Steps, times: Floats) -> Floats:
    """Under fractional ties, each of two strata holds a part of the hazard."""
    parts = steps.log_hazards(Patterns.of_strata(steps.strata), times)
    return np.asarray(np.logaddexp.reduce(parts))


def _curves(log_hazards: Floats, is_survival: bool) -> Floats:
    with np.errstate(over="ignore"):
        hazards = np.exp(log_hazards)
    return np.exp(-hazards) if is_survival else hazards


def _event_and_time(y: ArrayLike) -> tuple[Array, Array]:
    outcome = np.asarray(y)
    fields = sorted((outcome[name] for name in outcome.dtype.names or ()), key=_is_boolean)
    if list(map(_is_boolean, fields)) != [False, True]:
        absent = "FirthCox requires y to be passed, but the target y is None. " * (y is None)
        raise InputError(
            f"{absent}y must be a structured array of a boolean event and a time, as from "
            "np.rec.fromarrays([status == 1, time]) or sksurv.util.Surv.from_arrays."
        )
    return fields[1], fields[0]


def _is_boolean(values: Array) -> bool:
    return values.dtype.kind == "b"
