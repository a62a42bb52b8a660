"""Cycles in graphs whose links are rows. Along one, the effects of the nodes cancel."""

from typing import Literal

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._models.separation import worst_rows

_ROUNDING = 1e-14


def components(
    start: Ints, end: Ints, size: int, connection: Literal["weak", "strong"] = "weak"
) -> Ints:
    """A label for each node's part. In a strong one, each node leads to every other."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(start)), (start, end)), (size, size))
    return csgraph.connected_components(graph, connection=connection)[1].astype(np.int64)


def negative_cycles(start: Ints, end: Ints, cost: Floats, count: int) -> Ints:
    """Up to so many, by Bellman and Ford's method, as `BrokenPairs` against a last row of zeros."""
    size = int(max(start.max(), end.max())) + 1
    least, via = np.zeros(size), np.full(size, -1)
    while True:
        onwards = least[start] + cost
        if not len(better := np.flatnonzero(onwards < least[end] * (1 + _ROUNDING))):
            return np.empty((0, 2), np.int64)
        np.minimum.at(least, end[better], onwards[better])
        best = better[onwards[better] == least[end[better]]]
        via[end[best]] = best
        # The last links of the cheapest walks close a cycle only if it is negative.
        links = np.sort(via[via >= 0])
        part = components(start[links], end[links], size, "strong")
        links = links[part[start[links]] == part[end[links]]]
        cycle = part[end[links]]
        gains = np.bincount(cycle, -cost[links]).astype(float)
        if found := [links[cycle == k] for k in worst_rows(gains, count)]:
            lines = np.full((len(found), 2 * max(map(len, found))), -1)
            for line, own in zip(lines, found, strict=True):
                line[: 2 * len(own) : 2] = own
            return lines


def on_cycles(start: Ints, end: Ints, moves: Floats) -> Floats:
    """The links' moves, less effects of the nodes that take them to 0 on a spanning forest."""
    from scipy.sparse import coo_array, csgraph, linalg

    size = int(max(start.max(), end.max())) + 1
    first = np.unique(np.minimum(start, end) * size + np.maximum(start, end), return_index=True)[1]
    graph = coo_array((first + 1.0, (start[first], end[first])), (size, size))
    links = csgraph.minimum_spanning_tree(graph).data.astype(np.int64) - 1
    roots = np.unique(components(start, end, size), return_index=True)[1]
    places = np.append(range(size), range(len(links))), np.r_[start[links], roots, end[links]]
    signs = np.repeat([1.0, -1.0], [size, len(links)])
    system = coo_array((signs, (places[0].astype(np.int64), places[1])), (size, size)).tocsc()
    effects = linalg.splu(system).solve(np.pad(moves[links], [(0, len(roots)), (0, 0)]))
    left: Floats = moves - effects[start] + effects[end]
    return left
