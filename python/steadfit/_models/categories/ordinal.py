"""Proportional odds: logit P(y ≤ k) = cut_k − xᵀb. The cuts are the intercept's coefficients."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from steadfit import _core
from steadfit._base import Floats, InputError, Ints, listing
from steadfit._data.blocks import Columns
from steadfit._data.levels import NO_LEVELS, Levels
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, Wording

from .model import Categorical, codes_of

# With more levels the fit behaves less as logistic regression, and more as least squares.
_FEW_LEVELS = 3
_MOST_LISTED = 7  # levels, in the head of a summary


class Ordinal(Categorical):
    family, most_levels = "ordinal", 100
    row_residuals: tuple[str, ...] = ("rank",)
    residual_kinds: tuple[str, ...] = ("response", "rank")

    def __init__(self, levels: Levels = NO_LEVELS) -> None:
        super().__init__(levels)
        names = levels.names
        if len(names) > _FEW_LEVELS:
            self.covariances = self.covariances._replace(
                needs_bartlett=True, overstates_slopes=True
            )
        if len(names) > _MOST_LISTED:
            names = (*names[:2], "…", names[-1])
        self.wording = Wording(
            name="proportional-odds regression",
            short="proportional-odds",
            outcome="y",
            mean="probability",
            ratio="odds ratio",
            counts="N",
            penalty="a Jeffreys-prior penalty (Jeffreys 1946) on the slopes and on a common shift "
            "of the cuts",
            method="proportional-odds regression (McCullagh 1980){penalty}",
            details=(f"odds of a higher level in {' < '.join(names)}",),
            compared="",
        )

    def with_levels(self, levels: Levels, subject: str) -> Kind:
        kind = super().with_levels(levels, subject)
        if not levels.are_ordered:
            raise InputError(
                f"{subject} has the levels {listing(levels.values)}, in no stated order. List them "
                "from lowest to highest, as in C(y, levels=[...]) ~ x or pd.Categorical(y, [...], "
                "ordered=True). If they have no order, use multinomial()."
            )
        return kind

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        if not intercept:
            raise InputError(
                "The cuts of an ordinal model are its intercepts, so it cannot do without. Remove "
                "the 0 or the - 1 from the formula."
            )
        return super().build(blocks, rows, weights, intercept, threads)

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within.ordinal import CompositeOrdinal  # a subclass

        self.require_one_factor(factors)
        return CompositeOrdinal(self.levels)

    def log_penalty(self, root: Floats) -> float:
        """It leaves the spacing of the cuts free. The core's ordinal.cpp says why."""
        of_cuts = np.linalg.inv(root)[:, 1 - len(self.levels.names) :]  # its Gram matrix is I_cc
        spacing = np.log(np.linalg.svd(of_cuts, compute_uv=False)).sum()
        shift = np.log(np.linalg.norm(of_cuts.sum(axis=1)))
        return super().log_penalty(root) + float(shift - spacing)

    def names(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return (*columns[1:], *map("|".join, pairwise(self.levels.names)))

    def coefficients_of(self, columns: Sequence[int], width: int) -> tuple[int, ...]:
        cuts = range(width - 1, width + len(self.levels.names) - 2) if 0 in columns else ()
        return (*(j - 1 for j in columns if j > 0), *cuts)

    @property
    def comparisons(self) -> tuple[str, ...]:
        return ()

    def predictors(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        eta: Floats = X[:, 1:] @ coef[: X.shape[1] - 1, None]
        return eta if offset is None else eta + offset[:, None]

    def predictor_gradient(self, X: Floats, which: int) -> Floats:
        return np.column_stack([X[:, 1:], np.zeros((len(X), len(self.levels.names) - 1))])

    def probabilities(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        """As products, which lose no digits in the tails."""
        cuts = _cuts(X, coef)
        logits = cuts - self.predictors(X, offset, coef)
        return np.asarray(expit(logits[:, 1:]) * expit(-logits[:, :-1]) * -np.expm1(-np.diff(cuts)))

    def log_gradient(self, X: Floats, offset: Floats | None, coef: Floats, level: int) -> Floats:
        lower, upper = _cuts(X, coef)[level : level + 2]
        eta = self.predictors(X, offset, coef)[:, 0]
        of_gap = np.exp(lower - upper) / -np.expm1(lower - upper)
        below, above = expit(lower - eta), expit(eta - upper)
        of_cuts = np.zeros((len(X), len(self.levels.names) + 1))
        of_cuts[:, level], of_cuts[:, level + 1] = -below - of_gap, above + of_gap
        return np.column_stack([(below - above)[:, None] * X[:, 1:], of_cuts[:, 1:-1]])

    def cumulative_probabilities(self, fit: Fitted, wanted_for: str) -> Floats:
        X = fit.X
        eta = self.predictors(X, fit.rows.offset, fit.coef)
        return np.asarray(expit(_cuts(X, fit.coef)[1:-1] - eta))

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        """By rank, it is the chance of a lower level than the row's, less that of a higher."""
        if kind == "response":
            return super().residuals(fit, kind)
        X, y = fit.X, codes_of(fit.rows)
        cuts, eta = _cuts(X, fit.coef), self.predictors(X, fit.rows.offset, fit.coef)[:, 0]
        return np.asarray(expit(cuts[y] - eta) - expit(eta - cuts[y + 1]))

    def margins(self, X: Floats, y: Ints) -> Floats:
        """A row's linear predictor must stay between the two cuts beside its level."""
        units = np.eye(len(self.levels.names) - 1)
        under, over = y < len(units), y > 0
        return np.block([[-X[under, 1:], units[y[under]]], [X[over, 1:], -units[y[over] - 1]]])

    def on_coefficients(self, on_columns: Floats) -> Floats:
        slopes = len(on_columns) - 1
        transform = np.eye(slopes + len(self.levels.names) - 1)
        transform[slopes:, :slopes] = -on_columns[0, 1:]
        return transform


def _cuts(X: Floats, coef: Floats) -> Floats:
    """With an infinite one at each end."""
    return np.concatenate([[-np.inf], coef[X.shape[1] - 1 :], [np.inf]])
