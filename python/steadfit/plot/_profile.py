"""The likelihood of one coefficient, with and without the penalty."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from steadfit._analyses.effects import Effect
from steadfit._base import InputError
from steadfit._inference.profile_curves import own_profile, unpenalized_profile
from steadfit._inference.significance import critical_values
from steadfit._paper.cells import estimate_text
from steadfit._paper.lines import Cell
from steadfit._result.fit import Fit
from steadfit._summary.labels import Labeller

from ._canvas import (
    BLUE,
    GREY,
    GUIDE,
    LITERAL,
    VERMILION,
    axes,
    legend,
    one_column,
    ratio_axis,
    require,
)

_POINTS = 25  # on each side of the estimate


def profile(fit: Fit, coefficient: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A coefficient's profile likelihood beside its penalized one, with the confidence limits.

    Each curve is measured from its own supremum. Where the data are separated, the unpenalized
    curve keeps rising towards 0 and has no maximum. The dotted line is the cutoff of the fit's
    default limits. A limit widened because the estimate opposes the data is off the curve.

    Args:
        fit: A Cox model or GLM whose default limits are profile limits.
        coefficient: Its name, or that of a term with one coefficient.
        level: The confidence level.
        ax: Where to draw. By default, in a new figure.
    """
    require(fit, Fit, "profile", "a fit")
    estimate, spec = fit._estimate, fit._estimate.problem.spec
    estimate.problem.require("profile")
    if spec.kind.wording.penalty is None:
        raise InputError(f"A {spec.name} has no penalty to compare. Use plot.forest() for it.")
    if not fit._covariance.uses_likelihood:
        raise InputError(
            f"This fit's limits come from its {fit._covariance.kind} sandwich, not its likelihood. "
            "To see the likelihood anyway, pass fit.with_cov('model')."
        )
    column = one_column(estimate.problem, coefficient)
    name = fit.names[column]
    found = fit.contrast({name: 1}, level)
    centre, lower, upper = found.estimate, found.lower, found.upper
    steps = np.linspace(0, 1.5, _POINTS)
    grid = np.concatenate(
        [centre + (lower - centre) * steps[:0:-1], centre + (upper - centre) * steps]
    )
    is_slope = any(column in own for own in estimate.problem.terms.values())
    ratio = spec.kind.wording.ratio if is_slope and np.abs(grid).max() < 200 else None
    place = np.exp if ratio else np.positive

    ax = axes(ax, 6.0, 4.4)
    cutoff = -found.scale * critical_values(level, np.array([found.df])).item() ** 2 / 2
    entries: list[tuple[Artist, str]] = []
    if spec.firth:
        (line,) = ax.plot(place(grid), own_profile(estimate, column, grid), color=BLUE)
        entries.append((line, "Penalized likelihood"))
    style = {"color": VERMILION, "linestyle": "--"} if spec.firth else {"color": BLUE}
    if (heights := unpenalized_profile(estimate, column, grid)) is not None:
        (line,) = ax.plot(place(grid), heights, **style)  # type: ignore[arg-type]
        entries.append((line, "Likelihood" + " (no maximum)" * (name in fit.separation)))
    ax.axhline(cutoff, linestyle=":", **GUIDE)
    ax.vlines(place([lower, upper]), 2 * cutoff, cutoff, linestyle=":", **GUIDE)
    (points,) = ax.plot(place([lower, centre, upper]), [cutoff, 0, cutoff], "o", color=BLUE)
    text = estimate_text(Cell(Effect(centre, found.se, lower, upper)), bool(ratio))
    entries.append((points, f"Estimate and {100 * level:g}% limits: {text}"))

    if ratio:
        ratio_axis(ax, *np.exp(grid[[0, -1]]))
    else:
        ax.set_xlim(*grid[[0, -1]])
    ax.axvline(place(0.0), color=GREY, linewidth=0.5, zorder=0)
    ax.set(ylim=(2 * cutoff, -0.1 * cutoff), ylabel="Profile log-likelihood, from its supremum")
    label = Labeller().coefficient(estimate.problem, name)
    ax.set_xlabel(f"{(ratio or 'coefficient').capitalize()} for {label}", **LITERAL)
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
