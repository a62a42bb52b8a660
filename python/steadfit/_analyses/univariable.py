"""Each term alone, beside the adjusted model."""

import pandas as pd

from steadfit._data.options import confidence_level, flag
from steadfit._inference.refits import fit_terms
from steadfit._models import Problem
from steadfit._result.fit import Fit
from steadfit._summary.ratios import as_ratios

from .effects import effect_frame, effects, require_refittable, with_same_covariance


def univariable(fit: Fit, *, exponentiate: bool = False, level: float = 0.95) -> pd.DataFrame:
    """Each term's unadjusted effect beside its adjusted one.

    Every model uses the fit's rows, options, strata, offset and kind of covariance. A term keeps
    the terms that give it its meaning: `a:b` is fitted with `a` and `b`, and `x` with `I(x**2)`.

    Args:
        fit: The adjusted model.
        exponentiate: Give estimates and limits as ratios, which a spline or polynomial lacks.
        level: The confidence level.

    Returns:
        A frame with a row for each coefficient but the intercept. `frame["univariable"]` and
        `frame["adjusted"]` each have the columns of [`Fit.table`][steadfit.Fit.table], and
        `separated`: whether the estimate is finite only through the penalty.
    """
    require_refittable(fit, "univariable")
    level, terms = confidence_level(level), fit._estimate.problem.terms
    slopes = [j for own in terms.values() for j in own]
    names = [fit.names[j] for j in slopes]
    alone = []
    for term, own in terms.items():
        small = fit_alone(fit, term)
        alone += effects(small, level, [small.names.index(fit.names[j]) for j in own])
    parts = {"univariable": alone, "adjusted": effects(fit, level, slopes)}
    frame = pd.concat({k: effect_frame(rows, False) for k, rows in parts.items()}, axis=1)
    if flag(exponentiate, "exponentiate"):
        logs = [(part, column) for part in parts for column in ("estimate", "lower", "upper")]
        frame.loc[:, logs] = as_ratios(fit._estimate.problem, slopes, frame[logs].to_numpy())
    frame.index = pd.Index(names, name="term")
    frame.attrs = fit.table(level=level, terms=names).attrs
    return frame


def fit_alone(fit: Fit, term: str) -> Fit:
    """The unadjusted fit of this term."""
    problem, X = fit._estimate.problem, fit._estimate.columns
    return with_same_covariance(fit, fit_terms(problem, X, _companions(problem, term)))


def _companions(problem: Problem, label: str) -> list[str]:
    """The term and those that it cannot be read without, in the model's order."""
    if problem.encoder is None:
        return [label]
    terms = problem.encoder.terms
    own, margins = terms[label], {frozenset[str](), *(term.factors for term in terms.values())}
    # In x:a + x:b, the first stands in for the missing x, and the second is coded against it.
    return [
        other
        for other, term in terms.items()
        if term.variables <= own.variables or term.factors & own.factors not in margins
    ]
