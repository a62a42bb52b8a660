"""Fits of an outcome in levels, from a formula and a data frame."""

from numpy.typing import ArrayLike

from steadfit._base.literals import Dependent, Missing
from steadfit._inference.covariance import Cov
from steadfit._models import Spec
from steadfit._models.categories.multinomial import Multinomial
from steadfit._models.categories.ordinal import Ordinal
from steadfit._result.fit import Fit

from .formulas import PerRow
from .path import Options, fit_formula


def multinomial(
    formula: str,
    data: object,
    *,
    firth: bool = True,
    missing: Missing = "drop",
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: PerRow = None,
    frequencies: PerRow = None,
    offset: PerRow = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Multinomial logistic regression, with Firth's penalty by default.

    The outcome is text, numbers or a categorical. Its first level is the reference; to choose
    another, write `"C(y, levels=['b', 'a', 'c']) ~ x"`. The coefficients go level by level, with
    names such as `"c: x"`, and an offset is added to the log odds of each level against the first.
    With `strata(g)` the likelihood is conditional on each group's counts by level. The arguments
    are those of [`cox`][steadfit.cox].
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(Multinomial(), firth, True, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, init, dependent)
    )


def ordinal(
    formula: str,
    data: object,
    *,
    firth: bool = True,
    missing: Missing = "drop",
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: PerRow = None,
    frequencies: PerRow = None,
    offset: PerRow = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Proportional-odds regression, by default with a Jeffreys penalty on the slopes.

    The model is logit P(y ≤ k) = cut_k − xᵀb, so a positive slope favours the higher levels. The
    slopes come first, and then the cuts, with names such as `"mild|severe"`. The outcome is
    numbers, an ordered categorical, or `C(y, levels=[...])` from lowest to highest. With
    `strata(g)` each group has its own cuts, which are not estimated, and the errors are clustered
    on the groups. The arguments are those of [`cox`][steadfit.cox].
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(Ordinal(), firth, True, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, init, dependent)
    )
