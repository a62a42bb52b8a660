"""Fits from a formula and a data frame."""

from numpy.typing import ArrayLike

from steadfit._base.literals import ApproximateTies, Dependent, Family, Link, Missing, Ties
from steadfit._inference.covariance import Cov
from steadfit._models import Spec
from steadfit._models.fine_gray.model import FineGray
from steadfit._models.glm import LEAST_SQUARES, LOGISTIC, glm_named
from steadfit._models.within.exact_ties import cox_with_ties
from steadfit._result.fit import Fit

from .path import Options, fit_formula

PerRow = str | ArrayLike | None


def cox(
    formula: str,
    data: object,
    *,
    ties: Ties = "efron",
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
    """Cox regression, with Firth's penalty by default.

    Args:
        formula: Such as `"Surv(time, status == 1) ~ age + C(stage) + strata(site)"`. Use
            `Surv(start, stop, event)` for late entry and time-dependent covariates, and
            `x + x:log(time)` for an effect that varies with time. A formula is code:
            never build one from text that you do not trust.
        data: A pandas, polars or pyarrow frame, or a dict of columns.
        ties: `"efron"`; `"breslow"`, which reproduces coxphf and SAS; or `"exact"`, R's discrete
            model.
        firth: Whether to add Firth's penalty, which keeps every estimate finite.
        missing: `"drop"` leaves incomplete rows out and says so; `"raise"` refuses them.
        dependent: `"raise"` refuses a column of yours that is constant or a combination of earlier
            ones; `"drop"` leaves it out. Redundant columns that a term generates, as for an empty
            cell of an interaction, are always left out. `fit.omitted` names both kinds.
        cov: `"model"`, `"augmented"`, `"HC0"` to `"HC5"`, `"HC4m"`, `"CR0"` to `"CR3"`, or an
            [`HAC`][steadfit.HAC]. The default suits the model and the other arguments.
            With absorbed groups it is `"HC3w"`.
        cluster: Each row's cluster, or a pair of such for two-way clustering. Like the next
            three, it is a column name or an array.
        weights: Sampling or precision weights. Only their relative sizes matter.
        frequencies: Counts. The result equals that of the repeated rows.
        offset: Added to the linear predictor, as is any `offset(x)` in the formula.
        init: Starting values, one for each coefficient.
        threads: The most to use. By default the process's CPU allowance, capped by
            `OMP_NUM_THREADS`. The result does not depend on it.

    Raises:
        InputError: The data or an option cannot be used.
        SeparationError: `firth=False`, and no finite estimate exists.
        ConvergenceError: The solver failed.
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(cox_with_ties(ties), firth, False, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, init, dependent)
    )


def fine_gray(
    formula: str,
    data: object,
    *,
    competing: str | ArrayLike,
    ties: ApproximateTies = "breslow",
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
    """Fine and Gray's regression of an event's cumulative incidence, when other events compete.

    It has Firth's penalty by default. Arguments not described here are those of
    [`cox`][steadfit.cox].

    Args:
        formula: Such as `"Surv(time, status == 1) ~ age + C(stage) + strata(site)"`.
        competing: The rows that end in an event after which this one cannot happen: a condition
            such as `"status == 2"`, a column name or an array.
        ties: `"breslow"`, as in cmprsk, SAS and Stata, or `"efron"`, which is less biased when
            many times are tied.
        cov: Sandwiches allow for the estimated weights. `"HC0"` is Fine and Gray's own variance.
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec, options = (
        Spec.checked(FineGray(ties), firth, False, threads),
        Options(cov, cluster, init, dependent),
    )
    return fit_formula(spec, formula, data, {**per_row, "competing": competing}, missing, options)


def logistic(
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
    """Logistic regression, with Firth's penalty by default.

    The outcome is boolean or 0/1; write any other coding out, as in `"status == 2 ~ age"`. For
    matched sets, `+ strata(set)` gives the exact conditional likelihood. The arguments are those of
    [`cox`][steadfit.cox].
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(LOGISTIC, firth, True, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, init, dependent)
    )


def glm(
    formula: str,
    data: object,
    *,
    family: Family,
    link: Link | None = None,
    trials: PerRow = None,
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
    """A generalized linear model, with Firth's (Jeffreys's) penalty by default.

    `+ strata(g)` compares rows only within groups. Arguments not described here are those of
    [`cox`][steadfit.cox].

    Args:
        family: `"binomial"`, `"poisson"`, `"negative_binomial"` or `"gamma"`. All but the first
            have HC3 errors by default.
        link: `"logit"` (the default), `"probit"` or `"cloglog"`; for the others, `"log"`.
        trials: The number of independent trials in each row, whose outcome then counts the
            successes. The result is as if each trial had its own row.
    """
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset, "trials": trials}
    spec = Spec.checked(glm_named(family, link), firth, True, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, init, dependent)
    )


def ols(
    formula: str,
    data: object,
    *,
    missing: Missing = "drop",
    dependent: Dependent = "raise",
    cov: Cov = None,
    cluster: object = None,
    weights: PerRow = None,
    frequencies: PerRow = None,
    offset: PerRow = None,
    threads: int | None = None,
) -> Fit:
    """Least squares, with HC3 errors by default. Arguments are as in [`cox`][steadfit.cox]."""
    per_row = {"weights": weights, "frequencies": frequencies, "offset": offset}
    spec = Spec.checked(LEAST_SQUARES, False, True, threads)
    return fit_formula(
        spec, formula, data, per_row, missing, Options(cov, cluster, None, dependent)
    )
