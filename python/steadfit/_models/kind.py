"""What a model must say about itself. Hardly anything has a default, so an omission fails mypy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from steadfit import _core
from steadfit._base import Bools, Floats, InputError, Ints
from steadfit._data.blocks import Columns
from steadfit._data.checks import RowChecker
from steadfit._data.rows import Rows

from .by_level import ByLevel
from .fitted import Fitted
from .scales import Scale

if TYPE_CHECKING:
    from .cox.sums import CoxSums


class Wording(NamedTuple):
    name: str  # "logistic regression"
    short: str  # as in "this is a binomial fit"
    outcome: str  # the array route's name for it
    mean: str  # what standardization averages
    ratio: str | None  # what exp(coefficient) is, if anything
    counts: str  # the heading of a table's counts
    penalty: str | None  # for a methods section; None if no penalty would move the estimate
    method: str  # the model in a methods section, with {penalty} in its place
    details: tuple[str, ...]  # for the head of the summary
    compared: str  # where a column must vary, as in " within every risk set"
    curve: str = "survival"  # or "incidence", if a timed model reports 1 less that curve


class Covariances(NamedTuple):
    default: str  # for independent rows without weights
    clustered: str
    allowed: tuple[str, ...]
    source: str | None  # of the model's own sandwich, if it has one
    # Whether a row's information is a multiple of its score's square, so that its leverage is 1
    # exactly when it alone determines a contrast.
    has_rank_one_rows: bool
    # Whether likelihood ratios run too large with many columns for the rows, penalty or not.
    needs_bartlett: bool = False
    # Whether its slopes are then too large in proportion, so that strong effects need wider limits.
    overstates_slopes: bool = False

    @property
    def is_composite(self) -> bool:
        """Whether the likelihood counts rows several times, and so has no errors of its own."""
        return "model" not in self.allowed


class NullLaws(NamedTuple):
    """The core's laws of the residuals, for the collinearity test. The largest p-value counts."""

    independent: tuple[str, ...]
    clustered: tuple[str, ...]  # none if no law is known to hold its size
    is_cosine: bool  # whether the statistic is relative to the size of the residuals


class Kind(Protocol):
    """A model, with the options that choose among its forms."""

    family: str
    link: str
    wording: Wording
    covariances: Covariances
    null_laws: NullLaws
    mean_scale: Scale
    predictions: tuple[str, ...]  # the first is the default
    row_residuals: tuple[str, ...]  # with one value a row; the first averages 0 everywhere
    residual_kinds: tuple[str, ...]  # all but the influences; the first is the default
    is_timed: bool  # the outcome is Surv(...), and a baseline hazard takes the intercept's place
    is_quadratic: bool  # the log-likelihood is, so that t and F are its exact tests
    estimates_dispersion: bool
    counts_events: bool
    # Whether a row has a score of its own and costs one degree of freedom. It has not once groups
    # or ties are conditioned out.
    has_separate_rows: bool = True
    varies_with_time: bool = False  # whether some columns are multiples of functions of the time
    by_level: ByLevel | None = None  # if the outcome is one of several levels
    builds_submodels: bool = True  # whether leaving columns out is holding coefficients at 0
    extra_parameters: int = 0  # those that criteria count, as rival models of the outcome lack them
    # The analyses that do not work for this model, each with the reason and what to do instead.
    refusals: Mapping[str, str] = MappingProxyType({})

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        """Refuse an outcome that the model cannot have."""

    def is_quasi(self, rows: Rows) -> bool:
        """Whether the outcome holds shares or amounts, of which the model gives only the mean."""

    def lacks(self, rows: Rows) -> str | None:
        """What leaves these rows without any effect to estimate, as in "no events"."""

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        """The core's model. Each block is a column or a matrix of them; none is the intercept."""

    def solve(
        self, model: _core.Model, firth: bool, init: Floats | None, known_finite: bool, threads: int
    ) -> _core.Solution | list[int]:
        """The solution, or the columns that are dependent. A model may add a shape to estimate."""
        return _core.fit(model, firth, init, known_finite, threads)

    def squared_scores(self, rows: Rows) -> Floats:
        """Roughly one observation's share of the score's variance, whatever the columns."""

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints | None:
        """Codes of the rows that share a free constant, with -1 for a row without information."""

    def compared_rows(self, X: Columns, rows: Rows) -> tuple[Columns, Ints] | None:
        """Other rows and such codes, if it takes those to show which columns are dependent."""
        return None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        """The coefficients without a finite maximum-likelihood estimate: +1, -1, or 0 for both."""

    def separation_after(
        self, change: Callable[[Floats], Floats], X: Floats, rows: Rows, model: _core.Model
    ) -> dict[int, int]:
        """The same after a linear change of a matrix that has a column for each coefficient."""
        return self.separation(change(X), rows, model)

    def log_penalty(self, root: Floats) -> float:
        """What the penalty adds to the log-likelihood, from a root of the inverse information."""
        return -float(np.linalg.slogdet(root)[1])

    def dispersion(self, fit: Fitted) -> float:
        """The factor on the inverse information."""

    def overdispersion(self, fit: Fitted) -> float | None:
        """Pearson's dispersion, if the model takes it to be 1 and the outcome can exceed that."""

    def shape(self, fit: Fitted) -> float | None:
        """That of the outcome's distribution, if it is estimated."""

    def is_exact(self, fit: Fitted) -> bool:
        """Whether the fit leaves no residuals but rounding errors."""

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        """The log-likelihood of any model of this outcome, from the part that the core sums."""

    def sample_size(self, rows: Rows) -> int:
        """The count in BICF."""

    def response(self, eta: Floats) -> tuple[Floats, Floats]:
        """The inverse link and its derivative."""

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        """One of `residual_kinds`."""

    def risk_sums(self, fit: Fitted, wanted_for: str) -> CoxSums:
        """The sums over risk sets, or an error that says what needed them."""

    def for_drawing(self) -> Kind:
        """The form whose estimate outcomes are drawn from under the null: usually this one."""

    def without_shape(self) -> Kind | None:
        """The same model of the mean, if this one adds a shape that could absorb any misfit."""
        return None

    def pooled_repeats(self, rows: Rows) -> Rows | None:
        """The rows with their frequencies as trials, if the core can draw outcomes for those."""

    def as_ranking(self, rows: Rows) -> tuple[Kind, Rows, Ints | None]:
        """For a concordance: a timed model whose rows compare as these do, and their sources."""
        raise InputError(
            "concordance() is for Cox fits and binomial ones, and this is a "
            f"{self.wording.short} fit. Compare models by their criteria() instead."
        )

    def assessor(self, fit: Fitted, by_horizon: Bools | None) -> _core.Assessor:
        """What judges predictions in validate(), given which rows end by the time of the risks."""
        raise InputError(
            "validate() judges the risks of a binomial or Cox fit, and this is a "
            f"{self.wording.short} fit. Compare models by their criteria() instead."
        )

    def within_groups(self, factors: int) -> Kind:
        """The form that gives each level of these factors an intercept of its own."""

    def for_columns(self, names: Sequence[str]) -> Kind:
        """The model on a design with these columns, if it treats some of them differently."""
        return self
