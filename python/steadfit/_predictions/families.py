"""Each model's mean and likelihood at given linear predictors."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._problem import Spec
from .._types import Floats

MODEL_NAMES = {
    "cox": "Cox",
    "binomial": "binomial",
    "poisson": "Poisson",
    "gaussian": "least-squares",
}


class Terms(NamedTuple):
    """For one observation of weight 1."""

    mean: Floats
    loglik: Floats
    score: Floats
    weight: Floats


def terms_at(spec: Spec, eta: Floats, y: Floats | None = None) -> Terms:
    outcome = np.zeros(len(eta)) if y is None else y
    return Terms(*_core.family_terms(spec.family, spec.link, eta, outcome))


def mean_at(spec: Spec, eta: Floats) -> Floats:
    """The inverse link. For Cox's model that is the hazard ratio."""
    if spec.link != "log":
        return terms_at(spec, eta).mean
    with np.errstate(over="ignore"):
        return np.exp(eta)


def mean_and_slope(spec: Spec, eta: Floats) -> tuple[Floats, Floats]:
    """The inverse link and its derivative."""
    if spec.family == "binomial":
        mean, _, _, weight = terms_at(spec, eta)
        return mean, np.sqrt(weight * mean * (1 - mean))
    mean = mean_at(spec, eta)
    return mean, mean if spec.link == "log" else np.ones(len(eta))
