"""A covariance, with its errors, its Wald tests, and how it calibrates the default tests."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadfit._base import Bools, Floats, InputError, Ints, counted, listing
from steadfit._inference.estimate import Estimate
from steadfit._inference.hypotheses import Hypothesis
from steadfit._inference.significance import Calibration, Test

from .bartlett import SlopeBias, bartlett_factor, slope_bias, slopes_of, subjects_of
from .blind import touches
from .few_rows import FewRows, has_own_variance, weighted_cluster_df
from .freedom import Satterthwaite, plain_df
from .two_way import TwoWay

if TYPE_CHECKING:
    from .hac import HAC

_SINGULAR = 1e-12
# A likelihood ratio divided by less would be mostly rounding errors.
_LEAST_SCALE = 1e-8


@dataclass(frozen=True, eq=False)
class Covariance:
    """It is root @ meat @ root.T, where the estimate's root @ root.T is the inverse information."""

    kind: str  # as `cov=` names it
    label: str  # for the summary, such as "inverse information"
    estimate: Estimate
    meat: Floats
    df: Floats
    # Whether the likelihood describes the data.
    trusts_likelihood: bool = True
    # Whether rows are weighted or dependent, so that the likelihood's limits would be wrong.
    forbids_likelihood: bool = False
    notes: tuple[str, ...] = ()
    clusters: tuple[Ints, ...] = ()  # each kept row's code from 0, for each way of clustering
    hac: HAC | None = None  # its time is each kept row's period
    blind: Floats | None = None  # orthonormal rows: the directions in which the meat says nothing
    hidden: Bools | None = None  # which coefficients reach into those
    satterthwaite: Satterthwaite | None = None  # if each contrast has its own degrees of freedom
    few_rows: FewRows | None = None  # if limits and tests allow for resting on few rows
    two_way: TwoWay | None = None  # the parts of the meat, with two ways of clustering
    # The meat without pseudo-observations, if the likelihood was scaled to have a variance near its
    # own. Limits and tests then take no less than that, and only the excess counts as estimated.
    beside_model: Floats | None = None

    @property
    def checks_rows(self) -> bool:
        return self.few_rows is not None

    @property
    def checks_trials(self) -> bool:
        """Whether limits and tests take each row of trials as one unit, which the meat does not."""
        trials = self.estimate.rows.trials
        return self.checks_rows and trials is not None and bool(trials.max() > 1)

    @property
    def uses_likelihood(self) -> bool:
        """Whether limits and tests are by default the likelihood's, and not Wald's.

        The sandwiches without a small-sample correction serve to match other software.
        """
        is_corrected = self.checks_rows or self.satterthwaite is not None
        return (self.trusts_likelihood or is_corrected) and has_own_variance(self.estimate.problem)

    @cached_property
    def subjects(self) -> float:
        """The count in Bartlett's factor, or infinity where none applies."""
        return subjects_of(self.estimate.problem) if self.trusts_likelihood else np.inf

    @cached_property
    def bias(self) -> SlopeBias | None:
        """The bias that Bartlett's factor allows for, if any."""
        return slope_bias(self.estimate) if self.trusts_likelihood else None

    @property
    def has_bartlett_factor(self) -> bool:
        return self.subjects < np.inf or self.bias is not None

    @property
    def methods(self) -> dict[Hashable, str]:
        """Those of the default limits and tests, for a frame's `attrs`."""
        if not self.uses_likelihood:
            return {"interval": "wald", "pvalue": "wald"}
        is_plain = self.trusts_likelihood and not (self.checks_rows or self.has_bartlett_factor)
        scaled = "" if is_plain else "scaled "
        return {"interval": f"{scaled}profile", "pvalue": f"{scaled}lr"}

    @cached_property
    def on_few_rows(self) -> Bools:
        """Which coefficients rest on so few rows that predictions need their own df."""
        return self.degrees(np.eye(len(self.df))) < self.df if self._by_design else self.df < 0

    @property
    def _by_design(self) -> FewRows | None:
        is_rank_one = self.estimate.kind.covariances.has_rank_one_rows
        return self.few_rows if is_rank_one and not self.trusts_likelihood else None

    @property
    def cluster_df(self) -> float:
        """The clusters less 1, in the way that has fewer. Infinite without clusters."""
        return min((float(codes.max()) for codes in self.clusters), default=np.inf)

    @cached_property
    def vcov(self) -> Floats:
        """NaN for the coefficients whose errors are not estimable."""
        vcov = sandwiched(self.estimate.root, self.meat, self.hidden)
        if self.two_way is None:
            return vcov
        return with_errors(vcov, np.sqrt(self.variances(np.eye(len(vcov)))))

    @property
    def se(self) -> Floats:
        return np.sqrt(self.vcov.diagonal())

    def variances(self, contrasts: Floats) -> Floats:
        """The variance of each entry of contrasts @ coef, or NaN if it is not estimable."""
        variances = self.prediction_variances(contrasts)
        if self.two_way is None:
            return variances
        own = self.two_way.variances(contrasts @ self.estimate.root)
        return np.where(np.isnan(variances), np.nan, own)

    def prediction_variances(self, gradients: Floats) -> Floats:
        """The same from the one meat, which is all that a saved model has."""
        return variances_of(gradients, self.estimate.root, self.meat, self.blind)

    def textbook_df(self, contrasts: Floats) -> Floats:
        """The degrees of freedom of those variances, as other software has them."""
        if self.satterthwaite is None:
            return np.full(len(contrasts), self.df[0])
        return self.satterthwaite.each(contrasts @ self.estimate.root)

    def degrees(self, contrasts: Floats) -> Floats:
        """The same for the Wald limits of predictions, which allow for resting on few rows."""
        if few_rows := self._by_design:
            return few_rows.design_df(contrasts @ self.estimate.root)
        return self.textbook_df(contrasts)

    def calibration(self, contrasts: Floats | None = None) -> Calibration:
        """That of the default limits and tests of these contrasts, or of the coefficients."""
        root = self.estimate.root
        if contrasts is None:
            whitened, df = root, self.df
        else:
            whitened, df = contrasts @ root, self.textbook_df(contrasts)
        found = self._calibration(whitened, df)
        if self.blind is None or self._sees_all:
            return found
        return Calibration(*np.where(touches(whitened, self.blind), np.nan, found))

    def _calibration(self, whitened: Floats, df: Floats, tested: int = 1) -> Calibration:
        count, few_rows = len(whitened), self.few_rows
        if few_rows is None and self.has_bartlett_factor:
            factor = bartlett_factor(self.subjects, slopes_of(self.estimate.problem), tested)
            if self.bias is None:
                return Calibration(np.full(count, 1 / factor), df)
            squares = (whitened @ self.bias.whitened) ** 2 / (whitened**2).sum(axis=1)
            return Calibration(self.bias.scale(factor, squares), df)
        if self.satterthwaite is not None and count:
            lengths = np.abs(whitened).max(axis=1, keepdims=True)
            df = weighted_cluster_df(self.satterthwaite, whitened / lengths, df)
        is_scaled = self.uses_likelihood and not self.trusts_likelihood
        if few_rows is None and not is_scaled and self._cautious_ways is None:
            return Calibration.plain(df)
        if not count or (few_rows is not None and few_rows.is_idle):
            return Calibration.plain(df)

        units = whitened / np.abs(whitened).max(axis=1, keepdims=True)
        units /= np.linalg.norm(units, axis=1, keepdims=True)
        if ways := self._cautious_ways:
            largest = ways.largest_variances(units)
            scale = largest if is_scaled else largest / ways.variances(units)
            return Calibration(np.maximum(scale, _LEAST_SCALE), df)
        if self.beside_model is not None:
            scale = np.maximum(1, np.einsum("ij,ij->i", units @ self.beside_model, units))
            with np.errstate(divide="ignore"):
                return Calibration(scale, df / (1 - 1 / scale))
        own = np.einsum("ij,ij->i", units @ self.meat, units)
        if few_rows is None:
            return Calibration(np.maximum(own, _LEAST_SCALE), df)
        verdict = few_rows.verdict(units, tested)
        scale = verdict.variance if self.uses_likelihood else np.maximum(1, verdict.floor / own)
        return Calibration(scale, verdict.df)

    @property
    def _cautious_ways(self) -> TwoWay | None:
        """Two ways of clustering, if the default tests take no less variance than either gives."""
        return self.two_way if self.satterthwaite else None

    @property
    def _sees_all(self) -> bool:
        """Whether the model's variance stands in for a row that has no residual."""
        is_rank_one = self.estimate.kind.covariances.has_rank_one_rows
        return self.checks_rows and self.uses_likelihood and is_rank_one

    def joint_test(self, hypothesis: Hypothesis, share: float = 1.0) -> Test:
        """The textbook's Wald test, on a share of its statistic."""
        basis, distances = self._whitened(hypothesis)
        variances, axes = self._axes(hypothesis, basis)
        count, chi_square = len(basis), share * float((axes.T @ distances) ** 2 @ (1 / variances))
        if self.satterthwaite is None or count == 1:
            return Test.wald(chi_square, count, self.textbook_df(hypothesis.contrasts[:1]).item())

        wishart = self.satterthwaite.joint(basis)  # Hotelling's T² on these degrees of freedom
        df = wishart - count + 1
        if df <= 0:
            raise self._too_few_for(count)
        return Test.wald(chi_square * df / wishart, count, df)

    def calibrated_joint_test(
        self, hypothesis: Hypothesis, *, ratio: float | None = None, share: float = 1.0
    ) -> Test:
        """The default test: of this likelihood ratio, or else of a share of Wald's statistic."""
        count, few_rows = len(hypothesis.values), self.few_rows
        if ratio is not None and self.trusts_likelihood and few_rows is None:
            factor = bartlett_factor(self.subjects, slopes_of(self.estimate.problem), count)
            if self.bias is not None:
                squares = np.square(self._whitened(hypothesis)[0] @ self.bias.whitened).sum()
                factor = 1 / self.bias.scale(factor, squares, count)
            test = Test.likelihood_ratio(float(factor * ratio), count)
            return replace(test, method=self.methods["pvalue"])
        basis, distances = self._whitened(hypothesis)
        if ratio is not None:  # it takes the place of the model's Wald statistic
            share = ratio / float(distances @ distances) if distances.any() else 0.0
        if self.beside_model is None and (few_rows is None or few_rows.is_idle):
            if ways := self._cautious_ways:
                share *= ways.least_share(basis, distances)
            test = self.joint_test(hypothesis, share)
            if self.satterthwaite is not None:
                df = np.full(count, test.df_denominator)
                least = weighted_cluster_df(self.satterthwaite, basis, df).min()
                test = Test.wald(test.statistic * count, count, float(least))
            return replace(test, method=self.methods["pvalue"])

        # One denominator for all axes would let many sound ones vouch for an unsound one.
        if few_rows is not None and (self._sees_all or self.trusts_likelihood):
            axes = few_rows.axes(basis)
        else:
            variances, axes = self._axes(hypothesis, basis)
        squares, usual = share * (axes.T @ distances) ** 2, plain_df(self.estimate)
        squares = squares / variances if ratio is None else squares
        each = axes.T @ basis
        df = np.full(count, usual) if self.satterthwaite is None else self.satterthwaite.each(each)
        calibration = self._calibration(each, df, count)
        if count == 1:
            test = Test.wald((squares / calibration.scale).item(), 1, calibration.df.item())
        else:
            test = Test.wald(float(calibration.squares_on(usual, squares).sum()), count, usual)
        return replace(test, method=self.methods["pvalue"])

    def _whitened(self, hypothesis: Hypothesis) -> tuple[Floats, Floats]:
        """Whitened orthonormal rows that span it, and the estimate's distance from it along each.

        Such a basis loses no digits to units or collinearity.
        """
        contrasts, values = hypothesis
        basis, upper = np.linalg.qr((contrasts @ self.estimate.root).T)
        departures = contrasts @ self.estimate.coef - values
        return basis.T, np.linalg.solve(upper.T, departures).astype(float)

    def _axes(self, hypothesis: Hypothesis, basis: Floats) -> tuple[Floats, Floats]:
        """The meat's eigenvalues and eigenvectors within a hypothesis."""
        hidden = hypothesis.contrasts[np.isnan(self.variances(hypothesis.contrasts))]
        if len(hidden):
            names = self.estimate.problem.names
            raise self.not_estimable(
                listing([names[j] for j in np.flatnonzero(hidden.any(axis=0))])
            )
        meat = self.two_way.within(basis) if self.two_way else basis @ self.meat @ basis.T
        variances, axes = np.linalg.eigh(meat)
        ways = () if self.hac else self.clusters  # under a kernel, each period adds to the rank
        ways = self.satterthwaite.clusters if self.satterthwaite else ways
        is_short = any(len(basis) > codes.max() for codes in ways)
        if is_short or variances[0] < _SINGULAR * variances[-1]:
            raise self._too_few_for(len(basis))
        return variances, axes

    @property
    def _unit(self) -> str:
        if self.hac is not None:
            return "block" if self.satterthwaite else "period"
        return "cluster" if self.clusters else "row"

    def not_estimable(self, subject: str) -> InputError:
        own = (
            "" if self.estimate.kind.covariances.is_composite else ", or use fit.with_cov('model')"
        )
        return InputError(
            f"The {self.kind} error of {subject} is not estimable, because one {self._unit} alone "
            f"determines it. Test other terms{own}."
        )

    def _too_few_for(self, count: int) -> InputError:
        units = "rows with residuals" if self._unit == "row" else f"{self._unit}s"
        return InputError(
            f"There are too few {units} for a joint {self.kind} test of "
            f"{counted(count, 'coefficient')}. Test fewer at a time."
        )


def sandwiched(root: Floats, meat: Floats, hidden: Bools | None) -> Floats:
    seen = root if hidden is None else root[~hidden]
    product: Floats = seen @ meat @ seen.T
    product = (product + product.T) / 2
    if hidden is None:
        return product
    vcov = np.full(meat.shape, np.nan)
    vcov[np.ix_(~hidden, ~hidden)] = product
    return vcov


def with_errors(vcov: Floats, se: Floats) -> Floats:
    """The covariance that has the same correlations, and these standard errors."""
    factors = se / np.sqrt(vcov.diagonal())
    return vcov * np.outer(factors, factors)


def variances_of(contrasts: Floats, root: Floats, meat: Floats, blind: Floats | None) -> Floats:
    whitened = contrasts @ root
    variances: Floats = np.einsum("ij,ij->i", whitened @ meat, whitened)
    if blind is not None:
        variances[touches(whitened, blind)] = np.nan
    return variances
