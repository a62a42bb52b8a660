"""What the multinomial and the ordinal model share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints, counted, listing
from steadfit._base.sizes import MAX_COLUMNS
from steadfit._data.blocks import Columns
from steadfit._data.checks import RowChecker
from steadfit._data.levels import NO_LEVELS, Levels, named_levels, no_rows_error
from steadfit._data.rows import Rows
from steadfit._models.by_level import ByLevel
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Covariances, Kind, NullLaws
from steadfit._models.scales import LOGIT
from steadfit._models.separation import diverging_signs, standardize_robustly, worst_rows

_ONE_PREDICTOR = "needs one linear predictor for each row, where this model has one for each level"
_SCREEN = "Add a candidate to the model and use fit.test(), or screen one split of the levels"


class Categorical(Kind, ByLevel):
    link = "logit"
    covariances = Covariances(
        default="model",
        clustered="CR2",
        allowed=("model", "HC0", "HC1", "HC3", "CR0", "CR1", "CR2", "CR3", "HAC"),
        source=None,
        has_rank_one_rows=False,
    )
    null_laws = NullLaws((), (), is_cosine=False)
    mean_scale = LOGIT
    predictions: tuple[str, ...] = ("response", "link")
    is_timed, is_quadratic, estimates_dispersion, counts_events = False, False, False, False
    builds_submodels = False
    row_residuals: tuple[str, ...] = ()
    residual_kinds: tuple[str, ...] = ("response",)
    refusals: Mapping[str, str] = MappingProxyType(
        {
            "select": f"Its bound {_ONE_PREDICTOR}. Compare the aicf or bicf of a few fits.",
            "scan": f"It {_ONE_PREDICTOR}. {_SCREEN} with logistic().",
            "collinearity_test": f"It {_ONE_PREDICTOR}. {_SCREEN} with logistic().",
        }
    )
    most_levels: int

    def __init__(self, levels: Levels = NO_LEVELS) -> None:
        self.levels, self.by_level = levels, self

    def with_levels(self, levels: Levels, subject: str) -> Kind:
        count = len(levels.names)
        if count < 2:
            raise InputError(
                f"{subject} has only the level {listing(levels.values)} in the rows used, so there "
                "is nothing to compare. Check how the data were filtered."
            )
        if count > self.most_levels:
            raise InputError(
                f"{subject} has {count:,} levels, and a {self.wording.short} fit may have "
                f"{self.most_levels}. Merge some, or for a measurement use ols()."
            )
        return type(self)(levels)

    def on_own_levels(self, rows: Rows) -> tuple[Kind, Rows]:
        present, codes = np.unique(codes_of(rows), return_inverse=True)
        if len(present) < 2 or (self.comparisons and present[0] > 0):  # without the reference
            return self, rows
        values = [self.levels.values[k] for k in present]
        own = named_levels(values, are_ordered=self.levels.are_ordered)
        return type(self)(own), replace(rows, y=codes.astype(np.float64))

    def check_outcome(self, rows: Rows, checker: RowChecker, *, firth: bool) -> None:
        if rows.has_sizes:
            sizes = rows.copies if rows.weights is None else rows.copies * rows.weights
            empty = np.flatnonzero(self.totals(rows, sizes) == 0)
            if 0 < len(empty) < len(self.levels.values):
                raise no_rows_error(checker.label("y"), [self.levels.values[k] for k in empty])

    def totals(self, rows: Rows, weights: Floats | None) -> Floats:
        """The weight of each level."""
        return np.bincount(codes_of(rows), weights, len(self.levels.names)).astype(np.float64)

    def is_quasi(self, rows: Rows) -> bool:
        return False

    def lacks(self, rows: Rows) -> str | None:
        empty = np.flatnonzero(self.totals(rows, None) == 0)
        return (
            f"no rows at {listing([self.levels.values[k] for k in empty])}" if len(empty) else None
        )

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        self.require_few_coefficients(blocks, intercept)
        outcome = len(self.levels.names), rows.y.astype(np.int32), weights, rows.offset
        return _core.Categorical(blocks, len(rows), intercept, self.family, *outcome, threads)

    def require_few_coefficients(self, blocks: Sequence[Columns], intercept: bool) -> None:
        width = intercept + sum(math.prod(block.shape[1:]) for block in blocks)
        if (size := len(self.coefficients_of(range(width), width))) > MAX_COLUMNS:
            raise InputError(
                f"With {len(self.levels.names)} levels the model has "
                f"{counted(size, 'coefficient')}, and it may have {MAX_COLUMNS:,}. Use fewer "
                "terms, or merge some levels."
            )

    def require_one_factor(self, factors: int) -> None:
        if factors > 1:
            raise InputError(
                f"A {self.wording.short} fit can absorb only one factor. Write C(b) + strata(a), "
                "where a has more levels, or strata(a, b) for each combination."
            )

    def squared_scores(self, rows: Rows) -> Floats:
        totals = self.totals(rows, rows.total_weights)
        shares = totals / totals.sum()
        squares: Floats = (1 - 2 * shares + shares @ shares)[codes_of(rows)]
        return squares

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints | None:
        return np.zeros(len(rows), np.int64) if intercept else None

    def separation(self, X: Floats, rows: Rows, model: _core.Model) -> dict[int, int]:
        columns, width = np.array(X, order="F"), X.shape[1]
        has_constant = bool(np.ptp(X[:, 0]) == 0)
        centres, scales = standardize_robustly(columns, (np.arange(width) > 0) & has_constant)
        to_user = np.eye(width)
        to_user[0] -= centres / scales
        to_user[0] *= columns[0, 0] if has_constant else 1
        return _diverging(self.margins(columns, codes_of(rows)), self.on_coefficients(to_user))

    def separation_after(
        self, change: Callable[[Floats], Floats], X: Floats, rows: Rows, model: _core.Model
    ) -> dict[int, int]:
        margins = change(self.margins(X, codes_of(rows)))
        standardize_robustly(margins, np.zeros(margins.shape[1], bool))
        return _diverging(margins, np.eye(margins.shape[1]))

    @abstractmethod
    def margins(self, X: Floats, y: Ints) -> Floats:
        """Gradients of the log odds that must not fall, if the likelihood is not to vanish."""

    @abstractmethod
    def on_coefficients(self, on_columns: Floats) -> Floats:
        """What a change of the columns' origins does to the coefficients."""

    def dispersion(self, fit: Fitted) -> float:
        return 1.0

    def overdispersion(self, fit: Fitted) -> None:
        return None

    def shape(self, fit: Fitted) -> None:
        return None

    def is_exact(self, fit: Fitted) -> bool:
        return False

    def full_loglik(self, core_loglik: float | Floats, fit: Fitted) -> float | Floats:
        return core_loglik

    def sample_size(self, rows: Rows) -> int:
        return rows.observations

    def response(self, eta: Floats) -> NoReturn:
        raise InputError(
            f"A {self.wording.short} fit has a probability for each level, not one mean. Use "
            "fit.predict()."
        )

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        residuals = -self.probabilities(fit.X, fit.rows.offset, fit.coef)
        residuals[np.arange(len(residuals)), codes_of(fit.rows)] += 1
        return residuals

    def risk_sums(self, fit: Fitted, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} is for Cox fits, and this is a {self.wording.short} fit. Fit times to "
            "an event with cox()."
        )

    def for_drawing(self) -> Kind:
        return self

    def pooled_repeats(self, rows: Rows) -> None:
        return None


def _diverging(margins: Floats, coefficients: Floats) -> dict[int, int]:
    count = len(margins)

    def broken_pairs(low: Floats, high: Floats, wanted: int) -> Ints:
        fell = worst_rows(-high[:count], wanted)
        return np.column_stack([fell, np.full_like(fell, count)])

    # A last row of zeros makes "not below zero" a comparison of two rows.
    padded = np.vstack([margins, np.zeros(margins.shape[1])])
    return diverging_signs(padded, coefficients, broken_pairs)


def codes_of(rows: Rows) -> Ints:
    return rows.y.astype(np.int64)
