"""Factors and sparse matrices give the results of their dense columns."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import steadfit as sf
from steadfit.estimators import FirthLogistic


def study(rows=400, sites=20, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(size=rows), "age": rng.integers(40, 80, rows)})
    d["site"], d["drug"] = rng.permutation(rows) % sites, rng.integers(18, size=rows)
    eta = 0.5 * d.x + 0.5 * rng.normal(size=sites)[d.site]
    d["y"] = rng.random(rows) < 1 / (1 + np.exp(-eta))
    d["count"], d["amount"] = rng.poisson(np.exp(eta)), np.exp(eta + rng.normal(size=rows) / 2)
    d["t"], d["family"] = np.ceil(20 * rng.exponential(np.exp(-eta))), rng.integers(60, size=rows)
    return d


D = study()
MODELS = {
    "logit": lambda X, **k: sf.arrays.logistic(X, D.y, **k),
    "plain logit": lambda X, **k: sf.arrays.logistic(X, D.y, firth=False, **k),
    "probit": lambda X, **k: sf.arrays.glm(X, D.y, family="binomial", link="probit", **k),
    "poisson": lambda X, **k: sf.arrays.glm(X, D["count"], family="poisson", **k),
    "gamma": lambda X, **k: sf.arrays.glm(X, D.amount, family="gamma", **k),
    "ols": lambda X, **k: sf.arrays.ols(X, D.amount, **k),
    "cox": lambda X, **k: sf.arrays.cox(X, D.t, D.y, **k),
}
SITES, DRUGS = np.eye(20)[D.site], np.eye(18)[D.drug]
RNG = np.random.default_rng(1)
DESIGNS = {
    "one factor": np.c_[D.x, SITES[:, 1:], D.age],
    "two factors": np.c_[DRUGS[:, 1:], D.x, SITES[:, 1:]],
    "scattered": RNG.normal(size=(400, 20)) * (RNG.random((400, 20)) < 0.15),
    "collinear": np.c_[D.age, SITES[:, 1:], D.age + 1e-4 * D.x, D.site + 1e-3 * D.drug],
}


def assert_same(fit, expected, limits=True):
    assert_allclose(fit.coef / expected.se, expected.coef / expected.se, atol=1e-6)
    assert_allclose(fit.se, expected.se, rtol=1e-6)
    assert_allclose(fit.loglik, expected.loglik, rtol=1e-8)
    if limits:
        unit = expected.se[:, None]
        assert_allclose(fit.conf_int() / unit, expected.conf_int() / unit, atol=1e-5)
        assert_allclose(fit.pvalues(), expected.pvalues(), atol=1e-5)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("model", MODELS)
def test_a_sparse_matrix_gives_the_dense_fit(model, design):
    X = DESIGNS[design]
    fit, expected = MODELS[model](sparse.csr_array(X)), MODELS[model](X)
    assert sparse.issparse(fit._estimate.columns)
    assert np.array_equal(fit._estimate.X, expected._estimate.X)
    assert_same(fit, expected)
    assert_allclose(fit.predict(sparse.coo_matrix(X[:9])), expected.predict(X[:9]), atol=1e-6)


@pytest.mark.parametrize("cov", ["HC0", "HC3", "CR1", "CR2", "CR3"])
@pytest.mark.parametrize("model", ["logit", "ols", "cox"])
def test_sandwiches_of_sparse_columns(model, cov):
    options = {"cov": cov, "cluster": D.family if cov[0] == "C" else None, "weights": D.age}
    X = DESIGNS["two factors"]
    assert_same(MODELS[model](sparse.csc_array(X), **options), MODELS[model](X, **options))


@pytest.mark.parametrize(
    ("terms", "X"),
    [
        ("x + C(site) + age", DESIGNS["one factor"]),
        ("C(site):x", SITES * D.x.to_numpy()[:, None]),
        (
            "C(site):C(age > 60) - 1",
            np.c_[
                SITES * (D.age <= 60).to_numpy()[:, None], SITES * (D.age > 60).to_numpy()[:, None]
            ],
        ),
    ],
)
def test_a_factor_gives_the_fit_of_its_dummies(terms, X):
    fit = sf.ols(f"amount ~ {terms}", D)
    expected = sf.arrays.ols(X, D.amount, intercept="- 1" not in terms)
    assert sparse.issparse(fit._estimate.columns)
    assert_same(fit, expected)
    assert_allclose(fit.predict(D[:7]), expected.predict(X[:7]))
    assert_same(pickle.loads(pickle.dumps(fit)), expected)


@pytest.mark.parametrize("model", ["logit", "ols", "cox"])
def test_dependent_sparse_columns_are_those_of_the_dense_matrix(model):
    X = np.c_[SITES, D.x, np.zeros(400), DRUGS, D.site + 2000, SITES[:, 3] - DRUGS[:, 2]]
    fit, expected = (MODELS[model](M, dependent="drop") for M in (sparse.csr_array(X), X))
    assert fit.omitted == expected.omitted == ("x19", "x21", "x39", "x40", "x41")
    assert_same(fit, expected, limits=False)
    with pytest.raises(sf.InputError, match="'x19' is a linear combination of 'x0', 'x1'"):
        MODELS[model](sparse.csr_array(X))


def test_a_default_one_hot_pipeline():
    X = D[["site", "drug"]]
    fitted, expected = (
        make_pipeline(OneHotEncoder(sparse_output=kind), FirthLogistic()).fit(X, D.y)
        for kind in (True, False)
    )
    assert sparse.issparse(fitted[-1].fit_._estimate.columns)
    assert_allclose(fitted.predict_proba(X), expected.predict_proba(X), atol=1e-7)


def test_repeated_and_unsorted_entries_are_summed_in_a_copy():
    whole = sparse.csc_array(DESIGNS["scattered"])
    order = np.concatenate(
        [np.arange(a, b)[::-1] for a, b in zip(whole.indptr, whole.indptr[1:], strict=False)]
    )
    parts = whole.data[order].repeat(2) / 2, whole.indices[order].repeat(2), 2 * whole.indptr
    given = sparse.csc_array(parts, shape=whole.shape)
    assert_same(MODELS["ols"](given), MODELS["ols"](whole))
    assert np.array_equal(given.indices, whole.indices[order].repeat(2))


@pytest.mark.parametrize(("value", "message"), [(np.nan, "missing"), (np.inf, "infinite")])
def test_an_unusable_entry_is_named(value, message):
    X = DESIGNS["scattered"].copy()
    X[5, 3] = value
    with pytest.raises(sf.InputError, match=f"Column 'x3' has 1 {message}"):
        MODELS["logit"](sparse.csr_array(X))


def small_groups(rows=1200, levels=60):
    """Threes, of which some lie within one level. The last level lies within one family."""
    rng = np.random.default_rng(2)
    group, level = rng.permutation(rows) // 3, rng.integers(levels - 1, size=rows)
    level = np.where(group % 10 == 0, group % 7, level)
    level[np.flatnonzero(group // 10 == 3)[::2]] = levels - 1
    x, z = rng.normal(size=(2, rows))
    X = np.c_[x, np.eye(levels)[level][:, 1:], z * (level < 2)]
    return X, group, rng.poisson(np.exp(1 + 0.3 * x)), rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("grouped", [True, False])
def test_exact_ties_of_sparse_columns(grouped):
    X, group, time, weight = small_groups(600, 20)
    options = {"ties": "exact", "strata": group // 4 if grouped else None, "offset": weight}
    fit, expected = (
        sf.arrays.cox(form(X), time, weight > 1, **options) for form in (sparse.csr_array, np.array)
    )
    assert_same(fit, expected, limits=False)


@pytest.mark.parametrize("cluster", [None, "families", "crossing"])
@pytest.mark.parametrize("model", [sf.arrays.ols, partial(sf.arrays.glm, family="poisson")])
@pytest.mark.parametrize("size", [1, 20])
def test_sparse_columns_within_groups(size, model, cluster):
    X, group, y, weight = small_groups()
    clusters = {None: None, "families": group // 10, "crossing": np.arange(len(y)) % 25}
    options = {"strata": group // size, "weights": weight, "cluster": clusters[cluster]}
    fit, expected = (model(form(X), y, **options) for form in (sparse.csr_array, np.array))
    assert_allclose(fit.coef, expected.coef, atol=1e-7)
    assert_allclose([fit.se, fit.df], [expected.se, expected.df], rtol=1e-6)
    assert_allclose(fit.conf_int(terms=["x0"]), expected.conf_int(terms=["x0"]), rtol=1e-6)
    assert np.isnan(fit.se[-2]) == (cluster == "families")


def test_a_joint_test_of_sparse_columns_within_clustered_groups():
    X, group, y, weight = small_groups()
    options = {"strata": group, "weights": weight, "cluster": group}
    fits = [sf.arrays.ols(form(X), y, **options) for form in (sparse.csr_array, np.array)]
    test, expected = (fit.test(*fit.names[1:50]) for fit in fits)
    assert_allclose(test.statistic, expected.statistic, rtol=1e-8)
    assert_allclose(test.df_denominator, expected.df_denominator, rtol=1e-8)


def test_pairs_may_have_more_sparse_columns_than_would_fit_densely():
    rows, levels, rng = 700_000, 720, np.random.default_rng(0)
    level, y = rng.integers(levels + 1, size=rows), rng.normal(size=rows)
    X = sparse.eye_array(levels + 1, format="csr")[level][:, 1:]
    fit = sf.arrays.ols(X, y, strata=np.arange(rows) // 2)
    differences = sf.arrays.ols(X[::2] - X[1::2], y[::2] - y[1::2], intercept=False)
    assert_allclose([fit.coef, fit.se], [differences.coef, differences.se], atol=1e-10)


def test_a_sparse_column_that_the_groups_absorb_is_named():
    X, group, y, weight = small_groups()
    X = sparse.csr_array(np.c_[X, 0.1 * (group < 5)])
    with pytest.raises(sf.InputError, match="'x61' is constant within"):
        sf.arrays.ols(X, y, strata=group, weights=weight)
