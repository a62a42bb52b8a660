"""What the frames from `subgroups` and `scan_outcomes` share on their way to lines."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from steadfit._analyses.effects import Effect
from steadfit._base import InputError, listing
from steadfit._summary.labels import Labeller

from .lines import NOT_ESTIMABLE, Cell, cell_of

_LONGEST_REMARK = 29


def flat(frame: pd.DataFrame, source: str, needed: list[str]) -> pd.DataFrame:
    """The frame with its keys as columns, wherever the user has put them."""
    keys = [key for key in frame.index.names if key is not None and key not in frame]
    columns = frame.reset_index(keys).reset_index(drop=True)
    if lost := [name for name in needed if name not in columns]:
        raise InputError(
            f"The frame from {source}() has lost {listing(lost)}. Pass it with all its columns "
            'and index levels. To keep some rows, use a mask or a list, as in frame.loc[["sex"]].'
        )
    if columns.empty:
        raise InputError(f"The frame from {source}() has no rows left. Keep at least one.")
    return columns


def comparisons_in(facts: Mapping[Any, Any], labeller: Labeller) -> tuple[dict[str, str], str]:
    """What each coefficient compares, and that again if there is only one."""
    each = {k: labeller.comparison(k, parts) for k, parts in facts["comparisons"].items()}
    return each, next(iter(each.values())) if len(each) == 1 else ""


def row_cell(row: Mapping[Any, Any], facts: Mapping[Any, Any]) -> tuple[Cell, str]:
    """The row's cell, and why it has no estimate if that is too long to stand in it."""
    effect = Effect._make(map(row.get, Effect._fields))
    if math.isnan(effect.estimate):
        if len(row["status"]) <= _LONGEST_REMARK:
            return Cell(remark=row["status"].capitalize()), ""
        return Cell(remark=NOT_ESTIMABLE), row["status"]
    if facts["exponentiated"]:
        with np.errstate(divide="ignore"):
            estimate, lower, upper = np.log([effect.estimate, effect.lower, effect.upper]).tolist()
        effect = effect._replace(estimate=estimate, lower=lower, upper=upper)
    return cell_of(effect, facts["level"]), ""
