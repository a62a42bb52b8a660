"""Rows of one stratum that have the same values in the varying columns share their sums."""

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._data.follow_up import strata_of
from steadfit._data.rows import Rows
from steadfit._data.varying import patterns_of


def groups_of(of_row: Floats, rows: Rows) -> tuple[Ints, Floats]:
    """Each row's group, and each group's values, less the mean of its stratum's events.

    No risk set notices that, and the penalty's pseudo-observations are measured from there.
    """
    strata = strata_of(rows)
    patterns, group = patterns_of(strata, of_row)
    events = rows.y if rows.total_weights is None else rows.y * rows.total_weights
    totals = np.bincount(strata, events)
    centres = np.empty((len(totals), of_row.shape[1]))
    for centre, column in zip(centres.T, of_row.T, strict=True):
        centre[:] = np.bincount(strata, events * column) / np.where(totals > 0, totals, 1)
    return group, patterns.values - centres[patterns.strata]


def group_spans(enters: Ints, leaves: Ints, group: Ints) -> tuple[Ints, Ints]:
    """The first event time at which each group is at risk, and one past the last."""
    at_risk, end = enters < leaves, np.zeros(group.max() + 1, np.int64)
    np.maximum.at(end, group[at_risk], leaves[at_risk].astype(np.int64))
    first = end.copy()
    np.minimum.at(first, group[at_risk], enters[at_risk].astype(np.int64))
    return first, end


def spanning_pairs(enters: Ints, leaves: Ints, group: Ints) -> tuple[Ints, Ints]:
    """Rows, each with an event time, whose differences at one time span those of the risk sets.

    At each time a group is shown by its row that stays longest. Each other row meets one of
    those, at its own last time.
    """
    rows, size = np.flatnonzero(enters < leaves), int(leaves.max()) + 1
    rows = rows[np.lexsort((enters[rows], group[rows]))]
    first, end = (group[rows] * size + times[rows] for times in (enters, leaves))
    # A row shows its group from its entry until one that stays longer enters.
    is_longer = end > np.maximum.accumulate(np.append(0, end[:-1]))
    shown, first, end = rows[is_longer], first[is_longer], end[is_longer]
    counts = np.minimum(end, np.append(first[1:], end[-1])) - first
    times = np.arange(counts.sum()) + (enters[shown] - (counts.cumsum() - counts)).repeat(counts)
    return np.append(shown.repeat(counts), rows), np.append(times, leaves[rows] - 1)
