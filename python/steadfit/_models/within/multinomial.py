"""Multinomial logistic regression, given each group's counts by level (Chamberlain 1980)."""

from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints, listing
from steadfit._data.blocks import Columns
from steadfit._data.levels import NO_LEVELS, Levels
from steadfit._data.rows import Rows
from steadfit._models.categories.multinomial import Multinomial
from steadfit._models.kind import Covariances

from .conditional import SANDWICHES
from .counting import NO_INTERCEPTS
from .exchanges import exchange_separation
from .stacked import Stacking, Tally, each, rows_of

# The product of (count + 1) over a stratum's levels, if it has over two. Its time is in proportion.
_MOST_COUNT_VECTORS = 20_000


class Choices(NamedTuple):
    """Copies of the rows. Each stands for the log odds of one level against another."""

    source: Ints
    level: Ints
    against: Ints

    @classmethod
    def of(cls, tally: Tally) -> "Choices":
        """A row for each level of the group. With two levels one row does, as in matched sets."""
        counts = tally.slot_counts
        source, slots = tally.copied(np.where(counts > 2, counts, counts - 1))
        is_binary = counts[source] == 2
        levels = tally.level_of_slot
        return cls(source, levels[slots + is_binary], levels[slots] * is_binary)

    def signs(self, level: int) -> Floats:
        """The factor on this level's linear predictor."""
        return np.where(self.level == level, 1.0, 0.0) - np.where(self.against == level, 1.0, 0.0)

    def columns(self, blocks: Sequence[Columns], tally: Tally, levels: int) -> list[Columns]:
        """A column for each coefficient. Only differences within a group matter."""
        anchors = np.zeros(tally.groups.max() + 1, np.int64)
        anchors[tally.groups] = np.arange(len(tally.groups))
        origins = anchors[tally.groups[self.source]]
        own: list[Any] = [rows_of(X, self.source) - rows_of(X, origins) for X in blocks]
        return [_scaled(X, self.signs(level)) for level in range(1, levels) for X in own]


class ConditionalMultinomial(Stacking, Multinomial):
    refusals = MappingProxyType({**Multinomial.refusals, **NO_INTERCEPTS})

    def __init__(self, levels: Levels = NO_LEVELS) -> None:
        super().__init__(levels)
        self.covariances = Covariances("model", "CR2", ("model", *SANDWICHES), None, False)
        self.wording = self.wording._replace(
            name="conditional multinomial logistic regression",
            short="conditional multinomial",
            penalty="Firth's penalized likelihood (Firth 1993)",
            method="multinomial logistic regression by the exact conditional likelihood "
            "(Chamberlain 1980){penalty}",
            compared=" within the strata that compare some level with the others",
        )

    def lacks(self, rows: Rows) -> str | None:
        """Each level must share a stratum with the first, or with one that does, and so on."""
        tally, linked = Tally(rows), np.arange(len(self.levels.names)) == 0
        for _ in self.levels.names:
            reached = np.bincount(tally.group_of_slot, linked[tally.level_of_slot]) > 0
            linked[tally.level_of_slot[reached[tally.group_of_slot]]] = True
        if linked.all():
            return None
        apart, others = (np.array(self.levels.values, object)[at] for at in (~linked, linked))
        return f"no stratum with one of {listing(list(apart))} and one of {listing(list(others))}"

    def of_copies(
        self, blocks: Sequence[Columns], rows: Rows, weights: Floats | None, threads: int
    ) -> tuple[_core.Conditional, Ints]:
        tally = Tally(rows)
        _require_small_strata(tally)
        self.require_room(int(tally.slot_counts.sum()), blocks)
        source, level, _ = choices = Choices.of(tally)
        cases = (level == tally.y[source]) * rows.copies[source]
        outcome = tally.groups[source], cases, each(rows.repeats, source), each(weights, source)
        offset = None if rows.offset is None else -choices.signs(0) * rows.offset[source]
        levels = np.where(tally.slot_counts > 2, tally.slot_counts, 0)[source]
        columns = choices.columns(blocks, tally, len(self.levels.names))
        return _core.Conditional(columns, len(source), *outcome, offset, levels, threads), source

    def solve(
        self, model: _core.Model, firth: bool, init: Floats | None, known_finite: bool, threads: int
    ) -> _core.Solution | list[int]:
        found = super().solve(model, firth, init, known_finite, threads)
        return sorted({j % len(model.extent) for j in found}) if isinstance(found, list) else found

    def chances(self, rows: Rows, expected: Floats) -> Floats:
        tally, chances = Tally(rows), np.zeros((len(rows), len(self.levels.names)))
        source, level, _ = Choices.of(tally)
        chances[source, level] = expected / rows.copies[source]
        rest = np.where(tally.slot_counts > 2, 0, 1 - chances.sum(axis=1))
        chances[np.arange(len(rows)), tally.level_of_slot[tally.first_slots]] += rest
        return chances

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        return self.separation_after(lambda margins: margins, X, rows, model)

    def separation_after(
        self, change: Callable[[Floats], Floats], X: Floats, rows: Rows, model: _core.Model
    ) -> dict[int, int]:
        tally = Tally(rows)
        source, slots = tally.copied(tally.slot_counts)
        source, slots = (part[slots != tally.own_slots[source]] for part in (source, slots))
        own = Choices(source, tally.y[source], tally.level_of_slot[slots])
        margins = change(np.hstack(own.columns([X], tally, len(self.levels.names))))  # type: ignore[arg-type]
        first = tally.first_slots[source]
        moves = tally.own_slots[source] - first, slots - first
        return exchange_separation(margins, tally.groups[source], *moves)


def _scaled(X: Any, factors: Floats) -> Columns:
    if isinstance(X, np.ndarray):
        return X * factors[:, None]
    scaled: Any = X.multiply(factors[:, None]).tocsc()
    scaled.eliminate_zeros()
    return scaled  # type: ignore[no-any-return]


def _require_small_strata(tally: Tally) -> None:
    has_many = np.bincount(tally.group_of_slot) > 2
    sizes = has_many * np.bincount(tally.group_of_slot, np.log1p(tally.observations))
    if sizes.max() < np.log(_MOST_COUNT_VECTORS + 0.5):
        return
    counts = tally.observations[tally.group_of_slot == sizes.argmax()]
    # Equal counts are the worst case, over however many of its levels a part of a stratum has.
    levels = np.arange(3, np.bincount(tally.group_of_slot).max() + 1)
    safe = int((levels * (_MOST_COUNT_VECTORS ** (1 / levels) - 1)).min())
    raise InputError(
        f"A stratum has {listing([round(count) for count in counts], limit=10)} observations at "
        "its levels, too many for the exact conditional likelihood: the product of (count + 1) may "
        f"be {_MOST_COUNT_VECTORS:,}. If every group is large, C(g) estimates their intercepts "
        f"with little bias. Or cut the large ones into parts of at most {safe} observations, "
        "without regard to the outcome, and write strata(g, part)."
    )
