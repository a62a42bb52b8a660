"""What a fit remembers of the frame that it came from, to check and read later arguments."""

import copy
from collections.abc import Mapping
from typing import Any

from ._errors import InputError
from ._types import Ints


class Source:
    """It shares the frame's memory but not its row order, and is left out of pickles."""

    def __init__(self, data: object = None, *, has_columns: bool = True) -> None:
        self._data = copy.copy(data) if has_columns else None
        self._index = _index_of(data)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Source, ()

    @property
    def has_index(self) -> bool:
        return self._index is not None

    def refuse_reordered(self, values: object, name: str, dropped: Ints | None = None) -> None:
        """Rows are matched by position, which is a mistake if pandas labels them otherwise.

        With `dropped`, the values may also be those of the kept rows alone.
        """
        ours = self._index
        if ours is None or (theirs := _index_of(values)) is None:
            return
        if dropped is not None and len(theirs) < len(ours):
            ours = ours.delete(dropped)
        if len(ours) != len(theirs) or ours.equals(theirs):
            return
        if ours.nlevels == theirs.nlevels and theirs.isin(ours).all():
            raise InputError(
                f"{name} has the index of the data in another order. Match its rows by "
                "label with .reindex(data.index), or by position with .to_numpy()."
            )

    def column(self, name: str, argument: str) -> object:
        if self._data is None:
            raise InputError(
                f"{argument}={name!r} is a column name, but a fit from arrays or from a pickle has "
                f"no data frame. Pass the column itself, as in data[{name!r}]."
            )
        from ._frames.frame import read_column

        return read_column(self._data, name, argument=argument)


def headers_of(table: object) -> list[Any]:
    """Those of a frame from any library. An array has none."""
    return list(getattr(table, "column_names", getattr(table, "columns", ())))


def _index_of(values: Any) -> Any:
    """That of a pandas series or frame, or of the first series in a dict of columns."""
    is_mapping = isinstance(values, (dict, Mapping))  # the test for dict alone is far quicker
    for column in values.values() if is_mapping else [values]:
        if hasattr(column, "iloc"):
            return column.index
    return None
