"""Inputs on which other packages fail to fit."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

import steadfit as sf
from brute_force import GLM, Cox, with_intercept
from checks import assert_are_profile_limits, assert_close, assert_is_maximum_of, assert_same_fit
from datasets import load, simulate_outcomes, simulate_survival

ITERATIVE = {
    "cox": (partial(sf.cox, "Surv(start, stop, event) ~ x + z + spared"), "simulated.survival"),
    "logistic": (partial(sf.logistic, "case ~ x + z + spared"), "simulated.outcomes"),
    "poisson": (partial(sf.glm, "visits ~ x + z + spared", family="poisson"), "simulated.outcomes"),
}


@pytest.mark.isolated
def test_separated_data_with_many_columns():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(75, 8)), rng.random((75, 14)) < 0.3])
    y = X[:, 0] + X[:, 8] - X[:, 9] > 0.3
    fit = sf.arrays.logistic(X, y)
    lower, upper = fit.conf_int().T
    assert len(fit.separation) == 23
    assert np.isfinite([lower, upper]).all()
    assert np.all((lower < fit.coef) & (fit.coef < upper))
    assert GLM(with_intercept(X), y).distance_to_stationary(fit.coef) < 1e-6


def test_one_column_and_no_intercept():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(50, 1))
    y = rng.random(50) < expit(2 * X[:, 0])
    fit, model = sf.arrays.logistic(X, y, intercept=False), GLM(X, y)
    assert_is_maximum_of(fit, model)
    assert_are_profile_limits(fit.conf_int()[0], model, fit.coef, np.ones(1))


def test_many_level_factor_adds_a_half_to_each_cell():
    rng = np.random.default_rng(2)
    level = np.repeat(np.arange(60), rng.integers(1, 12, 60))
    y = rng.random(len(level)) < 0.3
    fit = sf.logistic("y ~ C(level)", pd.DataFrame({"y": y, "level": level}))
    log_odds = np.log((np.bincount(level, y) + 0.5) / (np.bincount(level, ~y) + 0.5))
    assert_close(fit.coef, np.append(log_odds[0], log_odds[1:] - log_odds[0]), 1e-7)


@pytest.mark.parametrize("one_sided", [True, False])
def test_column_that_varies_only_among_non_events(one_sided):
    data = load("simulated.survival")
    column = ~data.event * (np.exp(data.x) if one_sided else data.x)
    X, time, event = np.column_stack([data.z, column]), data.stop.to_numpy(), data.event.to_numpy()
    # Positive in every non-event, the column separates a binary outcome completely.
    complete = {"Intercept": 1, "x0": 0, "x1": -1}
    for fit, model, separation in [
        (sf.arrays.cox(X, time, event), Cox(X, time, event), {"x1": -1}),
        (sf.arrays.logistic(X, event), GLM(with_intercept(X), event), complete),
    ]:
        assert_is_maximum_of(fit, model)
        assert fit.separation == (separation if one_sided else {})


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_most_times_on_whole_years(ties):
    rng, data = np.random.default_rng(3), simulate_survival(n=120)
    data["stop"] -= (rng.random(120) > 0.85) * rng.random(120)
    fit = partial(sf.cox, "Surv(stop, event) ~ x + spared", ties=ties)
    assert_is_maximum_of(fit(data), Cox(data[["x", "spared"]], data.stop, data.event, ties=ties))
    assert_same_fit(fit(data.sample(frac=1, random_state=0)), fit(data))


def split_rows(data, cut):
    """Each row that spans `cut` becomes two."""
    spans = (data.start < cut) & (cut < data.stop)
    early = data[spans].assign(stop=cut, event=False)
    late = data.assign(start=data.start.where(~spans, cut))
    return pd.concat([early, late], ignore_index=True)


def test_splitting_rows_changes_nothing():
    fit, data = ITERATIVE["cox"][0], load("simulated.survival")
    assert_same_fit(fit(split_rows(split_rows(data, 3.0), 5.5)), fit(data))


@pytest.mark.parametrize("drift", [-300.0, -8.0, 8.0, 300.0])
def test_large_predictor_that_every_risk_set_shares(drift):
    """A function of time alone cancels from the likelihood, though it spans thousands."""
    fit, data = ITERATIVE["cox"][0], load("simulated.survival")
    yearly = data
    for year in np.arange(1, data.stop.max()):
        yearly = split_rows(yearly, year)
    assert_same_fit(fit(yearly, offset=drift * yearly.stop.to_numpy()), fit(data))


def test_dominant_rows_leave_the_risk_set_cleanly():
    data = load("simulated.survival")
    data["shift"] = np.where(data.start == 4, 900.0, 0.0)
    formula = "Surv(start, stop, event) ~ x + offset(shift)"
    fit = sf.cox(formula, data, ties="breslow", firth=False)
    loglik = score = 0.0
    eta = fit.coef[0] * data.x + data["shift"]
    for row in np.flatnonzero(data.event):
        at_risk = (data.start < data.stop[row]) & (data.stop[row] <= data.stop)
        total = logsumexp(eta[at_risk])
        loglik += eta[row] - total
        score += data.x[row] - np.exp(eta[at_risk] - total) @ data.x[at_risk]
    assert_close(fit.loglik, loglik, 1e-8)
    assert_close(score * fit.se[0], 0, 1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_times_that_differ_by_rounding_are_tied(ties):
    fit, data = partial(ITERATIVE["cox"][0], ties=ties), load("simulated.survival")
    odd = np.arange(len(data)) % 2 == 1
    tenths = data.assign(
        start=np.where(odd, data.start / 10, data.start * 0.1),
        stop=np.where(odd, data.stop * 0.1, data.stop / 10),
    )
    assert tenths.stop.nunique() > data.stop.nunique()
    assert_same_fit(fit(tenths), fit(data))


def test_interval_that_rounding_collapses_is_left_out():
    fit, data = ITERATIVE["cox"][0], load("simulated.survival")
    data.loc[57, ["start", "stop"]] = 0.3, 0.1 + 0.2
    assert fit(data).dropped.tolist() == [57]
    assert_same_fit(fit(data), fit(data.drop(57)))


@pytest.mark.parametrize("model", ITERATIVE)
def test_restart_from_the_optimum_stops_at_once(model):
    fit, name = ITERATIVE[model]
    first = fit(load(name), cov="model")
    again = fit(load(name), cov="model", init=first.coef)
    assert again.iterations <= 1 < first.iterations
    assert_close(again.coef, first.coef, 1e-7)


@pytest.mark.parametrize("distance", [-1e4, -30.0, 5.0, 800.0])
@pytest.mark.parametrize("model", ITERATIVE)
def test_wild_start_still_reaches_the_optimum(model, distance):
    fit, name = ITERATIVE[model]
    first = fit(load(name), cov="model")
    again = fit(load(name), cov="model", init=first.coef + distance)
    assert_close(again.coef, first.coef, 1e-7)
    assert np.linalg.eigvalsh(again.vcov).min() > 0


def test_small_group_with_no_events_is_marked_as_opposing_the_data():
    fit = sf.cox("Surv(time, status == 1) ~ age + C(edema)", load("survival.pbc"), ties="breslow")
    assert_close(np.exp(fit.coef[2]), 1.31, 0.005)
    assert fit.separation == {fit.names[2]: -1}
    assert "opposes" in str(fit)


def test_half_a_million_rows_need_no_square_array():
    data = simulate_outcomes(n=500_000)
    X, y, time = data[["x", "z"]].to_numpy(), data.case.to_numpy(), np.exp(data.level.to_numpy())
    tracemalloc.start()
    try:
        logistic, cox = sf.arrays.logistic(X, y), sf.arrays.cox(X, time, y)
        assert logistic.separation == cox.separation == {}
        risks = logistic.predict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_close(risks.mean(), y.mean(), 1e-8)
    assert peak < 50 * X.nbytes


def test_no_p_of_1_is_claimed_for_a_coefficient_without_an_error():
    rows = np.arange(200)
    data = {"y": rows % 50 == 49, "rare": 1 * (rows < 2), "x": np.sin(rows)}
    fit = sf.logistic("y ~ rare + x", data)
    assert "p is 1" in fit.describe()
    clustered = fit.with_cov(cluster=rows // 10)
    assert np.isnan(clustered.pvalues()[1])
    assert "p is 1" not in clustered.describe() + " ".join(str(clustered).split())
