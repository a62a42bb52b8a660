"""The checked per-row inputs of a fit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, Ints

INTERCEPT = "Intercept"
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Rows:
    """Private copies of the per-row inputs, for the rows kept, in the user's order."""

    y: Floats  # the outcome, the number of successes, or Cox's event indicator
    time: Floats | None = None
    start: Floats | None = None
    competing: Floats | None = None  # whether the row ends in a competing event
    strata: Ints | None = None  # codes from 0
    trials: Floats | None = None
    offset: Floats | None = None
    weights: Floats | None = None  # as given: see `unit_weights`
    frequencies: Floats | None = None  # whole, except from scikit-learn's sample_weight
    efron_steps: Floats | None = None  # what each event adds to a tie, if not its frequency
    crossed: Ints | None = None  # a column of codes for each factor that crosses the strata

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: Ints | Bools) -> Rows:
        inputs = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return replace(self, **{name: v[index] for name, v in inputs.items() if v is not None})

    @property
    def repeats(self) -> Floats | None:
        """How many observations each row stands for."""
        return _product(self.frequencies, self.trials)

    @property
    def has_sizes(self) -> bool:
        """Whether there are weights, frequencies or trials, of which a 0 leaves a row out."""
        return self.weights is not None or self.repeats is not None

    @property
    def copies(self) -> Floats:
        """`repeats`, with ones where there are none."""
        return np.ones(len(self)) if self.repeats is None else self.repeats

    @cached_property
    def unit_weights(self) -> Floats | None:
        """The weights, scaled to mean 1 over the observations."""
        if self.weights is None:
            return None
        relative: Floats = self.weights / self.weights.max()
        return relative / float(np.average(relative, weights=self.repeats))

    @property
    def total_weights(self) -> Floats | None:
        """Each row's share of the sample. They add up to the number of observations."""
        return self.repeats if self.weights is None else _product(self.unit_weights, self.repeats)

    @property
    def response(self) -> Floats:
        """The outcome of the row's average observation: with trials, a proportion."""
        return self.y if self.trials is None else self.y / self.trials

    @cached_property
    def has_fractions(self) -> bool:
        return _core.misfits(self.y, -np.inf, np.inf, True) is not None

    @cached_property
    def largest_outcome(self) -> float:
        """max |y|, without a temporary array."""
        return float(max(self.y.max(), -self.y.min()))

    @cached_property
    def observations(self) -> int:
        """With fractional frequencies it is rounded up and `events` down, so they stay apart."""
        return len(self) if self.repeats is None else max(len(self), math.ceil(self.repeats.sum()))

    @property
    def factors(self) -> list[Ints]:
        """The codes of each factor whose levels have their own intercepts or baseline hazards."""
        first = [] if self.strata is None else [self.strata]
        return first if self.crossed is None else [*first, *self.crossed.T]

    @property
    def strata_count(self) -> int:
        """How many strata have rows."""
        return 1 if self.strata is None else int(np.count_nonzero(np.bincount(self.strata)))

    @cached_property
    def events(self) -> int:
        if self.frequencies is None:
            return round(float(self.y.sum()))
        return max(math.floor(self.y @ self.frequencies), int(self.y.any()))

    @property
    def competing_events(self) -> int | None:
        return None if self.competing is None else round(float(self.competing @ self.copies))


class Instants(NamedTuple):
    """How many rows were left out because they stop as they start, and the events among them."""

    rows: int = 0
    events: int = 0


NO_INSTANTS = Instants()


def _product(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a * b
