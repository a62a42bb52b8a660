"""A checked regression problem: everything about it but the columns, which the core holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit import _core
from steadfit._base import Array, Bools, Floats, InputError, Ints
from steadfit._base.sizes import MAX_MAGNITUDE, MAX_THREADS
from steadfit._base.threads import thread_count
from steadfit._data.blocks import Columns, column_at, stacked
from steadfit._data.checks import RowChecker
from steadfit._data.numbers import refuse_unusable
from steadfit._data.omission import Omission
from steadfit._data.options import flag, whole_number
from steadfit._data.rows import NO_INSTANTS, Instants, Rows
from steadfit._data.source import Source

from .groups import Within
from .kind import Kind

if TYPE_CHECKING:
    from steadfit._data.formula import Encoder


@dataclass(frozen=True)
class Spec:
    """Which model to fit, and how."""

    kind: Kind
    firth: bool
    intercept: bool
    max_threads: int | None

    @classmethod
    def checked(cls, kind: Kind, firth: object, intercept: object, threads: object) -> Spec:
        """From the options as users give them."""
        most = None if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)
        penalized = flag(firth, "firth") and kind.wording.penalty is not None
        return cls(kind, penalized, flag(intercept, "intercept"), most)

    @property
    def threads(self) -> int:
        return thread_count(self.max_threads)

    @property
    def name(self) -> str:
        return "Firth-penalized " * self.firth + self.kind.wording.name

    @property
    def absorbs_constants(self) -> bool:
        """Whether intercepts, or a baseline hazard, take up any constant column."""
        return self.intercept or self.kind.is_timed or self.within is not None

    @property
    def within(self) -> Within | None:
        """The model, if it gives each group an intercept that it does not estimate."""
        return self.kind if isinstance(self.kind, Within) else None

    def check_outcome(self, rows: Rows, checker: RowChecker) -> None:
        self.kind.check_outcome(rows, checker, firth=self.firth)


@dataclass(frozen=True)
class Problem:
    spec: Spec
    rows: Rows
    columns: tuple[str, ...]  # the names of the design's, the intercept included
    dropped: Ints  # positions of the user's rows that were left out
    encoder: Encoder | None = None  # with a formula only
    source: Source = field(default_factory=Source)
    strata_levels: Array | None = None  # the label of each code, without a formula
    omission: Omission | None = None
    instants: Instants = NO_INSTANTS  # these are among the dropped rows
    chosen_by: str | None = None  # the criterion, if its terms were selected on these rows

    @property
    def kind(self) -> Kind:
        return self.spec.kind.for_columns(self.columns)

    def require(self, analysis: str) -> None:
        """Refuse a function or method that does not suit the model."""
        if reason := self.kind.refusals.get(analysis):
            raise InputError(
                f"{analysis}() does not take a {self.kind.wording.short} fit. {reason}"
            )

    @property
    def is_quasi(self) -> bool:
        return not self.spec.firth and self.kind.is_quasi(self.rows)

    @property
    def events(self) -> int | None:
        return self.rows.events if self.kind.counts_events else None

    @property
    def shows_events(self) -> bool:
        """Whether reports count them. A sum of shares or amounts is no such count."""
        return self.kind.counts_events and not self.is_quasi

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those of the coefficients. A column may have several."""
        by_level = self.kind.by_level
        return self.columns if by_level is None else by_level.names(self.columns)

    def coefficients_of(self, columns: Iterable[int]) -> tuple[int, ...]:
        """Those that belong to these columns, which ascend."""
        if (by_level := self.kind.by_level) is None:
            return tuple(columns)
        return by_level.coefficients_of(list(columns), len(self.columns))

    @property
    def comparisons(self) -> tuple[str, ...]:
        """A heading for each set of slopes, if a column has several."""
        return () if self.kind.by_level is None else self.kind.by_level.comparisons

    @cached_property
    def terms(self) -> dict[str, tuple[int, ...]]:
        """The coefficients of each term but the intercept."""
        return {term: self.coefficients_of(own) for term, own in self.term_columns.items()}

    @cached_property
    def term_columns(self) -> dict[str, tuple[int, ...]]:
        """The columns of each term but the intercept. With arrays, each column is a term."""
        first = int(self.spec.intercept)
        if self.encoder is None:
            return {self.columns[j]: (j,) for j in range(first, len(self.columns))}
        terms = self.encoder.terms.items()
        return {label: tuple(first + j for j in term.columns) for label, term in terms}

    @cached_property
    def displaced(self) -> frozenset[int]:
        """The coefficients that stand in for omitted columns of other terms."""
        altered = self.encoder.altered if self.encoder else {}
        own = (j for j, name in enumerate(self.columns) if not altered.get(name, True))
        return frozenset(self.coefficients_of(own))

    @cached_property
    def weight_scale(self) -> float:
        """The mean of the weights in the likelihood.

        At mean 1, case-control weights leave the cases so little that the penalty swamps them.
        So they are raised until the information is at least half of its effective size.
        """
        weights = self.rows.unit_weights
        if weights is None or not self.spec.firth:
            return 1.0
        squares = self.kind.squared_scores(self.rows) * self.rows.copies
        variance = float(weights**2 @ squares)
        return max(1.0, float(weights @ squares) / variance / 2) if variance > 0 else 1.0

    @cached_property
    def likelihood_weights(self) -> Floats | None:
        """Each row's weight in the likelihood, with its frequency and trials."""
        weights = self.rows.total_weights
        return weights if weights is None or self.weight_scale == 1 else self.weight_scale * weights

    @property
    def input_rows(self) -> int:
        return len(self.rows) + len(self.dropped)

    @property
    def kept(self) -> Ints:
        """Positions of the user's rows that were fitted."""
        return np.delete(np.arange(self.input_rows), self.dropped)

    def build(self, blocks: Sequence[Columns]) -> _core.Model:
        """The core's model. Each block is a column or a matrix of them; none is the intercept."""
        spec, weights = self.spec, self.likelihood_weights
        model = self.kind.build(blocks, self.rows, weights, spec.intercept, spec.threads)
        for j, extent in enumerate(model.extent.tolist()):
            if not (extent == 0 or 1 / MAX_MAGNITUDE <= extent <= MAX_MAGNITUDE):
                column = column_at(stacked(blocks), j - spec.intercept)
                refuse_unusable(column, f"Column {self.columns[j]!r}")
        return model

    def with_spec(self, **changes: Any) -> Problem:
        return replace(self, spec=replace(self.spec, **changes))

    def on_rows(self, members: Bools) -> Problem:
        """On only these of its rows, and without the formula, which holds them all."""
        if members.all():
            return Problem(self.spec, self.rows, self.columns, self.dropped)
        dropped = np.delete(np.arange(self.input_rows), self.kept[members])
        return Problem(self.spec, self.rows.take(members), self.columns, dropped)
