"""Checks of the outcome and the other per-row inputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import _core
from .._errors import InputError
from .._limits import MAX_COUNT, MAX_EFRON_REPEATS, MAX_MAGNITUDE, MAX_ROWS
from .._problem import NO_ROWS, Rows, Spec
from .._types import Bools, Floats, Ints
from .._wording import listing
from .numbers import finite_vector, positions, refuse_unusable

SIZES = ("weights", "frequencies", "trials")  # a row where one of these is 0 is left out


class _Rule(NamedTuple):
    """Values run from 0 to `most`."""

    most: float
    whole: bool
    wording: str
    remedy: str


_SIZE = _Rule(np.inf, False, "not be negative", "Correct or drop those rows.")
_TIME = _SIZE._replace(remedy="Correct or drop those rows, or give start times.")
_REPEATS = _Rule(
    MAX_COUNT,
    True,
    f"be whole counts up to {MAX_COUNT:g}",
    "Pass sampling or precision weights as weights=.",
)
_EVENT = _Rule(1, True, "be 0/1 or boolean", "Say which value is the event, as in `status == 2`.")
_AMOUNT = _Rule(MAX_COUNT, False, f"be from 0 to {MAX_COUNT:g}", "Correct those rows.")
_COUNT = _Rule(
    MAX_COUNT,
    True,
    "hold whole counts",
    "For a rate, pass the count with an offset of log(exposure).",
)


def used_rows(X: Floats, used: Bools | None) -> tuple[Floats, Ints]:
    """The rows that `RowChecker.read` found to be used, and the positions of the others."""
    return (X, NO_ROWS) if used is None else (X[used], np.flatnonzero(~used))


class RowChecker:
    """Turns per-row inputs into `Rows`, naming inputs and rows as the user knows them."""

    def __init__(self, spec: Spec, labels: Mapping[str, str], kept: Ints | None = None) -> None:
        self._spec, self._labels, self._kept = spec, labels, kept

    def read(self, inputs: Mapping[str, object], count: int) -> tuple[Rows, Bools | None]:
        """The rows that are used, and which those are if any is not. Strata are codes already."""
        if not 0 < count <= MAX_ROWS:
            raise InputError(f"The data have {count:,} rows. Pass from 1 to {MAX_ROWS:,}.")
        arrays: dict[str, Any] = {
            name: v if name == "strata" else finite_vector(v, self._label(name), count)
            for name, v in inputs.items()
            if v is not None or name in ("y", "time")
        }
        rows, used = Rows(**arrays), None
        for name in SIZES:
            if name in arrays:
                self._check_size(arrays[name], name)
                used = arrays[name] > 0 if used is None else used & (arrays[name] > 0)
        self._check_outcome(rows)
        if used is not None and used.all():
            used = None
        if used is not None:
            if not used.any():
                given = " or ".join(name for name in SIZES if name in arrays)
                raise InputError(f"Every row has {given} of 0. Keep at least one row.")
            rows = rows.take(used)
        self._check_events(rows)
        return rows, used

    def _label(self, name: str) -> str:
        return self._labels.get(name, name)

    def _refuse(self, wrong: Bools, name: str, values: Floats, rule: str, remedy: str) -> NoReturn:
        found = listing(np.unique(values[wrong])[:3].tolist())
        raise InputError(
            f"{self._label(name)} must {rule}, but has {found} in "
            f"{positions(wrong, self._kept)}. {remedy}"
        )

    def _require(self, name: str, values: Floats, rule: _Rule) -> None:
        if (wrong := _core.misfits(values, 0, rule.most, rule.whole)) is not None:
            self._refuse(wrong, name, values, rule.wording, rule.remedy)

    def _check_size(self, values: Floats, name: str) -> None:
        self._require(name, values, _SIZE)
        if name != "weights":
            self._require(name, values, _REPEATS)
        elif (invisible := (values > 0) & (values < values.max() / MAX_MAGNITUDE)).any():
            rule = f"be within a factor of {MAX_MAGNITUDE:g} of the largest"
            self._refuse(invisible, name, values, rule, "Set such weights to 0.")

    def _check_outcome(self, rows: Rows) -> None:
        y, family = rows.y, self._spec.family
        if rows.trials is not None:
            if family != "binomial":
                raise InputError("trials is for family='binomial'. For exposure use an offset.")
            if (wrong := (y < 0) | (y > rows.trials) | (y != np.rint(y))).any():
                remedy = "Pass the number of successes, not their proportion."
                self._refuse(wrong, "y", y, "be a whole number from 0 to trials", remedy)
        elif family in ("cox", "binomial"):
            self._require("y", y, _EVENT)
        elif family == "poisson":
            self._require("y", y, _AMOUNT)
            if self._spec.firth:
                self._require("y", y, _COUNT)
        elif 0 < rows.largest_outcome < 1 / MAX_MAGNITUDE:
            refuse_unusable(y, self._label("y"))

        if rows.time is None:
            return
        if rows.start is None:
            self._require("time", rows.time, _TIME)
        elif (wrong := rows.start >= rows.time).any():
            rule = f"be less than {self._label('time')}"
            remedy = "A row is at risk in (start, stop], so correct or drop those rows."
            self._refuse(wrong, "start", rows.start, rule, remedy)

    def _check_events(self, rows: Rows) -> None:
        if self._spec.family != "cox":
            return
        if not np.count_nonzero(rows.y):
            raise InputError(
                f"{self._label('y')} has no events, and a Cox model needs at least one. "
                "Check which value marks an event."
            )
        repeats_cost = self._spec.ties == "efron" and rows.frequencies is not None
        if repeats_cost and rows.events > len(rows) + MAX_EFRON_REPEATS:
            raise InputError(
                f"frequencies add up to {rows.events:,} events, and Efron's method is limited to "
                f"{MAX_EFRON_REPEATS:,} repeats. Use ties='breslow'."
            )
