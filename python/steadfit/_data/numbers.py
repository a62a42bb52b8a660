"""Arrays of any real type and layout, as doubles."""

from datetime import timedelta
from typing import Any

import numpy as np

from steadfit import _core
from steadfit._base import Array, Bools, Floats, InputError, Ints, counted, listing
from steadfit._base.sizes import MAX_MAGNITUDE

from .tables import columns_of, headers_of

DROP_ADVICE = "Drop those rows or fill them in; a fit from a formula drops incomplete rows."
_DOUBLE = np.dtype(np.float64)
_NOT_REAL = (str, bytes, complex, np.complexfloating, np.void, np.datetime64, np.timedelta64)


def as_array(values: object, name: str) -> Array:
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        masked = counted(int(values.mask.sum()), "masked value")
        raise InputError(f"{name} has {masked}. {DROP_ADVICE}")
    try:
        array = np.asarray(values if isinstance(values, np.ndarray) else _decoded(values))
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal length. Pass a rectangular array.") from error
    if array.ndim == 0:
        advice = "Call .toarray() first." if hasattr(values, "toarray") else "Pass one value a row."
        raise InputError(f"{name} must be an array, not {type(values).__name__}. {advice}")
    return array


def as_floats(values: object, name: str) -> Floats:
    """Doubles, copied only if they have to be. Missing values become NaN."""
    if (columns := columns_of(values)) is not None:
        return _from_columns(columns, headers_of(values), name)
    array = as_array(values, name)
    if array.dtype == _DOUBLE and array.flags.aligned:
        return array
    if array.dtype.kind in "biu":
        return array.astype(_DOUBLE)
    if array.dtype.kind in "mM":
        raise _dates_error(name)
    if array.dtype.kind != "f":
        return _from_objects(array, name)
    with np.errstate(over="ignore"):  # a long double too large for a double is reported as infinite
        return array.astype(_DOUBLE)


def one_per_row(array: Array, name: str, rows: int) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}. Pass one value for each row.")
    if len(array) != rows:
        raise InputError(
            f"{name} has {counted(len(array), 'value')} but the data have {counted(rows, 'row')}. "
            "Pass one value for each row."
        )
    return array


def finite_vector(values: object, name: str, rows: int) -> Floats:
    """A private copy of one finite number for each row."""
    vector = one_per_row(as_floats(values, name), name, rows).copy()
    if _core.misfits(vector, -MAX_MAGNITUDE, MAX_MAGNITUDE, False) is not None:
        refuse_unusable(vector, name)
    return vector


def refuse_unusable(values: Floats, name: str) -> None:
    """Say why values are not finite, or too large or small to compute with."""
    if missing := int(np.isnan(values).sum()):
        raise InputError(f"{name} has {counted(missing, 'missing value')} (NaN). {DROP_ADVICE}")
    if infinite := int(np.isinf(values).sum()):
        raise InputError(
            f"{name} has {counted(infinite, 'infinite value')}. Drop those rows or correct them."
        )
    raise InputError(
        f"{name} has values of size {np.abs(values).max():.3g}, where sizes from "
        f"{1 / MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g} are supported. Change its units."
    )


def positions(mask: Bools, kept: Ints | None) -> str:
    """Which of the user's rows are marked, counting from 0."""
    found = np.flatnonzero(mask)
    rows = found if kept is None else kept[found]
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"row{'s' * (len(rows) > 1)} {listing(rows[:5].tolist())}{more} (counting from 0)"


def is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _dates_error(name: str) -> InputError:
    return InputError(
        f"{name} holds dates or durations. Convert them to numbers, "
        "as in (end - entry) / np.timedelta64(1, 'D')."
    )


def _decoded(values: Any) -> Any:
    """An Arrow dictionary as its plain values. Converted directly, a null would get a value."""
    if hasattr(getattr(getattr(values, "dtype", None), "pyarrow_dtype", None), "index_type"):
        values = getattr(values, "array", values).__arrow_array__()
    if hasattr(getattr(values, "type", None), "index_type"):
        return values.cast(values.type.value_type)
    return values


def _from_columns(columns: list[Any], headers: list[Any], name: str) -> Floats:
    """One at a time, because as one array dates would become numbers, or numbers objects."""
    numbers = np.empty((len(columns[0]), len(columns)), order="F")
    for j, (header, column) in enumerate(zip(headers, columns, strict=True)):
        subject = f"Column {header!r} of {name}"
        numbers[:, j] = one_per_row(as_floats(column, subject), subject, len(numbers))
    return numbers


def _from_objects(array: Array, name: str) -> Floats:
    numbers = np.empty(array.size)
    for index, value in enumerate(array.flat):
        try:
            if isinstance(value, _NOT_REAL):
                raise TypeError
            numbers[index] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            if isinstance(value, timedelta):
                raise _dates_error(name) from None
            where = f" in column {index % array.shape[1]}" if array.ndim == 2 else ""
            shown = listing([value.item() if isinstance(value, np.generic) else value])
            raise InputError(
                f"{name} must hold real numbers, but has {shown}{where}. "
                "Convert it, or use a formula, which codes categories for you."
            ) from None
    return numbers.reshape(array.shape)
