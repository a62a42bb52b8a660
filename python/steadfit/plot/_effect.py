"""The curve of a spline or an interaction, with its band."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from steadfit._base import Floats, InputError
from steadfit._base.types import Relabelling
from steadfit._paper.of_effects import effect_keys, on_log_scale
from steadfit._summary.labels import Labeller

from ._canvas import (
    COLOURS,
    GREY,
    GUIDE,
    LARGEST_LOG_RATIO,
    LITERAL,
    axes,
    legend,
    log_ratio_range,
    ratio_axis,
)

_WIDEST = 100  # a limit this far beyond 1 and every estimate leaves the figure
_FEWEST_FOR_BAND = 5


def effect(result: pd.DataFrame, *, labels: Relabelling = None, ax: Axes | None = None) -> Axes:
    """The frame from [`effect`][steadfit.effect], as curves with bands or points with intervals.

    The horizontal axis is the exposure, or else a measurement in `at` that has more values than it.

    Args:
        result: That frame, or some of its rows. Ratios are drawn on a logarithmic axis.
        labels: As for [`paper_table`][steadfit.paper_table].
        ax: The axes to draw on.
    """
    keys, facts, labeller = effect_keys(result, "plot.effect"), result.attrs, Labeller(labels)
    frame, exposure = on_log_scale(result), facts["exposure"]
    measured = [key for key in keys[1:] if frame[key].dtype.kind in "iuf"]
    across = max([exposure, *measured], key=lambda key: max(frame[key].nunique(), 2))
    has_reference = across == exposure
    is_numeric = frame[across].dtype.kind in "iufM" and (facts["is_curve"] or not has_reference)
    is_band = is_numeric and frame[across].nunique() >= _FEWEST_FOR_BAND
    curves = list(_curves(frame, [k for k in keys if k != across], labeller))
    if len(curves) > len(COLOURS):
        raise InputError(
            f"The figure has room for {len(COLOURS)} curves, and this has {len(curves):,}. Pass "
            "some of the frame's rows, or fewer values in at=."
        )

    ax, entries = axes(ax), list[tuple[Artist, str]]()
    place = _vertical_axis(ax, frame, bool(facts["ratio"]))
    levels = list(dict.fromkeys([*[facts["reference"]] * has_reference, *frame[across]]))
    for k, (label, part) in enumerate(curves):
        x, values = list(part[across]), part[["estimate", "lower", "upper"]].to_numpy()
        if is_band:
            if has_reference:
                x, values = [facts["reference"], *x], np.vstack([np.zeros(3), values])
            order = np.argsort(x)
            estimate, lower, upper = place(values[order].T)
            ax.fill_between(np.sort(x), lower, upper, color=COLOURS[k], alpha=0.15, linewidth=0)
            (line,) = ax.plot(np.sort(x), estimate, color=COLOURS[k])
        else:
            shift = 0.4 * ((k + 0.5) / len(curves) - 0.5)
            positions, (estimate, lower, upper) = (
                [levels.index(v) + shift for v in x],
                place(values.T),
            )
            ax.vlines(positions, lower, upper, color=COLOURS[k])
            (line,) = ax.plot(positions, estimate, "s", color=COLOURS[k])
        entries.append((line, label))
    if not is_band:
        names = [labeller.value(across, level) for level in levels]
        ax.set_xticks(range(len(levels)), names, **LITERAL)
        ax.set_xlim(-0.5, len(levels) - 0.5)
    if has_reference:
        ax.plot(facts["reference"] if is_band else 0, place(0.0), "o", color=GREY, markersize=4)
    if len(curves) > 1:
        legend(ax, entries)
    elif curves[0][0]:
        ax.set_title(curves[0][0], loc="left", size="medium", **LITERAL)
    scale = (facts["ratio"] or "difference").capitalize()
    reference = labeller.value(exposure, facts["reference"])
    ax.set_xlabel(labeller.name(across), **LITERAL)
    ax.set_ylabel(f"{scale} vs {reference} ({100 * facts['level']:g}% CI)", **LITERAL)
    return ax


def _curves(
    frame: pd.DataFrame, keys: list[str], labeller: Labeller
) -> Iterator[tuple[str, pd.DataFrame]]:
    if not keys:
        yield "", frame
        return
    for values, part in frame.groupby(keys, sort=False, observed=True):
        yield labeller.setting(dict(zip(keys, values, strict=True))), part


def _vertical_axis(ax: Axes, frame: pd.DataFrame, is_ratio: bool) -> Any:
    """Sets it up, and returns the function from the coefficients' scale to it."""

    def as_ratio(values: Floats) -> Floats:
        return np.exp(np.clip(values, -2 * LARGEST_LOG_RATIO, 2 * LARGEST_LOG_RATIO))

    ax.axhline(float(is_ratio), **GUIDE)
    if not is_ratio:
        return np.positive
    low, high = log_ratio_range(frame["estimate"], frame[["lower", "upper"]], _WIDEST)
    margin = 0.04 * (high - low) or 1.0
    ratio_axis(ax, np.exp(low - margin), np.exp(high + margin), vertical=True)
    return as_ratio
