"""The fit of partitioned data, which refuses by name what needs its rows."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError
from steadfit._base.literals import PredictionKind, TestMethod
from steadfit._data.remote import Remote, needs_rows
from steadfit._data.rows import Rows
from steadfit._data.tables import is_partitioned
from steadfit._inference.covariance import HAC, Cov, Covariance, covariance
from steadfit._inference.inference import Inference
from steadfit._inference.lookup import chosen_columns
from steadfit._inference.significance import Calibration
from steadfit._result.fit import Fit
from steadfit._result.fitted import FittedEquation
from steadfit._result.predictions.new_rows import NewRows, read_rows
from steadfit._result.predictions.predict import prediction_kind
from steadfit._result.predictions.risk import CORRECTIONS, Coefficients
from steadfit._result.predictions.varying import check_time
from steadfit._result.predictor import Terms
from steadfit._summary.sheet import Sheet
from steadfit._summary.summary import summarize

from . import risks
from .estimate import PartitionedEstimate
from .predictions import Prediction


class PvaluesOnly(Inference):
    """A bound takes the place of a likelihood ratio, and of its passes, if both give p = 0."""

    def __init__(self, exact: Inference, core: _core.Solution) -> None:
        super().__init__(exact.covariance)
        self._exact, self._core = exact, core
        self._limits, self._ratios = exact._limits, exact._ratios

    @cached_property
    def calibration(self) -> Calibration:
        return self._exact.calibration

    def _kept_ratios(self, columns: list[int]) -> Floats:
        errors = np.abs(self.estimate.coef) / np.linalg.norm(self.estimate.root, axis=1)
        ratios = np.array([_core.least_deviance(self._core, errors[j]) for j in columns])
        plain = Calibration.plain(np.full(len(columns), np.inf))
        tails = sum(c.ratio_tests(ratios)[1] for c in (plain, self.calibration.take(columns)))
        near = np.flatnonzero(tails != 0)
        ratios[near] = super()._kept_ratios([columns[k] for k in near])
        return ratios


class PartitionedEquation(FittedEquation):
    estimate: PartitionedEstimate

    def __init__(self, inference: Inference, takes_offset: bool) -> None:
        super().__init__(inference)
        self._takes_offset = takes_offset
        self.for_pvalues = PvaluesOnly(inference, self.estimate.core)
        self._corrected: dict[str, Coefficients] = {}

    @property
    def takes_offset(self) -> bool:
        return self._takes_offset

    def rows(self, data: object, offset: object, *, strata: bool = False) -> NewRows:
        return read_rows(self.problem, self.takes_offset, _new(data), offset, strata=strata)

    def design(self, data: object) -> Floats:
        return super().design(_new(data))

    def some_rows(self, count: int) -> Floats:
        X = self.estimate.sample.X
        X = X[:: -(-len(X) // count)]
        return np.column_stack([np.ones((len(X), int(self.problem.spec.intercept))), X])

    def coefficients(self, kind: str) -> Coefficients:
        if not self.problem.spec.firth or (name := CORRECTIONS.get(kind)) is None:
            return Coefficients(self.coef)
        if name not in self._corrected:
            self._corrected[name] = (risks.flac if name == "flac" else risks.flic)(self.estimate)
        return self._corrected[name]

    def baseline(self, wanted_for: str) -> NoReturn:
        raise needs_rows(wanted_for)

    def sheet(self) -> Sheet:
        return summarize(self.for_pvalues)


class PartitionedFit(Fit):
    __slots__ = ("_cluster",)
    _equation: PartitionedEquation

    def __init__(self, covariance: Covariance, takes_offset: bool, cluster: Cluster | None) -> None:
        super().__init__(covariance)
        self._equation, self._cluster = PartitionedEquation(self._inference, takes_offset), cluster

    def pvalues(self, method: TestMethod | None = None, *, terms: Terms = None) -> Floats:
        columns = chosen_columns(self._equation.problem, terms)
        return self._equation.for_pvalues.tests(method, columns)[1]

    def with_cov(self, cov: Cov = None, cluster: object = None) -> Fit:
        own = self._cluster
        if cluster is not None and (own is None or not own.is_given_by(cluster)):
            raise InputError(
                "Each cluster of Dask data must lie in one partition, which only the fit itself "
                "arranges. Fit again with this cluster=."
            )
        check_cov(cov)
        codes = None if own is None or cluster is None else own.codes
        return PartitionedFit(
            covariance(self._estimate, cov, codes), self._equation.takes_offset, own
        )

    def predict(
        self,
        data: object = None,
        kind: PredictionKind | None = None,
        *,
        offset: object = None,
        time: object = None,
    ) -> Any:
        """For a Dask frame or array, a lazy series or array."""
        if not is_partitioned(data):
            return super().predict(data, kind, offset=offset, time=time)
        equation = self._equation
        check_time(equation.problem, time)
        chosen = prediction_kind(equation.problem, kind)
        problem = replace(equation.problem, rows=Rows(np.empty(0)))
        coef = equation.coefficients(chosen).coef
        return Prediction(problem, coef, chosen, equation.takes_offset).of(data, offset)

    @property
    def dropped(self) -> NoReturn:
        raise needs_rows("dropped")

    @property
    def leverage(self) -> NoReturn:
        raise needs_rows("leverage")

    @property
    def r_squared(self) -> None:
        if self._estimate.kind.is_quadratic:
            raise needs_rows("r_squared")

    adjusted_r_squared = r_squared

    def residuals(self, kind: str | None = None) -> NoReturn:
        raise needs_rows("residuals()")

    def check_ph(self, transform: str = "km", *, method: str | None = None) -> NoReturn:
        raise needs_rows("check_ph()")


class Cluster:
    """What the user passed as cluster=, and the stand-in for its codes."""

    def __init__(self, given: object, rows: int, count: int) -> None:
        self._given, self.codes = given, Remote("clusters", rows, largest=count - 1)

    def is_given_by(self, other: object) -> bool:
        are_names = isinstance(other, str) and isinstance(self._given, str)
        return other is self._given or (are_names and other == self._given)


def check_cov(cov: Cov) -> None:
    if isinstance(cov, HAC):
        raise needs_rows("cov=HAC()")
    if isinstance(cov, str) and cov.upper() in ("HC4", "HC4M", "HC5"):  # they use the mean leverage
        raise needs_rows(f"cov={cov!r}, unlike 'HC0' to 'HC3',")


def _new(data: object) -> object:
    if data is None:
        raise InputError("A fit of Dask data does not hold its rows. Pass the rows as data.")
    if is_partitioned(data):
        raise InputError(
            "Only predict() takes Dask data. Pass rows that are in memory, as from data.head()."
        )
    return data
