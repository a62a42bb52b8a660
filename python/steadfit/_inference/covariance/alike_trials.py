"""What follows a fit where a row's trials may be alike, as the default limits allow."""

from typing import NamedTuple

import numpy as np

from steadfit._base import Floats

from .influence import leverage
from .wald import Covariance

ALIKE = "The errors allow for a row's trials being alike, as the fit's own limits do."
_EVIDENT = 1.645  # one-sided, at 5%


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


def rows_are_units(covariance: Covariance) -> bool:
    """Whether a row's trials were evidently sampled together, by the score test of Dean (1992).

    Rows may also just tabulate independent subjects. To resample those would vary the design.
    """
    if not covariance.checks_trials:
        return False
    estimate, rows = covariance.estimate, covariance.estimate.rows
    trials, repeats = rows.trials, 1 if rows.frequencies is None else rows.frequencies
    assert trials is not None
    risk = estimate.kind.response(estimate.eta)[0].clip(1e-12, 1 - 1e-12)
    # The products of the Pearson residuals of all pairs of a row's trials
    squares = rows.y * (1 - risk) ** 2 + (trials - rows.y) * risk**2
    products = ((rows.y - trials * risk) ** 2 - squares) / (risk * (1 - risk))
    score = (repeats * products + (trials - 1) * leverage(estimate)).sum()
    return bool(score > _EVIDENT * np.sqrt(2 * (repeats * trials * (trials - 1)).sum()))
