"""The meat of two ways of clustering (Cameron et al. 2011), which may have negative variances.

They are repaired within the contrasts that are asked about. A repair of the whole meat would carry
the noise of every other column, such as a nuisance factor's dummies, into their errors.
"""

from dataclasses import dataclass

import numpy as np

from steadfit._base import Floats

_ROUNDING = 1e-10  # of the shared meat's variances


@dataclass(frozen=True, eq=False)
class TwoWay:
    """Meats and contrasts are whitened, so that nothing depends on the columns' units."""

    first: Floats
    second: Floats
    shared: Floats  # of the cells in which the two ways meet
    added: Floats  # after any repair

    def within(self, basis: Floats) -> Floats:
        """The meat along these orthonormal rows."""
        first, second, shared, added = self._parts(basis)
        axes = np.linalg.eigh(first + second - shared)[1]
        values = _repaired(*(_along(axes.T, meat) for meat in (first, second, shared)))
        meat: Floats = (axes * values) @ axes.T + added
        return meat

    def variances(self, contrasts: Floats) -> Floats:
        first, second, shared, added = self._each(contrasts)
        return _repaired(first, second, shared) + added

    def is_negative(self, contrasts: Floats) -> bool:
        first, second, shared, _ = self._each(contrasts)
        return bool((first + second < (1 - _ROUNDING) * shared).any())

    def largest_variances(self, contrasts: Floats) -> Floats:
        """Among the two-way and one-way variances (MacKinnon et al. 2024)."""
        first, second, shared, added = self._each(contrasts)
        largest: Floats = np.max([first, second, first + second - shared], axis=0) + added
        return largest

    def least_share(self, basis: Floats, distances: Floats) -> float:
        """The same rule for a joint test: the least Wald statistic, over the two-way one."""
        first, second, _, added = self._parts(basis)
        meats = self.within(basis), first + added, second + added
        spectra = map(np.linalg.eigh, meats)
        with np.errstate(all="ignore"):  # a singular meat is refused, or is not the least
            statistics = [np.sum((distances @ axes) ** 2 / abs(values)) for values, axes in spectra]
            return float(np.fmin.reduce([1, *np.divide(statistics[1:], statistics[0])]))

    def _parts(self, basis: Floats) -> list[Floats]:
        return [basis @ meat @ basis.T for meat in self._meats]

    def _each(self, contrasts: Floats) -> list[Floats]:
        return [_along(contrasts, meat) for meat in self._meats]

    @property
    def _meats(self) -> tuple[Floats, ...]:
        return self.first, self.second, self.shared, self.added


def _along(contrasts: Floats, meat: Floats) -> Floats:
    variances: Floats = np.einsum("ij,ij->i", contrasts @ meat, contrasts)
    return variances


def _repaired(first: Floats, second: Floats, shared: Floats) -> Floats:
    """Setting a negative variance to 0 instead would claim that a contrast is known exactly."""
    total = first + second - shared
    return np.maximum(np.where(total < -_ROUNDING * shared, np.maximum(first, second), total), 0)
