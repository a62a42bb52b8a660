"""The containers that candidates come in, each as something that hands out columns."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steadfit._base import Array, InputError, Ints, listing
from steadfit._data.blocks import is_sparse
from steadfit._data.source import Source
from steadfit._data.tables import in_memory, is_instance

if TYPE_CHECKING:
    from .plink import Genotypes

Columns = slice | Ints

_REAL_KINDS = "biuf"


class Container(NamedTuple):
    shape: tuple[int, int]
    # Gives an array, a masked or sparse one, a Dask array, or the columns of a genotype file.
    read: Callable[[Columns], Any]
    labels: tuple[str, ...] | None = None
    is_dask: bool = False
    is_compact: bool = False  # whether a block can be held in less than a value for each cell
    genotypes: "Genotypes | None" = None


def open_container(candidates: Any) -> Container:
    if is_genotypes(candidates):
        read = candidates._columns.__getitem__
        return Container(candidates.shape, read, is_compact=True, genotypes=candidates)
    candidates = in_memory(candidates)
    if is_instance(candidates, "dask.array", "Array"):
        return _from_dask(candidates)
    if is_sparse(candidates):
        return _from_array(_as_matrix(candidates).tocsc())._replace(is_compact=True)
    if isinstance(candidates, np.ndarray | list | tuple):
        return _from_array(_as_matrix(_numeric(candidates)))
    if isinstance(candidates, Mapping) or is_instance(candidates, "pandas", "DataFrame"):
        return _from_frame(candidates)

    import narwhals as nw

    wrapped = nw.from_native(candidates, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        return _from_frame({wrapped.name or "x0": candidates})
    if isinstance(wrapped, nw.DataFrame):
        return _from_frame(candidates)
    if isinstance(wrapped, nw.LazyFrame) or not hasattr(candidates, "__array__"):
        raise InputError(
            "candidates must be a data frame, a 2-D array, a SciPy sparse matrix or a Dask array, "
            f"not {type(candidates).__name__}. Select columns by name with data[names], and open "
            "a genotype file with read_plink()."
        )
    return open_container(np.asarray(candidates))


def is_genotypes(value: object) -> bool:
    return is_instance(value, "steadfit._data.candidates.plink", "Genotypes")


def refuse_other_rows(candidates: Any, source: Source, rows: int) -> None:
    """Rows are matched by position, which is a mistake if their labels say otherwise."""
    if is_genotypes(candidates):
        candidates._refuse_other_rows(source, rows)
    else:
        source.refuse_reordered(candidates, "candidates")


def _numeric(values: Any) -> Any:
    try:
        array = np.asanyarray(values)
        if array.dtype != object:
            return array
        if {np.datetime64, np.timedelta64} & set(map(type, array.flat)):
            raise TypeError("it has dates or durations")
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"candidates must hold numbers, in rows of equal length ({error}). Write a missing "
            "value as NaN."
        ) from None


def _as_matrix(array: Any) -> Any:
    if array.dtype.kind not in _REAL_KINDS:
        raise InputError(
            f"candidates must hold real numbers, but its type is {array.dtype}. Pass the columns "
            "themselves, as in data[names], and code categories as 0/1 columns."
        )
    if array.ndim not in (1, 2):
        raise InputError(f"candidates must have rows and columns, but its shape is {array.shape}.")
    return array if array.ndim == 2 else array.reshape((-1, 1))


def _from_array(array: Any) -> Container:
    return Container(array.shape, lambda columns: array[:, columns])


def _from_dask(array: Any) -> Container:
    if np.isnan(array.shape).any():
        raise InputError(
            "candidates is a Dask array of unknown shape. Call its compute_chunk_sizes() first."
        )
    return _from_array(_as_matrix(array))._replace(is_dask=True)


def _from_frame(data: Any) -> Container:
    import pandas as pd

    from steadfit._data.frames.columns import as_numbers
    from steadfit._data.frames.frame import Frame

    frame = Frame(data)
    names, shape = frame.names, (frame.rows, len(frame.names))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"candidates has several columns named {listing(repeated)}. Rename or drop all but one."
        )
    if isinstance(data, pd.DataFrame):
        dtypes = set(data.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in _REAL_KINDS for dtype in dtypes):
            common = np.result_type(np.bool_, *dtypes)
            return Container(shape, lambda columns: data.iloc[:, columns].to_numpy(common), names)

    def column(name: str) -> Array:
        values, missing = frame.column(name)
        remedy = "Leave it out of the candidates, or code it as 0/1 columns."
        numbers = as_numbers(values, f"Candidate {name!r}", remedy)
        return numbers if missing is None else np.where(missing, np.nan, numbers)

    def read(columns: Columns) -> Array:
        return np.array([column(names[j]) for j in np.arange(len(names))[columns]]).T

    for name in names:  # A column of text must not end a long run near its end.
        column(name)
    return Container(shape, read, names)
