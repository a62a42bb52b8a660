"""Least squares and Poisson regression with the effects of one or more factors absorbed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from steadfit import _core
from steadfit._base import Bools, ConvergenceError, Floats, InputError, Ints
from steadfit._base.sizes import MAX_CROSSED_LEVELS
from steadfit._data.blocks import Columns, dense
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.glm.gaussian import Gaussian
from steadfit._models.glm.model import ROBUST_BY_DEFAULT, Glm
from steadfit._models.glm.poisson import Poisson
from steadfit._models.groups import Within
from steadfit._models.kind import Wording

from .counting import (
    CROSSED,
    NO_INTERCEPTS,
    NO_NULL_LAWS,
    Counts,
    distinct,
    informative_rows,
    is_nested,
    require_information,
    rows_with_information,
)
from .separation import crossed_separation, group_separation

_EMPTIED = -17  # a log mean, above where the solver leaves such rows


class Absorbing(Glm, Within):
    """What the families share. Each also derives from its ordinary form."""

    null_laws, refusals = NO_NULL_LAWS, NO_INTERCEPTS
    has_separate_rows = False
    # HC3 would also allow for the noise of the effects, which doubles the variance of pairs.
    covariances = ROBUST_BY_DEFAULT._replace(
        default="HC3w", allowed=(*ROBUST_BY_DEFAULT.allowed, "HC3w")
    )
    informative_group: str
    wording: Wording

    def __init__(self, factors: int, link: str | None = None) -> None:
        super().__init__(link)
        self.wording = self.wording._replace(
            name=f"{self.wording.name} within groups",
            compared=" within every stratum that carries information" if factors == 1 else CROSSED,
        )

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        if rows.strata is None:  # sums of squares from which the groups are gone
            return super().build(blocks, rows, weights, intercept, threads)
        model = self._model(blocks, rows, weights, threads)
        require_information(model, self.informative_group)
        return model

    def _model(
        self, blocks: Sequence[Columns], rows: Rows, weights: Floats | None, threads: int
    ) -> _core.Absorbed:
        factors = rows.factors
        if len(factors) > 1:
            levels = list(map(distinct, factors))
            if (others := sum(levels) - max(levels)) > MAX_CROSSED_LEVELS:
                raise InputError(
                    f"Beside the largest, the absorbed factors have {others:,} levels, and they "
                    f"may have {MAX_CROSSED_LEVELS:,}. Absorb fewer, or coarser ones."
                )
            factors.insert(0, factors.pop(levels.index(max(levels))))
        outcome = rows.response, rows.repeats, weights, rows.offset, rows.trials is not None
        family, link = self.core_family
        return _core.Absorbed(blocks, len(rows), family, link, factors, *outcome, threads)

    def informative(self, rows: Rows) -> Bools:
        return rows_with_information(self, rows, rows.factors)

    def has_finite_mean(self, rows: Rows) -> Bools:
        """The rows that a finite linear predictor can fit perfectly."""
        return rows.y > 0 if self.counts_events else np.ones(len(rows), bool)

    def contrasts(self, rows: Rows) -> int:
        """Those that the effects leave."""
        return rows.observations - AbsorbedCounts(rows, self._model([], rows, None, 1)).spent

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints:
        return np.where(self.informative(rows), rows.factors[0], -1)

    def groups(self, fit: Fitted) -> "AbsorbedEffects":
        return AbsorbedEffects(self, fit)

    def sweep(self, X: Columns, rows: Rows, used: Bools) -> Columns:
        if rows.crossed is None:
            return X
        return self._model([], rows, None, 1).swept(dense(X), used.astype(float))

    def predictors(self, fit: Fitted) -> Floats:
        model = fit.solution.model
        assert isinstance(model, _core.Absorbed)
        return model.predictors(fit.solution.theta)


class AbsorbedGaussian(Absorbing, Gaussian):
    informative_group = "two rows"

    def sample_size(self, rows: Rows) -> int:
        return self.contrasts(rows)

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        """That of those contrasts, or every term would seem to gain more than it does."""
        n = fit.residual_df + len(fit.coef)
        squares = np.maximum(-2 * core_loglik, self.dispersion(fit) * fit.residual_df)
        loglik: float | Floats = -n / 2 * (np.log(2 * math.pi * squares / n) + 1)
        return loglik


class AbsorbedPoisson(Absorbing, Poisson):
    informative_group = "two rows and an event"

    def informative(self, rows: Rows) -> Bools:
        """Crossed effects can also take some rows' means to 0, whatever the counts' sizes."""
        used = super().informative(rows)
        if rows.crossed is None or not used.any():
            return used
        pattern = replace(rows, y=np.sign(rows.y), offset=None)
        try:
            return used & (self._model([], pattern, None, 1).predictors(np.zeros(0)) > _EMPTIED)
        except RuntimeError:
            raise ConvergenceError(
                "The absorbed effects did not converge, because the events are too few for so many "
                "levels. Absorb fewer factors, or coarser ones."
            ) from None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        assert isinstance(model, _core.Absorbed)
        used = informative_rows(model)
        if rows.crossed is not None:
            return crossed_separation(X, rows.factors, used, rows.y > 0, model)
        has_events = rows.y[used] > 0
        return group_separation(
            X[used], rows.factors[0][used], has_events, np.ones_like(has_events)
        )


class AbsorbedCounts(Counts):
    def __init__(self, rows: Rows, model: _core.Model) -> None:
        assert isinstance(model, _core.Absorbed)
        super().__init__(rows, model)
        self._model = model

    @cached_property
    def spent(self) -> int:
        return self.rows.observations - self.informative_observations + self._model.rank()


class AbsorbedEffects(AbsorbedCounts):
    units = joint = None

    def __init__(self, kind: Absorbing, fit: Fitted) -> None:
        super().__init__(fit.rows, fit.solution.model)
        self._kind, self._theta = kind, fit.solution.theta

    @property
    def observations(self) -> int:
        return self.observations_in(self.informative | self._kind.has_finite_mean(self.rows))

    @property
    def leaves_no_residuals(self) -> bool:
        left = self.informative_observations - len(self._theta)
        most = sum(int(codes.max()) + 1 for codes in self.rows.factors)  # the rank costs more
        return left <= most and left <= self._model.rank()

    def cr1_factor(self, clusters: tuple[Ints, ...]) -> float:
        """As in fixest and reghdfe, a factor that is nested in the clusters is not counted."""
        count, n = min(map(self.cluster_count, clusters)), self.informative_observations
        size = len(self._theta) + 1
        for codes in self.rows.factors:
            if not any(is_nested(codes[self.used], way[self.used]) for way in clusters):
                size += distinct(codes[self.used]) - 1
        return count / (count - 1) * (n - 1) / max(1, n - size)

    def means(self) -> Floats:
        return self._kind.response(self._model.predictors(self._theta))[0]
