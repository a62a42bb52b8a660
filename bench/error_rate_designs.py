"""Designs with a known truth, and the rate that the defaults must keep on each.

A design draws one data set and returns a verdict: a function that says what happened under the
defaults, given None, or under the textbook method, given that method's name.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

import steadfit as sf

DESIGNS = {}


class Design(NamedTuple):
    draw: Callable
    runs: int
    textbook: str
    arguments: tuple[dict, ...]  # its own, and two other sets
    least: float
    most: float


def design(runs, textbook, *others, least=0.0, most=None):
    """A design with a lower bound measures power. The usual upper bound is 8%, at a nominal 5%."""

    def register(draw):
        bound = most or (1.0 if least else 0.08)
        DESIGNS[draw.__name__] = Design(draw, runs, textbook, ({}, *others), least, bound)
        return draw

    return register


def ar(rng, n, rho, *series):
    x = rng.normal(size=(n, *series))
    for t in range(1, n):
        x[t] = rho * x[t - 1] + np.sqrt(1 - rho**2) * x[t]
    return x


def survival(rng, eta, follow_up):
    failure = rng.exponential(size=len(eta)) / np.exp(eta)
    censoring = rng.uniform(0, 2 * follow_up, len(eta))
    return np.minimum(failure, censoring), failure <= censoring


def dummies(group):
    return np.eye(group.max() + 1)[group][:, 1:]


def misses(table, truth):
    return table.lower.iloc[0] > truth or table.upper.iloc[0] < truth


def rejects(fit):
    """The test of the first column."""
    return lambda method: fit.pvalues(method, terms="x0")[0] < 0.05


def rejects_in_series(X, y, time=None):
    """The textbook method is Newey and West's, with their rule of thumb for the lags."""
    periods = len(y) if time is None else len(np.unique(time))
    fit, lags = sf.arrays.ols(X, y, cov=sf.HAC(time=time)), int(4 * (periods / 100) ** (2 / 9))
    return lambda method: rejects(fit.with_cov(sf.HAC(lags, time=time)) if method else fit)(method)


def finds_interaction(model, treated, z, group, *outcome):
    """The textbook test adds only the subgroup and its product with the treatment."""

    def verdict(method):
        if method:
            fit = model(np.c_[treated * group, treated, z, group], *outcome)
            return rejects(fit)(method)
        found = sf.subgroups(model(np.c_[treated, z], *outcome), "x0", group)
        return found.interaction_pvalue.iloc[0] < 0.05

    return verdict


def misses_difference(fit, truth):
    def verdict(method):
        result = sf.standardize(fit, "x0", kind=method and "flic", method=method)
        return misses(result.difference, truth)

    return verdict


def finds_any(rng, fit, candidates):
    seed = int(rng.integers(2**31))

    def verdict(method):
        if method:  # it knows no clusters
            test = sf.collinearity_test(fit.with_cov("model"), candidates, method=method)
        else:
            test = sf.collinearity_test(fit, candidates, draws=199, seed=seed)
        return test.pvalue <= 0.05

    return verdict


def scans(rng, fit, count):
    """Whether each of 400 candidates with `count` carriers has a p-value below 0.001."""
    candidates = np.zeros((fit.n, 400), np.int8)
    for column in candidates.T:
        column[rng.choice(fit.n, count, replace=False)] = 1
    found = sf.scan(fit, candidates)
    wald = 2 * ndtr(-np.abs(found.estimate / found.se))
    return lambda method: (wald if method else found.pvalue) < 0.001


# The penalty as the only evidence: the exposed almost never have an event, and have no extra risk.


@design(500, "lr", {"exposed": 30}, {"exposed": 5, "risk": 1e-3})
def no_events_logistic(rng, exposed=10, risk=3e-4):
    n = np.array([20_000, exposed])
    fit = sf.arrays.glm([0.0, 1.0], rng.binomial(n, risk), trials=n, family="binomial")
    return lambda m: rejects(fit)(m) or fit.conf_int(method=m and "profile")[1, 0] > 0


@design(400, "wald", {"events": 5}, {"events": 20, "share": 0.005})
def no_events_poisson(rng, events=10, share=0.02):
    exposed = np.arange(200) < 20
    years = np.where(exposed, share, 1.0)
    y = rng.poisson(events * years / years.sum())
    return rejects(sf.arrays.glm(exposed, y, family="poisson", offset=np.log(years)))


@design(150, "lr", {"n": 2000, "exposed": 3}, {"n": 3000, "exposed": 1})
def no_events_cox(rng, n=4000, exposed=2):
    return rejects(sf.arrays.cox(np.arange(n) < exposed, *survival(rng, np.zeros(n), 4 / n)))


@design(300, "lr", {"small": 6}, {"small": 2, "risk": 0.01})
def no_events_joint(rng, small=3, risk=0.005):
    n = np.array([2000] * 5 + [small] * 20)
    fit = sf.arrays.glm(dummies(np.arange(25)), rng.binomial(n, risk), trials=n, family="binomial")
    return lambda method: fit.test(method=method).pvalue < 0.05


# Counts and grouped trials.


@design(2000, "lr", {"rows": 16, "trials": 30}, {"rows": 60, "correlation": 0.2})
def counts_overdispersed_trials(rng, rows=30, trials=12, correlation=0.1):
    size = 1 / correlation - 1
    y = rng.binomial(trials, rng.beta(0.3 * size, 0.7 * size, rows))
    fit = sf.arrays.glm(np.arange(rows) % 2, y, family="binomial", trials=np.full(rows, trials))
    return lambda method: rejects(fit.with_cov("model") if method else fit)(method)


@design(2000, "lr", {"sets": 2, "idle": 58}, {"sets": 40, "rows": 2})
def counts_overdispersed_trials_in_strata(rng, sets=20, rows=6, idle=0):
    """The idle sets have small rows, and say nothing about x."""
    strata = np.repeat(np.arange(sets + idle), rows)
    x, trials = rng.normal(size=len(strata)) * (strata < sets), np.where(strata < sets, 50, 3)
    noise = rng.normal(size=sets + idle)[strata] + rng.normal(size=len(x))
    y = rng.binomial(trials, expit(0.7 * noise))
    fit = sf.arrays.glm(x, y, family="binomial", trials=trials, strata=strata)
    return lambda method: rejects(fit.with_cov("model") if method else fit)(method)


@design(600, "wald", {"groups": 30, "mean": 0.05}, {"groups": 30, "clustered": True})
def counts_sparse_groups(rng, groups=50, mean=0.03, clustered=False):
    group = np.repeat(np.arange(groups), 10)
    X = np.c_[rng.normal(size=len(group)), dummies(group)]
    y = rng.poisson(mean, len(group))
    return rejects(sf.arrays.glm(X, y, family="poisson", cluster=group if clustered else None))


@design(1500, "wald", {"ages": 4}, {"ages": 2, "ratio": 2.6}, least=0.6)
def counts_person_years_power(rng, ages=3, ratio=2.0):
    exposed, age = np.arange(2 * ages) % 2, np.arange(2 * ages) // 2
    years = 1000 * 0.6**age
    y = rng.poisson(years * 0.01 * 2.0**age * ratio**exposed)
    X = np.c_[exposed, dummies(age)]
    return rejects(sf.arrays.glm(X, y, family="poisson", offset=np.log(years)))


@design(1500, "wald", {"n": 200}, {"n": 60, "events": 10}, least=0.45)
def counts_few_events_power(rng, n=100, events=8):
    exposed, years = np.arange(n) < n / 2, np.exp(rng.normal(size=n))
    mean = years * 8.0**exposed
    y = rng.poisson(events * mean / mean.sum())
    return rejects(sf.arrays.glm(exposed, y, family="poisson", offset=np.log(years)))


@design(1000, "wald", {"clusters": 10, "size": 40}, {"size": 70}, least=0.55)
def counts_few_clusters_power(rng, clusters=8, size=50):
    group = np.arange(clusters * size) % clusters
    eta = -3.9 + 1.6 * (group % 2) + 0.5 * rng.normal(size=clusters)[group]
    y = rng.random(len(group)) < expit(eta)
    return rejects(sf.arrays.logistic(group % 2, y, cluster=group))


# Errors that rest on few rows.


@design(4000, "wald", {"n": 100, "exposed": 6}, {"n": 20, "exposed": 3})
def few_rows_unequal_spread(rng, n=40, exposed=4):
    x = np.arange(n) < exposed
    return rejects(sf.arrays.ols(x, rng.normal(size=n) * 3.0**x))


@design(3000, "wald", {"n": 300, "exposed": 15}, {"n": 50, "exposed": 4})
def few_rows_skewed(rng, n=100, exposed=7):
    return rejects(sf.arrays.ols(np.arange(n) < exposed, np.exp(rng.normal(size=n))))


@design(2000, "wald", {"levels": 15, "size": 4}, {"levels": 6, "size": 12})
def few_rows_joint_test(rng, levels=10, size=6):
    n = levels * size
    fit = sf.arrays.ols(dummies(np.arange(n) % levels), rng.normal(size=n))
    return lambda method: fit.test(method=method).pvalue < 0.05


@design(2500, "wald", {"n": 250, "risk": 0.08}, {"n": 1000, "risk": 0.02})
def few_rows_heavy_weights(rng, n=500, risk=0.04):
    weights = np.exp(1.5 * rng.normal(size=n))
    return rejects(sf.arrays.logistic(rng.random(n) < 0.5, rng.random(n) < risk, weights=weights))


@design(2500, "wald", {"n": 150}, {"n": 600})
def few_rows_poor_overlap(rng, n=300):
    z = rng.normal(size=n)
    propensity = expit(-0.5 + 2 * z)
    treated = rng.random(n) < propensity
    weights = np.where(treated, 1 / propensity, 1 / (1 - propensity))
    return rejects(sf.arrays.ols(treated, 0.7 * z + rng.normal(size=n), weights=weights))


# Serial dependence.


@design(2000, "wald", {"n": 50, "rho": 0.5}, {"n": 250, "rho": 0.8})
def hac_slope(rng, n=100, rho=0.7):
    return rejects_in_series(ar(rng, n, rho), ar(rng, n, rho))


@design(2000, "wald", {"n": 100, "rho": 0.9}, {"n": 1000, "rho": 0.98})
def hac_long_memory(rng, n=200, rho=0.97):
    return hac_slope(rng, n, rho)


@design(2000, "wald", {"n": 100, "rho": 0.7}, {"n": 36, "rho": 0.3})
def hac_interrupted_series(rng, n=50, rho=0.5):
    t = np.arange(n) / n
    return rejects_in_series(np.c_[t >= 0.5, t, np.maximum(t - 0.5, 0)], ar(rng, n, rho))


@design(1500, "wald", {"periods": 12, "rho": 0.3}, {"periods": 40, "rho": 0.7})
def hac_panel(rng, periods=20, rho=0.5):
    t = np.tile(np.arange(periods), 10)
    x, y = (ar(rng, periods, rho)[t] + rng.normal(size=len(t)) for _ in range(2))
    return rejects_in_series(x, y, t)


def rejects_within_units(rng, model, outcome, units, periods, rho, absorbed, effect=0.0):
    """Independent series. The textbook method is Newey and West's, with their choice of lags."""
    x, noise = (ar(rng, periods, rho, units).ravel() for _ in range(2))
    unit = np.tile(np.arange(units), periods)
    groups = {"strata": unit} if absorbed else {}
    fit = model(x, outcome(effect * x + noise), cov=sf.HAC(), cluster=unit, **groups)
    textbook = sf.HAC(kernel="bartlett")
    return lambda method: rejects(fit.with_cov(textbook, unit) if method else fit)(method)


@design(2000, "wald", {"absorbed": False}, {"units": 20, "periods": 20, "rho": 0.8})
def hac_short_units(rng, units=100, periods=5, rho=0.6, absorbed=True, effect=0.0):
    return rejects_within_units(
        rng, sf.arrays.ols, np.asarray, units, periods, rho, absorbed, effect
    )


@design(2000, "wald", {"units": 5, "rho": 0.7}, {"units": 10, "rho": 0.9, "absorbed": False})
def hac_long_units(rng, units=3, rho=0.95, absorbed=True):
    return hac_short_units(rng, units, 150, rho, absorbed)


@design(1500, "wald", {"units": 5, "periods": 100}, {"units": 100, "periods": 4})
def hac_logistic_units(rng, units=30, periods=10):
    model = sf.arrays.logistic
    return rejects_within_units(rng, model, lambda z: z > 0.5, units, periods, 0.8, False)


@design(1500, "wald", {"units": 5, "periods": 100}, {"units": 12, "absorbed": False})
def hac_poisson_units(rng, units=30, periods=10, absorbed=True):
    model, counts = partial(sf.arrays.glm, family="poisson"), lambda z: rng.poisson(2 ** (1 + z))
    return rejects_within_units(rng, model, counts, units, periods, 0.8, absorbed)


# Two ways of clustering.


def fit_two_ways(rng, first, second, spread, levels=1, n=600):
    ways = [rng.integers(count, size=n) for count in (first, second)]
    shared = sum(rng.normal(size=(way.max() + 1, 4))[way] for way in ways)
    values = spread * shared + rng.normal(size=(n, 4))
    X = np.c_[values[:, 1:], dummies(np.arange(n) % levels)]
    return sf.arrays.ols(X, values[:, 0], cluster=ways)


@design(1500, "wald", {"spread": 0}, {"spread": 1})
def two_way_beside_dummies(rng, spread=0.3):
    return rejects(fit_two_ways(rng, 10, 8, spread, levels=15, n=300))


@design(1500, "wald", {"spread": 0}, {"spread": 1})
def two_way_joint_test(rng, spread=0.2):
    fit = fit_two_ways(rng, 30, 20, spread)
    return lambda method: fit.test("x0", "x1", "x2", method=method).pvalue < 0.05


# Many columns for the rows.


@design(1000, "lr", {"n": 80, "p": 16}, {"n": 150, "p": 25})
def many_columns_cox(rng, n=100, p=20):
    X = rng.normal(size=(n, p))
    fit = sf.arrays.cox(X, *survival(rng, 0.5 * X[:, 1] + X[:, 2:12].sum(1) / np.sqrt(10), 2))
    return lambda method: fit.test(*fit.names[12:], method=method).pvalue < 0.05


@design(600, "score", {"n": 60, "p": 10}, {"n": 150, "p": 20})
def many_columns_check_ph(rng, n=100, p=15):
    X = rng.normal(size=(n, p))
    fit = sf.arrays.cox(X, *survival(rng, 0.5 * X[:, 0], 1))
    return lambda method: fit.check_ph(method=method).pvalue < 0.05


# Subgroups: the treatment's effect is the same in both.


@design(400, "lr", {"n": 200}, {"n": 1500})
def subgroups_confounder(rng, n=600):
    group, z = np.arange(n) % 2, rng.normal(size=n)
    treated = rng.random(n) < expit(z)
    y = rng.random(n) < expit(-0.85 + 0.5 * treated + z * np.where(group == 0, 1.0, 0.2))
    return finds_interaction(sf.arrays.logistic, treated, z, group, y)


@design(400, "lr", {"n": 200}, {"n": 1500})
def subgroups_baseline(rng, n=600):
    group, z, treated = np.arange(n) % 2, rng.normal(size=n), rng.random(n) < 0.5
    power = np.where(group == 0, 1.6, 0.6)
    t = (rng.exponential(size=n) / np.exp(0.8 * treated + 0.5 * z)) ** power
    censoring = rng.uniform(0, 3, n)
    outcome = np.minimum(t, censoring), t < censoring
    return finds_interaction(sf.arrays.cox, treated, z, group, *outcome)


# Risks and curves: how often a 95% interval misses.


@design(500, "wald", {"n": 600, "exposed": 15}, {"n": 200, "exposed": 60})
def risk_difference(rng, n=300, exposed=30):
    x, z = np.arange(n) < exposed, rng.normal(size=n)
    fit = sf.arrays.logistic(np.c_[x, z], rng.random(n) < expit(-4.6 + 1.5 * x + 0.7 * z))
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    truth = np.average(expit(-3.1 + 0.7 * nodes) - expit(-4.6 + 0.7 * nodes), weights=weights)
    return misses_difference(fit, truth)


@design(1500, "wald", {"n": 1500, "exposed": 5}, {"n": 250, "exposed": 25})
def risk_of_a_small_group(rng, n=500, exposed=10):
    x, z = np.arange(n) < exposed, rng.normal(size=n)
    fit = sf.arrays.logistic(np.c_[x, z], rng.random(n) < expit(-3.9 + 0.7 * z))
    return lambda m: misses(fit.predict_interval([1, 0], m and "flic", method=m), expit(-3.9))


@design(100, "flic", {"small": 1}, {"small": 8}, most=0.04)
def risk_predicted_in_small_sites(rng, small=3):
    """Not a rate of error: the mean predicted risk in the small sites. The truth is 2%."""
    site = np.repeat(np.arange(25), [200] * 5 + [small] * 20)
    fit = sf.arrays.logistic(dummies(site), rng.random(len(site)) < 0.02)
    return lambda kind: fit.predict(kind=kind)[site >= 5]


@design(800, "wald", {"n": 60, "time": 0.02}, {"n": 200, "time": 0.004})
def risk_before_the_first_event(rng, n=100, time=0.01):
    z = rng.normal(size=n)
    fit = sf.arrays.cox(np.c_[np.arange(n) % 2, z], *survival(rng, 0.5 * z, 0.05))
    return lambda method: misses(fit.survival([1, 0], time, method=method), np.exp(-time))


@design(600, "wald", {"n": 60, "time": 0.48}, {"n": 500, "time": 1.5})
def risk_past_follow_up(rng, n=200, time=0.75):
    fit = sf.arrays.cox(np.arange(n) % 2, *survival(rng, np.zeros(n), 0.25))
    return lambda method: misses(fit.survival([0], time, method=method), np.exp(-time))


# The collinearity test.


@design(300, "bonferroni", {"n": 60, "trials": 50}, {"n": 400, "trials": 5})
def collinearity_overdispersed_trials(rng, n=200, trials=20):
    y = rng.binomial(trials, rng.beta(3, 7, n))
    fit = sf.arrays.glm(rng.normal(size=n), y, family="binomial", trials=np.full(n, trials))
    return finds_any(rng, fit, rng.normal(size=(n, 100)))


@design(400, "bonferroni", {"n": 80, "k": 200}, {"n": 500, "k": 40})
def collinearity_uneven_dispersion(rng, n=200, k=100):
    group = rng.normal(size=n) > 0.5
    y = rng.poisson(5 * np.where(group, rng.gamma(1, 1, n), 1))
    fit = sf.arrays.glm(group, y, family="poisson")
    return finds_any(rng, fit, rng.normal(size=(n, k)) * (1 + group)[:, None])


@design(500, "bonferroni", {"n": 100, "k": 200}, {"n": 500, "k": 40})
def collinearity_wrong_shape(rng, n=200, k=100):
    z = rng.normal(size=n)
    fit = sf.arrays.logistic(z, rng.random(n) < expit(-3 + z**2))
    return finds_any(rng, fit, rng.normal(size=(n, k)) * np.exp(0.5 * z)[:, None])


@design(1500, "bonferroni", {"clusters": 10}, {"clusters": 40})
def collinearity_skewed_clusters(rng, clusters=20):
    group = np.arange(10 * clusters) % clusters
    y = np.exp(rng.normal(size=clusters))[group] + rng.normal(size=len(group))
    fit = sf.arrays.ols(rng.normal(size=len(group)), y, cluster=group)
    return finds_any(rng, fit, np.exp(rng.normal(size=(clusters, 100)))[group])


@design(400, "bonferroni", {"n": 400, "effect": 0.18}, {"n": 100, "effect": 0.4}, least=0.3)
def collinearity_counts_power(rng, n=200, effect=0.25):
    z, V = rng.normal(size=n), rng.normal(size=(n, 100))
    y = rng.poisson(rng.gamma(0.75 * np.exp(z + effect * V[:, 0]), 4))
    return finds_any(rng, sf.arrays.glm(z, y, family="poisson"), V)


# Scans of rare candidates: how often p is below 0.001 under the null.


@design(40, "wald", {"n": 300, "count": 5}, {"n": 1500, "count": 150}, most=0.002)
def scan_skewed(rng, n=500, count=20):
    z = rng.normal(size=n)
    return scans(rng, sf.arrays.ols(z, 0.3 * z + np.exp(rng.normal(size=n))), count)


@design(40, "wald", {"count": 50}, {"n": 1500, "count": 8}, most=0.002)
def scan_binary_by_least_squares(rng, n=500, count=20):
    return scans(rng, sf.arrays.ols(rng.normal(size=n), rng.random(n) < 0.1), count)


@design(70, "wald", {"n": 250, "count": 2}, {"count": 10}, most=0.002)
def scan_cox(rng, n=500, count=3):
    z = rng.normal(size=n)
    return scans(rng, sf.arrays.cox(z, *survival(rng, 0.5 * z, 0.7)), count)


@design(20, "wald", {"n": 250, "count": 6}, {"count": 40}, most=0.002)
def scan_weighted_cox(rng, n=500, count=3):
    z, weights = rng.normal(size=n), np.exp(0.5 * rng.normal(size=n))
    return scans(rng, sf.arrays.cox(z, *survival(rng, 0.5 * z, 0.3), weights=weights), count)


# These stop a remedy from buying its size with power, or the reverse.


@design(1500, "wald", {"n": 40}, {"n": 300})
def keep_overdispersed_counts(rng, n=100):
    y = rng.poisson(3 * rng.gamma(1, 1, n))
    return rejects(sf.arrays.glm(rng.normal(size=n), y, family="poisson"))


@design(1500, "wald", {"n": 180}, {"n": 300}, least=0.7)
def keep_risk_ratio_power(rng, n=200):
    x = np.arange(n) % 2
    return rejects(sf.arrays.glm(x, rng.random(n) < 0.5 + 0.2 * x, family="poisson"))


@design(1500, "wald", {"n": 600, "exposed": 30}, {"n": 400, "exposed": 80}, least=0.75)
def keep_power_in_a_quiet_group(rng, n=400, exposed=40):
    x = np.arange(n) < exposed
    return rejects(sf.arrays.ols(x, 0.2 * x + rng.normal(size=n) * np.where(x, 0.25, 1)))


@design(1500, "wald", {"n": 360}, {"n": 600}, least=0.6)
def keep_hac_power(rng, n=400):
    x = ar(rng, n, 0.3)
    return rejects_in_series(x, 0.15 * x + ar(rng, n, 0.3))


@design(1000, "wald", {"units": 2, "periods": 300}, {"units": 60, "periods": 10}, least=0.6)
def keep_hac_power_in_units(rng, units=4, periods=150):
    return hac_short_units(rng, units, periods, 0.3, effect=0.13)


@design(500, "wald", {"n": 2000, "exposed": 6}, {"n": 150, "exposed": 20})
def keep_low_risk_group(rng, n=300, exposed=10):
    x = np.arange(n) < exposed
    return misses_difference(sf.arrays.logistic(x, rng.random(n) < np.where(x, 0.02, 0.29)), -0.27)


@design(400, "bonferroni", {"n": 180}, {"n": 300}, least=0.55)
def keep_collinearity_power(rng, n=200):
    z, V = rng.normal(size=n), rng.normal(size=(n, 100))
    y = rng.random(n) < expit(-0.5 + z + 0.7 * V[:, 0])
    return finds_any(rng, sf.arrays.logistic(z, y), V)
