"""On large data a scan needs no pass over the rows for most candidates, and equals single fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

import steadfit as sf
from scan_accuracy import LOOSE, STRONG, TIGHT, errors
from scan_designs import KINDS, MODELS, base_model, candidates
from steadfit._analyses.scan.plan import Route
from steadfit._analyses.scan.table import examine

ROWS = 3000


def study(name, kinds, each, columns=5, seed=0):
    rng = np.random.default_rng([seed, MODELS.index(name)])
    fit, X, high = base_model(name, ROWS, columns, rng)
    return fit, np.hstack([candidates(kind, each, X, high, rng) for kind in kinds])


def routes(base, values, **options):
    return examine(base, values, **options)[2]["route"]


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_candidate_equals_its_single_fit(name):
    fit, values = study(name, KINDS, 5)
    route, chi_square, estimate, se, z = errors(fit, values).T
    assert np.nanmax([estimate, se, z]) < LOOSE
    assert np.nanmax(estimate[chi_square > STRONG], initial=0) < TIGHT
    # Weights are rescaled where rows are missing, which is left to single fits.
    assert np.mean(route[:15] == Route.TAYLOR_MODEL) > (0.3 if "weights" in name else 0.5)
    if "weights" not in name and "many sites" not in name:  # which need more rows
        assert np.mean(route[15:25] == Route.TAYLOR_MODEL) > 0.5


@pytest.mark.parametrize(
    "name", ["logistic", "Poisson, HC3", "least squares, HC3", "Cox, Efron ties and strata"]
)
def test_limits_equal_those_of_single_fits(name):
    fit, values = study(name, ["singletons", "rare", "common"], 4)
    found = sf.scan(fit(), values, level=0.95)
    assert np.mean(routes(fit(), values, level=0.95) == Route.TAYLOR_MODEL) > 0.3
    for column, row in zip(values.T, found.itertuples(), strict=True):
        single = fit(column, rows=~np.isnan(column))
        error = single.with_cov("model").se[-1]
        assert_allclose([row.lower, row.upper], single.conf_int()[-1], rtol=0, atol=LOOSE * error)
        assert row.status == ("ok" if np.isfinite(single.se[-1]) else "se not estimable")


@pytest.mark.parametrize("name", [m for m in MODELS if "few" in m or "site" in m or "outl" in m])
def test_a_hard_base_does_not_send_candidates_to_cold_fits(name):
    fit, values = study(name, ["singletons", "rare", "common"], 20, seed=1)
    assert np.mean(routes(fit(), values) >= Route.COLD_FIT) < 0.1


@pytest.mark.parametrize(("rows", "columns", "seed"), [(2000, 7, 4), (1500, 12, 6)])
def test_few_events_of_which_some_are_missing(rows, columns, seed):
    rng = np.random.default_rng(seed)
    fit, X, case = base_model("logistic, few cases", rows, columns, rng)
    values = candidates("low", 100, X, case, rng)
    values[rng.random(values.shape) < 0.01] = np.nan
    found = errors(fit, values)
    assert np.nanmax(found[:, 2:]) < LOOSE
    assert np.mean(found[:, 0] == Route.TAYLOR_MODEL) > 0.5


def test_a_wide_base_with_rows_of_high_leverage():
    rng = np.random.default_rng(44)
    fit, X, high = base_model("Poisson", 1000, 40, rng)
    assert fit().leverage.max() > 0.5
    assert np.nanmax(errors(fit, candidates("dosages", 60, X, high, rng))[:, 2:]) < LOOSE


def test_an_estimate_against_the_data_beside_a_site_without_cases():
    rng = np.random.default_rng(3)
    fit, X, case = base_model("logistic, site without cases", ROWS, 5, rng)
    site, others = np.flatnonzero(X[:, 0] == 1), np.flatnonzero((X[:, 0] == 0) & ~case)
    values = np.zeros((ROWS, 4))
    for column, rows in zip(
        values.T,
        [others[:2], [site[0], others[0]], site[:2], [site[0], case.argmax()]],
        strict=True,
    ):
        column[rows] = 1
    expected = [fit(column).pvalues()[-1] for column in values.T]
    assert expected[:2] == [1, 1]
    assert_allclose(sf.scan(fit(), values).pvalue, expected, rtol=5e-3)


def test_separated_candidates_need_no_fit_without_the_penalty():
    fit, _, case = base_model("logistic, unpenalized", ROWS, 5, np.random.default_rng(4))
    values = np.zeros((ROWS, 3))
    values[np.flatnonzero(~case)[:9], :2] = values[np.flatnonzero(case)[:2], 1:] = 1
    assert list(sf.scan(fit(), values).status) == ["separated", "ok", "separated"]
    assert (routes(fit(), values) != Route.SINGLE_FIT).all()


@pytest.mark.parametrize("name", ["logistic", "least squares, HC3", "Cox, late entry"])
def test_containers_and_threads_give_the_same_bits(name):
    fit, values = study(name, ["rare", "low", "common"], 5)
    base = fit()
    expected = sf.scan(base, values)
    threaded = fit(threads=3)
    shuffled = sparse.coo_array(values)
    for container in (np.ascontiguousarray(values, np.float32), shuffled, shuffled.tocsr()):
        assert_frame_equal(sf.scan(threaded, container), expected, check_exact=True)
    assert_frame_equal(sf.scan(base, values[:, :3])[["se"]], expected[["se"]][:3], check_exact=True)
    whole = ~np.isnan(values).any(axis=0)
    calls = np.tile(values[:, whole], 9).astype(np.int8)  # many at a time
    assert_array_equal(sf.scan(base, calls).se, np.tile(expected.se[whole], 9))


@pytest.mark.parametrize("model", ["logistic", "ols"])
def test_a_factor_of_many_levels_stays_sparse(model):
    rng = np.random.default_rng(5)
    site = rng.integers(220, size=ROWS)
    data = {"site": site, "x": rng.normal(size=ROWS), "y": (rng.random(ROWS) < 0.3) & (site > 2)}
    values = rng.binomial(2, [0.002, 0.3], (ROWS, 2)).astype(float)
    values[:9, 1] = np.nan
    base = getattr(sf, model)("y ~ x + C(site)", data)
    plan, _, findings = examine(base, values)
    assert sparse.issparse(plan.columns)
    for column, row in zip(values.T, findings, strict=True):
        single = getattr(sf, model)("y ~ x + C(site) + g", {**data, "g": column})
        expected = single.coef[-1], single.se[-1], single.pvalues(terms="g")[0]
        assert_allclose((row["estimate"], row["se"], row["pvalue"]), expected, rtol=1e-4)


@pytest.mark.parametrize(("kind", "seed"), [("common", 0), ("rare", 2)])
def test_a_candidate_may_lack_the_outliers_of_a_cox_model(kind, seed):
    rng = np.random.default_rng(seed)
    fit, X, high = base_model("Cox, outlier", 1500, 7, rng)
    values = candidates(kind, 20, X, high, rng)
    values[X[:, -1].argmax()] = values[X[:, -2].argmax(), ::2] = np.nan
    assert np.nanmax(errors(fit, values)[:, 2:]) < LOOSE
