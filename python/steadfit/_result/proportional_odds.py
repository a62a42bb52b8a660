"""Whether a term's odds ratio is the same at every cut of an ordinal outcome.

Brant (1990) compares the logistic regressions of the splits y ≤ k. Those are often separated, so
here each is taken only one scoring step from the fit, which makes it a score test.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from steadfit._base import Floats, InputError, frame_text
from steadfit._base.sizes import MAX_COLUMNS, MAX_DENSE_VALUES
from steadfit._inference.covariance import Covariance

from .predictions.variance import Units

if TYPE_CHECKING:
    import pandas as pd

_NO_VARIANCE = 1e-10  # as a share of the model's
_MOST_VALUES = MAX_DENSE_VALUES // 3  # it holds each row's move of each coefficient three times


@dataclass(frozen=True, eq=False)
class ProportionalOddsCheck:
    """Tests of proportional odds. A small p-value says that an odds ratio differs between cuts.

    Attributes:
        table: A frame of `statistic, df, pvalue` for each term, and last for all of them at once,
            as `GLOBAL`. With G clusters the statistic is Hotelling's F, on `df` and a further
            column `df_denominator` = G - `df`. It is NaN unless the clusters outnumber `df`.
        robust: Whether the variance of the score is a sandwich, as it is with weights or clusters.
            A p-value is then at least the one that the model's variance gives.
    """

    __module__ = "steadfit"

    table: pd.DataFrame
    robust: bool

    @property
    def pvalue(self) -> float:
        """That of the global test."""
        return float(self.table["pvalue"].iloc[-1])

    def __repr__(self) -> str:
        title = f"{'Robust score' if self.robust else 'Score'} tests of proportional odds"
        body = frame_text(self.table, names=False)
        if self.table["pvalue"].isna().any():
            body += "\nNaN: a test needs more clusters than it has degrees of freedom."
        return f"{title}, against an odds ratio for each cut\n{body}"


def check_proportional_odds(covariance: Covariance) -> ProportionalOddsCheck:
    import pandas as pd

    estimate, problem = covariance.estimate, covariance.estimate.problem
    below = _cumulative_probabilities(covariance)
    rows, (count, cuts) = problem.rows, below.shape
    weights = np.ones(count) if estimate.weights is None else estimate.weights
    X = estimate.X
    X[:, 1:] -= X[:, 1:].mean(axis=0)
    Z, upper = np.linalg.qr(X)  # so that collinear columns lose no digits

    # A row moves the coefficients of split k by its residual there times steps[k].
    variances = weights[:, None] * below * (1 - below)
    steps = [Z @ np.linalg.inv((Z.T * variance) @ Z) for variance in variances.T]
    residuals = weights[:, None] * ((rows.y[:, None] <= np.arange(cuts)) - below)
    moves = np.hstack([residuals[:, [k]] * steps[k] for k in range(cuts)])
    blocks = np.empty((cuts, X.shape[1], cuts, X.shape[1]))
    for k, later in combinations_with_replacement(range(cuts), 2):
        shared = weights**2 / rows.copies * below[:, k] * (1 - below[:, later])
        blocks[k, :, later] = (steps[k].T * shared) @ steps[later]
        blocks[later, :, k] = blocks[k, :, later].T
    expected = observed = blocks.reshape(moves.shape[1], -1)
    if covariance.forbids_likelihood:
        # Adding the two ways of clustering errs on the safe side.
        ways = [Units(codes, None) for codes in covariance.clusters] or [Units(None, rows.repeats)]
        totals = [way.totals(moves) for way in ways]
        if covariance.clusters:  # Uncentred, the statistic could not exceed the number of clusters.
            totals = [total - total.mean(axis=0) for total in totals]
        stacked = np.vstack(totals)
        observed = stacked.T @ stacked

    to_user, differences = np.linalg.inv(upper), np.diff(np.eye(cuts), axis=0)
    groups = [*map(list, problem.term_columns.values()), list(range(1, X.shape[1]))]
    tests = []
    for columns in groups:
        contrasts = np.kron(differences, np.linalg.qr(to_user[columns].T)[0].T)
        contrasts = np.linalg.solve(
            np.linalg.cholesky(contrasts @ expected @ contrasts.T), contrasts
        )
        variance = contrasts @ observed @ contrasts.T
        tests.append(_test(contrasts @ moves.sum(axis=0), variance, covariance.cluster_df + 1))
    table = pd.DataFrame(tests, pd.Index([*problem.terms, "GLOBAL"], name="term"))
    return ProportionalOddsCheck(table, covariance.forbids_likelihood)


def _cumulative_probabilities(covariance: Covariance) -> Floats:
    estimate, name = covariance.estimate, "check_proportional_odds()"
    if estimate.kind.by_level is None:
        raise InputError(
            f"{name} is for ordinal fits, and this is a {estimate.kind.wording.short} fit."
        )
    below = estimate.kind.by_level.cumulative_probabilities(estimate, name)
    if below.shape[1] < 2:
        raise InputError("With two levels there is one cut, so the odds are proportional anyway.")
    if not estimate.problem.terms:
        raise InputError("The model has no terms whose odds ratio could differ. Add one.")
    most = min(MAX_COLUMNS, _MOST_VALUES // len(below))
    if below.shape[1] * len(estimate.problem.columns) > most:
        raise InputError(
            f"{name} would compare over {most:,} coefficients, the most for so many rows. Merge "
            "some levels first."
        )
    if covariance.hac is not None and not covariance.clusters:
        raise InputError(
            f"{name} does not allow for serial dependence. Use fit.with_cov(cluster=...), with "
            "long blocks of time as the clusters."
        )
    return below


def _test(score: Floats, variance: Floats, clusters: float) -> dict[str, float]:
    """The score is scaled so that the model gives it the identity as its variance."""
    if len(score) >= clusters:
        return {"statistic": math.nan, "df": len(score), "df_denominator": 0, "pvalue": math.nan}
    values, axes = np.linalg.eigh(variance)
    seen = values > _NO_VARIANCE
    statistic, df = float(np.sum((score @ axes)[seen] ** 2 / values[seen])), max(int(seen.sum()), 1)
    # A group that happens to have no row at a rare level gets a large score and a tiny sandwich.
    least = float(special.chdtrc(len(score), score @ score))
    if math.isinf(clusters):
        pvalue = max(float(special.chdtrc(df, statistic)), least)
        return {"statistic": statistic, "df": df, "pvalue": pvalue}
    spare = int(clusters) - df
    statistic *= spare / (clusters * df)
    pvalue = max(float(special.fdtrc(df, spare, statistic)), least)
    return {"statistic": statistic, "df": df, "df_denominator": spare, "pvalue": pvalue}
