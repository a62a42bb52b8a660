"""A model without its rows. A fit is one too, and has its rows besides."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np

from steadfit._base import Array, Floats, InputError
from steadfit._base.literals import IntervalMethod, PredictionKind, TestMethod
from steadfit._data.options import confidence_level, flag
from steadfit._inference.lookup import chosen_columns
from steadfit._summary.ratios import as_ratios

from .equation import Equation
from .predictions.new_rows import NewRows
from .predictions.predict import predict, predict_interval
from .predictions.varying import at_time, check_time
from .survival.concordance import Concordance, concordance
from .survival.curves import survival
from .survival.incidence import as_incidence, require_incidence

if TYPE_CHECKING:
    import pandas as pd

AnyArray = TypeVar("AnyArray", bound=Array)
Terms = str | Iterable[str] | None


class NeedsRowsError(InputError, AttributeError):
    """As an AttributeError, it lets `hasattr` tell a predictor from a fit."""


class Predictor:
    """What a fitted model can say without its rows. [`load`][steadfit.load] returns one.

    Every [`Fit`][steadfit.Fit] is one too. A loaded predictor must be given `data`, and has the
    default limits of its coefficients only at the level 0.95.
    """

    __module__ = "steadfit"
    __slots__ = ("_equation",)

    def __init__(self, equation: Equation) -> None:
        self._equation = equation

    @property
    def formula(self) -> str | None:
        """As it was written. None for a fit from arrays."""
        encoder = self._equation.problem.encoder
        return None if encoder is None else encoder.formula

    @property
    def family(self) -> str:
        """A GLM's, or `"gaussian"`, `"cox"`, `"fine_gray"`, `"multinomial"` or `"ordinal"`."""
        return self._equation.problem.kind.family

    @property
    def link(self) -> str:
        """`"logit"`, `"probit"`, `"cloglog"`, `"log"` or `"identity"`."""
        return self._equation.problem.kind.link

    @property
    def firth(self) -> bool:
        """Whether the likelihood was penalized."""
        return self._equation.problem.spec.firth

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of `design`. They are `names`, unless there are `levels`."""
        return self._equation.problem.columns

    @property
    def terms(self) -> dict[str, tuple[int, ...]]:
        """The positions in `names` of each term's coefficients. The intercept is no term."""
        return dict(self._equation.problem.terms)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return self._equation.problem.names

    @property
    def coef(self) -> Floats:
        """The estimates."""
        return read_only(self._equation.coef)

    @property
    def vcov(self) -> Floats:
        """Their covariance."""
        return read_only(self._equation.vcov)

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return read_only(np.sqrt(self._equation.vcov.diagonal()))

    @property
    def df(self) -> Floats:
        """The degrees of freedom of `method="wald"`: infinite for the normal distribution."""
        return read_only(self._equation.df)

    @property
    def n(self) -> int:
        """The number of observations used, counting `frequencies` and `trials`."""
        return self._equation.sample.n

    @property
    def events(self) -> int | None:
        """The number of events or successes, or the total count. None if the outcome has none."""
        return self._equation.sample.events

    @property
    def separation(self) -> dict[str, int]:
        """Coefficients whose maximum-likelihood estimate diverges: +1, -1, or 0 for either way."""
        return dict(self._equation.separation)

    @property
    def shape(self) -> float | None:
        """That of the outcome's distribution, in a family that estimates one."""
        return self._equation.shape

    @property
    def levels(self) -> tuple[object, ...] | None:
        """Those of a multinomial or ordinal outcome, in the order of `predict`'s columns."""
        by_level = self._equation.problem.kind.by_level
        return None if by_level is None else by_level.levels.values

    @property
    def omitted(self) -> tuple[str, ...]:
        """The columns left out, and absent from `names`, because they depend on earlier ones."""
        omission = self._equation.problem.omission
        return omission.names if omission else ()

    def design(self, data: object = None, *, time: object = None) -> Floats:
        """The model's columns for these rows, by default the fitted ones, in the order of `names`.

        A multinomial model has each column once, and an ordinal one has the intercept first, in
        place of its cuts. `columns` names them. `time` is as for `predict`.
        """
        check_time(self._equation.problem, time)
        rows = NewRows(self._equation.design(data), None, None)
        return at_time(self._equation.problem, rows, data, time).X

    def conf_int(
        self, level: float = 0.95, method: IntervalMethod | None = None, *, terms: Terms = None
    ) -> Floats:
        """Lower and upper limits for each coefficient.

        Args:
            level: The confidence level.
            method: `"profile"` or `"wald"`, for the textbook's limits. By default they are profile
                limits, or Wald's in a model that estimates its dispersion, adjusted where the
                textbook's would miss too often. The summary says how.
            terms: Only these terms or coefficients, in this order. The others cost nothing.
        """
        columns = chosen_columns(self._equation.problem, terms)
        return self._equation.limits(confidence_level(level), method, columns)

    def pvalues(self, method: TestMethod | None = None, *, terms: Terms = None) -> Floats:
        """Two-sided p-values, by `method` `"lr"` or `"wald"`. The rest is as for `conf_int`."""
        return self._equation.tests(method, chosen_columns(self._equation.problem, terms))[1]

    def table(
        self, exponentiate: bool = False, level: float = 0.95, *, terms: Terms = None
    ) -> pd.DataFrame:
        """A frame of `estimate, se, lower, upper, statistic, pvalue`, indexed by name.

        `statistic` is as in [`Contrast`][steadfit.Contrast]. `attrs` names the methods.

        Args:
            exponentiate: Give the estimate and its limits as ratios. `se` stays on the log scale,
                and a limit too large for a double becomes `inf`. They are NaN for a spline or
                polynomial, whose ratios [`effect`][steadfit.effect] gives.
            level: The confidence level.
            terms: As for `conf_int`.
        """
        import pandas as pd

        chosen = chosen_columns(self._equation.problem, terms)
        limits = self._equation.limits(confidence_level(level), None, chosen)
        tests = self._equation.tests(None, chosen)
        values = np.column_stack([self.coef[chosen], self.se[chosen], limits, *tests])
        if flag(exponentiate, "exponentiate"):
            values[:, [0, 2, 3]] = as_ratios(self._equation.problem, chosen, values[:, [0, 2, 3]])
        columns = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]
        table = pd.DataFrame(values, pd.Index(self.names, name="term")[chosen], columns)
        table.attrs = {"se": self._equation.label, **self._equation.methods}
        return table

    def predict(
        self,
        data: object = None,
        kind: PredictionKind | None = None,
        *,
        offset: object = None,
        time: object = None,
    ) -> Floats:
        """One prediction for each row, or for an outcome in `levels` a probability of each.

        Args:
            data: New rows: a frame if the fit had a formula, and otherwise an array with the
                columns of `X`. By default the rows that were fitted, without those dropped.
            kind: `"link"` is the linear predictor, uncentred, and Cox's default. `"response"` is
                its inverse link, the default for Poisson and least squares. Binomial fits default
                to `"risk"` (or `"flac"`), from a fit with an added covariate, because Firth's
                penalty pulls `"response"` towards ½. `"flic"` refits only the intercept. Both
                corrections are those of Puhr et al. (2017).
            offset: For new rows, if the fit was given `offset=`: an array, a column name or one
                number. An `offset(x)` in the formula is read from `data`.
            time: When, if the model has time-varying effects: one number, an array or a column
                name. It is never read from `data` unasked.
        """
        return predict(self._equation, data, kind, offset, time)

    def predict_interval(
        self,
        data: object = None,
        kind: PredictionKind | None = None,
        *,
        offset: object = None,
        time: object = None,
        level: float = 0.95,
        method: Literal["wald"] | None = None,
    ) -> pd.DataFrame:
        """`predict` as a frame of `estimate, se, lower, upper`.

        The limits are for the mean, not for a new outcome. They are Wald limits of the linear
        predictor under the fit's covariance, carried through the inverse link. Like `se`, they are
        NaN where they rest on a coefficient that one cluster or row alone determines.

        A penalized fit's risks and counts have limits that are widened where events are few, unless
        `method="wald"`. So are those of a fit whose `trials` are alike. `attrs["note"]` says what
        was applied.
        """
        level = confidence_level(level)
        return predict_interval(self._equation, data, kind, offset, time, level, method)

    def baseline_hazard(self) -> pd.DataFrame:
        """Cox only: a frame of `time, cumulative_hazard` at each event time, by `stratum` if any.

        It is the hazard where every column and the offset are 0, by the fit's method for ties.
        """
        return self._equation.baseline("baseline_hazard()").table(self._equation.problem)

    def survival(
        self,
        data: object = None,
        times: object = None,
        *,
        offset: object = None,
        level: float = 0.95,
        method: Literal["wald"] | None = None,
    ) -> pd.DataFrame:
        """Cox only: a survival curve for each row, with pointwise log-log confidence bands.

        Args:
            data: As for `predict`. A formula's strata are read from it. Without a formula, each
                new row gets a curve in every stratum.
            times: One or more. By default 0, the event times and the end of follow-up; a very
                large result is thinned to fewer of them.
            offset: As for `predict`.
            level: The confidence level.
            method: `"wald"` gives R's bands. By default a lower limit is at most the exact one for
                no events among those then at risk.

        Returns:
            A frame with a line for each row and time, in that order: `row` (its position in the
            data), `stratum` if any, `time, survival, se, lower, upper`, and `at_risk`, the number
            of fitted rows then at risk in the stratum. Where that is 0 the data say nothing: the
            curve keeps its last value, and its lower limit is 0.
        """
        self._equation.problem.require("survival")
        level = confidence_level(level)
        return survival(self._equation, data, times, offset, level, method)

    def incidence(
        self,
        data: object = None,
        times: object = None,
        *,
        offset: object = None,
        level: float = 0.95,
        method: Literal["wald"] | None = None,
    ) -> pd.DataFrame:
        """Fine-Gray only: each row's cumulative incidence, its chance of the event by each time.

        The arguments and the frame are those of `survival`, with a column `incidence`.
        """
        require_incidence(self._equation.problem)
        level = confidence_level(level)
        return as_incidence(survival(self._equation, data, times, offset, level, method))

    def concordance(
        self,
        data: object = None,
        *,
        time: object = None,
        event: object = None,
        start: object = None,
        strata: object = None,
        offset: object = None,
    ) -> Concordance:
        """Harrell's C of a Cox or binomial fit, within strata, on the fitted rows or on new ones.

        For a binomial fit it is the area under the ROC curve of `predict`'s risks, and new rows
        need only `event`.

        Args:
            data: New rows, as for `predict`.
            time: Their times, as an array or a column name. The same holds for the others.
            event: Whether each ended in an event: boolean or 0/1.
            start: Their start times, if any.
            strata: Their strata, as an array, if the fit had strata but no formula.
            offset: As for `predict`.
        """
        outcome = {"time": time, "event": event, "start": start, "strata": strata}
        return concordance(self._equation, data, outcome, offset)

    def save(
        self, path: str | os.PathLike[str], *, times: object = None, limits: bool = True
    ) -> None:
        """Write the model without its rows, as a JSON file that [`load`][steadfit.load] reads.

        Args:
            path: The file. One that exists is replaced, once the new one is whole.
            times: For survival curves: keep them at these times alone, with their confidence
                bands. By default they are kept whole and without bands, which reveals the times
                of the events. `[]` keeps none. With time-varying effects it is all or none.
            limits: Whether to keep the default limits and tests, which `table` needs. They take as
                long to compute as `table` does.

        Raises:
            InputError: The formula has a function that a saved file cannot hold.
        """
        from .saving.files import write
        from .saving.writing import saved_form

        write(saved_form(self._equation, times, flag(limits, "limits")), path)

    def __repr__(self) -> str:
        return self._equation.sheet().text()

    def _repr_html_(self) -> str:
        return self._equation.sheet().html()

    if not TYPE_CHECKING:  # which would take any name for a member

        def __getattr__(self, name):
            from .fit import Fit

            if name.startswith("_") or isinstance(self, Fit) or not hasattr(Fit, name):
                return object.__getattribute__(self, name)
            raise NeedsRowsError(
                f"{name} needs the fitted rows, which a saved model does not hold. Use it on the "
                "fit, before saving."
            )


def load(path: str | os.PathLike[str]) -> Predictor:
    """Read a model that [`save`][steadfit.Predictor.save] wrote. No code in the file is run.

    Raises:
        InputError: The file is missing, damaged, too large, or of a newer format.
    """
    from .saving.files import read

    return Predictor(read(path))


def without_rows(model: Predictor, *, limits: bool) -> Predictor:
    """What saving and loading it would give."""
    from .saving.loaded import LoadedEquation
    from .saving.writing import saved_form

    return Predictor(LoadedEquation(saved_form(model._equation, None, limits)))


def read_only(array: AnyArray) -> AnyArray:
    array.setflags(write=False)
    return array
