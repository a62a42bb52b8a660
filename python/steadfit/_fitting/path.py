"""The one path from inputs to a fit, which both the array and the formula route take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from steadfit._base import Floats, InputError, counted, listing
from steadfit._base.sizes import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from steadfit._data.blocks import Columns, as_columns, is_sparse
from steadfit._data.checks import RowChecker, used_rows
from steadfit._data.labels import read_labels
from steadfit._data.levels import read_levels
from steadfit._data.numbers import as_floats, finite_vector
from steadfit._data.options import choice
from steadfit._data.rows import INTERCEPT
from steadfit._data.source import Source
from steadfit._data.tables import headers_of, in_memory, is_partitioned
from steadfit._inference.covariance import HAC, Cov, covariance
from steadfit._inference.covariance.groups import ways_of
from steadfit._inference.estimate import require_residuals
from steadfit._inference.offsets import fit_with_wide_offset, has_wide_offset
from steadfit._inference.refits import fit_omitting
from steadfit._models import Problem, Spec
from steadfit._models.time_varying.model import with_varying
from steadfit._result.fit import Fit


class Options(NamedTuple):
    """What every fitting function takes, beside its model and its data."""

    cov: Cov
    cluster: object
    init: object
    dependent: str


def fit_arrays(
    spec: Spec,
    X: object,
    inputs: Mapping[str, object],
    names: Sequence[str] | None,
    options: Options,
) -> Fit:
    if is_partitioned(X):
        from .partitioned.path import fit_blocks

        return fit_blocks(spec, X, inputs, names, options)
    if inputs.get("strata") is not None:
        spec = replace(spec, kind=spec.kind.within_groups(1), intercept=False)
    labels = {"y": spec.kind.wording.outcome}
    if (by_level := spec.kind.by_level) is not None:
        Source({"X": X}, has_columns=False).refuse_reordered(inputs["y"], "y")
        codes, levels = read_levels(inputs["y"], "y")
        spec, inputs = replace(spec, kind=by_level.with_levels(levels, "y")), {**inputs, "y": codes}
    problem, matrix = read_arrays(spec, X, inputs, names, RowChecker(spec.check_outcome, labels))
    return _fit(problem, [matrix], options)


def read_arrays(
    spec: Spec,
    X: object,
    inputs: Mapping[str, object],
    names: Sequence[str] | None,
    checker: RowChecker,
) -> tuple[Problem, Columns]:
    matrix = as_columns(X, "X")
    if isinstance(matrix, np.ndarray) and matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2:
        raise InputError(f"X has shape {matrix.shape}. Pass a table of rows by columns.")
    all_names = with_intercept(spec, column_names(names, X, matrix.shape[1]))
    source = Source({"X": X, **inputs}, has_columns=False)
    if source.has_index:
        for name, values in inputs.items():
            source.refuse_reordered(values, checker.label(name))
    strata, levels = inputs.get("strata"), None
    if strata is not None:
        strata, levels = read_labels(strata, "strata", matrix.shape[0])
    rows, used = checker.read({**inputs, "strata": strata}, matrix.shape[0], drop_instants=True)
    matrix, dropped = used_rows(matrix, used)
    problem = Problem(
        spec, rows, all_names, dropped, None, source, levels, instants=checker.instants
    )
    return problem, matrix


def fit_formula(
    spec: Spec,
    formula: str,
    data: object,
    per_row: Mapping[str, object],
    missing: str,
    options: Options,
) -> Fit:
    if is_partitioned(data):
        from .partitioned.path import fit_frame

        return fit_frame(spec, formula, data, per_row, missing, options)
    from steadfit._data.formula import build_design  # pandas and formulaic are slow to import

    data, cov = in_memory(data), options.cov
    ways = dict(zip(("cluster", "cluster2"), ways_of(options.cluster), strict=False))
    given = {**per_row, **ways, "hac_time": cov.time if isinstance(cov, HAC) else None}
    design = build_design(
        formula,
        data,
        survival=spec.kind.is_timed,
        per_row=given,
        missing=missing,
        levelled=spec.kind.by_level is not None,
    )
    if isinstance(cov, HAC):
        options = options._replace(cov=replace(cov, time=design.per_row.get("hac_time")))
    if options.cluster is not None:
        options = options._replace(cluster=[design.per_row.get(way) for way in ways])
    kind = spec.kind if design.varying is None else with_varying(spec.kind, design.varying)
    if groupings := design.encoder.parsed.groupings:
        kind = kind.within_groups(len(groupings))
    spec = replace(spec, kind=kind, intercept=design.intercept)

    inputs: dict[str, Any] = {name: design.per_row.get(name) for name in per_row}
    offsets = [v for v in (design.offset, inputs["offset"]) if v is not None]
    inputs.update(y=design.y, strata=design.strata, offset=sum(offsets) if offsets else None)
    inputs.update(crossed=design.crossed)
    if design.time is not None:
        inputs.update(time=design.time, start=design.start)
    count, dropped, encoder = len(design.y), design.dropped, design.encoder
    kept = np.delete(np.arange(count + len(dropped)), dropped) if len(dropped) else None
    labels = {name: f"`{typed}`" for name, typed in design.outcome_names.items()}
    if (by_level := spec.kind.by_level) is not None:
        spec = replace(spec, kind=by_level.with_levels(design.levels, labels["y"]))
    checker = RowChecker(
        spec.check_outcome, labels, kept, adds_outcomes=encoder.parsed.adds_outcomes
    )
    rows, names = checker.read(inputs, count)[0], with_intercept(spec, design.names)
    problem = Problem(spec, rows, names, dropped, encoder, Source(data), instants=design.instants)
    return _fit(problem, design.columns, options)


def _fit(problem: Problem, blocks: Sequence[Columns], options: Options) -> Fit:
    cov, cluster, init, dependent = options
    drop_any = choice(dependent, "dependent", ("raise", "drop")) == "drop"
    if not drop_any and problem.encoder is None:  # otherwise omitted columns may leave some
        require_residuals(problem)
    start = checked_init(init, problem.names)
    solve = fit_with_wide_offset if has_wide_offset(problem) else fit_omitting
    estimate = solve(problem, blocks, start, drop_any=drop_any)
    return Fit(covariance(estimate, cov, cluster))


def checked_init(init: object, names: Sequence[str]) -> Floats | None:
    if init is None:
        return None
    start, size = as_floats(init, "init"), len(names)
    if start.shape != (size,):
        raise InputError(
            f"init has shape {start.shape}. Pass one value for each of the "
            f"{counted(size, 'coefficient')}: {listing(names)}."
        )
    return finite_vector(start, "init", size) if size else None


def column_names(names: Sequence[str] | None, X: object, count: int) -> tuple[str, ...]:
    if count > (limit := MAX_SPARSE_COLUMNS if is_sparse(X) else MAX_COLUMNS):
        raise InputError(
            f"X has {count:,} columns, and a model may have {limit:,}. Check that X is not "
            "transposed; collinearity_test() and scan() screen many candidates."
        )
    if names is None:
        headers = headers_of(X)
        named = len(headers) == count and all(isinstance(header, str) for header in headers)
        return tuple(headers) if named else tuple(f"x{j}" for j in range(count))
    if (
        isinstance(names, str)
        or not (np.iterable(names) and hasattr(names, "__len__"))
        or len(names) != count
    ):
        raise InputError(f"names must be a list of {counted(count, 'name')}, one a column of X.")
    return tuple(map(str, names))


def with_intercept(spec: Spec, names: tuple[str, ...]) -> tuple[str, ...]:
    names = (INTERCEPT, *names) if spec.intercept else names
    by_level = spec.kind.by_level
    for each in (names, by_level.names(names)) if by_level else (names,):
        if len(set(each)) < len(each):
            repeated = sorted({name for name in each if each.count(name) > 1})
            raise InputError(f"The names {listing(repeated)} occur twice. Rename those columns.")
    return names
