"""Conditional logistic regression: each group's likelihood, given its number of cases."""

from collections.abc import Sequence

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints
from steadfit._data.blocks import Columns
from steadfit._data.checks import EVENT, RowChecker
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.glm.binomial import Binomial
from steadfit._models.groups import Within
from steadfit._models.kind import Covariances

from .counting import (
    NO_INTERCEPTS,
    NO_NULL_LAWS,
    Counts,
    distinct,
    informative_rows,
    is_nested,
    require_information,
    rows_with_information,
)
from .separation import binomial_separation

SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "CR0", "CR1", "CR2", "CR3")


def sets_of(rows: Rows) -> Ints:
    """The factor to condition on: the one with most levels."""
    return rows.factors[0] if rows.crossed is None else max(rows.factors, key=distinct)


def require_one_weight_a_set(rows: Rows, checker: RowChecker) -> None:
    if rows.weights is not None and (used := rows.weights > 0).any():
        weights = np.unique(rows.weights[used], return_inverse=True)[1]
        if not is_nested(sets_of(rows)[used], weights):
            raise InputError(
                f"{checker.label('weights')} vary within a stratum, but a likelihood within "
                "groups has one term for each stratum. Give its rows one weight, or pass "
                "counts of repeated rows as frequencies=."
            )


def require_whole_cases(rows: Rows, checker: RowChecker) -> None:
    if rows.trials is None:
        remedy = "A likelihood within groups counts cases: for shares, pass counts with trials=."
        checker.require("y", rows.y, EVENT._replace(remedy=remedy))


class ConditionalLogistic(Binomial, Within):
    null_laws, refusals = NO_NULL_LAWS, NO_INTERCEPTS
    has_separate_rows = False
    predictions = ("link",)
    row_residuals = ("pearson", "response")
    residual_kinds = ("response", "pearson")

    def __init__(self) -> None:
        super().__init__()
        self.wording = self.wording._replace(
            name="conditional logistic regression",
            short="conditional logistic",
            method="logistic regression by the exact conditional likelihood{penalty}",
            compared=" within every stratum that has both outcomes",
        )
        self.covariances = Covariances("model", "CR2", ("model", *SANDWICHES), None, False)

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)
        require_whole_cases(rows, checker)
        require_one_weight_a_set(rows, checker)

    def lacks(self, rows: Rows) -> str | None:
        return None if self._informative(rows).any() else "no stratum with both outcomes"

    def _informative(self, rows: Rows) -> Bools:
        return rows_with_information(self, rows, [sets_of(rows)])

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        return conditional_model(blocks, rows, weights, threads)

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints:
        return np.where(self._informative(rows), sets_of(rows), -1)

    def groups(self, fit: Fitted) -> "MatchedSets":
        return MatchedSets(fit)

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return binomial_separation(X, rows, sets_of(rows), informative_rows(model))

    def is_exact(self, fit: Fitted) -> bool:
        return False

    def sample_size(self, rows: Rows) -> int:
        """The rarer outcome of each stratum counts, as the events do in a Cox model."""
        cases = np.bincount(sets_of(rows), rows.response * rows.copies)
        controls = np.bincount(sets_of(rows), rows.copies) - cases
        return round(float(np.minimum(cases, controls).sum()))

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        rows, mean = fit.rows, MatchedSets(fit).means()
        residual = rows.response - mean
        if kind == "response":
            return residual
        variance = mean * (1 - mean)
        if fit.weights is not None:
            variance /= fit.weights / (1 if rows.frequencies is None else rows.frequencies)
        scaled: Floats = residual / np.sqrt(np.where(variance > 0, variance, np.inf))
        return scaled


class MatchedSets(Counts):
    leaves_no_residuals = False  # it has no dispersion to estimate from them

    def __init__(self, fit: Fitted) -> None:
        super().__init__(fit.rows, fit.solution.model)
        self._solution = fit.solution

    @property
    def observations(self) -> int:
        return self.informative_observations

    @property
    def spent(self) -> int:
        return self.rows.observations - self.observations + distinct(self.units[self.used])

    @property
    def units(self) -> Ints:
        return sets_of(self.rows)

    @property
    def joint(self) -> _core.Solution | None:
        model = self._solution.model
        if isinstance(model, _core.CrossedConditional) and model.joint.converged:
            return model.joint
        return None

    def cluster_count(self, codes: Ints) -> int:
        if not is_nested(self.units[self.used], codes[self.used]):
            raise InputError(
                "cluster splits some strata, whose rows depend on each other in a conditional "
                "likelihood. Use clusters that hold whole strata or, if the strata are few and "
                "large, write C(g) in place of strata(g)."
            )
        return super().cluster_count(codes)

    def cr1_factor(self, clusters: tuple[Ints, ...]) -> float:
        count = min(map(self.cluster_count, clusters))
        return count / (count - 1)

    def means(self) -> Floats:
        model = self._solution.model
        assert isinstance(model, _core.Conditional | _core.CrossedConditional)
        return model.expected_cases(self._solution.theta) / self.rows.copies


def conditional_model(
    blocks: Sequence[Columns], rows: Rows, weights: Floats | None, threads: int
) -> _core.Conditional:
    cases = rows.y if rows.frequencies is None else rows.y * rows.frequencies
    of_sets = None if weights is None or rows.weights is None else weights / rows.copies
    outcome = sets_of(rows), cases, rows.repeats, of_sets, rows.offset
    model = _core.Conditional(blocks, len(rows), *outcome, None, threads)
    require_information(model, "both outcomes in one stratum")
    return model
