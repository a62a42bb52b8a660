"""The lines of the frame from `subgroups`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from steadfit._analyses.effects import Effect
from steadfit._analyses.subgroups import OK
from steadfit._base import counted, joined
from steadfit._summary.labels import Labeller

from .frames import comparisons_in, flat, row_cell
from .lines import Cell, Line, Listing, counts_text

_KEYS = ["by", "subgroup", "term"]
_COLUMNS = [*Effect._fields, "n", "status", "interaction_pvalue", "interaction_status"]


def of_subgroups(frame: pd.DataFrame, labeller: Labeller) -> Listing:
    frame, facts, lines = flat(frame, "subgroups", _KEYS + _COLUMNS), frame.attrs, []
    comparisons, subject = comparisons_in(facts, labeller)
    notes = [f"Effect of {subject}."] * bool(subject) + facts["methods"]
    untested: dict[str, list[str]] = {}  # by reason
    unestimated: dict[str, list[str]] = {}

    def line(label: str, row: Mapping[Any, Any], key: tuple[object, ...], within: str) -> Line:
        if len(comparisons) > 1:
            label += f" ({comparisons.get(row['term'], row['term'])})"
        cell, reason = row_cell(row, facts)
        cell = Cell(cell.effect, cell.remark)  # the column of p-values is the interaction's
        if reason:
            unestimated.setdefault(reason, []).append(f"{within}, {label}")
        arms = tuple(counts_text(*arm) for arm in facts["arms"].get((*key, row["term"]), ()))
        counts = counts_text(row.get("events") if facts["shows_events"] else None, row["n"])
        return Line(label, (cell,), counts, indented=True, arms=arms)

    for by, part in frame.groupby("by", sort=False, observed=True):
        name, records = labeller.name(str(by)), part.to_dict("records")
        lines.append(Line(name, (Cell(pvalue=records[0]["interaction_pvalue"]),)))
        if (reason := records[0]["interaction_status"]) != OK:
            untested.setdefault(reason, []).append(name)
        if unlabelled := facts["unlabelled"].get(by):
            notes.append(f"{name} is missing in {counted(unlabelled, 'row')}.")
        for row in records:
            label = labeller.level(str(by), str(row["subgroup"]))
            lines.append(line(label, row, (by, row["subgroup"]), name))
    notes += (f"No test for {joined(names)}: {reason}." for reason, names in untested.items())
    notes += (f"{'; '.join(names)}: {reason}." for reason, names in unestimated.items())
    overall = tuple(
        replace(line("Overall", row, (), ""), indented=False, is_overall=True)
        for row in facts["overall"]
        if row["term"] in set(frame["term"])
    )
    scale = facts["ratio"], facts["level"]
    listed = Listing(lines, ("",), *scale, facts["counts"], notes, "p for interaction", subject)
    return replace(listed, arm_headings=_arm_headings(facts, labeller), overall=overall)


def _arm_headings(facts: Mapping[Any, Any], labeller: Labeller) -> tuple[str, ...]:
    if not facts["arms"]:
        return ()
    column, *levels = facts["arm_levels"]
    names = [labeller.level(column, level) for level in levels]
    if all(name[:1].isdigit() and len(name) < 4 for name in names):
        names = [f"{labeller.name(column)} {name}" for name in names]
    return (names[1] if len(names) == 2 else "Compared", names[0])
