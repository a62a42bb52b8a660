"""Unadjusted curves: R's numbers, limits that keep their coverage, and bad input."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import steadfit as sf
from datasets import load, reference, repeat_rows, simulate_competing


def from_r(source):
    cases = [case for case in reference("competing") if case["source"] == source]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["formula"])


@from_r("survfit")
def test_survival_is_that_of_r(case):
    curves = sf.kaplan_meier(case["formula"], load(case["data"]), method="wald")
    table = curves.table(case["times"])
    for column in ("survival", "se", "lower", "upper", "at_risk"):
        expected = np.array(case[column], float)
        known = ~np.isnan(expected)
        assert_allclose(table[column][known], expected[known], atol=1e-10)
    means = curves.restricted_mean(case["horizon"])
    assert_allclose(means[["estimate", "se"]].T, [case["mean"], case["mean_se"]], rtol=1e-9)
    assert_allclose(curves.median, np.nan_to_num(np.array(case["median"], float), nan=np.inf))
    assert_allclose(curves.test.statistic, case["statistic"], rtol=1e-9)
    assert (curves.test.method, curves.test.df) == ("log-rank", len(curves.groups) - 1)


@from_r("cuminc")
def test_incidence_is_that_of_r(case):
    curves = sf.kaplan_meier(case["formula"], load(case["data"]), competing="status == 2")
    table = curves.table(case["times"])
    assert_allclose(table[["incidence", "se"]].T, [case["incidence"], case["se"]], atol=1e-10)
    assert_allclose(curves.test.statistic, case["statistic"], rtol=1e-9)
    assert "Gray's test" in str(curves)


def test_without_censoring_the_time_lost_is_a_plain_mean():
    data = simulate_competing().query("status > 0")
    found = sf.kaplan_meier("Surv(stop, status == 1) ~ treated", data, competing="status == 2")
    lost = ((data.status == 1) * (9 - data.stop).clip(0)).groupby(data.treated)
    means = found.restricted_mean(9)
    assert_allclose(means.estimate, lost.mean())
    assert_allclose(means.se, lost.std(ddof=0) / np.sqrt(lost.size()))
    assert_allclose(means.difference.iloc[1], lost.mean().diff().iloc[1])


def test_limits_are_exact_for_no_events_and_for_all():
    data = {"time": [2.0] * 10 + [3.0] * 10, "status": [2] * 10 + [0] * 10}
    none = sf.kaplan_meier("Surv(time, status == 1) ~ 1", data | {"status": [1] * 20})
    lower = stats.binomtest(20, 20).proportion_ci().low
    assert_allclose(none.table([0, 1]).lower, [1, lower])
    data["event"] = np.zeros(20)
    competed = sf.kaplan_meier("Surv(time, event) ~ 1", data, competing="status == 2")
    assert_allclose(competed.table([1, 2.5, 4]).upper, [1 - lower, 1 - lower, 1])
    every = sf.kaplan_meier("Surv(time, event) ~ 1", {"time": np.ones(20), "event": np.ones(20)})
    assert_allclose(every.table([1, 5])[["lower", "upper"]], [[0, 1 - lower]] * 2)


@pytest.mark.parametrize("competing", [0, 0.7])
def test_coverage_from_before_the_first_event_to_after_the_last(competing):
    rng, times, covered = np.random.default_rng(0), np.array([0.02, 0.1, 0.5, 1.5, 3]), []
    risk = -np.expm1(-(1 + competing) * times) / (1 + competing)
    for _ in range(10):
        ends = rng.exponential(size=(3, 1250)) / np.array([[0.4], [1], [competing or 1e-9]])
        data = {"time": ends.min(0), "status": ends.argmin(0), "sample": np.arange(1250) % 50}
        other = data["status"] == 2 if competing else None
        table = sf.kaplan_meier("Surv(time, status == 1) ~ sample", data, competing=other).table(
            times
        )
        truth = np.tile(risk if competing else 1 - risk, 50)
        covered.append(((table.lower <= truth) & (truth <= table.upper)).to_numpy().reshape(50, -1))
    assert np.vstack(covered).mean(axis=0).min() > 0.92


def test_frequencies_are_repeated_rows():
    data, formula = simulate_competing(), "Surv(stop, status == 1) ~ treated + site"
    counted = sf.kaplan_meier(formula, data, competing="status == 2", frequencies="copies")
    repeated = sf.kaplan_meier(formula, repeat_rows(data, data.copies), competing="status == 2")
    assert counted.groups[1] == "treated=0, site=1"
    assert_frame_equal(counted.table(), repeated.table())
    assert_allclose(counted.test.statistic, repeated.test.statistic)


def test_competing_is_a_condition_a_column_or_an_array():
    data = simulate_competing().assign(**{"other cause": lambda d: 1.0 * (d.status == 2)})
    data.loc[5, ["status", "other cause"]] = np.nan
    ways = ["status == 2", "other cause", "`other cause` > 0", data["other cause"].to_numpy()]
    first, *others = (sf.kaplan_meier("Surv(stop, event) ~ 1", data, competing=way) for way in ways)
    for curves in others:
        assert_frame_equal(curves.table(), first.table())
        assert_array_equal(curves.dropped, [5])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(stop, status > 0) ~ 1", {"competing": "status == 2"}, "both hold in"),
        ("Surv(stop, status) ~ 1", {}, "must be 0/1"),
        ("Surv(stop, event) ~ 1", {"competing": "status"}, "must be 0/1"),
        ("Surv(stop, event) ~ 1", {"competing": "status = 2"}, "cannot be read"),
        ("Surv(stop, event) ~ status", {"competing": "status == 2"}, "uses the outcome's event"),
        ("Surv(stop, event) ~ I(stop > 3)", {}, "uses the outcome's time"),
        ("Surv(stop, event) ~ x", {}, "80 curves"),
        ("Surv(stop, event) ~ offset(x)", {}, "no use for offset"),
        ("Surv(x, event) ~ 1", {}, "not be negative"),
        ("stop ~ treated", {}, "must be Surv"),
        ("Surv(stop, event) ~ 1", {"method": "log"}, "not known"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.kaplan_meier(formula, simulate_competing(), **options)


def test_what_the_data_cannot_show_is_refused():
    data = pd.DataFrame({"time": [1, 2, 3, 4], "event": 0, "arm": list("abab")})
    curves = sf.kaplan_meier("Surv(time, event) ~ arm", data)
    with pytest.raises(sf.InputError, match="past the follow-up of the group 'arm=a'"):
        curves.restricted_mean(3.5)
    with pytest.raises(sf.InputError, match="cannot be compared"):
        _ = curves.test
    assert "not reached" in str(curves)
    late = sf.kaplan_meier(
        "Surv(start, stop, event) ~ site", simulate_competing(), competing="status == 2"
    )
    with pytest.raises(sf.InputError, match="late entry"):
        _ = late.test


@pytest.mark.parametrize(
    ("competing", "column"), [(None, "survival"), ("status == 2", "incidence")]
)
def test_the_figure_draws_the_table(competing, column):
    curves = sf.kaplan_meier(
        "Surv(stop, event) ~ treated", simulate_competing(), competing=competing
    )
    ax = sf.plot.survival(curves, labels={"treated": "Arm"}, level=0.9, ax=Figure().subplots())
    assert_allclose(np.concatenate([line.get_ydata() for line in ax.lines]), curves.table()[column])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Arm: 0", "Arm: 1"]
    assert column in ax.get_ylabel().lower()


def test_groups_are_named_by_their_column():
    curves = sf.kaplan_meier("Surv(time, status) ~ C(trt, levels=[2, 1])", load("survival.veteran"))
    assert curves.groups == ("trt=2", "trt=1")


def test_rows_with_no_time_at_risk_are_counted_apart():
    data = {"start": [0, 0, 2, 0], "stop": [1, 3, 2, None], "event": [1, 0, 1, 1]}
    text = str(sf.kaplan_meier("Surv(start, stop, event) ~ 1", data))
    assert "1 dropped for missing values, 1 dropped for start = stop (with 1 event)" in text
