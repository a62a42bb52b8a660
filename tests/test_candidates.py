"""Every container of candidates gives the same blocks."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from steadfit import InputError, _progress
from steadfit._candidates import Candidates

VALUES = np.random.default_rng(0).integers(0, 3, (12, 7))
NAMES = [f"x{j}" for j in range(7)]
NONE = np.array([], dtype=int)

CONTAINERS = {
    "list": lambda x: x.tolist(),
    "int8": lambda x: x.astype(np.int8),
    "uint8": lambda x: x.astype(np.uint8),
    "big-endian": lambda x: x.astype(">f4"),
    "object": lambda x: x.astype(object),
    "masked": np.ma.masked_array,
    "csr": sparse.csr_array,
    "coo": sparse.coo_matrix,
    "dask": lambda x: da.from_array(x, chunks=(5, 3)),
    "sparse dask": lambda x: da.from_array(x, chunks=(12, 3)).map_blocks(sparse.csr_matrix),
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES),
    "nullable": lambda x: pd.DataFrame(x, columns=NAMES).astype("Int64"),
    "polars": lambda x: pl.DataFrame(x, schema=NAMES),
    "pyarrow": lambda x: pa.table(list(x.T), names=NAMES),
    "dict": lambda x: dict(zip(NAMES, x.T, strict=True)),
}


def blocks_of(candidates, **options):
    return list(candidates.map(lambda block: block.values, "Reading", **options))


@pytest.mark.parametrize("container", CONTAINERS)
def test_blocks_hold_the_kept_rows_in_column_order(container):
    candidates = Candidates(CONTAINERS[container](VALUES), 12, np.array([1, 5]))
    kept = np.delete(VALUES, [1, 5], axis=0)
    blocks = blocks_of(candidates, cells=24)
    assert [block.shape[1] for block in blocks] == [2, 2, 2, 1]
    assert all(block.dtype in (np.int8, np.float32, np.float64) for block in blocks)
    np.testing.assert_array_equal(np.hstack(blocks), kept)
    np.testing.assert_array_equal(candidates.take(np.array([2, 6])), kept[:, [2, 6]])
    assert candidates.names == tuple(NAMES)


def test_a_memory_map_is_not_copied(tmp_path):
    mapped = np.memmap(tmp_path / "genotypes", np.int8, "w+", shape=(12, 7))
    assert np.shares_memory(blocks_of(Candidates(mapped, 12, NONE))[0], mapped)


@pytest.mark.parametrize(
    "column",
    [
        [1, None, 2],
        np.ma.masked_equal(np.array([1, -9, 2], np.int8), -9),
        pd.Series([1, None, 2], dtype="Int8"),
        pl.DataFrame({"a": [1, None, 2]}),
    ],
)
def test_missing_values_become_nan(column):
    np.testing.assert_array_equal(blocks_of(Candidates(column, 3, NONE))[0], [[1], [np.nan], [2]])


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        (VALUES.T, "Transpose"),
        (VALUES[1:], "rows that the fit dropped"),
        (VALUES[2:], "10 rows, but 12"),
        (VALUES[:, :0], "no columns"),
        (VALUES[..., None], "shape"),
        (VALUES * 1j, "real numbers"),
        (["age", "sex"], r"data\[names\]"),
        ("age", r"data\[names\]"),
        ([[1, 2], [3]], "equal length"),
        (pd.DataFrame({"id": list("abcdefghijkl")}), "'id' holds text"),
        (pd.DataFrame(VALUES[:, :2], columns=["a", "a"]), "several columns named 'a'"),
        (pl.DataFrame(VALUES).lazy(), "collect"),
    ],
)
def test_bad_candidates_are_refused(candidates, message):
    with pytest.raises(InputError, match=message):
        Candidates(candidates, 12, np.array([0]))


def test_the_bar_appears_only_in_a_long_call(capsys, monkeypatch):
    blocks_of(Candidates(VALUES, 12, NONE), cells=12)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    blocks_of(Candidates(VALUES, 12, NONE), cells=12)
    assert "Reading:" in capsys.readouterr().err
