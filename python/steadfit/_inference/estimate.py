"""A solved problem: the coefficients, and what follows from them whatever the covariance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from steadfit import _core
from steadfit._base import (
    ConvergenceError,
    Floats,
    InputError,
    SeparationError,
    counted,
    directions,
    listing,
)
from steadfit._data.blocks import Columns, dense, from_entries
from steadfit._data.rows import Rows
from steadfit._models import Kind, Problem
from steadfit._models.fitted import Fitted
from steadfit._models.groups import Groups

from .divergence import diverging_alone, diverging_signs
from .packing import pack


class Estimate:
    """Raises rather than exist unconverged. Costly members are computed on first use."""

    def __init__(
        self, problem: Problem, blocks: Sequence[Columns], init: Floats | None = None
    ) -> None:
        """Fit `problem` to `blocks`: columns or matrices of them, without the intercept."""
        self.problem = problem
        self.solution = _solve(problem, problem.build(blocks), init)
        require_residuals(problem)  # only now, since dropping dependent columns may leave some
        self.coef: Floats = self.solution.coefficients
        self.iterations: int = self.solution.iterations
        if self.kind.estimates_dispersion and self.groups and self.groups.leaves_no_residuals:
            raise InputError(
                "The groups and the coefficients fit every row, which leaves nothing from which to "
                "estimate the errors. Use fewer terms, or fewer groups."
            )
        if problem.spec.within is not None:
            problem.spec.within.check_fit(self)

    def __getstate__(self) -> dict[str, Any]:
        packed = vars(self).get("_packed") or pack(self.problem, self.columns)
        names = "coef", "iterations", "root", "dispersion", "loglik"
        kept = {name: getattr(self, name) for name in names}
        if "separation" in vars(self):
            kept["separation"] = self.separation
        return {**kept, "problem": packed.problem, "_packed": packed}

    @cached_property
    def solution(self) -> _core.Solution:
        """The core's cannot be pickled, so after that it is found again, when first needed."""
        return _solve(self.problem, self.problem.build(vars(self)["_packed"].blocks()), self.coef)

    def refit(self, *, firth: bool) -> Estimate:
        """The same model with or without the penalty, which may change its `weight_scale`."""
        if firth == self.problem.spec.firth:
            return self
        problem = self.problem.with_spec(firth=firth)
        return Estimate(problem, [self.columns[:, problem.spec.intercept :]], self.coef)

    def total(self, of: Callable[[Fitted], float]) -> float:
        return of(self)

    def sandwich(self) -> _core.Sandwich:
        return _core.Sandwich(self.solution, self.problem.spec.threads)

    @property
    def kind(self) -> Kind:
        return self.problem.kind

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    @property
    def weights(self) -> Floats | None:
        return self.problem.likelihood_weights

    @property
    def model(self) -> _core.Model:
        return self.solution.model

    @property
    def X(self) -> Floats:
        """A fresh copy of the columns, the intercept included, rebuilt from the core's design."""
        return self.model.columns(self.problem.spec.threads)

    @property
    def columns(self) -> Columns:
        """The same, but sparse if the design is."""
        return columns_of(self.problem, self.model)

    @property
    def eta(self) -> Floats:
        """The linear predictor X·coef + offset."""
        spec, offset = self.problem.spec, self.problem.rows.offset
        eta: Floats = self.model.design_times(self.solution.theta, spec.threads)
        if not spec.intercept:  # which would have taken up the centring
            eta += self.model.centre @ self.coef
        return eta if offset is None else eta + offset

    @cached_property
    def root(self) -> Floats:
        """A square matrix with root @ root.T the inverse information at a dispersion of 1."""
        return self.solution.covariance_root

    @cached_property
    def factor(self) -> Floats:
        """The inverse of `root`: its columns are the whitened directions of the coefficients."""
        return np.linalg.inv(self.root).astype(np.float64, copy=False)

    @cached_property
    def groups(self) -> Groups | None:
        within = self.problem.spec.within
        return None if within is None else within.groups(self)

    @property
    def residual_df(self) -> int:
        spent = 0 if self.groups is None else self.groups.spent
        return self.problem.rows.observations - len(self.problem.names) - spent

    @property
    def is_exact(self) -> bool:
        """Whether the errors rest on residuals that are only rounding."""
        return self.kind.estimates_dispersion and self.kind.is_exact(self)

    @cached_property
    def dispersion(self) -> float:
        return self.kind.dispersion(self)

    @cached_property
    def loglik(self) -> float:
        return float(self.kind.full_loglik(self.solution.loglik, self))

    @cached_property
    def penalized_loglik(self) -> float:
        return self.loglik + self.kind.log_penalty(self.root * self.dispersion**0.5)

    @cached_property
    def separation(self) -> dict[str, int]:
        spec = self.problem.spec
        if not spec.firth or self.solution.proves_finite_estimate():
            return {}
        # A converged unpenalized fit is the next cheapest proof that every estimate is finite.
        plain = _attempt(self.problem.with_spec(firth=False), self.model, self.coef)
        if plain.converged:
            return {}
        return _finite_or_separated(self.problem, self.model, self.coef, plain)[1]


def columns_of(problem: Problem, model: _core.Model) -> Columns:
    if (entries := model.entries(problem.spec.threads)) is None:
        return model.columns(problem.spec.threads)
    return from_entries(*entries, (len(problem.rows), len(model.extent)))


def require_residuals(problem: Problem) -> None:
    if problem.kind.estimates_dispersion and problem.rows.observations <= len(problem.names):
        raise InputError(
            f"A {problem.kind.wording.short} fit with "
            f"{counted(len(problem.names), 'coefficient')} needs more than "
            f"{counted(problem.rows.observations, 'row')} to estimate its errors. "
            "Use fewer terms; collinearity_test() and scan() screen many candidates."
        )


def _solve(problem: Problem, model: _core.Model, init: Floats | None) -> _core.Solution:
    spec = problem.spec
    solution = _attempt(problem, model, init)
    if not (solution.converged or spec.firth or spec.kind.is_quadratic):
        solution, separation = _finite_or_separated(problem, model, init, solution)
        if separation:
            raise separation_error(separation)
    if not solution.converged:
        raise not_converged_error(solution)
    return solution


def separation_error(separation: dict[str, int]) -> SeparationError:
    return SeparationError(
        "The data are separated: no finite maximum-likelihood estimate exists for "
        f"{directions(separation)}. Firth's penalty gives finite estimates: use firth=True."
    )


def not_converged_error(solution: _core.Solution) -> ConvergenceError:
    return ConvergenceError(
        f"The solver stopped after {counted(solution.iterations, 'iteration')} because "
        f"{solution.reason}. Other starting values (init=) may help; please report the case."
    )


def _finite_or_separated(
    problem: Problem, model: _core.Model, init: Floats | None, stopped: _core.Solution
) -> tuple[_core.Solution, dict[str, int]]:
    """Decide whether an unpenalized fit that seemed to diverge does, or only has a far estimate."""
    X = columns_of(problem, model)
    if (signs := diverging_signs(problem, model, X, stopped)) is None:
        signs = problem.kind.separation(dense(X), problem.rows, model)
    if signs := signs or diverging_alone(problem, model, X):
        return stopped, {problem.names[j]: int(signs[j]) for j in sorted(signs)}
    solution = _attempt(problem.with_spec(firth=False), model, init, known_finite=True)
    lost = _held_by_rounding(solution.coefficients, solution.covariance_root)
    return solution, {problem.names[j]: int(np.sign(solution.coefficients[j])) for j in lost}


def _held_by_rounding(coef: Floats, root: Floats) -> list[int]:
    """The fit's own evidence of separation: coefficients that only rounding errors keep finite.

    Those stop a diverging estimate once its rows weigh about 1e-16. Its information is then all
    but a combination of the others', and its standard error dwarfs it.
    """
    with np.errstate(over="ignore"):
        se = np.linalg.norm(root, axis=1)
        inflation = se * np.linalg.norm(np.linalg.inv(root), axis=0)
    lost = (inflation > 1e13) | (inflation > 1e7) & (np.abs(coef) < 1e-4 * se)
    return np.flatnonzero(lost).tolist()


def _attempt(
    problem: Problem, model: _core.Model, init: Floats | None, *, known_finite: bool = False
) -> _core.Solution:
    spec = problem.spec
    outcome = spec.kind.solve(model, spec.firth, init, known_finite, spec.threads)
    if isinstance(outcome, list):
        raise dependence_error(problem, outcome)
    return outcome


def dependence_error(problem: Problem, columns: Sequence[int]) -> InputError:
    *others, last = (problem.columns[j] for j in columns)
    where, drop = (
        problem.kind.wording.compared,
        'or pass dependent="drop" to leave such columns out.',
    )
    if len(problem.rows) < len(problem.columns):
        error = InputError(
            f"The model has {counted(len(problem.names), 'coefficient')} but only "
            f"{counted(len(problem.rows), 'row')}, so the columns from {last!r} on are dependent. "
            f"Use fewer terms, {drop} collinearity_test() and scan() screen many candidates."
        )
    elif not others and _is_in_a_product(problem, columns[-1]):
        error = InputError(
            f"Column {last!r} is constant{where}, so its coefficient cannot be estimated. To "
            'estimate its interactions, keep the formula and pass dependent="drop".'
        )
    elif not others:
        error = InputError(
            f"Column {last!r} is constant{where}, so its coefficient cannot be estimated. "
            f"Remove it from the model, {drop}"
        )
    else:
        error = InputError(
            f"The columns are dependent{where}: {last!r} is a linear combination of "
            f"{listing(others, limit=12)}. Remove one of them, merge the levels that coincide, "
            f"{drop}"
        )
    error._dependent = tuple(columns)
    return error


def _is_in_a_product(problem: Problem, column: int) -> bool:
    if (encoder := problem.encoder) is None or problem.rows.strata is None:
        return False
    own = [encoder.terms[t].factors for t, held in problem.term_columns.items() if column in held]
    return any(term.factors > factors for term in encoder.terms.values() for factors in own)
