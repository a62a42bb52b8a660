"""ns() and rcs() have R's knots and columns."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from datasets import load, reference, repeat_rows

R = {case["name"]: case for case in reference("formulas")}
AT = [-3, 0.3, 1.1, 5, 28, 40]  # both within and beyond the knots


@pytest.mark.parametrize("term", [name for name in R if "basis" in R[name]])
def test_columns_of_new_rows_equal_r(term):
    case = R[term]
    data = load(case["data"])
    data = data.assign(y=np.random.default_rng(0).normal(size=len(data)))
    fit = pickle.loads(pickle.dumps(sf.ols(f"y ~ {term}", data)))
    columns = fit._estimate.problem.encoder.encode({case["column"]: AT}).X
    assert_allclose(columns, np.reshape(case["basis"], (len(AT), -1)), rtol=1e-9, atol=1e-11)
    assert_allclose(fit.predict(data[:3]), fit.predict()[:3])


def test_a_knot_on_the_boundary_moves_as_in_r():
    fit = sf.ols("mpg ~ ns(np.maximum(hp, 110), df=4)", load("datasets.mtcars"))
    assert_allclose(fit.coef, R["tied ns"]["coef"])


@pytest.mark.parametrize("term", ["ns(wt, df=3)", "rcs(wt, 4)"])
def test_knots_follow_frequencies(term):
    cars = load("datasets.mtcars")
    fit = sf.ols(f"mpg ~ {term}", cars, frequencies="carb")
    assert_allclose(fit.coef, sf.ols(f"mpg ~ {term}", repeat_rows(cars, cars.carb)).coef)


@pytest.mark.parametrize(
    "term", ["ns(wt, df=0)", "ns(wt, knots=[99])", "ns(0 * wt, 3)", "rcs(wt, 2)", "rcs(cyl, 3)"]
)
def test_impossible_splines_are_refused(term):
    with pytest.raises(sf.InputError, match=r"(ns|rcs)\("):
        sf.ols(f"mpg ~ {term}", load("datasets.mtcars"))


def test_a_constant_time_gives_the_conditional_likelihood():
    data = load("datasets.infert")
    fit = sf.cox("Surv(1, case) ~ spontaneous + induced + strata(stratum)", data, firth=False)
    assert_allclose(fit.coef, [1.9859, 1.4090], atol=1e-4)  # R's clogit


def test_tables_give_no_ratio_for_a_coefficient_of_a_curve(tmp_path):
    formula = "low ~ smoke + ns(lwt, df=2) + age + I(age**2)"
    fit = sf.logistic(formula, load("MASS.birthwt"))
    fit.save(tmp_path / "fit.json")
    models = fit, sf.load(tmp_path / "fit.json"), sf.pool([fit, fit])
    tables = [model.table(exponentiate=True)[1:] for model in models]
    logs, ratios = fit.table()[1:], ["estimate", "lower", "upper"]
    for table in [*tables, sf.univariable(fit, exponentiate=True)["adjusted"]]:
        assert_allclose(table[ratios][:1], np.exp(logs[ratios][:1]), rtol=1e-4)
        assert table[ratios][1:].isna().all(axis=None)
        assert_allclose(table[["se", "pvalue"]], logs[["se", "pvalue"]], rtol=1e-4)
    assert fit.table(True, terms=["age", "smoke"]).estimate.isna().tolist() == [True, False]
