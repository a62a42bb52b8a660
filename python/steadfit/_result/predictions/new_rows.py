"""Reads the rows that a fit is asked about, and encodes them as its own rows were."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit._base import Floats, InputError, Ints, counted, listing
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._data.blocks import Columns, as_columns, dense, stacked, times
from steadfit._data.numbers import finite_vector, refuse_unusable
from steadfit._data.source import Source
from steadfit._data.tables import headers_of, in_memory
from steadfit._inference.estimate import Estimate
from steadfit._models import Problem

from .memo import per_estimate

if TYPE_CHECKING:
    from steadfit._data.formula.current_time import CurrentTime


@dataclass(frozen=True)
class NewRows:
    """If effects vary with time, they go through varying.py before any other use."""

    columns: Columns  # with the intercept, if the model has one
    offset: Floats | None
    strata: Ints | None

    def __len__(self) -> int:
        return int(self.columns.shape[0])

    @cached_property
    def X(self) -> Floats:
        return dense(self.columns)

    def equals(self, other: NewRows) -> bool:
        """For as many rows of the same fit."""
        differences: Any = self.columns - other.columns
        return (
            not abs(differences).sum()
            and np.array_equal(self.offset, other.offset)  # type: ignore[arg-type]
            and np.array_equal(self.strata, other.strata)  # type: ignore[arg-type]
        )

    def predictor(self, coef: Floats) -> Floats:
        eta = times(self.columns, coef)
        return eta if self.offset is None else eta + self.offset


def new_rows(estimate: Estimate, data: object, offset: object, *, strata: bool = False) -> NewRows:
    """The rows of `data`, or without it the fitted ones. Only a formula can find new strata."""
    if data is not None:
        takes_offset = offset_argument(estimate) is not None
        return read_rows(estimate.problem, takes_offset, data, offset, strata=strata)
    refuse_without_data(offset=offset)
    problem, rows = estimate.problem, estimate.rows
    columns = estimate.columns
    if problem.kind.varies_with_time and problem.encoder:
        columns = design_of(problem, problem.encoder.data)[0]
    return NewRows(columns, rows.offset, rows.strata)


def read_rows(
    problem: Problem, takes_offset: bool, data: object, offset: object, *, strata: bool
) -> NewRows:
    data = data if problem.encoder is None else in_memory(data)
    X, total, codes = design_of(problem, data, strata=strata)
    if (offset is not None) != takes_offset:
        raise InputError(
            "The fit was given offset=, so new rows need it too. Pass offset=, or offset=0 to "
            "predict without it."
            if offset is None
            else "The fit was not given offset=, so new rows cannot have it. Leave it out; an "
            "offset(x) in the formula is read from the data."
        )
    if offset is not None and X.shape[0]:
        given = per_row(data, offset, "offset", X.shape[0])
        total = given if total is None else total + given
    return NewRows(X, total, codes)


def current_time(problem: Problem) -> CurrentTime | None:
    if not problem.kind.varies_with_time:
        return None
    from steadfit._data.formula.current_time import CurrentTime  # it brings pandas and formulaic

    assert problem.encoder is not None
    return CurrentTime(problem.encoder)


def design_of(
    problem: Problem, data: object, *, strata: bool = False
) -> tuple[Columns, Floats | None, Ints | None]:
    """The columns of new rows with any intercept, and the formula's offset and strata.

    If effects vary with time, a column u · f(t) holds u, and the omitted columns are still there.
    """
    if problem.encoder is None:
        X, offset, codes = _kept_columns(problem, data, baseline=strata), None, None
    else:
        clock = current_time(problem)
        encoder = problem.encoder if clock is None else clock.of_rows()
        encoded = encoder.encode(data, need_strata=strata)
        X, offset, codes = encoded.columns, encoded.offset, encoded.strata
    return stacked([np.ones(X.shape[0]), X]) if problem.spec.intercept else X, offset, codes


def refuse_without_data(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name}= belongs to new rows. Pass data too, or leave it out.")


@per_estimate
def offset_argument(estimate: Estimate) -> Floats | None:
    """The part of the fitted offset that came from `offset=`, and not from the formula."""
    total, encoder = estimate.problem.rows.offset, estimate.problem.encoder
    if total is None or encoder is None or "offset" not in encoder.formula:
        return total
    in_formula = encoder.encode(encoder.data, need_strata=False).offset
    rest = total if in_formula is None else total - in_formula
    return rest if in_formula is None or np.abs(rest).max() > 1e-12 * np.abs(total).max() else None


def per_row(data: object, values: object, name: str, rows: int) -> Floats:
    """One number for each row, from an array, the name of a column, or one number for all."""
    if isinstance(values, str):
        from steadfit._data.frames.frame import read_column

        values = read_column(data, values, argument=name)
    elif np.isscalar(values) or isinstance(values, timedelta):
        values = np.full(rows, values)
    else:
        Source(data, has_columns=False).refuse_reordered(values, name)
    return finite_vector(values, name, rows)


def _kept_columns(problem: Problem, data: object, *, baseline: bool) -> Columns:
    if problem.omission is None:
        return _matrix(data, problem.columns[problem.spec.intercept :])
    X = _matrix(data, problem.omission.columns)
    problem.omission.require_estimable(X, None, baseline=baseline)
    return X[:, problem.omission.kept]


def _matrix(data: object, names: tuple[str, ...]) -> Columns:
    X = as_columns(data, "data")
    if isinstance(X, np.ndarray) and X.ndim == 1:
        X = X[:, None] if len(names) == 1 else X[None]
    if X.ndim != 2 or X.shape[1] != len(names):
        raise InputError(
            f"data has shape {X.shape}, but the fit has {counted(len(names), 'column')}: "
            f"{listing(names)}. Pass those, without a column for the intercept."
        )
    headers = headers_of(data)
    if any(header in names for header in headers) and tuple(headers) != names:
        if set(headers) != set(names):
            raise InputError(
                f"data has the columns {listing(headers)}, but the fit has {listing(names)}. "
                "Rename them, or pass a plain array."
            )
        X = X[:, [headers.index(name) for name in names]]
    values = X if isinstance(X, np.ndarray) else X.data
    if not max(values.max(initial=0), -values.min(initial=0)) <= MAX_MAGNITUDE:
        refuse_unusable(values, "data")
    return X
