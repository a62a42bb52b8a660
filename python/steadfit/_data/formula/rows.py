"""The private copy of the data, and the one decision on which of its rows are kept."""

from collections.abc import Mapping

import numpy as np

from steadfit._base import Array, Bools, InputError, counted, listing
from steadfit._data.frames.columns import Raw
from steadfit._data.frames.labels import Column, Labels

_TILE_VALUES = 1 << 16


class Snapshot:
    """Copies of some columns, and the rows in which any of them lacks a value."""

    def __init__(self, columns: Mapping[str, Raw], rows: int) -> None:
        self._columns = dict(columns)
        self._not_finite: list[str] = []
        floats = {}
        for name, (values, missing) in columns.items():
            if isinstance(values, Labels):  # Reading made their codes, which are private already.
                continue
            if values.dtype.kind == "f":
                floats[name] = values
            else:
                self._columns[name] = Raw(values.copy(), missing)
        for dtype in {values.dtype for values in floats.values()}:
            self._copy_floats({n: v for n, v in floats.items() if v.dtype == dtype}, rows)
        self.incomplete: Bools = np.zeros(rows, dtype=bool)
        for _, missing in self._columns.values():
            if missing is not None:
                self.incomplete |= missing

    def has_gaps(self, name: str) -> bool:
        missing = self._columns[name].missing
        return missing is not None and bool(missing.any())

    def describe_missing(self) -> str:
        parts = [
            f"{name!r} lacks {counted(int(missing.sum()), 'value')} "
            f"(row positions {listing(np.flatnonzero(missing).tolist(), 3)})"
            for name, (_, missing) in self._columns.items()
            if missing is not None and missing.any()
        ]
        more = f"; and {counted(len(parts) - 10, 'more column')}" if len(parts) > 10 else ""
        return "; ".join(parts[:10]) + more

    def drop_zeros(self, name: str) -> None:
        """Leave out the rows with a weight or count of 0, so that they bring no levels either."""
        values = self._columns[name].values
        if not isinstance(values, Labels) and values.dtype.kind in "biuf":
            self.incomplete |= values == 0
        if self.incomplete.all():
            raise InputError(f"{name!r} is 0 in every complete row. Keep at least one row.")

    def take_complete(self) -> dict[str, Column]:
        """Hand over the complete rows, read-only and finite. This uses the snapshot up."""
        keep = ~self.incomplete if self.incomplete.any() else None
        columns = {name: _kept(values, keep) for name, (values, _) in self._columns.items()}
        for name in self._not_finite:
            if count := int(np.isinf(np.asarray(columns[name])).sum()):
                raise InputError(
                    f"{name!r} has {counted(count, 'infinite value')}. Correct them, or set them "
                    "to NaN to drop their rows."
                )
        return columns

    def _copy_floats(self, columns: Mapping[str, Array], rows: int) -> None:
        """Copy and check in one pass, in tiles that stay in cache.

        The columns of a row-major array are interleaved, so they must share a tile.
        """
        sources = list(columns.values())
        block = np.empty((len(sources), rows), dtype=sources[0].dtype)
        interleaved = not all(source.flags.c_contiguous for source in sources)
        step = max(_TILE_VALUES // len(sources), 2048) if interleaved else _TILE_VALUES
        finite = [True] * len(sources)
        for start in range(0, rows, step):
            for j, source in enumerate(sources):
                tile = block[j, start : start + step]
                tile[:] = source[start : start + step]
                finite[j] = finite[j] and bool(np.isfinite(tile).all())
        for name, values, is_finite in zip(columns, block, finite, strict=True):
            missing = self._columns[name].missing
            if not is_finite:
                self._not_finite.append(name)
                missing = np.isnan(values) if missing is None else missing | np.isnan(values)
            self._columns[name] = Raw(values, missing)


def _kept(column: Column, keep: Bools | None) -> Column:
    if isinstance(column, Labels):
        column = column if keep is None else column[keep]
        column.codes.flags.writeable = False
        return column
    if keep is not None:  # In place, so that the data is never held twice.
        kept = column[keep]
        column = column[: len(kept)]
        column[:] = kept
    if isinstance(column, np.ndarray):
        column.flags.writeable = False
    return column
