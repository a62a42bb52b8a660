"""Each kept row's influence, in the user's order and units. A row counts with all its repeats."""

import numpy as np

from steadfit._base import Floats
from steadfit._inference.estimate import Estimate


def leverage(estimate: Estimate) -> Floats:
    """Each row's share of the information. The shares sum to the number of coefficients."""
    if not estimate.problem.names:
        return np.zeros(len(estimate.problem.rows))
    return estimate.sandwich().leverage()


def score_residuals(estimate: Estimate) -> Floats:
    """Each row's term in the unpenalized score, at a dispersion of 1."""
    return whitened_scores(estimate) @ estimate.factor


def dfbeta(estimate: Estimate) -> Floats:
    """To first order, how far each row moves the coefficients: score times inverse information."""
    return whitened_scores(estimate) @ estimate.root.T


def whitened_scores(estimate: Estimate) -> Floats:
    if not estimate.problem.names:
        return np.empty((len(estimate.problem.rows), 0))
    return estimate.sandwich().scores()
