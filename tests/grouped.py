"""Data in groups, and the likelihoods of such data by enumeration. For small data."""

from itertools import combinations

import numpy as np
import pandas as pd

from brute_force import Likelihood


def simulate_panel(n=240, seed=5):
    """Unbalanced, with people who have one row or no events. People lie within states."""
    rng = np.random.RandomState(seed)
    person = rng.randint(0, n // 4, n)
    data = pd.DataFrame(
        {
            "person": person,
            "state": person % 11,
            "region": person % 11 % 3,
            "year": rng.randint(0, 6, n),
            "firm": rng.randint(0, 17, n),
            "x": rng.normal(size=n) + person % 3,
            "treated": (rng.uniform(size=n) < 0.4).astype(float),
            "shift": rng.normal(0, 0.3, n),
            "weight": rng.uniform(0.5, 4, n),
            "copies": rng.randint(1, 4, n),
            "trials": rng.randint(1, 3, n),
        }
    )
    eta = 0.4 * data.x - 0.5 * data.treated + np.sin(person) + 0.1 * data.year - 0.7
    risk = 1 / (1 + np.exp(-eta))
    return data.assign(
        wage=eta + rng.normal(size=n) * (1 + data.treated),
        visits=rng.poisson(np.exp(eta)),
        case=rng.binomial(1, risk),
        successes=rng.binomial(data.trials, risk),
        cost=rng.gamma(1.5, np.exp(eta)),
        falls=rng.poisson(rng.gamma(2, np.exp(eta))),
    )


class Choices(Likelihood):
    """A product of softmaxes. Each set lists its alternatives' rows, the observed one first."""

    def __init__(self, X, sets, offset=None, firth=True):
        self.X, self.firth = np.asarray(X, dtype=float), firth
        offset = np.zeros(len(X)) if offset is None else np.asarray(offset)
        self.sets = [(self.X[ways].sum(1), offset[ways].sum(1), times) for ways, times in sets]

    def _chances(self, beta):
        for sums, offset, times in self.sets:
            odds = np.exp(sums @ beta + offset)
            yield sums, odds / odds.sum(), times

    def loglik(self, beta):
        return sum(times * np.log(chances[0]) for _, chances, times in self._chances(beta))

    def information(self, beta):
        total = 0
        for sums, chances, times in self._chances(beta):
            centred = sums - chances @ sums
            total = total + times * (centred.T * chances) @ centred
        return total


def arrangements(rows, is_case):
    """Every way to place the cases among these rows."""
    return np.array(list(combinations([*rows[is_case], *rows[~is_case]], is_case.sum())), int)


def conditional_logistic(X, y, groups, weights=None, **options):
    y, groups = np.asarray(y, bool), np.asarray(groups)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    sets = [(arrangements(rows, y[rows]), weights[rows[0]]) for rows in members]
    return Choices(X, sets, **options)


def multinomial_poisson(X, y, groups, **options):
    y, groups = np.asarray(y), np.asarray(groups)
    members = [(row, np.flatnonzero(groups == groups[row])) for row in np.flatnonzero(y)]
    return Choices(
        X, [(arrangements(rows, rows == row), y[row]) for row, rows in members], **options
    )


def discrete_cox(X, start, stop, event, strata, **options):
    start, stop, event, strata = map(np.asarray, (start, stop, event, strata))
    sets = []
    for stratum, time in set(zip(strata[event], stop[event], strict=True)):
        rows = np.flatnonzero((strata == stratum) & (start < time) & (time <= stop))
        sets.append((arrangements(rows, event[rows] & (stop[rows] == time)), 1))
    return Choices(X, sets, **options)


def simulate_sparse_crossing(levels, seed):
    """Two crossed factors, of which the smaller has about five rows a level."""
    rng, rows = np.random.default_rng(seed), 5 * levels
    a, b = rng.integers(rows // 4, size=rows), rng.integers(levels, size=rows)
    x, effects = rng.normal(size=rows), rng.normal(0, 0.6, (2, rows))
    y = rng.logistic(size=rows) < x + effects[0, a] + effects[1, b] - 1
    return pd.DataFrame({"y": y, "x": x, "a": a, "b": b})
