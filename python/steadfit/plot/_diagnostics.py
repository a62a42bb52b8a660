"""Residuals, for seeing where a model does not hold."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import CubicSpline

from steadfit._base import Floats, InputError
from steadfit._base.literals import PredictionKind, RowResidualKind, TimeTransform
from steadfit._data.options import choice
from steadfit._inference.significance import p_relation
from steadfit._paper.cells import pvalue_text
from steadfit._result.fit import Fit
from steadfit._summary.labels import Labeller

from ._canvas import BLUE, GREY, GUIDE, LITERAL, VERMILION, axes, legend, one_column, require
from ._covariate import Covariate, read_covariate

_NAMED_ROWS = 3


def residuals(
    fit: Fit,
    against: object = "fitted",
    *,
    kind: RowResidualKind | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Residuals against the fitted values or a covariate, with their smooth, or against leverage.

    Args:
        fit: Any fit.
        against: `"fitted"`, which for Cox is the linear predictor, or `"leverage"`. The latter
            names the most influential rows by their positions in the data. Or a covariate: the name
            of a column of the model, or an array with a value for each row of the data or each
            fitted row. Rows where it is missing are left out.
        kind: As for [`Fit.residuals`][steadfit.Fit.residuals], with one value a row. The default,
            `"pearson"` or for Cox `"martingale"`, averages 0 everywhere if the model holds.
        ax: Where to draw. By default, in a new figure.
    """
    require(fit, Fit, "residuals", "a fit")
    problem = fit._estimate.problem
    problem.require("plot.residuals")
    if not (kinds := problem.kind.row_residuals):
        raise InputError(
            f"A {problem.kind.wording.short} fit has a residual for each level, not one for each "
            "row. Plot a column of fit.residuals()."
        )
    kind = cast(RowResidualKind, kinds[0] if kind is None else choice(kind, "kind", kinds))
    is_own = isinstance(against, str) and against in ("fitted", "leverage")
    covariate = None if is_own else read_covariate(fit._estimate, against)
    y, ax = fit.residuals(kind), axes(ax)
    ax.axhline(0, **GUIDE)
    is_plain = problem.kind.is_quadratic and problem.rows.weights is None
    ax.set_ylabel("Residual" if is_plain else f"{kind.capitalize()} residual")
    if is_own and against == "fitted":
        has_mean = problem.kind.by_level is None and problem.kind.predictions[0] != "link"
        scale: PredictionKind = "response" if has_mean else "link"
        name = "Linear predictor" if scale == "link" else "Fitted value"
        covariate = Covariate(name, fit.predict(kind=scale))
    if covariate is not None:
        _draw_against(ax, covariate, y, problem.rows.frequencies)
        return ax

    x = fit.leverage
    _scatter(ax, x, y)
    legend(ax, [(ax.axvline(2 * x.mean(), linestyle=":", **GUIDE), "Twice the mean leverage")])
    influence = x * (y / np.maximum(1 - x, 1e-8)) ** 2  # in proportion to Cook's distance
    kept, placed = problem.kept, np.empty((0, 2))
    for row in np.argsort(-influence)[:_NAMED_ROWS]:
        point = np.array([x[row] / (np.ptp(x) or 1), y[row] / (np.ptp(y) or 1)])
        if not (np.abs(placed - point) < (0.12, 0.04)).all(axis=1).any():  # labels would collide
            shifted = {"xytext": (4, 3), "textcoords": "offset points"}
            ax.annotate(f"row {kept[row]}", (x[row], y[row]), size="small", **shifted)  # type: ignore[arg-type]
            placed = np.vstack([placed, point])
    ax.set(xlabel="Leverage", xlim=(0, 1.15 * max(x.max(), 2 * x.mean()) or 1))
    return ax


def _draw_against(ax: Axes, covariate: Covariate, y: Floats, frequencies: Floats | None) -> None:
    present = ~np.isnan(covariate.values)
    x, y = covariate.values[present], y[present]
    weights = np.ones(len(x)) if frequencies is None else frequencies[present]
    ax.set_xlabel(covariate.name, **LITERAL)
    if covariate.levels is None:
        _scatter(ax, x, y)
        ax.plot(*smooth(x, y, weights)[:2], color=VERMILION)
        if covariate.is_date:
            ax.xaxis_date()
            ax.tick_params("x", labelrotation=30)
        return
    codes, places = x.astype(np.int64), np.arange(len(covariate.levels))
    _scatter(ax, x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x)), y)
    means = np.bincount(codes, weights * y) / np.bincount(codes, weights)
    ax.plot(places, means, "D", color=VERMILION)
    is_crowded = len(places) * max(map(len, covariate.levels)) > 40
    ax.set_xticks(places, covariate.levels, rotation=90 * is_crowded, **LITERAL)


def schoenfeld(
    fit: Fit, coefficient: str, *, transform: TimeTransform = "km", ax: Axes | None = None
) -> Axes:
    """Scaled Schoenfeld residuals, whose smooth is flat if the hazards are proportional.

    Args:
        fit: A Cox fit.
        coefficient: Its name, or that of a term with one coefficient.
        transform: The scale of time, as for [`Fit.check_ph`][steadfit.Fit.check_ph].
        ax: Where to draw. By default, in a new figure.
    """
    require(fit, Fit, "schoenfeld", "a fit")
    problem = fit._estimate.problem
    check, column = fit.check_ph(transform), one_column(problem, coefficient)
    x, y = check.transformed_time, check.residuals.iloc[:, column].to_numpy()
    ax = axes(ax, 6.0, 4.4)
    _scatter(ax, x, y)
    grid, curve, se = smooth(x, y, check.weights)
    (line,) = ax.plot(grid, curve, color=VERMILION)
    if not check.robust:  # the band takes the events as independent and equally informative
        ax.fill_between(grid, curve - 2 * se, curve + 2 * se, color=VERMILION, alpha=0.15, lw=0)
    constant = ax.axhline(fit.coef[column], color=GREY, linestyle="--", linewidth=1)

    times = check.residuals.index.to_numpy()
    even = np.interp(np.linspace(x[0], x[-1], 7)[1:-1], x, times)
    ticks = np.unique([float(f"{time:.2g}") for time in even])
    ticks = ticks[(ticks >= times[0]) & (ticks <= times[-1])]
    ticks = ticks if len(ticks) > 2 else np.unique(even)
    ax.set_xticks(np.interp(ticks, times, x), [f"{tick:g}" for tick in ticks])
    scale = {"km": " (Kaplan-Meier scale)", "rank": " (rank scale)", "log": " (log scale)"}
    ax.set_xlabel(f"Time{scale.get(transform, '')}")
    label = Labeller().coefficient(problem, fit.names[column])
    ax.set_ylabel(f"Log {problem.kind.wording.ratio} for {label}", **LITERAL)
    term = next(term for term, columns in problem.terms.items() if column in columns)
    pvalue = pvalue_text(check.table["pvalue"].iloc[list(problem.terms).index(term)])
    test = f"test for a trend in {Labeller().term(problem, term)}: {p_relation(pvalue)}"
    entries = [(line, "Smooth" + " ± 2 se" * (not check.robust)), (constant, f"Estimate ({test})")]
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def smooth(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """A natural spline on 4 degrees of freedom: a grid, its values there, and their errors."""
    weights = np.ones(len(x)) if weights is None else weights
    quantiles = np.quantile(x, np.linspace(0, 1, 4))
    knots = quantiles[np.append(True, np.diff(quantiles) > 1e-9 * np.abs(x).max())]
    if len(knots) < 2:
        return np.empty(0), np.empty(0), np.empty(0)
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    B, grid = basis(x), np.linspace(knots[0], knots[-1], 100)
    inverse = np.linalg.pinv((B.T * weights) @ B, 1e-10)
    coef = inverse @ (B.T @ (weights * y))
    variance = weights @ (y - B @ coef) ** 2 / max(weights.sum() - len(knots), 1)
    G = basis(grid)
    return grid, G @ coef, np.sqrt(variance * np.maximum(((G @ inverse) * G).sum(axis=1), 0))


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    is_crowded = len(x) > 2000
    size, alpha = (1.5, 0.3) if is_crowded else (4, 0.6)
    ax.plot(x, y, "o", color=BLUE, ms=size, mew=0, alpha=alpha, rasterized=is_crowded)
