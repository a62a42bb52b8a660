"""The results of tests and contrasts, and the tail areas behind them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from steadfit._base import Floats

_METHOD_NAMES = {
    "lr": "Likelihood-ratio",
    "scaled lr": "Scaled likelihood-ratio",
    "wald": "Wald",
    "pooled": "Pooled",
}
GAP = "is not an interval: the limits are its outermost ends, and 'no effect' lies in a gap."


class Calibration(NamedTuple):
    """How to read each textbook statistic, a likelihood ratio or Wald's t².

    Divided by `scale`, it is the square of a t on `df` degrees of freedom. Limits and tests both
    come from here, so they agree at every level. Both are NaN where an error is not estimable.
    """

    scale: Floats
    df: Floats

    @classmethod
    def plain(cls, df: Floats) -> Calibration:
        return cls(np.ones(len(df)), df)

    def take(self, index: list[int]) -> Calibration:
        return Calibration(self.scale[index], self.df[index])

    def cutoffs(self, level: float) -> Floats:
        """For the root of the textbook statistic."""
        return np.sqrt(self.scale) * critical_values(level, self.df)

    def ratio_tests(self, ratios: Floats) -> tuple[Floats, Floats]:
        """The scaled likelihood ratios, and their p-values."""
        scaled = ratios / self.scale
        return scaled, two_sided_pvalues(np.sqrt(scaled), self.df)

    def t_tests(self, t: Floats) -> tuple[Floats, Floats]:
        scaled = t / np.sqrt(self.scale)
        return scaled, two_sided_pvalues(scaled, self.df)

    def squares_on(self, usual_df: float, squares: Floats) -> Floats:
        """The squares of the t's that have these statistics' p-values on the usual df."""
        t = np.sqrt(squares / self.scale)
        tails = two_sided_pvalues(t, self.df) / 2
        alike = special.ndtri(tails) if math.isinf(usual_df) else special.stdtrit(usual_df, tails)
        sizes = np.where(self.df < usual_df, np.fmin(np.abs(alike), t), t)  # a tail may underflow
        return np.square(sizes)


@dataclass(frozen=True)
class Test:
    """A joint test.

    Attributes:
        statistic: Chi-square, or F if `df_denominator` is finite.
        df: The number of coefficients tested.
        pvalue: The upper tail of that distribution.
        method: `"lr"`, `"scaled lr"`, `"wald"`, or `"pooled"` over imputations.
        df_denominator: Infinite for a chi-square test.
    """

    __test__ = False  # pytest would collect it by its name

    statistic: float
    df: int
    pvalue: float
    method: str
    df_denominator: float = math.inf

    @classmethod
    def likelihood_ratio(cls, chi_square: float, df: int) -> Test:
        return cls(chi_square, df, float(special.chdtrc(df, chi_square)), "lr")

    @classmethod
    def wald(cls, chi_square: float, df: int, df_denominator: float) -> Test:
        if math.isinf(df_denominator):
            return cls(chi_square, df, float(special.chdtrc(df, chi_square)), "wald")
        pvalue = float(special.fdtrc(df, df_denominator, chi_square / df))
        return cls(chi_square / df, df, pvalue, "wald", df_denominator)

    def __repr__(self) -> str:
        law = f"chi-square({self.df})"
        if math.isfinite(self.df_denominator):
            law = f"F({self.df}, {format_df(self.df_denominator)})"
        name = _METHOD_NAMES[self.method]
        return (
            f"{name} test: {law} = {self.statistic:.4g}, {p_relation(format_pvalue(self.pvalue))}"
        )


@dataclass(frozen=True)
class Contrast:
    """A linear combination of coefficients, on their scale.

    Attributes:
        estimate: Its value.
        se: Its standard error.
        lower: The lower confidence limit.
        upper: The upper confidence limit.
        statistic: For the test of `null`: the likelihood ratio over `scale`, or Wald's z or t
            over the root of `scale`.
        pvalue: Two-sided.
        df: The degrees of freedom of that test and of the limits.
        method: `"profile"`, `"scaled profile"` or `"wald"`.
        level: The confidence level.
        scale: The variance that the limits and the test assume, relative to the model's, or for
            Wald's to the square of `se`.
        null: The value that was tested.
    """

    estimate: float
    se: float
    lower: float
    upper: float
    statistic: float
    pvalue: float
    df: float
    method: str
    level: float = 0.95
    scale: float = 1.0
    null: float = 0.0

    def __repr__(self) -> str:
        is_normal, df = math.isinf(self.df), format_df(self.df)
        if self.method == "wald":
            name, test = "Wald", "Wald test: " + ("z" if is_normal else f"t({df})")
        else:
            name, law = self.method, "chi-square(1)" if is_normal else f"F(1, {df})"
            test = f"{_METHOD_NAMES[name.replace('profile', 'lr')]} test: {law}"
        if self.null:
            test = test.replace(" test:", f" test of {self.null:g}:")
        limits = f"{100 * self.level:g}% {name} limits"
        se = "not estimable" if math.isnan(self.se) else f"{self.se:.4g}"
        lines = [
            f"Contrast {self.estimate:.4g} (se {se}), "
            f"{limits} {self.lower:.4g} to {self.upper:.4g}",
            f"{test} = {self.statistic:.4g}, {p_relation(format_pvalue(self.pvalue))}",
        ]
        if has_gap_at_zero(self.lower - self.null, self.upper - self.null, self.pvalue, self.level):
            lines.append(f"The confidence set {GAP}")
        return "\n".join(lines)


def has_gap_at_zero(lower: float, upper: float, pvalue: float, level: float) -> bool:
    """Whether the test rejects 0 between the limits, as a likelihood with two peaks allows."""
    return lower < 0 < upper and pvalue < 1 - level


def critical_values(level: float, df: Floats) -> Floats:
    """Two-sided quantiles of t, which is the normal where df is infinite."""
    tail = (1 - level) / 2
    if np.size(df) > 1 and (df == df.flat[0]).all():  # as for most predictions, which may be many
        return np.full(df.shape, critical_values(level, df.flat[:1]).item())
    return -np.where(np.isinf(df), special.ndtri(tail), special.stdtrit(df, tail))


def normal_critical_value(level: float) -> float:
    return -float(special.ndtri((1 - level) / 2))


def wald_limits(estimates: Floats, se: Floats, df: Floats, level: float) -> tuple[Floats, Floats]:
    half_width = critical_values(level, df) * se
    return estimates - half_width, estimates + half_width


def two_sided_pvalues(t: Floats, df: Floats) -> Floats:
    return 2 * np.where(np.isinf(df), special.ndtr(-np.abs(t)), special.stdtr(df, -np.abs(t)))


def format_pvalue(pvalue: float) -> str:
    if pvalue < 1e-300:
        return "<1e-300"
    return f"{pvalue:.1e}" if pvalue < 1e-4 else f"{pvalue:.4f}"


def format_df(df: float) -> str:
    return f"{df:.1f}".removesuffix(".0") if df >= 1 else f"{df:.2g}"


def p_relation(text: str) -> str:
    """A formatted p-value, as in `p = 0.03` or `p < 0.001`."""
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
