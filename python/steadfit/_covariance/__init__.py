"""The covariance of an estimate, and the Wald inference that follows from it."""

from dataclasses import dataclass

import numpy as np

from .._estimate import Estimate
from .._inputs.options import choice
from .._results.tests import Test
from .._types import Floats

Cov = str | None


@dataclass(frozen=True)
class Covariance:
    kind: str  # as `cov=` names it
    label: str  # for the summary, such as "inverse information"
    vcov: Floats
    df: Floats
    # Whether the likelihood describes the data: then its limits and tests are the default.
    trusts_likelihood: bool = True
    # Whether rows are weighted or dependent, so that the likelihood's limits would be wrong.
    forbids_likelihood: bool = False
    notes: tuple[str, ...] = ()

    def contrast(self, weights: Floats) -> tuple[float, float]:
        """The standard error and degrees of freedom of weights @ coef."""
        return float(np.sqrt(weights @ self.vcov @ weights)), float(self.df[0])

    def joint_test(self, coef: Floats, columns: list[int]) -> Test:
        """The Wald test that these coefficients are all 0."""
        se = np.sqrt(np.diag(self.vcov))[columns]
        z, correlation = coef[columns] / se, self.vcov[np.ix_(columns, columns)] / np.outer(se, se)
        return Test.wald(float(z @ np.linalg.solve(correlation, z)), len(z), float(self.df[0]))


def covariance(estimate: Estimate, cov: Cov, cluster: object) -> Covariance:
    choice(cov or "model", "cov", ("model",))
    is_linear = estimate.problem.spec.family == "gaussian"
    vcov = estimate.dispersion * (estimate.root @ estimate.root.T)
    df = np.full(len(vcov), float(estimate.residual_df) if is_linear else np.inf)
    return Covariance("model", "classical" if is_linear else "inverse information", vcov, df)
