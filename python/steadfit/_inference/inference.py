"""The limits and tests that follow from an estimate and its covariance.

A named method gives the textbook's numbers. The default calibrates them (`Covariance.calibration`),
and takes no evidence from the penalty alone.
"""

from functools import cached_property

import numpy as np

from steadfit._base import Floats, InputError
from steadfit._data.options import choice

from .covariance import Covariance
from .hypotheses import Hypothesis
from .penalty_alone import opened, opposed, shifted_nulls, unpenalized_ratio
from .profile import likelihood_ratios, profile_limits, require_limits, require_ratios
from .significance import Calibration, Contrast, Test


class Inference:
    """It keeps the coefficients' profile limits and likelihood ratios, which are costly."""

    def __init__(self, covariance: Covariance) -> None:
        self.covariance, self.estimate = covariance, covariance.estimate
        self._limits: dict[tuple[int, float], Floats] = {}  # by coefficient and cutoff
        self._ratios: dict[int, Floats] = {}

    @cached_property
    def calibration(self) -> Calibration:
        """That of each coefficient's default limits and test."""
        return self.covariance.calibration()

    def limits(
        self, level: float, method: str | None = None, columns: list[int] | None = None
    ) -> Floats:
        """Those of these coefficients, or of all."""
        columns = self._or_all(columns)
        by_likelihood, coef = self._uses_likelihood(method, "profile"), self.estimate.coef[columns]
        cutoffs = self._calibration(method, by_likelihood).take(columns).cutoffs(level)
        if by_likelihood:
            limits = self._kept_limits(columns, cutoffs, level)
        else:
            limits = _wald_limits(coef, self.covariance.se[columns] * cutoffs)
        if method is not None:
            return limits
        return opened(limits, coef, opposed(self.estimate, self._each(columns)))

    def tests(
        self, method: str | None = None, columns: list[int] | None = None
    ) -> tuple[Floats, Floats]:
        """The statistics and p-values of these coefficients, or of all."""
        columns, by_likelihood = self._or_all(columns), self._uses_likelihood(method, "lr")
        if by_likelihood:
            textbook = self._kept_ratios(columns)
        else:
            textbook = (self.estimate.coef / self.covariance.se)[columns]
        if method is None:
            textbook = textbook * ~opposed(self.estimate, self._each(columns))
        calibration = self._calibration(method, by_likelihood).take(columns)
        return calibration.ratio_tests(textbook) if by_likelihood else calibration.t_tests(textbook)

    def joint_test(self, columns: list[int], method: str | None) -> Test:
        return self.test_of(Hypothesis.zeros(columns, len(self.estimate.coef)), method)

    def test_of(self, hypothesis: Hypothesis, method: str | None) -> Test:
        estimate, covariance = self.estimate, self.covariance
        by_likelihood = self._uses_likelihood(method, "lr")
        if not by_likelihood and method is not None:
            return covariance.joint_test(hypothesis)
        each, values, count = hypothesis.contrasts.T, hypothesis.values, len(hypothesis.values)
        against = opposed(estimate, each) if method is None else np.zeros(count, bool)
        if not (by_likelihood or against.any()):
            return covariance.calibrated_joint_test(hypothesis)
        ratio = likelihood_ratios(estimate, each, count, values).item()
        if method is not None:
            return Test.likelihood_ratio(ratio, count)
        kept = ratio
        if against.any():
            if (columns := hypothesis.zeroed) is None:
                nulls = shifted_nulls(values, estimate.coef @ each, against)
                kept = np.minimum(ratio, likelihood_ratios(estimate, each, count, nulls).item())
            else:
                kept = 0 if count == 1 else np.minimum(ratio, unpenalized_ratio(estimate, columns))
        if by_likelihood:
            return covariance.calibrated_joint_test(hypothesis, ratio=float(kept))
        return covariance.calibrated_joint_test(hypothesis, share=kept / ratio if ratio else 0)

    def contrast(
        self, weights: Floats, level: float, method: str | None, null: float = 0.0
    ) -> Contrast:
        estimate, covariance = self.estimate, self.covariance
        by_likelihood, column = self._uses_likelihood(method, "profile"), weights[:, None]
        value, se = estimate.coef @ column, np.sqrt(covariance.variances(weights[None]))
        if method is None:
            calibration = covariance.calibration(weights[None])
        elif by_likelihood:
            calibration = Calibration.plain(np.full(1, np.inf))
        else:
            calibration = Calibration.plain(covariance.textbook_df(weights[None]))
        if np.isnan(calibration.scale).any() or (np.isnan(se).any() and not by_likelihood):
            raise covariance.not_estimable("this contrast")

        against = opposed(estimate, column) if method is None else np.zeros(1, dtype=bool)
        tested = shifted_nulls(np.full(1, null), value, against)
        if by_likelihood:
            limits = profile_limits(estimate, column, calibration.cutoffs(level), level)
            ratio = likelihood_ratios(estimate, column, 1, tested) * (tested != value)
            tests = calibration.ratio_tests(ratio)
        else:
            limits = _wald_limits(value, se * calibration.cutoffs(level))
            tests = calibration.t_tests((value - tested) / se)
        name = "profile" if by_likelihood else "wald"
        name = covariance.methods["interval"] if method is None else name
        lower, upper = opened(limits, value, against)[0].tolist()
        statistic, pvalue, scale, df = (part.item() for part in (*tests, *calibration))
        return Contrast(
            value.item(), se.item(), lower, upper, statistic, pvalue, df, name, level, scale, null
        )

    def _calibration(self, method: str | None, by_likelihood: bool) -> Calibration:
        if method is None:
            return self.calibration
        df = self.covariance.df
        return Calibration.plain(np.full(len(df), np.inf) if by_likelihood else df)

    def _kept_limits(self, columns: list[int], cutoffs: Floats, level: float) -> Floats:
        """NaN where the cutoff is, because the error is not estimable."""
        known, limits = np.flatnonzero(~np.isnan(cutoffs)), np.full((len(columns), 2), np.nan)
        keys = [(columns[k], float(cutoffs[k])) for k in known]
        if new := [key for key in keys if key not in self._limits]:
            each, its_cutoffs = self._each([j for j, _ in new]), np.array([z for _, z in new])
            found = profile_limits(self.estimate, each, its_cutoffs, level)
            self._limits.update(zip(new, found, strict=True))
        limits[known] = np.reshape([self._limits[key] for key in keys], (-1, 2))
        # A report may have kept one that failed.
        require_limits(self.estimate, self._each(columns)[:, known], limits[known])
        return limits

    def _kept_ratios(self, columns: list[int]) -> Floats:
        if new := [j for j in columns if j not in self._ratios]:
            found = likelihood_ratios(self.estimate, self._each(new))
            self._ratios.update(zip(new, found, strict=True))
        ratios = np.array([self._ratios[j] for j in columns])
        require_ratios(self.estimate, self._each(columns), ratios)
        return ratios

    def _or_all(self, columns: list[int] | None) -> list[int]:
        return list(range(len(self.estimate.coef))) if columns is None else columns

    def _each(self, columns: list[int]) -> Floats:
        return np.equal.outer(np.arange(len(self.estimate.coef)), columns).astype(np.float64)

    def _uses_likelihood(self, method: str | None, its_name: str) -> bool:
        covariance = self.covariance
        if method is None:
            return covariance.uses_likelihood
        if choice(method, "method", (its_name, "wald")) == "wald":
            return False
        is_linear = self.estimate.kind.is_quadratic
        if covariance.forbids_likelihood or (is_linear and not covariance.trusts_likelihood):
            own = " For the model's own, use fit.with_cov('model')."
            raise InputError(
                f"method={method!r} would ignore this fit's {covariance.kind} covariance. Leave "
                "method out, or use method='wald'."
                + own
                * (not self.estimate.kind.covariances.is_composite)
            )
        return not is_linear  # in least squares, t and F are the exact likelihood-ratio tests


def _wald_limits(estimates: Floats, half_widths: Floats) -> Floats:
    return np.column_stack([estimates - half_widths, estimates + half_widths])
