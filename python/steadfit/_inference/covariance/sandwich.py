"""What all sandwiches share, and the ones for independent rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadfit._base import Floats, InputError, Ints, counted, listing
from steadfit._inference.estimate import Estimate

from .blind import basis_of, touches
from .few_rows import FewRows, has_own_variance
from .freedom import Satterthwaite, plain_df
from .two_way import TwoWay
from .wald import Covariance

_ROUNDING = 1e-15


def unequal_variance(estimate: Estimate, kind: str) -> Covariance:
    rows, core = estimate.problem.rows, estimate.sandwich()
    if estimate.residual_df < 1:
        raise InputError(
            f"cov={kind!r} needs more observations than coefficients, but the model has "
            f"{counted(len(estimate.coef), 'coefficient')} for "
            f"{counted(rows.observations, 'observation')}. Use fewer terms, or cov='model'."
        )
    if kind == "HC1":
        count = (estimate.groups or rows).observations
        meat = core.row_meat("HC0", rows.repeats, count / estimate.residual_df)
    else:
        meat = core.row_meat(kind, rows.repeats, 1.0)
    blind = meat.blind
    is_summed = not estimate.kind.covariances.has_rank_one_rows
    if is_summed:
        confined = core.confined_columns(np.arange(len(rows), dtype=np.int32))
        alone = [j for j, row in confined if rows.repeats is None or rows.repeats[row] == 1]
        blind += column_directions(estimate, alone)
    few_rows = None if kind in ("HC0", "HC1") else FewRows.beside(estimate, kind, meat)
    label, df, basis = f"{kind} sandwich", plain_df(estimate), basis_of(blind)
    return sandwich(estimate, kind, label, meat.value, df, basis, "row", few_rows=few_rows)


def column_directions(estimate: Estimate, columns: Sequence[int]) -> list[Floats]:
    """The whitened directions in which each of these coefficients alone moves."""
    return [estimate.factor[:, j] for j in columns]


def sandwich(
    estimate: Estimate,
    kind: str,
    label: str,
    meat: Floats,
    df: float | Floats,
    blind: Floats | None,
    unit: str,
    *,
    notes: tuple[str, ...] = (),
    clusters: tuple[Ints, ...] = (),
    satterthwaite: Satterthwaite | None = None,
    few_rows: FewRows | None = None,
    two_way: TwoWay | None = None,
) -> Covariance:
    """The covariance with this meat, whose terms each come from one `unit`."""
    problem, size = estimate.problem, len(meat)
    degrees = np.full(size, df, dtype=float)
    # Where all residuals vanish, an error is as small as rounding allows, and never 0.
    floor = estimate.dispersion if estimate.is_exact else _ROUNDING * (meat.diagonal().max() or 1)
    hidden = None if blind is None else touches(estimate.root, blind)
    if hidden is not None:
        if satterthwaite is not None:
            degrees[hidden] = np.nan
        if hidden.any():
            names = listing([problem.names[j] for j in np.flatnonzero(hidden)], limit=10)
            reason = f"one {unit} alone determines each, so residuals cannot show its error"
            remedy = "fit.with_cov('model') gives the errors that hold if the model does"
            if problem.kind.covariances.is_composite:
                remedy = "Merge the rare levels of such a term, or leave it out"
            if (
                few_rows is not None
                and problem.kind.covariances.has_rank_one_rows
                and has_own_variance(problem)
            ):
                remedy = "Limits and tests take that row's variance from the model"
            notes += (f"Errors not estimable (n.e.) for {names}: {reason}. {remedy}.",)
    return Covariance(
        kind,
        label,
        estimate,
        meat + floor * np.eye(size),
        degrees,
        trusts_likelihood=False,
        forbids_likelihood=unit != "row" or problem.rows.weights is not None or problem.is_quasi,
        notes=notes,
        clusters=clusters,
        blind=blind,
        hidden=hidden,
        satterthwaite=satterthwaite,
        few_rows=few_rows,
        two_way=two_way and replace(two_way, added=two_way.added + floor * np.eye(size)),
    )
