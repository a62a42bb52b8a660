"""The first pass of a fit: it checks every row, counts them, and takes a sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from steadfit._base import Floats, InputError
from steadfit._data.remote import Remote, needs_rows
from steadfit._data.rows import Instants, Rows
from steadfit._models import Problem

from .passes import Most, Part, Reading, over_blocks
from .samples import Extremes, Sample, extreme_rows, random_rows

# From a fit to so many rows, one Newton step comes within a standard error of that to 100 million.
SAMPLE_ROWS = 1 << 18
_SAMPLE_VALUES = 1 << 23


class Counts(NamedTuple):
    rows: int
    observations: float
    frequencies: float
    events: float
    strata: int
    clusters: int
    with_fractions: int  # partitions
    largest_outcome: Most
    most_trials: Most
    offsets: tuple[Most, Most]  # the largest, and minus the least
    sample: Sample
    extremes: Extremes


class Census(NamedTuple):
    given: int
    instants: Instants
    counts: Counts


@dataclass(frozen=True)
class RemoteRows(Rows):
    """Each input that the fit has is a `Remote`."""

    counts: Counts = field(kw_only=True)

    @property
    def repeats(self) -> Floats | None:
        if self.frequencies is None and self.trials is None:
            return None
        return cast(Floats, Remote("repeats", len(self), self.counts.observations))

    @property
    def has_fractions(self) -> bool:
        return self.counts.with_fractions > 0

    @property
    def largest_outcome(self) -> float:
        return self.counts.largest_outcome.value

    @property
    def strata_count(self) -> int:
        return 1 if self.strata is None else self.counts.strata

    @property
    def events(self) -> int:
        return round(self.counts.events)


class PartitionedProblem(Problem):
    def require(self, analysis: str) -> None:
        if analysis not in ("criteria", "save"):
            raise needs_rows(f"{analysis}()")


def take_census(blocks: Sequence[Any], read: Callable[[Any], Reading], width: int) -> Census:
    quota = -(-min(SAMPLE_ROWS, _SAMPLE_VALUES // width) // len(blocks))
    census: Census = over_blocks(blocks, partial(_census_of, read, quota))
    if census.counts is None:
        raise no_rows_error(census.given)
    return census


def no_rows_error(given: int) -> InputError:
    if not given:
        return InputError("The data has no rows. Check how it was read or filtered.")
    return InputError(
        f"None of the {given:,} rows can be used: each lacks a value, has a count of 0 or has no "
        "time at risk. Leave the emptiest columns out of the model, or fill them in."
    )


def remote_rows(counts: Counts) -> RemoteRows:
    totals, largest = {"frequencies": counts.frequencies}, {"trials": counts.most_trials.value}
    inputs: dict[str, Any] = {
        name: Remote(name, counts.rows, totals.get(name), largest.get(name))
        for name in Rows.__dataclass_fields__
        if getattr(counts.sample.rows, name) is not None
    }
    return RemoteRows(**inputs, counts=counts)


def _census_of(read: Callable[[Any], Reading], quota: int, block: Any) -> Census:
    part, given, instants = read(block)
    return Census(given, instants, cast(Counts, part and _counts_of(part, quota)))


def _counts_of(part: Part, quota: int) -> Counts:
    rows = part.problem.rows
    extremes = Sample.of(part, extreme_rows(part.blocks))
    if not np.isfinite(extremes.X).all():
        part.problem.build(part.blocks)  # which names the column
    offset = np.zeros(1) if rows.offset is None else rows.offset
    return Counts(
        rows=len(rows),
        observations=rows.observations,
        frequencies=len(rows) if rows.frequencies is None else rows.frequencies.sum(),
        events=float(rows.y.sum() if rows.frequencies is None else rows.y @ rows.frequencies),
        strata=rows.strata_count,
        clusters=0 if part.clusters is None else int(part.clusters.max()) + 1,
        with_fractions=int(rows.has_fractions),
        largest_outcome=Most(rows.largest_outcome),
        most_trials=Most(1 if rows.trials is None else rows.trials.max()),
        offsets=(Most(offset.max()), Most(-offset.min())),
        sample=Sample.of(part, random_rows(rows, quota)),
        extremes=Extremes(extremes),
    )
