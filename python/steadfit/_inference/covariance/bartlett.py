"""Bartlett's (1937) factor, for models whose likelihood ratios run large with many columns.

Its form is that of least squares. Where it sets in, and its bound, come from simulation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadfit._base import Floats
from steadfit._data.rows import Rows
from steadfit._data.times import time_ranks
from steadfit._inference.estimate import Estimate
from steadfit._models import Problem

_AMPLE_ROWS = 15  # for each column; the factor is in full from 10 down
_LEAST_FACTOR = 0.1
_HARMLESS_BIAS = 0.05  # squared, in standard errors; it counts in full from twice this


def bartlett_factor(subjects: ArrayLike, columns: int, tested: int = 1, added: int = 0) -> Floats:
    """For a test of `tested` coefficients, of which `added` are not among the model's columns."""
    share = np.clip((_AMPLE_ROWS - np.divide(subjects, columns)) / 5, 0, 1)
    shortfall = np.divide(columns + added + 1 - tested / 2, subjects)
    return np.asarray(1 - share * np.minimum(1 - _LEAST_FACTOR, shortfall))


class SlopeBias(NamedTuple):
    """Beside many cuts, slopes are too large as 1 / σ is in least squares: by (p + 3) / 2n."""

    whitened: Floats
    least_scale: float  # their scatter about the truth grows by the same share

    def scale(self, factor: Floats, squares: ArrayLike, tested: int = 1) -> Floats:
        """The mean of a likelihood ratio over its df, given the squared whitened bias within it."""
        return np.asarray(np.maximum(1 / factor, self.least_scale) + _counted(squares) / tested)


def slope_bias(estimate: Estimate) -> SlopeBias | None:
    """That of the estimate, if its model has one and it matters to some contrast."""
    problem = estimate.problem
    if not problem.kind.covariances.overstates_slopes or not slopes_of(problem):
        return None
    slopes = list(problem.coefficients_of(range(1, len(problem.columns))))
    share = (len(slopes) + 3) / (2 * problem.rows.observations)
    basis, upper = np.linalg.qr(estimate.root[slopes].T)
    whitened = basis @ np.linalg.solve(upper.T, share * estimate.coef[slopes])
    if (largest := whitened @ whitened) <= _HARMLESS_BIAS:
        return None
    return SlopeBias(whitened, float(1 + 2 * share * _counted(largest) / largest))


def _counted(squares: ArrayLike) -> Floats:
    return np.asarray(np.clip(2 * np.subtract(squares, _HARMLESS_BIAS), 0, squares))


def slopes_of(problem: Problem) -> int:
    """The columns that the factor counts."""
    return len(problem.columns) - problem.spec.intercept


def subjects_of(problem: Problem) -> float:
    """The count that the factor goes by. It is infinite where there is no factor."""
    rows, enough = problem.rows, _AMPLE_ROWS * slopes_of(problem)
    if not problem.kind.covariances.needs_bartlett or (problem.events or 0) >= enough:
        return np.inf
    count = count_subjects(rows)
    return count if count < enough else np.inf


def count_subjects(rows: Rows) -> float:
    """It is at least the number of events, and falls by at most 1 with each observation lost."""
    return rows.observations - _continuations(rows)


def _continuations(rows: Rows) -> float:
    """The rows that start where another is censored, so that splitting a row changes nothing."""
    if rows.start is None or rows.time is None:
        return 0
    stop, start = time_ranks(np.concatenate([rows.time, rows.start])).reshape(2, -1)
    size = int(stop.max()) + 1
    censored = np.bincount(stop, rows.copies * (rows.y == 0), size)
    return float(np.minimum(censored, np.bincount(start, rows.copies, size)).sum())
