"""Finds, in one factorization, every column that is a combination of earlier ones."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit._base import Bools, Floats, InputError, Ints, counted, listing

from .blocks import Columns, Sparse, dense, from_entries, largest_magnitudes, times

_ROUNDING = 1e-12  # relative to the sizes of the columns involved
_INVOLVED = 1e-6  # relative to the largest part of a combination
# Added to a Gram matrix with a unit diagonal, so that rounding leaves it a Cholesky factor.
_SHIFT = 1e-12
_SUSPECT_INFLATION = 1e-2 / _SHIFT  # a dependent column has 1 / _SHIFT
_CHECKED_TOGETHER = 32
_SAME_VALUE = 1e-10  # of the probe, whose largest values are near 1


@dataclass(frozen=True, eq=False)
class Omission:
    """The columns that a fit leaves out, because in its rows they depend on the others."""

    columns: tuple[str, ...]  # all of them, without the intercept
    relations: dict[int, tuple[int, ...]]  # the kept columns that make up each omitted one
    probe: Floats  # a combination of the columns whose coefficient the data cannot show
    seen: Floats  # its values in the fitted rows, sorted
    lowest: Floats  # its least value in each stratum's risk sets
    highest: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns[j] for j in self.relations)

    @property
    def kept(self) -> list[int]:
        return [j for j in range(len(self.columns)) if j not in self.relations]

    def require_estimable(
        self, X: Columns, strata: Ints | None, *, baseline: bool, when: str = ""
    ) -> None:
        """Refuse rows whose prediction, with or without its baseline, needs an omitted column."""
        values, slack = np.asarray(X @ self.probe), self._slack(X)
        if baseline and (strata is not None or len(self.lowest) == 1):
            own = 0 if strata is None else strata
            wrong = (values < self.highest[own] - slack) | (values > self.lowest[own] + slack)
        else:
            wrong = self.seen.searchsorted(values - slack) == self.seen.searchsorted(values + slack)
        if wrong.any():
            raise InputError(
                f"The prediction is not estimable for {counted(int(wrong.sum()), 'row')} (at "
                f"{listing(np.flatnonzero(wrong).tolist())}): the fitted rows have no such "
                f"combination of values{when}, so it would need the omitted {listing(self.names)}. "
                "Leave those rows out, or fit a simpler model."
            )

    def can_compare(self, X: Floats, reference: Floats) -> Bools:
        """Whether each row's effect against its reference needs no omitted column."""
        slack = self._slack(np.abs(X) + np.abs(reference))
        return np.asarray(np.abs((X - reference) @ self.probe) <= slack)

    def require_separable(self, name: str) -> None:
        """Refuse to change a column alone, if the fitted rows only change it with others."""
        column = self.columns.index(name)
        if tied := [self.columns[j] for j, others in self.relations.items() if column in others]:
            raise InputError(
                f"The effect of {name!r} alone is not estimable: it would need the omitted "
                f"{listing(tied)}, which it helps to make up. Fit without that, if it is to change "
                f"along with {name!r}."
            )

    @property
    def differs_between_risk_sets(self) -> bool:
        """Whether the omitted columns are confounded with the shape of a baseline hazard."""
        return bool(np.any(self.highest - self.lowest > _SAME_VALUE))

    def _slack(self, X: Columns) -> Floats:
        return np.asarray(_SAME_VALUE * (1 + abs(X) @ np.abs(self.probe)))


@dataclass(frozen=True)
class Dependence:
    X: Columns
    groups: Ints | None
    kept: list[int]
    relations: dict[int, tuple[int, ...]]  # the kept columns that make up each of the others
    combinations: Floats  # a row for each relation, whose product with X is 0 or is absorbed

    def omission(self, names: tuple[str, ...], strata: Ints | None) -> Omission:
        # A row that breaks any relation breaks a random mixture of them, so one vector serves.
        sizes = largest_magnitudes(self.X)
        sizes[sizes == 0] = 1
        mixture = np.random.default_rng(0).uniform(1, 2, len(self.combinations))
        probe = (mixture / (np.abs(self.combinations) @ sizes)) @ self.combinations
        values = times(self.X, probe)
        codes = np.zeros(len(values), np.int64) if strata is None else strata
        informative = slice(None) if self.groups is None else self.groups >= 0
        lowest, highest = np.full((2, codes.max() + 1), [[np.inf], [-np.inf]])
        np.minimum.at(lowest, codes[informative], values[informative])
        np.maximum.at(highest, codes[informative], values[informative])
        return Omission(names, self.relations, probe, np.unique(values), lowest, highest)


def find_dependence(X: Columns, groups: Ints | None, known: Collection[int]) -> Dependence:
    """Keep each column unless the earlier ones give it, as R does.

    Args:
        X: The columns, without the intercept.
        groups: Codes of the rows that share a free constant, with -1 for rows that carry no
            information. None if the model has no such constant.
        known: Columns to take as dependent in any case.
    """
    if not isinstance(X, np.ndarray) and (found := _sparse_dependence(X, groups, known)):
        return found
    units = np.ldexp(1.0, np.frexp(largest_magnitudes(X))[1] - 1)  # powers of 2 lose no digits
    rows = differences = dense(X) / units
    if groups is not None:
        rows = rows[groups >= 0]
        _, anchors, codes = np.unique(groups[groups >= 0], return_index=True, return_inverse=True)
        differences = rows - rows[anchors][codes]
    sizes = np.linalg.norm(rows, axis=0)
    triangle = np.asarray(np.linalg.qr(differences, mode="r"))  # the same geometry in few rows
    spreads = np.linalg.norm(triangle, axis=0)
    height, width = triangle.shape
    basis = np.zeros((height, height))  # orthonormal rows that span the kept columns
    recipes = np.zeros((height, width))  # each of those, as a combination of the columns
    kept: list[int] = []
    relations, combinations = {}, []
    for j in range(width):
        rank, end = len(kept), j + 1
        span, rest, along = basis[:rank, :end], triangle[:end, j], np.zeros(rank)
        for _ in range(2):  # the second pass removes what rounding left of the first
            step = span @ rest
            rest, along = rest - step @ span, along + step
        combination = np.zeros(width)
        combination[:j], combination[j] = -along @ recipes[:rank, :j], 1
        length, rounding = np.linalg.norm(rest), _ROUNDING * (np.abs(combination) @ sizes)
        if rank < height and length > rounding and j not in known:
            basis[rank, :end], recipes[rank] = rest / length, combination / length
            kept.append(j)
            continue
        relations[j] = _involved(combination[:j] * spreads[:j], sizes[j])
        combinations.append(combination / units)
    return Dependence(X, groups, kept, relations, np.array(combinations))


def _involved(parts: Floats, size: float) -> tuple[int, ...]:
    """The columns whose part in a combination is more than rounding."""
    least = max(_INVOLVED * np.abs(parts).max(initial=0), _ROUNDING * size)
    return tuple(np.flatnonzero(np.abs(parts) > least).tolist())


def _sparse_dependence(X: Sparse, groups: Ints | None, known: Collection[int]) -> Dependence | None:
    """The Gram matrix names suspects, and the rows confirm them. None if one is not confirmed."""
    from scipy import linalg

    rows: Any = X if groups is None else X[groups >= 0]
    count, width = rows.shape
    units = np.sqrt(np.asarray(rows.power(2).sum(axis=0)))
    units[units == 0] = 1
    rows = (rows / units).tocsc()
    constants = from_entries(np.empty(0), np.empty(0, int), np.empty(0, int), (count, 0))
    if groups is not None:  # orthonormal columns, one for each group
        _, codes, sizes = np.unique(groups[groups >= 0], return_inverse=True, return_counts=True)
        constants = from_entries(sizes[codes] ** -0.5, np.arange(count), codes, (count, len(sizes)))
    totals = constants.T @ rows
    gram = (rows.T @ rows).toarray() - (totals.T @ totals).toarray()
    try:
        factor = linalg.cholesky(gram + _SHIFT * np.eye(width))
    except linalg.LinAlgError:
        return None
    inflation = np.square(linalg.lapack.dtrtri(factor)[0]).sum(axis=0)
    suspects = np.flatnonzero(inflation > _SUSPECT_INFLATION)
    if not set(known) <= set(suspects.tolist()):
        return None
    kept = np.delete(np.arange(width), suspects)
    factor = linalg.cholesky(gram[np.ix_(kept, kept)])

    def remainders(combinations: Floats) -> Floats:
        return np.asarray(rows @ combinations - constants @ (totals @ combinations))

    combinations = np.zeros((width, len(suspects)))
    combinations[suspects, np.arange(len(suspects))] = 1
    for first in range(0, len(suspects), _CHECKED_TOGETHER):
        part = slice(first, first + _CHECKED_TOGETHER)
        some, is_earlier = combinations[:, part], kept[:, None] < suspects[part]
        for _ in range(3):  # each pass removes what rounding left of the last
            overlap = (rows.T @ remainders(some))[kept]
            along = linalg.solve_triangular(factor, overlap, trans="T")
            some[kept] -= linalg.solve_triangular(factor, along * is_earlier)
        if (np.linalg.norm(remainders(some), axis=0) > _ROUNDING * np.abs(some).sum(axis=0)).any():
            return None
    spreads = np.sqrt(np.maximum(gram.diagonal(), 0))
    relations = {
        j: _involved(combination[:j] * spreads[:j], 1)
        for j, combination in zip(suspects.tolist(), combinations.T, strict=True)
    }
    return Dependence(X, groups, kept.tolist(), relations, combinations.T / units)
