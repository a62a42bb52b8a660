"""Small p-values of rare candidates, for which the chi-square and t tails are too thin.

A candidate's score Σ g r is compared with its law when the residuals r are drawn at random from the
base model's own, by a saddlepoint approximation (Bi et al. 2020). The larger p-value is reported.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from steadfit._base import Array, Floats, Ints
from steadfit._data.candidates import Block, Candidates, Listed
from steadfit._inference.covariance import Covariance
from steadfit._inference.estimate import Estimate

_NOTE = (
    "For rare candidates, a p-value below 0.01 is raised to the saddlepoint p-value of the score "
    "(Bi et al. 2020) if that is larger. The cutoffs are steadfit's own."
)

_SMALL = 0.01
# A candidate is rare if it has fewer carriers than this or, where a variance is estimated, than
# this many for each unit of the residuals' squared skewness. Both come from simulation.
_FEW_CARRIERS, _CARRIERS_PER_SKEWNESS = 30, 200
_LEVELS = 8  # the carriers' values are pooled into at most this many, which is exact for genotypes
_RESIDUAL_BINS = 128
_ROWS_FOR_A_MEDIAN = 255
_CANDIDATES_AT_ONCE = 256
_MOST_STEPS, _SETTLED = 60, 1e-8
_LARGEST_TILT = 1e3  # in standard errors of the score


def _applies_to(covariance: Covariance) -> bool:
    """Whether the residuals may be taken as exchangeable. A GLM's vary with their means."""
    kind = covariance.estimate.kind
    is_independent = kind.has_separate_rows and not covariance.clusters and covariance.hac is None
    return is_independent and (kind.is_quadratic or kind.is_timed)


def note_for(covariance: Covariance) -> dict[Hashable, str]:
    """For the `attrs` of a scan."""
    return {"note": _NOTE} if _applies_to(covariance) else {}


def rare_log_tails(covariance: Covariance, candidates: Candidates, pvalues: Floats) -> Floats:
    """The least that each log p-value may be. Only candidates with small ones are read again."""
    small, logs = np.flatnonzero(pvalues < _SMALL), np.full(len(pvalues), -np.inf)
    if len(small) and _applies_to(covariance) and not covariance.estimate.is_exact:
        logs[small] = candidates.map_again(
            _Residuals(covariance).log_tails, small, _CANDIDATES_AT_ONCE
        )
    return logs


def _unusual_rows(block: Block, j: int) -> tuple[Ints, Floats]:
    """Where a column differs from its median, ascending, and by how much. NaN is missing."""
    if isinstance(listed := block.values, Listed):
        entries = slice(listed.starts[j], listed.starts[j + 1])
        rows, values = listed.rows[entries], listed.values[entries]
        if 4 * len(rows) < listed.shape[0]:
            order = np.argsort(rows)
            order = order[values[order] != 0]
            return rows[order], values[order]
    column = block.column(j)
    known = column[~np.isnan(column)]
    sample = np.sort(known[:: max(1, len(known) // _ROWS_FOR_A_MEDIAN)])
    usual = sample[(len(sample) - 1) // 2]
    differing = np.flatnonzero(column != usual)
    return differing, column[differing] - usual


class _Residuals:
    """The base model's weighted residuals, with mean 0 and variance 1 over the observations."""

    def __init__(self, covariance: Covariance) -> None:
        self._estimate: Estimate = covariance.estimate
        kind, rows = self._estimate.kind, self._estimate.rows
        values = kind.residuals(self._estimate, kind.residual_kinds[0])
        values = values if rows.unit_weights is None else values * rows.unit_weights
        self._copies, self._count = rows.copies, float(rows.copies.sum())
        values = values - np.average(values, weights=self._copies)
        self.values = values / (np.sqrt(np.average(values**2, weights=self._copies)) or 1)
        self._most_carriers = float(_FEW_CARRIERS)
        if kind.estimates_dispersion or covariance.kind != "model":
            skewness = float(np.average(self.values**3, weights=self._copies))
            self._most_carriers = max(self._most_carriers, _CARRIERS_PER_SKEWNESS * skewness**2)

    def log_tails(self, block: Block) -> Floats:
        """−∞ for a candidate that is not rare."""
        count = block.values.shape[1]
        scores, logs = np.zeros(count), np.full(count, -np.inf)
        levels, counts = np.zeros((2, count, _LEVELS + 1))
        for j in range(count):
            if (found := self._standardized(*_unusual_rows(block, j))) is not None:
                scores[j], levels[j], counts[j] = found
        if (rare := scores != 0).any():
            logs[rare] = log_saddlepoint(scores[rare], levels[rare], counts[rare], *self._law)
        return logs

    def _standardized(self, differing: Ints, by: Floats) -> tuple[float, Floats, Floats] | None:
        """A rare candidate's score, and its centred values with their counts, at variance 1."""
        is_missing = np.isnan(by)
        carriers, missing = differing[~is_missing], differing[is_missing]
        copies, size = self._copies[carriers], self._count - self._copies[missing].sum()
        if not 0 < copies.sum() <= size / 2:
            return None
        g = by[~is_missing] / np.abs(by[~is_missing]).max()
        mean = copies @ g / size
        level = ((g - g.min()) / (np.ptp(g) or 1) * (_LEVELS - 1)).round().astype(int)
        counts = np.append(np.bincount(level, copies, _LEVELS), size - copies.sum())
        sums = np.append(np.bincount(level, copies * g, _LEVELS), 0)
        levels = np.divide(sums, counts, out=np.zeros(len(sums)), where=counts > 0) - mean
        # For a 0/1 column, this ratio is near the number of carriers.
        if (counts @ levels**2) ** 3 > self._most_carriers * (counts @ levels**3) ** 2:
            return None

        # The missing rows take the mean, and so add nothing to the score.
        rows = np.concatenate([carriers, missing])
        values = self._copies[rows] * np.append(g, np.full(len(missing), mean))
        total = copies @ g**2 - size * mean**2
        variance = total - np.square(self._projection(rows, values)).sum()
        if not variance > 1e-9 * total:
            return None
        score = float(values @ self.values[rows]) / np.sqrt(variance)
        return score, levels / np.sqrt(counts @ levels**2), counts

    @cached_property
    def _projection(self) -> Callable[[Ints, Floats], Array]:
        """Of a sparse column on the model's, centred and orthonormal. That part has no variance."""
        X: Any = self._estimate.columns
        root, copies = self._estimate.root, self._copies
        mean = copies @ X / self._count
        if isinstance(X, np.ndarray):
            X -= mean
            X = X @ root  # so that the eigenvalues have one scale
            gram, mean, root = (X.T * copies) @ X, 0 * mean, np.eye(len(root))
        else:  # centring would make it dense
            X = X.tocsr()
            gram = (X.T @ (X * copies[:, None])).toarray() - self._count * np.outer(mean, mean)
            gram = root.T @ gram @ root
        lengths, axes = np.linalg.eigh(gram)
        kept = lengths > 1e-12 * lengths.max(initial=0)
        basis = root @ (axes[:, kept] / np.sqrt(lengths[kept]))
        return lambda rows, values: (values @ X[rows] - values.sum() * mean) @ basis

    @cached_property
    def _law(self) -> tuple[Floats, Floats]:
        """The residuals' values and chances, in bins that widen away from 0."""
        spaced = np.arcsinh(self.values)
        bins = ((spaced - spaced.min()) / np.ptp(spaced) * (_RESIDUAL_BINS - 1)).round().astype(int)
        counts, sums = (np.bincount(bins, self._copies * v) for v in (1, self.values))
        return sums[counts > 0] / counts[counts > 0], counts[counts > 0] / self._count


def log_saddlepoint(
    scores: Floats, levels: Floats, counts: Floats, values: Floats, chances: Floats
) -> Floats:
    """Of twice the tail beyond each score, for a sum of `counts` terms of each level times a value.

    The sum has mean 0 and variance 1. The result is −∞ for a score that it cannot reach.
    """
    owner, level = np.nonzero(counts)
    terms = (np.sign(scores)[:, None] * levels)[owner, level, None] * values
    scores, counts, peak = np.abs(scores), counts[owner, level], terms.max(axis=1)

    def cumulants(tilt: Floats) -> list[Floats]:
        """K and its first two derivatives, for each candidate."""
        tilted = chances * np.exp(tilt[owner, None] * (terms - peak[:, None]))
        total = tilted.sum(axis=1)
        mean = (tilted * terms).sum(axis=1) / total
        variance = (tilted * (terms - mean[:, None]) ** 2).sum(axis=1) / total
        each = np.log(total) + tilt[owner] * peak, mean, variance
        return [np.bincount(owner, counts * term).astype(float) for term in each]

    reachable = scores < np.bincount(owner, counts * peak)
    tilt, low, high = scores, np.zeros(len(scores)), np.full(len(scores), _LARGEST_TILT)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for _ in range(_MOST_STEPS):  # Newton's method, within a bracket
            cumulant, slope, curvature = cumulants(tilt)
            settled = np.abs(slope - scores) < _SETTLED
            if (settled | ~reachable).all():
                break
            low, high = np.where(slope < scores, [tilt, high], [low, tilt])
            step = tilt + (scores - slope) / curvature
            step = np.where((low < step) & (step < high), step, (low + high) / 2)
            tilt = np.where(settled, tilt, step)
        root = np.sqrt(2 * np.maximum(tilt * scores - cumulant, 0))
        z = np.where(root > 1e-3, root + np.log(tilt * np.sqrt(curvature) / root) / root, root)
    # At the edge of the support the correction diverges, and Chernoff's bound takes over.
    logs = np.log(2) + np.fmin(special.log_ndtr(-z), -(root**2) / 2)
    return np.where(reachable, np.minimum(logs, 0), -np.inf)
