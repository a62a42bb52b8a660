"""Whether some fits are one model on imputations of one data set."""

from collections.abc import Callable, Iterable, Mapping
from typing import cast

import numpy as np

from steadfit._base import Floats, InputError, counted, listing
from steadfit._data.blocks import dense
from steadfit._result.fit import Fit

_SAMPLE_ROWS = 50
_SAME_MODEL = "Fit one model, with the same options, to each imputation."
_SAME_ROWS = (
    "Impute every column that the model uses, and choose the rows before imputing, so that each "
    "fit has the same subjects."
)
_ASPECTS: list[tuple[str, Callable[[Fit], object], str]] = [
    ("model", lambda fit: fit._estimate.problem.spec.name, _SAME_MODEL),
    ("model", lambda fit: fit._estimate.kind.wording.details, _SAME_MODEL),
    ("outcome", lambda fit: fit.__maketables_depvar__, _SAME_MODEL),
    ("number of rows", lambda fit: len(fit._estimate.rows), _SAME_ROWS),
    ("number of observations", lambda fit: fit.n, _SAME_ROWS),
    ("dropped rows", lambda fit: fit.dropped.tolist(), _SAME_ROWS),
    ("covariance", lambda fit: fit._covariance.kind, _SAME_MODEL),
    ("kind of limits", lambda fit: fit._covariance.uses_likelihood, _SAME_MODEL),
    ("use of weights", lambda fit: fit._estimate.rows.weights is not None, _SAME_MODEL),
    ("use of an offset", lambda fit: fit._estimate.rows.offset is not None, _SAME_MODEL),
    ("number of factors for strata", lambda fit: len(fit._estimate.rows.factors), _SAME_MODEL),
    ("number of factors for clusters", lambda fit: len(fit._covariance.clusters), _SAME_MODEL),
]


def read_fits(fits: object) -> tuple[Fit, ...]:
    given = fits.values() if isinstance(fits, Mapping) else fits
    found = tuple(cast("Iterable[object]", given)) if np.iterable(given) else (given,)
    if wrong := [type(fit).__name__ for fit in found if not isinstance(fit, Fit)]:
        raise InputError(
            f"pool() takes a list of fits, one for each imputed data set, not of {wrong[0]}."
        )
    for fit in found:
        cast(Fit, fit)._estimate.problem.require("pool")
    if len(found) < 2:
        raise InputError(
            f"pool() was given {counted(len(found), 'fit')}, and needs at least two to measure "
            "how imputations differ. Pass a list with a fit for each; 20 or more are usual."
        )
    first, *others = checked = cast("tuple[Fit, ...]", found)
    for position, other in enumerate(others, 1):
        _require_same_names(first, other, position)
        _require_same_omission(first, other, position)
        for aspect, of, remedy in _ASPECTS:
            if of(first) != of(other):
                raise InputError(
                    f"The fits at positions 0 and {position} differ in their {aspect}: "
                    f"{listing([of(first)])} against {listing([of(other)])}. {remedy}"
                )
        _require_same_strata(first, other, position)
    _require_same_coding(first, others)
    for position, other in enumerate(others, 1):
        _require_same_subjects(first, other, position)
    return checked


def _require_same_strata(first: Fit, other: Fit, position: int) -> None:
    """By name alone, since each imputation may be matched anew."""
    encoders = (fit._estimate.problem.encoder for fit in (first, other))
    groupings = [encoder.parsed.groupings for encoder in encoders if encoder]
    names = [sorted(sorted(part.label for part in one) for one in own) for own in groupings]
    if names[:1] != names[-1:]:
        raise InputError(
            f"The fits at positions 0 and {position} differ in their strata: {names[0]} against "
            f"{names[1]}. {_SAME_MODEL}"
        )


def _require_same_names(first: Fit, other: Fit, position: int) -> None:
    if first.names != other.names:
        odd = sorted({*first.names} ^ {*other.names})
        difference = f"only one has {listing(odd)}" if odd else "they are in another order"
        raise InputError(
            f"The fits at positions 0 and {position} have other coefficients: {difference}. Use "
            "one formula for all, and merge a level that some imputations lack."
        )


def _require_same_omission(first: Fit, other: Fit, position: int) -> None:
    """Two empty cells can omit the same column, and leave the others with different meanings."""
    own, theirs = (fit._estimate.problem.omission for fit in (first, other))
    if own and theirs and own.relations != theirs.relations:
        raise InputError(
            f"The fits at positions 0 and {position} omit {listing(own.names)} for different "
            "reasons, such as other empty cells, so their coefficients do not mean the same. Merge "
            "rare levels, or fit a simpler model."
        )


def _require_same_subjects(first: Fit, other: Fit, position: int) -> None:
    """Imputation leaves the outcome as it is, or else the rows that were complete."""
    own, theirs = (_outcome(fit) for fit in (first, other))
    if np.array_equal(np.sort(own, axis=0), np.sort(theirs, axis=0)):
        return
    same = (own == theirs).all(axis=1)
    X, other_X = (dense(fit._estimate.columns[same]) for fit in (first, other))
    if not np.isclose(X, other_X, rtol=1e-9, atol=1e-12).all(axis=1).any():
        raise InputError(
            f"The fits at positions 0 and {position} differ in their outcomes, and have no row in "
            f"common. {_SAME_ROWS} Keep them in one order."
        )


def _outcome(fit: Fit) -> Floats:
    rows = fit._estimate.rows
    return np.column_stack([rows.y] if rows.time is None else [rows.y, rows.time])


def _require_same_coding(first: Fit, others: list[Fit]) -> None:
    """Knots, centres and references come from the data, and give coefficients their meaning."""
    encoder = first._estimate.problem.encoder
    if encoder is None:
        return
    data = encoder.data
    sample = data.iloc[:: max(1, len(data) // _SAMPLE_ROWS)]
    own = encoder.whole.encode(sample, need_strata=False).X
    for position, other in enumerate(others, 1):
        theirs = other._estimate.problem.encoder
        if theirs is None:
            continue
        try:
            X = theirs.whole.encode(sample, need_strata=False).X
            differs = (np.abs(X - own) > 1e-9 * np.abs(own).max(axis=0)).any(axis=0)
            cause = listing(np.array(encoder.whole.names)[differs].tolist(), 3)
        except InputError as error:  # a value outside their knots or levels
            cause = f"a term ({str(error).rstrip('.')})"
        if cause:
            raise InputError(
                f"The fits at positions 0 and {position} code {cause} differently, from their own "
                "imputed values, so their coefficients do not mean the same. Give numbers for the "
                "knots or centres, as in rcs(x, [40, 55, 70]) or I(x - 50), and list a factor's "
                "levels."
            )
