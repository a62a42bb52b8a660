"""Robust errors on awkward data, their defaults, and the options that they refuse."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from datasets import load
from steadfit._inference.covariance import covariance_like, dfbeta, leverage

SURVIVAL, LEVEL = "Surv(stop, event) ~ x + z", "level ~ x + z"


@pytest.fixture
def data():
    survival = load("simulated.survival")[["start", "stop", "event"]]
    return load("simulated.outcomes").join(survival).assign(group=np.arange(80) % 10)


def test_defaults_suit_the_model_and_are_named(data):
    fits = {
        "HC3 sandwich": [
            sf.ols(LEVEL, data),
            sf.glm("visits ~ x", data, family="poisson"),
            sf.logistic("case ~ x", data, weights="weight"),
            sf.cox(SURVIVAL, data, weights="weight"),
        ],
        "CR2 sandwich, 10 clusters, Satterthwaite": [
            sf.ols(LEVEL, data, cluster="group"),
            sf.logistic("case ~ x", data, cluster="group"),
        ],
        "CR3 sandwich, 10 clusters, Satterthwaite": [sf.cox(SURVIVAL, data, cluster="group")],
        "inverse information": [sf.cox(SURVIVAL, data), sf.logistic("case ~ x", data)],
    }
    for label, examples in fits.items():
        for fit in examples:
            assert label in " ".join(str(fit).split())
            assert fit.table().attrs["se"].startswith(label)


def test_degrees_of_freedom_without_satterthwaite(data):
    assert_array_equal(sf.ols(LEVEL, data).df, 77)
    assert_array_equal(sf.logistic("case ~ x", data, cov="HC1").df, np.inf)
    assert_array_equal(sf.cox(SURVIVAL, data, cov="CR1", cluster="group").df, 9)
    assert_array_equal(sf.ols(LEVEL, data).with_cov("CR0", data[["group", "site"]]).df, 2)


def test_cluster_labels_of_any_type_agree(data):
    codes, fit = data.group, sf.ols(LEVEL, data, cluster="group")
    text = "clinic " + codes.astype(str)
    unused_level = pd.Categorical(text, ["closed", *text.unique()])
    dates = pd.to_datetime(codes, unit="D")
    for labels in (text, unused_level, codes - 5, codes + 2**60, codes / 7, dates, list(text)):
        for other in (sf.ols(LEVEL, data, cluster=labels), fit.with_cov(cluster=labels)):
            assert_allclose(other.vcov, fit.vcov, rtol=1e-11)
            assert_allclose(other.df, fit.df, rtol=1e-11)


def test_two_ways_may_be_given_in_any_form(data):
    fit, ways = sf.ols(LEVEL, data), data[["group", "site"]]
    expected = fit.with_cov(cluster=[data.group, data.site]).vcov
    for cluster in (["group", "site"], ways, ways.to_numpy(), (list(data.site), "group")):
        assert_allclose(sf.ols(LEVEL, data, cluster=cluster).vcov, expected, rtol=1e-11)
        assert_allclose(fit.with_cov(cluster=cluster).vcov, expected, rtol=1e-11)


def test_a_missing_second_cluster_or_time_drops_the_row(data):
    data["year"] = np.where(data.index == 5, np.nan, data.index // 2)
    for options in ({"cluster": ["group", "year"]}, {"cov": sf.HAC(2, time="year")}):
        fit = sf.ols(LEVEL, data, **options)
        assert_array_equal(fit.dropped, [5])
        assert_allclose(fit.vcov, sf.ols(LEVEL, data.drop(5)).with_cov(**options).vcov)


def test_names_refer_to_the_frame_as_it_was_fitted(data):
    fit, expected = sf.ols(LEVEL, data), sf.ols(LEVEL, data, cluster="group")
    data["group"] = data.site
    assert_allclose(fit.with_cov(cluster="group").vcov, expected.vcov)
    with pytest.raises(sf.InputError, match="has no data frame"):
        pickle.loads(pickle.dumps(fit)).with_cov(cluster="group")


def test_clusters_follow_the_rows_that_were_dropped(data):
    expected = sf.ols(LEVEL, data.drop([3, 40]), cluster="group").vcov
    data.loc[[3, 40], ["x", "group"]] = np.nan
    assert_allclose(sf.ols(LEVEL, data).with_cov(cluster=data.group).vcov, expected)
    X, weights = data[["x", "z"]].fillna(0), data.x.notna()
    assert_allclose(
        sf.arrays.ols(X, data.level, weights=weights, cluster=data.group).vcov, expected
    )


@pytest.mark.parametrize("cov", ["CR0", "CR1", "CR2", "CR3"])
def test_three_clusters_give_one_answer(data, cov):
    fit = sf.ols(LEVEL, data, cov=cov, cluster="site")
    test, contrast = fit.test("x"), fit.contrast({"x": 1})
    assert_allclose([test.pvalue, contrast.pvalue], fit.table().pvalue["x"])
    assert_allclose([test.df_denominator, contrast.df], fit.df[1])
    assert_allclose(fit.conf_int(1 - test.pvalue)[1].prod(), 0, atol=1e-9)
    with pytest.raises(sf.InputError, match="too few clusters"):
        fit.test("Intercept", "x", "z")


@pytest.mark.parametrize("cov", ["HC0", "HC2", "HC3", sf.HAC(2)])
def test_a_row_with_leverage_one_spoils_only_its_own_coefficient(data, cov):
    fit = sf.ols(LEVEL + " + alone", data.assign(alone=1.0 * (data.index == 0)), cov=cov)
    assert_allclose(fit.se[:3], sf.ols(LEVEL, data[1:], cov=cov).se, rtol=1e-9)
    assert np.isnan(fit.se[3])
    assert "Errors not estimable (n.e.) for 'alone'" in str(fit)
    assert_allclose(fit.contrast({"x": 1}).se, fit.se[1])
    for ask in (lambda: fit.test("alone"), lambda: fit.contrast({"alone": 1, "x": 1})):
        with pytest.raises(sf.InputError, match="not estimable"):
            ask()


def test_a_lone_reference_level_leaves_the_other_differences_estimable(data):
    data.loc[0, "site"] = -1
    fit, rest = sf.ols("level ~ C(site)", data), sf.ols("level ~ C(site)", data[1:])
    assert np.isnan(fit.se).all()
    assert_allclose(fit.contrast([0, -1, 1, 0]).se, rest.se[1])


@pytest.mark.parametrize("cov", ["CR1", "CR2", "CR3"])
@pytest.mark.parametrize("outcome", ["level", "case", "Surv(stop, event)"])
def test_a_treatment_given_in_one_cluster_has_no_robust_error(data, outcome, cov):
    fit_model = {"level": sf.ols, "case": sf.logistic}.get(outcome, sf.cox)
    data["pilot"] = 1.0 * (data.group == 0)
    fit = fit_model(f"{outcome} ~ x + pilot", data, cov=cov, cluster="group")
    assert np.isfinite(fit.conf_int()[:-1]).all()
    assert np.isnan(fit.se[-1])
    assert "one cluster alone" in " ".join(str(fit).split())


def test_a_negative_two_way_eigenvalue_is_repaired():
    rows, columns = np.divmod(np.arange(36), 6)
    y = (-1.0) ** (rows + columns) + 0.1 * rows  # a checkerboard cancels along either way
    fit = sf.arrays.ols(np.empty((36, 0)), y, cov="CR0", cluster=[rows, columns])
    assert "repaired" in str(fit)
    assert_allclose(fit.se, fit.with_cov("CR0", rows).se)


def crossed_beside_a_factor():
    rng = np.random.default_rng(3)
    data = {name: rng.integers(size, size=200) for name, size in {"a": 8, "b": 6, "g": 20}.items()}
    return data | dict(zip("xzy", rng.normal(size=(3, 200)), strict=True))


@pytest.mark.parametrize("cov", ["CR0", "CR2"])
def test_two_way_errors_of_slopes_do_not_depend_on_how_a_factor_enters(cov):
    data, options = crossed_beside_a_factor(), {"cov": cov, "cluster": ["a", "b"]}
    absorbed = sf.ols("y ~ x + z | g", data, **options)
    for formula in ("y ~ x + z + C(g)", "y ~ x + z + C(g, Sum)", "y ~ 0 + C(g) + x + z"):
        fit = sf.ols(formula, data, **options)
        assert "repaired" in str(fit)
        assert np.linalg.eigvalsh(fit.vcov)[0] > 0
        assert_allclose(fit.table(terms=["x", "z"]), absorbed.table(), rtol=1e-6)
        assert_allclose(fit.test("x", "z").pvalue, absorbed.test("x", "z").pvalue, rtol=1e-6)
        difference = {"x": 1, "z": -1}
        assert_allclose(fit.contrast(difference).se, absorbed.contrast(difference).se, rtol=1e-6)


def test_default_two_way_tests_take_the_largest_of_three_variances():
    data = crossed_beside_a_factor()
    fit = sf.ols("y ~ x + z + C(g)", data, cluster=["a", "b"])
    ways = [fit.with_cov(cluster=way).se ** 2 for way in ("a", "b", data["a"] * 6 + data["b"])]
    two_way, one_way = ways[0] + ways[1] - ways[2], np.maximum(ways[0], ways[1])
    assert_allclose(fit.se**2, np.where(two_way > 0, two_way, one_way))
    assert_allclose(fit.table().statistic, fit.coef / np.sqrt(np.maximum(two_way, one_way)))
    assert_allclose(fit.test("x").pvalue, fit.pvalues(terms=["x"]))


def test_a_repaired_two_way_covariance_survives_saving(tmp_path):
    data = crossed_beside_a_factor()
    fit = sf.ols("y ~ x + z + C(g)", data, cov="CR1", cluster=["a", "b"])
    fit.save(tmp_path / "fit.json")
    loaded = sf.load(tmp_path / "fit.json")
    assert_allclose(loaded.vcov, fit.vcov)
    assert_allclose(loaded.predict_interval(data), fit.predict_interval(data))


def test_a_site_without_events_is_not_declared_significant():
    fit = sf.logistic("pancreatitis ~ rx + site", load("medicaldata.indo_rct"), cov="HC3")
    (site,) = fit.separation
    assert fit.table().pvalue[site] > 0.3


def test_an_exact_fit_has_tiny_errors_and_no_nan():
    x = np.arange(12.0)
    for options in ({}, {"cluster": x // 3}, {"cov": sf.HAC()}):
        fit = sf.arrays.ols(x, 2 * x, **options)
        assert (fit.se > 0).all()
        assert (fit.se < 1e-12).all()


def test_dfbeta_over_one_less_the_leverage_is_deletion_in_least_squares(data):
    fit = sf.ols(LEVEL, data, weights="weight")
    change = fit.coef - sf.ols(LEVEL, data.drop(7), weights="weight").coef
    assert_allclose(dfbeta(fit._estimate)[7] / (1 - leverage(fit._estimate)[7]), change)


def test_a_fit_to_some_rows_inherits_the_covariance(data):
    rows = (data.site > 0).to_numpy()
    for options in ({"cluster": "group"}, {"cov": "HC4"}, {"cov": sf.HAC(2, "parzen")}):
        whole = sf.ols(LEVEL, data, **options)
        part = sf.ols(LEVEL, data.assign(x=data.x.where(rows)), **options)
        assert_allclose(covariance_like(whole._covariance, part._estimate, rows).vcov, part.vcov)


def test_a_cox_model_without_coefficients_takes_any_covariance(data):
    fit = sf.cox("Surv(stop, event) ~ 1", data, cluster="group")
    assert fit.se.shape == (0,)
    assert dfbeta(fit._estimate).shape == (80, 0)


def test_time_may_be_numbers_or_dates_in_any_order(data):
    steps = np.delete(np.arange(86), [5, 6, 7, 30, 31, 60])
    expected = sf.ols(LEVEL, data, cov=sf.HAC(4, time=steps)).vcov
    order = np.random.RandomState(0).permutation(80)
    fit = sf.ols(LEVEL, data.iloc[order])
    calendars = [pd.date_range("2001", periods=86, freq=f) for f in ("D", "W", "MS", "ME", "QE")]
    times = [5 * steps, np.round(1990 + steps / 12, 3), calendars[0][steps].date]
    for time in times + [calendar[steps] for calendar in calendars]:
        assert_allclose(fit.with_cov(sf.HAC(4, time=time[order])).vcov, expected, rtol=1e-9)


def test_dropped_rows_leave_gaps_in_a_series(data):
    kept = data.drop([10, 11, 50])
    expected = sf.ols(LEVEL, kept, cov=sf.HAC(3, time=kept.index)).vcov
    assert_allclose(sf.ols(LEVEL, kept.reindex(data.index), cov=sf.HAC(3)).vcov, expected)


@pytest.mark.parametrize("kernel", ["bartlett", "parzen", "quadratic-spectral"])
def test_a_vast_gap_separates_two_series(data, kernel):
    fit, halves = sf.ols(LEVEL, data), np.arange(80) // 40
    near, far = (sf.HAC(3, kernel, np.arange(80) + gap * halves) for gap in (10**4, 10**14))
    assert_allclose(fit.with_cov(far).se, fit.with_cov(near).se, rtol=1e-6)


REFUSED = {
    "is not known": lambda d: sf.ols(LEVEL, d, cov="HC9"),
    "pass an object": lambda d: sf.ols(LEVEL, d, cov="HAC"),
    "'HC3' would ignore cluster": lambda d: sf.ols(LEVEL, d, cov="HC3", cluster="group"),
    "'model' would ignore cluster": lambda d: sf.cox(SURVIVAL, d, cov="model", cluster="group"),
    "HAC takes one way": lambda d: sf.ols(LEVEL, d, cov=sf.HAC(), cluster=["group", "site"]),
    "'CR2' needs cluster": lambda d: sf.ols(LEVEL, d, cov="CR2"),
    "'HC4' has no meaning for a Cox": lambda d: sf.cox(SURVIVAL, d, cov="HC4"),
    "'HAC' has no meaning for a Cox": lambda d: sf.cox(SURVIVAL, d, cov=sf.HAC()),
    "rows are not subjects": lambda d: sf.cox("Surv(start, stop, event) ~ x", d, weights="weight"),
    "firth=True only": lambda d: sf.logistic("case ~ x", d, cov="augmented", firth=False),
    "every row in one cluster": lambda d: sf.ols(LEVEL, d, cluster=np.ones(80)),
    "more than two ways": lambda d: sf.ols(LEVEL, d).with_cov(cluster=[d.group, d.site, d.x]),
    "cluster has 79 values": lambda d: sf.ols(LEVEL, d).with_cov(cluster=d.group[1:]),
    "cluster has 8 missing": lambda d: sf.arrays.ols(d.x, d.z, cluster=d.group.replace(0, np.nan)),
    "is a column name": lambda d: sf.arrays.ols(d.x, d.z, cluster="group"),
    "more observations than": lambda d: sf.arrays.glm([0, 1], [1, 3], family="poisson", cov="HC3"),
    "lags must be a whole number": lambda d: sf.HAC(-1),
    "kernel='flat' is not known": lambda d: sf.HAC(kernel="flat"),
    "spans only 80 periods": lambda d: sf.ols(LEVEL, d, cov=sf.HAC(80)),
    "not on a regular grid": lambda d: sf.ols(LEVEL, d, cov=sf.HAC(time=d.x)),
    "same in every row": lambda d: sf.ols(LEVEL, d, cov=sf.HAC(time=np.ones(80))),
    "position is not a time": lambda d: sf.ols(LEVEL, d, cov=sf.HAC(), frequencies="copies"),
    "would ignore this fit's CR3": lambda d: sf.cox(SURVIVAL, d, cluster="group").pvalues("lr"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_options_that_cannot_be_met_are_refused(data, message):
    with pytest.raises(sf.InputError, match=message):
        REFUSED[message](data)
