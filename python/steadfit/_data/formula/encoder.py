"""What a formula learned from the fitted rows, kept to encode new ones."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steadfit._base import Floats, InputError, Ints
from steadfit._data.blocks import Columns, dense, stacked
from steadfit._data.frames.columns import as_numbers
from steadfit._data.frames.frame import Frame
from steadfit._data.frames.labels import Column, Labels, level_name
from steadfit._data.omission import Omission

from .evaluation import Memory, Scope
from .expressions import Expression
from .factors import Factor, Values, column_of, subject_of
from .fitted_columns import as_frame, like_fitted, read_new
from .layout import Block, lay_out
from .outcome import plain_column
from .parsing import Parsed
from .redundancy import supplied_column
from .strata import Strata


@dataclass(frozen=True)
class Term:
    columns: tuple[int, ...]
    factors: frozenset[str]
    variables: frozenset[str]


@dataclass(frozen=True)
class Levels:
    """A treatment-coded factor."""

    levels: tuple[Any, ...]  # The values, as the data holds them.
    labels: tuple[str, ...]  # The same, as they are printed.
    reference: Any  # One of `levels`.
    columns: tuple[int | None, ...]
    codes: Ints


@dataclass(frozen=True)
class Encoded:
    columns: Columns
    offset: Floats | None
    strata: Ints | None

    @property
    def X(self) -> Floats:
        return dense(self.columns)


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """A formula's encoding, with a private copy of the rows that it was learned from."""

    formula: str
    parsed: Parsed
    factors: dict[Expression, Factor]
    layout: dict[str, tuple[Block, ...]]
    offsets: tuple[tuple[Expression, Memory], ...]
    strata: Strata | None
    columns: dict[str, Column]
    rows: int
    _omission: Omission | None = None
    _whole: "Encoder | None" = None

    @property
    def whole(self) -> "Encoder":
        """The encoding with its omitted columns."""
        return self._whole or self

    def without(self, omission: Omission) -> "Encoder":
        """The encoding without these columns, and without the terms that have no others."""
        layout = dict(self.layout)
        for label, term in self.terms.items():
            if not omission.relations.keys().isdisjoint(term.columns):
                singles = (single for block in layout[label] for single in block.singles())
                numbered = zip(term.columns, singles, strict=True)
                layout[label] = tuple(block for j, block in numbered if j not in omission.relations)
        terms = tuple(term for term in self.parsed.terms if layout[term.label])
        parsed = replace(self.parsed, terms=terms)
        return replace(self, parsed=parsed, layout=layout, _omission=omission, _whole=self)

    @cached_property
    def altered(self) -> dict[str, bool]:
        """The columns whose meaning omitted ones change, and whether those are all of its own term.

        A term that is omitted whole changes none: the fit is just that of a smaller formula.
        """
        found: dict[str, bool] = {}
        owners = [label for label, term in self.whole.terms.items() for _ in term.columns]
        for column, others in self._omission.relations.items() if self._omission else ():
            for j in others if owners[column] in self.terms else ():
                name = self.whole.names[j]
                found[name] = found.get(name, True) and owners[j] == owners[column]
        return {name: found[name] for name in self.names if name in found}

    def has_lost_columns(self, term: str) -> bool:
        return self.layout[term] is not self.whole.layout[term]

    def supplied_column(self, relations: Mapping[int, tuple[int, ...]]) -> int | None:
        return supplied_column(self.parsed, self.layout, relations)

    def fitted_columns(self) -> list[Columns]:
        return self.design_columns(self.fitted_values())

    def fitted_values(self) -> dict[Expression, Values]:
        scope = Scope(self.columns, self.rows, fitting=False)
        return {expression: factor.values(scope) for expression, factor in self.factors.items()}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for block in self._blocks() for name in block.names())

    @cached_property
    def terms(self) -> dict[str, Term]:
        terms, start = {}, 0
        for term in self.parsed.terms:
            stop = start + sum(block.width for block in self.layout[term.label])
            terms[term.label] = Term(
                tuple(range(start, stop)),
                frozenset(factor.label for factor in term.factors),
                term.variables,
            )
            start = stop
        return terms

    @cached_property
    def strata_labels(self) -> tuple[str, ...]:
        if self.strata is None:
            return ()
        return tuple(map(self.strata.label, self.strata.combinations.tolist()))

    @property
    def intercept(self) -> bool:
        """Whether factors are coded as beside one. In a Cox model the baseline stands for it."""
        return self.parsed.intercept

    @property
    def data(self) -> pd.DataFrame:
        """A fresh frame of the kept rows of the formula's columns."""
        return as_frame(self.columns, self.rows)

    def factor_of(self, expression: Expression) -> Factor:
        return self.factors[expression]

    def origin_of(self, basis: Expression) -> float | None:
        """The value of its one variable at which a spline's columns are all 0, if it is evident."""
        (name,) = basis.variables
        if isinstance(column := self.columns[name], Labels) or column.dtype.kind not in "iuf":
            return None
        rounding = 1e-12 * min(1.0, float(np.ptp(column)))
        for value in (float(column.min()), 0.0, 1.0):
            scope = Scope({name: np.full(1, value)}, 1, fitting=False)
            with suppress(InputError):  # as it lies outside the spline's range
                if np.abs(self.factors[basis].values(scope)).max() < rounding:
                    return value
        return None

    def within(self, term: str) -> list[Expression]:
        """The factors in each of whose levels a product has an effect of its own, as in x:C(g)."""
        blocks = self.whole.layout[term]
        parts = (part for block in blocks if len(block.parts) > 1 for part in block.parts)
        found = (f for f, own in parts if self.factors[f].levels and own is self.factors[f].full)
        return list(dict.fromkeys(found))

    def terms_of(self, column: str) -> list[str]:
        """The terms that are made of this column alone."""
        return [label for label, term in self.terms.items() if term.variables == {column}]

    def levels(self, term: str) -> Levels | None:
        """The levels of a term that is one factor coded against a reference, or else None."""
        blocks = self.layout[term]
        if len(self.terms[term].factors) > 1 or not blocks or self.has_lost_columns(term):
            return None
        ((expression, coding),) = blocks[0].parts
        factor = self.factors[expression]
        if factor.levels is None or len(coding.picks) != len(factor.levels) - 1:
            return None
        column = dict(zip(coding.picks, self.terms[term].columns, strict=True))
        columns = tuple(column.get(i) for i in range(len(factor.levels)))
        return Levels(
            tuple(factor.levels),
            tuple(map(level_name, factor.levels)),
            factor.levels[columns.index(None)],
            columns,
            np.asarray(factor.values(Scope(self.columns, self.rows, fitting=False))),
        )

    def encode(self, data: object, *, need_strata: bool = True) -> Encoded:
        """Encode new rows as the fitted ones were. They need no outcome."""
        if self._omission is not None:
            encoded = self.whole.encode(data, need_strata=need_strata)
            self._omission.require_estimable(encoded.columns, encoded.strata, baseline=need_strata)
            return replace(encoded, columns=encoded.columns[:, self._omission.kept])
        frame = Frame(data)
        expressions = self.parsed.predictors(strata=need_strata)
        names = dict.fromkeys(name for expression in expressions for name in expression.variables)
        snapshot = read_new(frame, names, self.columns)
        X: Columns = np.empty((frame.rows, 0 if frame.rows else len(self.names)))
        strata = self.strata if need_strata else None
        if not frame.rows:
            offset = np.empty(0) if self.offsets else None
            return Encoded(X, offset, np.empty(0, dtype=np.int64) if strata else None)
        self.check_row_wise("new ones", need_strata)
        scope = Scope(like_fitted(snapshot, self.columns), frame.rows, fitting=False)
        values = {expression: factor.values(scope) for expression, factor in self.factors.items()}
        if blocks := self.design_columns(values):
            X = stacked(blocks)
        return Encoded(X, self.offset(scope), strata.codes(scope) if strata else None)

    def subset(self, terms: Sequence[str]) -> "Encoder":
        """The same coding of only these terms, with all their columns. Strata and offsets stay."""
        if self._whole is not None:
            return self._whole.subset(terms)
        kept = tuple(term for term in self.parsed.terms if term.label in terms)
        parsed = replace(self.parsed, terms=kept)
        return replace(
            self,
            formula=parsed.with_terms([term.source for term in kept]),
            parsed=parsed,
            factors={factor: self.factors[factor] for term in kept for factor in term.factors},
            layout={term.label: self.layout[term.label] for term in kept},
            columns={name: self.columns[name] for name in parsed.variables()},
        )

    def width_among(self, term: str, terms: Collection[str]) -> int:
        """How many columns a term would have in a formula of only these terms."""
        kept = [other for other in self.parsed.terms if other.label in terms]
        blocks = lay_out(kept, self.factors, self.intercept, self.parsed.absorbed)[term]
        return sum(block.width for block in blocks)

    def design_columns(self, values: Mapping[Expression, Values]) -> list[Columns]:
        return [column for block in self._blocks() for column in block.columns(values)]

    def offset(self, scope: Scope) -> Floats | None:
        parts = [
            as_numbers(plain_column(e, memory, scope), subject_of(e)) for e, memory in self.offsets
        ]
        return sum(parts[1:], parts[0]) if parts else None

    def _blocks(self) -> list[Block]:
        return [block for blocks in self.layout.values() for block in blocks]

    def check_row_wise(self, wanted_for: str, need_strata: bool = True) -> None:
        """Refuse the likes of x.rank(), by trying them on a few fitted rows alone."""
        learned = [(e, factor.memory) for e, factor in self.factors.items()] + [*self.offsets]
        if self.strata and need_strata:
            learned += [(v.expression, v.memory) for v in self.strata.variables]
        whole = Scope(self.columns, self.rows, fitting=False)
        rows = np.arange(self.rows - 1, 0, -max(1, self.rows // 7))
        for expression, memory in learned:
            if expression.uses_methods and len(rows):
                few = {name: self.columns[name][rows] for name in expression.variables}
                alone = _plain(Scope(few, len(rows), fitting=False), expression, memory)
                together = _plain(whole, expression, memory)[rows]
                same = np.allclose if alone.dtype.kind == "f" else np.array_equal
                if not same(alone, together):
                    raise InputError(
                        f"Each value of {expression.label} depends on the other rows, so it "
                        f"cannot be computed for {wanted_for}. Make it a column, and fit again."
                    )


def _plain(scope: Scope, expression: Expression, memory: Memory) -> Any:
    value = scope.evaluate(expression, memory)
    if isinstance(value, dict):
        return np.column_stack(list(value.values()))
    if getattr(value, "ndim", 1) == 2:
        return np.asarray(value)
    column = column_of(value, expression, scope)
    return column.objects() if isinstance(column, Labels) else column
