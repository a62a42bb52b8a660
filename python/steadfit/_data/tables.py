"""Tables from any library, handled without loading one."""

import sys
from typing import Any

import numpy as np


def is_instance(value: object, module: str, *names: str) -> bool:
    """isinstance without the import: no value has a type from a module that is not loaded."""
    if type(value) is np.ndarray or (loaded := sys.modules.get(module)) is None:
        return False
    return isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_partitioned(data: object) -> bool:
    """Whether it is a Dask frame, series or array."""
    is_array = is_instance(data, "dask.array", "Array")
    return is_array or is_instance(data, "dask.dataframe", "DataFrame", "Series")


def in_memory(data: Any) -> Any:
    """A lazy frame, record batch or record array as a plain table. Anything else is unchanged.

    Call it once for all the columns: a lazy frame may give its rows in a new order each time.
    """
    if isinstance(data, np.ndarray):
        return {name: data[name] for name in data.dtype.names} if data.dtype.names else data
    if is_instance(data, "polars", "LazyFrame"):
        return data.collect()
    if is_instance(data, "pyarrow", "RecordBatch", "RecordBatchReader"):
        return sys.modules["pyarrow"].table(data)
    return data


def headers_of(table: Any) -> list[Any]:
    """Those of a frame from any library. A plain array has none."""
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    if is_instance(table, "polars", "LazyFrame"):
        return list(table.collect_schema())
    if is_instance(table, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return list(table.schema.names)
    return list(getattr(table, "columns", ()))


def columns_of(table: Any) -> list[Any] | None:
    """The columns of a table that would lose their types as one array, or else None."""
    if isinstance(table, np.ndarray):
        return [table[name] for name in table.dtype.names] if table.dtype.names else None
    if is_instance(table, "pandas", "DataFrame"):
        types = set(table.dtypes)
        is_plain = len(types) <= 1 and all(isinstance(t, np.dtype) and t.kind != "O" for t in types)
        return None if is_plain else [column for _, column in table.items()]
    loaded = in_memory(table)
    if is_instance(loaded, "polars", "DataFrame"):
        is_plain = loaded is table and all(dtype.is_float() for dtype in loaded.dtypes)
        return None if is_plain else loaded.get_columns()
    return (loaded.columns or None) if is_instance(loaded, "pyarrow", "Table") else None
