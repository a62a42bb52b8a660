"""From a fit to its performance, corrected for optimism."""

from collections.abc import Iterator

import numpy as np

from steadfit import _core
from steadfit._analyses.resampling import Resampling, draws_and_seed
from steadfit._base import Floats, InputError, counted
from steadfit._base.progress import Progress, progress_bar
from steadfit._result.fit import Fit, require_fit

from .groups import calibration_groups, risk_cuts
from .observed import by_horizon, horizon_of, plain
from .result import Validation

_FAR_OUT = 3  # Tukey's outer fences, in interquartile ranges
_WIDE_SLOPES = 0.5  # an interquartile range


def validate(fit: Fit, draws: int = 200, seed: int = 0, *, time: float | None = None) -> Validation:
    """How well a binomial or Cox model will predict new subjects, by the bootstrap.

    The model is fitted again to each sample, with the same columns, and judged both there and on
    the original rows. The mean difference is its optimism (Harrell, Lee and Mark 1996).

    Args:
        fit: Its clusters are resampled whole, and so are its strata if they are many and small,
            and its rows of `trials` if those are evidently alike.
        draws: How many samples.
        seed: The same seed gives the same result, for any number of threads.
        time: For a survival fit, the time by which risks are judged. By default the median time
            of the events.
    """
    require_fit(fit, "validate")
    draws, seed = draws_and_seed(draws, seed)
    _check(fit, time)
    resampling = Resampling.of(fit._covariance, "validate")
    estimate = resampling.estimate
    rows, observed, horizon = estimate.rows, plain(estimate.rows), None
    no_risks = _why_no_risks(resampling)
    if no_risks and time is not None:
        raise InputError(f"{no_risks} Leave time= out.")
    if estimate.kind.is_timed and not no_risks:
        horizon = horizon_of(rows, time)
        observed = by_horizon(rows, horizon)
    assessor = estimate.kind.assessor(estimate, observed.by_horizon)

    def run(count: int, cuts: Floats, progress: Progress | None) -> _core.Performance:
        fitted = assessor, estimate.solution, resampling.bootstrap(count, seed)
        threads = estimate.problem.spec.threads
        return _core.validate(*fitted, observed.event, observed.weight, cuts, threads, progress)

    own = run(0, np.empty(0), None)
    if np.isnan([own.concordance[0, 0], own.calibration[0, 0]]).any():
        raise InputError(
            "The model gives the same prediction to all rows that can be compared, so there is "
            "nothing to validate. Use other terms, or more rows."
        )
    cuts = np.empty(0) if no_risks else risk_cuts(own.risks, observed)
    with progress_bar("Bootstrap samples", draws) as progress:
        found = run(draws, cuts, progress)
    succeeded = ~np.isnan(found.concordance[1:].sum(axis=1))
    resampling.require_enough(succeeded)

    facts = [counted(fit.n, "observation"), counted(fit.events or 0, "event")]
    return Validation(
        int(succeeded.sum()),
        horizon,
        *_apparent_and_corrected(found),
        no_risks or calibration_groups(found, cuts, observed, resampling.units),
        np.empty(0) if no_risks else found.risks[observed.has_risk(found.risks)],
        f"Validation: {estimate.problem.spec.name}",
        (", ".join(facts), resampling.note(succeeded)),
        tuple(_notes(fit, horizon, no_risks, _middle_slopes(found))),
    )


def _check(fit: Fit, time: object) -> None:
    problem = fit._estimate.problem
    kind = problem.kind
    kind.assessor(fit._estimate, None)  # it refuses a model that has none
    if time is not None and not kind.is_timed:
        raise InputError(
            f"time= is for survival fits, and this is a {kind.wording.short} fit. Leave it out."
        )
    if not problem.terms:
        raise InputError("The model has no terms to validate. Add one.")
    if lack := kind.lacks(problem.rows):
        raise InputError(f"The data have {lack}, so no prediction can be judged. Use more rows.")


def _why_no_risks(resampling: Resampling) -> str:
    if resampling.estimate.rows.start is not None:
        return "Start/stop rows do not follow subjects from one origin, so no risks are judged."
    if resampling.has_whole_strata:
        return "A new stratum has no baseline hazard in the model, so no risks are judged."
    return ""


def _apparent_and_corrected(found: _core.Performance) -> tuple[Floats, Floats]:
    """A fit is calibrated in its own sample but for its penalty, so that is not measured again."""
    in_sample = np.column_stack([found.concordance[:, 0], found.brier[:, 0]])
    in_data = np.column_stack([found.concordance[:, 1], found.brier[:, 1]])
    samples = np.column_stack([in_sample[0] - (in_sample - in_data), found.calibration])[1:]
    # A sample whose model finds almost nothing has a slope near ±infinity, so no mean exists.
    low, high = _middle_slopes(found)
    samples[:, 2] = samples[:, 2].clip(
        low - _FAR_OUT * (high - low), high + _FAR_OUT * (high - low)
    )
    corrected = np.ma.masked_invalid(samples).mean(axis=0).filled(np.nan)
    return np.append(in_sample[0], found.calibration[0]), corrected


def _middle_slopes(found: _core.Performance) -> Floats:
    """The quartiles of the samples' calibration slopes."""
    slopes = found.calibration[1:, 0]
    slopes = slopes[np.isfinite(slopes)]
    return np.quantile(slopes, [0.25, 0.75]) if len(slopes) else np.full(2, np.nan)


def _notes(fit: Fit, horizon: float | None, no_risks: str, slopes: Floats) -> Iterator[str]:
    yield (
        "Corrected values estimate how the model does on new subjects like these (Harrell, Lee "
        "and Mark 1996). A slope below 1 means that its predictions are too extreme."
    )
    if slopes[1] - slopes[0] > _WIDE_SLOPES:
        yield (
            "The model is too weak for the corrected slope to say much: the middle half of the "
            f"samples' slopes run from {slopes[0]:.2f} to {slopes[1]:.2f}."
        )
    if horizon is not None:
        yield (
            f"The Brier score and the intercept are for events by time {horizon:g}. The score "
            "takes censoring to be independent of the covariates."
        )
    if no_risks:
        yield no_risks
    if fit._estimate.problem.chosen_by:
        yield (
            "The terms were chosen on these data, and not again in each sample, so the corrected "
            "values are still too good. Validating the full model gives safer ones."
        )
