"""The order that a linear predictor must keep within groups for its likelihood not to fall."""

from collections.abc import Callable, Sequence

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, Ints
from steadfit._data.rows import Rows
from steadfit._models.separation import diverging_signs, standardize_robustly, worst_rows

from .counting import distinct
from .cycles import components, negative_cycles, on_cycles

_SOLVER_ERROR = 1e-8  # in a residual on crossed factors, relative to the column
_NO_MOVE = 1e-11  # in a column of unit length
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
    # Events tie levels of the two largest factors into parts. Each part's effects can still shift,
    # which lowers every empty row unless those along some cycle of parts rise in sum.
    first, second, *further = sorted(factors, key=distinct, reverse=True)
    second, tied = second + first.max() + 1, used & has_events
    part = components(first[tied], second[tied], int(second.max()) + 1)
    start, end = part[first[empty]], part[second[empty]]

    def moves_of(columns: Floats) -> Floats:
        """A second sweep removes what the solver left of the first."""
        return on_cycles(start, end, model.swept(model.swept(columns, weight), weight)[empty])

    moves = moves_of(X / spreads @ free)
    if further:
        moves = np.hstack([moves, _free_effects(further, moves_of)])
    moves[np.abs(moves) < _NO_MOVE] = 0
    scales = np.where(moves.any(axis=0), np.abs(moves).max(axis=0), 1)
    coefficients = np.pad(free, [(0, 0), (0, moves.shape[1] - free.shape[1])]) / scales

    def broken_pairs(_: Floats, high: Floats, count: int) -> Ints:
        return negative_cycles(start, end, high[:-1] + _SOLVER_ERROR, count)

    return diverging_signs(np.pad(-moves / scales, [(0, 1), (0, 0)]), coefficients, broken_pairs)


def _free_effects(factors: Sequence[Ints], moves_of: Callable[[Floats], Floats]) -> Floats:
    """A basis of the moves of the empty rows that these effects can make while the others stay.

    What the fit to the others leaves of random effects is such a move.
    """
    random, moves = np.random.default_rng(0), list[Floats]()
    while True:
        count = _PROBES_AT_ONCE << len(moves)
        effects = [random.normal(size=(codes.max() + 1, count))[codes] for codes in factors]
        moves.append(moves_of(np.sum(effects, axis=0)))
        axes, lengths, _ = np.linalg.svd(probes := np.hstack(moves), full_matrices=False)
        if (rank := np.count_nonzero(lengths > 1e3 * _SOLVER_ERROR)) < probes.shape[1]:
            return axes[:, :rank]
