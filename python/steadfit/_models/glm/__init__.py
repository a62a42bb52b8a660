"""Generalized linear models, one module a family."""

from steadfit._base import InputError
from steadfit._data.options import choice

from .binomial import Binomial
from .gamma import Gamma
from .gaussian import Gaussian
from .model import Glm
from .negative_binomial import NegativeBinomial
from .poisson import Poisson

__all__ = ["LEAST_SQUARES", "LOGISTIC", "Binomial", "Gamma", "Gaussian", "Poisson", "glm_named"]

LOGISTIC, LEAST_SQUARES = Binomial(), Gaussian()
_FAMILIES: tuple[type[Glm], ...] = (Binomial, Poisson, NegativeBinomial, Gamma)


def glm_named(family: object, link: object) -> Glm:
    if isinstance(family, str) and family == Gaussian.family:
        raise InputError("family='gaussian' is least squares. Use ols() for it.")
    known = {kind.family: kind for kind in _FAMILIES}
    return known[choice(family, "family", known)](link)
