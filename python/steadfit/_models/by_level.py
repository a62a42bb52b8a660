"""What a model must also say if its outcome is one of several levels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from steadfit._base import Floats
from steadfit._data.levels import Levels
from steadfit._data.rows import Rows

from .fitted import Fitted

if TYPE_CHECKING:
    from .kind import Kind


class ByLevel(Protocol):
    """Below, X has the design's columns, the intercept included."""

    levels: Levels

    def with_levels(self, levels: Levels, subject: str) -> Kind:
        """The model of an outcome with these levels, or an error that names the subject."""

    def on_own_levels(self, rows: Rows) -> tuple[Kind, Rows]:
        """Without the levels that no row has, if the slopes that remain keep their meaning."""

    def names(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """The coefficients' names."""

    def coefficients_of(self, columns: Sequence[int], width: int) -> tuple[int, ...]:
        """The coefficients of these columns, which ascend, in a design of this width."""

    @property
    def comparisons(self) -> tuple[str, ...]:
        """A heading for each set of slopes, if a column has several."""

    def predictors(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        """The linear predictors: a column for each set of slopes."""

    def predictor_gradient(self, X: Floats, which: int) -> Floats:
        """That of one linear predictor, in the coefficients."""

    def probabilities(self, X: Floats, offset: Floats | None, coef: Floats) -> Floats:
        """A column for each level."""

    def log_gradient(self, X: Floats, offset: Floats | None, coef: Floats, level: int) -> Floats:
        """That of the logarithm of one level's probability, in the coefficients."""

    def cumulative_probabilities(self, fit: Fitted, wanted_for: str) -> Floats:
        """P(y ≤ k) for each fitted row and cut, or an error that says what needed them."""
