"""Residuals of every kind."""

import numpy as np
from scipy.special import entr, xlogy

from ._covariance import dfbeta, score_residuals
from ._errors import InputError
from ._estimate import Estimate
from ._inputs.options import choice
from ._predictions.families import MODEL_NAMES, terms_at
from ._survival.sums import CoxSums
from ._types import Floats
from ._wording import listing

_INFLUENCE = {"score": score_residuals, "dfbeta": dfbeta}
# The first of each is the default.
_GLM_KINDS = ("response", "pearson", "deviance", *_INFLUENCE)
_COX_KINDS = ("martingale", "deviance", "schoenfeld", "scaled_schoenfeld", *_INFLUENCE)


def residuals(estimate: Estimate, kind: str | None) -> Floats:
    family = estimate.problem.spec.family
    kinds = _COX_KINDS if family == "cox" else _GLM_KINDS
    if kind is None:
        kind = kinds[0]
    elif isinstance(kind, str) and kind in {*_GLM_KINDS, *_COX_KINDS} - {*kinds}:
        raise InputError(
            f"A {MODEL_NAMES[family]} fit has no {kind!r} residuals. "
            f"Choose from {listing(kinds, limit=10)}."
        )
    if choice(kind, "kind", kinds) in _INFLUENCE:
        return _INFLUENCE[kind](estimate)
    return _of_cox(estimate, kind) if family == "cox" else _of_glm(estimate, kind)


def _of_glm(estimate: Estimate, kind: str) -> Floats:
    spec, rows = estimate.problem.spec, estimate.problem.rows
    y = rows.response
    terms = terms_at(spec, estimate.eta, y)
    if kind == "response":
        return y - terms.mean
    if kind == "pearson":  # score / √weight is (y - μ) / √V, without the cancellation in 1 - μ
        with np.errstate(divide="ignore"):
            unit = np.divide(
                terms.score, np.sqrt(terms.weight), np.zeros(len(y)), where=terms.score != 0
            )
    else:
        best = 0 if rows.trials is None else -entr(y) - entr(1 - y)
        unit = np.sign(terms.score) * np.sqrt(np.maximum(2 * (best - terms.loglik), 0))
    for size in (rows.trials, rows.unit_weights):
        if size is not None:
            unit *= np.sqrt(size)
    return np.asarray(unit * estimate.problem.weight_scale**0.5)


def _of_cox(estimate: Estimate, kind: str) -> Floats:
    sums, event = CoxSums(estimate, "residuals()"), estimate.problem.rows.y
    if kind == "schoenfeld":
        return sums.schoenfeld
    if kind == "scaled_schoenfeld":
        return sums.scaled_schoenfeld()
    expected = np.maximum(sums.expected_events(), 0)
    martingale = event - expected
    if kind == "martingale":
        return martingale
    squares = -2 * (martingale + xlogy(event, expected))
    return np.asarray(np.sign(martingale) * np.sqrt(np.maximum(squares, 0)))
