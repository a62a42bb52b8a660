"""Runs translated expressions on complete rows."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from steadfit._base import Bools, Floats, InputError, counted
from steadfit._base.sizes import MAX_COLUMNS, MAX_TRANSFORM_REPEATS
from steadfit._data.frames.columns import read
from steadfit._data.frames.labels import Column, Labels
from steadfit._data.frames.text import check_levels, refuse_disguised, refuse_labelled_numbers

from .comparisons import Absent, match_labels, match_values, refuse_idle
from .expressions import Expression
from .functions import FUNCTIONS

# What each call in an expression learned from the fitted rows: knots, a mean, a median.
Memory = dict[int, Any]


class Scope:
    """The rows on which expressions run. Only fitted rows are learned from and checked."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        rows: int,
        *,
        fitting: bool,
        repeats: Floats | None = None,
    ) -> None:
        self.columns = columns
        self.rows = rows
        self.fitting = fitting
        self._memory: Memory = {}
        self._label, self._uses_methods = "", False
        self._absent: list[Absent] = []  # Codes that the expression names and no row has.
        self._repeats = repeats  # How many observations each row stands for.
        self._counted_rows = False  # Whether the expression learned what repeats would change.

    def evaluate(
        self, expression: Expression, memory: Memory, *, may_be_constant: bool = False
    ) -> Any:
        if expression.code is None:
            return self.columns[expression.variables[0]]
        value = self._run(expression, memory)
        if self.fitting and (self._absent or not may_be_constant):
            refuse_idle(expression, value, self._absent, self.columns)
        if self._repeats is None or not self._counted_rows:
            return value
        memory.clear()
        self._repeated(expression, self._repeats).evaluate(
            expression, memory, may_be_constant=may_be_constant
        )
        return self._run(expression, memory)

    def _repeated(self, expression: Expression, repeats: Floats) -> "Scope":
        if repeats.sum() > self.rows + MAX_TRANSFORM_REPEATS:
            raise InputError(
                f"{expression.label} would learn from all {repeats.sum():,.0f} observations that "
                f"frequencies or trials stand for, and the limit is {MAX_TRANSFORM_REPEATS:,} "
                "repeats. Write its constants out, as in I((x - 50) / 10), x + I(x**2) or "
                "bs(x, knots=[40, 60])."
            )
        index = np.repeat(np.arange(self.rows), repeats.astype(np.int64))
        columns = {name: self.columns[name][index] for name in expression.variables}
        return Scope(columns, len(index), fitting=True)

    def _run(self, expression: Expression, memory: Memory) -> Any:
        self._memory, self._label, self._counted_rows = memory, expression.label, False
        self._absent, self._uses_methods = [], expression.uses_methods
        assert expression.code is not None
        try:
            with np.errstate(all="ignore"):
                if callable(expression.code):
                    return expression.code(self)
                return eval(_compiled(expression.code), {**FUNCTIONS, "_": self})
        except (InputError, MemoryError):
            raise
        except Exception as error:
            advice = "Check its arguments and the types of its columns, or make it a column."
            if "extrapolation" in str(error):
                advice = 'For example, add extrapolation="clip" or "extend" to the term.'
            for name in expression.variables:
                column = self.columns[name]
                if not isinstance(column, Labels) and column.dtype.kind == "m":
                    advice = f"Give its durations a unit, as in {name}.dt.days."
            raise InputError(
                f"{expression.label} cannot be computed: {str(error).rstrip('.')}. {advice}"
            ) from error

    def column(self, value: Any, label: str) -> Column:
        """A computed value as a complete, finite column."""
        if isinstance(value, Labels):
            return value
        if np.isscalar(value):
            value = np.full(self.rows, value)
        values, missing = read(value, label)
        if len(values) != self.rows:
            raise InputError(
                f"{label} gives {counted(len(values), 'value')} for {counted(self.rows, 'row')}. "
                "It must give one for each row."
            )
        if not isinstance(values, Labels) and values.dtype.kind == "f":
            _refuse_undefined(~np.isfinite(values), label)
        if missing is not None:
            _refuse_undefined(missing, label)
        return values

    # Translated code calls the methods below.

    def stored(self, name: str) -> Column:
        return self.columns[name]

    def series(self, name: str) -> "pd.Series[Any]":
        column = self.columns[name]
        if isinstance(column, Labels):
            return column.series()
        if column.dtype.kind in "iuf":  # Integers would overflow without a word.
            column = column.astype(np.float64, copy=False)
        return pd.Series(column, copy=False)

    def operand(self, name: str) -> "pd.Series[Any]":
        column = self.columns[name]
        if self.fitting and isinstance(column, Labels):
            refuse_disguised(column, f"Column {name!r}")
            check_levels(column.used(), f"Column {name!r}")
        return self.series(name)

    def number(self, value: Any) -> Any:
        """In NumPy, True + True is True."""
        return value.astype(np.float64) if getattr(value, "dtype", None) == np.bool_ else value

    def truth(self, value: Any) -> Any:
        if not np.all((value == 0) | (value == 1)):
            raise InputError(
                f"{self._label} applies &, | or ~ to values other than 0 and 1. Write each "
                "condition out in brackets, as in (a == 1) | (b > 2)."
            )
        return np.not_equal(value, 0)

    def comparable(self, subject: str, value: Any) -> Any:
        if isinstance(value, Labels):
            if self.fitting:
                refuse_disguised(value, subject)
                check_levels(value.used(), subject)
                if any(isinstance(level, str) for level in value.levels):
                    refuse_labelled_numbers(value, subject)
            return value.series()
        _refuse_undefined(np.atleast_1d(pd.isna(value)), subject)  # NaN would compare as False.
        return pd.Series(value, copy=False) if np.ndim(value) == 1 else value

    def among(self, subject: str, value: Any, wanted: Any) -> Any:
        """Whether each row has one of the wanted values."""
        column = self.column(value, subject)
        items = [wanted] if isinstance(wanted, str) else list(wanted)
        if isinstance(column, Labels):
            found, absent = match_labels(column, items, subject, check=self.fitting), list[Any]()
        else:
            found, absent = match_values(column, items, subject)
        # A range, or a list of computed values such as months, need not occur in full.
        are_codes = not isinstance(wanted, range) and any(value is c for c in self.columns.values())
        if absent and (are_codes or not found.any()):
            self._absent.append(Absent(subject, column, absent))
        # Making a series takes longer than a small fit.
        return pd.Series(found, copy=False) if self._uses_methods else found

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        if getattr(function, "__is_stateful_transform__", False):
            if self.fitting:
                _check_basis(function, args, options, self._label)
                self._counted_rows |= _counts_rows(function, args, options)
            data = args[0].to_numpy() if isinstance(args[0], pd.Series) else args[0]
            return function(data, *args[1:], **options, _state=self._memory.setdefault(site, {}))
        if site in self._memory:
            return self._memory[site]
        if isinstance(function, np.ufunc):  # They would work on booleans in half precision.
            args = tuple(map(self.number, args))
        value = function(*args, **options)
        # A summary, such as x.mean() or np.quantile(x, [0.3, 0.6]), must not follow new rows.
        is_summary = getattr(value, "shape", (self.rows,))[:1] != (self.rows,)
        if self.fitting and (is_summary or pd.api.types.is_scalar(value)):
            self._memory[site] = value
            self._counted_rows |= _counts_rows(function, args, options)
        return value


@lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


def _counts_rows(function: object, args: Any, options: dict[str, Any]) -> bool:
    """Whether what a call learns can depend on how often each value occurs."""
    if function is FUNCTIONS["bs"]:  # Given its knots, it learns only the range.
        return len(args) > 1 or "df" in options
    if function in (FUNCTIONS["ns"], FUNCTIONS["rcs"]):
        knots = options.get("knots", args[1] if len(args) > 1 else None)
        return not pd.api.types.is_list_like(knots)
    if getattr(function, "__name__", "") in ("min", "max"):
        return False
    inputs = getattr(function, "__self__", None), *args, *options.values()
    return not all(item is None or pd.api.types.is_scalar(item) for item in inputs)


def _refuse_undefined(undefined: Bools, label: str) -> None:
    if count := int(np.count_nonzero(undefined)):
        raise InputError(
            f"{label} is undefined or infinite in {counted(count, 'row')}, as with the log of 0 or "
            "of a negative number. Change the expression, or leave those rows out."
        )


def _check_basis(function: object, args: Any, options: dict[str, Any], label: str) -> None:
    """Refuse a spline or polynomial that is too large, before it is built."""
    if function in (FUNCTIONS["center"], FUNCTIONS["scale"], FUNCTIONS["standardize"]):
        return
    _refuse_undefined(~np.isfinite(args[0]), f"The argument of {label}")
    size = max(n or 0 for n in (*args[1:2], options.get("df"), options.get("degree")))
    if size > MAX_COLUMNS:
        raise InputError(f"{label} has more than {MAX_COLUMNS:,} columns. Ask for fewer.")
    # Past this degree, poly() would scale rounding noise up into a column.
    if function is FUNCTIONS["poly"] and size >= (distinct := len(pd.unique(args[0]))):
        raise InputError(
            f"{label} has only {counted(distinct, 'distinct value')} to work on. Use a degree "
            "below that."
        )
