"""Proportional odds within groups, each with cuts of its own (Baetschmann et al. 2015).

Each cut splits a group's rows in two, and the conditional logistic likelihoods of all the splits
are multiplied. They share their rows, so the product is only a composite likelihood.
"""

from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import NamedTuple, NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints
from steadfit._data.blocks import Columns
from steadfit._data.levels import NO_LEVELS, Levels
from steadfit._data.rows import Rows
from steadfit._models.categories.ordinal import Ordinal
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Covariances, Kind

from .conditional import SANDWICHES
from .counting import NO_INTERCEPTS
from .separation import group_separation
from .stacked import Stacking, Tally, each, rows_of

_NO_LIKELIHOOD = (
    "It counts each row at every cut, so its likelihood is only a composite one. Compare models "
    "with fit.test(), and see fit.conf_int() for limits."
)


class Splits(NamedTuple):
    """A copy of each row for each way in which the cuts split its group."""

    source: Ints
    sets: Ints  # the slot just below the split
    is_above: Bools

    @classmethod
    def of(cls, tally: Tally) -> "Splits":
        source, slots = tally.copied(tally.slot_counts - 1)
        return cls(source, slots, tally.own_slots[source] > slots)


class CompositeOrdinal(Stacking, Ordinal):
    refusals = MappingProxyType(
        {
            **Ordinal.refusals,
            **NO_INTERCEPTS,
            **dict.fromkeys(
                ("criteria", "profile", "select", "validate", "stability"), _NO_LIKELIHOOD
            ),
            "concordance": "It needs one outcome to rank. Use logistic() on a split of the levels.",
        }
    )

    def __init__(self, levels: Levels = NO_LEVELS) -> None:
        super().__init__(levels)
        self.covariances = Covariances("HC2", "CR2", SANDWICHES, None, has_rank_one_rows=False)
        self.wording = self.wording._replace(
            name="proportional-odds regression within groups",
            short="stratified proportional-odds",
            penalty="Firth's penalty (Firth 1993)",
            method="proportional-odds regression by the composite of the conditional logistic "
            "likelihoods at all cuts (Baetschmann et al. 2015){penalty}",
            compared=" within every stratum that has two levels",
        )

    def lacks(self, rows: Rows) -> str | None:
        """The sandwich needs two."""
        mixed = np.count_nonzero(np.bincount(Tally(rows).group_of_slot) > 1)
        return None if mixed > 1 else f"{('no', 'only one')[mixed]} stratum with two levels"

    def of_copies(
        self, blocks: Sequence[Columns], rows: Rows, weights: Floats | None, threads: int
    ) -> tuple[_core.Conditional, Ints]:
        tally = Tally(rows)
        self.require_room(int((tally.slot_counts - 1).sum()), blocks)
        source, sets, is_above = Splits.of(tally)
        # Cuts with none of the group's levels between them split it alike.
        weights = np.ones(len(rows)) if weights is None else weights
        cuts, copies = np.diff(tally.level_of_slot)[sets] * weights[source], rows.copies[source]
        # If no column has any effect, this is the variance of the score over its slope. Dividing by
        # it keeps the penalty as strong as Firth's, however many cuts there are.
        of_levels = _squares_within(tally.groups, tally.y, weights * rows.copies)
        overcounting = of_levels / _squares_within(sets, is_above, cuts * copies)
        outcome = sets, is_above * copies, each(rows.repeats, source)
        terms = cuts / overcounting, each(rows.offset, source)
        columns = [rows_of(block, source) for block in blocks]
        return _core.Conditional(columns, len(source), *outcome, *terms, None, threads), source

    def chances(self, rows: Rows, expected: Floats) -> Floats:
        """The chance of being above each split is that given the group's count above it."""
        tally, chances = Tally(rows), np.zeros((len(rows), len(self.levels.names)))
        source, slots, _ = Splits.of(tally)
        above = expected / rows.copies[source]
        chances[np.arange(len(rows)), tally.level_of_slot[tally.first_slots]] = 1
        chances[source, tally.level_of_slot[slots + 1]] = above
        chances[source, tally.level_of_slot[slots]] -= above
        return chances

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        source, sets, is_above = Splits.of(Tally(rows))
        return group_separation(X[source], sets, is_above, ~is_above)

    def separation_after(
        self, change: Callable[[Floats], Floats], X: Floats, rows: Rows, model: _core.Model
    ) -> dict[int, int]:
        return self.separation(change(X), rows, model)

    def log_penalty(self, root: Floats) -> float:
        return Kind.log_penalty(self, root)

    def names(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        if not columns:
            raise InputError("The strata take the place of the cuts, so the model needs a term.")
        return columns

    def coefficients_of(self, columns: Sequence[int], width: int) -> tuple[int, ...]:
        return tuple(columns)

    def predictor_gradient(self, X: Floats, which: int) -> Floats:
        return X

    def predictors(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        eta: Floats = X @ coef[:, None]
        return eta if offset is None else eta + offset[:, None]

    def cumulative_probabilities(self, fit: Fitted, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} needs the cuts, which a fit with strata does not estimate. Compare the "
            "odds ratios of each split, as from logistic('I(y > 1) ~ x + strata(g)')."
        )


def _squares_within(groups: Ints, values: Ints | Bools, weights: Floats) -> float:
    means = np.bincount(groups, weights * values)[groups] / np.bincount(groups, weights)[groups]
    return float(weights @ (values - means) ** 2)
