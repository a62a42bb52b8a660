"""The population's rows, as they would be with the exposure set to each of its values."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pandas as pd

from steadfit._analyses.levels import require_varies_within_groups
from steadfit._base import InputError, counted, listing
from steadfit._base.sizes import MAX_SCENARIO_VALUES
from steadfit._data.formula import Encoder
from steadfit._data.frames.frame import Frame, read_column
from steadfit._data.numbers import finite_vector
from steadfit._data.tables import in_memory
from steadfit._inference.estimate import Estimate
from steadfit._inference.lookup import known_name
from steadfit._result.predictions.new_rows import (
    NewRows,
    new_rows,
    offset_argument,
    per_row,
    refuse_without_data,
)


def scenarios(
    estimate: Estimate, exposure: str, values: object, data: object, offset: object
) -> tuple[str, dict[Any, NewRows]]:
    """The exposure's name, and the rows at each value. The reference comes first."""
    problem, encoder = estimate.problem, estimate.problem.encoder
    if data is None:
        refuse_without_data(offset=offset)
    if encoder is None:
        name = known_name(exposure, problem.terms, "column")
        if problem.omission is not None:
            problem.omission.require_separable(name)
        rows, column = new_rows(estimate, data, offset), problem.columns.index(name)
        if data is not None and problem.rows.strata is not None:
            raise InputError("Only a formula can find the strata of data=. Fit with one.")
        observed = pd.Series(estimate.X[:, column])
        chosen = _values(name, values, observed, None, rows.X.size)
        result = {}
        for value, number in zip(chosen, finite_vector(chosen, "values", len(chosen)), strict=True):
            result[value] = NewRows(rows.X.copy(), rows.offset, rows.strata)
            result[value].X[:, column] = number
        return name, result

    fitted = encoder.data
    name = _variable(encoder, fitted, exposure)
    require_varies_within_groups(problem, name)
    if data is None:
        population, offset = fitted, offset_argument(estimate)
    else:
        data = in_memory(data)
        frame = Frame(data)
        needed = [column for column in fitted if column in frame.names and column != name]
        columns = {
            c: read_column(data, str(c), argument="The fit", meant=fitted[c].array) for c in needed
        }
        population = pd.DataFrame(columns, pd.RangeIndex(frame.rows))
        if offset is not None:
            offset = per_row(data, offset, "offset", frame.rows)
    size, result = len(population) * len(problem.names), {}
    for value in _values(name, values, fitted[name], encoder, size):
        is_label = isinstance(fitted[name].dtype, pd.CategoricalDtype) or isinstance(value, str)
        one = pd.Series([value], dtype="category" if is_label else None)
        population[name] = one.array.take(np.zeros(len(population), np.int64))
        result[value] = new_rows(estimate, population, offset, strata=True)
    return name, result


def _variable(encoder: Encoder, fitted: pd.DataFrame, exposure: str) -> str:
    """The column that was meant. A term of one column, such as `C(arm)`, stands for it."""
    aliases = {
        label: next(iter(term.variables))
        for label, term in encoder.terms.items()
        if len(term.variables) == 1
    }
    aliases |= {str(column): str(column) for column in fitted}
    return aliases[known_name(exposure, aliases, "column")]


def _values(
    name: str, values: object, observed: "pd.Series[Any]", encoder: Encoder | None, size: int
) -> list[Any]:
    if values is None:
        chosen = _levels(name, observed, encoder)
    else:
        chosen = list(cast(Iterable[Any], values)) if pd.api.types.is_list_like(values) else []
        plain = all(pd.api.types.is_scalar(v) and not isinstance(v, np.void) for v in chosen)
        if len(chosen) < 2 or not plain or len(set(chosen)) < len(chosen):
            raise InputError(
                f"values={listing([values])} must list at least two different values of "
                f"{name!r}, the reference first."
            )
    if len(chosen) * size > MAX_SCENARIO_VALUES:
        raise InputError(
            f"{counted(len(chosen), 'value')} of {name!r} on so many rows would need over 4 GB. "
            "Pass fewer values=, or a sample of the rows as data=."
        )
    return chosen


def _levels(name: str, observed: "pd.Series[Any]", encoder: Encoder | None) -> list[Any]:
    distinct = observed.drop_duplicates().sort_values().tolist()
    for factor in map(encoder.levels, encoder.terms_of(name)) if encoder else ():
        if factor is not None and set(factor.levels) == set(distinct):
            return sorted(factor.levels, key=lambda level: level != factor.reference)
    if len(distinct) < 2 or (len(distinct) > 2 and observed.dtype.kind != "O"):
        raise InputError(
            f"{name!r} has {counted(len(distinct), 'different value')}. Say which to compare, "
            "as in values=[0, 1], with the reference first."
        )
    return list(distinct)
