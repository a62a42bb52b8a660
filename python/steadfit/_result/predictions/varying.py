"""New rows at one time or over time, where some columns are u · f(t).

Whether a row needs an omitted column then depends on the time, so that is checked here.
"""

from dataclasses import replace

import numpy as np

from steadfit._base import Floats, InputError, Ints, listing
from steadfit._data.omission import Omission
from steadfit._data.tables import in_memory
from steadfit._models import Problem

from .new_rows import NewRows, current_time, per_row


def check_time(problem: Problem, time: object) -> None:
    """A linear predictor needs one exactly if effects vary."""
    if problem.kind.varies_with_time and time is None:
        raise InputError(
            "This model's linear predictor changes with time. Say when, as in time=90, or use "
            "survival(data, times) for the chance of no event."
        )
    if not problem.kind.varies_with_time and time is not None:
        raise InputError(
            "time= is for Cox fits with effects that change with time, and this has none. Leave "
            "it out; a Cox fit's survival(data, times) gives the chance of no event."
        )


def at_time(problem: Problem, rows: NewRows, data: object, time: object) -> NewRows:
    """The rows of `data` as they are at that time."""
    if (clock := current_time(problem)) is None:
        return rows
    assert problem.encoder is not None
    X = rows.X.copy()
    if len(X):
        source = problem.encoder.data if data is None else in_memory(data)
        if data is None and isinstance(time, str) and time not in problem.encoder.columns:
            raise InputError(f"A fit keeps only its formula's columns, not {time!r}. Pass data.")
        X[:, clock.columns] *= clock.of_times(per_row(source, time, "time", len(X)))
    if problem.omission is not None:
        _require_estimable(problem.omission, X, None, " at that time")
        X = X[:, problem.omission.kept]
    return replace(rows, columns=X)


def varying_columns(problem: Problem) -> list[int]:
    """Their positions among the coefficients."""
    if (clock := current_time(problem)) is None:
        return []
    if problem.omission is None:
        return clock.columns
    return [k for k, j in enumerate(problem.omission.kept) if j in clock.columns]


def split(problem: Problem, rows: NewRows) -> tuple[NewRows, Floats]:
    """The rows with 0 in the columns that vary, and their u."""
    if not problem.kind.varies_with_time:
        return rows, np.empty((len(rows), 0))
    X = rows.X.copy() if problem.omission is None else rows.X[:, problem.omission.kept]
    varying = varying_columns(problem)
    of_row, X[:, varying] = X[:, varying], 0
    return replace(rows, columns=X), of_row


def require_estimable_at(problem: Problem, rows: NewRows, event_times: Floats) -> None:
    """Refuse rows whose hazard needs an omitted column at any of these times."""
    if problem.omission is None or not len(event_times) or not (clock := current_time(problem)):
        return
    # A row that breaks a relation at any time breaks it at a random mixture of the times.
    mixture = np.random.default_rng(0).uniform(1, 2, len(event_times))
    X = rows.X.copy()
    X[:, clock.columns] *= np.average(clock.of_times(event_times), 0, mixture)
    when = f" at some time up to {event_times.max():g}"
    _require_estimable(problem.omission, X, rows.strata, when)


def _require_estimable(omission: Omission, X: Floats, strata: Ints | None, when: str) -> None:
    if omission.differs_between_risk_sets:
        raise InputError(
            f"The prediction is not estimable: the baseline hazard has taken up the omitted "
            f"{listing(omission.names)}. If a reference level is not followed to the end, make "
            "another the reference. Otherwise leave that term out."
        )
    # A censored row's own time may have no risk set, so its value there shows nothing.
    omission = replace(omission, seen=np.sort(omission.lowest))
    omission.require_estimable(X, strata, baseline=strata is not None, when=when)
