"""Effects that vary with time: R's tt(), the same model on split rows, and what is refused."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import steadfit as sf
from brute_force import CHI2_95
from brute_force_survival import TimeVaryingCox
from checks import assert_same_fit
from datasets import load, reference, simulate_survival

FORMULA = "Surv(stop, event) ~ x + treated + treated:log(stop)"


def split(data):
    """A row for each whole unit of time at risk."""
    rows = data.loc[data.index.repeat(data.stop - data.start)].rename_axis("id").reset_index()
    start = rows.start + rows.groupby("id").cumcount()
    return rows.assign(start=start, stop=start + 1, event=rows.event & (start + 1 == rows.stop))


@pytest.mark.parametrize(
    "case", [c for c in reference("competing") if c["source"] == "coxph"], ids=lambda c: c["ties"]
)
def test_without_the_penalty_it_is_coxph(case):
    fit = sf.cox(case["formula"], load(case["data"]), ties=case["ties"], firth=False)
    assert_allclose([*fit.coef, fit.loglik], [*case["coef"], case["loglik"]], rtol=1e-7)
    assert_allclose(fit.vcov, case["vcov"], rtol=1e-6)


def test_profile_limits_by_brute_force():
    data = simulate_survival()
    fit = sf.cox("Surv(stop, event) ~ x + spared + spared:log(stop)", data)
    varying = lambda t: data.spared * np.log(t)  # noqa: E731
    definition = TimeVaryingCox(data[["x", "spared"]], varying, data.stop, data.event)
    assert definition.distance_to_stationary(fit.coef) < 1e-7
    for limit in fit.conf_int()[2]:
        assert_allclose(definition.deviance(fit.coef, [0, 0, 1], limit), CHI2_95, atol=1e-4)


@pytest.mark.parametrize(
    "terms",
    [
        "x + treated + treated:log(stop) + strata(site)",
        "x + x:stop + treated:I(stop > 5) + offset(shift)",
        "treated + x + treated:x:sqrt(stop)",
    ],
)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_it_is_the_model_on_split_rows(terms, ties):
    data = simulate_survival().assign(clinic=np.arange(80) % 13)
    fit = partial(sf.cox, f"Surv(start, stop, event) ~ {terms}", ties=ties, frequencies="copies")
    assert_same_fit(fit(data), fit(split(data)))
    robust = partial(fit, firth=False, cluster="clinic")
    found, expected = robust(data), robust(split(data))
    assert_allclose([found.se, found.df], [expected.se, expected.df], rtol=1e-6)


def test_late_entry_at_many_times_by_brute_force():
    data, rng = simulate_survival(), np.random.default_rng(0)
    data = data.assign(start=data.start + rng.random(80), stop=data.stop + 1 + rng.random(80))
    fit = sf.cox("Surv(start, stop, event) ~ x + treated + treated:stop", data)
    varying = lambda t: data.treated * t  # noqa: E731
    columns = data[["x", "treated"]]
    definition = TimeVaryingCox(columns, varying, data.stop, data.event, start=data.start)
    assert definition.distance_to_stationary(fit.coef) < 1e-7
    assert_allclose(fit.vcov, definition.vcov(fit.coef), rtol=1e-7)


def test_factors_are_coded_beside_the_baseline():
    data = simulate_survival()
    fit = sf.cox("Surv(stop, event) ~ C(site) * log(stop)", data)
    assert fit.names[2:] == ("C(site)[T.1]:log(stop)", "C(site)[T.2]:log(stop)")
    data = data.assign(one=data.site == 1, two=data.site == 2)
    by_hand = sf.cox("Surv(stop, event) ~ one + two + (one + two):log(stop)", data)
    assert_allclose(fit.coef, by_hand.coef, atol=1e-7)
    periods = sf.cox("Surv(stop, event) ~ treated:C(stop > 5)", data)
    change = sf.cox("Surv(stop, event) ~ treated + treated:I(stop > 5)", data)
    assert_allclose(periods.coef, change.coef.cumsum(), atol=1e-7)


@pytest.mark.parametrize("seed", range(20, 45))
def test_separation_is_that_of_the_split_rows(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        rng.integers(0, [2, 2, 3, 3, 5], (16, 5)), columns=["a", "b", "event", "start", "stop"]
    )
    data = data.assign(event=data.event == 0, stop=data.start + data.stop + 1)
    formula = f"Surv(start, stop, event) ~ b + a + a:{'stop' if seed % 2 else 'I(stop > 3)'}"
    fit = partial(sf.cox, formula, dependent="drop")
    assert fit(data).separation == fit(split(data)).separation


def test_a_group_with_no_early_exits():
    data = simulate_survival()
    data = data[(data.treated == 0) | (data.stop > 5)]
    fit = sf.cox("Surv(stop, event) ~ treated:C(stop > 5)", data)
    assert fit.separation == {"treated:C(stop > 5)[False]": -1}


def test_dependent_columns_and_pickles():
    data = simulate_survival().assign(twin=lambda d: 2 * d.treated)
    formula = "Surv(stop, event) ~ x + treated + twin + (treated + twin):log(stop)"
    fit = sf.cox(formula, data, dependent="drop")
    assert fit.omitted == ("twin", "twin:log(stop)")
    assert_same_fit(pickle.loads(pickle.dumps(fit)), sf.cox(FORMULA, data))


@pytest.mark.parametrize("seed", range(12))
def test_the_columns_omitted_are_those_of_the_split_rows(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        rng.integers(0, [2, 2, 3, 4, 4], (12, 5)), columns=["a", "b", "event", "start", "stop"]
    )
    data = data.assign(event=data.event > 0, stop=data.start + data.stop + 1, twin=2 * data.b)
    terms = "b + twin + a + a:I(stop > 2) + a:I(stop > 4) + b:I(stop > 3)"
    fit = sf.cox(f"Surv(start, stop, event) ~ {terms}", data, dependent="drop")
    assert fit.omitted == sf.cox(fit.formula, split(data), dependent="drop").omitted


def test_a_large_fit_finds_the_truth():
    rng, n = np.random.default_rng(0), 40_000
    treated = rng.integers(0, 2, n)  # whose hazard is 1.5 √t, against 1
    time = rng.exponential(size=n) ** (1 / (1 + treated / 2))
    data = {"x": rng.normal(size=n), "treated": treated, "stop": time.clip(0, 1), "event": time < 1}
    fit = sf.cox(FORMULA, data)
    assert np.abs((fit.coef - [0, np.log(1.5), 0.5]) / fit.se).max() < 3
    with pytest.raises(sf.InputError, match=r"split rows.*the limit is 5,000,000"):
        sf.cox("Surv(stop, event) ~ x + x:log(stop)", data)
    assert len(sf.cox("Surv(stop, event) ~ x + np.round(x):log(stop)", data).coef) == 2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(stop, event) ~ x + log(stop)", "x:log"),
        ("Surv(stop, event) ~ x + I(x * stop)", "x:log"),
        ("Surv(stop, event) ~ x:stop + strata(stop > 3)", "uses the outcome's time"),
        ("Surv(stop - start, event) ~ x:log(stop)", "the time's column alone"),
        ("Surv(np.ceil(stop / 3), event) ~ x:log(stop)", "differs between events"),
    ],
)
def test_other_uses_of_the_time_are_refused(formula, message):
    with pytest.raises(sf.InputError, match=message):
        sf.cox(formula, simulate_survival())


def test_what_needs_one_linear_predictor_is_refused():
    data = simulate_survival()
    fit = sf.cox(FORMULA, data)
    calls = [fit.predict, fit.predict_interval, fit.design, fit.concordance, fit.check_ph]
    calls += [partial(analysis, fit) for analysis in (sf.select, sf.univariable, sf.plot.residuals)]
    calls += [partial(analysis, fit, data[["z"]]) for analysis in (sf.scan, sf.collinearity_test)]
    calls += [
        partial(sf.effect, fit, "treated"),
        partial(sf.subgroups, fit, "treated", "site"),
    ]
    calls += [partial(sf.paper_table, fit, univariable=True)]
    for call in calls:
        with pytest.raises(sf.InputError, match="changes with time"):
            call()
    assert "treated" in str(sf.paper_table(fit))


def test_the_advice_of_check_ph_can_be_followed():
    data, formula = load("survival.veteran"), "Surv(time, status) ~ C(trt) + karno"
    assert "Add karno:log(time) to the formula" in str(sf.cox(formula, data).check_ph())
    assert sf.cox(f"{formula} + karno:log(time)", data).pvalues()[-1] < 0.01


@pytest.mark.parametrize("function", ["log(stop)", "I(stop > 5)"])
def test_the_figure_draws_the_contrast(function):
    data = simulate_survival()
    fit = sf.cox(f"Surv(stop, event) ~ x + C(treated) + C(treated):{function}", data)
    times, ratios = sf.plot.hazard_ratio(fit, ax=Figure().subplots()).lines[-1].get_data()
    f = np.log(times) if function == "log(stop)" else times > 5
    assert_allclose(np.log(ratios), fit.coef[1] + fit.coef[2] * f)
    assert_allclose(times[[0, -1]], data.stop[data.event].agg(["min", "max"]))


def without_events(size, rows=120):
    """A group that has none, and is followed to the end as nearly everyone is."""
    rng, stop = np.random.default_rng(0), np.full(rows, 12)
    stop[-12:] = np.arange(1, 13)
    data = {"g": 1.0 * (np.arange(rows) < size), "x": rng.normal(size=rows), "start": 0}
    return pd.DataFrame(data).assign(stop=stop, event=np.arange(rows) >= rows - 12)


def test_a_sandwich_keeps_the_error_of_the_trend_in_a_group_without_events():
    fit = sf.cox("Surv(stop, event) ~ x + g + g:log(stop)", without_events(40))
    robust = fit.with_cov("CR0", np.arange(120) % 20)
    ratios = np.linalg.eigvals(np.linalg.solve(fit.vcov[1:, 1:], robust.vcov[1:, 1:]))
    # The pseudo-observations give the model's variance, and the small residuals add to it.
    assert 1 <= ratios.min() <= ratios.max() < 2


def test_the_penalty_alone_is_no_evidence_at_any_time():
    data = without_events(1)
    fit = sf.cox("Surv(stop, event) ~ x + g + g:log(stop)", data)
    rows = split(data).assign(trend=lambda rows: rows.g * np.log(rows.stop))
    expected = sf.cox("Surv(start, stop, event) ~ x + g + trend", rows)
    for time in (1, 2, 5, 12, 100):
        found, wanted = (f.contrast([0, 1, np.log(time)]) for f in (fit, expected))
        assert (found.pvalue == 1) == (time <= 12)
        assert_allclose([found.pvalue, found.lower], [wanted.pvalue, wanted.lower], atol=1e-4)
    for names in (["g", "g:log(stop)"], ["x", "g", "g:log(stop)"]):
        other = expected.test(*names[:-1], "trend")
        assert_allclose(fit.test(*names).statistic, other.statistic, atol=1e-4)
    assert len(sf.plot.profile(fit, "g", ax=Figure().subplots()).get_legend().get_texts()) == 2


def test_a_column_of_the_period_alone_is_named_as_dependent():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        time, event, x = rng.exponential(3, 40), rng.random(40) < 0.7, rng.normal(size=40)
        late = time > 2
        start = np.r_[np.zeros(40), np.full(late.sum(), 2.0)]
        outcome = np.r_[np.minimum(time, 2), time[late]], np.r_[event & ~late, event[late]]
        X = np.c_[np.r_[x, x[late]], start > 0]
        with pytest.raises(sf.InputError, match="'x1' is constant within every risk set"):
            sf.arrays.cox(X, *outcome, start=start)


def test_a_copy_of_the_time_in_a_product_is_refused():
    data = load("survival.veteran")
    data = data.assign(years=(data.time / 365.25).round(2), logged=np.log(data.time))
    for formula in ("years, status) ~ karno * log(time)", "time, status) ~ karno + karno:logged"):
        with pytest.raises(sf.InputError, match="in the order of the outcome's time"):
            sf.cox(f"Surv({formula}", data)
    data = simulate_survival()
    rows = split(data).assign(visit=lambda rows: rows.stop + 1)
    found = sf.cox("Surv(start, stop, event) ~ x + x:visit", rows)
    assert rows.visit.nunique() >= 12
    assert_allclose(found.coef, sf.cox("Surv(start, stop, event) ~ x + x:I(stop + 1)", data).coef)


def test_a_period_that_was_computed_from_the_time_is_refused():
    data = load("survival.veteran").assign(zero=0)
    names = ["soon", "later", "after that"]
    data = data.assign(
        late=data.time > 90,
        early=data.time <= 90,
        inverse=1 / data.time,
        period=pd.cut(data.time, [0, 30, 90, 999], labels=names),
    )
    for frame in (data, data.astype({"period": str})):
        for terms in (
            "karno:period",
            *(f"karno + karno:{c}" for c in ("late", "early", "inverse")),
        ):
            for outcome in ("time, status", "zero, time, status"):
                with pytest.raises(sf.InputError, match=r"x:I\(time > 90\) for a step"):
                    sf.cox(f"Surv({outcome}) ~ {terms}", frame)
    assert sf.cox("Surv(time, status) ~ karno * late", data).separation == {"late": -1}
    with pytest.raises(sf.InputError, match="add time - zero to the data as one column"):
        sf.cox("Surv(time - zero, status) ~ karno * log(time - zero)", data)


def test_the_number_of_a_period_is_no_copy_of_the_time():
    data = load("survival.veteran").query("time <= 300")
    periods = (
        data[data.time > start].assign(start=start, period=start // 15 + 1)
        for start in range(0, 300, 15)
    )
    rows = pd.concat(periods).assign(stop=lambda rows: rows.time.clip(upper=rows.start + 15))
    rows["died"] = rows.status * (rows.time == rows.stop)
    found = sf.cox("Surv(start, stop, died) ~ karno + karno:period", rows)
    expected = sf.cox("Surv(time, status) ~ karno + karno:np.ceil(time / 15)", data)
    assert_allclose(found.coef, expected.coef)
    for term in ("log(time)", "I(time > 90)"):  # each subject's last stop
        with pytest.raises(sf.InputError, match=r"'time' puts the events.*x:log\(stop\)"):
            sf.cox(f"Surv(start, stop, died) ~ karno + karno:{term}", rows)
    rows["half"] = np.where(rows.start < 90, "first", "second")
    found = sf.cox("Surv(start, stop, died) ~ karno:half", rows)
    assert_allclose(found.coef, sf.cox("Surv(time, status) ~ karno:C(time > 90)", data).coef)


def test_the_figure_says_what_it_holds_fixed_and_draws_no_part_of_an_effect():
    data = load("survival.veteran")

    def drawn(terms, effect):
        fit = sf.cox(f"Surv(time, status) ~ {terms}", data)
        return fit, sf.plot.hazard_ratio(fit, effect, ax=Figure().subplots())

    fit, ax = drawn("C(trt) * karno + (C(trt) + karno):log(time)", "trt")
    assert ax.get_ylabel() == "Hazard ratio: trt: 2 vs 1 (at karno = 0)"
    times, ratios = ax.lines[-1].get_data()
    expected = sf.effect(fit, "trt", at={"karno": 0, "time": times[:3]}, exponentiate=True)
    assert_allclose(ratios[:3], expected.estimate)
    for terms, effect in [
        ("karno + karno:log(time):strata(trt)", "karno:strata(trt)[1]"),
        ("ns(age, df=2) * log(time)", "ns(age, df=2)[1]"),
        ("(age + I(age**2)) * log(time)", "age"),
    ]:
        with pytest.raises(sf.InputError, match="takes other coefficients too"):
            drawn(terms, effect)
