"""The results of tests and contrasts, and the tail areas behind them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ._types import Floats

_METHOD_NAMES = {"lr": "Likelihood-ratio", "wald": "Wald"}


@dataclass(frozen=True)
class Test:
    """A joint test.

    Attributes:
        statistic: Chi-square, or F if `df_denominator` is finite.
        df: The number of coefficients tested.
        pvalue: The upper tail of that distribution.
        method: `"lr"` or `"wald"`.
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

    def __str__(self) -> str:
        finite = math.isfinite(self.df_denominator)
        law = f"F({self.df}, {self.df_denominator:.6g})" if finite else f"chi-square({self.df})"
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
        statistic: For the test that it is 0: the likelihood-ratio chi-square, or Wald's z or t.
        pvalue: Two-sided.
        df: The degrees of freedom of `se`.
        method: `"profile"` or `"wald"`.
    """

    estimate: float
    se: float
    lower: float
    upper: float
    statistic: float
    pvalue: float
    df: float
    method: str


def critical_values(level: float, df: Floats) -> Floats:
    """Two-sided quantiles of t, which is the normal where df is infinite."""
    tail = (1 - level) / 2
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


def p_relation(text: str) -> str:
    """A formatted p-value, as in `p = 0.03` or `p < 0.001`."""
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
