"""Sandwiches for one or two ways of clustering."""

from dataclasses import replace

import numpy as np

from steadfit._base import Floats, Ints
from steadfit._inference.estimate import Estimate
from steadfit._models.within.counting import is_nested

from .blind import basis_of, touches
from .freedom import Satterthwaite, meat_and_df
from .groups import crossed
from .sandwich import column_directions, sandwich
from .two_way import TwoWay
from .wald import Covariance

# A cluster's score is multiplied by (1 - its share of the information) ** -power.
POWERS = {"CR0": 0.0, "CR1": 0.0, "CR2": 0.5, "CR3": 1.0}

_REPAIRED = (
    "A two-way variance came out negative. It was repaired: the larger one-way variance is used."
)


def clustered(
    estimate: Estimate, kind: str, clusters: tuple[Ints, ...], unit: str = "cluster"
) -> Covariance:
    core, power, root = estimate.sandwich(), POWERS[kind], estimate.root
    groups = estimate.groups
    counts = [groups.cluster_count(codes) if groups else int(codes.max()) + 1 for codes in clusters]
    coefficients = root / np.linalg.norm(root, axis=1, keepdims=True)
    meats, directions = [], []
    df = np.full(len(root), np.inf if power else min(counts) - 1.0)
    for codes in clusters:
        meat, its_df = meat_and_df(core, codes, power, coefficients if power else root[:0])
        meats.append(_factor(estimate, kind, codes, clusters) * meat.value)
        confined = [column for column, _ in core.confined_columns(codes)]
        directions += meat.blind + column_directions(estimate, confined)
        df = np.minimum(df, its_df) if power else df

    blind, pseudo, two_way = basis_of(directions), core.pseudo_meat(), None
    total, is_repaired = meats[0] + pseudo, False
    if len(clusters) == 2:
        cells = crossed(*clusters)
        shared = core.cluster_meat(cells, power, root[:0], 1).meat.value
        shared = _factor(estimate, kind, cells, clusters) * shared
        two_way = TwoWay(meats[0], meats[1], shared, pseudo)
        total = _whole_meat(two_way, blind)
        is_repaired = two_way.is_negative(root if blind is None else root[~touches(root, blind)])
    label = f"{kind} sandwich, {' by '.join(f'{count:,}' for count in counts)} {unit}s"
    covariance = sandwich(
        estimate,
        kind,
        label + (", Satterthwaite degrees of freedom" if power else ""),
        total,
        df,
        blind,
        unit,
        notes=(_REPAIRED,) if is_repaired else (),
        clusters=clusters,
        satterthwaite=Satterthwaite(estimate, clusters, power) if power else None,
        two_way=two_way,
    )
    is_scaled = power and len(clusters) == 1 and _scale_holds(estimate, clusters[0])
    return replace(covariance, beside_model=meats[0]) if is_scaled else covariance


def _scale_holds(estimate: Estimate, codes: Ints) -> bool:
    """Whether a composite likelihood's scale allows for all that these clusters do."""
    if not estimate.kind.covariances.is_composite or estimate.rows.weights is not None:
        return False
    assert estimate.rows.strata is not None
    return is_nested(codes, estimate.rows.strata)


def _whole_meat(two_way: TwoWay, blind: Floats | None) -> Floats:
    """Without the blind directions, whose meaningless variances a repair would spread."""
    if blind is None:
        return two_way.within(np.eye(len(two_way.shared)))
    seen: Floats = np.linalg.svd(blind)[2][len(blind) :]
    return seen.T @ two_way.within(seen) @ seen


def _factor(estimate: Estimate, kind: str, codes: Ints, clusters: tuple[Ints, ...]) -> float:
    """Stata's: it counts the coefficients for least squares only."""
    if kind != "CR1":
        return 1.0
    if estimate.groups:
        return estimate.groups.cr1_factor(clusters)
    count, problem = int(codes.max()) + 1, estimate.problem
    if not problem.kind.is_quadratic:
        return count / (count - 1)
    return count / (count - 1) * (problem.rows.observations - 1) / estimate.residual_df
