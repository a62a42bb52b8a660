"""The table of standardized outcomes: each beside its difference and ratio."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steadfit._analyses.effects import Effect
from steadfit._analyses.standardization.standardize import Standardized
from steadfit._base import InputError
from steadfit._summary.labels import Labeller

from .cells import estimate_text, pvalue_text
from .grid import INDENT, Grid
from .lines import REFERENCE, SEPARATED, Cell

_MOST_ROWS = 200
_PERCENTAGES = ("risk", "survival", "probability", "cumulative incidence")


def of_standardized(result: Standardized, labeller: Labeller, digits: int) -> Grid:
    if len(result.estimates) > _MOST_ROWS:
        raise InputError(
            f"The table would have {len(result.estimates):,} lines. Give standardize() a few "
            "times= or values=."
        )
    names = [str(name) for name in result.estimates.index.names]
    place, is_share = names.index(result.exposure), result.measure in _PERCENTAGES
    differences, ratios = result.difference.to_dict("index"), result.ratio.to_dict("index")

    def text(row: Mapping[Any, float], *, is_ratio: bool = False) -> str:
        if np.isnan(row["estimate"]):
            return "Not defined"
        values = np.array([row["estimate"], row["lower"], row["upper"]])
        with np.errstate(divide="ignore"):
            estimate, lower, upper = (
                np.log(values) if is_ratio else values * (100 if is_share else 1)
            )
        places = digits - 1 if is_share and not is_ratio else digits
        return estimate_text(Cell(Effect(estimate, row["se"], lower, upper)), is_ratio, places)

    blocks: dict[str, list[list[str]]] = {}
    for key, row in result.estimates.to_dict("index").items():
        values = key if isinstance(key, tuple) else (key,)
        held = {name: v for name, v in zip(names, values, strict=True) if name != result.exposure}
        cells = [INDENT + labeller.value(result.exposure, values[place]), text(row)]
        if key in differences:
            cells += text(differences[key]), pvalue_text(differences[key]["pvalue"])
            cells += text(ratios[key], is_ratio=True), pvalue_text(ratios[key]["pvalue"])
        else:
            cells += REFERENCE, "", REFERENCE, ""
        heading = labeller.name(result.exposure) + f" ({labeller.setting(held)})" * bool(held)
        blocks.setdefault(heading, []).append(cells)

    interval = f"({100 * result.level:g}% CI)"
    header = [
        ("", f"{result.measure.capitalize()}{', %' * is_share} {interval}"),
        ("Difference", f"{'Percentage points' if is_share else 'Estimate'} {interval}"),
        ("Difference", "p"),
        ("Ratio", f"Estimate {interval}"),
        ("Ratio", "p"),
    ]
    rows = [
        row for heading, own in blocks.items() for row in ([heading, *[""] * len(header)], *own)
    ]
    notes = [f"Regression standardization. Covariance: {result.covariance}.", *result.notes]
    if result.separated:
        notes.append(SEPARATED)
    return Grid(header, rows, notes)
