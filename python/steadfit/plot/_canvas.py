"""What the figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steadfit._base import InputError, listing
from steadfit._inference.lookup import columns_of
from steadfit._models import Problem

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#666666"
COLOURS = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MOST_LINES = 200
LARGEST_LOG_RATIO = 230.0  # that an axis can show

# For every text that may hold a user's words, in which $ and \ are not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}


def axes(ax: Axes | None, width: float = 6.0, height: float = 4.0) -> Axes:
    """The caller's axes, or those of a new figure of this size in inches."""
    if ax is None:
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def require(value: object, kind: type, figure: str, source: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"plot.{figure}() takes {source}, not {type(value).__name__}.")


def one_column(problem: Problem, coefficient: str) -> int:
    first, *others = columns = columns_of(problem, [coefficient])
    if others:
        names = listing([problem.names[j] for j in columns], limit=10)
        raise InputError(f"{coefficient!r} has several coefficients. Name one of {names}.")
    return first


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    # Labels are set afterwards, because matplotlib hides those that begin with an underscore.
    handles = [handle for handle, _ in entries]
    box = ax.legend(handles, ["-"] * len(entries), frameon=False, **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def log_ratio_range(estimates: ArrayLike, limits: ArrayLike, widest: float) -> tuple[float, float]:
    """It leaves out a limit that lies beyond every estimate, and beyond 1/widest to widest."""
    shown, bound = np.append(estimates, 0), np.log(widest)
    ends = np.append(shown, limits)
    low = max(np.nanmin(ends), min(shown.min() - 1, -bound), -LARGEST_LOG_RATIO)
    high = min(np.nanmax(ends), max(shown.max() + 1, bound), LARGEST_LOG_RATIO)
    return low, high


def ratio_axis(ax: Axes, low: float, high: float, *, vertical: bool = False) -> None:
    """A logarithmic axis, with plain numbers for ticks."""
    name, axis = ("y", ax.yaxis) if vertical else ("x", ax.xaxis)
    ax.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
    decades = np.log10(high) - np.log10(low)
    if decades < 0.5:
        axis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))
    elif decades < 0.9:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=8))
    else:
        steps = (1.0, 2.0, 5.0) if decades < 2.2 else (1.0,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=8))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def width_in_points(artists: Sequence[Artist]) -> float:
    widths = (a.get_window_extent().width * 72 / a.figure.dpi for a in artists if a.figure)
    return max(widths, default=0.0)
