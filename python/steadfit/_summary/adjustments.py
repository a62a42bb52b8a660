"""What the default limits and tests add to the textbook's, in plain sentences with sources."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from steadfit._inference.covariance.bartlett import bartlett_factor, slopes_of
from steadfit._inference.covariance.few_rows import FewRows, units_of
from steadfit._inference.covariance.few_sets import FewSets
from steadfit._inference.inference import Inference
from steadfit._inference.penalty_alone import opposed

Naming = Callable[[Iterable[str]], str]

_OWN_CUTOFFS = "The cutoffs are steadfit's own, from simulation."
_SCALED = "(Rao and Scott 1984; Lumley and Scott 2014)"
_NOISE = "(Bell and McCaffrey 2002; Pan and Wall 2002)"


def adjustments(fit: Inference, named: Naming) -> Iterator[str]:
    """Only those that this fit has. `named` puts coefficients' names into words."""
    covariance, problem = fit.covariance, fit.estimate.problem
    if not problem.names:
        return
    if covariance.satterthwaite is not None and covariance.uses_likelihood:
        yield (
            "Each likelihood ratio is divided by the ratio of the sandwich variance to the "
            f"model's {_SCALED}, and referred to F on Satterthwaite degrees of freedom."
        )
    if covariance.beside_model is not None:
        yield (
            "That ratio leaves out the penalty's pseudo-observations and is at least 1, and only "
            "its excess costs degrees of freedom. This rule is steadfit's own, from simulation."
        )
    if covariance.satterthwaite is not None and (fit.calibration.df < covariance.df).any():
        yield (
            "The weights are so unequal that few clusters count, which lowers the degrees of "
            "freedom (after Pan and Wall 2002, with steadfit's own cutoff)."
        )
    if covariance.satterthwaite is not None and covariance.two_way is not None:
        yield (
            "Limits and tests use the largest of the two-way and the two one-way variances "
            "(MacKinnon et al. 2024)."
        )
    if few_rows := covariance.few_rows:
        yield from (
            _scaled_rows(fit, few_rows) if covariance.uses_likelihood else _widened_rows(fit, named)
        )
    if covariance.subjects < np.inf:
        factor = float(bartlett_factor(covariance.subjects, slopes_of(problem)))
        yield (
            "With under 15 rows a column, likelihood ratios run too large, so they are multiplied "
            f"by a Bartlett factor (Bartlett 1937), {factor:.3g} for one coefficient. Its form and "
            "that cutoff are steadfit's own, from simulation."
        )
    if covariance.bias is not None:
        yield (
            "With this many slopes for the rows, all are somewhat too large. Each likelihood ratio "
            "is scaled for the squared bias (after Bartlett 1937), which widens the limits of "
            "strong effects. This rule is steadfit's own, from simulation."
        )
    against = opposed(fit.estimate, np.eye(len(problem.names)))
    if against.any():
        against &= ~np.isnan(fit.calibration.scale)  # which has no limits or p at all
    if against.any():
        yield (
            f"The estimate for {named(problem.names[j] for j in np.flatnonzero(against))} opposes "
            "the direction of the data, which are too few to outweigh the penalty (see Greenland "
            "and Mansournia 2015). By steadfit's own rule that is no evidence: p is 1, and the "
            "interval is widened to include no effect."
        )
    if problem.rows.start is not None and not covariance.clusters:
        yield "Without clusters, a subject's repeated events are taken as independent."


def _scaled_rows(fit: Inference, few_rows: FewRows) -> Iterator[str]:
    problem = fit.estimate.problem
    kind = units_of(problem, fit.covariance.kind).kind
    units = "" if problem.rows.trials is None else ", with each row of trials as one unit,"
    if problem.rows.trials is not None and not few_rows.has_residuals:
        yield "The model fits every row of trials exactly, so overdispersion cannot be checked."
        return
    if isinstance(few_rows, FewSets):
        yield (
            "A row's trials may be alike. So each likelihood ratio is divided by the ratio of the "
            f"CR2 sandwich variance on the strata to the model's {_SCALED} or, where few strata "
            "bear on a coefficient, by the rows' dispersion, but never by less than 1. It is "
            f"referred to F on degrees of freedom for that ratio's noise. {_OWN_CUTOFFS}"
        )
        return
    yield (
        f"Each likelihood ratio is divided by the ratio of the {kind} sandwich variance{units} to "
        f"the model's {_SCALED}, and referred to F on degrees of freedom for that ratio's noise "
        f"{_NOISE}. Where few rows or events bear on a coefficient, its variance is not taken to "
        f"be below the model's. {_OWN_CUTOFFS}"
    )


def _widened_rows(fit: Inference, named: Naming) -> Iterator[str]:
    names, (scale, df) = fit.estimate.problem.names, fit.calibration
    sentences = []
    if len(few := np.flatnonzero(df < fit.covariance.df)):
        sentences.append(
            f"Few observations determine the standard error of {named(names[j] for j in few)}, so "
            f"t has fewer degrees of freedom there {_NOISE}."
        )
    if len(raised := np.flatnonzero(scale > 1)):
        sentences.append(
            f"The observations that bear on {named(names[j] for j in raised)} are too few to prove "
            "a variance below the classical one, so limits and tests use more than the sandwich's."
        )
    if sentences:
        yield " ".join([*sentences, _OWN_CUTOFFS])
