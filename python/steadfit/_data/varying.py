"""Columns whose values change with the current time."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from steadfit._base import Floats, Ints


class Varying(NamedTuple):
    """At the time t, each of these columns is u · f(t)."""

    names: tuple[str, ...]
    of_row: Floats  # u, for each row and column
    of_time: Floats  # f, at each row's own time

    def among(self, names: Collection[str]) -> Varying:
        kept = [j for j, name in enumerate(self.names) if name in names]
        if len(kept) == len(self.names):
            return self
        own = tuple(self.names[j] for j in kept)
        return Varying(own, self.of_row[:, kept], self.of_time[:, kept])


class Patterns(NamedTuple):
    """Rows of one stratum with the same u have proportional hazards, and so share a baseline."""

    strata: Ints  # these ascend
    values: Floats  # u, which has no columns if no effect varies

    @classmethod
    def of_strata(cls, strata: Ints) -> Patterns:
        return cls(strata, np.empty((len(strata), 0)))

    @property
    def firsts(self) -> Ints:
        """The position of each stratum's first."""
        return np.flatnonzero(np.diff(self.strata, prepend=-1))

    @property
    def are_strata(self) -> bool:
        return len(self.firsts) == len(self.strata)

    def take(self, index: Ints) -> Patterns:
        return Patterns(self.strata[index], self.values[index])


def patterns_of(strata: Ints, values: Floats) -> tuple[Patterns, Ints]:
    """The different ones among these rows, and each row's."""
    pattern = (np.cumsum(np.bincount(strata) > 0, dtype=np.int64) - 1)[strata]
    for column in values.T:
        import pandas as pd  # it hashes where NumPy would sort

        codes, distinct = pd.factorize(column)
        pattern = pd.factorize(pattern * len(distinct) + codes, sort=True)[0].astype(np.int64)
    example = np.empty(pattern.max() + 1, np.int64)
    example[pattern] = np.arange(len(pattern))
    return Patterns(strata[example], values[example]), pattern
