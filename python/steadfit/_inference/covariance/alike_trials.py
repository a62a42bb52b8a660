"""The variance of predictions where a row's trials may be alike, as the default limits allow."""

from typing import NamedTuple

import numpy as np

from steadfit._base import Floats

from .wald import Covariance

ALIKE = "The errors allow for a row's trials being alike, as the fit's own limits do."


class AlikeTrials(NamedTuple):
    """That rule along uncorrelated axes, so that no prediction needs a pass over the rows."""

    root: Floats  # of the coefficients' covariance, with a column for each axis
    df: Floats

    def widened(self, gradients: Floats, variances: Floats, df: Floats) -> tuple[Floats, Floats]:
        """These variances and degrees of freedom, or the rule's where it has more variance."""
        parts = np.square(gradients @ self.root)
        own = parts.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            own_df = np.minimum(df, own / (parts @ (1 / self.df)))
        return np.maximum(variances, own), np.where(own > variances, own_df, df)


def alike_trials(covariance: Covariance) -> AlikeTrials | None:
    root, few_rows = covariance.estimate.root, covariance.few_rows
    if few_rows is None or not covariance.checks_trials or not len(root):
        return None
    axes = few_rows.axes(np.eye(len(root)))
    verdict = few_rows.verdict(axes.T)
    return AlikeTrials(np.ascontiguousarray(root @ axes * verdict.variance**0.5), verdict.df)
