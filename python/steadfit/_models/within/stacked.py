"""What the models of levels share within groups: a conditional likelihood of copies of the rows."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints
from steadfit._base.sizes import MAX_DENSE_VALUES
from steadfit._data.blocks import Columns, is_sparse
from steadfit._data.checks import RowChecker
from steadfit._data.rows import Rows
from steadfit._models.categories.model import Categorical, codes_of
from steadfit._models.fitted import Fitted
from steadfit._models.groups import Within

from .conditional import MatchedSets, require_one_weight_a_set, sets_of

# The copies are held here, in the core and by a sandwich, all at once.
_MOST_COPIED_VALUES = MAX_DENSE_VALUES // 3


class Tally:
    """The levels that each group has. Those of all groups, in order, are its *slots*."""

    def __init__(self, rows: Rows) -> None:
        self.y, self.groups = codes_of(rows), sets_of(rows)
        base = int(self.y.max()) + 1
        keys, self.own_slots = np.unique(self.groups * base + self.y, return_inverse=True)
        self.group_of_slot, self.level_of_slot = np.divmod(keys, base)
        self.observations = np.bincount(self.own_slots, rows.repeats)  # in each slot
        # For each row: the first slot of its group, and how many that has.
        counts = np.bincount(self.group_of_slot)
        self.first_slots = (np.cumsum(counts) - counts)[self.groups]
        self.slot_counts = counts[self.groups]

    def copied(self, counts: Ints) -> tuple[Ints, Ints]:
        """With so many copies of each row, the row behind each, and its group's slots in turn."""
        source = np.repeat(np.arange(len(counts)), counts)
        earlier = np.cumsum(counts) - counts
        return source, np.arange(len(source)) + (self.first_slots - earlier)[source]


class Stacking(Categorical, Within):
    predictions = ("link",)
    row_residuals: tuple[str, ...] = ()
    residual_kinds: tuple[str, ...] = ("response",)
    has_separate_rows = False

    @abstractmethod
    def of_copies(
        self, blocks: Sequence[Columns], rows: Rows, weights: Floats | None, threads: int
    ) -> tuple[_core.Conditional, Ints]:
        """The model of the copies, and the row behind each. The weights are for one observation."""

    @abstractmethod
    def chances(self, rows: Rows, expected: Floats) -> Floats:
        """Each row's chance of each level, from each copy's expected cases."""

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        super().check_outcome(rows, checker, firth=firth)
        require_one_weight_a_set(rows, checker)

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        if lacking := self.lacks(rows):
            raise InputError(
                f"There is {lacking}, which leaves too little to compare within groups. Check "
                "that the groups are not labels of single rows. If they are few and large, write "
                "C(g) in place of strata(g)."
            )
        self.require_few_coefficients(blocks, intercept)
        of_sets = None if weights is None or rows.weights is None else weights / rows.copies
        conditional, source = self.of_copies(blocks, rows, of_sets, threads)
        return _core.Stacked(blocks, len(rows), sets_of(rows), conditional, source, threads)

    def require_room(self, copies: int, blocks: Sequence[Columns]) -> None:
        width = sum(math.prod(block.shape[1:]) for block in blocks if not is_sparse(block))
        size = len(self.coefficients_of(range(width), width))
        if copies * size > _MOST_COPIED_VALUES:
            raise InputError(
                f"This fit would copy the rows for each level of their stratum, into {copies:,} "
                f"rows of {size:,} values, and there is room for {_MOST_COPIED_VALUES:,} values. "
                "Merge some levels, or use fewer terms."
            )

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints:
        tally = Tally(rows)
        return np.where(tally.slot_counts > 1, tally.groups, -1)

    def groups(self, fit: Fitted) -> "StackedSets":
        return StackedSets(fit, self)

    def sample_size(self, rows: Rows) -> int:
        """All but the commonest level of each stratum count, as for matched sets."""
        tally = Tally(rows)
        starts = np.unique(tally.first_slots)
        return rows.observations - int(np.maximum.reduceat(tally.observations, starts).sum())

    def probabilities(self, X: Floats, offset: Floats | None, coef: Floats) -> NoReturn:
        raise InputError(
            "A probability needs its group's intercepts, which this fit does not estimate. "
            "predict(kind='response') gives those of the fitted rows, and kind='link' compares any "
            "rows within a group. If the groups are large, fit with C(g) in place of strata(g)."
        )

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        return np.eye(len(self.levels.names))[codes_of(fit.rows)] - self.groups(fit).means()


class StackedSets(MatchedSets):
    def __init__(self, fit: Fitted, kind: Stacking) -> None:
        super().__init__(fit)
        self._kind = kind

    def means(self) -> Floats:
        """A column for each level."""
        model = self._solution.model
        assert isinstance(model, _core.Stacked)
        assert isinstance(model.conditional, _core.Conditional)
        return self._kind.chances(self.rows, model.conditional.expected_cases(self._solution.theta))


def rows_of(block: Columns, source: Ints) -> Columns:
    """These rows of a block, as a matrix."""
    if isinstance(block, np.ndarray):
        return block.reshape(len(block), -1)[source]
    return block.tocsr()[source].tocsc()


def each(values: Floats | None, source: Ints) -> Floats | None:
    return None if values is None else values[source]
