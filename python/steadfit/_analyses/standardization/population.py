"""A population, condensed to the few linear predictors at which its survival must be computed.

Survival is smooth in η. So a cell of rows with one pattern, whose η lie close together, shares a
polynomial through the same Chebyshev nodes. A sum over the cell is then a weighted sum over its
nodes, at every time. Where that would save nothing, each row is a node of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from steadfit._base import Floats, Ints
from steadfit._data.varying import patterns_of

# Over this range of η, so many nodes give exp(-exp(η + c)) to 1e-11, whatever c.
_WIDTH, _NODES = 2.5, 24
_FEWEST_TIMES = 10  # a row's polynomials cost about as much as its survival at so many
_ROWS_AT_ONCE = 4096  # their polynomials fit in the cache
_ROUNDING = 1e-15  # of a Gram matrix's eigenvalues, relative to the largest

_POINTS = chebyshev.chebpts1(_NODES)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, _NODES - 1))


class Nodes(NamedTuple):
    """In one scenario: the single rows, and then each cell's nodes."""

    eta: Floats
    pattern: Ints
    shares: Floats
    columns: Floats  # times the shares


class Cell(NamedTuple):
    rows: Ints
    lowest: Floats  # η, in each scenario


class Population:
    def __init__(
        self,
        X: list[Floats],
        eta: Floats,
        pattern: Ints,
        shares: Floats,
        scales: Floats,
        *,
        times: int,
        is_pooled: bool,
    ) -> None:
        """The first three are by scenario and row. The last two are for `own_parts`."""
        self._eta, self._scales, self.is_pooled = eta, scales, is_pooled
        self._single, self._cells = _cells(eta, pattern, np.flatnonzero(shares), times)
        self.is_condensed = bool(self._cells)

        sums = np.zeros((len(X), len(self._cells), _NODES, 1 + X[0].shape[1]))
        self._roots = []
        for c, cell in enumerate(self._cells):
            gram = np.zeros((len(X) * _NODES,) * 2 if is_pooled else (0, 0))
            for rows, basis in self._bases(cell, slice(None)):
                for s, own in enumerate(basis):
                    sums[s, c, :, 0] += own @ shares[rows]
                    sums[s, c, :, 1:] += own @ (X[s].take(rows, axis=0) * shares[rows, None])
                if is_pooled:
                    scaled = np.multiply(basis, scales[rows], order="C").reshape(-1, len(rows))
                    gram += scaled @ scaled.T
            values, axes = np.linalg.eigh(gram)
            kept = values > _ROUNDING * values.max(initial=0)
            self._roots.append((axes[:, kept] * np.sqrt(values[kept])).T)
        sums = (_TO_COEFFICIENTS.T @ sums).reshape(len(X), -1, sums.shape[-1])

        single, first = self._single, np.array([cell.rows[0] for cell in self._cells], np.int64)
        lowest = np.array([cell.lowest for cell in self._cells]).reshape(-1, len(X)).T
        at_nodes = lowest[..., None] + _WIDTH * (_POINTS + 1) / 2
        self.nodes = [
            Nodes(
                np.append(eta[s, single], at_nodes[s]),
                np.append(pattern[s, single], pattern[s, first].repeat(_NODES)),
                np.append(shares[single], sums[s, :, 0]),
                np.vstack([X[s].take(single, axis=0) * shares[single, None], sums[s, :, 1:]]),
            )
            for s in range(len(X))
        ]

    def own_parts(self, scenario: int, values: Floats) -> Floats:
        """Each row's value times its scale, from the values at the nodes, which are overwritten.

        If `is_pooled`, a few rows stand for each cell. They have its sums of squares and products,
        within and between the scenarios.
        """
        single, width = values[: len(self._single)], values.shape[1]
        single *= self._scales[self._single, None]
        if len(single) == len(self._scales):
            return single
        polynomials = _TO_COEFFICIENTS @ values[len(single) :].reshape(-1, _NODES, width)
        if self.is_pooled:
            own = slice(scenario * _NODES, (scenario + 1) * _NODES)
            pairs = zip(self._roots, polynomials, strict=True)
            return np.vstack([single, *(root[:, own] @ polynomial for root, polynomial in pairs)])
        parts = np.zeros((len(self._scales), width))
        parts[self._single] = single
        for cell, polynomial in zip(self._cells, polynomials, strict=True):
            for rows, (basis,) in self._bases(cell, slice(scenario, scenario + 1)):
                parts[rows] = (basis * self._scales[rows]).T @ polynomial
        return parts

    def _bases(self, cell: Cell, scenarios: slice) -> Iterator[tuple[Ints, Floats]]:
        """Runs of its rows, with their Chebyshev polynomials by scenario, degree and row."""
        for first in range(0, len(cell.rows), _ROWS_AT_ONCE):
            rows = cell.rows[first : first + _ROWS_AT_ONCE]
            above = self._eta[scenarios].take(rows, axis=1) - cell.lowest[scenarios, None]
            places: Floats = 2 / _WIDTH * above - 1
            yield rows, np.asarray(chebyshev.chebvander(places, _NODES - 1), float).swapaxes(1, 2)


def _cells(eta: Floats, pattern: Ints, members: Ints, times: int) -> tuple[Ints, list[Cell]]:
    """The rows that stay single, and the cells, which hold together in every scenario."""
    fewest = 2 * _NODES * len(eta)
    if times < _FEWEST_TIMES or len(members) < fewest:
        return members, []
    bins = np.floor((eta - eta.min(axis=1, keepdims=True)) / _WIDTH)
    keys = np.vstack([bins, pattern[1:]]).take(members, axis=1)
    cell = patterns_of(pattern[0, members], keys.T)[1]
    sizes = np.bincount(cell)
    is_large = sizes >= fewest
    by_cell = members[cell.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
    ends = sizes.cumsum()
    cells = [by_cell[ends[c] - sizes[c] : ends[c]] for c in np.flatnonzero(is_large)]
    return members[~is_large[cell]], [Cell(c, eta.take(c, axis=1).min(axis=1)) for c in cells]
