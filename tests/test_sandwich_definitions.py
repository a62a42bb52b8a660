"""Every sandwich against its brute-force definition, and the invariances that follow from it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import brute_force
import steadfit as sf
from brute_force_sandwich import Shares
from checks import assert_close
from datasets import repeat_rows, simulate_outcomes, simulate_survival
from steadfit._inference.covariance import dfbeta, leverage, score_residuals

COLUMNS = ["x", "z", "treated", "spared"]
HC = ["HC0", "HC1", "HC2", "HC3", "HC4", "HC4m", "HC5"]
POWERS = {"CR0": 0, "CR2": 0.5, "CR3": 1}
GLMS = ["logit", "probit", "cloglog", "log"]
COX = ["efron", "breslow", "efron start", "breslow start"]
# The solver's last information is at linear predictors within 1e-8 of those of the estimate.
PRECISION = 1e-7


def simulate(model, n=80):
    data = simulate_survival(n) if model in COX else simulate_outcomes(n)
    rng = np.random.RandomState(3)
    # Some clusters have fewer rows than columns and some more, as the core treats them apart.
    data["group"] = (14 * rng.uniform(size=n) ** 2).astype(int)
    data["other"] = rng.randint(0, 9, n)
    return data


def fit_of(model, data, columns=COLUMNS, **options):
    X, options = data[columns], {"offset": data["shift"], **options}
    if model in COX:
        start = data.start if "start" in model else None
        options |= {"start": start, "strata": data.site, "ties": model.split()[0]}
        return sf.arrays.cox(X, data.stop, data.event, **options)
    if model == "ols":
        return sf.arrays.ols(X, data.level, **options)
    if model == "log":
        return sf.arrays.glm(X, data.visits, family="poisson", **options)
    y = data.successes if "trials" in options else data.case
    return sf.arrays.glm(X, y, family="binomial", link=model, **options)


def shares_of(model, data, fit):
    options = {"offset": data["shift"], "weights": data.weight}
    if model in COX:
        start = data.start.to_numpy() if "start" in model else None
        options |= {"start": start, "strata": data.site, "ties": model.split()[0]}
        textbook = brute_force.Cox(data[COLUMNS], data.stop, data.event, **options)
        return Shares(textbook, fit.coef, data.site)
    X, y = brute_force.with_intercept(data[COLUMNS]), data.visits if model == "log" else data.case
    return Shares(brute_force.GLM(X, y, link=model, **options), fit.coef)


def assert_same_covariance(fit, vcov):
    scale = np.sqrt(np.outer(np.diag(vcov), np.diag(vcov)))
    assert_close(fit.vcov / scale, vcov / scale, PRECISION)


def covariances(model, data):
    """The options for every sandwich that the model has."""
    options = [{"cov": kind, "cluster": data.group} for kind in ("CR0", "CR1", "CR2", "CR3")]
    options.append({"cluster": [data.group, data.other]})
    if "start" not in model:
        options += [{"cov": kind} for kind in (["HC0", "HC1", "HC3"] if model in COX else HC)]
    if model not in COX:
        options += [{"cov": sf.HAC(lags, "bartlett", data.group)} for lags in (2, None)]
    return options


def assert_same_sandwiches(model, fit, data, other_fit, other_data):
    for mine, theirs in zip(covariances(model, data), covariances(model, other_data), strict=True):
        first, second = fit.with_cov(**mine), other_fit.with_cov(**theirs)
        assert_same_covariance(first, second.vcov)
        assert_allclose(first.df, second.df, rtol=PRECISION)


@pytest.mark.parametrize("model", GLMS + COX)
def test_penalized_weighted_fits_match_the_definitions(model):
    data = simulate(model)
    fit = fit_of(model, data, weights=data.weight, cluster=data.group)
    shares, size = shares_of(model, data, fit), len(fit.coef)
    assert_close(leverage(fit._estimate), shares.leverage, PRECISION)
    assert_close(score_residuals(fit._estimate), shares.scores, PRECISION)
    assert_close(dfbeta(fit._estimate), shares.scores @ shares.bread, PRECISION)

    for kind, power in POWERS.items():
        robust = fit.with_cov(kind, data.group)
        assert_same_covariance(robust, shares.sandwich(shares.cluster_meat(data.group, power)))
        if power:
            df = [shares.cluster_df(data.group, power, row) for row in np.eye(size)]
            assert_allclose(robust.df, df, rtol=PRECISION)
            weights = np.arange(size) - 1.5
            df = shares.cluster_df(data.group, power, weights)
            assert_allclose(robust.contrast(weights).df, df, rtol=PRECISION)
            df = shares.cluster_df(data.group, power, np.eye(size)[-4:-2]) - 1
            assert_allclose(robust.test("x", "z").df_denominator, df, rtol=PRECISION)
    if model in GLMS:
        for kind in HC:
            assert_same_covariance(fit.with_cov(kind), shares.hc(kind))
        times = np.where(data.group > 6, data.group + 2, data.group)
        assert_same_covariance(fit.with_cov(sf.HAC(3, time=times)), shares.bartlett(times, 3))
    elif "start" not in model:
        for kind in ("HC0", "HC1", "HC3"):
            assert_same_covariance(fit.with_cov(kind), shares.hc(kind, largest_leverage=0.9))


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
@pytest.mark.parametrize("model", ["logit", "log", "efron", "breslow start"])
def test_many_contrasts_at_once_have_their_own_degrees_of_freedom(model, kind):
    data = simulate(model, 300)
    data["group"] = np.maximum(np.arange(300) // 3, 20) - 20  # one large cluster, and 79 small
    fit = fit_of(model, data, weights=data.weight, cluster=data.group, cov=kind)
    contrasts = np.random.RandomState(0).normal(size=(1500, len(fit.coef)))
    shares, some = shares_of(model, data, fit), [0, 700, 1499]
    df = [shares.cluster_df(data.group, POWERS[kind], contrasts[k]) for k in some]
    assert_allclose(fit._inference.covariance.textbook_df(contrasts)[some], df, rtol=PRECISION)


@pytest.mark.parametrize("elsewhere", [0, 1e-3, 1])
def test_a_cluster_that_dominates_a_column_spoils_no_other_contrast(elsewhere):
    rng = np.random.RandomState(0)
    X, group = rng.normal(size=(300, 3)), np.arange(300) // 10
    X[group > 0, 0] *= elsewhere
    fit = sf.arrays.ols(X, rng.normal(size=300), cluster=group, cov="CR3")
    df_of = fit._inference.covariance.textbook_df
    whitened = rng.normal(size=(300, 4))
    dominated = fit._estimate.factor[:, 1] / np.linalg.norm(fit._estimate.factor[:, 1])
    contrasts = (whitened - np.outer(whitened @ dominated, dominated)) @ fit._estimate.factor
    singly = [df_of(row[None]).item() for row in contrasts[:5]]
    assert_allclose(df_of(contrasts)[:5], singly, rtol=1e-6)


def test_two_way_clusters_add_the_ways_and_remove_their_overlap():
    data = simulate("log", 300).assign(group=np.arange(300) % 41, other=np.arange(300) // 9)
    fit = fit_of("log", data, weights=data.weight, cluster=[data.group, data.other])
    shares = shares_of("log", data, fit)
    ways = data.group, data.other, data.group * 100 + data.other
    first, second, both = (shares.cluster_meat(way, 0.5) for way in ways)
    assert_same_covariance(fit, shares.sandwich(first + second - both))
    assert_allclose(fit.df, np.minimum(*(fit.with_cov(cluster=way).df for way in ways[:2])))


def test_late_entrants_of_enormous_risk_keep_their_digits():
    data = simulate("efron start", 200)
    data["shift"] += 8 * data.start
    fit = fit_of("efron start", data, weights=data.weight, cluster=data.group)
    shares = shares_of("efron start", data, fit)
    assert_same_covariance(fit, shares.sandwich(shares.cluster_meat(data.group, 1)))


def test_very_many_clusters_match_the_definition():
    """With one row in each, CR2 is HC2, and its degrees of freedom have a closed form."""
    rng = np.random.RandomState(0)
    X, y = rng.lognormal(size=(20_000, 2)), rng.normal(size=20_000)
    fit = sf.arrays.ols(X, y, cluster=np.arange(len(y)))
    assert_same_covariance(fit, fit.with_cov("HC2").vcov)
    Z, upper = np.linalg.qr(brute_force.with_intercept(X))
    h = np.square(Z).sum(axis=1)
    for contrast, df in zip(np.linalg.inv(upper), fit.df, strict=True):
        alpha = (Z @ contrast) ** 2 / (1 - h)
        variance = alpha**2 @ (1 - 2 * h) + np.square((Z.T * alpha) @ Z).sum()
        assert_allclose(df, (alpha @ (1 - h)) ** 2 / variance, rtol=PRECISION)


@pytest.mark.parametrize("model", ["ols", "probit", "log", "efron", "breslow", "efron start"])
def test_frequencies_equal_repeated_rows(model):
    data = simulate(model)
    repeated = repeat_rows(data, data.copies)
    fit = fit_of(model, data, weights=data.weight, frequencies=data.copies, cov="model")
    other = fit_of(model, repeated, weights=repeated.weight, cov="model")
    assert_same_sandwiches(model, fit, data, other, repeated)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_trials_equal_repeated_rows(link):
    data = simulate(link)
    repeated = repeat_rows(data, data.trials)
    repeated["case"] = repeated.groupby("x").cumcount() < repeated.successes
    fit = fit_of(link, data, weights=data.weight, trials=data.trials)
    other = fit_of(link, repeated, weights=repeated.weight)
    assert_same_sandwiches(link, fit, data, other, repeated)
    if link == "logit":
        assert_same_covariance(fit.with_cov("augmented"), other.with_cov("augmented").vcov)


@pytest.mark.parametrize("model", ["ols", "logit", "efron", "breslow start"])
def test_row_order_and_the_scale_of_weights_change_nothing(model):
    data = simulate(model)
    shuffled = data.sample(frac=1, random_state=0)
    fit = fit_of(model, data, weights=data.weight, cov="model")
    other = fit_of(model, shuffled, weights=1e6 * shuffled.weight, cov="model")
    assert_same_sandwiches(model, fit, data, other, shuffled)


@pytest.mark.parametrize("model", ["ols", "logit", "efron"])
def test_units_scale_the_errors_and_nothing_else(model):
    data = simulate(model)
    fit = fit_of(model, data)
    other = fit_of(model, data.assign(x=-1e9 * data.x, z=1e-9 * data.z))
    for options in covariances(model, data):
        first, second = fit.with_cov(**options), other.with_cov(**options)
        assert_allclose(second.se[-4:], first.se[-4:] * [1e9**-1, 1e9, 1, 1], rtol=PRECISION)
        assert_allclose(second.test("x", "z").pvalue, first.test("x", "z").pvalue, rtol=1e-6)


def test_splitting_a_subjects_rows_changes_nothing():
    data = simulate("efron start")
    split = repeat_rows(data, np.full(len(data), 2))
    first, middle = split.index % 2 == 0, (split.start + split.stop) / 2
    split["start"], split["stop"] = (
        split.start.where(first, middle),
        middle.where(first, split.stop),
    )
    split["event"] &= ~first
    fit, other = fit_of("efron start", data), fit_of("efron start", split)
    assert_same_sandwiches("efron start", fit, data, other, split)


@pytest.mark.parametrize("model", ["ols", "efron"])
def test_threads_change_no_bit(model):
    data = simulate(model, 40_000)
    fits = [fit_of(model, data, threads=threads) for threads in (1, 3)]
    for options in ({"cov": "HC3"}, {"cluster": data.group}, {"cluster": data.index // 3}):
        first, second = (fit.with_cov(**options) for fit in fits)
        assert np.isfinite(first.vcov).all()
        assert_array_equal(first.vcov, second.vcov)
        assert_array_equal(first.df, second.df)


def test_cox_clusters_served_by_several_walks_match_the_definition():
    """With strata as clusters, each cluster's share comes from a small model of its own."""
    rng = np.random.RandomState(0)
    clusters, size, p = 3000, 3, 56
    X, time = rng.normal(size=(clusters * size, p)), np.tile(np.arange(size) + 1.0, clusters)
    labels = np.arange(len(time)) // size
    fit = sf.arrays.cox(X, time, time == 1, strata=labels, cluster=labels, firth=False)
    X = X.reshape(clusters, size, p)
    chances = np.exp(X @ fit.coef)
    chances /= chances.sum(axis=1, keepdims=True)
    deviations = X - (chances[:, :, None] * X).sum(axis=1, keepdims=True)
    shares = (chances[:, :, None] * deviations).transpose(0, 2, 1) @ deviations
    moves = np.linalg.solve(shares.sum(axis=0) - shares, deviations[:, 0, :, None])[:, :, 0]
    assert_same_covariance(fit, moves.T @ moves)


def test_a_pickled_fit_keeps_its_small_sample_inference():
    data = simulate("logit")
    fit = fit_of("logit", data, cluster=data.group)
    copy = pickle.loads(pickle.dumps(fit))
    assert_same_covariance(copy, fit.vcov)
    assert_allclose(copy.test("x", "z").pvalue, fit.test("x", "z").pvalue, rtol=PRECISION)
