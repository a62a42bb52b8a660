"""Between a formula's encoder and its saved form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from steadfit._base import InputError
from steadfit._base.sizes import MAX_SPARSE_COLUMNS
from steadfit._data.formula import Encoder
from steadfit._data.formula.clocks import clocks_of, with_current_time
from steadfit._data.formula.evaluation import Memory, Scope
from steadfit._data.formula.expressions import Expression
from steadfit._data.formula.factors import Coding, Factor, Values
from steadfit._data.formula.fitted_columns import converted
from steadfit._data.formula.layout import Block
from steadfit._data.formula.parsing import Parsed, ParsedTerm
from steadfit._data.formula.strata import Strata, Variable
from steadfit._data.frames.labels import Column, Labels
from steadfit._data.rows import NO_ROWS

from . import format as saved
from .checks import DamageError, require, shaped
from .operations import Program, variables_of, width_of
from .steps import as_factor, unsavable
from .values import read_levels, written

_MOST_LABELS = 100  # of a column that a term computes from: more may be identifiers


def saved_formula(encoder: Encoder, *, with_strata: bool) -> saved.Formula:
    """Strata are kept only for a baseline, since they may be the patients' identifiers."""
    fitted, variables = (
        Scope(encoder.columns, encoder.rows, fitting=False),
        dict[str, saved.Variable](),
    )

    def factor(expression: Expression, memory: Memory, levels: Any = None) -> saved.Factor:
        form = as_factor(expression, memory, fitted)
        form.levels = None if levels is None else list(map(written, levels))
        try:
            names = variables_of(form.value, encoder.columns)
            own = {name: _variable(name, encoder.columns[name], _is_bare(form)) for name in names}
            patterns = {name: _pattern(variable) for name, variable in own.items()}
            columns = {name: converted(fitted.columns[name], patterns[name], "") for name in names}
            again = _factor(form, patterns).values(Scope(columns, fitted.rows, fitting=False))
        except (DamageError, InputError) as error:
            raise unsavable(expression.label, "is beyond what a file can hold") from error
        if not _same(again, Factor(expression, memory, levels, Coding(()), None).values(fitted)):
            raise unsavable(expression.label, "would have other values once it is loaded")
        for name, variable in own.items():
            if not _is_bare(form) and (count := len(variable.levels or ())) > _MOST_LABELS:
                raise unsavable(
                    form.label, f"would put the {count:,} labels of {name!r} in the file"
                )
            if not _is_bare(form) or name not in variables:
                variables[name] = variable
        return form

    factors = [factor(f.expression, f.memory, f.levels) for f in encoder.factors.values()]
    position = {expression: k for k, expression in enumerate(encoder.factors)}
    terms = [
        saved.Term(label, [[_coding(position[e], c) for e, c in block.parts] for block in blocks])
        for label, blocks in encoder.layout.items()
    ]
    offsets, strata = [factor(*offset) for offset in encoder.offsets], None
    if with_strata and encoder.strata is not None:
        parts = [factor(v.expression, v.memory, v.levels) for v in encoder.strata.variables]
        strata = saved.Strata(parts, encoder.strata.combinations.tolist())
    time = None
    if clocks_of(encoder.parsed):
        time = as_factor(encoder.parsed.outcome["time"], {}, fitted)
    listed = list(variables.values())
    return saved.Formula(encoder.formula, listed, factors, terms, offsets, strata, time)


def loaded_encoder(formula: saved.Formula) -> Encoder:
    """One without rows. The formula's text is only shown, and never parsed."""
    columns = {variable.name: _pattern(variable) for variable in formula.variables}
    factors = [_factor(form, columns) for form in formula.factors]
    offsets = tuple(_factor(form, columns).expression for form in formula.offsets)
    require(all(f.basis is None for f in formula.offsets), "an offset has a basis")
    layout = {
        term.label: tuple(_block(parts, formula.factors, factors) for parts in term.blocks)
        for term in formula.terms
    }
    width = sum(block.width for blocks in layout.values() for block in blocks)
    require(width <= MAX_SPARSE_COLUMNS, "the formula has too many columns")
    terms = tuple(
        ParsedTerm(label, "", tuple(dict.fromkeys(e for block in blocks for e, _ in block.parts)))
        for label, blocks in layout.items()
    )
    used = {expression for term in terms for expression in term.factors}
    strata = None if formula.strata is None else _strata(formula.strata, columns)
    groupings = () if strata is None else (tuple(v.expression for v in strata.variables),)
    parsed = Parsed({}, "", False, True, terms, groupings, offsets, (), (), "")
    if formula.time is not None:
        time = _factor(formula.time, columns).expression
        parsed = with_current_time(replace(parsed, outcome={"time": time}))
        clocks, blocks = {*clocks_of(parsed)}, (b for own in layout.values() for b in own)
        has_rows = all({e for e, _ in block.parts} - clocks for block in blocks)
        require(clocks and has_rows and parsed.terms == terms, "the time does not fit the terms")
    return Encoder(
        formula.text,
        parsed,
        {factor.expression: factor for factor in factors if factor.expression in used},
        layout,
        tuple((expression, {}) for expression in offsets),
        strata,
        columns,
        0,
    )


def _same(first: Values, second: Values) -> bool:
    return len(first) == len(second) and (
        all(map(np.array_equal, first, second))
        if isinstance(first, list)
        else np.array_equal(first, second)
    )


def _is_bare(form: saved.Factor) -> bool:
    return isinstance(form.value, saved.Step) and form.value.op == "column" and not form.basis


def _variable(name: str, column: Column, is_bare: bool) -> saved.Variable:
    if isinstance(column, Labels):
        column = column.used() if is_bare else column  # a factor refuses the other levels anyway
        column = column.sorted()  # text comes in the order of the rows
        kind: Any = "ordered" if column.ordered else "category" if column.declared else "text"
        return saved.Variable(name, kind, list(map(written, column.levels)))
    dtype: Any = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return saved.Variable(name, "period", unit=dtype.name.removeprefix("period[")[:-1])
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        return saved.Variable(name, "date", unit=None if zone is None else str(zone))
    return saved.Variable(name, "duration" if dtype.kind == "m" else "number")


def _pattern(variable: saved.Variable) -> Column:
    """An empty column of the type that new ones are converted to."""
    kind, unit = variable.type, variable.unit
    if kind in ("text", "category", "ordered"):
        return Labels(
            NO_ROWS, read_levels(variable.levels or ()), kind != "text", kind == "ordered"
        )
    if unit is None and kind != "period":
        return np.empty(0, {"number": "f8", "date": "M8[ns]", "duration": "m8[ns]"}[kind])
    try:
        dtype = pd.PeriodDtype(str(unit)) if kind == "period" else pd.DatetimeTZDtype(tz=unit)
    except (ValueError, TypeError, LookupError, OSError):
        raise DamageError(f"the time zone or period {unit!r} is not known") from None
    return cast(Column, pd.array([], dtype))


def _factor(form: saved.Factor, columns: Mapping[str, Column]) -> Factor:
    names = tuple(variables_of(form.value, columns))
    require(form.levels is None or form.basis is None, "a basis has levels")
    expression = Expression(form.label, names, None if _is_bare(form) else Program(form))
    levels = None if form.levels is None else read_levels(form.levels)
    # The terms hold the codings. Reports ask only whether a basis has several columns.
    width = min(width_of(form.basis), 2)
    return Factor(expression, {}, levels, Coding(("",) * width, range(width)), None)


def _coding(factor: int, coding: Coding) -> saved.Coding:
    picks = list(coding.picks) if coding.contrasts is None else None
    return saved.Coding(factor, list(coding.names), picks, coding.contrasts)


def _block(
    parts: Iterable[saved.Coding], forms: Sequence[saved.Factor], factors: Sequence[Factor]
) -> Block:
    coded = []
    for part in parts:
        require(part.factor < len(factors) and part.names, "a term has an unknown or empty factor")
        factor, names = factors[part.factor], tuple(part.names)
        size = width_of(forms[part.factor].basis) if factor.levels is None else len(factor.levels)
        if part.contrasts is not None and factor.levels is not None:
            coding = Coding(names, (), shaped(part.contrasts, "contrasts", len(names), size))
        else:
            picks = part.picks or []
            fits = len(picks) == len({*picks}) == len(names) and max(picks) < size
            require(fits, "a term picks columns that its factor lacks")
            coding = Coding(names, picks, None, factor.levels is not None)
        coded.append((factor.expression, coding))
    require(coded, "a term has an empty block")
    return Block(tuple(coded))


def _strata(strata: saved.Strata, columns: Mapping[str, Column]) -> Strata:
    factors = [_factor(form, columns) for form in strata.factors]
    variables = tuple(Variable(f.expression, {}, f.levels or ()) for f in factors)
    codes = np.array(strata.combinations, np.int64)
    shaped(codes.astype(float), "combinations", -1, len(variables))
    in_range = codes.size and (codes < [len(v.levels) for v in variables]).all()
    require(in_range and len(np.unique(codes, axis=0)) == len(codes), "the strata do not fit")
    return Strata(variables, codes)
