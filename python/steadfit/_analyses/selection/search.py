"""From a fit to the ranking of its submodels."""

import math

import numpy as np

from steadfit import _core
from steadfit._base import ConvergenceError, InputError, counted
from steadfit._base.literals import Criterion
from steadfit._base.progress import progress_bar
from steadfit._base.sizes import MAX_ENUMERATED_TERMS, MAX_SEARCHED_TERMS, MAX_TOP
from steadfit._data.options import choice, whole_number
from steadfit._data.rows import Rows
from steadfit._inference.criteria import IS_PENALIZED, coefficient_cost
from steadfit._inference.estimate import Estimate
from steadfit._result.fit import Fit, require_fit

from .result import QUASI, Dispersion, Ranked, Selection
from .terms import Terms, read_terms, sum_of


def select(
    fit: Fit, criterion: Criterion = "AICF", *, keep: object = (), top: int = 5
) -> Selection:
    """Find the best subsets of a fit's terms, exactly.

    A factor or a spline moves whole, an interaction needs its main effects, and the intercept,
    strata and offsets stay. Every model is fitted to the rows of `fit`, with its own penalty, or
    with none if `fit` has none.

    Args:
        fit: The model with every candidate term. It may not have weights or dependent rows.
        criterion: `"AICF"` to predict well, or `"BICF"` to find the terms that have an effect.
            `"QAICF"` and `"QBICF"` are their forms for overdispersed counts. `"AIC*"` and `"BIC*"`
            mislead, and serve only for comparison with SAS.
        keep: Terms that every model must have. An interaction brings its main effects.
        top: How many models to rank.

    Returns:
        The ranking, and the best model as a fit.

    Raises:
        InputError: If more than 40 terms are free, or more than 20 for `"AIC*"` and `"BIC*"`.
    """
    _check_fit(fit)
    estimate = fit._estimate
    choice(criterion, "criterion", [*IS_PENALIZED, *QUASI])
    top = whole_number(top, "top", 1, MAX_TOP)
    terms = read_terms(estimate.problem, keep)
    _check_size(terms, criterion)
    terms.check_coding()

    pearson, scale = estimate.kind.overdispersion(estimate), 1.0
    dispersion = None if pearson is None else Dispersion(pearson, estimate.residual_df)
    if criterion in QUASI:
        if dispersion is None:
            raise InputError(
                f"criterion={criterion!r} is for Poisson fits with more rows than coefficients. "
                f"Use {QUASI[criterion]!r}."
            )
        scale = max(1.0, dispersion.value)
    ranked, examined = _search(estimate, terms, QUASI.get(criterion, criterion), scale, top)
    return Selection(fit, criterion, terms, ranked, examined, dispersion)


def _check_fit(fit: Fit) -> None:
    require_fit(fit, "select")
    if fit._estimate.problem.rows.weights is not None:
        raise InputError(
            "select() compares likelihoods, and with weights the likelihood does not describe the "
            "data. If the weights count repeated rows, pass them as frequencies=. Otherwise "
            "compare terms with fit.test()."
        )
    if fit._estimate.problem.is_quasi:
        raise InputError(
            "select() compares likelihoods, and shares or amounts have none in this model. "
            "Compare terms with fit.test()."
        )
    if fit._covariance.forbids_likelihood:
        raise InputError(
            "select() compares likelihoods, which take the rows to be independent, but this fit's "
            f"{fit._covariance.kind} covariance allows for clusters or serial dependence. "
            "Compare terms with fit.test()."
        )
    if fit._estimate.is_exact:
        raise InputError(
            "The fit is exact, so its likelihood reflects nothing but rounding. Remove the terms "
            "from which the outcome was computed."
        )


def _check_size(terms: Terms, criterion: str) -> None:
    limit = MAX_ENUMERATED_TERMS if IS_PENALIZED.get(criterion) else MAX_SEARCHED_TERMS
    if len(terms.bits) > limit:
        raise InputError(
            f"An exact search by {criterion} can choose among {limit} terms, and this one has "
            f"{len(terms.bits):,}. Name at least {counted(len(terms.bits) - limit, 'more term')} "
            "in keep=, or fit a smaller model."
        )


def _search(
    estimate: Estimate, terms: Terms, criterion: str, scale: float, top: int
) -> tuple[list[Ranked], int]:
    """Rank by the criterion, with the log-likelihood divided by `scale`."""
    problem, spec = estimate.problem, estimate.problem.spec
    is_linear, penalized = spec.kind.is_quadratic, IS_PENALIZED[criterion]
    needs = terms.needs()
    is_count_known = penalized and needs == list(terms.bits.values())
    with progress_bar("Fitting models", 2 ** len(needs) if is_count_known else None) as progress:
        found, examined = _core.best_subsets(
            _condensed(estimate) if is_linear else estimate.model,
            firth=spec.firth,
            start=estimate.coef,
            of_column=terms.of_column(),
            needs=needs,
            cost=scale * coefficient_cost(criterion, problem),
            penalized=penalized,
            observations=spec.kind.sample_size(problem.rows) * spec.kind.estimates_dispersion,
            top=top,
            threads=spec.threads,
            progress=progress,
        )
    chosen, logliks, charges = zip(*found, strict=True)
    values = (np.array(charges) - 2 * spec.kind.full_loglik(np.array(logliks), estimate)) / scale
    ranked = []
    for labels, value in zip(map(terms.labels, chosen), values.tolist(), strict=True):
        if math.isnan(value):
            raise ConvergenceError(
                f"The solver failed on the model {sum_of(labels)}, which may be among the best. "
                "Please report the case."
            )
        size = spec.intercept + sum(len(problem.terms[label]) for label in labels)
        ranked.append(Ranked(labels, size, value))
    return ranked, examined


def _condensed(estimate: Estimate) -> _core.Model:
    """Least squares on p + 1 rows, on which every submodel has the sums of squares that it had."""
    spec, size = estimate.problem.spec, len(estimate.coef)
    X = np.vstack([estimate.factor, np.zeros(size)])
    if spec.intercept:  # The first row holds the means, which every model fits exactly.
        X[0, 1:] = 0
    y = X @ estimate.coef
    y[: spec.intercept] = 0
    y[-1] = math.sqrt(estimate.dispersion * estimate.residual_df)
    return spec.kind.build([X], Rows(y), None, False, spec.threads)
