"""Multinomial logistic regression: the log odds of each level against the first."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
from scipy.special import softmax

from steadfit._base import Floats, InputError, Ints, listing
from steadfit._data.levels import NO_LEVELS, Levels
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Kind, Wording

from .model import Categorical


class Multinomial(Categorical):
    family = "multinomial"
    most_levels = 30  # the work grows as the square of this

    def __init__(self, levels: Levels = NO_LEVELS) -> None:
        super().__init__(levels)
        reference = listing(levels.values[:1])
        self.wording = Wording(
            name="multinomial logistic regression",
            short="multinomial",
            outcome="y",
            mean="probability",
            ratio="odds ratio",
            counts="N",
            penalty="Firth's penalized likelihood (Firth 1993; Bull et al. 2002)",
            method="multinomial logistic regression{penalty}",
            details=(f"{len(levels.names)} levels, each against {reference}",),
            compared="",
        )

    def within_groups(self, factors: int) -> Kind:
        from steadfit._models.within.multinomial import ConditionalMultinomial  # a subclass

        self.require_one_factor(factors)
        return ConditionalMultinomial(self.levels)

    def names(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        if not columns:
            raise InputError("A multinomial model needs an intercept or a term. Add one.")
        return tuple(f"{level}: {column}" for level in self.levels.names[1:] for column in columns)

    def coefficients_of(self, columns: Sequence[int], width: int) -> tuple[int, ...]:
        return tuple(k * width + j for k in range(len(self.comparisons)) for j in columns)

    @property
    def comparisons(self) -> tuple[str, ...]:
        reference, *others = self.levels.names
        return tuple(f"{level} vs {reference}" for level in others)

    def predictors(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        eta: Floats = X @ coef.reshape(-1, X.shape[1]).T
        return eta if offset is None else eta + offset[:, None]

    def predictor_gradient(self, X: Floats, which: int) -> Floats:
        return np.kron(np.eye(len(self.comparisons))[which], X).astype(np.float64, copy=False)

    def probabilities(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        eta = np.column_stack([np.zeros(len(X)), self.predictors(X, offset, coef)])
        return np.asarray(softmax(eta, axis=1))

    def log_gradient(self, X: Floats, offset: Floats | None, coef: Floats, level: int) -> Floats:
        slopes = -self.probabilities(X, offset, coef)
        slopes[:, level] = -np.delete(slopes, level, axis=1).sum(axis=1)
        return _by_level(slopes[:, 1:], X)

    def cumulative_probabilities(self, fit: Fitted, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} is for ordinal fits, and this is a multinomial fit, which does not "
            "assume proportional odds."
        )

    def margins(self, X: Floats, y: Ints) -> Floats:
        """A row's own level against each other one."""
        count = len(self.levels.names)
        units = np.eye(count)[:, 1:]
        return np.vstack([_by_level(units[y] - units[(y + k) % count], X) for k in range(1, count)])

    def on_coefficients(self, on_columns: Floats) -> Floats:
        return np.kron(np.eye(len(self.comparisons)), on_columns).astype(np.float64, copy=False)


def _by_level(slopes: Floats, X: Floats) -> Floats:
    """From derivatives in the linear predictors to those in the coefficients."""
    return (slopes[:, :, None] * X[:, None, :]).reshape(len(X), slopes.shape[1] * X.shape[1])
