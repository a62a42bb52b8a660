"""What a scan asks of each candidate, and what it learns."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit import _core
from steadfit._base import Floats, Ints
from steadfit._data.blocks import Columns
from steadfit._inference.covariance import HAC
from steadfit._models import Problem


class Status(IntEnum):
    OK = 0
    CONSTANT = 1
    DEPENDENT = 2
    SEPARATED = 3
    TOO_FEW_ROWS = 4
    OUT_OF_RANGE = 5
    SE_NOT_ESTIMABLE = 6
    FAILED = 7
    TOO_RARE = 8
    BIASED = 9

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class Route(IntEnum):
    """How a candidate was fitted, from the cheapest way to the dearest. The core has the same."""

    TAYLOR_MODEL = 0
    WARM_FIT = 1
    COLD_FIT = 2
    SINGLE_FIT = 3
    NONE = 4


# `df` is the test's. A single fit gives it only where the p-value underflows.
_MEASURES = ("estimate", "se", "lower", "upper", "statistic", "pvalue", "df")
# Over the candidate's complete rows, in observations. `sum` is that of its values.
TALLIES = ("carriers", "carrier_events", "sum")
_FINDING = np.dtype(
    [
        *((name, float) for name in _MEASURES + TALLIES),
        ("n", np.int64),
        ("status", np.int8),
        ("route", np.int8),
    ]
)
Findings = NDArray[Any]


def no_findings(count: int) -> Findings:
    findings = np.zeros(count, _FINDING)
    for name in _MEASURES:
        findings[name] = np.nan
    return findings


class Prepared:
    """The core's scanner, which each process makes once. It is left out of pickles."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scanner: _core.Scanner | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Prepared, ()

    def scanner(self, make: Callable[[], _core.Scanner]) -> _core.Scanner:
        with self._lock:
            self._scanner = self._scanner or make()
            return self._scanner


@dataclass(frozen=True, eq=False)
class Plan:
    """It holds plain arrays, so that every process builds the very same model from it."""

    problem: Problem
    columns: Columns  # the base model's, without the intercept
    start: Floats  # the base estimate, and 0 for the candidate
    kind: str  # of covariance
    hac: HAC | None
    clusters: tuple[Ints, ...]
    checks_rows: bool
    uses_likelihood: bool  # for tests and limits
    # Of a penalized base fit: each row's weighted residual, and whether it is separated.
    residuals: Floats | None
    is_separated: bool
    level: float | None
    min_count: int
    threads: int
    prepared: Prepared = field(default_factory=Prepared)
