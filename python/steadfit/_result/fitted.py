"""The equation of a fit, which has its rows and derives the rest from them when asked."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from steadfit._base import Floats
from steadfit._data.blocks import dense
from steadfit._inference.covariance import Covariance
from steadfit._inference.covariance.alike_trials import AlikeTrials, alike_trials
from steadfit._inference.inference import Inference
from steadfit._summary.sheet import Sheet
from steadfit._summary.summary import summarize

from .equation import Equation, Sample
from .predictions.new_rows import NewRows, design_of, new_rows, offset_argument
from .predictions.risk import Coefficients, coefficients_for
from .predictions.variance import degrees_of, is_robust
from .survival.baseline import Baseline


class FittedEquation(Equation):
    caveats = ()

    def __init__(self, inference: Inference) -> None:
        self._inference, self.covariance = inference, inference.covariance
        self.estimate = estimate = inference.estimate
        self.problem, self.coef = estimate.problem, estimate.coef
        self.df, self.label = self.covariance.df, self.covariance.label

    def __reduce__(self) -> tuple[object, ...]:
        return FittedEquation, (self._inference,)

    @property
    def sample(self) -> Sample:
        return Sample(self.problem.rows.observations, self.problem.events)

    @property
    def shape(self) -> float | None:
        return self.problem.kind.shape(self.estimate)

    @property
    def separation(self) -> dict[str, int]:
        return self.estimate.separation

    @property
    def root(self) -> Floats:
        return self.estimate.root

    @property
    def vcov(self) -> Floats:
        return self.covariance.vcov

    @property
    def methods(self) -> dict[Hashable, str]:
        return self.covariance.methods

    @cached_property
    def alike_trials(self) -> AlikeTrials | None:
        return alike_trials(self.covariance)

    @property
    def sandwich(self) -> Covariance | None:
        return self.covariance if is_robust(self.covariance) else None

    @property
    def takes_offset(self) -> bool:
        return offset_argument(self.estimate) is not None

    def some_rows(self, count: int) -> Floats:
        """At most so many of the design's, evenly spread."""
        return dense(self.estimate.columns[:: -(-len(self.problem.rows) // count)])

    def limits(self, level: float, method: str | None, columns: list[int]) -> Floats:
        return self._inference.limits(level, method, columns)

    def tests(self, method: str | None, columns: list[int]) -> tuple[Floats, Floats]:
        return self._inference.tests(method, columns)

    def rows(self, data: object, offset: object, *, strata: bool = False) -> NewRows:
        return new_rows(self.estimate, data, offset, strata=strata)

    def design(self, data: object) -> Floats:
        return self.rows(None, None).X if data is None else dense(design_of(self.problem, data)[0])

    def coefficients(self, kind: str) -> Coefficients:
        return coefficients_for(self.estimate, kind)

    def group_means(self) -> Floats | None:
        return self.estimate.groups.means() if self.estimate.groups else None

    def variances(self, gradients: Floats) -> Floats:
        return self.covariance.prediction_variances(gradients)

    def degrees(self, gradients: Floats) -> Floats:
        return degrees_of(self.covariance, gradients)

    def baseline(self, wanted_for: str) -> Baseline:
        return Baseline(self.estimate, wanted_for)

    def sheet(self) -> Sheet:
        return summarize(self._inference)
