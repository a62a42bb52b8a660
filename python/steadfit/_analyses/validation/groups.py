"""Predicted against observed risk, in groups of similar prediction."""

import numpy as np
import pandas as pd

from steadfit import _core
from steadfit._base import Floats, Ints
from steadfit._base.quantiles import quantile_rows
from steadfit._inference.significance import normal_critical_value

from .observed import Observed

_EVENTS_EACH = 10
_FEWEST, _MOST = 3, 10


def risk_cuts(risks: Floats, observed: Observed) -> Floats:
    """They lie between two rows' risks, and give groups of about equal weight."""
    is_known = observed.weight > 0
    risks, events = risks[is_known], observed.event[is_known]
    count = int(np.clip(min(events.sum(), (1 - events).sum()) // _EVENTS_EACH, _FEWEST, _MOST))
    shares, weights = np.arange(1, count) / count, observed.weight[is_known]
    tops = risks[quantile_rows(risks, shares, weights)]
    ordered = np.sort(risks)
    above = np.unique(ordered.searchsorted(tops * (1 + 1e-10), "right"))
    above = above[above < len(ordered)]
    return (ordered[above - 1] + ordered[above]) / 2


def calibration_groups(
    found: _core.Performance, cuts: Floats, observed: Observed, units: Ints
) -> pd.DataFrame:
    group, weight = cuts.searchsorted(found.risks), observed.weight
    totals = np.bincount(group, weight)
    predicted, share = (
        np.bincount(group, weight * v) / totals for v in (found.risks, observed.event)
    )

    weights, excesses = (np.nansum(t[1:], axis=0) for t in (found.group_weight, found.group_excess))
    with np.errstate(invalid="ignore"):  # with very few draws, no prediction may fall in a group
        in_sample, in_data = np.nan_to_num(excesses / weights).reshape(2, -1)

    residuals, size = weight * (observed.event - share[group]), np.empty(len(totals))
    for k, total in enumerate(totals):
        own = group == k
        variance = np.square(np.bincount(units[own], residuals[own])).sum() / total**2
        size[k] = total**2 / np.square(weight[own]).sum()
        if variance > 1e-20:
            size[k] = min(size[k], share[k] * (1 - share[k]) / variance)
    lower, upper = _wilson(share, size)
    corrected = np.clip(share - (in_sample - in_data), 0, 1)
    counts = np.bincount(group[observed.has_risk(found.risks)])
    columns = {"n": counts, "predicted": predicted, "observed": share}
    return pd.DataFrame({**columns, "lower": lower, "upper": upper, "corrected": corrected})


def _wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    pull = normal_critical_value(0.95) ** 2 / size
    half_width = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    lower, upper = ((share + pull / 2 + sign * half_width) / (1 + pull) for sign in (-1, 1))
    return lower.clip(0, 1), upper.clip(0, 1)
