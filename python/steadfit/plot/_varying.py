"""A hazard ratio that changes with time."""

import numpy as np
from matplotlib.axes import Axes

from steadfit._base import Floats, InputError, Ints, listing
from steadfit._base.types import Relabelling
from steadfit._data.follow_up import stop_times
from steadfit._data.formula.clocks import clocks_of
from steadfit._data.formula.expressions import Expression, plain_name
from steadfit._data.formula.layout import Block
from steadfit._data.formula.varying import split_columns, varying_effects
from steadfit._data.options import confidence_level
from steadfit._inference.lookup import known_name
from steadfit._models import Problem
from steadfit._result.fit import Fit
from steadfit._summary.labels import Labeller, curves, is_basis

from ._canvas import BLUE, GUIDE, LARGEST_LOG_RATIO, LITERAL, axes, ratio_axis, require

_MOST_POINTS = 40  # each has its own profile limits


def hazard_ratio(
    fit: Fit,
    effect: str | None = None,
    *,
    labels: Relabelling = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """A time-varying hazard ratio from the first event to the last, with pointwise limits.

    A variable that interacts with this one is held at its reference level or 0, as the axis says.
    It leaves out any times at which the ratio would need an omitted column.

    Args:
        fit: A Cox fit with a term such as `x:log(time)`.
        effect: The column whose ratio is wanted, as in `"x"` or `"arm[T.b]"`, if several vary.
        labels: What to print for a column, the time included, or for a `(column, level)` pair.
        level: The confidence level. The limits are those of
            [`Fit.contrast`][steadfit.Fit.contrast].
        ax: Where to draw. By default, in a new figure.
    """
    require(fit, Fit, "hazard_ratio", "a fit")
    problem, level, labeller = fit._estimate.problem, confidence_level(level), Labeller(labels)
    problem.require("plot.hazard_ratio")
    encoder = problem.encoder
    if encoder is None or not (effects := varying_effects(encoder.whole)):
        raise InputError(
            "No effect in this fit varies with time. Add a term, as in "
            "cox('Surv(time, event) ~ x + x:log(time)', data), or see plot.schoenfeld()."
        )
    columns = split_columns(encoder.whole.parsed, encoder.whole.layout)
    varying = {next(c.fixed.names()): _factors(c.fixed) for c in columns if c.timed.parts}
    name = _chosen(varying, effect)
    _require_ratio(problem, varying[name])

    events = np.flatnonzero(problem.rows.y)
    times, first = np.unique(stop_times(problem.rows)[events], return_index=True)
    weights = np.zeros((len(times), len(encoder.whole.names)))
    for column, values in effects[name].items():
        weights[:, encoder.whole.names.index(column)] = values[events[first]]
    if (omission := problem.omission) is not None:
        if not (known := omission.can_compare(weights, 0 * weights)).any():
            raise InputError(
                f"The effect of {name!r} is not estimable at any time: it would need the omitted "
                f"{listing(omission.names)}. Fit a simpler model."
            )
        times, weights = times[known], weights[known][:, omission.kept]
    changes = np.flatnonzero(np.diff(weights, axis=0).any(axis=1)) + 1
    is_stepped = len(changes) < min(_MOST_POINTS, len(times) - 1)
    shown = np.r_[0, changes, len(times) - 1] if is_stepped else _spread(times)
    logs = [_limits(fit, row, level) for row in weights[shown]]
    ratio, lower, upper = np.exp(np.clip(logs, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)).T

    ax = axes(ax)
    ax.axhline(1, **GUIDE)
    ax.plot(times[shown], ratio, color=BLUE, drawstyle="steps-post" if is_stepped else "default")
    band = times[shown], lower, upper
    ax.fill_between(*band, step="post" if is_stepped else None, color=BLUE, alpha=0.13, linewidth=0)
    ax.set_yscale("log")
    ratio_axis(ax, *ax.get_ylim(), vertical=True)
    label = labeller.coefficient(problem, name) if name in fit.names else labeller.name(name)
    label += labeller.held(problem, {f.label for f in varying[name]}, clocks_of(encoder.parsed))
    ax.set_ylabel(f"Hazard ratio: {label}", **LITERAL)
    ax.set_xlabel(labeller.name(encoder.parsed.outcome["time"].label), **LITERAL)
    return ax


def _factors(block: Block) -> set[Expression]:
    return {factor for factor, _ in block.parts}


def _chosen(varying: dict[str, set[Expression]], effect: object) -> str:
    """A factor's name, or its column's, serves if it has one coefficient."""
    options = list(varying)
    if effect is not None:
        singles = ((name, f) for name, own in varying.items() if len(own) == 1 for f in own)
        options = [name for name, f in singles if str(effect) in (f.label, plain_name(f))]
        options = options or [known_name(effect, varying, "varying effect")]
    if len(options) > 1:
        raise InputError(f"Several effects vary. Name one of {listing(options, limit=10)}.")
    return options[0]


def _require_ratio(problem: Problem, own: set[Expression]) -> None:
    """Refuse a column whose own coefficients are only a part of an effect."""
    encoder = problem.encoder
    assert encoder is not None
    encoder, clocks = encoder.whole, clocks_of(encoder.parsed)
    terms = {term.label: {*term.factors}.difference(clocks) for term in encoder.parsed.terms}
    alike = [{*encoder.within(term)} & own for term, factors in terms.items() if factors == own]
    core = own.difference(*alike)
    # In x + x:C(g):log(time), the effect of x in a level of g also takes the coefficient of x.
    is_part = any(core <= factors < own for factors in terms.values())
    is_curve = any(is_basis(problem, f) or f.label in curves(problem) for f in own)
    if is_part or is_curve:
        raise InputError(
            f"The ratio of {' and '.join(sorted(factor.label for factor in core))} takes other "
            "coefficients too, so it has no one curve. Use effect(), with the times and any "
            "groups in at=, and pass that to plot.forest()."
        )


def _spread(times: Floats) -> Ints:
    """Positions, half of them evenly spaced in time and half among the events."""
    even = times.searchsorted(np.linspace(times[0], times[-1], _MOST_POINTS // 2))
    return np.union1d(even, np.linspace(0, len(times) - 1, _MOST_POINTS // 2).astype(int))


def _limits(fit: Fit, weights: Floats, level: float) -> tuple[float, float, float]:
    if not weights.any():  # as for x:log(time) alone, at time 1
        return 0, 0, 0
    contrast = fit.contrast(weights, level)
    return contrast.estimate, contrast.lower, contrast.upper
