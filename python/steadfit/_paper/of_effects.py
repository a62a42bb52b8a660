"""The lines of the frame from `effect`."""

import numpy as np
import pandas as pd

from steadfit._analyses.chosen_values.effect import COLUMNS, OUTCOME
from steadfit._analyses.effects import Effect
from steadfit._base import InputError, listing
from steadfit._summary.labels import Labeller

from .lines import REFERENCE, SEPARATED, Cell, Line, Listing, cell_of


def of_effects(result: pd.DataFrame, labeller: Labeller) -> Listing:
    (exposure, *held), facts = effect_keys(result, "paper_table"), result.attrs
    name, reference = labeller.name(exposure), labeller.value(exposure, facts["reference"])
    lines, heading = list[Line](), None
    for row in on_log_scale(result).to_dict("records"):
        setting = labeller.setting({key: row[key] for key in held if key != OUTCOME})
        label = name + f" (at {setting})" * bool(setting)
        label = f"Outcome: {row[OUTCOME]}. {label}" if OUTCOME in held else label
        if label != heading:
            heading = label
            lines += Line(label, (Cell(),)), Line(reference, (Cell(remark=REFERENCE),), "", True)
        cell = cell_of(Effect(**{column: row[column] for column in COLUMNS}), facts["level"])
        cell = Cell(remark="Same as the reference") if row["se"] == 0 else cell
        lines.append(Line(labeller.value(exposure, row[exposure]), (cell,), indented=True))
    notes = list(facts["methods"])
    if facts["separated"]:
        notes.append(SEPARATED)
    return Listing(lines, ("",), facts["ratio"], facts["level"], "", notes)


def effect_keys(result: object, caller: str) -> list[str]:
    """The columns that say what each row compares, the exposure first."""
    if not (isinstance(result, pd.DataFrame) and "is_curve" in result.attrs):
        raise InputError(
            f"{caller}() takes the frame from effect(), not this {type(result).__name__}."
        )
    keys = [result.attrs["exposure"], *result.attrs["at"]]
    if lost := [name for name in keys + COLUMNS if name not in result]:
        raise InputError(f"The frame from effect() has lost {listing(lost)}. Pass all its columns.")
    if result.empty:
        raise InputError("The frame from effect() has no rows left. Keep at least one.")
    return keys


def on_log_scale(result: pd.DataFrame) -> pd.DataFrame:
    if not result.attrs["exponentiated"]:
        return result
    with np.errstate(divide="ignore"):
        return result.assign(**{c: np.log(result[c]) for c in ("estimate", "lower", "upper")})
