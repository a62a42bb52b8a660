"""Limits of standardized means, and those of their differences and ratios, which combine them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from steadfit._base import Floats
from steadfit._inference.significance import critical_values, two_sided_pvalues
from steadfit._models.scales import IDENTITY, Scale

from .survival import FLOOR_TAIL

Columns = dict[str, Floats]
Limits = tuple[Floats, Floats]

_ALMOST_ONE = np.nextafter(1.0, 0.0)
# The logarithms of the critical values between which a p-value is sought.
_LOG_CRITICAL = (-16.0, 24.0)
_TOLERANCE = 1e-9  # of such a logarithm
_SECANT_STEPS = 8  # after these, every other step halves the bracket


class Errors(NamedTuple):
    value: Floats
    se: Floats
    df: Floats


@dataclass(frozen=True)
class Means:
    """Each safeguard can only widen the Wald limits."""

    scale: Scale
    errors: Errors
    # The means and errors of a fit that does not pull small groups towards the overall mean.
    unshrunk: tuple[Floats, Floats] | None
    # Survival's exact lower limit for no events, at FLOOR_TAIL, and its part that nobody shows.
    floor: tuple[Floats, Floats] | None
    is_complement: bool = (
        False  # whether the scale and the safeguards are those of 1 less the means
    )

    def limits(self, critical: Floats, df: Floats) -> Limits:
        value, se, _ = self.errors
        if self.is_complement:
            return self.widened(_flipped(_wald(self.scale, 1 - value, se, critical)), critical, df)
        return self.widened(_wald(self.scale, value, se, critical), critical, df)

    def log_limits(self, critical: Floats, df: Floats) -> Limits:
        value, se, _ = self.errors
        factor = np.exp(critical * se / value)
        lower, upper = self.widened((value / factor, value * factor), critical, df)
        return np.log(lower), np.log(upper)

    def widened(self, limits: Limits, critical: Floats, df: Floats) -> Limits:
        lower, upper = _flipped(limits) if self.is_complement else limits
        if self.unshrunk is not None:
            mean, se = self.unshrunk
            shift = self.scale.skewness_shift(mean, se, critical)
            lower = np.minimum(lower, _limit(self.scale, mean, np.fmin(shift, 0) - critical * se))
            upper = np.maximum(upper, _limit(self.scale, mean, np.fmax(shift, 0) + critical * se))
        if self.floor is not None:
            floor, unobserved = self.floor
            tail = np.maximum(two_sided_pvalues(critical, df) / 2, np.finfo(float).tiny)
            exact = floor ** (np.log(tail) / np.log(FLOOR_TAIL))
            lower = np.minimum(np.maximum(lower - unobserved, 0), exact)
        return _flipped((lower, upper)) if self.is_complement else (lower, upper)


def estimates(means: Means, level: float) -> Columns:
    value, se, df = means.errors
    lower, upper = means.limits(critical_values(level, df), df)
    return {"estimate": value, "se": se, "lower": lower, "upper": upper}


def wald_contrasts(errors: Errors, level: float) -> Columns:
    value, se, df = errors
    t = np.divide(value, se, out=np.zeros(len(se)), where=se != 0)
    columns = estimates(Means(IDENTITY, errors, None, None), level)
    return {**columns, "pvalue": two_sided_pvalues(t, df)}


def wald_differences(scale: Scale, errors: Errors, level: float) -> Columns:
    """Those of probabilities lie in [-1, 1], so their limits and tests are on the atanh scale."""
    if not scale.is_probability:
        return wald_contrasts(errors, level)
    value, se, df = errors
    inside = value.clip(-_ALMOST_ONE, _ALMOST_ONE)
    result = wald_contrasts(Errors(np.arctanh(inside), se / (1 - inside**2), df), level)
    limits = {side: np.tanh(result[side]) for side in ("lower", "upper")}
    return {**result, "estimate": value, "se": se, **limits}


def differences(one: Means, reference: Means, errors: Errors, level: float) -> Columns:
    sides = [_Side(*means.errors[:2], means.limits) for means in (one, reference)]
    columns = _combined(sides[0], sides[1], errors, level)
    if one.scale.is_probability:
        columns |= {side: columns[side].clip(-1, 1) for side in ("lower", "upper")}
    return columns


def log_ratios(one: Means, reference: Means, errors: Errors, level: float) -> Columns:
    sides = [
        _Side(np.log(means.errors.value), means.errors.se / means.errors.value, means.log_limits)
        for means in (one, reference)
    ]
    return _combined(sides[0], sides[1], errors, level)


class _Side(NamedTuple):
    """One of the two terms of a difference."""

    value: Floats
    se: Floats
    limits: Callable[[Floats, Floats], Limits]  # from the critical value and its df


def _combined(one: _Side, reference: _Side, errors: Errors, level: float) -> Columns:
    """Limits of a difference from those of its terms (Zou and Donner 2008), and the matching test.

    With a and b the terms' distances to their limits, theirs lie √(a² + b² − 2ρab) away. As ρ nears
    1 that tends to |a − b|, which is only the skewness of each term, and would swamp the difference
    of two close values. So the share ρ that the terms have in common enters by the delta method.
    """
    value, se, df = errors
    product, gap = one.se * reference.se, np.square(one.se - reference.se)
    unshared = np.where(product > 0, (se**2 - gap) / (2 * product), 1)  # 1 − ρ
    unshared = unshared.clip(np.finfo(float).tiny, 2)

    def distance(critical: Floats, downwards: object) -> Floats:
        (lower, upper), (other_lower, other_upper) = (
            side.limits(critical, df) for side in (one, reference)
        )
        down = np.asarray(downwards)
        a = np.where(down, one.value - lower, upper - one.value)
        b = np.where(down, other_upper - reference.value, reference.value - other_lower)
        positive = unshared * (a**2 + b**2) + (1 - unshared) * critical**2 * gap
        negative = a**2 + b**2 + 2 * (unshared - 1) * a * b
        return np.asarray(np.sqrt(np.where(unshared <= 1, positive, negative)))

    critical = critical_values(level, df)
    reaching_zero = _crossing(lambda c: distance(c, value > 0) / np.abs(value), np.abs(value) / se)
    known = np.where(np.isnan(se + one.se + reference.se), np.nan, 1.0)
    return {
        "estimate": value,
        "se": se,
        "lower": known * (value - distance(critical, True)),
        "upper": known * (value + distance(critical, False)),
        "pvalue": known * two_sided_pvalues(reaching_zero, df),
    }


def _crossing(ratio: Callable[[Floats], Floats], guess: Floats) -> Floats:
    """The critical values at which rising functions pass 1, or 0 if they begin above it.

    They are nearly proportional to the critical value, so secants on logarithms take few steps.
    """
    low, high = (np.full(len(guess), end) for end in _LOG_CRITICAL)
    begins_below = ratio(np.exp(low)) < 1
    point, is_open = np.nan_to_num(np.log(guess)).clip(low, high), begins_below.copy()
    excess, slope = np.log(ratio(np.exp(point))), np.ones(len(guess))
    for step in count():
        low, high = np.where(excess < 0, [point, high], [low, point])
        is_open &= ~(np.abs(excess) < _TOLERANCE) & (high - low > _TOLERANCE)
        if not is_open.any():
            break
        secant, middle = point - excess / slope, (low + high) / 2
        is_usable = (low < secant) & (secant < high) & (step < _SECANT_STEPS or step % 2 > 0)
        last, last_excess = point, excess
        point = np.where(is_open, np.where(is_usable, secant, middle), point)
        excess = np.log(ratio(np.exp(point)))
        slope = (excess - last_excess) / (point - last)
    return np.where(begins_below, np.exp(point), 0)


def _flipped(limits: Limits) -> Limits:
    return 1 - limits[1], 1 - limits[0]


def _wald(scale: Scale, mean: Floats, se: Floats, critical: Floats) -> Limits:
    return _limit(scale, mean, -critical * se), _limit(scale, mean, critical * se)


def _limit(scale: Scale, mean: Floats, step: Floats) -> Floats:
    certain = (step == 0) | scale.is_probability & ((mean == 0) | (mean == 1))
    return np.where(certain, mean, scale.limit(mean, step))
