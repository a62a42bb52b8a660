"""Estimates and intervals, each beside its line of the paper's table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from steadfit._analyses.pooling import Pooled
from steadfit._base import InputError
from steadfit._base.types import Relabelling
from steadfit._paper.cells import cell_pvalue_text, estimate_text
from steadfit._paper.lines import REFERENCE, Listing
from steadfit._paper.listings import listing_of
from steadfit._result.fit import Fit, Terms

from ._canvas import (
    BLUE,
    GREY,
    GUIDE,
    LITERAL,
    MOST_LINES,
    axes,
    log_ratio_range,
    ratio_axis,
    width_in_points,
)

_GAP, _INDENT = 12, 10  # points
_SMALLEST_MARKER, _LARGEST_MARKER = 2.5, 11.0  # points
_WIDEST = 1000  # a limit this far beyond 1 and every estimate becomes an arrow


def forest(
    result: Fit | Pooled | pd.DataFrame,
    *,
    terms: Terms = None,
    labels: Relabelling = None,
    level: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot, with reference levels, counts, intervals and p-values written beside it.

    An open marker is an estimate that is finite only through the penalty, and an arrow is an
    interval that leaves the axis. The arguments are those of [`paper_table`][steadfit.paper_table].

    For subgroups it adds the counts in each arm and the overall estimate, and a marker's area grows
    with the estimate's precision.
    """
    listing = listing_of(result, labels, level, terms)
    listing = replace(listing, lines=[*listing.lines, *listing.overall])
    lines, is_ours = listing.lines, ax is None
    if (count := sum(line.cells[0].effect is not None for line in lines)) > MOST_LINES:
        raise InputError(
            f"A forest plot has room for {MOST_LINES} estimates, and this has {count:,}. "
            "Choose some with terms=, or use paper_table()."
        )
    height = 0.26 * len(lines) + 1.0 + 0.2 * (len(listing.marks) + bool(listing.arm_headings))
    ax = axes(ax, height=height)
    ax.set(ylim=(len(lines) - 0.4, -0.6), yticks=[])
    ax.spines["left"].set_visible(False)
    _draw_intervals(ax, listing)
    ax.set_xlabel((listing.ratio or "coefficient").capitalize())
    if listing.subject:
        ax.set_xlabel(f"{ax.get_xlabel()}\n{listing.subject}", **LITERAL)

    names = _column(ax, 0, "", [line.label for line in lines])
    left = width_in_points(names) + _INDENT + _GAP
    for text, line in zip(names[1:], lines, strict=True):
        text.set_x(-left + _INDENT * line.indented)
        text.set_fontweight("bold" if line.is_overall else "normal")
    counts = [
        (f"{arm}\n{listing.count_heading}", [line.arms[k] if line.arms else "" for line in lines])
        for k, arm in enumerate(listing.arm_headings)
    ] or [(listing.count_heading, [line.counts for line in lines])] * bool(listing.count_heading)
    cells, right = [line.cells[0] for line in lines], 0.0
    for heading, texts in (
        *counts,
        (listing.scale, [estimate_text(cell, bool(listing.ratio)) for cell in cells]),
        (listing.pvalue_heading, list(map(cell_pvalue_text, cells))),
    ):
        right += _GAP + width_in_points(_column(ax, 1, heading, texts, right + _GAP))
    if note := "\n".join(listing.marks):
        below = {"xycoords": (ax.transAxes, ax.xaxis.label), "textcoords": "offset points"}
        ax.annotate(note, (0, 0), (-left, -4), va="top", size="small", color=GREY, **below)  # type: ignore[arg-type]
    if is_ours:
        ax.figure.set(
            size_inches=(3.2 + (left + right) / 72, height + 0.15 * bool(listing.subject))
        )
    return ax


def _draw_intervals(ax: Axes, listing: Listing) -> None:
    found = {y: e for y, line in enumerate(listing.lines) if (e := line.cells[0].effect)}
    estimates = [0.0, *(effect.estimate for effect in found.values())]
    ends = [*estimates, *(end for e in found.values() for end in (e.lower, e.upper))]
    low, high = np.nanmin(ends), np.nanmax(ends)
    if listing.ratio:
        low, high = log_ratio_range(estimates, ends, _WIDEST)
    is_point = high - low <= (1e-9 if listing.ratio else 0)
    margin = 1.0 if is_point else 0.04 * (high - low)
    place = np.exp if listing.ratio else np.positive
    if listing.ratio:
        ratio_axis(ax, np.exp(low - margin), np.exp(high + margin))
    else:
        ax.set_xlim(low - margin, high + margin)
    ax.axvline(place(0.0), **GUIDE)
    parts = (e.se for y, e in found.items() if not listing.lines[y].is_overall and e.se > 0)
    least_error = min(parts, default=np.nan) if listing.overall else np.nan
    if len(listing.overall) == 1 and (whole := listing.overall[0].cells[0].effect):
        ax.axvline(place(np.clip(whole.estimate, low, high)), linestyle=":", **GUIDE)
    for y, effect in found.items():
        ax.plot(place(np.clip([effect.lower, effect.upper], low, high)), [y, y], color=BLUE)
        if effect.lower < low:
            ax.plot(place(low), y, "<", color=BLUE, markersize=5)
        if effect.upper > high:
            ax.plot(place(high), y, ">", color=BLUE, markersize=5)
        if low <= effect.estimate <= high:
            face = "white" if effect.separated else BLUE
            marker, size = "s", 6.0
            if listing.lines[y].is_overall:
                marker, size = "D", 8.0
            elif least_error > 0:
                size = np.fmax(_SMALLEST_MARKER, _LARGEST_MARKER * least_error / effect.se)
            style: dict[str, Any] = {"markerfacecolor": face, "markersize": size}
            ax.plot(place(effect.estimate), y, marker, color=BLUE, **style)
    for y, line in enumerate(listing.lines):
        if line.cells[0].remark == REFERENCE:
            ax.plot(place(0.0), y, "o", color=GREY, markersize=4)


def _column(
    ax: Axes, side: int, heading: str, texts: Sequence[str], shift: float = 0.0
) -> list[Annotation]:
    """A heading and its texts, `shift` points from the left (0) or right (1) of the axes."""
    return [
        ax.annotate(
            text,
            (side, y),
            (shift, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            annotation_clip=False,
            va="baseline" if y < 0 else "center_baseline",
            weight="bold" if y < 0 else "normal",
            **LITERAL,
        )
        for y, text in enumerate([heading, *texts], start=-1)
    ]
