"""Data on which no candidate belongs in the model, for the collinearity test's size study.

Each design takes a random generator and returns a fit and its candidates.
"""

import numpy as np
from scipy.special import expit, ndtr

import steadfit as sf

INVERSE_LINKS = {"logit": expit, "probit": ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}
SLOPES = np.array([0.5, -0.5])


def normal(rng, n, k):
    return rng.standard_normal((n, k), np.float32)


def lognormal(rng, n, k):
    return np.exp(normal(rng, n, k))


def rare(rng, n, k):
    """Variants that 0.5% to 3% of the rows carry."""
    return (rng.random((n, k), np.float32) < rng.uniform(0.005, 0.03, k)).astype(np.int8)


def skewed(rng, size):
    return rng.exponential(size=size) - 1


def sampling_weights(rng, n):
    return rng.lognormal(0, 0.6, n)


def binary(n, k, columns, intercept, link="logit", *, weights=False, trials=False):
    def design(rng):
        X, offset = rng.normal(size=(n, 2)), rng.normal(0, 0.5, n) if trials else np.zeros(n)
        size = rng.integers(1, 20, n) if trials else np.ones(n, int)
        y = rng.binomial(size, INVERSE_LINKS[link](intercept + X @ SLOPES + offset))
        options = {"trials": size, "offset": offset} if trials else {}
        if weights:
            options["weights"] = sampling_weights(rng, n)
        return sf.arrays.glm(X, y, family="binomial", link=link, **options), columns(rng, n, k)

    return design


def separated(rng, n=150):
    """A group of 15 with no events."""
    X = np.column_stack([rng.normal(size=n), np.arange(n) < 15])
    y = (rng.random(n) < expit(-1.5 + 0.5 * X[:, 0])) & (X[:, 1] == 0)
    return sf.arrays.logistic(X, y), lognormal(rng, n, 300)


def sampled_by_outcome(intercept, chances, n=200):
    """Non-cases and cases are sampled with these chances, and weighted back."""

    def design(rng):
        X = rng.normal(size=(12 * n, 2))
        y = rng.random(len(X)) < expit(intercept + X @ SLOPES)
        chance = np.where(y, chances[1], chances[0])
        kept = np.flatnonzero(rng.random(len(X)) < chance)[:n]
        fit = sf.arrays.logistic(X[kept], y[kept], weights=1 / chance[kept])
        return fit, lognormal(rng, len(kept), 300)

    return design


def counts(dispersion, *, weights=False, n=150):
    def design(rng):
        X, offset = rng.normal(size=(n, 2)), rng.normal(0, 0.3, n)
        frailty = rng.gamma(1 / dispersion, dispersion, n) if dispersion else 1
        y = rng.poisson(frailty * np.exp(offset + X @ SLOPES))
        options = {"weights": sampling_weights(rng, n)} if weights else {}
        fit = sf.arrays.glm(X, y, family="poisson", offset=offset, **options)
        return fit, lognormal(rng, n, 300)

    return design


def linear(errors, n=150):
    def design(rng):
        X, V = rng.normal(size=(n, 2)), lognormal(rng, n, 300)
        noise, options = errors(rng, X, V)
        return sf.arrays.ols(X, X @ SLOPES + noise, **options), V

    return design


def skewed_errors(rng, X, V):
    return skewed(rng, len(X)), {}


def unequal_variance(rng, X, V):
    return rng.normal(size=len(X)) * np.exp(0.8 * X[:, 0]), {}


def variance_follows_a_candidate(rng, X, V):
    return rng.normal(size=len(X)) * np.sqrt(V[:, 0]), {}


def weighted_errors(rng, X, V):
    return skewed(rng, len(X)), {"weights": sampling_weights(rng, len(X))}


def precision_weights(rng, X, V):
    weights = sampling_weights(rng, len(X))
    return skewed(rng, len(X)) / np.sqrt(weights), {"weights": weights}


def counts_with_frequencies(rng, n=150):
    """Rows fall into few cells, which are then counted. Candidates belong to the cells."""
    cell = rng.integers(0, 40, n)
    X, V = rng.normal(size=(40, 2)), lognormal(rng, 40, 300)
    y = rng.poisson(np.exp(X[cell] @ SLOPES))
    (cell, y), repeats = np.unique([cell, y], axis=1, return_counts=True)
    return sf.arrays.glm(X[cell], y, family="poisson", frequencies=repeats), V[cell]


def clustered(groups, draw, columns, n=200):
    """Unequal clusters, which carry half the variance of the errors and of every column."""

    def design(rng):
        sizes = rng.multinomial(n - 2 * groups, rng.dirichlet(np.full(groups, 3))) + 2
        cluster = np.repeat(np.arange(groups), sizes)
        X = rng.normal(size=(n, 2)) + rng.normal(size=(groups, 2))[cluster]
        y = X @ SLOPES + draw(rng, n) + draw(rng, groups)[cluster]
        V = columns(rng, n, 200) + columns(rng, groups, 200)[cluster]
        return sf.arrays.ols(X, y, cluster=cluster), V

    return design


def survival(
    n, k, columns, censoring, *, size=2, strata=None, grid=None, weights=False, ties="efron"
):
    def design(rng):
        X, options = rng.normal(size=(n, size)), {"ties": ties}
        rate = np.exp(X[:, :2] @ SLOPES)
        if strata:
            options["strata"] = np.arange(n) % strata
            rate *= rng.lognormal(0, 0.7, strata)[options["strata"]]
        if weights:
            options["weights"] = sampling_weights(rng, n)
        failure, censored = rng.exponential(1 / rate), rng.exponential(1 / censoring, n)
        if grid:
            failure, censored = np.ceil(failure / grid), np.ceil(censored / grid)
        fit = sf.arrays.cox(X, np.minimum(failure, censored), failure <= censored, **options)
        return fit, columns(rng, n, k)

    return design


def gaussian(rng, size):
    return rng.normal(size=size)


DESIGNS = {
    "Balanced binary, normal": binary(100, 300, normal, 0),
    "9% binary, log-normal": binary(200, 500, lognormal, -2.5),
    "5% binary, rare variants": binary(500, 300, rare, -3.15),
    "Probit, log-normal": binary(100, 200, lognormal, -1, "probit"),
    "Cloglog with trials and an offset, log-normal": binary(
        60, 200, lognormal, -3, "cloglog", trials=True
    ),
    "Binary with weights, log-normal": binary(150, 200, lognormal, -1.5, weights=True),
    "Case-control weights, log-normal": sampled_by_outcome(-3, (0.1, 1)),
    "Cases undersampled and weighted, log-normal": sampled_by_outcome(0, (1, 0.2)),
    "Separated binary, log-normal": separated,
    "Poisson, log-normal": counts(0),
    "Overdispersed counts, log-normal": counts(0.5),
    "Counts with weights, log-normal": counts(0.5, weights=True),
    "Counts with frequencies, log-normal": counts_with_frequencies,
    "Linear, skewed errors, log-normal": linear(skewed_errors),
    "Linear, unequal variance, log-normal": linear(unequal_variance),
    "Linear, variance follows a candidate": linear(variance_follows_a_candidate),
    "Linear with sampling weights, log-normal": linear(weighted_errors),
    "Linear with precision weights, log-normal": linear(precision_weights),
    "Linear, 10 clusters, normal": clustered(10, gaussian, normal),
    "Linear, 10 clusters, skewed errors, log-normal": clustered(10, skewed, lognormal),
    "Linear, 40 clusters, skewed errors, log-normal": clustered(40, skewed, lognormal),
    "Cox, log-normal": survival(150, 300, lognormal, 0.5),
    "Cox with few events, rare variants": survival(300, 200, rare, 12),
    "Cox with strata and heavy ties, log-normal": survival(
        150, 200, lognormal, 0.5, strata=3, grid=0.5
    ),
    "Cox with Breslow ties, log-normal": survival(
        150, 200, lognormal, 0.5, grid=0.5, ties="breslow"
    ),
    "Cox with 50 strata of 3, log-normal": survival(150, 200, lognormal, 0.5, strata=50),
    "Cox with weights, log-normal": survival(150, 200, lognormal, 0.5, weights=True),
    "Cox, 10 coefficients in 80 rows, log-normal": survival(80, 100, lognormal, 0.5, size=10),
}
REFUSED = {"Case-control weights, log-normal", "Cases undersampled and weighted, log-normal"}
