"""The groups that a term compares, and their counts."""

import math

import numpy as np

from steadfit._base import Floats, InputError, Ints
from steadfit._data.rows import Rows
from steadfit._models import Problem
from steadfit._models.within.counting import is_nested


def two_values(x: Floats) -> tuple[tuple[float, float], Ints] | None:
    """Those of a column that has only two but for rounding, and which of them each row has."""
    low, high = float(x.min()), float(x.max())
    if not np.minimum(x - low, high - x).max() < 1e-11 * (high - low):
        return None
    decimals = 8 - math.floor(math.log10(high - low))
    values = round(low, decimals) + 0.0, round(high, decimals) + 0.0  # never -0
    return values, (x > (low + high) / 2).astype(np.int64)


def are_compared(values: tuple[float, float]) -> bool:
    """A coefficient is per unit, so it compares two values only if they are 1 apart."""
    return math.isclose(values[1] - values[0], 1)


def level_counts(rows: Rows, codes: Ints, levels: int = 0) -> Floats:
    """A row for each level, with its events and its observations."""
    events = rows.y if rows.frequencies is None else rows.y * rows.frequencies
    return np.column_stack([np.bincount(codes, v, levels) for v in (events, rows.copies)])


def require_varies_within_groups(problem: Problem, name: str) -> None:
    """Its interactions may still be estimable, but they are only a part of its effect."""
    encoder, rows = problem.encoder, problem.rows
    if encoder is None or rows.strata is None or encoder.parsed.defines_strata(name):
        return
    constants = problem.kind.shared_constants(rows, False)
    used = slice(None) if constants is None else constants >= 0
    values = encoder.data[name].factorize()[0][used]
    for codes, label in zip(rows.factors, encoder.parsed.group_labels, strict=True):
        if is_nested(codes[used], values):
            raise InputError(
                f"{name!r} is constant within each informative level of {label}, and those levels "
                "are not compared, so it has no effect to estimate. Ask for another column's "
                "effect at its values, or fit without the groups."
            )
