"""The cone of directions along which a likelihood never falls (Konis 2007).

A direction belongs to the cone when its linear predictor keeps certain pairs of rows in order.
Every question about it is one linear feasibility program: is some direction strictly inside these
half-spaces? Only the pairs that some candidate direction has broken are ever listed.
"""

from collections.abc import Callable

import numpy as np

from steadfit._base import Bools, ConvergenceError, Floats, Ints

# Takes lower and upper bounds on each row's predictor, and about how many pairs are wanted.
# Gives pairs of rows (a, b) that need predictor[a] >= predictor[b] and certainly break it.
# A line (a, b, c, d, …) needs that of the sums: predictor[a] + predictor[c] + … against the others.
# Lines of different lengths are filled up with -1, so then the last row must be zeros.
BrokenPairs = Callable[[Floats, Floats, int], Ints]

# Gaps below this share of a row's size are rounding error, and count as ties.
_TIE = 1e-11
_NO_COMPONENT = 10 * _TIE
# A direction that only narrow gaps rule out is known roughly, and removing it would blur those that
# remain. So the wide gaps are used first, and of each cancellation only its strong directions.
_GAPS = (1e-2, 1e-4, 1e-6, 1e-8, _TIE)
_STRONG = 0.03
_MAX_ROUNDS = 10_000
_MEDIAN_SAMPLE = 1_000
# From this many dimensions, a program for each coefficient costs more than a look for the edges.
_FEWEST_FOR_EDGES = 6
_MOST_CONDITION = 1e5


def diverging_signs(
    rows: Floats, coefficients: Floats, broken_pairs: BrokenPairs
) -> dict[int, int]:
    """Map each coefficient that moves within the cone to its sign there, or to 0 for both.

    Row `j` of `coefficients` turns a direction in the units of `rows` into coefficient `j`.
    """
    if (
        rows.shape[1] >= _FEWEST_FOR_EDGES
        and (edges := _Cone(rows, broken_pairs).edges()) is not None
    ):
        along, terms = coefficients @ edges, _NO_COMPONENT * np.abs(coefficients) @ np.abs(edges)
        rises, falls = np.asarray([along > terms, along < -terms]).any(axis=2).astype(int)
        return {j: int(rises[j] - falls[j]) for j in np.flatnonzero(rises | falls).tolist()}

    cone = _Cone(rows, broken_pairs)
    inside = cone.shrink_to_span()
    if inside is None:
        return {}

    in_span = coefficients @ cone.basis
    lengths = np.linalg.norm(in_span, axis=1)
    uncancelled = np.abs(coefficients) @ np.linalg.norm(cone.basis, axis=1)
    moving = np.flatnonzero(lengths > _NO_COMPONENT * uncancelled)
    signs = np.where(in_span[moving] @ inside > 0, 1, -1)
    reversals = -(signs / lengths[moving])[:, None] * in_span[moving]

    # The answer for one coefficient usually settles many others as well.
    unsettled = np.ones(len(moving), dtype=bool)
    for j, reversal in enumerate(reversals):
        if not unsettled[j]:
            continue
        direction, blocking = cone.search(reversal[None, :])
        if direction is None:
            unsettled &= ~_implied(-reversals, blocking)
        else:
            reverses = reversals @ direction > _TIE
            reverses[j] = True
            signs[reverses] = 0
            unsettled &= ~reverses
    return dict(zip(moving.tolist(), signs.tolist(), strict=True))


class _Cone:
    """A subspace known to hold the cone, and the constraints met so far in its coordinates."""

    def __init__(self, rows: Floats, broken_pairs: BrokenPairs) -> None:
        self.basis = np.eye(rows.shape[1])
        self._rows = rows
        self._broken_pairs = broken_pairs
        self._pairs = np.empty((0, 2), dtype=np.int64)
        self._normals = np.empty((0, rows.shape[1]))
        self._columns = np.ones(rows.shape[1], dtype=bool)
        self._sizes: Floats | None = None
        self._random = np.random.default_rng(0)

    def edges(self) -> Floats | None:
        """The cone's edges as columns, if it has one face a dimension, as empty groups make it."""
        size = len(self.basis)
        faces, unmet = np.empty((0, size)), self.basis
        while unmet.shape[1]:
            direction = unmet @ self._random.normal(size=unmet.shape[1])
            for side in (direction, -direction):
                self._add_broken(side / np.linalg.norm(side), _TIE)
            units = self._normals / np.linalg.norm(self._normals, axis=1, keepdims=True)
            keys = np.round(units @ self._random.normal(size=size), 9)
            distinct = np.unique(keys, return_index=True)[1]
            if not len(faces) < len(distinct) <= size:
                return None
            faces, self._pairs, self._normals = (
                units[distinct],
                self._pairs[distinct],
                units[distinct],
            )
            unmet = np.linalg.qr(faces.T, mode="complete")[0][:, len(faces) :]
        if np.linalg.cond(faces, 1) > _MOST_CONDITION:
            return None
        edges: Floats = np.linalg.inv(faces).astype(np.float64)
        edges /= np.linalg.norm(edges, axis=0)
        edges[np.abs(edges) < _TIE / 10] = 0
        return None if any(self._add_broken(edge, _TIE) for edge in edges.T) else edges

    def shrink_to_span(self) -> Floats | None:
        """Reduce `basis` to the cone's span. Return a direction inside, unless there is none."""
        while self.basis.shape[1]:
            for gap in _GAPS:
                direction, blocking = self.search(np.empty((0, self.basis.shape[1])), gap)
                if direction is None:
                    break
            else:
                return direction
            self._hold_at_zero(blocking)
        return None

    def search(self, extra: Floats, gap: float = _TIE) -> tuple[Floats | None, Floats]:
        """Find a direction strictly inside the cone and the `extra` half-spaces.

        If there is none, also return the multiples of the cone's constraints that rule it out.
        Constraints count only if they can be broken by more than `gap`.
        """
        for _ in range(_MAX_ROUNDS):
            own = self._normals[np.linalg.norm(self._normals, axis=1) > gap]
            normals = np.vstack([own, extra])
            direction, weights = _deepest_direction(normals)
            if direction is None:
                used = np.flatnonzero(weights[: len(own)])
                return None, weights[used, None] * own[used]
            direction = self._jitter(direction, normals)
            if not self._add_broken(direction, gap):
                return direction, own[:0]
        raise ConvergenceError("The check for separation did not finish.")

    def _jitter(self, direction: Floats, normals: Floats) -> Floats:
        """Step at random, so that a cone thinner than `basis` shows as a broken constraint."""
        step = self._random.normal(size=len(direction))
        step /= np.linalg.norm(step)
        crowding = np.max(np.abs(normals @ step) / (normals @ direction), initial=1.0)
        moved: Floats = direction + step / (2 * crowding)
        return moved / np.linalg.norm(moved)

    def _add_broken(self, direction: Floats, gap: float) -> bool:
        if self._sizes is None:
            self._sizes = np.sqrt(np.einsum("ij,ij,j->i", self._rows, self._rows, self._columns))
        predictor = self._rows @ (self.basis @ direction)
        error = gap * self._sizes
        pairs = self._broken_pairs(predictor - error, predictor + error, 2 * len(direction) + 30)
        if not len(pairs):
            return False
        pairs, normals = self._project(np.unique(pairs, axis=0))
        known = len(self._pairs)
        lines = np.full((known + len(pairs), max(self._pairs.shape[1], pairs.shape[1])), -1)
        lines[:known, : self._pairs.shape[1]] = self._pairs
        lines[known:, : pairs.shape[1]] = pairs
        self._pairs = lines
        self._normals = np.vstack([self._normals, normals])
        return len(pairs) > 0

    def _hold_at_zero(self, cancelling: Floats) -> None:
        """Restrict `basis` by constraints that cancel, and so can hold only as equalities."""
        _, singular, axes = np.linalg.svd(cancelling)
        rank = max(1, int(np.sum(singular > max(_TIE, _STRONG * singular[0]))))
        self.basis = self.basis @ axes[rank:].T
        # Exact zeros keep a far outlier in a finite coefficient's column from blurring the rest.
        columns = np.linalg.norm(self.basis, axis=1) > _NO_COMPONENT
        self.basis[~columns] = 0.0
        if not np.array_equal(columns, self._columns):
            self._columns, self._sizes = columns, None
        self._pairs, self._normals = self._project(self._pairs)

    def _project(self, pairs: Ints) -> tuple[Ints, Floats]:
        """The pairs that `basis` can tell apart, and their normals relative to the rows' size."""
        ends = self._rows[pairs] * self._columns
        sizes = np.linalg.norm(ends, axis=2).sum(axis=1)
        normals = (ends[:, ::2] - ends[:, 1::2]).sum(axis=1) @ self.basis
        distinct = np.linalg.norm(normals, axis=1) > _TIE * sizes
        return pairs[distinct], normals[distinct] / sizes[distinct, None]


def _deepest_direction(normals: Floats) -> tuple[Floats | None, Floats]:
    """A unit direction strictly inside the half-spaces, or else weights that cancel their normals.

    By Gordan's alternative, one of the two exists. Non-negative least squares decides which to
    rounding error, where a simplex solver's tolerance would close narrow gaps.
    """
    from scipy.optimize import nnls  # slow to import, and most fits never get here

    count, dimension = normals.shape
    if count == 0:
        return np.full(dimension, dimension**-0.5), np.empty(0)
    points, target = np.vstack([normals.T, np.ones(count)]), np.eye(dimension + 1)[-1]
    weights = nnls(points, target, maxiter=_MAX_ROUNDS * dimension)[0]
    # Subtracting the fit from the target instead would cancel away a narrow gap.
    used = points[:, weights > 0]
    axes, triangle = np.linalg.qr(used, mode="complete")
    rank = used.shape[1]
    # Rounding can give weight to a point that the others span, which must not take up an axis.
    if np.abs(triangle.diagonal()).min() < _TIE:
        axes, singular, _ = np.linalg.svd(used)
        rank = int(np.sum(singular > _TIE / 100))
    rest = axes[:, rank:]
    direction = -rest[:-1] @ rest[-1]
    length = np.linalg.norm(direction)
    return (direction / length if length > _TIE / 10 else None), weights


def _implied(claims: Floats, normals: Floats) -> Bools:
    """Mark the half-spaces that are evidently non-negative combinations of `normals`."""
    weights = np.linalg.lstsq(normals.T, claims.T, rcond=None)[0].clip(min=0)
    implied: Bools = np.linalg.norm(normals.T @ weights - claims.T, axis=0) < _TIE
    return implied


def worst_rows(excess: Floats, count: int) -> Ints:
    """The position of the largest positive excess in each of `count` blocks of rows."""
    broken = np.flatnonzero(excess > 0)
    if len(broken) <= count:
        return broken
    return np.array([block[np.argmax(excess[block])] for block in np.array_split(broken, count)])


def standardize_robustly(rows: Floats, centred: Bools) -> tuple[Floats, Floats]:
    """Centre and scale columns in place, by medians, so that outliers cannot crush the rest."""
    centres, scales = np.zeros(len(centred)), np.ones(len(centred))
    for j, column in enumerate(rows.T):
        if centred[j]:
            centres[j] = _typical(column)
            column -= centres[j]
        scales[j] = _typical(np.abs(column[column != 0]))
        column /= scales[j]
    return centres, scales


def _typical(values: Floats) -> float:
    """One of the values, near their median."""
    sample = np.sort(values[:: 1 + len(values) // _MEDIAN_SAMPLE])
    return float(sample[(len(sample) - 1) // 2])
