"""The running sums of a Cox fit at its estimate. The core's risk_rows.hpp has their terms."""

from functools import cached_property

import numpy as np

from steadfit import _core
from steadfit._base import Floats, Ints
from steadfit._models.fitted import Fitted


class CoxSums:
    """Rows are in the user's order. Event times run by stratum, from the latest to the earliest."""

    def __init__(self, estimate: Fitted) -> None:
        model, rows = estimate.solution.model, estimate.rows
        assert isinstance(model, _core.Cox | _core.ChainModel)
        self.estimate, self.fixed_eta = estimate, estimate.eta
        self._sums = _core.RiskSums(model, self.fixed_eta, estimate.coef)
        self.centre: Floats = model.centre
        self.count: Floats = self._sums.count  # of each risk row
        self.log_total: Floats = self._sums.log_total
        self.time_of_risk_row = self._sums.time
        self.first_risk_row = np.flatnonzero(np.diff(self.time_of_risk_row, prepend=-1))
        self.events: Ints = np.flatnonzero(rows.y)  # the rows with an event
        self.time_of_event = self._sums.event_times()[self.events]
        self.weights = np.ones(len(rows)) if estimate.weights is None else estimate.weights
        # The columns that are u · f(t), which `fixed_eta` leaves out, with each row's u and each
        # risk row's f.
        self.varying: list[int] = []
        self.of_row: Floats = np.empty((len(rows), 0))
        self.of_time: Floats = np.empty((len(self.count), 0))

    def up(self, values: Floats) -> Floats:
        """Each row's share of the risk rows' values, for a vector or for each column."""
        return self._sums.up(values) if values.ndim == 2 else self.up(values[:, None])[:, 0]

    def at_events(self, values: Floats) -> Floats:
        """For each row with an event, the mean of the risk rows' values at its time."""
        first = self.first_risk_row
        if len(first) < len(values):
            values = np.add.reduceat(values, first) / np.diff(first, append=len(values))[:, None]
        return values.take(self.time_of_event, axis=0)

    def for_risk_rows(self, values: Floats | Ints) -> Floats:
        """For each risk row, the least of the values of the rows with an event at its time."""
        least = np.full(len(self.first_risk_row), np.inf)
        np.minimum.at(least, self.time_of_event, values[self.events])
        return least[self.time_of_risk_row]

    @cached_property
    def X(self) -> Floats:
        """The centred columns."""
        X = self.estimate.X
        X -= self.centre
        return X

    @cached_property
    def means(self) -> Floats:
        """Their risk-weighted means in each risk row."""
        return self._sums.down(self.X)

    @cached_property
    def schoenfeld(self) -> Floats:
        return self.X.take(self.events, axis=0) - self.at_events(self.means)

    def scaled_schoenfeld(self) -> Floats:
        """Each estimates the coefficients at its event's time (Grambsch and Therneau 1994)."""
        root = self.estimate.root
        departures: Floats = self.schoenfeld @ (self.count.sum() * root @ root.T)
        return self.estimate.coef + departures

    def expected_events(self) -> Floats:
        """For one observation of each row."""
        return self.up(self.count) / self.weights
