"""Logistic regression that conditions on its largest factor, and hides the others' effects."""

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints
from steadfit._base.sizes import MAX_LOGISTIC_LEVELS
from steadfit._data.blocks import Columns, dense, from_entries
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted

from .conditional import ConditionalLogistic, conditional_model, sets_of
from .counting import CROSSED, NO_INTERCEPTS, informative_rows

_DEPENDENT = 1e-9  # of a level's rows: what is left of its column's squares


class CrossedLogistic(ConditionalLogistic):
    refusals = MappingProxyType(
        {
            **NO_INTERCEPTS,
            "select": "It needs the further factors as terms. Write y ~ x + C(b) | a, which is the "
            "same model, and pass keep='C(b)'.",
        }
    )

    def __init__(self) -> None:
        super().__init__()
        method = f"{self.wording.method}, conditioning on the factor with most levels"
        self.wording = self.wording._replace(method=method, compared=CROSSED)

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        slopes = conditional_model(blocks, rows, weights, threads)
        levels = _independent_levels(rows, informative_rows(slopes))
        whole = conditional_model([levels, *blocks], rows, weights, threads)
        return _core.CrossedConditional(slopes, whole)

    def solve(
        self, model: _core.Model, firth: bool, init: Floats | None, known_finite: bool, threads: int
    ) -> _core.Solution | list[int]:
        """The joint fit comes first, and is where every search for the effects starts."""
        assert isinstance(model, _core.CrossedConditional)
        first = len(model.whole.centre) - len(model.centre)
        start = None if init is None or firth else np.append(np.zeros(first), init)
        joint = _core.fit(model.whole, firth, start, False, threads)
        if isinstance(joint, list):
            return [j - first for j in joint if j >= first]
        start = joint.coefficients[first:] if joint.converged else None
        return _core.fit(model.around(joint), firth, start, known_finite, threads)

    def sweep(self, X: Columns, rows: Rows, used: Bools) -> Columns:
        swept = np.zeros(X.shape)
        part, zeros = rows.take(used), np.zeros(np.count_nonzero(used))
        outcome = "gaussian", "identity", part.factors, zeros, None, None, None, False
        linear = _core.Absorbed([], len(part), *outcome, 1)
        swept[used] = linear.swept(dense(X)[used], 1 + zeros)
        return swept

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        levels = dense(_independent_levels(rows, informative_rows(model)))
        signs, first = super().separation(np.hstack([levels, X]), rows, model), levels.shape[1]
        return {j - first: sign for j, sign in signs.items() if j >= first}

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float:
        """The core's includes the effects' part of the penalty."""
        model = fit.solution.model
        assert isinstance(model, _core.CrossedConditional)
        return model.plain_loglik(fit.solution.theta)


def _independent_levels(rows: Rows, used: Bools) -> Columns:
    """Indicators of the further factors' levels, without those that the sets and others give."""
    from scipy import linalg, sparse

    sets, position = sets_of(rows), np.flatnonzero(used)

    def indicators(codes: Ints) -> "sparse.csc_array[np.float64]":
        levels, column = np.unique(codes[used], return_inverse=True)
        return from_entries(np.ones(len(position)), position, column, (len(rows), len(levels)))

    of_sets = indicators(sets)
    others = [indicators(codes) for codes in rows.factors if not np.array_equal(codes, sets)]
    levels = sparse.hstack(others or [of_sets[:, :1]], format="csc")
    if (count := levels.shape[1]) > MAX_LOGISTIC_LEVELS:
        raise InputError(
            f"Beside the largest, the factors have {count:,} levels, and in a logistic model they "
            f"may have {MAX_LOGISTIC_LEVELS:,}. Absorb fewer, or coarser ones."
        )
    shared = of_sets.T @ levels
    means = sparse.diags_array(1 / of_sets.sum(axis=0)) @ shared
    gram = (levels.T @ levels).toarray() - (shared.T @ means).toarray()
    scale = levels.sum(axis=0) ** -0.5
    gram *= np.outer(scale, scale)
    _, order, rank, _ = linalg.lapack.dpstrf(gram, tol=_DEPENDENT)
    kept: Columns = levels[:, np.sort(order[: rank * (gram.max() > _DEPENDENT)] - 1)]
    return kept
