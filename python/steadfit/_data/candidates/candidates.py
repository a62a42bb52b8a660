"""Runs a function over blocks of candidate columns, here or on Dask's scheduler."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from steadfit._base import Array, Floats, InputError, Ints
from steadfit._base.progress import Progress, progress_bar
from steadfit._data.blocks import is_sparse

from .blocks import Block, dense, listed, with_means_for_gaps
from .containers import open_container
from .genotype_reader import GenotypeReader
from .missing_codes import MissingCodeError, refuse_listed_missing_codes, refuse_missing_codes
from .waves import has_cluster, run_in_waves

Result = TypeVar("Result")

# The columns in a block that need not be held densely.
_COMPACT_WIDTH = 2048
_WIDTH_READ_AHEAD = 2**16  # of a genotype file, whose reader cuts them into smaller blocks
_USUAL_CELLS = 2**22


class Candidates:
    """Checked candidate columns.

    Args:
        candidates: A frame, array, memory map, sparse matrix, Dask array or genotype file.
        rows: The number of rows that were passed to the fit.
        dropped: The positions of those that it left out.
        fill_by: If given, `map` and `take` replace a missing value by its column's mean, in which
            each kept row counts so many times.
    """

    def __init__(
        self, candidates: object, rows: int, dropped: Ints, fill_by: Floats | None = None
    ) -> None:
        container = self._container = open_container(candidates)
        _check_shape(container.shape, rows, len(dropped))
        kept = np.delete(np.arange(rows), dropped) if len(dropped) else None
        file = container.genotypes._open(kept) if container.genotypes else None
        self._blocks = _Blocks(file, kept, fill_by, checks_codes=file is None)
        self.count = container.shape[1]
        self.genotypes = container.genotypes
        # Dask runs several blocks at once, so each should use one thread.
        self.on_dask = container.is_dask or (file is not None and has_cluster())

    @cached_property
    def labels(self) -> tuple[str, ...] | None:
        """An array's columns have none. Names are made on request: there may be millions."""
        return self.genotypes._names() if self.genotypes else self._container.labels

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.labels or names_of(None, range(self.count))

    def take(self, columns: Ints) -> Array:
        """These few columns, as a block of `map` holds them."""
        return np.asarray(self._blocks.filled(self._blocks.dense(self._read_now(columns))).values)

    def map(
        self, function: Callable[[Block], Result], description: str, *, cells: int = _USUAL_CELLS
    ) -> Generator[Result, None, None]:
        """Yield the function's result for each dense block, in column order, under a progress bar.

        Args:
            function: It must be picklable, and must not write to the block.
            description: The label of the progress bar.
            cells: The most values in a block, which has at least one column.
        """
        job = partial(self._blocks.apply, function)
        return self._run(job, max(1, cells // self._container.shape[0]), description)

    def map_columns(
        self,
        function: Callable[[Block], Array],
        description: str,
        *,
        cells: int = _USUAL_CELLS,
        reads_ahead: bool = False,
    ) -> Array:
        """Like `map`, for a function that gives one entry for each column, and all of them at once.

        Sparse columns stay sparse, and a block's columns need not be neighbours. With
        `reads_ahead`, a second thread reads a file's next block while the function works.
        """
        width = max(1, cells // self._container.shape[0])
        blocks = replace(self._blocks, reads_ahead=reads_ahead)
        step = _COMPACT_WIDTH if self._container.is_compact else width
        if reads_ahead and blocks.file:
            step = _WIDTH_READ_AHEAD
        parts = self._run(partial(blocks.apply_compactly, function, width), step, description)
        first = next(parts)
        entries, done = np.empty(self.count, first.dtype), len(first)
        entries[:done] = first
        for part in parts:
            entries[done : (done := done + len(part))] = part
        return entries

    def map_again(self, function: Callable[[Block], Array], columns: Ints, most: int) -> Array:
        """Like `map_columns`, but here, on only these columns and `most` of them at a time."""
        width = max(1, min(most, _USUAL_CELLS // self._container.shape[0]))
        step = most if self._container.is_compact else width
        job = partial(replace(self._blocks, checks_codes=False).apply_compactly, function, width)
        parts = np.split(columns, range(step, len(columns), step))
        return np.concatenate([job(self._read_now(part), 0) for part in parts])

    def _read_now(self, columns: Ints) -> Any:
        values = self._container.read(columns)
        return values.compute() if self._container.is_dask else values

    def _run(
        self, job: Callable[..., Result], width: int, description: str
    ) -> Generator[Result, None, None]:
        run = self._run_on_dask if self.on_dask else self._run_here
        with progress_bar(description, self.count) as progress:
            try:
                yield from run(job, width, progress)
            except MissingCodeError as error:
                column, code = error.args
                raise InputError(
                    f"Candidate {names_of(self.labels, [column])[0]!r} has {code} among values "
                    "from 0 to 2, which looks like a code for a missing genotype. Replace it with "
                    f"NaN, or pass np.ma.masked_equal(candidates, {code}). If it is a real value, "
                    "add 0.5 to the candidates, which changes no slope."
                ) from None

    def _run_here(
        self, job: Callable[..., Result], width: int, progress: Progress
    ) -> Iterator[Result]:
        for first in range(0, self.count, width):
            progress(first)
            values = self._container.read(slice(first, first + width))
            yield job(values, first, partial(_report_from, first, progress))

    def _run_on_dask(
        self, job: Callable[..., Result], width: int, progress: Progress
    ) -> Iterator[Result]:
        read = self._container.read
        if self._container.is_dask:
            width = min(width, max(read(slice(None)).chunks[1]))

        def blocks_in(first: int, end: int) -> Iterable[Any]:
            if self._container.is_dask:
                return list(read(slice(first, end)).rechunk((-1, width)).to_delayed().ravel())
            return [read(slice(start, start + width)) for start in range(first, end, width)]

        return run_in_waves(job, blocks_in, self.count, width, progress)


@dataclass(frozen=True)
class _Blocks:
    """Makes blocks of what a container reads, which for a file is the positions of variants."""

    file: GenotypeReader | None
    kept: Ints | None
    fill_by: Floats | None
    checks_codes: bool
    reads_ahead: bool = False

    def dense(self, values: Any) -> Array:
        return self.file.dense(values) if self.file else dense(values, self.kept)

    def filled(self, values: Array) -> Block:
        return Block(values) if self.fill_by is None else with_means_for_gaps(values, self.fill_by)

    def apply(
        self,
        function: Callable[[Block], Result],
        values: Any,
        first: int,
        progress: Progress | None = None,
    ) -> Result:
        block = self.dense(values)
        if self.checks_codes:
            refuse_missing_codes(block, first)
        return function(self.filled(block)._replace(progress=progress))

    def apply_compactly(
        self,
        function: Callable[[Block], Array],
        dense_width: int,
        values: Any,
        first: int,
        progress: Progress | None = None,
    ) -> Array:
        if is_sparse(values):
            columns = listed(values, self.kept)
            if self.checks_codes:
                refuse_listed_missing_codes(columns, first)
            return function(Block(columns, progress))
        if not self.file:
            return self.apply(function, values, first, progress)
        positions, parts = list[int](), []
        blocks = self.file.compact(values, dense_width)
        for some, block in _read_ahead(blocks) if self.reads_ahead else blocks:
            report = partial(_report_from, len(positions), progress) if progress else None
            parts.append(function(block._replace(progress=report)))
            positions += some
            if progress:
                progress(len(positions))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[np.argsort(positions)]


def names_of(labels: tuple[str, ...] | None, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(labels[j] if labels else f"x{j}" for j in columns)


def _read_ahead(items: Iterator[Result]) -> Iterator[Result]:
    with ThreadPoolExecutor(1) as pool:
        item = next(items, None)
        while item is not None:
            following = pool.submit(lambda: next(items, None))
            yield item
            item = following.result()


def _report_from(first: int, progress: Progress, done: float) -> None:
    progress(first + done)


def _check_shape(shape: tuple[int, int], rows: int, dropped: int) -> None:
    if shape[1] == 0:
        raise InputError("candidates has no columns. Give at least one.")
    if shape[0] == rows:
        return
    if shape[1] == rows:
        remedy = "Transpose it, so that each candidate is a column."
    elif shape[0] == rows - dropped:
        remedy = "Include the rows that the fit dropped: they are left out for you."
    else:
        remedy = "Give one row for each of them, in the same order."
    raise InputError(
        f"candidates has {shape[0]:,} rows, but {rows:,} rows were passed to the fit. {remedy}"
    )
