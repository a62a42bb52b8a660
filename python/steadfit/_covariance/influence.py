"""Each kept row's influence, in the user's order and units. A row counts with all its repeats."""

import numpy as np

from .._estimate import Estimate
from .._types import Floats
from .groups import crossed
from .sandwich import core_of
from .wald import Covariance


def leverage(estimate: Estimate) -> Floats:
    """Each row's share of the information. The shares sum to the number of coefficients."""
    if not estimate.problem.names:
        return np.zeros(len(estimate.problem.rows))
    return core_of(estimate).leverage()


def score_residuals(estimate: Estimate) -> Floats:
    """Each row's term in the unpenalized score, at a dispersion of 1."""
    return _whitened_scores(estimate) @ np.linalg.inv(estimate.root)


def dfbeta(estimate: Estimate) -> Floats:
    """To first order, how far each row moves the coefficients: score times inverse information."""
    return _whitened_scores(estimate) @ estimate.root.T


def cluster_totals(covariance: Covariance, values: Floats) -> list[tuple[int, Floats]]:
    """Sums of per-row columns over independent units, each with a sign.

    The sum of sign * totals.T @ totals is the unadjusted sandwich of the columns: of `dfbeta`, say,
    or of another statistic's influence. Two ways of clustering give three terms. Without clusters
    each repeat of a row is a unit, and shares its values equally with the others.
    """
    clusters = covariance.clusters
    if not clusters:
        repeats = covariance.estimate.problem.rows.frequencies
        return [(1, values if repeats is None else values / np.sqrt(repeats)[:, None])]
    ways = [(1, codes) for codes in clusters]
    if len(clusters) == 2:
        ways.append((-1, crossed(*clusters)))
    return [
        (sign, np.column_stack([np.bincount(codes, column) for column in values.T]))
        for sign, codes in ways
    ]


def _whitened_scores(estimate: Estimate) -> Floats:
    if not estimate.problem.names:
        return np.empty((len(estimate.problem.rows), 0))
    return core_of(estimate).scores()
