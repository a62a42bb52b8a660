"""Fine and Gray's model: cmprsk's numbers, brute force for the penalty, and what it refuses."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from brute_force import CHI2_95
from brute_force_survival import FineGray
from checks import assert_same_fit
from datasets import load, reference, simulate_competing

COLUMNS = ["x", "treated", "spared"]
FORMULA = "Surv(stop, event) ~ x + treated + spared"
fine_gray = partial(sf.fine_gray, competing="status == 2")
each_crr = pytest.mark.parametrize(
    "case",
    [case for case in reference("competing") if case["source"] == "crr"],
    ids=lambda case: case["formula"],
)


@each_crr
def test_without_the_penalty_it_is_crr(case):
    data = load(case["data"])
    fit = sf.fine_gray(case["formula"], data, competing=case["competing"], firth=False)
    assert_allclose([*fit.coef, fit.loglik], [*case["coef"], case["loglik"]], rtol=1e-7)
    assert_allclose(fit.vcov, case["inverse_information"], rtol=1e-6)
    assert_allclose(fit.with_cov("HC0").vcov, case["vcov"], rtol=1e-6)
    assert_allclose(fit.incidence(data[:2], case["times"]).incidence, case["incidence"], rtol=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_weighted_strata_and_profile_limits_by_brute_force(ties):
    data = simulate_competing()
    data.loc[:11, "site"] = 3 + np.arange(12) % 3  # too small for censoring curves of their own
    fit = fine_gray(f"{FORMULA} + strata(site)", data, weights="weight", cov="model", ties=ties)
    options = {"strata": data.site, "curves": data.site.clip(0, 3), "weights": data.weight}
    definition = FineGray(data[COLUMNS], data.stop, data.status, ties=ties, **options)
    assert definition.distance_to_stationary(fit.coef) < 1e-7
    assert fit.separation == {"spared": -1}
    for limit in fit.conf_int(method="profile")[2]:
        assert_allclose(definition.deviance(fit.coef, [0, 0, 1], limit), CHI2_95, atol=1e-4)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_without_censoring_it_is_cox_with_the_competing_rows_kept_at_risk(ties):
    data = simulate_competing().query("status > 0")
    kept = data.assign(stop=data.stop.where(data.event, 99))
    options = {"ties": ties, "cluster": np.arange(len(data)) % 11}
    found, cox = fine_gray(FORMULA, data, **options), sf.cox(FORMULA, kept, **options)
    assert_same_fit(found, cox)
    for kind in ("martingale", "schoenfeld", "dfbeta"):
        assert_allclose(found.residuals(kind), cox.residuals(kind), atol=1e-7)
    assert_allclose(found.leverage, cox.leverage, atol=1e-7)
    assert_allclose(found.check_ph("log").table, cox.check_ph("log").table, rtol=1e-6)
    incidence, survival = found.incidence(data[:3], [4, 8]), cox.survival(data[:3], [4, 8])
    assert_allclose(1 - incidence.incidence, survival.survival, atol=1e-7)
    assert_allclose(incidence.se, survival.se, atol=1e-7)


def test_a_competing_event_can_end_a_separation():
    data = pd.DataFrame({"stop": [1, 2, 3, 4, 5], "status": [2, 1, 1, 1, 0], "x": [1, 1, 1, 0, 0]})
    formula = "Surv(stop, status == 1) ~ x"
    assert sf.cox(formula, data).separation == {"x": 1}
    assert fine_gray(formula, data).separation == {}
    with pytest.raises(sf.SeparationError, match="spared"):
        fine_gray(FORMULA, simulate_competing(), firth=False)


def test_arrays_give_the_same_fit():
    data = simulate_competing()
    found = sf.arrays.fine_gray(
        data[COLUMNS], data.stop, data.event, data.status == 2, strata=data.site
    )
    assert_same_fit(found, fine_gray(f"{FORMULA} + strata(site)", data))


def test_scan_and_select_agree_with_single_fits():
    data = simulate_competing(400)
    data["rare"], data["gappy"] = 1.0 * (data.index % 45 == 0), data.z.where(data.index % 7 > 0)
    table = sf.scan(fine_gray("Surv(stop, event) ~ x", data), data[["rare", "gappy", "spared"]])
    for name, found in table.iterrows():
        single = fine_gray(f"Surv(stop, event) ~ x + {name}", data)
        assert_allclose([found.estimate, found.se], [single.coef[1], single.se[1]], rtol=2e-3)
    best = sf.select(fine_gray("Surv(stop, event) ~ x + rare", data)).best
    fits = [fine_gray(f"Surv(stop, event) ~ {t}", data) for t in ("1", "x", "rare", "x + rare")]
    assert_allclose(best.aicf, min(fit.aicf for fit in fits))


def test_a_large_fit_starts_from_a_sample_and_ends_at_the_same_place():
    data = simulate_competing(30_000)
    formula = "Surv(stop, event) ~ x + z + strata(site)"
    assert_allclose(
        fine_gray(formula, data).coef, fine_gray(formula, data, init=[0, 0]).coef, atol=1e-7
    )


def test_the_standardized_incidence_is_the_average_of_the_rows():
    data = simulate_competing()
    fit = fine_gray(FORMULA, data)
    found = sf.standardize(fit, "treated", times=6)
    risks = [fit.incidence(data.assign(treated=value), 6).incidence.mean() for value in (0, 1)]
    assert found.measure == "cumulative incidence"
    assert_allclose(found.estimates.estimate, risks)
    assert_allclose(found.difference.estimate, risks[1] - risks[0])
    assert_allclose(found.ratio.estimate, risks[1] / risks[0])
    for frame in (found.estimates, found.difference, found.ratio):
        assert ((frame.lower < frame.estimate) & (frame.estimate < frame.upper)).all()


def test_the_notes_on_bands_speak_of_incidence():
    data = simulate_competing()
    fit = fine_gray(FORMULA, data)
    late = 2 * data.stop.max()
    curve, averaged = fit.incidence(data[:1], late), sf.standardize(fit, "treated", times=late)
    assert curve.upper[0] == 1
    for note in (curve.attrs["note"], " ".join(averaged.notes)):
        assert "An upper limit of incidence is at least" in note
        assert "and 1 if there are none" in note
        assert "survival" not in note


@pytest.mark.parametrize(
    ("formula", "competing", "message"),
    [
        ("Surv(stop, status > 0) ~ x", "status == 2", "`status > 0` and `status == 2` both hold"),
        ("Surv(stop, event) ~ x", None, "If no event competes"),
        ("Surv(stop, event) ~ x", "status", "must be 0/1"),
        ("Surv(stop, event) ~ x", "died == 1", "died"),
        ("Surv(stop, event) ~ status", "status == 2", "uses the outcome's event"),
        ("Surv(start, stop, event) ~ x", "status == 2", "cannot have start times"),
        ("Surv(stop, event) ~ x + x:log(stop)", "status == 2", "changes with time"),
    ],
)
def test_bad_input(formula, competing, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fine_gray(formula, simulate_competing(), competing=competing)


def test_refusals_say_what_to_use():
    data = simulate_competing()
    fit = fine_gray(FORMULA, data)
    for call, remedy in [
        (fit.survival, "incidence"),
        (fit.concordance, "cox"),
        (partial(sf.collinearity_test, fit, data[["z"]]), "scan"),
        (sf.cox(FORMULA, data).incidence, "fine_gray"),
    ]:
        with pytest.raises(sf.InputError, match=remedy):
            call()


def test_a_blank_cause_does_not_drop_all_the_censored_rows():
    data = load("survival.pbc")
    data = data.assign(cause=data.status.map({1: "transplant", 2: "death"}))
    formula, competing = "Surv(time, cause == 'transplant') ~ sex", "cause == 'death'"
    for call in (sf.fine_gray, sf.kaplan_meier):
        with pytest.raises(sf.InputError, match="nobody is censored"):
            call(formula, data, competing=competing)
        assert not len(call(formula, data.dropna(subset="cause"), competing=competing).dropped)
    filled = sf.fine_gray(formula, data.fillna({"cause": "alive"}), competing=competing)
    assert_allclose(filled.coef, fine_gray("Surv(time, status == 1) ~ sex", data).coef)


def test_reports_count_the_competing_events():
    data = load("survival.pbc").assign(copies=2)
    formula = "Surv(time, status == 1) ~ age + C(stage)"
    fit = fine_gray(formula, data, frequencies="copies")
    deaths = 2 * (data.dropna(subset="stage").status == 2).sum()
    for result in (fit, sf.pool([fit, fit])):
        assert f"50 events, {deaths} competing events" in str(result)
        assert f"50 events and {deaths} competing events" in result.describe()
    with pytest.raises(sf.InputError, match='such as "status == 2"'):
        sf.fine_gray(formula, data, competing=2)
