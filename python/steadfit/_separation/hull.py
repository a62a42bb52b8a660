"""Is some direction strictly inside a set of half-spaces?

By Gordan's alternative there is one unless the convex hull of their normals holds the origin.
The active-set method of Lawson and Hanson decides that to rounding error, where a simplex solver's
tolerance would close narrow gaps. SciPy's `nnls` has no warm start, and before 1.16 it gets these
problems wrong.
"""

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from .._errors import ConvergenceError
from .._types import Floats, Ints

_STEPS_PER_DIMENSION = 1_000


def deep_direction(normals: Floats, start: Ints, tolerance: float) -> tuple[Floats | None, Ints]:
    """Find a unit direction at least half as deep inside the half-spaces as any other.

    Args:
        normals: One row for each half-space, no longer than 1.
        start: The deciding rows of a similar problem that had such a direction, or none.
        tolerance: A depth that counts as zero.

    Returns:
        The direction and the rows that bind it, or None and rows that cancel each other.
    """
    count, dimension = normals.shape
    if count == 0:
        return np.full(dimension, dimension**-0.5), start

    # Fit (0, ..., 0, 1) by a non-negative combination of the points (normal, 1).
    points = np.column_stack([normals, np.ones(count)])
    active, weights = start, np.ones(len(start))
    Q, R = np.linalg.qr(points[active].T, mode="complete")
    for _ in range(_STEPS_PER_DIMENSION * dimension):
        size = len(active)
        best = solve_triangular(R[:size], Q[-1, :size], check_finite=False) if size else weights
        negative = np.flatnonzero(best < 0)
        if len(negative):
            reach = weights[negative] / (weights[negative] - best[negative])
            leaving = int(negative[np.argmin(reach)])
            weights = np.delete(weights + reach.min() * (best - weights), leaving).clip(min=0)
            active = np.delete(active, leaving)
            Q, R = qr_delete(Q, R, leaving, which="col", overwrite_qr=True, check_finite=False)
            continue

        # Subtracting the fit from the target instead would cancel away a narrow gap.
        residual = Q[:, size:] @ Q[-1, size:]
        if np.linalg.norm(residual) <= tolerance:
            return None, active[best > tolerance]
        gains = points @ residual
        entering = np.argmax(gains)
        if size and gains[entering] <= residual[-1] / 2:
            return -residual[:-1] / np.linalg.norm(residual[:-1]), active
        active, weights = np.append(active, entering), np.append(best, 0.0)
        Q, R = qr_insert(
            Q, R, points[entering].copy(), size, which="col", overwrite_qru=True, check_finite=False
        )
    raise ConvergenceError("The check for separation did not finish.")
