"""The covariance of an estimate, and the Wald inference that follows from it."""

from .hac import HAC
from .influence import dfbeta, leverage, score_residuals
from .kinds import Cov, covariance
from .wald import Covariance

__all__ = ["HAC", "Cov", "Covariance", "covariance", "dfbeta", "leverage", "score_residuals"]
