"""What predictions and tables need to know of a model, whether it has its rows or was loaded."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from steadfit._base import Floats
from steadfit._inference.covariance import Covariance
from steadfit._inference.covariance.alike_trials import AlikeTrials
from steadfit._models import Problem
from steadfit._summary.sheet import Sheet

if TYPE_CHECKING:
    from .predictions.new_rows import NewRows
    from .predictions.risk import Coefficients
    from .survival.steps import Curves


class Sample(NamedTuple):
    n: int
    events: int | None


class Equation(Protocol):
    problem: Problem  # a loaded model's has no rows
    coef: Floats
    df: Floats
    label: str  # of the covariance
    caveats: tuple[str, ...]  # where the limits of predictions are not the fit's own

    @property
    def sample(self) -> Sample: ...
    @property
    def shape(self) -> float | None: ...
    @property
    def separation(self) -> dict[str, int]: ...
    @property
    def root(self) -> Floats: ...
    @property
    def vcov(self) -> Floats: ...
    @property
    def methods(self) -> dict[Hashable, str]: ...
    @property
    def alike_trials(self) -> AlikeTrials | None: ...
    @property
    def sandwich(self) -> Covariance | None:
        """The covariance, if the error of a baseline hazard must be summed over its units."""

    def limits(self, level: float, method: str | None, columns: list[int]) -> Floats: ...
    def tests(self, method: str | None, columns: list[int]) -> tuple[Floats, Floats]: ...
    def rows(self, data: object, offset: object, *, strata: bool = False) -> NewRows: ...
    def design(self, data: object) -> Floats: ...
    def coefficients(self, kind: str) -> Coefficients:
        """Those behind this kind of prediction."""

    def group_means(self) -> Floats | None:
        """The fitted rows' means, if they have absorbed intercepts."""

    def variances(self, gradients: Floats) -> Floats: ...
    def degrees(self, gradients: Floats) -> Floats: ...
    def baseline(self, wanted_for: str) -> Curves: ...
    def sheet(self) -> Sheet: ...
