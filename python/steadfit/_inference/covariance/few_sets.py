"""The check on a row's trials being alike, where a likelihood has one term for each set of rows.

Many sets show their own variance. With few, the rows' residuals within them do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit._base import Bools, Floats, Ints
from steadfit._data.blocks import times
from steadfit._models.within.counting import distinct

from .clusters import POWERS
from .few_rows import FEWEST_DF, FewRows, Verdict, ramp
from .freedom import meat_and_df

_ENOUGH_SETS = 10  # degrees of freedom, from which the sets' sandwich stands alone


class _Rows(NamedTuple):
    """Those whose counts can vary, given their sets' totals."""

    used: Bools
    sets: Ints
    information: Floats  # these three count a row's copies
    squares: Floats
    expected: Floats  # of the squares, if no slope were estimated
    sizes: Floats  # of one copy's square, if trials are alike
    copies: Floats
    contrasts: float
    parameters: int

    def dispersion(self, weights: Floats | float, fewest: float = 0) -> tuple[float, float]:
        """Of the rows with these weights, and its degrees of freedom. One slope rests on them."""
        sizes = weights * self.sizes
        evenness = (self.copies @ sizes) ** 2 / (self.copies @ sizes**2 * self.copies.sum())
        count = max(self.contrasts * evenness, min(self.contrasts, fewest))
        spare = count - 1 - (self.parameters - 1) * count / self.contrasts
        if spare < 0.5:
            return 0.0, np.inf
        ratio = (weights * self.squares).sum() / (weights * self.expected).sum()
        return ratio * count / spare, max(spare, 1)

    def weights_for(self, moves: Floats) -> Floats:
        """Each set counts by its information on these moves of the rows' predictors."""
        moves, sets, information = moves[self.used], self.sets, self.information
        total = np.bincount(sets, information)[sets]
        moves = moves - np.bincount(sets, information * moves)[sets] / total
        return np.bincount(sets, information * moves**2)[sets] / total


@dataclass(frozen=True, eq=False, kw_only=True)
class FewSets(FewRows):
    sets: Ints
    means: Floats  # of each row's trials, given its set

    @property
    def has_residuals(self) -> bool:
        return self._rows.contrasts > self._rows.parameters

    def verdict(self, contrasts: Floats, tested: int = 1) -> Verdict:
        ones, estimate, rows = np.ones(len(contrasts)), self.estimate, self._rows
        if not self.has_residuals:
            return Verdict(ones, ones, np.inf * ones)
        meat, df = meat_and_df(estimate.sandwich(), self.sets, POWERS["CR2"], contrasts)
        hotelling = np.maximum(1, df - tested + 1)
        between = np.einsum("ij,ij->i", contrasts @ meat.value, contrasts) * df / hotelling
        share = ramp(hotelling, _ENOUGH_SETS)
        overall = rows.dispersion(1.0, FEWEST_DF + rows.parameters)
        within = np.tile(overall, (len(contrasts), 1))
        for j in np.flatnonzero(share):  # other sets must not vouch for those that bear on it
            moves = times(estimate.columns, estimate.root @ contrasts[j])
            within[j] = max(overall, rows.dispersion(rows.weights_for(moves)))
        variance = np.maximum(1, share * within[:, 0] + (1 - share) * between)
        noise = share / within[:, 1] + (1 - share) / hotelling
        with np.errstate(divide="ignore"):
            return Verdict(variance, ones, 1 / ((1 - 1 / variance) * noise))

    def axes(self, basis: Floats) -> Floats:
        meat = meat_and_df(self.estimate.sandwich(), self.sets, POWERS["CR2"], basis[:0])[0]
        axes: Floats = np.linalg.eigh(basis @ meat.value @ basis.T)[1]
        return axes

    @cached_property
    def _rows(self) -> _Rows:
        rows, sets = self.estimate.rows, self.sets
        assert rows.trials is not None
        copies = rows.copies / rows.trials
        binomial = rows.trials * self.means * (1 - self.means)
        total, size = (np.bincount(sets, own)[sets] for own in (copies * binomial, rows.copies))
        with np.errstate(divide="ignore", invalid="ignore"):  # the hypergeometric's factor
            expected = binomial * (1 - binomial / total) * size / (size - 1)
        used = expected > 1e-9
        *others, most = sorted(distinct(codes[used]) for codes in rows.factors)
        squares = np.square(rows.y - rows.trials * self.means)
        copies = copies[used]
        return _Rows(
            used,
            sets[used],
            information=copies * binomial[used],
            squares=copies * squares[used],
            expected=copies * expected[used],
            sizes=(expected * rows.trials)[used],
            copies=copies,
            contrasts=copies.sum() - most,
            parameters=len(self.estimate.coef) + sum(others) - len(others),
        )
