"""Harrell's concordance index."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints
from steadfit._data.checks import RowChecker
from steadfit._data.labels import read_labels
from steadfit._data.rows import NO_ROWS, Rows
from steadfit._data.source import Source
from steadfit._data.tables import in_memory
from steadfit._inference.covariance.alike_trials import rows_are_units
from steadfit._models import Kind, Problem
from steadfit._models.cox.model import comparable_pairs
from steadfit._result.equation import Equation
from steadfit._result.fitted import FittedEquation
from steadfit._result.predictions.new_rows import NewRows, per_row, refuse_without_data
from steadfit._result.predictions.predict import prediction_kind
from steadfit._result.predictions.variance import Units


@dataclass(frozen=True)
class Concordance:
    """How often, of two rows in a stratum, the one with the earlier event has the higher risk.

    For a binary outcome the pairs are an event and a non-event: it is the area under the ROC curve.

    Attributes:
        estimate: Harrell's C, where a pair with equal risks counts a half. `float()` gives it too.
        se: Its error by the infinitesimal jackknife, with the coefficients taken as known.
        concordant: The number of such pairs. With weights, a pair counts by their product.
        discordant: The number of pairs in the other order.
        tied: The number with equal risks.
    """

    estimate: float
    se: float
    concordant: float
    discordant: float
    tied: float

    def __float__(self) -> float:
        return self.estimate

    def __str__(self) -> str:
        return f"Concordance {self.estimate:.4f} (se {self.se:.4f})"


def concordance(
    equation: Equation, data: object, outcome: Mapping[str, object], offset: object
) -> Concordance:
    equation.problem.require("concordance")
    if not isinstance(equation, FittedEquation):
        return _of_new_rows(equation, in_memory(data), outcome, offset)
    estimate, clusters = equation.estimate, equation.covariance.clusters
    ranking = estimate.kind.as_ranking(estimate.rows)
    if data is not None:
        return _of_new_rows(equation, in_memory(data), outcome, offset)
    refuse_without_data(**outcome, offset=offset)
    if ranking[0] is estimate.kind:  # its own risk sets serve
        return _count(estimate.model, estimate.problem, estimate.eta, _ways(clusters))
    risk = _risk(equation, equation.rows(None, None))
    ways = _ways(clusters)
    if rows_are_units(equation.covariance):
        ways.append(_Way(np.arange(len(risk)), estimate.rows.frequencies))
    return _of_ranking(estimate.problem, ranking, risk, ways)


class _Way(NamedTuple):
    """A grouping of the rows into independent units. The largest variance of any counts."""

    codes: Ints | None  # None for the observations
    frequencies: Floats | None = None  # how many units each code stands for

    def take(self, source: Ints) -> "_Way":
        return self if self.codes is None else self._replace(codes=self.codes[source])

    def variance(self, influence: Floats, rows: Rows) -> float:
        squares = np.square(Units(self.codes, rows.repeats).totals(influence[:, None]))[:, 0]
        return float((squares if self.frequencies is None else squares / self.frequencies).sum())


def _ways(clusters: tuple[Ints, ...]) -> list[_Way]:
    return [_Way(codes) for codes in clusters or [None]]


def _risk(equation: Equation, rows: NewRows) -> Floats:
    """The linear predictor behind the fit's default predictions."""
    return rows.predictor(equation.coefficients(prediction_kind(equation.problem, None)).coef)


def _of_new_rows(
    equation: Equation, data: object, outcome: Mapping[str, object], offset: object
) -> Concordance:
    problem, is_timed = equation.problem, equation.problem.kind.is_timed
    new = equation.rows(data, offset, strata=True)
    if not is_timed and (outcome["time"] is not None or outcome["start"] is not None):
        raise InputError("time=, like start=, is for Cox fits. Pass only the outcome, as event=.")
    if (is_timed and outcome["time"] is None) or outcome["event"] is None:
        needed = "time= and event=" if is_timed else "event="
        raise InputError(f"Concordance on new rows needs their outcome. Pass {needed}.")
    if (outcome["strata"] is None) == (problem.rows.strata is not None and new.strata is None):
        raise InputError(
            "strata= is needed exactly when the fit had strata but no formula. "
            + ("Pass it." if outcome["strata"] is None else "Leave it out.")
        )
    if len(new) < 2:
        raise InputError("Concordance compares pairs of rows. Pass at least two.")
    inputs: dict[str, object] = {
        "y" if name == "event" else name: per_row(data, outcome[name], name, len(new))
        for name in ("time", "event", "start")
        if outcome[name] is not None
    }
    strata = outcome["strata"] if new.strata is None else new.strata
    if strata is not None:
        Source(data, has_columns=False).refuse_reordered(strata, "strata")
        inputs["strata"] = read_labels(strata, "strata", len(new))[0]
    checker = RowChecker(problem.spec.check_outcome, {"y": "event"})
    rows, used = checker.read(inputs, len(new), drop_instants=True)
    risk = _risk(equation, new)[slice(None) if used is None else used]
    return _of_ranking(problem, problem.kind.as_ranking(rows), risk, _ways(()))


def _of_ranking(
    fitted: Problem,
    ranking: tuple[Kind, Rows, Ints | None],
    risk: Floats,
    ways: list[_Way],
) -> Concordance:
    kind, rows, source = ranking
    if source is not None:
        risk, ways = risk[source], [way.take(source) for way in ways]
    problem = Problem(replace(fitted.spec, kind=kind, intercept=False), rows, (), NO_ROWS)
    return _count(problem.build([]), problem, risk, ways)


def _count(model: _core.Model, problem: Problem, risk: Floats, ways: list[_Way]) -> Concordance:
    rows = problem.rows
    weights = np.ones(len(rows)) if rows.total_weights is None else rows.total_weights
    partners = comparable_pairs(model, risk) / problem.weight_scale
    concordant, discordant, tied = np.maximum(weights @ partners / 2, 0).tolist()
    pairs = concordant + discordant + tied
    if pairs <= 1e-12 * weights.max() * weights.min():
        raise InputError(
            "No pair of rows can be compared: concordance needs an event while another row of "
            "its stratum is at risk and has none. Use more rows."
        )
    index = (concordant + tied / 2) / pairs
    influence = weights * (partners @ (np.array([1, 0, 0.5]) - index)) / pairs
    variance = max(way.variance(influence, rows) for way in ways)
    return Concordance(index, float(np.sqrt(variance)), concordant, discordant, tied)
