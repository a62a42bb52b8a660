"""A large factor's shortcuts give the answers of the general solver on dense dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import steadfit as sf


def small_groups(seed, size, effect, levels=17):
    rng = np.random.default_rng(seed)
    g = np.r_[np.zeros(4, int), np.arange(levels).repeat(rng.integers(1, size + 1, levels))]
    g = np.r_[g, np.full(150, levels)]  # one large group, which determines the slope
    x = rng.normal(size=len(g))
    return np.c_[x, np.eye(levels + 1)[g][:, 1:]], effect * x, rng


def both(fit, X):
    return fit(sparse.csr_array(X)), fit(X)


def assert_no_worse(fit, expected, terms=(0, 3)):
    """The same answers, unless the search by levels found higher maxima."""
    assert fit.penalized_loglik > expected.penalized_loglik - 1e-8
    if fit.penalized_loglik < expected.penalized_loglik + 1e-8:
        terms = [fit.names[j] for j in terms]
        wider = (fit.conf_int(terms=terms) - expected.conf_int(terms=terms)) * [-1, 1]
        assert wider.min() > -1e-5
        assert np.median(np.abs(wider)) < 1e-5
        assert (fit.pvalues(terms=terms) > expected.pvalues(terms=terms) - 1e-5).all()


@pytest.mark.parametrize(("link", "seed"), [("logit", 0), ("probit", 2)])
def test_groups_whose_rows_lie_on_both_sides_of_a_steep_slope(link, seed):
    X, eta, rng = small_groups(seed, 3, 4.0 if link == "logit" else 2.0)
    y = rng.random(len(X)) < expit(eta)
    assert_no_worse(*both(lambda M: sf.arrays.glm(M, y, family="binomial", link=link), X))


def test_a_level_with_two_peaks_has_limits_around_both():
    X, eta, rng = small_groups(3, 6, 3.0)
    y = rng.random(len(X)) < expit(eta)
    pair = np.zeros((2, X.shape[1]))
    pair[:, 0] = -3.5, 3.0
    X, y = np.c_[np.r_[X, pair], np.r_[np.zeros(len(X)), 1, 1]], np.r_[y, False, True]
    fit, expected = both(lambda M: sf.arrays.logistic(M, y), X)
    assert_no_worse(fit, expected, [-1])
    lower, upper = fit.conf_int(terms=[fit.names[-1]])[0]
    assert lower < -8
    assert upper > 8


def in_levels(eta, rng):
    return np.digitize(eta + rng.logistic(size=len(eta)), [-0.7, 0.7])


@pytest.mark.parametrize("model", [sf.arrays.multinomial, sf.arrays.ordinal])
@pytest.mark.parametrize("twist", ["weighted", "collinear", "second factor"])
def test_outcomes_in_levels(model, twist):
    X, eta, rng = small_groups(6, 8, 0.7)
    y, options = in_levels(eta, rng), {}
    if twist == "weighted":
        options = {"offset": eta / 3, "frequencies": rng.integers(1, 3, len(X))}
    elif twist == "collinear":
        X = np.c_[X, X[:, 0] + 1e-4 * rng.normal(size=len(X))]
    else:
        X = np.c_[X, np.eye(3)[rng.integers(3, size=len(X))][:, 1:]]
    fit, expected = both(lambda M: model(M, y, **options), X)
    assert_allclose(fit.coef / fit.se, expected.coef / expected.se, atol=1e-5)
    assert_allclose(fit.se, expected.se, rtol=1e-6)
    assert_no_worse(fit, expected, [3])


def straddling_pairs(seed):
    """Each small group has a row on either side of a steep slope, and so may have two peaks."""
    rng = np.random.default_rng(seed)
    g = np.r_[np.zeros(600, int), np.arange(1, 18).repeat(2)]
    x = np.r_[rng.normal(size=600), (rng.uniform(1, 3, (17, 2)) * [-1, 1]).ravel()]
    return np.c_[x, np.eye(18)[g][:, 1:]], in_levels(3 * x, rng)


def test_a_multinomial_fit_climbs_to_a_levels_higher_peak():
    X, y = straddling_pairs(0)
    height = sf.arrays.multinomial(sparse.csr_array(X), y).penalized_loglik
    assert height > -391.7602  # the slow search on dense dummies; the nearest maximum is -392.01


@pytest.mark.parametrize("is_reference", [False, True])
def test_ordinal_limits_hold_a_levels_other_peak(is_reference):
    X, y = straddling_pairs(2)
    if is_reference:
        X[:, -1] = 1 - X[:, 1:].sum(axis=1)
    fit, expected = both(lambda M: sf.arrays.ordinal(M, y), X)
    name = fit.names[-3]
    lower, upper = fit.conf_int(terms=[name])[0]
    assert lower < -7
    assert upper > 7
    assert_allclose(expected.profile(name, [lower, upper]), 3.8415, atol=1e-3)


@pytest.mark.parametrize("model", [sf.multinomial, sf.ordinal])
def test_a_column_that_the_levels_determine_is_named(model):
    rng = np.random.default_rng(0)
    g = np.arange(300) % 20
    data = {"y": rng.integers(3, size=300), "g": g, "z": rng.normal(size=20)[g]}
    with pytest.raises(sf.InputError, match="'z'"):
        model("y ~ C(g) + z", data)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("late", [False, True])
def test_cox_with_levels_of_few_rows(ties, late):
    X, eta, rng = small_groups(4, 4, 0.7)
    time = np.ceil(30 * rng.exponential(np.exp(-eta)))
    options = {"ties": ties, "strata": rng.integers(2, size=len(X)), "offset": eta / 3}
    options["frequencies"] = rng.integers(1, 3, len(X))
    if late:
        options["start"] = np.floor(time * rng.random(len(X))) * (X[:, -1] == 1)
    event = rng.random(len(X)) < 0.6
    time += 5 * (X[:, -1] == 0)
    assert_no_worse(*both(lambda M: sf.arrays.cox(M, time, event, **options), X))


def test_cox_with_a_column_that_follows_the_time():
    X, eta, rng = small_groups(5, 4, 0.7)
    time = 1 + rng.exponential(np.exp(-eta))
    X = np.c_[X, 1e3 * np.argsort(np.argsort(-time)) + 2e3 * rng.normal(size=len(X))]
    fit, expected = both(lambda M: sf.arrays.cox(M, time, time > 0), X)
    assert_allclose(fit.coef / fit.se, expected.coef / expected.se, atol=1e-6)


def test_repeated_rows_are_the_same_as_their_frequencies():
    rng = np.random.default_rng(6)
    year = rng.integers(20, size=5000)
    d = {"year": year, "y": rng.random(5000) < 0.01 * year, "w": rng.uniform(1, 2, 5000)}
    for options in ({}, {"weights": d["w"]}, {"offset": (d["w"] > 1.5) / 2}):
        fit = sf.logistic("y ~ C(year)", d, **options)
        expected = sf.arrays.logistic(np.eye(20)[year][:, 1:], d["y"], **options)
        assert_allclose(fit.coef, expected.coef, atol=1e-7)
        assert_allclose(fit.conf_int(), expected.conf_int(), atol=1e-5)


def test_a_saturated_factor_adds_half_an_event_to_each_of_its_levels():
    rng = np.random.default_rng(7)
    g = rng.permutation(np.arange(6000) % 600)
    y = rng.random(6000) < 0.1
    events = np.bincount(g, y)
    log_odds = np.log((events + 0.5) / (10 - events + 0.5))
    fit = sf.logistic("y ~ C(g)", {"g": g, "y": y})
    assert_allclose(fit.coef, np.r_[log_odds[0], log_odds[1:] - log_odds[0]], atol=1e-8)
    variances = 1 / (10 * expit(log_odds) * expit(-log_odds))
    assert_allclose(fit.se**2, np.r_[variances[0], variances[1:] + variances[0]], rtol=1e-7)


def separated(rng, model):
    """Many levels without events, and sometimes a reference or a drug without any."""
    g = np.r_[np.arange(24), rng.integers(24, size=130)]
    x, drug = rng.normal(size=len(g)), rng.random(len(g)) < 0.06
    y = rng.random(len(g)) < rng.choice([0, 0.3, 0.5, 1], 24, p=[0.4, 0.3, 0.25, 0.05])[g]
    y &= ~drug | (rng.random() < 0.5)
    X = sparse.csr_array(np.c_[x, np.eye(24)[g][:, 1:], drug])
    if model == "cox":
        return sf.arrays.cox(X, rng.exponential(size=len(g)), y)
    return sf.arrays.glm(X, y, family=model)


@pytest.mark.parametrize("model", ["binomial", "poisson", "cox"])
def test_separation_of_many_levels_is_that_of_the_whole_cone(model, monkeypatch):
    found = [separated(np.random.default_rng(seed), model).separation for seed in range(4)]
    monkeypatch.setattr("steadfit._inference.divergence._FEWEST_COLUMNS", 10**9)
    monkeypatch.setattr("steadfit._models.separation._FEWEST_FOR_EDGES", 10**9)
    assert found == [separated(np.random.default_rng(seed), model).separation for seed in range(4)]
    assert all(found)


@pytest.mark.parametrize("cov", ["HC3", "CR2"])
def test_levels_that_one_row_or_cluster_determines(cov):
    X, eta, rng = small_groups(8, 4, 1.0)
    level = X[:, 1:] @ np.arange(1, X.shape[1])
    cluster = (
        np.where(level < 9, level, 9 + rng.integers(30, size=len(X))) if cov == "CR2" else None
    )
    y = eta + rng.normal(size=len(X))
    fit, expected = both(lambda M: sf.arrays.ols(M, y, cov=cov, cluster=cluster), X)
    assert 0 < np.isnan(fit.se).sum() < len(fit.se)
    assert_allclose(fit.conf_int(), expected.conf_int(), rtol=1e-8)


def test_a_negative_constant_column_diverges_the_other_way():
    X, y = np.c_[np.full(6, -2.0), [0, 0, 1, 1, 1, 1]], [0, 0, 0, 1, 0, 1]
    assert sf.arrays.logistic(X, y, intercept=False).separation == {"x0": 1, "x1": 1}
