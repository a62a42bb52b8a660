"""A formula's outcome: its values, and the checks that it stays out of the terms."""

import ast
from collections.abc import Collection, Mapping

import numpy as np

from steadfit._base import Floats, InputError, Ints
from steadfit._data.frames.columns import as_numbers
from steadfit._data.frames.labels import Column, Labels
from steadfit._data.levels import Levels, levels_of, no_rows_error
from steadfit._data.times import is_split_at_events

from .clocks import clocks_of
from .evaluation import Memory, Scope
from .expressions import Expression
from .factors import column_of, subject_of
from .functions import Categorical
from .parsing import Parsed

_TIMES = ("start", "time")
_VARYING = (
    " For an effect that changes with time, multiply it by a function of the time's column alone, "
    "as in Surv(time, event) ~ x + x:log(time)."
)


def read_outcome(expressions: Mapping[str, Expression], scope: Scope) -> dict[str, Floats]:
    columns = {role: plain_column(e, {}, scope) for role, e in expressions.items()}
    durations = {role: _is_duration(column) for role, column in columns.items() if role in _TIMES}
    outcome = {}
    for role, column in columns.items():
        expression, remedy = expressions[role], "Convert it to numbers."
        if isinstance(column, Labels):
            if role not in _TIMES:
                name = expression.label
                name = name if expression.code or name.isidentifier() else f"`{name}`"
                level = column.used().sorted().levels[-1]
                value = f'"{level}"' if isinstance(level, str) else level
                remedy = f"Say which value is the event, as in {name} == {value}."
        elif durations.get(role):
            column = column / np.timedelta64(1, "D")
        outcome[role] = as_numbers(column, subject_of(expression), remedy)
    if len(set(durations.values())) > 1:
        raise InputError(
            f"Of {expressions['start'].label} and {expressions['time'].label}, one is a duration "
            "and one a plain number. Convert both to the same unit."
        )
    return outcome


def read_levelled_outcome(expression: Expression, scope: Scope) -> tuple[Floats, Levels]:
    """Each row's code, and the levels. Listing them in `C()` states their order."""
    value, subject = scope.evaluate(expression, {}), subject_of(expression)
    if not isinstance(value, Categorical):
        return levels_of(column_of(value, expression, scope), subject)
    if value.contrasts is not None:
        raise InputError(
            f"{subject} gives the outcome contrasts, which only terms have. List its levels "
            "instead, the reference first, as in C(y, levels=[...])."
        )
    if value.levels is None:
        return levels_of(scope.column(value.data, expression.label), subject)
    codes, levels = levels_of(column_of(value, expression, scope), subject)
    if empty := [level for level in value.levels if level not in levels.values]:
        raise no_rows_error(subject, empty)
    return codes, levels._replace(are_ordered=True)


def plain_column(expression: Expression, memory: Memory, scope: Scope) -> Column:
    """The value of an outcome or an offset, which cannot be a factor."""
    value = scope.evaluate(expression, memory)
    if isinstance(value, Categorical):
        raise InputError(
            f"{expression.label} is a factor, and an outcome or offset must be numbers. Leave C() "
            "out; for an event, say which value it is, as in status == 1."
        )
    return column_of(value, expression, scope)


def _is_duration(column: Column) -> bool:
    return not isinstance(column, Labels) and column.dtype.kind == "m"


def refuse_outcome_in_terms(
    parsed: Parsed, outcome: Mapping[str, Floats], strata: Ints | None, advice: str = _VARYING
) -> None:
    """A column computed from the outcome predicts it, whatever the truth."""
    y, time, start = (parsed.outcome.get(role) for role in ("y", "time", "start"))
    assert y is not None
    if time is None:
        # Some of an outcome's columns may be adjusted for, as in I(after - before) ~ before.
        used = {name for expression in parsed.predictors() for name in expression.variables}
        if y.variables and used.issuperset(y.variables):
            found = next(e for e in parsed.predictors() if y.variables[0] in e.variables)
            raise InputError(
                f"{found.label} uses the outcome, {y.label}, which cannot explain itself. Remove "
                "it from the right of the ~. Add an earlier value of the outcome as its own column."
            )
        return
    at_entry = start.variables if start else ()
    for event in filter(None, (y, parsed.outcome.get("competing"))):
        if found_event := _revealing(event, parsed.predictors(), (*at_entry, *time.variables)):
            raise InputError(
                f"{found_event.label} uses the outcome's event, {event.label}, which is not known "
                "while a row is at risk. Remove it from the right of the ~."
            )
    if found_time := _future_time(parsed, outcome, strata):
        if advice and len(time.variables) > 1:
            advice += f" First add {time.label} to the data as one column."
        raise InputError(
            f"{found_time.label} uses the outcome's time, {time.label}, which is not known while a "
            f"row is at risk. Remove it from the right of the ~.{advice}"
        )


def uses_current_time(parsed: Parsed, outcome: Mapping[str, Floats], strata: Ints | None) -> bool:
    """Whether a term uses the outcome's time, and the rows are not already split at each event."""
    return "time" in parsed.outcome and _future_time(parsed, outcome, strata) is not None


def _future_time(
    parsed: Parsed, outcome: Mapping[str, Floats], strata: Ints | None
) -> Expression | None:
    """A predictor that would give a row's own time away."""
    found, start = time_in_terms(parsed), parsed.outcome.get("start")
    if found is not None and start is not None:
        in_strata = _revealing(parsed.outcome["time"], parsed.strata, start.variables)
        within = None if in_strata else strata
        if is_split_at_events(outcome["start"], outcome["time"], outcome["y"], within):
            return None
    return found


def time_in_terms(parsed: Parsed) -> Expression | None:
    """A predictor that uses the outcome's time as an ordinary column."""
    start, clocks = parsed.outcome.get("start"), clocks_of(parsed)
    fixed = [factor for term in parsed.terms for factor in term.factors if factor not in clocks]
    fixed += [*parsed.offsets, *parsed.strata]
    return _revealing(parsed.outcome["time"], fixed, start.variables if start else ())


def _revealing(
    part: Expression, predictors: Collection[Expression], harmless: Collection[str]
) -> Expression | None:
    """A predictor that uses what this part of a survival outcome was computed from."""
    own = set(part.variables).difference(harmless)
    users = {name: e for e in predictors for name in e.variables if name in own}
    if not users or part.code is None:
        return next(iter(users.values()), None)

    def has_columns(node: ast.AST) -> bool:
        return any(isinstance(leaf, ast.Constant) and leaf.value in own for leaf in ast.walk(node))

    def found(node: ast.AST) -> list[Expression]:
        match node:
            case ast.Constant(str(name)):
                return [users[name]] if name in users else []
            # In exit - entry the entry is known from the start.
            case ast.BinOp(left, ast.Sub() | ast.Div(), _) if has_columns(left):
                return found(left)
            # In age + years either may be, so it takes both to give the outcome away.
            case ast.BinOp(left, ast.Add() | ast.Mult(), right) if has_columns(
                left
            ) and has_columns(right):
                return found(left) and found(right)
        return [e for child in ast.iter_child_nodes(node) for e in found(child)]

    return next(iter(found(ast.parse(str(part.code)))), None)
