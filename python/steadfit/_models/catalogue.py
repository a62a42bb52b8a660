"""The name of each model in a saved file. Once released, a name keeps its meaning for good."""

from collections.abc import Callable

import numpy as np

from steadfit._base import InputError, listing
from steadfit._data.levels import Levels
from steadfit._data.varying import Varying

from .categories.multinomial import Multinomial
from .categories.ordinal import Ordinal
from .cox.model import Cox
from .fine_gray.model import FineGray
from .glm.binomial import Binomial
from .glm.gamma import Gamma
from .glm.gaussian import Gaussian
from .glm.negative_binomial import NegativeBinomial
from .glm.poisson import Poisson
from .kind import Kind
from .time_varying.model import TimeVaryingCox
from .within.absorbed import AbsorbedGaussian, AbsorbedPoisson
from .within.conditional import ConditionalLogistic
from .within.crossed import CrossedLogistic
from .within.exact_ties import ExactTies
from .within.multinomial import ConditionalMultinomial
from .within.ordinal import CompositeOrdinal
from .within.profiled import ProfiledBinomial, ProfiledGamma, ProfiledNegativeBinomial

_NOTHING_VARYING = Varying((), np.empty((0, 0)), np.empty((0, 0)))

# Each model's class, and how to make one without rows from its link and its method for ties.
MODELS: dict[str, tuple[type[Kind], Callable[[str, str | None], Kind]]] = {
    "gaussian": (Gaussian, lambda link, ties: Gaussian()),
    "binomial": (Binomial, lambda link, ties: Binomial(link)),
    "poisson": (Poisson, lambda link, ties: Poisson()),
    "negative_binomial": (NegativeBinomial, lambda link, ties: NegativeBinomial()),
    "gamma": (Gamma, lambda link, ties: Gamma()),
    "multinomial": (Multinomial, lambda link, ties: Multinomial()),
    "ordinal": (Ordinal, lambda link, ties: Ordinal()),
    "absorbed_gaussian": (AbsorbedGaussian, lambda link, ties: AbsorbedGaussian(1)),
    "absorbed_poisson": (AbsorbedPoisson, lambda link, ties: AbsorbedPoisson(1)),
    "profiled_gamma": (ProfiledGamma, lambda link, ties: ProfiledGamma(1)),
    "profiled_negative_binomial": (
        ProfiledNegativeBinomial,
        lambda link, ties: ProfiledNegativeBinomial(1),
    ),
    "profiled_binomial": (ProfiledBinomial, lambda link, ties: ProfiledBinomial(1, link)),
    "conditional_logistic": (ConditionalLogistic, lambda link, ties: ConditionalLogistic()),
    "crossed_logistic": (CrossedLogistic, lambda link, ties: CrossedLogistic()),
    "conditional_multinomial": (
        ConditionalMultinomial,
        lambda link, ties: ConditionalMultinomial(),
    ),
    "composite_ordinal": (CompositeOrdinal, lambda link, ties: CompositeOrdinal()),
    "cox": (Cox, lambda link, ties: Cox(ties)),
    "discrete_cox": (ExactTies, lambda link, ties: ExactTies()),
    "time_varying_cox": (TimeVaryingCox, lambda link, ties: TimeVaryingCox(ties, _NOTHING_VARYING)),
    "fine_gray": (FineGray, lambda link, ties: FineGray(ties)),
}
_NAMES = {model: name for name, (model, _) in MODELS.items()}


def name_of(kind: Kind) -> tuple[str, str | None]:
    """With its method for ties, if it has a choice of them."""
    ties = kind.ties if isinstance(kind, Cox) and not isinstance(kind, ExactTies) else None
    return _NAMES[type(kind)], ties


def kind_named(name: str, link: str, ties: str | None, levels: Levels) -> Kind:
    kind = MODELS[name][1](link, ties) if name in MODELS else None
    if kind is None or kind.link != link or (kind.by_level is None) != (not levels.values):
        raise InputError(f"there is no model {listing([name])} with that link and those levels")
    return kind if kind.by_level is None else kind.by_level.with_levels(levels, "the outcome")
