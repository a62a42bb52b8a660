"""What a fit has to say about groups whose intercepts it does not estimate."""

from abc import ABC, abstractmethod
from typing import Protocol

from steadfit import _core
from steadfit._base import Bools, Floats, Ints
from steadfit._data.blocks import Columns
from steadfit._data.rows import Rows

from .fitted import Fitted


class Groups(Protocol):
    def counts_text(self, crossed: str) -> str:
        """How many there are. `crossed` is what to call the groups of several factors."""

    @property
    def observations(self) -> int:
        """Those that would have a finite linear predictor if the intercepts were estimated."""

    @property
    def spent(self) -> int:
        """The observations that the intercepts use up, with those that carry no information."""

    @property
    def leaves_no_residuals(self) -> bool: ...
    @property
    def units(self) -> Ints | None:
        """Each row's independent unit, if that is not the row itself."""

    @property
    def joint(self) -> _core.Solution | None:
        """A fit with hidden effects before the coefficients, if profiles are to be found in it."""

    def cluster_count(self, codes: Ints) -> int:
        """How many of these clusters carry information. It refuses any that it cannot use."""

    def cr1_factor(self, clusters: tuple[Ints, ...]) -> float: ...

    def means(self) -> Floats:
        """The fitted mean of each row's observations, given its groups."""


class Within(ABC):
    """What a model with such groups says beside being a `Kind`."""

    @abstractmethod
    def groups(self, fit: Fitted) -> Groups: ...

    def check_fit(self, fit: Fitted) -> None:  # noqa: B027
        """Refuse an estimate that the groups would bias. Most models have none."""

    def sweep(self, X: Columns, rows: Rows, used: Bools) -> Columns:
        """The columns less what the factors explain in these rows, if shared constants cannot."""
        return X
