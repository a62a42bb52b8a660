"""Fits with an offset so wide that it may be an exposure whose logarithm was forgotten."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from steadfit._base import ConvergenceError, Floats, InputError
from steadfit._data.blocks import Columns
from steadfit._models import Problem

from .estimate import Estimate
from .refits import fit_omitting

# An exposure is refused if it costs more log-likelihood than this, in all and for each event.
_LOSS, _LOSS_PER_EVENT = 50, 3


def has_wide_offset(problem: Problem) -> bool:
    """Whether the offset alone makes some rows' odds or rates 500 million times those of others."""
    offset = problem.rows.offset
    return offset is not None and not problem.kind.is_quadratic and bool(np.ptp(offset) > 20)


def fit_with_wide_offset(
    problem: Problem, blocks: Sequence[Columns], init: Floats | None, *, drop_any: bool
) -> Estimate:
    """Such an offset puts all the information on a few rows, so the fit without it comes first."""
    rows, first = problem.rows, int(problem.spec.intercept)
    assert rows.offset is not None
    if (stricter := problem.kind.without_shape()) is not None:
        fit_with_wide_offset(problem.with_spec(kind=stricter), blocks, None, drop_any=drop_any)
    bare = replace(problem, rows=replace(rows, offset=None))
    plain = fit_omitting(bare, blocks, None, drop_any=drop_any)
    X = plain.X
    if init is not None and len(init) != len(plain.coef):
        init = None
    if init is None and problem.kind.by_level is None:
        # The columns take up as much of the offset as they can.
        constant = np.ones((len(X), int(problem.spec.absorbs_constants) - first))
        columns = np.column_stack([X @ plain.root, constant])
        taken = np.linalg.lstsq(columns, rows.offset, rcond=None)[0]
        init = plain.coef - plain.root @ taken[: len(plain.coef)]
    # That misleads if the far offsets are those of rows without information.
    for start in (init, plain.coef):
        with suppress(ConvergenceError, InputError):
            estimate = Estimate(replace(plain.problem, rows=rows), [X[:, first:]], start)
            break
    else:
        raise _implausible(problem, rows.offset)
    positive = rows.offset[rows.offset > 0]
    if rows.offset.min() < 0 or np.ptp(positive) == 0:  # no exposure, so it is taken as meant
        return estimate
    weights = problem.likelihood_weights
    outcomes = rows.response if problem.kind.by_level is None else np.ones(len(rows))
    events = outcomes.sum() if weights is None else outcomes @ weights
    if plain.solution.loglik - estimate.solution.loglik > _LOSS + _LOSS_PER_EVENT * events:
        raise _implausible(problem, rows.offset)
    return estimate


def _implausible(problem: Problem, offset: Floats) -> InputError:
    labels = [e.label for e in problem.encoder.parsed.offsets] if problem.encoder else []
    name = f"The offset {' + '.join(labels)}".strip()
    return InputError(
        f"{name} runs from {offset.min():.4g} to {offset.max():.4g}, which on the scale of the "
        "linear predictor is far from what the outcome shows. For an exposure, such as days at "
        "risk, pass its logarithm, as in offset(log(days))."
    )
