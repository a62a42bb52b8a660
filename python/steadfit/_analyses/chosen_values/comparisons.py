"""The weights that compare one value of a variable with another, at chosen values of the rest."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steadfit._analyses.levels import require_varies_within_groups
from steadfit._base import Floats, InputError, listing
from steadfit._base.quantiles import quantile_rows
from steadfit._data.formula import Encoder
from steadfit._data.formula.expressions import plain_name
from steadfit._data.numbers import finite_vector
from steadfit._inference.estimate import Estimate
from steadfit._inference.lookup import known_name

_MOST_COMPARISONS = 100_000
_GRID_POINTS = 40
_GRID_TAIL = 0.025  # beyond it a curve rests on too few rows to be shown unasked
_FEW_VALUES = 12


class Comparisons(NamedTuple):
    exposure: str
    reference: Any
    is_curve: bool  # whether the exposure is a measurement
    keys: pd.DataFrame  # for each comparison, the exposure's value and those of the others
    differences: Floats  # for each, in the design's columns


def comparisons(estimate: Estimate, exposure: object, values: object, at: object) -> Comparisons:
    if not isinstance(at, Mapping | None):
        raise InputError('at must be a dict of columns and their values, as in {"age": [50, 70]}.')
    encoder = estimate.problem.encoder
    if encoder is None:
        return _of_column(estimate, exposure, values, at or {})
    fitted = _Variables(encoder.whole, estimate)
    name = fitted.name(exposure)
    _refuse_strata(encoder, name)
    require_varies_within_groups(estimate.problem, name)
    reference, *others = fitted.compared(name) if values is None else _listed(values, "values", 2)
    held = {fitted.name(key): _listed(v, f"at[{key!r}]", 1) for key, v in (at or {}).items()}
    if name in held:
        raise InputError(f"at names the exposure, {name!r}. Pass its values as values=.")
    if estimate.kind.varies_with_time:
        _require_time(encoder, name, [o for o in fitted.modifiers(name) if o not in held])
    held |= {other: fitted.typical(other) for other in fitted.modifiers(name) if other not in held}
    _require_few(len(others) * math.prod(map(len, held.values())))

    chosen = {**held, name: [reference, *others]}
    grid = pd.DataFrame(itertools.product(*chosen.values()), columns=list(chosen))
    X = encoder.whole.encode(fitted.rows_with(grid), need_strata=False).X
    X = X.reshape(len(grid) // (1 + len(others)), 1 + len(others), X.shape[1])
    differences = X[:, 1:] - X[:, :1]
    differences[np.abs(differences) < 1e-13 * np.abs(X[:, :1])] = 0  # what should have cancelled
    if not differences.any():
        raise InputError(
            f"The model's terms are the same at all these values of {name!r}. Name a column that "
            "they use, and values that they tell apart."
        )
    keys = grid.loc[grid.index % (1 + len(others)) > 0, [name, *held]].reset_index(drop=True)
    columns = differences.reshape(len(keys), -1)
    if (omission := estimate.problem.omission) is not None:
        if len(unknown := keys[~omission.can_compare(X[:, 1:], X[:, :1]).ravel()]):
            raise InputError(
                f"The effect against {listing([reference])} is not estimable at "
                f"{listing(unknown.head(1).to_dict('records'))}: the fitted rows allow no such "
                f"comparison, so it would need the omitted {listing(omission.names)}. Pass other "
                "values= or at=, or fit a simpler model."
            )
        columns = columns[:, omission.kept]
    columns = np.pad(columns, [(0, 0), (int(estimate.problem.spec.intercept), 0)])
    return Comparisons(name, reference, not fitted.is_grouping(name), keys, columns)


def _of_column(
    estimate: Estimate, exposure: object, values: object, at: Mapping[Any, Any]
) -> Comparisons:
    problem = estimate.problem
    if at:
        raise InputError(
            "at= needs a formula, since a fit from arrays does not know which columns are "
            "products of others. Fit with one, or use fit.contrast()."
        )
    name = known_name(exposure, problem.term_columns, "column")
    if problem.omission is not None:
        problem.omission.require_separable(name)
    (column,) = problem.term_columns[name]
    observed = estimate.X[:, column]
    distinct = np.unique(observed).tolist()
    if values is not None:
        chosen = _listed(values, "values", 2)
    else:
        chosen = distinct if len(distinct) == 2 else _grid(observed, estimate.rows.repeats)
    _require_few(len(chosen) - 1)
    numbers = finite_vector(chosen, "values", len(chosen))
    differences = np.zeros((len(chosen) - 1, len(problem.columns)))
    differences[:, column] = numbers[1:] - numbers[0]
    keys = pd.DataFrame({name: chosen[1:]})
    return Comparisons(name, chosen[0], len(distinct) > 2, keys, differences)


class _Variables:
    """The columns that a formula's terms use, on the fitted rows."""

    def __init__(self, encoder: Encoder, estimate: Estimate) -> None:
        self._encoder, self._data, self._repeats = encoder, encoder.data, estimate.rows.repeats

    def name(self, key: object) -> str:
        """The column that was meant. A term of one column, such as `C(arm)`, stands for it."""
        terms = self._encoder.terms
        aliases = {label: min(t.variables) for label, t in terms.items() if len(t.variables) == 1}
        aliases |= {column: column for term in terms.values() for column in sorted(term.variables)}
        return aliases[known_name(key, aliases, "term with the column")]

    def modifiers(self, name: str) -> list[str]:
        """The columns that share a term with this one."""
        terms = (term.variables for term in self._encoder.terms.values())
        shared = set[str]().union(*(columns for columns in terms if name in columns)) - {name}
        return [str(column) for column in self._data if column in shared]

    def is_grouping(self, name: str) -> bool:
        column = self._data[name]
        if column.dtype.kind not in "iufMm" or column.nunique() <= 2:
            return True
        factors = (factor for term in self._encoder.parsed.terms for factor in term.factors)
        return any(factor.code and plain_name(factor) == name for factor in factors)

    def compared(self, name: str) -> list[Any]:
        """The default values, with the reference first."""
        if self.is_grouping(name):
            return self._levels(name)
        if self._data[name].dtype.kind in "Mm":
            raise InputError(f"{name!r} holds times. Say which to compare, with values=.")
        return _grid(self._data[name].to_numpy(), self._repeats)

    def typical(self, name: str) -> list[Any]:
        if self.is_grouping(name):
            return self._levels(name)
        column = self._data[name]
        return column.iloc[quantile_rows(column.to_numpy(), [0.5], self._repeats)].tolist()

    def rows_with(self, grid: pd.DataFrame) -> pd.DataFrame:
        """Copies of one fitted row with these values set. Its other values cancel."""
        rows = self._data.iloc[np.zeros(len(grid), np.int64)].reset_index(drop=True)
        for name, column in grid.items():
            is_label = isinstance(rows[name].dtype, pd.CategoricalDtype)
            rows[name] = column.astype("category") if is_label else column
        return rows

    def _levels(self, name: str) -> list[Any]:
        distinct: list[Any] = self._data[name].drop_duplicates().sort_values().tolist()
        for factor in map(self._encoder.levels, self._encoder.terms_of(name)):
            if factor is not None and set(factor.levels) == set(distinct):
                return sorted(factor.levels, key=lambda level: level != factor.reference)
        return distinct


def _grid(observed: Floats, repeats: Floats | None) -> list[Any]:
    """The median, and then the other values in order."""
    shares = [0.5, _GRID_TAIL, 1 - _GRID_TAIL]
    median, low, high = observed[quantile_rows(observed, shares, repeats)]
    points = np.unique(observed)
    if len(points) > _FEW_VALUES:
        ends = (low, high) if low < high else (points[0], points[-1])
        points = np.linspace(*ends, _GRID_POINTS)
    return [median.item(), *points[np.abs(points - median) > 1e-9 * np.ptp(points)].tolist()]


def _listed(values: Any, argument: str, fewest: int) -> list[Any]:
    is_many = pd.api.types.is_list_like(values) and np.ndim(values) != 0
    chosen = list(values) if is_many or isinstance(values, range) else [values]
    is_plain = all(
        pd.api.types.is_scalar(v) and not isinstance(v, np.void) and not pd.isna(v) for v in chosen
    )
    if len(chosen) < fewest or not is_plain or (fewest > 1 and len(set(chosen)) < fewest):
        wanted = "at least two different values, the reference first" if fewest > 1 else "values"
        raise InputError(f"{argument}={listing([values])} must be a list of {wanted}.")
    return chosen


def _require_few(count: int) -> None:
    if count > _MOST_COMPARISONS:
        raise InputError(
            f"That makes {count:,} comparisons, and the limit is {_MOST_COMPARISONS:,}. Pass fewer "
            "values= or fewer values in at=."
        )


def _refuse_strata(encoder: Encoder, name: str) -> None:
    if encoder.parsed.defines_strata(name):
        raise InputError(
            f"{name!r} defines strata, whose baselines are not compared, so it has no effect to "
            "estimate. Name it in at= to see another column's effect within its levels."
        )


def _require_time(encoder: Encoder, name: str, unset: list[str]) -> None:
    (time,) = encoder.parsed.outcome["time"].variables
    if name == time:
        raise InputError(
            f"{time!r} is the time, whose own effect is the baseline hazard. Name it in at=, to "
            "see another column's effect then."
        )
    if time in unset:
        raise InputError(
            f"The effect of {name!r} changes with time. Say when, as in at={{{time!r}: [30, 90]}}."
        )
