"""What a bootstrap draws: observations, or whole rows of trials, clusters or strata."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Bools, InputError, Ints, counted
from steadfit._base.sizes import MAX_REPEATS
from steadfit._data.options import whole_number
from steadfit._data.rows import NO_ROWS, Rows
from steadfit._data.times import time_ranks
from steadfit._inference.covariance import Covariance
from steadfit._inference.covariance.alike_trials import rows_are_units
from steadfit._inference.estimate import Estimate
from steadfit._models import Problem
from steadfit._models.within.cycles import components

_MOST_DRAWS = 100_000
_FEWEST_UNITS = 5
_STACKS = 7  # one stratum in 100,000 is drawn more often, and then shares a stack with itself
_MOST_FAILED = 0.1  # the draws that are left would be unlike the data


class Resampling(NamedTuple):
    estimate: Estimate  # the fit's, with a row for each observation
    model: _core.Model
    units: Ints  # of each of those rows, from 0
    noun: str  # what a unit is, in the plural
    has_whole_strata: bool

    @classmethod
    def of(cls, covariance: Covariance, caller: str) -> "Resampling":
        _check(covariance, caller)
        estimate, source = _by_observation(covariance.estimate, caller)
        rows = estimate.rows
        units, noun = np.arange(len(rows)), "observations"
        remedy = "fit without cluster= if the rows are independent"
        if covariance.clusters:
            units, noun = covariance.clusters[0][source], "clusters"
        elif rows_are_units(covariance):
            units, noun = _rows_of_trials(covariance.estimate.rows, source), "rows of trials"
            remedy = "fit with cov='model' if a row's trials are independent"
        # A few large strata are part of the model. Many small ones are a sample of strata.
        if rows.strata is not None and rows.strata_count**2 >= len(rows):
            units, noun = _joined(units, rows.strata), "strata"
            noun = "linked clusters and strata" if covariance.clusters else noun
        if (count := int(units.max()) + 1) < _FEWEST_UNITS:
            raise InputError(
                f"{caller}() resamples whole {noun}, and needs at least {_FEWEST_UNITS}. This fit "
                f"has {count}. Use more data, or {remedy}."
            )
        if rows.strata is None or _joined(units, rows.strata).max() < units.max():
            return cls(estimate, estimate.model, units, noun, False)
        return cls(estimate, _stacked(estimate), units, noun, True)

    def bootstrap(self, draws: int, seed: int) -> _core.Bootstrap:
        units, rows = self.units.astype(np.int32), self.estimate.rows
        # Without censoring every row is an event, and it is their times that differ.
        outcome = rows.y if rows.time is None else rows.y * (1 + time_ranks(rows.time))
        return _core.Bootstrap(self.model, units, outcome, draws, seed)

    def require_enough(self, succeeded: Bools) -> None:
        if (failed := int((~succeeded).sum())) <= _MOST_FAILED * len(succeeded):
            return
        spec = self.estimate.problem.spec
        could_penalize = not spec.firth and spec.kind.wording.penalty is not None
        raise InputError(
            f"{failed:,} of {counted(len(succeeded), 'bootstrap sample')} could not be fitted, "
            + (
                "as happens when they are separated. Fit with firth=True."
                if could_penalize
                else "as happens when they have no events. The data are too few to resample."
            )
        )

    def note(self, succeeded: Bools) -> str:
        failed = int((~succeeded).sum())
        text = f"{counted(len(succeeded), 'bootstrap sample')} of the {self.noun}"
        return text + f", of which {failed:,} could not be fitted" * bool(failed)


def draws_and_seed(draws: object, seed: object) -> tuple[int, int]:
    return whole_number(draws, "draws", 1, _MOST_DRAWS), whole_number(seed, "seed", 0, 2**64 - 1)


def _check(covariance: Covariance, caller: str) -> None:
    if covariance.hac is not None or len(covariance.clusters) > 1:
        raise InputError(
            f"{caller}() resamples independent units, and a fit with serial dependence or two-way "
            "clusters has none. Give it one cluster= that holds all the dependence, with "
            "fit.with_cov()."
        )
    if covariance.estimate.rows.start is not None and not covariance.clusters:
        raise InputError(
            f"{caller}() resamples subjects, and start/stop rows are not subjects. Pass each "
            "row's subject as cluster=, to the fit or to fit.with_cov()."
        )


def _by_observation(estimate: Estimate, caller: str) -> tuple[Estimate, Ints]:
    """The same fit without frequencies or trials, and the row behind each observation."""
    problem, rows = estimate.problem, estimate.rows
    if rows.repeats is None:
        return estimate, np.arange(len(rows))
    if rows.observations > MAX_REPEATS or (rows.repeats % 1).any():
        raise InputError(
            f"{caller}() draws each of the {rows.observations:,} observations, so it needs whole "
            f"frequencies and trials that add up to at most {MAX_REPEATS:,}. Use a sample."
        )
    source = np.repeat(np.arange(len(rows)), rows.repeats.astype(np.int64))
    single = rows.take(source)
    if single.trials is not None:
        position = np.arange(len(source)) - source.searchsorted(source)
        single = replace(single, y=(position % single.trials < single.y).astype(np.float64))
    single = replace(single, trials=None, frequencies=None, efron_steps=None)
    blocks = [estimate.X[source, problem.spec.intercept :]]
    return Estimate(_on(problem, single), blocks, estimate.coef), source


def _rows_of_trials(rows: Rows, source: Ints) -> Ints:
    """A code for each observation's row, of which a frequency makes several."""
    assert rows.trials is not None
    position = np.arange(len(source)) - source.searchsorted(source)
    return np.cumsum(position % rows.trials[source] == 0, dtype=np.int64) - 1


def _joined(first: Ints, second: Ints) -> Ints:
    """Codes of the smallest groups that hold each group of both kinds whole."""
    second = first.max() + 1 + np.unique(second, return_inverse=True)[1]
    return components(first, second, int(second.max()) + 1)[first]


def _stacked(estimate: Estimate) -> _core.Model:
    """See the core's `Bootstrap`."""
    problem, rows = estimate.problem, estimate.rows
    assert rows.strata is not None
    stack, source = np.divmod(np.arange(_STACKS * len(rows)), len(rows))
    stacked = replace(rows.take(source), strata=rows.strata[source] * _STACKS + stack)
    return _on(problem, stacked).build([estimate.X[source, problem.spec.intercept :]])


def _on(problem: Problem, rows: Rows) -> Problem:
    return Problem(problem.spec, rows, problem.columns, NO_ROWS)
