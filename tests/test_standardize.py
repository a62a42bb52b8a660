"""Standardized risks, means and survival curves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from checks import assert_close
from datasets import load, repeat_rows
from jackknife import jackknife_error, row_influence

FRAMES = ("estimates", "difference", "ratio")


@pytest.fixture
def data():
    return load("simulated.outcomes")


@pytest.fixture
def cohort():
    return load("simulated.survival")


def assert_same(result, other, atol=1e-7):
    for name in FRAMES:
        assert_close(getattr(result, name), getattr(other, name), atol)


def test_without_covariates_it_gives_the_textbook_two_by_two_table(data):
    result = sf.standardize(sf.logistic("case ~ treated", data, firth=False), "treated")
    risk, n = data.groupby("treated").case.agg(["mean", "size"]).to_numpy().T
    assert_allclose(result.estimates.estimate, risk)
    difference = [risk[1] - risk[0], np.sqrt(np.sum(risk * (1 - risk) / n))]
    assert_allclose(result.difference.loc[1, ["estimate", "se"]], difference)
    ratio = (
        risk[1]
        / risk[0]
        * np.exp(np.array([0, -1.959964, 1.959964]) * np.sqrt(np.sum((1 / risk - 1) / n)))
    )
    assert_allclose(result.ratio.loc[1, ["estimate", "lower", "upper"]], ratio, 1e-6)


def test_it_averages_corrected_risks_through_interactions(data):
    data["arm"] = np.array(["b", "a", "c"])[data.site]
    fit = sf.logistic("case ~ C(arm, contr.treatment('b')) * x + spared", data, weights="weight")
    result = sf.standardize(fit, "arm")
    assert result.estimates.index.tolist() == ["b", "a", "c"]
    risks = [np.average(fit.predict(data.assign(arm=a)), weights=data.weight) for a in "bac"]
    assert_allclose(result.estimates.estimate, risks)
    assert_allclose(result.ratio.estimate, np.divide(risks[1:], risks[0]))
    assert "Difference from arm = b" in repr(pickle.loads(pickle.dumps(result)))


def test_a_linear_difference_is_the_coefficient_with_its_clustered_interval(data):
    fit = sf.ols("level ~ treated + x", data, cluster=data.index // 7)
    result = sf.standardize(fit, "treated", data=data).difference
    assert_allclose(result.iloc[0], fit.table().loc["treated", result.columns])


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [
        (sf.logistic, "event ~ treated * x", {}),
        (sf.cox, "Surv(stop, event) ~ treated + x + strata(z > 2)", {"times": [4, 8]}),
        (sf.cox, "Surv(stop, event) ~ x + strata(treated)", {"times": [4, 8]}),
    ],
)
def test_sandwich_errors_are_the_infinitesimal_jackknifes(cohort, function, formula, options):
    data = cohort.head(24)

    def analyse(weights, column, **covariance):
        fit = function(formula, data, firth=False, weights=weights, **covariance)
        result = sf.standardize(fit, "treated", **options)
        ratio = np.log(result.ratio.estimate) if column == "estimate" else result.ratio.se
        return np.concatenate([result.estimates[column], result.difference[column], ratio])

    influence = row_influence(lambda w: analyse(w, "estimate", cov="model"), data.weight)
    assert_allclose(
        analyse(data.weight, "se", cov="HC0"), jackknife_error(influence, data.index), 1e-4
    )
    pairs = data.index // 2
    clustered = analyse(data.weight, "se", cov="CR0", cluster=pairs)
    assert_allclose(clustered, jackknife_error(influence, pairs), 1e-4)


@pytest.mark.parametrize("cov", [{}, {"cov": "HC0"}])
def test_a_population_of_one_row_has_that_rows_curve(cohort, cov):
    fit = sf.cox("Surv(stop, event) ~ treated + x + strata(site)", cohort, offset="shift", **cov)
    result = sf.standardize(fit, "treated", data=cohort.head(1), offset="shift", times=[0, 3, 9])
    rows = repeat_rows(cohort.head(1), 2).assign(treated=[0, 1])
    curves = fit.survival(rows, [0, 3, 9], offset="shift")
    assert_close(result.estimates, curves[["survival", "se", "lower", "upper"]], 1e-10)
    assert result.difference.loc[(1, 0)].tolist() == [0, 0, 0, 0, 1]


def test_curves_are_the_average_of_the_rows_curves(cohort):
    fit = sf.cox("Surv(stop, event) ~ treated + x + strata(site)", cohort, offset="shift")
    treated = sf.standardize(fit, "treated").estimates.loc[1]
    curves = fit.survival(cohort.assign(treated=1), treated.index, offset="shift")
    assert_allclose(treated.estimate, curves.groupby("time").survival.mean())
    assert treated.index[[0, -1]].tolist() == [0, cohort.stop.max()]


@pytest.mark.parametrize("cov", ["model", "HC0"])
@pytest.mark.parametrize("outcome", ["event", "Surv(stop, event)"])
def test_frequencies_equal_repeated_rows(cohort, outcome, cov):
    function, formula = sf.logistic if outcome == "event" else sf.cox, f"{outcome} ~ treated + x"
    counted = function(formula, cohort, frequencies="copies", cov=cov)
    repeated = function(formula, repeat_rows(cohort, cohort.copies), cov=cov)
    assert_same(sf.standardize(counted, "treated"), sf.standardize(repeated, "treated"))


@pytest.mark.parametrize("dtype", [bool, int, "category", "str", "boolean"])
def test_arrays_and_every_type_of_exposure_agree(data, dtype):
    options = {"family": "poisson", "offset": data["shift"]}
    arrays = sf.arrays.glm(data[["treated", "x"]], data.visits, **options)
    formula = sf.glm(
        "visits ~ treated + x",
        data.astype({"treated": dtype}).replace({"0.0": "no", "1.0": "yes"}),
        **options,
    )
    assert_same(sf.standardize(arrays, "treated"), sf.standardize(formula, "treated"))


def test_a_number_is_compared_at_the_values_given(data):
    fit = sf.glm("visits ~ log(weight) + C(site)", data, family="poisson")
    result = sf.standardize(fit, "log(weight)", values=[4, 2])
    assert_allclose(result.ratio.estimate, 0.5 ** fit.coef[fit.names.index("log(weight)")])
    assert sf.standardize(fit, "site").difference.index.equals(pd.Index([1, 2]))


@pytest.mark.parametrize(
    ("exposure", "options", "message"),
    [
        ("x", {}, "Say which to compare"),
        ("treatd", {}, "no column 'treatd'. Choose from 'treated'"),
        ("case", {}, "predicts the same"),
        ("treated", {"values": [1, 1]}, "two different"),
        ("treated", {"values": 1}, "two different"),
        ("treated", {"values": [0, np.nan]}, "incomplete"),
        ("site", {"values": [0, 7]}, "7"),
        ("treated", {"times": 3}, "times= is for Cox fits"),
        ("treated", {"data": {"x": [1]}}, "site"),
        ("treated", {"kind": "link"}, "Leave kind= out"),
        ("treated", {"method": "lr"}, "Choose from"),
        ("treated", {"offset": 0}, "belongs to new rows"),
    ],
)
def test_bad_requests_are_refused(data, exposure, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.standardize(sf.logistic("case ~ treated + x + C(site)", data), exposure, **options)


def test_start_stop_rows_need_a_population(cohort):
    with pytest.raises(sf.InputError, match="one row for each subject"):
        sf.standardize(sf.cox("Surv(start, stop, event) ~ treated", cohort), "treated")


def test_limits_of_a_difference_stay_possible_under_separation():
    fit = sf.cox("Surv(time, cens) ~ C(temp)", load("MASS.motors"))
    result = sf.standardize(fit, "temp", times=5000, method="wald")
    found = result.difference
    assert (found.estimate - 1.96 * found.se).min() < -1 < found.lower.min()
    half_width = 1.959964 * found.se / (1 - found.estimate**2)
    assert_allclose(np.arctanh(found.lower), np.arctanh(found.estimate) - half_width, rtol=1e-6)
    at_its_pvalue = sf.standardize(
        fit, "temp", times=5000, method="wald", level=1 - found.pvalue.iloc[0]
    )
    assert_allclose(at_its_pvalue.difference.upper.iloc[0], 0, atol=1e-9)
    assert "separated" in repr(result)


def test_a_difference_of_independent_risks_adds_their_distances_in_squares(data):
    result = sf.standardize(sf.logistic("case ~ treated", data, firth=False), "treated")
    (r0, _, l0, u0), (r1, _, l1, u1) = result.estimates.to_numpy()
    expected = r1 - r0 + np.array([-np.hypot(r1 - l1, u0 - r0), np.hypot(u1 - r1, r0 - l0)])
    assert_allclose(result.difference[["lower", "upper"]].iloc[0], expected)
    assert "Zou and Donner 2008" in " ".join(repr(result).split())


def test_two_close_values_keep_the_evidence_of_the_slope(data):
    fit = sf.logistic("case ~ x", data, firth=False)
    close, plain = (
        sf.standardize(fit, "x", values=[1, 1.001], method=method).difference
        for method in (None, "wald")
    )
    assert_allclose(close.upper - close.lower, plain.upper - plain.lower, rtol=0.1)


@pytest.mark.parametrize("frame", ["difference", "ratio"])
@pytest.mark.parametrize("options", [{}, {"cluster": "copies"}])
@pytest.mark.parametrize("outcome", ["event", "Surv(stop, event)"])
def test_a_limit_reaches_no_effect_at_the_pvalue(cohort, outcome, options, frame):
    function, times = (sf.logistic, None) if outcome == "event" else (sf.cox, 9)
    fit = function(f"{outcome} ~ treated + x", cohort, **options)

    def row(level):
        result = sf.standardize(fit, "x", values=[-1, 1], times=times, level=level)
        return getattr(result, frame).iloc[0]

    limits = row(1 - row(0.95).pvalue)[["lower", "upper"]]
    assert np.abs(limits - (frame == "ratio")).min() < 1e-7


def test_a_stratum_whose_follow_up_has_ended_may_have_no_survivors(cohort):
    cohort.loc[cohort.site == 0, "stop"] /= 100
    fit = sf.cox("Surv(stop, event) ~ treated + strata(site)", cohort)
    found, plain = (sf.standardize(fit, "treated", times=[3, 99], method=m) for m in (None, "wald"))
    ended = fit.survival(cohort[cohort.site == 0].assign(treated=0), 3).survival.sum() / len(cohort)
    assert found.estimates.lower.iloc[0] == pytest.approx(plain.estimates.lower.iloc[0] - ended)
    assert found.estimates.lower.iloc[1] == 0
    assert found.ratio.iloc[1][["lower", "upper", "pvalue"]].tolist() == [0, np.inf, 1]


@pytest.mark.parametrize("weights", [None, "w"])
def test_errors_allow_for_trials_that_are_alike(weights):
    rng, n = np.random.default_rng(0), 200
    data = pd.DataFrame({"arm": np.arange(n) % 2, "x": rng.normal(size=n), "row": np.arange(n)})
    data = data.assign(k=rng.binomial(50, rng.beta(2, 2, n)), trials=50, w=rng.uniform(1, 2, n))
    fit = sf.glm("k ~ arm + x", data, family="binomial", trials="trials", weights=weights)
    result, by_row = (sf.standardize(f, "arm") for f in (fit, fit.with_cov(cluster="row")))
    assert_allclose(result.estimates.se, by_row.estimates.se, rtol=0.03)
    assert_allclose(result.difference.se, by_row.difference.se, rtol=0.03)
    assert_allclose(result.ratio.pvalue, fit.pvalues()[1], rtol=0.05)
    assert any("alike" in note for note in result.notes)
    plain = sf.standardize(fit, "arm", method="wald")
    assert plain.difference.se.item() < result.difference.se.item() / 2
