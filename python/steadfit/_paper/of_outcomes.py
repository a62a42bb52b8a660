"""The lines of the frame from `scan_outcomes`."""

import pandas as pd

from steadfit._analyses.effects import Effect
from steadfit._base import joined
from steadfit._summary.labels import Labeller

from .frames import comparisons_in, flat, row_cell
from .lines import Cell, Line, Listing, counts_text

_COLUMNS = ["outcome", "term", *Effect._fields, "n", "omitted", "status"]


def of_outcomes(frame: pd.DataFrame, labeller: Labeller) -> Listing:
    frame, facts, lines = flat(frame, "scan_outcomes", _COLUMNS), frame.attrs, []
    comparisons, subject = comparisons_in(facts, labeller)
    groups = ["_exposed", "_reference"] if {"n_exposed", "n_reference"} <= set(frame) else [""]
    unestimated: dict[str, dict[str, None]] = {}  # by reason
    unadjusted: dict[str, list[str]] = {}  # by what is omitted
    for outcome, part in frame.groupby("outcome", sort=False, observed=True):
        name, records = labeller.name(str(outcome)), part.to_dict("records")
        lines += [] if subject else [Line(name, (Cell(),))]
        for row in records:
            cell, reason = row_cell(row, facts)
            if reason:
                unestimated.setdefault(reason, {})[name] = None
            shown = {} if outcome in facts["uncounted"] else row
            counts = " vs ".join(counts_text(shown.get(f"events{g}"), row[f"n{g}"]) for g in groups)
            label = name if subject else comparisons.get(row["term"], row["term"])
            lines.append(Line(label, (cell,), counts, indented=not subject))
        if omitted := records[0]["omitted"]:
            unadjusted.setdefault(omitted, []).append(name)
    notes = [f"Effect of {subject}."] * bool(subject) + facts["methods"]
    notes.append("The p-values do not allow for the number of outcomes.")
    notes += (f"{joined(list(names))}: {reason}." for reason, names in unestimated.items())
    for omitted, names in unadjusted.items():
        verb, its = ("are", "their") if names[1:] else ("is", "its")
        notes.append(
            f"{joined(names)} {verb} not adjusted for {omitted}, which {its} rows cannot estimate."
        )
    scale = facts["ratio"], facts["level"]
    return Listing(lines, ("",), *scale, facts["counts"], notes, "p", subject)
