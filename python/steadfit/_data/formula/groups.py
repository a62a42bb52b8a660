"""A survival formula whose terms only sort the rows into groups."""

from dataclasses import dataclass

import numpy as np

from steadfit._base import InputError, Ints, listing
from steadfit._base.sizes import MAX_SUBGROUPS
from steadfit._data.checks import EVENT, RowChecker
from steadfit._data.frames.labels import level_name
from steadfit._data.rows import Instants, Rows
from steadfit._data.tables import in_memory

from .design import read_formula
from .expressions import plain_name
from .outcome import refuse_outcome_in_terms
from .strata import learn_strata


@dataclass(frozen=True)
class Grouped:
    formula: str
    time_label: str
    rows: Rows
    group: Ints
    levels: list[list[tuple[str, str]]]  # each group's columns, with its level of each
    dropped: Ints
    instants: Instants


def read_groups(
    formula: str, data: object, competing: object, frequencies: object, missing: str
) -> Grouped:
    per_row = {"competing": competing, "frequencies": frequencies}
    parsed, scope, outcome, inputs, dropped, instants, *_ = read_formula(
        formula, in_memory(data), survival=True, per_row=per_row, missing=missing
    )
    if parsed.offsets:
        raise InputError("Unadjusted curves have no use for offset(). Remove it from the formula.")
    strata = learn_strata(parsed.strata, scope)[1] if parsed.strata else None
    refuse_outcome_in_terms(parsed, outcome, strata, advice="")
    factors = list(dict.fromkeys(factor for term in parsed.terms for factor in term.factors))
    group = np.zeros(scope.rows, np.int64)
    levels: list[list[tuple[str, str]]] = [[]]
    if factors:
        learned, group = learn_strata(factors, scope)
        if (count := len(learned.combinations)) > MAX_SUBGROUPS:
            raise InputError(
                f"{listing([factor.label for factor in factors])} would make {count:,} curves, and "
                f"the limit is {MAX_SUBGROUPS}. Cut a measurement into groups, as in I(age > 60)."
            )
        for_each = [(plain_name(v.expression), v.levels) for v in learned.variables]
        levels = [
            [(name, level_name(own[k])) for (name, own), k in zip(for_each, codes, strict=True)]
            for codes in learned.combinations.tolist()
        ]

    labels = {role: f"`{expression.label}`" for role, expression in parsed.outcome.items()}
    kept = np.delete(np.arange(scope.rows + len(dropped)), dropped)
    checker = RowChecker(_check_outcome, labels, kept, needs_events=False)
    rows = checker.read({**outcome, **inputs, "strata": strata}, scope.rows)[0]
    return Grouped(formula, parsed.outcome["time"].label, rows, group, levels, dropped, instants)


def _check_outcome(rows: Rows, checker: RowChecker) -> None:
    checker.require("y", rows.y, EVENT)
    checker.check_competing(rows)
