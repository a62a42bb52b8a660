"""How a fit was made, in words for a paper."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from steadfit._base import VERSION, Prose, counted, joined, listing
from steadfit._inference.covariance import Covariance
from steadfit._inference.inference import Inference

from .adjustments import adjustments
from .references import REFERENCES

_SANDWICH_SOURCES = {
    "HC0": "White 1980",
    "HC4": "Cribari-Neto 2004",
    "HC4m": "Cribari-Neto and da Silva 2011",
    "HC5": "Cribari-Neto et al. 2007",
    **dict.fromkeys(("HC1", "HC2", "HC3", "HC3w"), "MacKinnon and White 1985"),
    **dict.fromkeys(("CR0", "CR1"), "Liang and Zeger 1986"),
    **dict.fromkeys(("CR2", "CR3"), "Bell and McCaffrey 2002"),
}


def describe(fit: Inference) -> str:
    return with_references([model_sentence(fit), *_data(fit), *_choice(fit), *_inference(fit)])


def with_references(sentences: list[str]) -> str:
    text = " ".join([*sentences, f"The analysis used steadfit {VERSION}."])
    cited = [entry for key, entry in sorted(REFERENCES.items()) if key in text]
    return Prose("\n\n".join([text, "\n".join(cited)]).strip())


def table_notes(fit: Inference) -> Iterator[str]:
    """For the foot of a table. They also hold for refits on other rows or terms."""
    problem, kind = fit.estimate.problem, fit.covariance.kind
    name, penalized = problem.spec.name, "penalized " * problem.spec.firth
    if fit.covariance.uses_likelihood:
        method = f"Profile {penalized}likelihood intervals and {penalized}likelihood-ratio tests"
        method += profile_scaling(fit)
    else:
        errors = "model-based" if kind == "model" else f"{kind} sandwich"
        method = f"Wald intervals and tests, with {errors} standard errors"
        method += ", widened where few rows determine them" * fit.covariance.checks_rows
    details = "".join(f" ({detail})" for detail in problem.kind.wording.details)
    yield f"{name[0].upper()}{name[1:]}{details}. {method}."
    yield from sample_notes(fit)


def profile_scaling(fit: Inference) -> str:
    """A clause for what the default adds to the textbook's profile, if anything."""
    if fit.covariance.kind != "model":
        return ", scaled by a sandwich variance"
    if fit.covariance.checks_rows:
        return ", scaled for overdispersion"
    return ", with a Bartlett factor" if fit.covariance.has_bartlett_factor else ""


def sample_notes(fit: Inference) -> Iterator[str]:
    problem = fit.estimate.problem
    if problem.rows.strata is not None:
        named = problem.encoder and f"levels of {joined(problem.encoder.parsed.group_labels)}"
        yield f"Comparisons are within {named or 'strata'}."
    if problem.rows.weights is not None:
        yield "Estimates are weighted; counts are not."
    if len(problem.dropped):
        yield f"{counted(len(problem.dropped), 'row')} left out of {problem.input_rows:,}."
    yield from _choice(fit)


def _choice(fit: Inference) -> Iterator[str]:
    if criterion := fit.estimate.problem.chosen_by:
        yield (
            f"The terms were chosen by {criterion} on the same data, which the intervals and "
            "p-values do not allow for."
        )


def model_sentence(fit: Inference) -> str:
    problem = fit.estimate.problem
    wording, rows = problem.kind.wording, problem.rows
    text = "We used " + wording.method.format(
        penalty=f" with {wording.penalty}" * problem.spec.firth
    )
    clauses = []
    if rows.start is not None:
        clauses.append("start/stop intervals at risk")
    if (groups := fit.estimate.groups) is not None:
        kind = "separate" if groups.joint else "unpenalized"
        clauses.append(f"{kind} intercepts for {groups.counts_text('groups')}")
    elif (count := rows.strata_count) > 1:
        clauses.append(f"a separate baseline hazard in each of {count:,} strata")
    if rows.offset is not None:
        clauses.append("an offset")
    if rows.weights is not None:
        clauses.append("weighted observations")
    return text + (f". The model had {joined(clauses)}." if clauses else ".")


def event_counts(events: int, competing: int | None) -> list[str]:
    others = [] if competing is None else [counted(competing, "competing event")]
    return [counted(events, "event"), *others]


def _data(fit: Inference) -> Iterator[str]:
    problem = fit.estimate.problem
    rows, (instants, lost) = problem.rows, problem.instants
    unit = "observation" if rows.start is None else "interval"
    text = f"It was fitted to {counted(rows.observations, unit)}"
    if problem.is_quasi:
        text += " by quasi-likelihood"
    elif problem.events is not None:
        text += f" with {joined(event_counts(problem.events, rows.competing_events))}"
    left_out = []
    if incomplete := len(problem.dropped) - instants:
        reason = "missing values" + " or a weight or count of 0" * rows.has_sizes
        left_out.append(f"{counted(incomplete, 'row')} with {reason}")
    if instants:
        left_out.append(
            f"{counted(instants, 'row')} with no time at risk ({counted(lost, 'event')})"
        )
    yield f"{text}, after leaving out {joined(left_out)}." if left_out else f"{text}."
    if problem.omission:
        count, names = len(problem.omission.names), listing(problem.omission.names)
        yield f"We omitted {counted(count, 'redundant column')}: {names}."
    if separation := fit.estimate.separation:
        yield f"Without the penalty, no finite estimate exists for {_named(fit, separation)}."


def _named(fit: Inference, coefficients: Iterable[str]) -> str:
    from .labels import Labeller  # it loads pandas

    problem = fit.estimate.problem
    return joined([f"'{Labeller().coefficient(problem, name)}'" for name in coefficients])


def _inference(fit: Inference) -> Iterator[str]:
    spec, covariance = fit.estimate.problem.spec, fit.covariance
    if covariance.kind == "augmented":
        yield "Standard errors come from the information of the augmented data."
    elif covariance.kind != "model":
        name, _, details = covariance.label.partition(", ")
        details = details.removesuffix(", Satterthwaite degrees of freedom")
        sources = "; ".join(_sandwich_sources(fit))
        details = f", with {details}" if details else ""
        yield f"Standard errors are from the {name} ({sources}){details}."
        if covariance.kind == "HC3w":
            yield "That is steadfit's own form of HC3, for the contrasts within groups."
        if _is_jackknife(covariance):
            yield "The number of blocks follows steadfit's own rule."
    penalized = "penalized " * spec.firth
    if covariance.uses_likelihood:
        yield (
            f"Confidence intervals are profile {penalized}likelihood intervals, and p-values are "
            f"from {penalized}likelihood-ratio tests."
        )
    else:
        law = "the normal distribution"
        if covariance.satterthwaite is not None:
            law = "the t distribution with Satterthwaite degrees of freedom"
        elif np.isfinite(plain := max(covariance.df, default=np.inf)):
            law = f"the t distribution with {counted(round(plain), 'degree')} of freedom"
        errors = ", with classical standard errors" * (covariance.kind == "model")
        yield f"Confidence intervals and p-values are Wald's, from {law}{errors}."
    yield from adjustments(fit, partial(_named, fit))


def _is_jackknife(covariance: Covariance) -> bool:
    """Whether it is the one over blocks of time."""
    freedom = covariance.satterthwaite
    return covariance.hac is not None and freedom is not None and freedom.power == 1


def _sandwich_sources(fit: Inference) -> Iterator[str]:
    covariance = fit.covariance
    if own := fit.estimate.kind.covariances.source:
        yield own
    if (hac := covariance.hac) is not None:
        if _is_jackknife(covariance):
            yield from ("Künsch 1989", "Bester et al. 2011")
        elif covariance.satterthwaite is not None:
            yield from ("Arellano 1987", _SANDWICH_SOURCES["CR2"])
        else:
            yield "Newey and West 1987" if hac.kernel in (None, "bartlett") else "Andrews 1991"
            if hac.lags is None:
                yield "Newey and West 1994"
        if "rows summed" in covariance.label:
            yield "Driscoll and Kraay 1998"
    elif not (own and covariance.kind in ("HC0", "HC1")):
        yield _SANDWICH_SOURCES[covariance.kind]
    if len(covariance.clusters) == 2:
        yield "Cameron et al. 2011"
