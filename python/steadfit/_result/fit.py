"""The object that every fitting function returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from steadfit._base import Floats, InputError, Ints
from steadfit._base.literals import IntervalMethod, ResidualKind, TestMethod, TimeTransform
from steadfit._base.sizes import MAX_MAGNITUDE
from steadfit._data.numbers import as_floats
from steadfit._data.options import confidence_level
from steadfit._inference.covariance import Cov, Covariance, covariance, leverage
from steadfit._inference.criteria import criteria
from steadfit._inference.explained import r_squared
from steadfit._inference.inference import Inference
from steadfit._inference.lookup import known_name, read_hypothesis, tested_columns
from steadfit._inference.profile import likelihood_ratios
from steadfit._inference.significance import Contrast, Test
from steadfit._summary.methods import describe

from .fitted import FittedEquation
from .predictor import Predictor, read_only
from .predictor import Terms as Terms
from .proportional_odds import ProportionalOddsCheck, check_proportional_odds
from .residuals import residuals
from .survival.proportionality import PHCheck, check_ph

if TYPE_CHECKING:
    import pandas as pd


class Fit(Predictor):
    """A converged fit. It is immutable, and holds its own copy of the data.

    It prints as a table, and as HTML in a notebook. It can be pickled, to pass it between
    processes that run the same version of steadfit; for storage, use `save`.
    """

    __module__ = "steadfit"
    __slots__ = ("_covariance", "_estimate", "_inference")

    def __init__(self, covariance: Covariance) -> None:
        self._estimate, self._covariance = covariance.estimate, covariance
        self._inference = Inference(covariance)
        super().__init__(FittedEquation(self._inference))

    @property
    def dropped(self) -> Ints:
        """The positions of the rows left out, for missing values or a weight or count of 0."""
        return read_only(self._estimate.problem.dropped)

    @property
    def iterations(self) -> int:
        """The solver's steps on the exact objective and all the data."""
        return self._estimate.iterations

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimate, without the penalty."""
        return self._estimate.loglik

    @property
    def penalized_loglik(self) -> float:
        """`loglik` plus half the log-determinant of the information, in the data's units."""
        return self._estimate.penalized_loglik

    @property
    def aicf(self) -> float:
        """`-2 loglik + 2p`."""
        return self.criteria()["AICF"]

    @property
    def bicf(self) -> float:
        """`-2 loglik + p log(d)`, where d counts Cox's events and otherwise the observations."""
        return self.criteria()["BICF"]

    @property
    def r_squared(self) -> float | None:
        """R², as in R's `lm`, with any absorbed groups counted as terms.

        None unless the fit is by least squares, and its outcome varies.
        """
        return r_squared(self._estimate, adjusted=False)

    @property
    def adjusted_r_squared(self) -> float | None:
        """The same, with each sum of squares divided by its degrees of freedom."""
        return r_squared(self._estimate, adjusted=True)

    def criteria(self) -> dict[str, float]:
        """AICF and BICF, and the misleading AIC* and BIC* that SAS reports."""
        return criteria(self._estimate)

    def test(self, *terms: str, method: TestMethod | None = None) -> Test:
        """The joint test that these terms or coefficients are 0. By default, all terms.

        A column stands for every term that uses it, such as its spline. If it is a term itself, it
        brings its powers and other transforms, but not its interactions.
        """
        return self._inference.joint_test(tested_columns(self._estimate.problem, terms), method)

    @overload
    def contrast(
        self,
        weights: Mapping[str, float] | Sequence[float],
        level: float = ...,
        method: IntervalMethod | None = ...,
        *,
        null: float = ...,
    ) -> Contrast: ...
    @overload
    def contrast(
        self,
        weights: Sequence[Mapping[str, float] | Sequence[float]],
        level: float = ...,
        method: TestMethod | None = ...,
        *,
        null: ArrayLike = ...,
    ) -> Test: ...
    @overload
    def contrast(
        self,
        weights: object,
        level: float = ...,
        method: IntervalMethod | TestMethod | None = ...,
        *,
        null: ArrayLike = ...,
    ) -> Any: ...
    def contrast(
        self,
        weights: object,
        level: float = 0.95,
        method: IntervalMethod | TestMethod | None = None,
        *,
        null: object = 0,
    ) -> Contrast | Test:
        """The estimate, interval and test of a linear combination of the coefficients.

        Several combinations give their joint [`Test`][steadfit.Test] instead.

        Args:
            weights: One for each coefficient, or a dict from names, as in `{"a": 1, "b": -1}`. For
                a joint test, a matrix, a frame or a list with a row for each combination.
            level: The confidence level.
            method: As for `conf_int`, or in a joint test as for `pvalues`.
            null: The value to test, or one for each row.
        """
        hypothesis, is_joint = read_hypothesis(self._estimate.problem, weights, null)
        level = confidence_level(level)
        if is_joint:
            return self._inference.test_of(hypothesis, method)
        (vector,), (value,) = hypothesis
        return self._inference.contrast(vector, level, method, float(value))

    def profile(self, name: str, values: ArrayLike) -> Floats:
        """The profile deviance of one coefficient: its likelihood-ratio statistic at each value.

        It includes any penalty, is divided by any dispersion, and takes no account of a sandwich.
        The limits of `method="profile"` are where it reaches the chi-square quantile.
        """
        self._estimate.problem.require("profile")
        column = self.names.index(known_name(name, self.names, "coefficient"))
        grid = as_floats([values] if np.isscalar(values) else values, "values")
        if grid.ndim != 1 or not (np.abs(grid) < MAX_MAGNITUDE).all():
            raise InputError("values must be a finite number, or a list of them.")
        contrasts = np.zeros((len(self.names), len(grid)))
        contrasts[column] = 1
        return likelihood_ratios(self._estimate, contrasts, 1, grid)

    def with_cov(self, cov: Cov = None, cluster: object = None) -> Fit:
        """The same estimate with another covariance. Nothing is refitted.

        Neither argument carries over from this fit: `with_cov("CR1")` needs `cluster` again.

        Args:
            cov: As for [`cox`][steadfit.cox]. By default, the one that suits the model and
                `cluster`.
            cluster: Each row's cluster, or a pair of such for two-way clustering. Each is an array,
                for all rows or only the fitted ones, or the name of a column in a formula's frame.
                A fit from a pickle has no frame.
        """
        return Fit(covariance(self._estimate, cov, cluster))

    def residuals(self, kind: ResidualKind | None = None) -> Floats:
        """A residual for each fitted row, from the fit's own coefficients.

        Args:
            kind: For GLMs and least squares, `"response"` (the default), `"pearson"` or
                `"deviance"`. For Cox, `"martingale"` (the default), `"deviance"`, `"schoenfeld"`
                or `"scaled_schoenfeld"`; the last two have a row for each event, in the data's
                order, and a column for each coefficient. For any model, `"score"` or `"dfbeta"`,
                with a column for each coefficient: these include the row's weight and frequency.
        """
        return residuals(self._estimate, kind)

    @property
    def leverage(self) -> Floats:
        """Each fitted row's share of the information. They sum to the number of coefficients."""
        return read_only(leverage(self._estimate))

    def check_ph(
        self, transform: TimeTransform = "km", *, method: Literal["score"] | None = None
    ) -> PHCheck:
        """Cox only: score tests that each term's hazard ratio is constant, as in R's `cox.zph`.

        If the fit's covariance is a sandwich, so is the variance of the score.

        Args:
            transform: The scale of time on which to look for a linear trend: `"km"` (1 less the
                Kaplan-Meier curve), `"rank"`, `"identity"` or `"log"`.
            method: `"score"` for the textbook tests. The default differs from them only with under
                15 rows a column, where it applies Bartlett's factor.
        """
        self._estimate.problem.require("check_ph")
        return check_ph(self._covariance, transform, method)

    def check_proportional_odds(self) -> ProportionalOddsCheck:
        """Ordinal only: score tests that each term's odds ratio is the same at every cut.

        With weights or clusters, the variance of the score is a sandwich.
        """
        return check_proportional_odds(self._covariance)

    def describe(self) -> str:
        """Sentences for a paper's methods section, true to the options used, with references."""
        return describe(self._inference)

    # The rest is maketables' plug-in format, through which its ETable compares fits.

    __maketables_default_stat_keys__: ClassVar = ["N", "events", "se_type"]
    __maketables_stat_labels__: ClassVar = {"events": "Events", "aicf": "AICF", "bicf": "BICF"}

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        names = {"estimate": "b", "lower": "ci95l", "upper": "ci95u", "pvalue": "p"}
        table = self.table().rename(columns=names).drop(columns="statistic")
        return table.assign(t=self.coef / self.se).rename_axis("Coefficient")

    @property
    def __maketables_depvar__(self) -> str:
        encoder = self._estimate.problem.encoder
        return "y" if encoder is None else encoder.parsed.outcome_source

    def __maketables_stat__(self, key: str) -> object:
        if key == "se_type":
            return self._covariance.kind
        members = {"N": "n", "events": "events", "ll": "loglik", "aicf": "aicf", "bicf": "bicf"}
        members |= {"r2": "r_squared", "adj_r2": "adjusted_r_squared"}
        return getattr(self, members[key]) if key in members else None


def require_fit(fit: object, caller: str) -> None:
    if type(fit) is Predictor:
        raise InputError(
            f"{caller}() needs the fitted rows, which a saved model does not hold. Pass the fit."
        )
    if not isinstance(fit, Fit):
        raise InputError(
            f"{caller}() takes a fit, not {type(fit).__name__}. Its first argument must be one "
            "steadfit fit, as from cox() or logistic()."
        )
    fit._estimate.problem.require(caller)
