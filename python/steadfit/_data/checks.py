"""Checks of the outcome and the other per-row inputs."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints, listing
from steadfit._base.sizes import MAX_COUNT, MAX_MAGNITUDE, MAX_ROWS
from steadfit._data.rows import NO_INSTANTS, NO_ROWS, Instants, Rows

from .blocks import Columns
from .numbers import finite_vector, positions
from .times import has_no_length

SIZES = ("weights", "frequencies", "trials")  # a row where one of these is 0 is left out


class Rule(NamedTuple):
    """Values run from 0 to `most`."""

    most: float
    whole: bool
    wording: str
    remedy: str


_SIZE = Rule(np.inf, False, "not be negative", "Correct or drop those rows.")
_TIME = _SIZE._replace(remedy="Correct or drop those rows, or give start times.")
_REPEATS = Rule(
    MAX_COUNT,
    True,
    f"be whole counts up to {MAX_COUNT:g}",
    "A regression takes sampling or precision weights as weights=.",
)
EVENT = Rule(1, True, "be 0/1 or boolean", "Say which value is the event, as in `status == 2`.")
GIVE_TRIALS = 'pass the totals as trials= to glm(family="binomial")'


def used_rows(X: Columns, used: Bools | None) -> tuple[Columns, Ints]:
    """The rows that `RowChecker.read` found to be used, and the positions of the others."""
    return (X, NO_ROWS) if used is None else (X[used], np.flatnonzero(~used))


def count_instants(instant: Bools, event: Floats, frequencies: Floats | None) -> Instants:
    """Of the rows that are otherwise usable, those marked as having no time at risk."""
    if instant.all():
        raise InputError(
            "Every row starts when it stops, so none is ever at risk. Check the two times."
        )
    events = instant & (event != 0)
    total = events.sum() if frequencies is None else frequencies[events].sum()
    return Instants(int(instant.sum()), round(total))


class RowChecker:
    """Turns per-row inputs into `Rows`, naming inputs and rows as the user knows them."""

    def __init__(
        self,
        check_outcome: Callable[[Rows, "RowChecker"], None],
        labels: Mapping[str, str],
        kept: Ints | None = None,
        *,
        fractional: Collection[str] = (),
        adds_outcomes: bool = False,
        needs_events: bool = True,
    ) -> None:
        self._check_outcome, self._labels, self._kept = check_outcome, labels, kept
        self._fractional = fractional  # the counts that need not be whole
        self._adds_outcomes = adds_outcomes  # as a formula's a + b ~ x does
        self._needs_events = needs_events
        self.instants = NO_INSTANTS  # that `read` left out

    def read(
        self, inputs: Mapping[str, object], count: int, *, drop_instants: bool = False
    ) -> tuple[Rows, Bools | None]:
        """The rows that are used, and which those are if any is not. Strata are codes already."""
        if not 0 < count <= MAX_ROWS:
            raise InputError(f"The data have {count:,} rows. Pass from 1 to {MAX_ROWS:,}.")
        arrays: dict[str, Any] = {
            name: v if name in ("strata", "crossed") else finite_vector(v, self.label(name), count)
            for name, v in inputs.items()
            if v is not None or name in ("y", "time")
        }
        rows, used = Rows(**arrays), None
        for name in SIZES:
            if name in arrays:
                self._check_size(arrays[name], name)
                used = arrays[name] > 0 if used is None else used & (arrays[name] > 0)
        self._check_outcome(rows, self)
        if rows.time is not None and rows.start is None:
            self.require("time", rows.time, _TIME)
        if used is not None and not used.any():
            given = " or ".join(name for name in SIZES if name in arrays)
            raise InputError(f"Every row has {given} of 0. Keep at least one row.")
        if rows.start is not None:
            used = self._check_intervals(rows, used, drop_instants)
        if used is not None and used.all():
            used = None
        if used is not None:
            rows = rows.take(used)
        if self._needs_events and rows.time is not None and not np.count_nonzero(rows.y):
            raise InputError(
                f"{self.label('y')} has no events, and the model needs at least one. "
                "Check which value marks an event."
            )
        return rows, used

    def label(self, name: str) -> str:
        return self._labels.get(name, name)

    def refuse(self, wrong: Bools, name: str, values: Floats, rule: str, remedy: str) -> NoReturn:
        found = listing(np.unique(values[wrong])[:3].tolist())
        raise InputError(
            f"{self.label(name)} must {rule}, but has {found} in "
            f"{positions(wrong, self._kept)}. {remedy}"
        )

    def require(self, name: str, values: Floats, rule: Rule) -> None:
        if (wrong := _core.misfits(values, 0, rule.most, rule.whole)) is not None:
            self.refuse(wrong, name, values, rule.wording, rule.remedy)

    def check_competing(self, rows: Rows) -> None:
        if rows.competing is None:
            return
        self.require("competing", rows.competing, EVENT)
        if (both := rows.y * rows.competing > 0).any():
            raise InputError(
                f"{self.label('y')} and {self.label('competing')} both hold in "
                f"{positions(both, self._kept)}, but a row ends in the event or in a competing "
                "one. Count only whichever came first."
            )

    def refuse_trials(self, rows: Rows) -> None:
        if rows.trials is not None:
            raise InputError("trials is for family='binomial'. For exposure use an offset.")

    def refuse_added_outcomes(self) -> None:
        if self._adds_outcomes:
            label = self.label("y").strip("`")
            raise InputError(
                f"The outcome {label} would add its columns up. For successes and failures, put "
                f"the successes on the left and {GIVE_TRIALS}. For either of two events write "
                f"(a == 1) | (b == 1), and for the sum I({label})."
            )

    def _check_size(self, values: Floats, name: str) -> None:
        self.require(name, values, _SIZE)
        if name != "weights" and name not in self._fractional:
            self.require(name, values, _REPEATS)
        elif (invisible := (values > 0) & (values < values.max() / MAX_MAGNITUDE)).any():
            rule = f"be within a factor of {MAX_MAGNITUDE:g} of the largest"
            self.refuse(invisible, name, values, rule, "Set such weights to 0.")

    def _check_intervals(self, rows: Rows, used: Bools | None, drop_instants: bool) -> Bools | None:
        """The rows that are still used."""
        assert rows.start is not None
        assert rows.time is not None
        instant = has_no_length(rows.start, rows.time) & drop_instants
        if (wrong := (rows.start >= rows.time) & ~instant).any():
            rule = f"be less than {self.label('time')}"
            remedy = "A row is at risk in (start, stop], so correct or drop those rows."
            self.refuse(wrong, "start", rows.start, rule, remedy)
        if not instant.any():
            return used
        used = np.ones(len(rows), bool) if used is None else used
        usable = rows.take(used)
        self.instants = count_instants(instant[used], usable.y, usable.frequencies)
        return used & ~instant
