"""Separation given each group's counts by level: no exchange of levels may fit better."""

from collections.abc import Iterator

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._models.separation import diverging_signs, standardize_robustly, worst_rows


def exchange_separation(margins: Floats, groups: Ints, own: Ints, other: Ints) -> dict[int, int]:
    """As `Kind.separation`. No exchange among a group's rows may raise its sum of predictors.

    Args:
        margins: Gradients of a row's log odds of its own level against another.
        groups: The group of each.
        own: Its own level, numbered within the group.
        other: And the other level. An exchange is a cycle of such moves.
    """
    standardize_robustly(margins, np.zeros(margins.shape[1], dtype=bool))
    zero, levels = len(margins), int(own.max()) + 1
    groups = np.unique(groups, return_inverse=True)[1]
    moves = groups, own, other

    def broken_pairs(low: Floats, high: Floats, count: int) -> Ints:
        costs = np.full((groups.max() + 1, levels, levels), np.inf)
        np.minimum.at(costs, moves, high[:zero])
        cheapest, is_cheapest = np.full(costs.shape, zero), high[:zero] == costs[moves]
        cheapest[tuple(part[is_cheapest] for part in moves)] = np.flatnonzero(is_cheapest)
        lines = []
        for group, cycle in _negative_cycles(costs, count):
            line = np.full((levels, 2), zero)
            line[: len(cycle) - 1, 0] = np.sort(cheapest[group, cycle[:-1], cycle[1:]])
            lines.append(line.ravel())
        return np.array(lines, dtype=np.int64).reshape(-1, 2 * levels)

    rows = np.vstack([margins, np.zeros(margins.shape[1])])
    return diverging_signs(rows, np.eye(rows.shape[1]), broken_pairs)


def _negative_cycles(costs: Floats, count: int) -> Iterator[tuple[int, list[int]]]:
    """One for each of about so many of these graphs, by Bellman and Ford's method.

    A walk that still gets cheaper once it has a step for every node must contain one.
    """
    least, origins = np.zeros(costs.shape[:2]), []
    for _ in range(costs.shape[1]):
        onwards = least[:, :, None] + costs
        origins.append(onwards.argmin(axis=1))
        gains = least - onwards.min(axis=1)
        least = np.minimum(least, onwards.min(axis=1))
    for graph in worst_rows(gains.max(axis=1), count).tolist():
        walk = [int(gains[graph].argmax())]
        while walk[0] not in walk[1:]:
            walk.insert(0, int(origins[-len(walk)][graph, walk[0]]))
        cycle = walk[: walk.index(walk[0], 1) + 1]
        if costs[graph, cycle[:-1], cycle[1:]].sum() < 0:  # or the gain was rounding
            yield graph, cycle
