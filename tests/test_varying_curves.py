"""Predictions, curves and effects where effects vary with time, and restricted means."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from datasets import load, reference, repeat_rows, simulate_competing, simulate_survival
from jackknife import jackknife_error, row_influence
from saved_models import FOLDER
from test_time_varying import FORMULA, split

BANDS = ["survival", "se", "lower", "upper"]
FULL = "x + treated + treated:log(stop) + round:I(stop > 5) + strata(site) + offset(shift)"
FRAMES = "estimates", "difference", "ratio"


@pytest.fixture
def data():
    return simulate_survival().assign(round=lambda d: d.z.round(), pair=np.arange(80) // 2)


@pytest.mark.parametrize("case", reference("varying"), ids=lambda case: case["ties"])
def test_curves_are_those_of_survfit_along_a_path(case):
    veteran = load("survival.veteran")
    fit = sf.cox(case["formula"], veteran, ties=case["ties"], firth=False)
    rows = veteran.iloc[case["rows"]].drop(columns=["time", "status"])
    curves = fit.survival(rows, case["times"], method="wald")
    assert_allclose(curves[BANDS], case["curves"], rtol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_penalized_curves_add_up_the_hazard_of_the_split_rows(data, ties):
    fit = partial(sf.cox, ties=ties, frequencies="copies")
    whole = fit(f"Surv(start, stop, event) ~ {FULL}", data)
    parts = fit(f"Surv(start, stop, event) ~ {FULL}", split(data))
    baseline = parts.baseline_hazard()
    pd.testing.assert_frame_equal(whole.baseline_hazard(), baseline, rtol=1e-7)
    for row in range(4):
        own = baseline[baseline.stratum == f"site={data.site[row]}"]
        path = data.iloc[[row] * len(own)].assign(stop=own.time.to_numpy())
        intervals = whole.predict_interval(path, time="stop"), parts.predict_interval(path)
        assert_allclose(*intervals, atol=1e-7)
        rises = np.diff(own.cumulative_hazard, prepend=0) * parts.predict(path, "response")
        curve = whole.survival(data.iloc[[row]], own.time)
        assert_allclose(-np.log(curve.survival), rises.cumsum(), rtol=1e-7)


def test_a_lower_limit_is_at_most_the_exact_one_for_no_events(data):
    fit, times = sf.cox(f"Surv(stop, event) ~ {FULL}", data), [0.5, 2, 9.5, 99]
    found, plain = (fit.survival(data.head(4), times, method=m) for m in (None, "wald"))
    events, exact = np.unique(data.stop[data.event]), []
    for row, time in zip(found.row, found.time, strict=True):
        risks = fit.predict(kind="response", time=events[events <= time].max(initial=events[0]))
        total = risks[(data.site == data.site[row]) & (time <= data.stop)].sum()
        exact.append(0.025 ** (risks[row] / total) if total else 0)
    assert_allclose(found.lower, np.minimum(plain.lower, exact))


def adjusted(fit, **options):
    result = sf.standardize(fit, "treated", method="wald", **options)
    return pd.concat([result.estimates, result.difference])


def test_sandwich_errors_are_the_infinitesimal_jackknifes(data):
    data = data.head(30).assign(site=data.site > 0)
    formula = "Surv(stop, event) ~ x + treated + round:log(stop) + treated:stop + strata(site)"

    def results(weights, **covariance):
        fit = sf.cox(formula, data, weights=weights, firth=False, **covariance)
        curves = fit.survival(data.head(4), [4, 9]).rename(columns={"survival": "estimate"})
        return pd.concat([curves, adjusted(fit, times=[4, 9]), adjusted(fit, horizon=8.5)])

    influence = row_influence(lambda w: results(w, cov="model").estimate.to_numpy(), data.weight)
    assert_allclose(
        results(data.weight, cov="HC0").se, jackknife_error(influence, data.index), 1e-5
    )
    clustered = results(data.weight, cov="CR0", cluster="pair")
    assert_allclose(clustered.se, jackknife_error(influence, data.pair), 1e-5)


@pytest.mark.parametrize("trend", [True, False])
def test_the_model_errors_of_averages_by_their_definition(data, trend):
    formula = FORMULA if trend else "Surv(stop, event) ~ x + treated"
    fit, times = sf.cox(formula, data, ties="breslow"), np.unique(data.stop[data.event])
    events = np.array([data.event[data.stop == t].sum() for t in times])
    at_risk = data.stop.to_numpy()[:, None] >= times

    def risks(b, treated):
        trends = np.outer(treated, b[1] + (b[2] if trend else 0) * np.log(times))
        return np.exp(b[0] * data.x.to_numpy()[:, None] + trends)

    def by_row(parameters):
        b, counts = np.split(parameters, [len(fit.coef)])
        rises = counts / (risks(b, data.treated) * at_risk).sum(axis=0)
        curves = [np.exp(-(risks(b, np.full(80, a)) * rises).cumsum(axis=1)) for a in (0, 1)]
        widths = np.diff(np.append(times, np.inf).clip(max=8.5))
        untreated, treated = (np.c_[c[:, 5], times[0] + c @ widths] for c in curves)
        return np.stack([untreated, treated, treated - untreated], axis=2).reshape(80, 6)

    point = np.append(fit.coef, events)
    steps = 1e-6 * np.eye(len(point))
    slopes = np.array([(by_row(point + h) - by_row(point - h)).mean(axis=0) / 2e-6 for h in steps])
    of_coef, of_counts = np.split(slopes, [len(fit.coef)])
    variance = np.diag(of_coef.T @ fit.vcov @ of_coef) + events @ of_counts**2
    found = pd.concat([adjusted(fit, times=times[5]), adjusted(fit, horizon=8.5)])
    assert_allclose(found.estimate, by_row(point).mean(axis=0))
    assert_allclose(found.se**2, variance + by_row(point).var(axis=0) / 80, rtol=1e-6)


def test_frequencies_order_and_far_columns_change_nothing(data):
    formula = f"Surv(stop, event) ~ {FULL} + round"
    other = repeat_rows(data, data.copies)[::-1].assign(round=lambda d: d["round"] + 2000)
    counted, repeated = sf.cox(formula, data, frequencies="copies"), sf.cox(formula, other)
    curves = counted.survival(data.tail(1)), repeated.survival(other.head(1))
    assert_allclose(curves[0][BANDS], curves[1][BANDS], rtol=1e-6)
    for options in {"times": [3, 9, 30]}, {"horizon": [4, 9]}:
        first, second = (sf.standardize(fit, "treated", **options) for fit in (counted, repeated))
        for frame in FRAMES:
            assert_allclose(getattr(first, frame), getattr(second, frame), rtol=1e-5, atol=1e-9)


def test_a_restricted_mean_without_covariates_is_near_kaplan_and_meiers():
    data = simulate_competing(2000)
    fits = sf.cox, partial(sf.fine_gray, competing="status == 2")
    for fit, competing in zip(fits, (None, "status == 2"), strict=True):
        model = fit("Surv(stop, status == 1) ~ strata(treated)", data, ties="efron")
        found = sf.standardize(model, "treated", horizon=8)
        curves = sf.kaplan_meier("Surv(stop, status == 1) ~ treated", data, competing=competing)
        expected = curves.restricted_mean(8)
        assert_allclose(found.estimates, expected[list(found.estimates)], rtol=0.1)
        assert found.measure.endswith("time lost" if competing else "survival time")
        assert "Restricted mean" in str(sf.paper_table(found))


def test_a_restricted_mean_before_any_event_is_not_certain(data):
    found = sf.standardize(sf.cox(FORMULA, data), "treated", horizon=0.5).estimates
    assert_array_equal(found[["estimate", "upper"]], 0.5)
    assert found.lower.between(0.45, 0.495).all()


def test_an_effect_is_the_contrast_at_the_time_named(data):
    fit = sf.cox(FORMULA, data)
    effects = sf.effect(fit, "treated", at={"stop": [2, 9]})
    for time, row in zip([2, 9], effects.itertuples(), strict=True):
        expected = fit.contrast([0, 1, np.log(time)])
        assert_allclose([row.estimate, row.lower], [expected.estimate, expected.lower], atol=1e-6)
    assert_allclose(sf.effect(fit, "x", [0, 1]).estimate, fit.coef[0])
    assert_allclose(fit.design(time=3), np.c_[data.x, data.treated, data.treated * np.log(3)])
    assert_allclose(fit.predict(time=3), fit.design(data, time=3) @ fit.coef)


def test_durations_splines_factors_and_omitted_columns(data):
    timed = data.assign(stop=pd.to_timedelta(data.stop, "D"), twin=2 * data.treated)
    terms = "C(site) * ns({0}, df=2) + treated:{0}"
    fit = sf.cox(f"Surv(stop, event) ~ {terms.format('stop')}", data)
    formula = f"Surv(stop, event) ~ {terms} + twin:{{0}}".format("I(stop.dt.total_seconds())")
    other = sf.cox(formula, timed, dependent="drop")
    assert_allclose(other.predict(timed, time=4.5), fit.predict(data, time=4.5), atol=1e-6)
    assert_allclose(other.survival(timed, 7)[BANDS], fit.survival(data, 7)[BANDS], atol=1e-6)
    with pytest.raises(sf.InputError, match="not estimable"):
        other.survival(timed.assign(twin=5))


def test_a_saved_or_pickled_model_predicts(data, tmp_path):
    fit, rows = sf.cox(f"Surv(stop, event) ~ {FULL}", data), data.drop(columns="stop")
    fit.save(tmp_path / "model")
    for model in sf.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(model.survival(rows).survival, fit.survival(rows).survival, rtol=1e-9)
        assert_allclose(model.predict_interval(rows, time=4), fit.predict_interval(rows, time=4))
    assert json.loads((tmp_path / "model").read_text())["version"] == 1
    fit.save(tmp_path / "model", times=[])
    assert "baseline" not in json.loads((tmp_path / "model").read_text())
    assert_allclose(sf.load(tmp_path / "model").predict(rows, time=4), fit.predict(rows, time=4))


def test_the_figure_draws_the_adjusted_curves(data):
    fit = sf.cox(FORMULA, data)
    lines = sf.plot.survival(fit, "treated", ax=Figure().subplots()).lines
    expected = sf.standardize(fit, "treated").estimates.estimate
    assert_allclose(np.concatenate([line.get_ydata() for line in lines]), expected)


def test_what_cannot_be_answered_is_refused(data, tmp_path):
    fit, plain = sf.cox(FORMULA, data), sf.cox("Surv(stop, event) ~ treated", data)
    in_years = sf.cox("Surv(stop / 12, event) ~ treated:log(stop)", data)
    on_split = sf.cox("Surv(start, stop, event) ~ treated + treated:log(stop)", split(data))
    without_time = sf.load(FOLDER / "version-1" / "time_varying_cox.json")
    for call, message in [
        (partial(fit.predict, data), "Say when"),
        (partial(fit.predict, data, time=0), r"log\(stop\)"),
        (partial(plain.predict, time=3), "has none"),
        (partial(in_years.predict, time=3), "could mean"),
        (partial(sf.effect, fit, "stop"), "is the time"),
        (partial(fit.save, tmp_path / "model", times=[3]), "every event time"),
        (partial(without_time.predict, data, time=3), "Fit it again"),
        (partial(on_split.survival, data), "before splitting"),
        (partial(sf.standardize, on_split, "treated", data=data), "before splitting"),
        (partial(sf.standardize, fit, "treated", horizon=99), "no later than 16"),
        (partial(sf.standardize, fit, "treated", horizon=0), "after 0"),
        (partial(sf.standardize, fit, "treated", horizon=3, times=3), "only one"),
        (partial(sf.standardize, sf.ols("x ~ treated", data), "treated", horizon=3), "Cox"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + z + treated", {"frequencies": "copies"}),
        ("x * treated + strata(site)", {"cluster": "pair"}),
        ("x + z + strata(treated)", {}),
        ("x + treated * log(stop)", {}),
    ],
)
def test_many_times_at_once_give_what_a_few_do(terms, options):
    """At many times, rows share polynomials. At a few, each row is computed by itself."""
    rng, n = np.random.default_rng(0), 3000
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "pair": range(n)})
    data[["treated", "site", "copies"]] = rng.integers([0, 0, 1], [2, 2, 4], (n, 3))
    data["stop"] = rng.exponential(size=n) / np.exp(2 * data.x + data.treated)
    data["event"], data["pair"] = rng.random(n) < 0.8, data.pair % 700
    fit = sf.cox(f"Surv(stop, event) ~ {terms}", data, **options)
    times = np.quantile(data.stop, np.linspace(0, 1, 16))
    many, few = (sf.standardize(fit, "treated", times=t, by=data.site) for t in (times, times[::3]))
    for frame in FRAMES:
        expected = getattr(few, frame)
        assert_allclose(getattr(many, frame).loc[expected.index], expected, rtol=1e-6, atol=1e-10)
    horizon = times[4]
    edges = np.unique([0, *data.stop[data.event & (data.stop < horizon)], horizon])
    curves = sf.standardize(fit, "treated", times=edges[:-1], method="wald").estimates.estimate
    areas = sf.standardize(fit, "treated", horizon=horizon).estimates.estimate
    assert_allclose(areas, curves.to_numpy().reshape(2, -1) @ np.diff(edges), rtol=1e-9)


def test_a_tiny_average_keeps_its_digits():
    rng, n = np.random.default_rng(0), 1000
    data = pd.DataFrame({"x": rng.normal(size=n), "treated": np.arange(n) % 2, "event": 1})
    data["stop"] = rng.exponential(size=n) / np.exp(3 * data.treated)
    fit, times = sf.cox("Surv(stop, event) ~ x + treated", data), np.linspace(0.1, 5, 20)
    curves = fit.survival(data.assign(treated=1), times).groupby("time").survival.mean()
    assert curves.min() < 1e-25
    assert_allclose(sf.standardize(fit, "treated", times=times).estimates.estimate[1], curves)


@pytest.mark.parametrize("cov", ["model", "HC3"])
def test_curves_do_not_differ_before_an_effect_begins(cov):
    data = simulate_survival(1500)
    fit = sf.cox("Surv(stop, event) ~ x + treated:I(stop > 5)", data, cov=cov)
    for method in (None, "wald"):
        early = sf.standardize(fit, "treated", method=method).difference.loc[1].loc[:5]
        assert_array_equal(early[["estimate", "pvalue"]], [[0, 1]] * len(early))


@pytest.fixture
def short_level():
    """Nobody with adeno is at risk at an event after day 200. The references differ."""
    veteran = load("survival.veteran").astype({"time": float})
    veteran.loc[veteran.index[veteran.celltype == "adeno"][0], ["time", "status"]] = 200.5, 0

    def fit(*levels):
        data = veteran.assign(celltype=pd.Categorical(veteran.celltype, levels))
        return sf.cox("Surv(time, status) ~ karno + celltype * I(time > 200)", data, firth=False)

    rest = "large", "smallcell", "squamous"
    return fit("adeno", *rest), fit(*rest, "adeno"), fit(*rest[::-1], "adeno")


def test_an_effect_that_needs_an_omitted_column_is_refused(short_level):
    for values, time in (["adeno", "large"], 100), (["smallcell", "large"], 300):
        found = [sf.effect(fit, "celltype", values, at={"time": time}) for fit in short_level]
        assert_allclose([f.estimate[0] for f in found], found[0].estimate[0], rtol=1e-6)
    for fit in short_level:
        with pytest.raises(sf.InputError, match="not estimable at"):
            sf.effect(fit, "celltype", ["adeno", "large"], at={"time": 300})
    for fit, last in (short_level[0], 200), (short_level[2], 999):
        ax = sf.plot.hazard_ratio(fit, "celltype[T.large]", ax=Figure().subplots())
        assert ax.lines[-1].get_xdata().max() == last


def test_predictions_are_refused_from_the_time_that_needs_an_omitted_column(short_level, tmp_path):
    short_level[1].save(tmp_path / "model", limits=False)
    rows = pd.DataFrame({"karno": 60, "celltype": ["large", "squamous", "adeno"]})
    other = short_level[2]
    for fit in short_level[1], sf.load(tmp_path / "model"):
        for some, time in (rows, 200), (rows[:2], 300):
            assert_allclose(fit.survival(some, time).survival, other.survival(some, time).survival)
            assert_allclose(*(np.diff(f.predict(some, time=time)) for f in (fit, other)), 1e-6)
        for call in partial(fit.predict, rows, time=300), partial(fit.survival, rows, 300):
            with pytest.raises(sf.InputError, match=r"not estimable for 1 row \(at 2\)"):
                call()
    assert len(sf.standardize(other, "celltype", horizon=200).estimates) == 4
    with pytest.raises(sf.InputError, match="not estimable"):
        sf.standardize(other, "celltype", horizon=300)
    with pytest.raises(sf.InputError, match="make another the reference"):
        short_level[0].predict(rows, time=300)


def test_a_column_that_others_make_up_at_all_times_changes_no_curve(data):
    formula = "Surv(stop, event) ~ round + round:I(stop > 5)"
    fit = sf.cox(formula, data)
    more = sf.cox(f"{formula} + round:I(stop <= 5)", data, dependent="drop")
    assert_allclose(more.survival(data, 7)[BANDS], fit.survival(data, 7)[BANDS])
    assert_allclose(more.design(time=7), fit.design(time=7))


def test_the_advice_on_durations_and_other_columns_works(data):
    timed, day = data.assign(stop=pd.to_timedelta(data.stop, "D")), pd.Timedelta(days=1)
    with pytest.raises(sf.InputError, match=r"stop\.dt\.days"):
        sf.cox("Surv(stop, event) ~ treated * log(stop)", timed)
    fit = sf.cox("Surv(stop, event) ~ treated * log(stop.dt.days)", timed)
    for call in partial(fit.predict, time=day), partial(fit.survival, times=day):
        with pytest.raises(sf.InputError, match="Convert them to numbers"):
            call()
    with pytest.raises(sf.InputError, match="Pass data"):
        fit.predict(time="copies")
    assert len(fit.predict(timed, time="copies")) == len(data)
