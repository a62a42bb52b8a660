"""The order that a linear predictor must keep within groups for its likelihood not to fall."""

from collections.abc import Sequence

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, Ints
from steadfit._data.rows import Rows
from steadfit._models.separation import diverging_signs, standardize_robustly, worst_rows

_SOLVER_ERROR = 1e-8  # in a residual on crossed factors, relative to the column
_PROBES_AT_ONCE = 4


def group_separation(
    X: Floats, groups: Ints, cannot_fall: Bools, cannot_rise: Bools
) -> dict[int, int]:
    """No row that cannot rise may outrank one of its group that cannot fall.

    Returns:
        The position of each coefficient that diverges, mapped to +1, -1, or 0 for either way.
    """
    order = np.argsort(groups, kind="stable")
    _, first, group = np.unique(groups[order], return_index=True, return_inverse=True)
    rows, floors, capped = np.asfortranarray(X[order]), cannot_fall[order], cannot_rise[order]
    rows -= rows[first][group]
    standardize_robustly(rows, np.zeros(X.shape[1], dtype=bool))
    end = np.append(first[1:], len(rows))

    def broken_pairs(low: Floats, high: Floats, count: int) -> Ints:
        ceilings = np.where(floors, high, np.inf)
        excess = np.where(capped, low - np.minimum.reduceat(ceilings, first)[group], 0)
        pairs = [
            (first[group[row]] + np.argmin(ceilings[first[group[row]] : end[group[row]]]), row)
            for row in worst_rows(excess, count)
        ]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    return diverging_signs(rows, np.eye(X.shape[1]), broken_pairs)


def binomial_separation(X: Floats, rows: Rows, groups: Ints, used: Bools) -> dict[int, int]:
    part = rows.take(used)
    return group_separation(X[used], groups[used], part.y > 0, part.response < 1)


def crossed_separation(
    X: Floats, factors: Sequence[Ints], used: Bools, has_events: Bools, model: _core.Absorbed
) -> dict[int, int]:
    """For counts. The predictor must stay put in rows with events, and may only fall in others."""
    weight, empty = has_events.astype(float), used & ~has_events
    spreads = np.linalg.norm(model.swept(X, np.ones(len(X))), axis=0)
    residuals = model.swept(X / spreads, weight)
    triangle = np.linalg.qr(residuals[used & has_events], mode="r")
    _, lengths, axes = np.linalg.svd(triangle)
    free = axes[np.count_nonzero(lengths > _SOLVER_ERROR) :].T
    if not free.size or not empty.any():
        return {}
    free[np.abs(free) < _SOLVER_ERROR] = 0
    moves = np.hstack([residuals[empty] @ free, _free_effects(factors, weight, empty, model)])
    # Rounding makes the solver's errors ties. A last row of zeros stands for the rows with events.
    unit = 2.0**-30 * np.abs(moves).max(axis=0)
    rows = np.vstack([np.rint(moves / unit) * 2.0**-30, np.zeros(moves.shape[1])])
    coefficients = np.zeros((X.shape[1], moves.shape[1]))
    coefficients[:, : free.shape[1]] = free / np.abs(moves).max(axis=0)[: free.shape[1]]

    def broken_pairs(low: Floats, high: Floats, count: int) -> Ints:
        rose = worst_rows(low[:-1] - _SOLVER_ERROR, count)
        return np.column_stack([np.full_like(rose, len(moves)), rose])

    return diverging_signs(rows, coefficients, broken_pairs)


def _free_effects(
    factors: Sequence[Ints], weight: Floats, empty: Bools, model: _core.Absorbed
) -> Floats:
    """A basis of the moves of the empty rows that the effects can make while the others stay.

    What the fit to the others leaves of random effects is such a move.
    """
    random, moves = np.random.default_rng(0), np.empty((np.count_nonzero(empty), 0))
    while True:
        count = max(_PROBES_AT_ONCE, moves.shape[1])
        effects = [random.normal(size=(codes.max() + 1, count))[codes] for codes in factors]
        moves = np.hstack([moves, model.swept(np.sum(effects, axis=0), weight)[empty]])
        axes, lengths, _ = np.linalg.svd(moves, full_matrices=False)
        if (rank := np.count_nonzero(lengths > 1e3 * _SOLVER_ERROR)) < moves.shape[1]:
            return axes[:, :rank]
