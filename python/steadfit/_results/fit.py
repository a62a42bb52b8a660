"""The object that every fitting function returns."""

from __future__ import annotations

from .._covariance import Cov, covariance
from .._reports.reporting import Reporting


class Fit(Reporting):
    """A converged fit. It is immutable, and holds its own copy of the data.

    It prints as a table, and as HTML in a notebook. It can be pickled, to pass it between
    processes that run the same version of steadfit; a pickle is not a format for storage.
    """

    __module__ = "steadfit"
    __slots__ = ()

    def with_cov(self, cov: Cov = None, cluster: object = None) -> Fit:
        """The same estimate with another covariance. Nothing is refitted."""
        return Fit(self._estimate, covariance(self._estimate, cov, cluster))
