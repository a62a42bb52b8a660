"""The frame of a formula fit, in which `with_cov` looks up column names."""

import copy
from typing import Any

from numpy.typing import NDArray

from .._errors import InputError


class Source:
    """It shares the frame's memory but not its row order, and is left out of pickles."""

    def __init__(self, data: object = None) -> None:
        self._data = copy.copy(data)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Source, ()

    def column(self, name: str, argument: str) -> NDArray[Any]:
        if self._data is None:
            raise InputError(
                f"{argument}={name!r} is a column name, but a fit from arrays or from a pickle has "
                f"no data frame. Pass the column itself, as in data[{name!r}]."
            )
        from .._formula import read_column

        return read_column(self._data, name, argument=argument)
