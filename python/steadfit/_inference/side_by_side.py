"""Fits to separate rows as one estimate, so that a sandwich can show how they depend on each other.

That is seemingly unrelated estimation, as in Stata's suest. The information is block diagonal, so
each fit adjusts its own part of a cluster's score.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import block_diag

from steadfit import _core
from steadfit._base import Bools, Floats, Ints
from steadfit._models import Problem

from .estimate import Estimate


class SideBySide(Estimate):
    """It serves only the covariances of clusters and series."""

    def __init__(self, problem: Problem, parts: Sequence[Estimate], rows: Sequence[Bools]) -> None:
        """Each part was fitted to its `rows` of the problem."""
        self.coef = np.concatenate([part.coef for part in parts])
        self.root = block_diag(*(part.root for part in parts))
        self.problem = replace(problem, columns=tuple(f"column {j}" for j in range(len(self.coef))))
        self.starts = np.cumsum([0, *(len(part.coef) for part in parts)])
        self.parts, self.members = parts, rows

    def sandwich(self) -> _core.Sandwich:
        return cast(_core.Sandwich, _Sandwich(self))


class _Meat(NamedTuple):
    value: Floats
    blind: list[Floats]


class _ClusterMeat(NamedTuple):
    meat: _Meat
    scores: Floats
    mean: Floats
    variance: Floats


class _Sandwich:
    """The methods of the core's `Sandwich` that clusters need, put together from the parts'."""

    def __init__(self, whole: SideBySide) -> None:
        self._whole, self._cores = whole, [part.sandwich() for part in whole.parts]

    def pseudo_meat(self) -> Floats:
        return np.asarray(block_diag(*(core.pseudo_meat() for core in self._cores)))

    def confined_columns(self, codes: Ints) -> list[tuple[int, int]]:
        found = []
        for k, core in enumerate(self._cores):
            present, own = np.unique(codes[self._whole.members[k]], return_inverse=True)
            start = int(self._whole.starts[k])
            found += [(start + j, int(present[g])) for j, g in core.confined_columns(own)]
        return found

    def cluster_meat(
        self, codes: Ints, power: float, contrasts: Floats, block: int
    ) -> _ClusterMeat:
        whole, count = self._whole, int(codes.max()) + 1
        scores, sizes = np.zeros((count, len(whole.coef))), np.zeros((len(self._cores), count))
        blind, means, variances = [], [], []
        for k, core in enumerate(self._cores):
            present, own = np.unique(codes[whole.members[k]], return_inverse=True)
            start, end = whole.starts[k : k + 2]
            found = core.cluster_meat(own, power, contrasts[:, start:end], block)
            scores[present, start:end] = found.scores[:, : end - start]
            sizes[k, present] = np.bincount(own, whole.parts[k].weights)
            blind += [np.pad(v, (start, len(whole.coef) - end)) for v in found.meat.blind]
            means.append(found.mean)
            variances.append(found.variance)
        variance = _variance_of_sum(np.array(means), np.array(variances), sizes, block)
        return _ClusterMeat(_Meat(scores.T @ scores, blind), scores, np.sum(means, 0), variance)


def _variance_of_sum(means: Floats, variances: Floats, sizes: Floats, block: int) -> Floats:
    """That of the meat in each block of contrasts, from the parts' own.

    Two parts' meats vary together as far as their rows lie in the same clusters. That is exact if
    they share none, or if all clusters are alike.
    """
    traces = means[:, :, :: block + 1].sum(axis=2)
    products = traces[:, None] * traces + np.einsum("kbi,lbi->klb", means, means)
    own = np.einsum("kkb->kb", products)
    noise = np.sqrt(np.maximum(variances, 0) / np.where(own > 0, own, np.inf))
    units = sizes / np.linalg.norm(sizes, axis=1, keepdims=True)
    return np.asarray(np.einsum("kl,kb,lb,klb->b", units @ units.T, noise, noise, products))
