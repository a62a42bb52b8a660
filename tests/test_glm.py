"""Binomial and Poisson estimates against logistf, brglm2, glm and the brute-force definition."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from brute_force import GLM, with_intercept
from checks import assert_are_profile_limits, assert_close, assert_is_maximum_of, assert_same_fit
from datasets import case_id, cases, load, repeat_rows

COVARIATES = ["x", "treated", "spared"]
OPTIONS = {"offset": "shift", "weights": "weight", "frequencies": "copies"}
COMBINATIONS = [
    [option for option, used in zip(OPTIONS, switches, strict=True) if used]
    for switches in product([False, True], repeat=len(OPTIONS))
]


@pytest.mark.parametrize("case", cases("glm", "brglm2"), ids=case_id)
def test_matches_glm_and_brglm2(case):
    fit = sf.glm(case["formula"], load(case["data"]), **case["options"])
    tolerance = {"glm": 1e-8, "brglm2": 1e-5}[case["source"]]
    for member, expected in case["expect"].items():
        assert_close(getattr(fit, member), expected, tolerance)


@pytest.mark.parametrize("case", cases("logistf"), ids=case_id)
def test_matches_logistf(case):
    data, expect = load(case["data"]), case["expect"]
    fit = sf.logistic(case["formula"], data)
    assert_close(fit.coef, expect["coef"], 1e-5)
    limits = np.array([expect["lower"], expect["upper"]], dtype=float).T
    converged = ~np.isnan(limits)
    assert_close(fit.conf_int()[converged], limits[converged], 1e-5)
    assert_close(fit.pvalues(), expect["pvalue"], 1e-5)
    assert_close(fit.test().statistic, expect["statistic"], 1e-5)
    assert_close(fit.penalized_loglik, expect["penalized_loglik"], 1e-5)
    assert_close(sf.logistic(case["formula"], data, cov="augmented").se, expect["se"], 1e-5)


def test_finds_the_limits_on_which_logistf_fails():
    data = load("datasets.mtcars")
    fit = sf.logistic("am ~ wt + C(gear)", data)
    X = with_intercept(np.column_stack([data.wt, data.gear == 4, data.gear == 5]))
    for axis, limits in zip(np.eye(4), fit.conf_int(), strict=True):
        assert_are_profile_limits(limits, GLM(X, data.am), fit.coef, axis)


@pytest.mark.parametrize("options", COMBINATIONS, ids="+".join)
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log"])
def test_firth_matches_definition(link, options):
    def arguments(data, options):
        named = {option: data[OPTIONS[option]].to_numpy() for option in options}
        if link == "log":
            return data[COVARIATES].to_numpy(), data.visits.to_numpy(), named
        named["trials"] = data.trials.to_numpy()
        return data[COVARIATES].to_numpy(), data.successes.to_numpy(), named

    data = load("simulated.outcomes")
    X, y, named = arguments(data, options)
    family = "poisson" if link == "log" else "binomial"
    fit = sf.arrays.glm(X, y, family=family, link=link, cov="model", **named)

    rows = repeat_rows(data, named.get("frequencies", 1))
    X, y, named = arguments(rows, set(options) - {"frequencies"})
    assert_is_maximum_of(fit, GLM(with_intercept(X), y, link=link, **named))


def test_formula_and_arrays_agree():
    data = load("simulated.outcomes")
    fit = sf.logistic("case ~ x + treated + spared + offset(shift)", data)
    X, y, offset = data[COVARIATES].to_numpy(), data.case.to_numpy(), data["shift"].to_numpy()
    from_arrays = sf.arrays.logistic(X, y, offset=offset)
    assert from_arrays.names == ("Intercept", "x0", "x1", "x2")
    assert_same_fit(fit, from_arrays)
    assert_same_fit(fit, sf.arrays.glm(X, y, family="binomial", offset=offset))
    assert_same_fit(fit, sf.arrays.logistic(with_intercept(X), y, offset=offset, intercept=False))


def test_saturated_poisson_adds_a_half_to_each_count():
    counts = np.array([0, 3, 11])
    fit = sf.arrays.glm(np.eye(3), counts, family="poisson", intercept=False, cov="model")
    assert_close(fit.coef, np.log(counts + 0.5), 1e-7)


def test_criteria_count_trials_as_observations():
    data = load("simulated.outcomes")
    fit = sf.glm("successes ~ x + z", data, family="binomial", trials="trials")
    assert_allclose(fit.aicf, -2 * fit.loglik + 6)
    assert_allclose(fit.bicf, -2 * fit.loglik + 3 * np.log(data.trials.sum()))


def test_the_higher_of_two_cloglog_maxima_is_reported():
    data = load("datasets.mtcars")
    fit = sf.glm("am ~ wt + C(gear)", data, family="binomial", link="cloglog")
    X = with_intercept(np.c_[data.wt, data.gear == 4, data.gear == 5])
    model = GLM(X, data.am, link="cloglog")
    assert fit.penalized_loglik > model.penalized_loglik(model.maximize()) + 0.05
