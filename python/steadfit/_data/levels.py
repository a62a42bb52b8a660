"""An outcome that is one of several levels."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, listing

from .labels import factorize, read_labels
from .numbers import as_array, finite_vector, one_per_row

if TYPE_CHECKING:
    from .frames.labels import Column

_PLAIN_NUMBERS = (np.ndarray, list, tuple, range)


class Levels(NamedTuple):
    """In the order of their codes."""

    values: tuple[object, ...]
    names: tuple[str, ...]
    are_ordered: bool  # by more than the alphabet


NO_LEVELS = Levels((), (), are_ordered=False)


def read_levels(values: object, name: str) -> tuple[Floats, Levels]:
    """Each row's code, and the levels, from an array or a series."""
    given = as_array(values, name)
    rows = len(given) if given.ndim else 1
    array = one_per_row(given, name, rows)
    if isinstance(values, _PLAIN_NUMBERS) and array.dtype.kind in "biuf":  # these need no pandas
        if array.dtype.kind == "f":
            array = finite_vector(values, name, rows)
            if _core.misfits(array, 0, rows, True) is None:  # whole numbers need no sorting
                array = array.astype(np.int64)
        codes, distinct = factorize(array)
        return codes.astype(np.float64), named_levels(distinct.tolist(), are_ordered=True)
    from .frames.columns import read

    read_labels(values, name, rows)  # it refuses missing values
    return levels_of(read(values if given.ndim == 1 else array, name)[0], name)


def levels_of(column: Column, subject: str) -> tuple[Floats, Levels]:
    """The same from a complete column."""
    from .frames.labels import Labels, as_labels
    from .frames.text import check_levels

    labels = as_labels(column).sorted()
    if isinstance(column, Labels):
        check_levels(labels, subject)
        if column.declared and (empty := [v for v in column.levels if v not in labels.levels]):
            raise no_rows_error(subject, empty)
    are_text = any(isinstance(level, str) for level in labels.levels)
    are_ordered = labels.ordered or not (are_text or labels.declared)
    return labels.codes.astype(np.float64), named_levels(
        list(labels.levels), are_ordered=are_ordered
    )


def no_rows_error(subject: str, levels: list[object]) -> InputError:
    remedy = (
        "Leave it out of the levels, as with .cat.remove_unused_categories() on the complete rows."
    )
    if "None" in levels:  # a common lowest grade, whose rows would all be lost
        remedy = (
            "pandas reads the text 'None' as missing: read the file with keep_default_na=False and "
            "na_values=['']. If no row had it, leave it out of the levels."
        )
    return InputError(
        f"{subject} has no rows at {listing(levels)} among those used, so the chance of that level "
        f"cannot be estimated. {remedy}"
    )


def named_levels(values: list[object], *, are_ordered: bool) -> Levels:
    """Whole numbers are named alike whether or not a missing value made their column float."""
    values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return Levels(tuple(values), tuple(map(str, values)), are_ordered)
