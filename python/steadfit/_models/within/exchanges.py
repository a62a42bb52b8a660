"""Separation given each group's counts by level: no exchange of levels may fit better."""

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._models.separation import diverging_signs, standardize_robustly

from .cycles import negative_cycles


def exchange_separation(margins: Floats, groups: Ints, own: Ints, other: Ints) -> dict[int, int]:
    """As `Kind.separation`. No exchange among a group's rows may raise its sum of predictors.

    Args:
        margins: Gradients of a row's log odds of its own level against another.
        groups: The group of each.
        own: Its own level, numbered within the group.
        other: And the other level. An exchange is a cycle of such moves.
    """
    standardize_robustly(margins, np.zeros(margins.shape[1], dtype=bool))
    first = np.unique(groups, return_inverse=True)[1] * (int(max(own.max(), other.max())) + 1)
    start, end = first + own, first + other
    rows = np.vstack([margins, np.zeros(margins.shape[1])])
    return diverging_signs(
        rows,
        np.eye(rows.shape[1]),
        lambda _, high, count: negative_cycles(start, end, high[:-1], count),
    )
