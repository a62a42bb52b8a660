"""Builds the arrays of a model from its formula and data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadfit._base import Array, Floats, InputError, Ints
from steadfit._base.sizes import MAX_COUNT
from steadfit._data.blocks import Columns
from steadfit._data.checks import SIZES, count_instants
from steadfit._data.frames.columns import as_numbers
from steadfit._data.frames.frame import Frame
from steadfit._data.frames.labels import Column, Labels
from steadfit._data.frames.text import check_levels
from steadfit._data.levels import NO_LEVELS, Levels
from steadfit._data.rows import NO_INSTANTS, Instants
from steadfit._data.times import has_no_length
from steadfit._data.varying import Varying

from .clocks import clocks_of, with_current_time
from .competing import parse_with_competing
from .encoder import Encoder
from .evaluation import Scope
from .factors import learn_factor, listed_levels
from .layout import lay_out
from .outcome import (
    read_levelled_outcome,
    read_outcome,
    refuse_outcome_in_terms,
    uses_current_time,
)
from .parsing import Parsed, parse
from .rows import Snapshot
from .strata import learn_groups
from .time_copies import refuse_copies_of_time
from .varying import read_varying


@dataclass(frozen=True)
class Design:
    """A model's arrays, on the kept rows. They may be read-only."""

    columns: list[Columns]  # Without the intercept.
    names: tuple[str, ...]
    intercept: bool
    y: Floats
    levels: Levels  # Of an outcome that y holds the codes of.
    time: Floats | None
    start: Floats | None
    outcome_names: dict[str, str]
    strata: Ints | None
    crossed: Ints | None
    offset: Floats | None
    per_row: dict[str, Array]
    dropped: Ints
    instants: Instants
    encoder: Encoder
    varying: Varying | None


class Reading(NamedTuple):
    """A formula and its kept rows, before its terms are encoded."""

    parsed: Parsed
    scope: Scope
    outcome: dict[str, Floats]
    inputs: dict[str, Array]
    dropped: Ints
    instants: Instants
    levels: Levels


def build_design(
    formula: str,
    data: object,
    *,
    survival: bool,
    per_row: Mapping[str, object],
    missing: str = "drop",
    levelled: bool = False,
) -> Design:
    """Evaluate a formula on the complete rows of a frame.

    Args:
        formula: The model. Its `.` stands for the columns that have no other role.
        data: A pandas, polars or pyarrow frame, or a dict of columns.
        survival: Whether the outcome is `Surv(...)`.
        per_row: Weights, clusters and the like: each None, a column name or an array. That of
            `"competing"` may also be a condition.
        missing: `"drop"` or `"raise"`.
        levelled: Whether the outcome is one of several levels.

    Raises:
        InputError: If the formula or the data cannot be used.
    """
    parsed, scope, outcome, inputs, dropped, instants, levels = read_formula(
        formula, data, survival=survival, per_row=per_row, missing=missing, levelled=levelled
    )
    strata, codes, crossed = learn_groups(parsed.groupings, scope)
    if uses_current_time(parsed, outcome, codes):
        parsed = with_current_time(parsed)
    refuse_outcome_in_terms(parsed, outcome, codes)
    refuse_copies_of_time(parsed, outcome, codes, scope)
    expressions = dict.fromkeys(factor for term in parsed.terms for factor in term.factors)
    learned = {expression: learn_factor(expression, scope) for expression in expressions}
    factors = {expression: factor for expression, (factor, _) in learned.items()}
    layout = lay_out(parsed.terms, factors, parsed.intercept, parsed.absorbed)
    encoder = Encoder(
        formula,
        parsed,
        factors,
        layout,
        tuple((expression, {}) for expression in parsed.offsets),
        strata,
        dict(scope.columns),
        scope.rows,
    )
    offset = encoder.offset(scope)
    values = {expression: its_values for expression, (_, its_values) in learned.items()}
    if _repeats(inputs) is not None:
        encoder.check_row_wise("rows with frequencies or trials")
    return Design(
        per_row=inputs,
        offset=offset,
        columns=encoder.design_columns(values),
        names=encoder.names,
        intercept=parsed.intercept and not survival and codes is None,
        y=outcome["y"],
        levels=levels,
        time=outcome.get("time"),
        start=outcome.get("start"),
        outcome_names={role: expression.label for role, expression in parsed.outcome.items()},
        strata=codes,
        crossed=crossed,
        dropped=dropped,
        instants=instants,
        encoder=encoder,
        varying=read_varying(parsed, layout, values, outcome) if clocks_of(parsed) else None,
    )


def read_formula(
    formula: str,
    data: object,
    *,
    survival: bool,
    per_row: Mapping[str, object],
    missing: str,
    levelled: bool = False,
) -> Reading:
    """The first half of `build_design`."""
    if not isinstance(formula, str):
        raise InputError(
            f'formula must be text such as "y ~ x", not {type(formula).__name__}. It comes before '
            "the data; for arrays, use steadfit.arrays."
        )
    if not isinstance(missing, str) or missing not in ("drop", "raise"):
        raise InputError(f'missing must be "drop" or "raise", not {missing!r}.')
    frame, competing = Frame(data), per_row.get("competing")
    if isinstance(competing, int | float | np.number):
        raise InputError(
            f"competing={competing} does not name a column. Pass a condition, such as "
            f'"status == {competing}".'
        )
    if isinstance(competing, str):
        per_row = {**per_row, "competing": None}
    named = {key: value for key, value in per_row.items() if isinstance(value, str)}
    if isinstance(competing, str):
        parsed = parse_with_competing(formula, competing, frame.names, frozenset(named.values()))
    else:
        parsed = parse(formula, frame.names, survival, frozenset(named.values()))
    variables = parsed.variables()
    listed = listed_levels([*parsed.outcome.values(), *parsed.predictors(strata=True)])
    raw = {name: frame.column(name, meant=listed.get(name, ())) for name in variables}
    sources = {}
    for key, value in per_row.items():
        if isinstance(value, str):
            sources[key] = value
            raw[value] = frame.column(value, key)
        elif value is not None:
            sources[key] = f"{key}="
            raw[f"{key}="] = frame.aligned(value, key)
    snapshot = Snapshot(raw, frame.rows)
    _check_missing(snapshot, missing)
    for key in SIZES:
        if key in sources:
            snapshot.drop_zeros(sources[key])
    dropped = np.flatnonzero(snapshot.incomplete).astype(np.int64, copy=False)
    causes = parsed.outcome["competing"].variables if "competing" in parsed.outcome else ()
    blank_causes = list(filter(snapshot.has_gaps, causes))
    kept = snapshot.take_complete()
    columns = {name: kept[name] for name in variables}
    inputs = {key: _per_row(key, named.get(key), kept[name]) for key, name in sources.items()}
    repeats = _repeats(inputs)

    scope = Scope(columns, frame.rows - len(dropped), fitting=True, repeats=repeats)
    levels, instants = NO_LEVELS, NO_INSTANTS
    if levelled:
        y, levels = read_levelled_outcome(parsed.outcome["y"], scope)
    outcome = {"y": y} if levelled else read_outcome(parsed.outcome, scope)
    if "start" in outcome and (instant := has_no_length(outcome["start"], outcome["time"])).any():
        # They go before the terms are learned, so that they bring no levels or knots.
        instants = count_instants(instant, outcome["y"], inputs.get("frequencies"))
        dropped = np.union1d(dropped, np.flatnonzero(~snapshot.incomplete)[instant])
        columns = {name: column[~instant] for name, column in columns.items()}
        inputs = {key: values[~instant] for key, values in inputs.items()}
        outcome = {role: values[~instant] for role, values in outcome.items()}
        repeats = _repeats(inputs)
        scope = Scope(columns, frame.rows - len(dropped), fitting=True, repeats=repeats)
    if "competing" in outcome:
        inputs["competing"] = outcome.pop("competing")
        if blank_causes and np.logical_or(outcome["y"], inputs["competing"]).all():
            raise InputError(
                f"{blank_causes[0]!r} has missing values, and without those rows nobody is "
                "censored. If a blank means no event, give it a value of its own, as with "
                "fillna(). If the cause is unknown, leave those rows out first."
            )
    return Reading(parsed, scope, outcome, inputs, dropped, instants, levels)


def _check_missing(snapshot: Snapshot, missing: str) -> None:
    incomplete = snapshot.incomplete
    if not len(incomplete):
        raise InputError("The data has no rows. Check how it was read or filtered.")
    if incomplete.all():
        raise InputError(
            f"No row is complete: {snapshot.describe_missing()}. Leave the emptiest columns out "
            "of the model, or fill them in."
        )
    if missing == "raise" and incomplete.any():
        raise InputError(
            f'{snapshot.describe_missing()}. Fill them in, or pass missing="drop" to leave '
            "those rows out."
        )


def _repeats(inputs: Mapping[str, Array]) -> Floats | None:
    """How many observations each row stands for, if any stands for several."""
    counts = [inputs[key] for key in ("frequencies", "trials") if key in inputs]
    # What is not a count is refused later, with the other per-row inputs.
    if not counts or any(np.any(c != np.rint(c).clip(1, MAX_COUNT)) for c in counts):
        return None
    repeats: Floats = np.prod(counts, axis=0)
    return repeats if repeats.max() > 1 else None


def _per_row(key: str, name: str | None, column: Column) -> Array:
    subject = key if name is None else f"Column {name!r} ({key})"
    if key not in ("cluster", "cluster2", "hac_time"):
        if key == "competing":
            return as_numbers(column, subject, 'Pass a condition, as in cause == "death".')
        return as_numbers(column, subject)
    if not isinstance(column, Labels):
        return column
    if key == "hac_time":  # Text would sort as the alphabet does, not as time does.
        return as_numbers(column, subject, "Convert it to numbers or dates.")
    check_levels(column.used(), subject)
    return column.codes
