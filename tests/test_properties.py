"""Changes to the data or the run that must not change the answer."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from checks import assert_close, assert_same_bits, assert_same_fit
from datasets import repeat_rows, simulate_outcomes, simulate_survival

TERMS = "x + z + treated + spared + offset(shift)"
SURVIVAL = f"Surv(start, stop, event) ~ {TERMS} + strata(site)"
MODELS = {
    "efron": partial(sf.cox, SURVIVAL),
    "breslow": partial(sf.cox, SURVIVAL, ties="breslow"),
    "censored": partial(sf.cox, f"Surv(stop, event) ~ {TERMS}"),
    "logit": partial(sf.logistic, f"case ~ {TERMS}"),
    "probit": partial(sf.glm, f"case ~ {TERMS}", family="binomial", link="probit"),
    "cloglog": partial(sf.glm, f"case ~ {TERMS}", family="binomial", link="cloglog"),
    "poisson": partial(sf.glm, f"visits ~ {TERMS}", family="poisson"),
    "ols": partial(sf.ols, f"level ~ {TERMS}"),
}
each_model = pytest.mark.parametrize("model", MODELS)


def example(model, n=80):
    simulate = simulate_survival if MODELS[model].func is sf.cox else simulate_outcomes
    return partial(MODELS[model], cov="model"), simulate(n)


@each_model
def test_row_order(model):
    fit, data = example(model)
    assert_same_fit(fit(data.sample(frac=1, random_state=0)), fit(data))


@each_model
def test_units_of_columns(model):
    fit, data = example(model)
    plain = fit(data)
    scaled = fit(data.assign(x=data.x * 1e-4, z=data.z * 1e6, spared=data.spared * 50))
    units = np.array([{"x": 1e-4, "z": 1e6, "spared": 50}.get(name, 1) for name in plain.names])
    assert_close([scaled.coef * units, scaled.se * units], [plain.coef, plain.se], 1e-7)
    assert_close(scaled.conf_int() * units[:, None], plain.conf_int(), 1e-5)
    assert_close(scaled.loglik, plain.loglik, 1e-6)
    if model != "ols":
        assert_close(scaled.penalized_loglik - plain.penalized_loglik, np.log(units).sum(), 1e-8)
        assert scaled.separation == plain.separation == {"spared": -1}


@each_model
def test_origin_of_a_column(model):
    fit, data = example(model)
    plain, moved = fit(data), fit(data.assign(z=data.z + 1e6))
    assert_close([moved.coef[-4:], moved.se[-4:]], [plain.coef[-4:], plain.se[-4:]], 1e-7)
    assert_close(moved.conf_int()[-4:], plain.conf_int()[-4:], 1e-5)


@each_model
def test_frequencies_are_repeated_rows(model):
    fit, data = example(model)
    counted, repeated = fit(data, frequencies="copies"), fit(repeat_rows(data, data.copies))
    assert_same_fit(counted, repeated)
    assert counted.n == repeated.n == data.copies.sum()
    assert_array_equal(counted.df, repeated.df)
    if model != "ols":
        assert counted.events == repeated.events
        assert_allclose(counted.bicf, repeated.bicf)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_trials_are_repeated_rows(link):
    data = simulate_outcomes()
    successes = repeat_rows(data, data.successes).assign(case=1)
    failures = repeat_rows(data, data.trials - data.successes).assign(case=0)
    fit = partial(sf.glm, family="binomial", link=link)
    grouped = fit(f"successes ~ {TERMS}", data, trials="trials")
    single = fit(f"case ~ {TERMS}", pd.concat([successes, failures], ignore_index=True))
    assert_same_fit(grouped, single)
    assert (grouped.n, grouped.events) == (single.n, single.events)
    assert (grouped.n, grouped.events) == (data.trials.sum(), data.successes.sum())


@each_model
def test_only_relative_weights_matter(model):
    fit, data = example(model)
    assert_same_fit(fit(data, weights=1000 * data.weight.to_numpy()), fit(data, weights="weight"))
    assert_same_fit(fit(data, weights=np.full(len(data), 7.0)), fit(data))


def test_only_the_order_of_times_matters():
    fit, data = example("efron")
    stretched = data.assign(start=data.start**3 / 365.25, stop=data.stop**3 / 365.25)
    assert_same_fit(fit(stretched), fit(data))


def test_swapping_outcomes_flips_logistic_signs():
    data = simulate_outcomes()
    plain = sf.logistic("case ~ x + spared", data)
    swapped = sf.logistic("case ~ x + spared", data.assign(case=1 - data.case))
    assert_close(swapped.coef, -plain.coef, 1e-7)
    assert_close(swapped.conf_int(), -plain.conf_int()[:, ::-1], 1e-5)


@pytest.mark.parametrize("model", ["efron", "censored", "logit", "poisson", "ols"])
def test_threads_give_the_same_bits_on_many_rows(model):
    fit, data = example(model, n=150_000)
    data["spared"] = np.cos(data.z)
    assert_same_bits(fit(data, threads=1), fit(data, threads=2))


@pytest.mark.parametrize("model", ["efron", "logit"])
def test_threads_give_the_same_limits_and_tests(model):
    fit, data = example(model, n=10_000)
    data["spared"] = np.cos(data.z)
    one, two = fit(data, threads=1), fit(data, threads=2)
    assert_array_equal(one.conf_int(), two.conf_int())
    assert_array_equal(one.pvalues(), two.pvalues())
