"""Sandwiches for serial dependence.

The default is a jackknife over blocks of time (Künsch 1989; Bester et al. 2011). In a panel of many
series each is one block (Arellano 1987). The others weight the lags by a kernel (Newey and West
1987, 1994; Andrews 1991).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadfit._base import Floats, InputError, Ints, counted
from steadfit._base.literals import Kernel
from steadfit._base.sizes import MAX_ROWS
from steadfit._data.options import choice, whole_number
from steadfit._inference.estimate import Estimate

from .blind import basis_of
from .clusters import clustered
from .freedom import plain_df
from .periods import periods, periods_in_units
from .sandwich import sandwich
from .wald import Covariance

_LONGEST_GRID = 100_000_000
# Blocks are nearly independent once each is worth so many independent periods. Both are from
# simulation: with 2 periods, a 5% test of a series with an autocorrelation of 0.97 rejects 9%.
_INDEPENDENT_PERIODS_IN_BLOCK, _FEWEST_LONG_BLOCKS = 3, 3
# A cut loses the dependence across it, so units are cut no further than for about so many blocks.
_AMPLE_BLOCKS_IN_PANEL = 20


def _parzen(x: Floats) -> Floats:
    return np.where(x < 0.5, 1 - 6 * x**2 * (1 - x), 2 * (1 - x) ** 3)


def _quadratic_spectral(x: Floats) -> Floats:
    z: Floats = np.maximum(1.2 * np.pi * x, 1e-100)
    return np.where(z < 0.01, 1 - z**2 / 10 + z**4 / 280, 3 * (np.sin(z) / z - np.cos(z)) / z**2)


class _Kernel(NamedTuple):
    label: str
    weight: Callable[[Floats], Floats]
    reach: int  # in bandwidths: beyond it the weights are 0, or below 1e-8
    # Newey and West's (1994) constants for the bandwidth.
    order: int
    pilot_rate: float
    scale: float


_KERNELS = {
    "bartlett": _Kernel("Bartlett", lambda x: 1 - x, 1, 1, 2 / 9, 1.1447),
    "parzen": _Kernel("Parzen", _parzen, 1, 2, 4 / 25, 2.6614),
    "quadratic-spectral": _Kernel(
        "quadratic-spectral", _quadratic_spectral, 5000, 2, 2 / 25, 1.3221
    ),
}


@dataclass(frozen=True, eq=False)
class HAC:
    """A covariance for serial dependence and unequal variance. Pass it as `cov=`.

    By default it is a jackknife over blocks of time, as many as the root of the number of periods,
    or fewer if the series has a long memory. Giving `lags` or `kernel` asks for Newey and West's
    estimate instead, with Wald's limits, and without prewhitening or a small-sample factor. With
    `cluster=`, each cluster is a series, independent of the others. By default clusters are cut
    into blocks only if they are few and long. Otherwise the result is their CR2.

    Attributes:
        lags: The bandwidth less 1, so the last lag that Bartlett's or Parzen's kernel uses. With
            only `kernel`, it is chosen from the data by Newey and West's (1994) rule.
        kernel: `"bartlett"` (the default with `lags`), `"parzen"` or `"quadratic-spectral"`.
        time: Each row's number or date, as an array or a column name. A lag is the shortest gap
            between times, and longer gaps are respected. Rows of one time are summed (Driscoll
            and Kraay 1998). By default a row's time is its position in the data.
    """

    __module__ = "steadfit"

    lags: int | None = None
    kernel: Kernel | None = None
    time: str | ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.kernel is not None:
            choice(self.kernel, "kernel", _KERNELS)
        if self.lags is not None:
            object.__setattr__(self, "lags", whole_number(self.lags, "lags", 0, MAX_ROWS))


def serial(estimate: Estimate, options: HAC, units: tuple[Ints, ...]) -> Covariance:
    """The units' series are laid end to end, with gaps that no lag or block can bridge."""
    if len(units) > 1:
        raise InputError("HAC takes one way of clustering: the unit that each series belongs to.")
    if units:
        time, ranks, steps = periods_in_units(estimate.problem, options.time, units[0])
    else:
        time, ranks, steps = periods(estimate.problem, options.time)
    if options.lags is None and options.kernel is None:
        result = _by_blocks(estimate, ranks, steps)
    else:
        result = _by_kernel(estimate, options, ranks, steps, float(time.max()))
    label = result.label + "".join(f", within {int(codes.max()) + 1:,} units" for codes in units)
    return replace(result, kind="HAC", label=label, clusters=units, hac=replace(options, time=time))


def _by_blocks(estimate: Estimate, ranks: Ints, steps: Floats) -> Covariance:
    count, unit = len(steps) + 1, np.append(0, np.cumsum(np.isinf(steps)))
    long_enough = int(_independent_periods(estimate, ranks) / _INDEPENDENT_PERIODS_IN_BLOCK)
    usual = min(math.isqrt(count), _AMPLE_BLOCKS_IN_PANEL if unit.any() else count)
    wanted = max(2, min(usual, max(_FEWEST_LONG_BLOCKS, long_enough)))
    lengths = np.bincount(unit)
    blocks = np.maximum(1, lengths * wanted // count)  # in each unit
    if blocks.max() == 1:  # no dependence is cut, so the jackknife's caution is not needed
        result = clustered(estimate, "CR2", (unit[ranks],), "block")
        return replace(result, label="HAC sandwich, CR2 over all lags")

    place = np.arange(count) - (np.cumsum(lengths) - lengths)[unit]
    block = (np.cumsum(blocks) - blocks)[unit] + place * blocks[unit] // lengths[unit]
    label = f"HAC sandwich, a jackknife over {blocks.sum():,} blocks of time"
    if wanted < usual:
        label += ", few because the series has a long memory (steadfit's own rule)"
    if count < estimate.rows.observations:
        label += f", rows summed in {count:,} periods"
    return replace(clustered(estimate, "CR3", (block[ranks],), "block"), label=label)


def _independent_periods(estimate: Estimate, ranks: Ints) -> float:
    """What the series is worth to its most persistent slope, were that autoregressive."""
    scores = estimate.sandwich().cluster_meat(ranks, 0.0, estimate.root[:0], 1).scores
    influence = scores[:, : len(estimate.coef)] @ estimate.root.T
    if estimate.problem.spec.intercept and influence.shape[1] > 1:
        influence = influence[:, 1:]
    influence = influence[:, influence.any(axis=0)]
    influence /= np.abs(influence).max(axis=0)
    lagged = (influence[1:] * influence[:-1]).sum(axis=0) / np.square(influence).sum(axis=0)
    correlation = float(lagged.max(initial=0))
    return len(influence) * (1 - correlation) / (1 + correlation)


def _by_kernel(
    estimate: Estimate, options: HAC, ranks: Ints, steps: Floats, span: float
) -> Covariance:
    """`span` is the longest lag that any series has."""
    core, size = estimate.sandwich(), len(estimate.coef)
    kernel = _KERNELS[options.kernel or "bartlett"]
    by_period = core.cluster_meat(ranks, 0.0, estimate.root[:0], 1)
    scores = by_period.scores[:, :size]
    lags = options.lags
    if lags is None:
        lags = min(_automatic_lags(estimate, scores, steps, kernel), int(span))
    elif lags > span:
        raise InputError(
            f"HAC has lags={lags:,}, but the series spans only {span + 1:,.0f} periods. "
            "Use far fewer lags, or leave them out."
        )
    kernel = kernel._replace(reach=min(kernel.reach, int(span // (lags + 1)) + 1))
    meat = scores.T @ _smoothed(scores, steps, kernel, lags + 1)

    label = f"HAC sandwich, {kernel.label} kernel, {counted(lags, 'lag')}"
    label += " (chosen from the data)" if options.lags is None else ""
    df = plain_df(estimate)
    if len(scores) < estimate.problem.rows.observations:
        label, df = f"{label}, rows summed in {len(scores):,} periods", min(df, len(steps))
    meat = (meat + meat.T) / 2 + core.pseudo_meat()
    return sandwich(estimate, "HAC", label, meat, df, basis_of(by_period.meat.blind), "period")


def _positions(steps: Floats, reach: int) -> Ints:
    """Places on a grid, where a gap longer than any lag in use is cut short."""
    positions = np.concatenate([[0], np.cumsum(np.minimum(steps, reach))])
    if positions[-1] > max(_LONGEST_GRID, len(positions)):
        raise InputError(
            f"With its gaps, HAC's series is over {_LONGEST_GRID:,} periods long. Use coarser "
            "times, fewer lags, or kernel='bartlett'."
        )
    return positions.astype(np.int64)


def _smoothed(scores: Floats, steps: Floats, kernel: _Kernel, bandwidth: int) -> Floats:
    """The kernel's weighted sum of the scores around each period, by Fourier transform."""
    from scipy import fft

    positions = _positions(steps, kernel.reach * bandwidth)
    reach = min(kernel.reach * bandwidth, int(positions[-1]) + 1)
    size = fft.next_fast_len(int(positions[-1]) + reach, real=True)
    weights = kernel.weight(np.arange(reach) / bandwidth)
    response = 2 * fft.rfft(weights, size).real - weights[0]  # of the kernel and its mirror image
    grid, smoothed = np.zeros(size), np.empty(scores.shape, order="F")
    for j, column in enumerate(scores.T):
        grid[positions] = column
        smoothed[:, j] = fft.irfft(fft.rfft(grid) * response, size)[positions]
    return smoothed


def _automatic_lags(estimate: Estimate, whitened: Floats, steps: Floats, kernel: _Kernel) -> int:
    """Newey and West's rule. It pools the columns' autocorrelations, so units do not matter."""
    scores = estimate.factor.T @ whitened.T
    if estimate.problem.spec.intercept and len(scores) > 1:
        scores = scores[1:]
    count = len(whitened)
    lags = np.arange(1, min(count, int(4 * (count / 100) ** kernel.pilot_rate) + 1))
    positions = _positions(steps, len(lags) + 1)
    grid, level, slope = np.zeros(positions[-1] + 1), 0.0, 0.0
    for column in scores[scores.any(axis=1)]:
        grid[positions] = column / np.linalg.norm(column)
        correlations = np.array([grid[lag:] @ grid[:-lag] for lag in lags])
        level += (1 + 2 * correlations.sum()) ** 2
        slope += (2 * lags**kernel.order @ correlations) ** 2
    bandwidth = kernel.scale * (count * slope / max(level, 1e-12)) ** (1 / (2 * kernel.order + 1))
    # Scores sum to 0, so a kernel that spans the series would give errors near 0.
    return int(min(bandwidth, count / 3))
