"""The check on a row's trials being alike, where a likelihood has one term for each set of rows.

Many sets show their own variance. With few, the rows' residuals within them do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit._base import Floats, Ints

from .clusters import POWERS
from .few_rows import FEWEST_DF, FewRows, Verdict, ramp
from .freedom import meat_and_df

_ENOUGH_SETS = 10  # degrees of freedom, from which the sets' sandwich stands alone


class Dispersion(NamedTuple):
    value: float
    df: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FewSets(FewRows):
    sets: Ints
    means: Floats  # of each row's trials, given its set

    @property
    def has_residuals(self) -> bool:
        return self._dispersion is not None

    def verdict(self, contrasts: Floats, tested: int = 1) -> Verdict:
        ones = np.ones(len(contrasts))
        if (within := self._dispersion) is None:
            return Verdict(ones, ones, np.inf * ones)
        meat, df = meat_and_df(self.estimate.sandwich(), self.sets, POWERS["CR2"], contrasts)
        between = np.einsum("ij,ij->i", contrasts @ meat.value, contrasts)
        hotelling = np.maximum(1, df - tested + 1)
        between, df = between * df / hotelling, hotelling
        share = ramp(df, _ENOUGH_SETS)
        variance = np.maximum(1, share * within.value + (1 - share) * between)
        noise = share / within.df + (1 - share) / df
        with np.errstate(divide="ignore"):
            return Verdict(variance, ones, 1 / ((1 - 1 / variance) * noise))

    def axes(self, basis: Floats) -> Floats:
        meat = meat_and_df(self.estimate.sandwich(), self.sets, POWERS["CR2"], basis[:0])[0]
        axes: Floats = np.linalg.eigh(basis @ meat.value @ basis.T)[1]
        return axes

    @cached_property
    def _dispersion(self) -> Dispersion | None:
        """The squared residuals over their expectation, so that rows count as in a score."""
        rows, sets = self.estimate.rows, self.sets
        assert rows.trials is not None
        copies = rows.copies / rows.trials
        binomial = rows.trials * self.means * (1 - self.means)
        total, size = (np.bincount(sets, own)[sets] for own in (copies * binomial, rows.copies))
        with np.errstate(divide="ignore", invalid="ignore"):  # the hypergeometric's factor
            expected = binomial * (1 - binomial / total) * size / (size - 1)
        used = expected > 1e-9
        levels = [np.count_nonzero(np.bincount(codes[used])) for codes in rows.factors]
        contrasts = copies[used].sum() - max(levels)
        spare = contrasts - len(self.estimate.coef) - (sum(levels) - max(levels) - len(levels) + 1)
        if spare < 1:
            return None
        copies, expected = copies[used], expected[used]
        squares = copies @ np.square(rows.y - rows.trials * self.means)[used]
        sizes = expected * rows.trials[used]  # of the squares, if trials are alike
        evenness = (copies @ sizes) ** 2 / (copies @ sizes**2 * copies.sum())
        df = max(spare * evenness, min(spare, FEWEST_DF))
        return Dispersion(squares / (copies @ expected) * contrasts / spare, df)
