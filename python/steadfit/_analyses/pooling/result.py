"""The result of pooling, with a fit's members."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from steadfit._base import Floats
from steadfit._base.literals import IntervalMethod, PredictionKind, TestMethod
from steadfit._data.options import confidence_level, flag
from steadfit._inference.lookup import chosen_columns, contrast_weights, tested_columns
from steadfit._inference.significance import Contrast, Test
from steadfit._result.fit import Fit, Terms
from steadfit._summary.methods import table_notes
from steadfit._summary.ratios import as_ratios

from .checks import read_fits
from .inference import PooledInference
from .rules import rubin
from .wording import describe, pooled_notes, summarize


def pool(fits: Iterable[Fit]) -> Pooled:
    """Combine the fits of one model to each of several imputed data sets.

    Profile likelihoods are pooled as such (Heinze, Ploner and Beyea 2013), which stays right under
    separation. Fits whose limits are Wald's are pooled by Rubin's rules.

    Args:
        fits: At least two, with the same terms, options and rows.
    """
    return Pooled(read_fits(fits))


class Pooled:
    """Fits to imputed data, as one. Its members take the arguments of a [`Fit`][steadfit.Fit]'s.

    `method="wald"` asks for Rubin's rules. It prints as a table, and as HTML in a notebook.
    """

    __module__ = "steadfit"
    __slots__ = ("_estimate", "_fits", "_inference")

    def __init__(self, fits: tuple[Fit, ...]) -> None:
        self._fits, self._estimate = fits, fits[0]._estimate  # for the terms, which all share
        self._inference = PooledInference([fit._inference for fit in fits])

    @property
    def fits(self) -> tuple[Fit, ...]:
        """Those that were pooled."""
        return self._fits

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return self._fits[0].names

    @property
    def n(self) -> int:
        """The number of observations in each fit."""
        return self._fits[0].n

    @property
    def events(self) -> int | None:
        """The mean number of events, rounded. None if the outcome has none."""
        counts = [fit.events for fit in self._fits if fit.events is not None]
        return round(sum(counts) / len(counts)) if counts else None

    @property
    def coef(self) -> Floats:
        """The mean of the estimates."""
        return np.asarray(self._inference.estimates.mean(axis=0))

    @property
    def vcov(self) -> Floats:
        """Their covariance by Rubin's rules: that within imputations plus that between them."""
        count, deviations = len(self._fits), self._inference.estimates - self.coef
        within: Floats = np.mean([fit.vcov for fit in self._fits], axis=0)
        return within + (1 + 1 / count) * deviations.T @ deviations / (count - 1)

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return np.sqrt(self.vcov.diagonal())

    @property
    def df(self) -> Floats:
        """Barnard and Rubin's degrees of freedom of each standard error."""
        errors, df = (np.array([getattr(f, name) for f in self._fits]) for name in ("se", "df"))
        return rubin(self._inference.estimates, errors**2, df)[1]

    @property
    def missing_information(self) -> Floats:
        """The share of each coefficient's variance that is due to the missing values."""
        between = (1 + 1 / len(self._fits)) * self._inference.estimates.var(axis=0, ddof=1)
        return np.asarray(between / self.se**2)

    @property
    def separated(self) -> dict[str, int]:
        """In how many imputations a coefficient is finite only through the penalty, if in any."""
        counts = Counter(name for fit in self._fits for name in fit.separation)
        return {name: counts[name] for name in self.names if name in counts}

    @property
    def separation(self) -> dict[str, int]:
        """Those coefficients, with +1 or -1 if they diverge that way in every imputation, or 0."""
        signs = {
            name: {fit.separation.get(name, 0) for fit in self._fits} for name in self.separated
        }
        return {name: own.pop() if len(own) == 1 else 0 for name, own in signs.items()}

    def conf_int(
        self, level: float = 0.95, method: IntervalMethod | None = None, *, terms: Terms = None
    ) -> Floats:
        """Lower and upper limits for each coefficient."""
        columns = chosen_columns(self._estimate.problem, terms)
        return self._inference.limits(confidence_level(level), method, columns)

    def pvalues(self, method: TestMethod | None = None, *, terms: Terms = None) -> Floats:
        """Two-sided p-values, which agree with the limits."""
        return self._inference.tests(method, chosen_columns(self._estimate.problem, terms))[1]

    def test(self, *terms: str, method: TestMethod | None = None) -> Test:
        """The joint test of these terms, from each imputation's by the rule called D2."""
        return self._inference.joint_test(tested_columns(self._estimate.problem, terms), method)

    def contrast(
        self, weights: object, level: float = 0.95, method: IntervalMethod | None = None
    ) -> Contrast:
        """The estimate, interval and test of a linear combination of the coefficients."""
        vector = contrast_weights(self._estimate.problem, weights)
        return self._inference.contrast(vector, confidence_level(level), method)

    def table(
        self, exponentiate: bool = False, level: float = 0.95, *, terms: Terms = None
    ) -> pd.DataFrame:
        """A frame of `estimate, se, lower, upper, statistic, pvalue`, indexed by name.

        `statistic` is the chi-square that has the pooled p-value, or Wald's t.
        """
        chosen = chosen_columns(self._estimate.problem, terms)
        limits, tests = self.conf_int(level, terms=terms), self._inference.tests(None, chosen)
        values = np.column_stack([self.coef[chosen], self.se[chosen], limits, *tests])
        if flag(exponentiate, "exponentiate"):
            values[:, [0, 2, 3]] = as_ratios(self._estimate.problem, chosen, values[:, [0, 2, 3]])
        columns = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]
        table = pd.DataFrame(values, pd.Index(self.names, name="term")[chosen], columns)
        methods = self._fits[0]._covariance.methods
        table.attrs = {"se": "Rubin's rules", **{k: f"pooled {v}" for k, v in methods.items()}}
        return table

    def predict(
        self,
        data: object = None,
        kind: PredictionKind | None = None,
        *,
        offset: object = None,
        time: object = None,
    ) -> Floats:
        """The mean of the fits' predictions. Without `data`, each uses its own imputed rows."""
        total = sum(fit.predict(data, kind, offset=offset, time=time) for fit in self._fits)
        return np.asarray(total / len(self._fits))

    def describe(self) -> str:
        """Sentences for a paper's methods section. How the values were imputed is yours to add."""
        return describe(self)

    def __repr__(self) -> str:
        return summarize(self).text()

    def _repr_html_(self) -> str:
        return summarize(self).html()


def fits_of(result: Fit | Pooled) -> tuple[Fit, ...]:
    return result.fits if isinstance(result, Pooled) else (result,)


def notes_for_table(result: Fit | Pooled) -> list[str]:
    return list(
        pooled_notes(result) if isinstance(result, Pooled) else table_notes(result._inference)
    )
