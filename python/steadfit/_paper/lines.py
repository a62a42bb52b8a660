"""The lines that a paper's table and a forest plot are made of."""

import math
from dataclasses import dataclass

from steadfit._analyses.effects import Effect
from steadfit._inference.significance import GAP, has_gap_at_zero
from steadfit._summary.summary import NOT_CONVERGED_NOTE

MARK = "†"
GAP_MARK = "‡"
REFERENCE = "Reference"
NOT_ESTIMABLE = "Not estimable"
SEPARATED = "The data are separated, so these estimates rest partly on the penalty."


@dataclass(frozen=True)
class Cell:
    """One model's entry in a line. `effect` is on the coefficient scale."""

    effect: Effect | None = None
    remark: str = ""  # in place of an effect
    pvalue: float = math.nan
    test_failed: bool = False
    has_gap: bool = False  # whether the test rejects 0 between the limits

    @property
    def has_failure(self) -> bool:
        """Whether the fit for its test, or for one of its limits, did not converge."""
        effect = self.effect
        if effect is None or math.isnan(effect.se):
            return self.test_failed
        return self.test_failed or math.isnan(effect.lower) or math.isnan(effect.upper)


@dataclass(frozen=True)
class Line:
    label: str
    cells: tuple[Cell, ...]
    counts: str = ""
    indented: bool = False
    section: str = ""  # the heading that it falls under, if the labels repeat under several
    arms: tuple[str, ...] = ()  # the counts in each of the groups that it compares
    is_overall: bool = False


@dataclass(frozen=True)
class Listing:
    lines: list[Line]
    models: tuple[str, ...]  # a heading for each cell of a line
    ratio: str | None  # what exp(coefficient) is, if anything
    level: float
    count_heading: str
    notes: list[str]
    pvalue_heading: str = "p"
    subject: str = ""  # what is estimated, if every line estimates the same
    total: str = ""  # the counts of all the rows
    arm_headings: tuple[str, ...] = ()
    overall: tuple[Line, ...] = ()  # what subgroups are compared with

    @property
    def scale(self) -> str:
        return f"{(self.ratio or 'coefficient').capitalize()} ({100 * self.level:g}% CI)"

    @property
    def marks(self) -> list[str]:
        """A note for each mark that is in use."""
        cells, notes = [cell for line in self.lines for cell in line.cells], []
        if any(cell.effect and cell.effect.separated for cell in cells):
            notes.append(
                f"{MARK} Finite only through Firth's penalty: rely on the limits, not the estimate."
            )
        if any(cell.has_gap for cell in cells):
            notes.append(f"{GAP_MARK} The confidence set {GAP}")
        if any(cell.has_failure for cell in cells):
            notes.append(NOT_CONVERGED_NOTE)
        return notes


def cell_of(row: Effect, level: float) -> Cell:
    failed = math.isnan(row.pvalue) and not math.isnan(row.se)
    has_gap = has_gap_at_zero(row.lower, row.upper, row.pvalue, level)
    return Cell(row, pvalue=row.pvalue, test_failed=failed, has_gap=has_gap)


def counts_text(events: float | None, n: float) -> str:
    return f"{n:,.0f}" if events is None else f"{events:,.0f}/{n:,.0f}"
