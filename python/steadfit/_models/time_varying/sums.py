"""The sums over risk sets, where the columns have their values at each event's time."""

from functools import cached_property

import numpy as np

from steadfit._base import Floats
from steadfit._data.varying import Varying
from steadfit._models.cox.sums import CoxSums
from steadfit._models.fitted import Fitted

from .groups import groups_of


class VaryingSums(CoxSums):
    def __init__(
        self, estimate: Fitted, columns: list[int], varying: Varying, held: Floats
    ) -> None:
        """`held` is the value of f in the core's design."""
        super().__init__(estimate)
        event = self.for_risk_rows(np.arange(len(estimate.rows))).astype(np.int64)
        self.varying, self.of_row, self.of_time = columns, varying.of_row, varying.of_time[event]
        slopes, (group, of_group) = estimate.coef[columns], groups_of(self.of_row, estimate.rows)
        # The core's shifts leave out a part that all the rows of a risk set share.
        shared = (self.of_row[event] - of_group[group[event]]) * (self.of_time - held)
        self.log_total = self.log_total + shared @ slopes
        self.fixed_eta = self.fixed_eta - self.of_row @ (held * slopes)
        self.centre = self.centre.copy()
        self.centre[columns] = 0

    @cached_property
    def means(self) -> Floats:
        X = self.X.copy()
        X[:, self.varying] = self.of_row
        means = self._sums.down(X)
        means[:, self.varying] *= self.of_time
        return means
