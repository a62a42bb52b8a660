"""Gamma, negative binomial, probit and cloglog models, with each group's intercept maximized out.

No total of a group is sufficient for its intercept in these. The core corrects their profile
likelihood for small groups, and a fit is refused if that would leave a bias that matters.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError
from steadfit._data.blocks import Columns
from steadfit._data.checks import RowChecker
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.glm.binomial import Binomial
from steadfit._models.glm.gamma import ROUNDING, Gamma, log_density_at_mean
from steadfit._models.glm.negative_binomial import NegativeBinomial
from steadfit._models.kind import Kind

from .absorbed import AbsorbedPoisson, Absorbing
from .conditional import require_one_weight_a_set, require_whole_cases
from .counting import NO_INTERCEPTS, informative_rows
from .separation import binomial_separation

_MOST_BIAS = 0.5  # in standard errors. A 95% interval then still covers 92% of the time
# The linear predictor is taken to vary within groups by at least this standard deviation.
# Otherwise the rule would let weak results through, and hold back strong ones of the same design.
_MODERATE_EFFECTS = 0.5
_CLEAR_EVIDENCE = 3  # standard errors of an estimated bias
_TINY = 1e-200  # a floor under weights
_ONE_SHAPE = ("one shape assumed",)  # in small groups, no sandwich makes up for several


class Profiling(Absorbing):
    """What the families share. Each also derives from its ordinary form."""

    builds_submodels = False  # each has corrections of its own
    refusals: Mapping[str, str] = MappingProxyType(
        {
            **NO_INTERCEPTS,
            "select": "Each model that it compares would need its own correction for the size of "
            "the groups. Compare the aicf or bicf of a few fits.",
        }
    )
    remedy_for_bias: str

    def __init__(self, factors: int, link: str | None = None) -> None:
        super().__init__(1, link)
        if factors > 1:
            raise InputError(
                f"In {self.wording.name}, only one factor can be absorbed. Keep the one with most "
                "levels after the |, and make the others terms, as in y ~ x + C(b) | a."
            )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)  # type: ignore[safe-super]
        require_one_weight_a_set(rows, checker)

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        data = super().build(blocks, rows, weights, intercept, threads)
        assert isinstance(data, _core.Absorbed)
        return _core.Profiled(data, threads)

    def solve(
        self, model: _core.Model, firth: bool, init: Floats | None, known_finite: bool, threads: int
    ) -> _core.Solution | list[int]:
        """The plain profile likelihood comes first, and shows whether the data are separated."""
        first = super().solve(_profiled(model).uncorrected(), firth, init, known_finite, threads)
        if isinstance(first, list) or not first.converged:
            return first
        return _core.fit_corrected(first, self.estimates_dispersion, threads)

    def check_fit(self, fit: Fitted) -> None:
        if len(fit.coef) and (bias := self.predicted_bias(fit)) > _MOST_BIAS:
            error = InputError(
                f"These groups hold too little information for {self.wording.name}: estimating "
                f"their intercepts could bias the coefficients by {bias:.2f} standard errors, and "
                f"{_MOST_BIAS} is the most allowed. {self.remedy_for_bias}"
            )
            error._is_biased = True
            raise error

    @abstractmethod
    def predicted_bias(self, fit: Fitted) -> float:
        """In standard errors."""


class ProfiledGamma(Profiling, Gamma):
    """The profile likelihood is that of the ratios within groups, for any size of group."""

    informative_group = "two rows"
    remedy_for_bias = (
        "That is because the outcome's spread, relative to its mean, changes with the terms. Use "
        "family='poisson' with firth=False, which estimates the same ratios whatever the spread."
    )

    def __init__(self, factors: int) -> None:
        super().__init__(factors)
        self.wording = self.wording._replace(
            method="gamma regression with a log link, by the likelihood of the ratios within "
            "groups, with a moment estimate of the dispersion",
            details=_ONE_SHAPE,
        )

    def dispersion(self, fit: Fitted) -> float:
        """The core's allows for the intercepts, and this also for the slopes."""
        of_groups = _profiled(fit.solution.model).dispersion
        return max(of_groups * (1 + len(fit.coef) / fit.residual_df), ROUNDING)

    def predicted_bias(self, fit: Fitted) -> float:
        """It has none if the rows share their shape. This is the least that their spread shows.

        To first order, a row of dispersion φ in a group of m lowers its own score by φ / m. Its
        squared score has the mean φ (m − 2) / m, beside a part that the group shares. So pairs
        show nothing.
        """
        model, rows, groups = _profiled(fit.solution.model), fit.rows, fit.rows.factors[0]
        size, dispersion = np.bincount(groups, rows.copies)[groups], self.dispersion(fit)
        squares = self.terms(self.predictors(fit), rows.y).score ** 2
        losses = squares * (size > 2) * (1 + dispersion / size) / np.maximum(size - 2, 1)
        weight = np.ones(len(rows)) if fit.weights is None else fit.weights
        losses = weight * model.swept(losses[:, None], weight)[:, 0]
        pulls = np.column_stack([np.bincount(groups, losses * column) for column in fit.X.T])
        errors = np.linalg.norm(fit.root, axis=1) * dispersion**0.5
        pulls = pulls @ (fit.root @ fit.root.T) / errors
        shown = np.abs(pulls.sum(axis=0)) - _CLEAR_EVIDENCE * np.linalg.norm(pulls, axis=0)
        return float(shown.max())

    def sample_size(self, rows: Rows) -> int:
        return self.contrasts(rows)

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float:
        """Dirichlet's density of the logarithms of those ratios, at its best shape."""
        from scipy.optimize import minimize_scalar

        groups = fit.rows.factors[0]
        size, weight = np.bincount(groups, fit.rows.copies), np.bincount(groups, fit.weights)
        sizes, which = np.unique(size[size > 1], return_inverse=True)
        counts = np.bincount(which, weight[size > 1]) / sizes
        contrasts = float(counts @ (sizes - 1))
        loglik = min(float(core_loglik), -ROUNDING * contrasts / 2)

        def loss(ratio: float) -> float:
            """The best shape is from 1 to 2 times that of a normal law."""
            shape = np.asarray(ratio * contrasts / (-2 * loglik))
            density = sizes * log_density_at_mean(shape) - log_density_at_mean(sizes * shape)
            return -float(shape * loglik + counts @ density)

        return -float(minimize_scalar(loss, bounds=(1, 2), options={"xatol": 1e-8}).fun)


def _bias_of_small_groups(fit: Fitted, eta: Floats, weight: Floats, share: Floats) -> float:
    """From each row's working weight, and the share by which its group overstates any effect."""
    model = _profiled(fit.solution.model)
    weight = np.maximum(weight * informative_rows(model), _TINY)
    if fit.weights is not None:
        weight *= fit.weights
    effects = model.swept(eta[:, None], weight)[:, 0]
    pull = (weight * share * effects) @ fit.X
    as_fitted = np.linalg.norm(pull @ fit.root)  # that of the worst contrast
    return float(max(as_fitted, _MODERATE_EFFECTS * (weight @ share) / np.sqrt(weight.sum())))


def _noise(fit: Fitted, weight: Floats, curvature: Floats) -> Floats:
    """For each row, its group's mean of this curvature times the variance of its intercept."""
    groups, weight = fit.rows.factors[0], weight * fit.rows.copies
    total = np.maximum(np.bincount(groups, weight), _TINY)
    noise: Floats = (np.bincount(groups, weight * curvature) / total / total)[groups]
    return np.where(informative_rows(fit.solution.model), noise, 0)


class ProfiledNegativeBinomial(Profiling, AbsorbedPoisson, NegativeBinomial):
    remedy_for_bias = (
        "Use family='poisson', which estimates the same rate ratios without that bias, and whose "
        "default errors allow for overdispersion."
    )

    def __init__(self, factors: int) -> None:
        super().__init__(factors)
        self.wording = self.wording._replace(
            method="negative binomial regression{penalty}, and estimated the shape by the "
            "adjusted profile likelihood (Cox and Reid 1987)",
            details=_ONE_SHAPE,
        )

    def without_shape(self) -> Kind:
        return AbsorbedPoisson(1)

    def predicted_bias(self, fit: Fitted) -> float:
        """With equal means, a group overstates effects by 1 / (rows · shape + events)²."""
        eta = self.predictors(fit)
        mean = self.response(eta)[0]
        kept = 1 / (1 + mean / self.shape(fit))
        share = _noise(fit, mean * kept, kept * (1 - kept)) ** 2
        return _bias_of_small_groups(fit, eta, mean * kept, share)

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        """With Cox and Reid's adjustment, measured from that of Poisson counts."""
        if math.isinf(shape := self.shape(fit)):
            return super().full_loglik(core_loglik, fit)
        groups, mean = fit.rows.factors[0], self.response(self.predictors(fit))[0]
        copies = fit.rows.copies
        of_poisson = np.bincount(groups, copies * mean)
        lost = of_poisson[groups] / np.bincount(groups, copies * mean / (1 + mean / shape))[groups]
        share = (1 if fit.weights is None else fit.weights) / np.bincount(groups, copies)[groups]
        return super().full_loglik(core_loglik, fit) + float(share @ np.log(lost)) / 2


class ProfiledBinomial(Profiling, Binomial):
    informative_group = "both outcomes in one stratum"
    predictions = ("link",)
    remedy_for_bias = (
        "Use link='logit', whose conditional likelihood is exact for groups of any size."
    )

    def __init__(self, factors: int, link: str) -> None:
        super().__init__(factors, link)
        self.covariances = Absorbing.covariances._replace(default="model")
        self.wording = self.wording._replace(
            method=self.wording.method.replace(
                "{penalty}", " by the modified profile likelihood (Severini 1998){penalty}"
            ),
            compared=" within every stratum that has both outcomes",
        )

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)
        require_whole_cases(rows, checker)

    def lacks(self, rows: Rows) -> str | None:
        return None if self.informative(rows).any() else "no stratum with both outcomes"

    def is_exact(self, fit: Fitted) -> bool:
        return False

    def has_finite_mean(self, rows: Rows) -> Bools:
        return (rows.y > 0) & (rows.response < 1)

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return binomial_separation(X, rows, rows.factors[0], informative_rows(model))

    def predicted_bias(self, fit: Fitted) -> float:
        """The correction removes a share δ of each effect, and leaves a bias of about δ²."""
        eta = self.predictors(fit)
        groups, (mean, _, _, weight) = fit.rows.factors[0], self.terms(eta, fit.rows.response)
        variance = np.bincount(groups, mean * (1 - mean) * fit.rows.copies)[groups]
        removed = _noise(fit, weight, -_profiled(fit.solution.model).bend_slopes(eta) / 2)
        left = removed * np.minimum(removed, 1)
        left *= np.minimum(variance / _core.VARIANCE_FOR_FULL_GAIN, 1)  # as the correction fades
        share = left + self._hidden_steepness(fit, eta, weight)
        return _bias_of_small_groups(fit, eta, weight, share)

    def _hidden_steepness(self, fit: Fitted, eta: Floats, weight: Floats) -> Floats:
        """A group shows its log odds ratios, which are the slopes times the link's steepness.

        If only one group in k has events, its odds are about k times lower than they seem, and
        the link may be steeper there. This is the relative change, and the same for non-events.
        """
        rows, groups = fit.rows, fit.rows.factors[0]
        size = np.bincount(groups, rows.copies)
        cases = np.bincount(groups, rows.response * rows.copies)
        mixed = np.count_nonzero((cases > 0) & (cases < size))
        weight = np.maximum(weight * rows.copies, _TINY)
        level = np.bincount(groups, weight * eta) / np.maximum(np.bincount(groups, weight), _TINY)

        def steepness(eta: Floats) -> Floats:
            """The derivative of the log odds."""
            if_case, if_not = (self.terms(eta, np.full(len(eta), y)).score for y in (1.0, 0.0))
            return if_case - if_not

        seeming, change = steepness(level), np.zeros(len(level))
        for side, is_idle in ((-1, cases == 0), (1, cases == size)):
            shift = side * math.log1p(np.count_nonzero(is_idle & (size > 1)) / mixed) / seeming
            change += np.abs(np.log(steepness(level + shift) / seeming))
        return change[groups]


def _profiled(model: _core.Model) -> _core.Profiled:
    assert isinstance(model, _core.Profiled)
    return model
