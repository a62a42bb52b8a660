"""Reads the calls of a PLINK file through pgenlib."""

import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from steadfit._base import Array, InputError, Ints
from steadfit._base.extras import needs_extra

from .blocks import Block, Listed

_MISSING = -9  # pgenlib's code
_MOST_LISTED_ENTRIES = 2**19


class GenotypeFile(NamedTuple):
    path: str
    sample_count: int
    variant_count: int
    allele_offsets: Array | None  # if a variant has more than two alleles
    may_have_dosages: bool

    def open(self, subset: Array | None = None) -> Any:
        with needs_extra("genetics"):
            from pgenlib import PgenReader

        try:
            options = self.sample_count, self.variant_count, subset, self.allele_offsets
            return PgenReader(os.fsencode(self.path), *options)
        except RuntimeError as error:
            raise self.unreadable(error) from None

    def unreadable(self, error: Exception) -> InputError:
        return InputError(
            f"Cannot read {self.path!r} ({str(error).strip()}). Check that it is whole, that it "
            "belongs with its files of samples and variants, and that any Dask workers see it "
            "under that path."
        )


class GenotypeReader:
    """Some samples of a file. Its columns are given as rows of (variant, allele).

    It can be pickled, and each thread opens the file for itself.
    """

    def __init__(self, file: GenotypeFile, samples: Ints) -> None:
        self._file, self._rows = file, len(samples)
        # pgenlib gives samples in the file's order. `_row_of` is the row of each, and `_order`
        # its inverse.
        row_of = np.argsort(samples)
        is_sorted = np.array_equal(row_of, np.arange(self._rows))
        self._row_of = None if is_sorted else row_of.astype(np.int32)
        self._order = None if is_sorted else np.argsort(row_of)
        is_all = self._rows == file.sample_count
        self._subset = None if is_all else samples[row_of].astype(np.uint32)
        self._local = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_local"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    def dense(self, columns: Ints) -> Array:
        """As int8 or float32, with NaN for a missing call."""
        values = self._coded(self._reader(), columns)
        if values.min() < 0:
            values = np.where(values < 0, np.float32(np.nan), values)
        return values

    def compact(self, columns: Ints, dense_width: int) -> Iterator[tuple[list[int], Block]]:
        """Blocks, each with the positions of its columns. What the file lists stays a list."""
        return self._compact(self._reader(), columns, dense_width)

    def _compact(
        self, reader: Any, columns: Ints, dense_width: int
    ) -> Iterator[tuple[list[int], Block]]:
        """Any one thread at a time may advance it."""
        variants, alleles = columns.T.tolist()
        is_listed, read = reader.has_sparse, reader.read_sparse8
        if self._file.may_have_dosages:
            is_listed, read = reader.has_sparse_dosages, reader.read_sparse_dosages32
        others, positions, samples, calls, entries = [], [], [], [], 0
        for position, (variant, allele) in enumerate(zip(variants, alleles, strict=True)):
            try:
                if not is_listed(variant, allele):
                    others.append(position)
                    continue
                its_samples, its_calls = read(variant, allele)
            except RuntimeError as error:
                raise self._file.unreadable(error) from None
            positions.append(position)
            samples.append(its_samples)  # a list of pairs would keep the garbage collector busy
            calls.append(its_calls)
            if (entries := entries + len(its_calls)) > _MOST_LISTED_ENTRIES:
                yield positions, self._listed(samples, calls)
                positions, samples, calls, entries = [], [], [], 0
        if positions:
            yield positions, self._listed(samples, calls)
        for first in range(0, len(others), dense_width):
            some = others[first : first + dense_width]
            yield some, Block(self._coded(reader, columns[some]), missing_code=_MISSING)

    def _reader(self) -> Any:
        if not hasattr(self._local, "reader"):
            self._local.reader = self._file.open(self._subset)
        return self._local.reader

    def _listed(self, samples: list[Array], calls: list[Array]) -> Block:
        rows, coded = np.concatenate(samples).view(np.int32), np.concatenate(calls)
        values = coded.astype(float)
        values[coded == _MISSING] = np.nan
        starts = np.cumsum([0, *map(len, samples)], dtype=np.int64)
        rows = rows if self._row_of is None else self._row_of[rows]
        return Block(Listed(starts, rows, values, (self._rows, len(calls))))

    def _coded(self, reader: Any, columns: Ints) -> Array:
        has_dosages = self._file.may_have_dosages
        read = reader.read_dosages if has_dosages else reader.read
        values = np.empty((len(columns), self._rows), np.float32 if has_dosages else np.int8)
        for column, (variant, allele) in zip(values, columns.tolist(), strict=True):
            try:
                read(variant, column, allele)
            except RuntimeError as error:
                raise self._file.unreadable(error) from None
        return (values if self._order is None else values.take(self._order, axis=1)).T
