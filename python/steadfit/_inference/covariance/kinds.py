"""Which covariance the options ask for, and whether it has a meaning for the model."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from steadfit._base import Bools, InputError, Ints, listing
from steadfit._base.literals import CovName
from steadfit._data.options import choice
from steadfit._inference.estimate import Estimate
from steadfit._models import Problem

from .clusters import POWERS, clustered
from .few_rows import FewRows
from .few_sets import FewSets
from .freedom import plain_df
from .groups import cluster_codes
from .hac import HAC, serial
from .sandwich import unequal_variance
from .wald import Covariance

Cov = CovName | HAC | None

_HC = ("HC0", "HC1", "HC2", "HC3", "HC3w", "HC4", "HC4m", "HC5")
_KINDS = ("model", "augmented", *_HC, *POWERS)


class Recipe(Protocol):
    """What it takes to make a covariance again, as a `Covariance` holds it."""

    @property
    def kind(self) -> str: ...
    @property
    def hac(self) -> HAC | None: ...
    @property
    def clusters(self) -> tuple[Ints, ...]: ...
    @property
    def checks_rows(self) -> bool: ...


def covariance(estimate: Estimate, cov: str | HAC | None, cluster: object) -> Covariance:
    """The covariance that `cov` names. Per-row values may cover all rows, or the kept ones."""
    problem = estimate.problem
    if isinstance(cov, HAC):
        kind = "HAC"
    elif cov is None:
        kind = _default(estimate, cluster is not None)
    elif str(cov) in ("HAC", str(HAC)):
        raise InputError("For serial dependence pass an object, as in cov=steadfit.HAC().")
    else:
        kind = choice(cov, "cov", _KINDS)
    _check(problem, kind, cluster is not None)

    units = estimate.groups.units if estimate.groups else None  # if they are not the rows
    if kind == "model":
        trials = problem.rows.trials
        # The trials of a row may be alike, so by default the rows are a check on the model.
        if cov is None and problem.names and trials is not None and trials.max() > 1:
            return replace(_model_based(estimate), few_rows=_check_on_trials(estimate))
        return _model_based(estimate)
    if kind in _HC and units is not None:
        kind, cluster = kind.replace("HC", "CR"), units
    if not problem.names:  # no coefficients, but survival curves still follow the kind
        codes = () if cluster is None else cluster_codes(problem, cluster)
        return replace(
            _model_based(estimate),
            kind=kind,
            label=f"{kind} sandwich",
            trusts_likelihood=False,
            forbids_likelihood=bool(codes) or problem.rows.weights is not None,
            clusters=codes,
        )
    if kind == "augmented":
        return _augmented(estimate)
    if isinstance(cov, HAC):
        return serial(estimate, cov, () if cluster is None else cluster_codes(problem, cluster))
    if kind in POWERS:
        return clustered(estimate, kind, cluster_codes(problem, cluster))
    return unequal_variance(estimate, kind)


def covariance_like(used: Recipe, estimate: Estimate, rows: Bools | None = None) -> Covariance:
    """The same kind for another estimate, which was fitted to all of the same rows or to these."""
    index = slice(None) if rows is None else rows
    clusters = [codes[index] for codes in used.clusters] or None
    if used.hac is not None:
        hac = replace(used.hac, time=np.asarray(used.hac.time)[index])
        return covariance(estimate, hac, clusters)
    is_default = used.kind == "model" and used.checks_rows
    return covariance(estimate, None if is_default else used.kind, clusters)


def _default(estimate: Estimate, has_clusters: bool) -> str:
    problem, own = estimate.problem, estimate.kind.covariances
    if has_clusters:
        return own.clustered
    if problem.rows.weights is not None or problem.is_quasi:
        return own.default if own.default in _HC else "HC3w" if "HC3w" in own.allowed else "HC3"
    if own.default != "model" and own.has_rank_one_rows and estimate.residual_df < 1:
        return "model"  # a saturated fit has no residuals for a sandwich
    return own.default


def _check(problem: Problem, kind: str, has_clusters: bool) -> None:
    spec, allowed = problem.spec, problem.kind.covariances.allowed
    if has_clusters and kind not in (*POWERS, "HAC"):
        raise InputError(
            f"cov={kind!r} would ignore cluster=. Leave one of them out, or choose a cov from "
            "'CR0' to 'CR3'."
        )
    if kind in POWERS and not has_clusters:
        raise InputError(f"cov={kind!r} needs cluster=, which gives each row's cluster.")
    if kind == "model" and problem.is_quasi:
        raise InputError(
            "The outcome is not whole numbers, so the model's own variance does not hold for it. "
            "Use a sandwich, such as the default cov='HC3', or make the counts the outcome, with "
            "trials= for a share or an offset of log(exposure) for a rate."
        )
    if kind == "model" and problem.kind.covariances.is_composite:
        raise InputError(
            f"A {spec.kind.wording.short} fit has a composite likelihood, which counts each row "
            "several times, so only a sandwich gives its errors. Leave cov out."
        )
    if kind == "augmented" and not (kind in allowed and spec.firth):
        raise InputError(
            "cov='augmented' is logistf's covariance, for logistic fits with firth=True only. "
            "Leave cov out."
        )
    if kind not in allowed:
        for_rows = listing([other for other in allowed if other not in POWERS], limit=10)
        raise InputError(
            f"cov={kind!r} has no meaning for a {spec.kind.wording.short} model. Use {for_rows}, "
            "or cluster=."
        )
    if problem.rows.start is not None and kind in _HC:
        reason = "Weights need a sandwich, and a" if problem.rows.weights is not None else "A"
        raise InputError(
            f"{reason} sandwich on start/stop rows needs cluster=, because rows are not subjects. "
            "Pass each row's subject."
        )


def _model_based(estimate: Estimate) -> Covariance:
    label = "classical" if estimate.kind.is_quadratic else "inverse information"
    size = len(estimate.coef)
    meat, df = estimate.dispersion * np.eye(size), np.full(size, float(plain_df(estimate)))
    return Covariance("model", label, estimate, meat, df)


def _check_on_trials(estimate: Estimate) -> FewRows:
    groups = estimate.groups
    if groups is None or groups.units is None:
        return FewRows(estimate, "model")
    return FewSets(estimate, "model", sets=groups.units, means=groups.means())


def _augmented(estimate: Estimate) -> Covariance:
    information = estimate.sandwich().augmented_information(estimate.problem.rows.repeats)
    label, df = "inverse information of the augmented data", np.full(len(information), np.inf)
    return Covariance("augmented", label, estimate, np.linalg.inv(information).astype(float), df)
