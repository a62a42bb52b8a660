"""The scan as its user sees it: a fit and candidates in, a frame out."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from steadfit._base import Floats, Ints
from steadfit._data.candidates import Candidates, refuse_other_rows
from steadfit._data.options import confidence_level, whole_number
from steadfit._result.fit import Fit, require_fit

from .blocks import scan_block
from .plan import Findings, Plan, Status
from .pvalues import benjamini_hochberg, neg_log10
from .tails import note_for, rare_log_tails

_USUAL_CELLS = 2**22
_LARGEST_COUNT = 2**53
_CANDIDATES_TOGETHER = 8  # a block has whole groups of them, and at least one for each thread


def scan(
    fit: Fit, candidates: object, *, level: float | None = None, min_count: int = 1
) -> pd.DataFrame:
    """Add each candidate column, alone, to a fitted model.

    Each row is what the single fit would report for that candidate, with the base fit's penalty,
    weights and covariance. A candidate with missing values is fitted on its complete rows.

    Args:
        fit: The base model.
        candidates: A frame, array, memory map, SciPy sparse matrix or Dask array, or the result of
            [`read_plink`][steadfit.read_plink], with one row for each row of the data that was
            passed to the fit. Missing values are NaN, null or masked. A Dask array is scanned on
            the active Dask scheduler, and a genotype file on the workers of an open Dask client.
        level: If given, the confidence level of limits to add as `lower` and `upper`.
        min_count: A candidate is not fitted if fewer observations than this differ from its usual
            value. For a variant, they are the carriers of its rarer allele.

    Returns:
        A frame indexed by candidate, of `estimate, se, statistic, pvalue, neg_log10_pvalue,
        pvalue_fdr, n, carriers, carrier_events, status`. A genotype file's also has `chromosome,
        position, ref, alt, frequency`. `statistic` is as in `Fit.table`. `pvalue_fdr` is Benjamini
        and Hochberg's adjustment over the candidates whose `status` is `"ok"`. The others have no
        p-value, and are `"constant"`, `"too rare"`, `"dependent"`, `"separated"`,
        `"too few rows"`, `"out of range"`, `"se not estimable"`, `"biased"` or `"failed"`.
    """
    require_fit(fit, "scan")
    level = None if level is None else confidence_level(level)
    min_count = whole_number(min_count, "min_count", 1, _LARGEST_COUNT)
    plan, source, findings = examine(fit, candidates, level, min_count)
    columns = _columns(plan, findings, rare_log_tails(fit._covariance, source, findings["pvalue"]))
    if source.genotypes is None:
        table = pd.DataFrame(columns, pd.Index(source.names, name="candidate"))
    else:
        frequency = findings["sum"] / np.where(findings["n"] > 0, 2 * findings["n"], np.nan)
        variants = source.genotypes.variants
        facts = {str(name): column.array for name, column in variants.items()}
        table = pd.DataFrame({**facts, "frequency": frequency, **columns}, variants.index)
    table.attrs = {"cov": fit._covariance.kind, **fit._covariance.methods}
    table.attrs |= note_for(fit._covariance)
    return table


def examine(
    fit: Fit, candidates: object, level: float | None = None, min_count: int = 1
) -> tuple[Plan, Candidates, Findings]:
    problem = fit._estimate.problem
    refuse_other_rows(candidates, problem.source, problem.input_rows)
    source = Candidates(candidates, problem.input_rows, problem.dropped)
    plan = _plan(fit, level, min_count, threads=1 if source.on_dask else problem.spec.threads)
    width = max(_USUAL_CELLS // problem.input_rows, plan.threads * _CANDIDATES_TOGETHER)
    cells = (width - width % _CANDIDATES_TOGETHER) * problem.input_rows
    job = partial(scan_block, plan)
    findings = source.map_columns(job, "Scan", cells=cells, reads_ahead=plan.threads > 1)
    return plan, source, findings


def _plan(fit: Fit, level: float | None, min_count: int, threads: int) -> Plan:
    estimate, covariance = fit._estimate, fit._covariance
    residuals = None
    if estimate.problem.spec.firth and estimate.kind.has_separate_rows:
        residuals = fit.residuals() * (1 if estimate.weights is None else estimate.weights)
    return Plan(
        problem=replace(estimate.problem, encoder=None).with_spec(max_threads=threads),
        columns=estimate.columns[:, estimate.problem.spec.intercept :],
        start=np.append(estimate.coef, 0),
        kind=covariance.kind,
        hac=covariance.hac,
        clusters=covariance.clusters,
        checks_rows=covariance.checks_rows,
        uses_likelihood=covariance.uses_likelihood,
        residuals=residuals,
        is_separated=bool(estimate.separation),
        level=level,
        min_count=min_count,
        threads=threads,
    )


def _columns(plan: Plan, findings: Findings, least_log_pvalues: Floats) -> dict[str, object]:
    statistic, pvalue = findings["statistic"], findings["pvalue"]
    t = np.sqrt(statistic) if plan.uses_likelihood else statistic
    heights = np.minimum(neg_log10(pvalue, t, findings["df"]), abs(least_log_pvalues) / np.log(10))
    pvalue = np.maximum(pvalue, np.exp(least_log_pvalues))
    limits = {} if plan.level is None else {side: findings[side] for side in ("lower", "upper")}
    counts = {"n": findings["n"], "carriers": _whole(findings["carriers"])}
    if plan.problem.kind.counts_events:
        counts["carrier_events"] = _whole(findings["carrier_events"])
    statuses = pd.Index([status.label for status in Status])
    return {
        "estimate": findings["estimate"],
        "se": findings["se"],
        **limits,
        "statistic": statistic,
        "pvalue": pvalue,
        "neg_log10_pvalue": heights,
        "pvalue_fdr": benjamini_hochberg(pvalue),
        **counts,
        "status": pd.Categorical.from_codes(findings["status"], statuses),
    }


def _whole(counts: Floats) -> Ints:
    return np.rint(counts).astype(np.int64)
