"""Predictions and their intervals."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import steadfit as sf
from checks import assert_close
from datasets import case_id, load, reference, repeat_rows

CASES = reference("predictions")


@pytest.fixture
def data():
    return load("simulated.outcomes")


@pytest.mark.parametrize("case", [c for c in CASES if c["source"] == "logistf"], ids=case_id)
def test_flic_and_flac_agree_with_logistf(case):
    data = load(case["data"])
    fit = sf.logistic(case["formula"], data)
    for kind, expected in case["expect"].items():
        assert_close(fit.predict(data.head(8), kind), expected, 1e-7)
    assert_close(fit.predict()[:8], case["expect"]["flac"], 1e-7)


@pytest.mark.parametrize("case", [c for c in CASES if c["source"] in ("glm", "lm")], ids=case_id)
def test_intervals_agree_with_r(case, data):
    fit = (sf.ols if case["source"] == "lm" else sf.glm)(case["formula"], data, **case["options"])
    table = fit.predict_interval(data.head(8))
    for column in set(table) & set(case["expect"]):
        assert_close(table[column], case["expect"][column], 1e-7)
    assert_allclose(table.estimate, fit.predict()[:8])


@pytest.mark.parametrize("kind", ["risk", "flic"])
def test_corrected_risks_average_to_the_observed_risk(data, kind):
    fit = sf.logistic("case ~ x + spared + offset(shift)", data, weights="weight", cov="model")
    observed = np.average(data.case, weights=data.weight)
    assert_close(np.average(fit.predict(kind=kind), weights=data.weight), observed, 1e-8)
    assert np.average(fit.predict(kind="response"), weights=data.weight) > observed + 1e-3


@pytest.mark.parametrize("kind", ["risk", "flic"])
def test_trials_and_frequencies_equal_repeated_rows(data, kind):
    grouped = sf.glm(
        "successes ~ x + spared", data, family="binomial", trials="trials", frequencies="copies"
    )
    single = repeat_rows(data.assign(id=data.index), data.trials)
    single["case"] = single.groupby("id").cumcount() < single.successes
    repeated = sf.logistic("case ~ x + spared", repeat_rows(single, single.copies))
    independent = grouped.with_cov("model").predict_interval(data, kind)
    assert_close(independent, repeated.predict_interval(data, kind), 1e-7)


def test_flic_refits_an_intercept_that_is_spread_over_levels_but_adds_none(data):
    usual, spread = (sf.logistic(f"case ~ {one} + C(site) + x", data) for one in "10")
    for kind in ("risk", "flic"):
        assert_close(spread.predict(kind=kind), usual.predict(kind=kind), 1e-7)
    through_zero = sf.logistic("case ~ 0 + x", data)
    assert_allclose(through_zero.predict(kind="flic"), expit(through_zero.coef[0] * data.x))


def test_limits_are_the_wald_limits_of_the_contrast(data):
    fit = sf.logistic("case ~ x", data)
    contrast = fit.contrast([1, 2], level=0.9, method="wald")
    table = fit.predict_interval({"x": [2]}, "response", level=0.9)
    assert_allclose(table[["lower", "upper"]], expit([[contrast.lower, contrast.upper]]))


def test_cox_predicts_the_uncentred_log_hazard_ratio():
    data = load("simulated.survival")
    fit = sf.cox("Surv(stop, event) ~ z + strata(site)", data)
    assert_allclose(fit.predict({"z": [0, 2]}), [0, 2 * fit.coef[0]])
    assert_allclose(fit.predict(kind="response"), np.exp(fit.coef[0] * data.z))
    with pytest.raises(sf.InputError, match=r"Cox fit. Use survival"):
        fit.predict(kind="risk")


def test_rows_that_lack_a_level_predict_as_within_all_rows(data):
    fit = sf.logistic("case ~ C(site) * x", data)
    some = data[data.site == 2]
    assert_allclose(fit.predict(some), fit.predict()[some.index])
    assert fit.predict_interval(some).index.equals(some.index)
    assert fit.predict_interval(some.head(0)).shape == (0, 4)
    with pytest.raises(sf.InputError, match=r"site.*7"):
        fit.predict(some.assign(site=7))


def test_fitted_intervals_are_indexed_by_position_in_the_data(data):
    data.loc[1, "x"] = np.nan
    assert sf.logistic("case ~ x", data).predict_interval().index[:3].tolist() == [0, 2, 3]


@pytest.mark.parametrize("formula", ["visits ~ x", "visits ~ x + offset(z / 9)"])
def test_an_offset_argument_is_needed_again(data, formula):
    fit = sf.glm(formula, data, family="poisson", offset="shift", cov="model")
    for offset in ("shift", data["shift"]):
        assert_allclose(fit.predict(data, offset=offset), fit.predict())
    assert_allclose(fit.predict(data, offset=0), fit.predict() / np.exp(data["shift"]))
    with pytest.raises(sf.InputError, match="new rows need it too"):
        fit.predict(data)
    with pytest.raises(sf.InputError, match="belongs to new rows"):
        fit.predict(offset=0)
    with pytest.raises(sf.InputError, match="was not given offset"):
        sf.glm(formula, data, family="poisson", cov="model").predict(data, offset="shift")


def test_array_fits_take_arrays_and_match_frames_by_name(data):
    fit = sf.arrays.logistic(data[["x", "z"]], data.case)
    expected = sf.logistic("case ~ x + z", data).predict()
    for new in (data[["x", "z"]].to_numpy(), data[["z", "x"]]):
        assert_allclose(fit.predict(new), expected)
    assert_allclose(fit.predict([data.x[0], data.z[0]]), expected[:1])
    for new, message in [
        (np.ones((4, 3)), "2 columns"),
        (data[["z", "site"]], "Rename"),
        ([[1, np.nan]], "missing"),
        ([[1, np.inf]], "infinite"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            fit.predict(new)


def test_corrections_that_do_not_exist_are_refused(data):
    with pytest.raises(sf.InputError, match="Choose from 'wald'"):
        sf.logistic("case ~ x", data).predict_interval(method="profile")
    with pytest.raises(sf.InputError, match="same outcome"):
        sf.logistic("case ~ x", data.assign(case=0)).predict()
    with pytest.raises(sf.InputError, match="Choose from"):
        sf.logistic("case ~ x", data).predict(kind="probability")


def test_a_fit_that_has_predicted_can_be_pickled_and_freed(data):
    fit = sf.logistic("case ~ x + spared", data)
    risks = fit.predict()
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(), risks)
    estimate = weakref.ref(fit._estimate)
    del fit
    gc.collect()
    assert estimate() is None


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_flac_is_the_plain_fit_to_the_rows_and_their_pseudo_observations(data, link):
    options = {"family": "binomial", "link": link}
    X, n = data[["x", "spared"]].to_numpy(float), len(data)
    fit = sf.arrays.glm(X, data.case, offset=data["shift"], **options)
    weights = np.r_[np.ones(n), fit.leverage / 2, fit.leverage / 2]
    augmented = sf.arrays.glm(
        np.c_[np.tile(X, (3, 1)), np.repeat([0, 1, 1], n)],
        np.r_[data.case, np.ones(n), np.zeros(n)],
        offset=np.tile(data["shift"], 3),
        weights=weights,
        firth=False,
        cov="model",
        **options,
    )
    expected = augmented.predict_interval(np.c_[X, np.zeros(n)], offset=data["shift"].to_numpy())
    found = fit.predict_interval(method="wald")
    assert_allclose(found.estimate, expected.estimate, 1e-4)
    assert_allclose(found.se, expected.se / np.sqrt(weights.mean()), 1e-4)


@pytest.mark.parametrize("options", [{}, {"weights": "weight"}, {"cluster": "site"}])
def test_default_limits_hold_those_of_flac_and_of_firths_own_risks(data, options):
    fit = sf.logistic("case ~ x + spared", data, **options)
    found = fit.predict_interval()
    for inner in (fit.predict_interval(method="wald"), fit.predict_interval(kind="response")):
        assert (found.lower <= inner.lower + 1e-12).all()
        assert (found.upper >= inner.upper - 1e-12).all()
    assert "Puhr et al. 2017" in found.attrs["note"]


@pytest.mark.parametrize("events", [5, 12, 40])
def test_a_single_groups_lower_limit_is_near_the_exact_one(events):
    risk = sf.arrays.glm(np.empty((1, 0)), [events], trials=[1000], family="binomial")
    count = sf.arrays.glm(np.empty((1, 0)), [events], family="poisson", cov="model")
    exact = stats.beta.ppf(0.025, events, 1001 - events), stats.gamma.ppf(0.025, events)
    for fit, limit in zip((risk, count), exact, strict=True):
        found = fit.predict_interval().lower[0]
        plain = fit.predict_interval(kind="response", method="wald").lower[0]
        assert abs(found - limit) < (plain - limit) / 3
