"""The covariance of an estimate, and the Wald inference that follows from it."""

from .hac import HAC
from .influence import cluster_totals, dfbeta, leverage, score_residuals
from .kinds import Cov, covariance, covariance_like
from .wald import Covariance

__all__ = [
    "HAC",
    "Cov",
    "Covariance",
    "cluster_totals",
    "covariance",
    "covariance_like",
    "dfbeta",
    "leverage",
    "score_residuals",
]
