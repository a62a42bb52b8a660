"""Fits from arrays, with no formula or data frame in the way.

`X` has a row for each observation, and no column of ones. It may have any real type and layout.
Missing values are refused. `strata` has a label for each row, and gives each group an intercept of
its own, as `strata()` does in a formula. Arguments not described here are those of
[`steadfit.cox`][steadfit.cox], as arrays.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ._base.literals import ApproximateTies, Dependent, Family, Link, Ties
from ._fitting.path import Options, fit_arrays
from ._inference.covariance import Cov
from ._models import Spec
from ._models.categories.multinomial import Multinomial
from ._models.categories.ordinal import Ordinal
from ._models.fine_gray.model import FineGray
from ._models.glm import LEAST_SQUARES, LOGISTIC, glm_named
from ._models.within.exact_ties import cox_with_ties
from ._result.fit import Fit

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

__all__ = ["cox", "fine_gray", "glm", "logistic", "multinomial", "ols", "ordinal"]


def cox(
    X: ArrayLike | sparray | spmatrix,
    time: ArrayLike,
    event: ArrayLike,
    *,
    start: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ties: Ties = "efron",
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Cox regression.

    Args:
        X: The covariates. A SciPy sparse matrix stays sparse.
        time: When each row's follow-up ends.
        event: Whether it ends in an event: boolean or 0/1.
        start: When it begins. The row is at risk in `(start, time]`.
        strata: A label for each row. Each stratum has its own baseline hazard.
        names: One for each column. By default a frame's own, or `x0, x1, …`.
    """
    inputs = {"y": event, "time": time, "start": start, "strata": strata}
    inputs |= {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(cox_with_ties(ties), firth, False, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def fine_gray(
    X: ArrayLike | sparray | spmatrix,
    time: ArrayLike,
    event: ArrayLike,
    competing: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    ties: ApproximateTies = "breslow",
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Fine and Gray's regression. See [`steadfit.fine_gray`][steadfit.fine_gray].

    `competing` says whether each row ends in a competing event: boolean or 0/1.
    """
    inputs = {"y": event, "time": time, "competing": competing, "strata": strata}
    inputs |= {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(FineGray(ties), firth, False, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def logistic(
    X: ArrayLike | sparray | spmatrix,
    y: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    intercept: bool = True,
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Logistic regression of a boolean or 0/1 outcome `y`."""
    inputs = {"y": y, "strata": strata}
    inputs |= {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(LOGISTIC, firth, intercept, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def glm(
    X: ArrayLike | sparray | spmatrix,
    y: ArrayLike,
    *,
    family: Family,
    link: Link | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    intercept: bool = True,
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """A generalized linear model. See [`steadfit.glm`][steadfit.glm]."""
    inputs = {"y": y, "trials": trials, "strata": strata}
    inputs |= {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(glm_named(family, link), firth, intercept, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def multinomial(
    X: ArrayLike,
    y: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    intercept: bool = True,
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Multinomial logistic regression. See [`steadfit.multinomial`][steadfit.multinomial]."""
    inputs = {
        "y": y,
        "strata": strata,
        "weights": weights,
        "frequencies": frequencies,
        "offset": offset,
    }
    spec = Spec.checked(Multinomial(), firth, intercept, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def ordinal(
    X: ArrayLike,
    y: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    firth: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    init: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Proportional-odds regression. See [`steadfit.ordinal`][steadfit.ordinal]."""
    inputs = {
        "y": y,
        "strata": strata,
        "weights": weights,
        "frequencies": frequencies,
        "offset": offset,
    }
    spec = Spec.checked(Ordinal(), firth, True, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, init, dependent))


def ols(
    X: ArrayLike | sparray | spmatrix,
    y: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: ArrayLike | None = None,
    frequencies: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Least squares, with HC3 errors by default."""
    inputs = {"y": y, "strata": strata}
    inputs |= {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(LEAST_SQUARES, False, intercept, threads)
    return fit_arrays(spec, X, inputs, names, Options(cov, cluster, None, dependent))
