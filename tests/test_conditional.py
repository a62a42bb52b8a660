"""Conditional logistic regression, and Cox's model with exact ties."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.linalg import fractional_matrix_power

import judge
import steadfit as sf
from brute_force import gradient
from checks import (
    assert_are_profile_limits,
    assert_close,
    assert_is_maximum_of,
    assert_same_bits,
    assert_same_fit,
)
from datasets import case_id, load, reference, repeat_rows, simulate_survival
from grouped import conditional_logistic, discrete_cox, simulate_panel, simulate_sparse_crossing

COLUMNS = ["x", "treated"]
FORMULA = "case ~ x + treated + offset(shift) + strata(person)"
FROM_R = [case for case in reference("groups") if case["source"] in ("clogit", "coxph")]


@pytest.fixture
def data():
    return simulate_panel(100)


def definition(data, **options):
    return conditional_logistic(
        data[COLUMNS], data.case, data.person, offset=data["shift"], **options
    )


@pytest.mark.parametrize("case", FROM_R, ids=case_id)
def test_without_the_penalty_it_is_rs(case):
    if case["source"] == "clogit":
        fit = sf.logistic(case["formula"], load(case["data"]), firth=False)
    else:
        fit = sf.cox(case["formula"], load(case["data"]), firth=False, ties="exact")
    for name, expected in case["expect"].items():
        assert_allclose(getattr(fit, name), expected, rtol=1e-7)


@pytest.mark.parametrize("separated", [False, True])
def test_the_penalized_fit_is_that_of_enumeration(data, separated):
    if separated:
        data["treated"] *= 1 - data.case
    fit, model = sf.logistic(FORMULA, data), definition(data)
    assert fit.names == ("x", "treated")
    assert_is_maximum_of(fit, model)
    assert_are_profile_limits(fit.conf_int()[1], model, fit.coef, np.array([0, 1]))
    assert fit.separation == ({"treated": -1} if separated else {})
    if separated:
        with pytest.raises(sf.SeparationError, match="treated"):
            sf.logistic(FORMULA, data, firth=False)


def test_discordant_pairs_get_half_a_pair_each():
    exposed = np.array([[1, 0]] * 7 + [[1, 1]] * 3).ravel()
    fit = sf.arrays.logistic(exposed, np.tile([1, 0], 10), strata=np.arange(20) // 2)
    assert_close(fit.coef, np.log(7.5 / 0.5), 1e-9)


@pytest.mark.parametrize(
    "cells", [(30, 70, 55, 45), (9000, 11000, 9500, 10500), (3, 9997, 11, 9989)]
)
def test_a_large_stratum_has_the_hypergeometric_likelihood(cells):
    x, y = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])
    counted = sf.arrays.logistic(x, y, strata=[0] * 4, frequencies=cells)
    support = np.arange(cells[0] + cells[2] + 1)
    central = stats.hypergeom.logpmf(support, sum(cells), cells[0] + cells[1], support[-1])
    tilted = central + counted.coef[0] * (support - cells[0])
    chances = np.exp(tilted - tilted.max()) / np.exp(tilted - tilted.max()).sum()
    centred = support - chances @ support
    variance, third = chances @ centred**2, chances @ centred**3
    assert_allclose(counted.vcov, 1 / variance, rtol=1e-8)
    assert_close(centred[cells[0]] + third / variance / 2, 0, 1e-7)
    rows = np.repeat(x, cells), np.repeat(y, cells)
    assert_same_fit(sf.arrays.logistic(*rows, strata=np.zeros(sum(cells))), counted)


def test_frequencies_and_trials_are_repeated_rows(data):
    repeated = sf.logistic(FORMULA, repeat_rows(data, data.copies))
    assert_same_fit(sf.logistic(FORMULA, data, frequencies="copies"), repeated)
    cases = repeat_rows(data, data.successes).assign(case=1)
    controls = repeat_rows(data, data.trials - data.successes).assign(case=0)
    single = sf.logistic(FORMULA, pd.concat([cases, controls], ignore_index=True))
    counted = sf.glm(FORMULA, data.assign(case=data.successes), family="binomial", trials="trials")
    assert_same_fit(counted.with_cov("model"), single)
    assert_allclose(counted.bicf, single.bicf)
    assert_allclose(counted.with_cov("HC2").vcov, single.with_cov("HC2").vcov)


def alike_trials(sets, rows):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"g": np.repeat(np.arange(sets), rows), "x": rng.normal(size=sets * rows)})
    return data.assign(y=rng.binomial(200, rng.beta(4, 4, len(data))), n=200)


def test_alike_trials_in_many_sets_get_the_limits_of_a_sandwich():
    fit = sf.glm("y ~ x | g", alike_trials(200, 4), family="binomial", trials="n")
    assert_allclose(fit.conf_int(), fit.with_cov("HC2").conf_int(), atol=0.01 * fit.se[0])
    assert np.ptp(fit.conf_int()) > 4 * np.ptp(fit.with_cov("model").conf_int())


def test_alike_trials_in_few_sets_get_the_limits_of_a_quasi_likelihood():
    data = alike_trials(2, 60)
    fit = sf.glm("y ~ x | g", data, family="binomial", trials="n")
    pearson = np.square(
        sf.glm("y ~ x + g", data, family="binomial", trials="n").residuals("pearson")
    )
    width = 2 * stats.t.ppf(0.975, 117) * fit.se[0] * np.sqrt(pearson.sum() / 117)
    assert_allclose(np.ptp(fit.conf_int()), width, rtol=0.01)


def test_a_single_table_of_trials_cannot_be_checked():
    fit = sf.glm("y ~ x | g", alike_trials(1, 2), family="binomial", trials="n")
    assert_same_fit(fit, fit.with_cov("model"))
    assert "cannot be checked" in fit.describe()


@pytest.mark.parametrize(("level", "power"), [(0, 0), (2, 0.5), (3, 1)])
@pytest.mark.parametrize("unit", ["person", "state"])
def test_the_sandwich_sums_over_whole_sets(data, unit, level, power):
    weights = 1.0 + data.person % 3
    errors = {"cov": f"HC{level}"} if unit == "person" else {"cov": f"CR{level}", "cluster": unit}
    fit = sf.logistic(FORMULA, data, firth=False, weights=weights, **errors)
    bread = definition(data, weights=weights).vcov(fit.coef)
    terms = []
    for _, rows in data.groupby(unit):
        part = definition(rows, weights=weights[rows.index])
        left = np.eye(2) - part.information(fit.coef) @ bread
        terms.append(
            bread @ fractional_matrix_power(left, -power) @ gradient(part.loglik, fit.coef)
        )
    assert_allclose(fit.vcov, np.real(np.transpose(terms) @ terms), rtol=1e-7)


def test_residuals_are_given_the_sets_totals(data):
    fit = sf.logistic(FORMULA, data, firth=False)
    assert_close(np.bincount(data.person, fit.residuals()), 0, 1e-12)
    assert_close(fit.residuals() @ data[COLUMNS], 0, 1e-8)
    assert_close(fit.leverage.sum(), 2, 1e-8)
    assert_close(fit.predict(data), data[COLUMNS] @ fit.coef + data["shift"], 1e-12)
    assert_same_fit(pickle.loads(pickle.dumps(fit)), fit)


def test_the_summary_counts_the_sets_without_information(data):
    mixed = data.groupby("person").case.transform("nunique") == 2
    sets, idle = data.person.nunique(), data.person[~mixed].nunique()
    fit = sf.logistic(FORMULA, data)
    assert f"{sets} strata ({idle} without information: {sum(~mixed)} rows)" in str(fit)
    assert "conditional likelihood" in fit.describe()
    assert_same_fit(sf.logistic(FORMULA, data[mixed]), fit)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("case ~ x + state + strata(person)", {}, "'state' is constant within every stratum"),
        (FORMULA, {"weights": "weight"}, "vary within a stratum"),
        (FORMULA, {"cluster": "year"}, "splits some strata"),
        (FORMULA, {"cov": sf.HAC(lags=1)}, "no meaning"),
        ("case ~ x + strata(weight)", {}, "No group carries information"),
    ],
)
def test_refusals(data, formula, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.glm(formula, data, family="binomial", **options)


@pytest.mark.parametrize("size", [2, 6, 5000])
def test_threads_give_the_same_bits(size):
    rng = np.random.default_rng(0)
    X, strata = rng.normal(size=(60_000, 3)), np.arange(60_000) // size
    y = rng.logistic(size=len(X)) < X[:, 0] + np.sin(strata)
    one, two = (sf.arrays.logistic(X, y, strata=strata, threads=count) for count in (1, 2))
    assert_same_bits(one, two)
    assert (np.abs(one.coef - [1, 0, 0]) < 4 * one.se).all()


@pytest.mark.parametrize("column", ["treated", "spared"])
def test_exact_ties_are_those_of_enumeration(column):
    data = simulate_survival(45)
    formula = f"Surv(start, stop, event) ~ x + {column} + offset(shift) + strata(site)"
    fit = sf.cox(formula, data, ties="exact")
    outcome = data.start, data.stop, data.event, data.site
    model = discrete_cox(data[["x", column]], *outcome, offset=data["shift"])
    assert_is_maximum_of(fit, model)
    assert_are_profile_limits(fit.conf_int()[1], model, fit.coef, np.array([0, 1]))
    assert fit.separation == ({"spared": -1} if column == "spared" else {})
    counted = sf.cox(formula, data, ties="exact", frequencies="copies")
    assert_same_fit(counted, sf.cox(formula, repeat_rows(data, data.copies), ties="exact"))


def test_exact_ties_at_one_time_are_a_matched_set(data):
    data["x"] = data.case + data.weight / 10  # cases outrank controls, but differ
    fit = sf.cox("Surv(1, case) ~ x + treated + strata(person)", data, ties="exact")
    matched = sf.logistic("case ~ x + treated + strata(person)", data)
    assert_same_fit(fit, matched)
    assert fit.separation == matched.separation != {}


def test_exact_ties_give_odds_ratios():
    fit = sf.cox("Surv(stop, event) ~ treated", simulate_survival(), ties="exact")
    for text in (str(fit), str(sf.paper_table(fit))):
        assert "odds ratio" in text
        assert "hazard ratio" not in text.lower() + str(fit.describe()).lower()


def test_what_exact_ties_lack_is_refused():
    fit = sf.cox("Surv(stop, event) ~ x", simulate_survival(), ties="exact")
    wanted = [fit.survival, fit.check_ph, fit.residuals, lambda: fit.with_cov("HC0")]
    for call in wanted:
        with pytest.raises(sf.InputError, match="ties='efron'"):
            call()


@pytest.mark.parametrize("firth", [True, False])
def test_further_factors_are_coefficients_that_are_not_shown(firth):
    data = simulate_panel()
    hidden = sf.logistic("case ~ x + treated | year + person + region", data, firth=firth)
    shown = sf.logistic("case ~ x + treated + C(year) | person", data, firth=firth)
    assert hidden.names == ("x", "treated")
    assert_close([hidden.coef, hidden.se], [shown.coef[:2], shown.se[:2]], 1e-7)
    assert_close(hidden.conf_int(terms=["x"]), shown.conf_int(terms=["x"]), 1e-5)
    assert_close([hidden.loglik, *hidden.residuals()], [shown.loglik, *shown.residuals()], 1e-6)
    hidden, shown = (fit.with_cov(cluster="state") for fit in (hidden, shown))
    assert_allclose([hidden.se, hidden.df], [shown.se[:2], shown.df[:2]], rtol=1e-6)


def test_a_further_level_without_cases_is_no_separation_of_the_slopes():
    data = simulate_panel()
    data["case"] *= data.year != 2
    formula = "case ~ x + treated | person + year"
    assert sf.logistic(formula, data).separation == {}
    fits = [sf.logistic(formula, rows, firth=False) for rows in (data, data[data.year != 2])]
    assert_close(*([fit.coef, fit.se] for fit in fits), 1e-7)
    with pytest.raises(sf.SeparationError, match="treated"):
        sf.logistic(formula, data.assign(treated=data.treated * data.case), firth=False)
    with pytest.raises(sf.InputError, match="'year' is constant once"):
        sf.logistic("case ~ x + year | person + year", data)


@pytest.mark.parametrize("with_dense", [True, False])
@pytest.mark.parametrize("firth", [True, False])
def test_sparse_columns_give_the_dense_fit(firth, with_dense):
    rng = np.random.default_rng(0)
    strata = rng.permutation(np.r_[np.zeros(80), rng.integers(1, 200, 720)])
    X = np.c_[
        np.eye(24)[rng.integers(24, size=800)][:, 4:], rng.normal(size=(800, int(with_dense)))
    ]
    copies, offset, y = rng.integers(1, 3, 800), rng.normal(0, 0.3, 800), rng.random(800) < 0.4
    options = {"strata": strata, "frequencies": copies, "offset": offset, "firth": firth}
    found, expected = (sf.arrays.logistic(form, y, **options) for form in (sparse.csr_array(X), X))
    assert_same_fit(found, expected)
    assert_close(
        [found.residuals(), found.leverage], [expected.residuals(), expected.leverage], 1e-8
    )
    options |= {"weights": 1 + strata % 3, "cluster": strata // 2}
    found, expected = (sf.arrays.logistic(form, y, **options) for form in (sparse.csr_array(X), X))
    assert_allclose([found.se, found.df], [expected.se, expected.df], rtol=1e-7)


@pytest.mark.parametrize("seed", [0, 44])
def test_no_sparse_level_has_a_higher_peak(seed):
    data = simulate_sparse_crossing(80, seed)
    hidden, shown = (sf.logistic(f"y ~ x {rest}", data) for rest in ("| a + b", "+ C(b) | a"))
    assert_close(hidden.coef, shown.coef[:1], 1e-6)
    X = np.column_stack([data.x, *(data.b == int(name[7:-1]) for name in shown.names[1:])])
    brute = judge.Problem("conditional", {"X": X, "y": data.y, "strata": data.a.to_numpy()})
    theta = brute.R @ shown.coef
    spread, height = brute.spread(theta), brute.evaluate(theta)[0]
    for level in brute.R.T[1:]:
        shifts = [-6, -4.5, -3, 3, 4.5, 6]
        value, shift = max((brute.evaluate(theta + s * level)[0], s) for s in shifts)
        if value > height - 0.2:
            assert brute.climb(theta + shift * level, spread)[0] < height + 1e-8


def test_a_limit_searches_the_hidden_effects_for_higher_maxima():
    data = simulate_sparse_crossing(64, 7)
    hidden, shown = (sf.logistic(f"y ~ x {rest}", data) for rest in ("| a + b", "+ C(b) | a"))
    limits = hidden.conf_int()
    assert_close(limits, shown.conf_int(terms=["x"]), 1e-5)
    assert_close(hidden.contrast([1], null=limits[0, 1]).pvalue, 0.05, 1e-5)


def test_hundreds_of_further_levels():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(900, size=6000), "b": rng.integers(210, size=6000)})
    data["x"] = rng.normal(size=6000) + np.cos(data.b)
    data["y"] = rng.logistic(size=6000) < 0.5 * data.x + np.sin(data.a) + 0.5 * np.cos(data.b)
    hidden, shown = (sf.logistic(f"y ~ x {rest}", data) for rest in ("| a + b", "+ C(b) | a"))
    assert_close([hidden.coef, hidden.se], [shown.coef[:1], shown.se[:1]], 1e-7)
    assert_close(hidden.conf_int(), shown.conf_int(terms=["x"]), 1e-6)
