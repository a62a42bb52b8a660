"""What other packages build on: the design, general hypotheses, profiles and R²."""

import pickle
import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

import steadfit as sf
from datasets import load
from saved_models import MODELS, SURV, fitted, patients
from steadfit._inference import estimate


def test_what_was_fitted():
    fit = fitted("probit")
    assert (fit.formula, fit.family, fit.link) == (MODELS["probit"][1], "binomial", "probit")
    assert fit.terms == {"scale(x)": (1,), "bs(z, df=4)": (2, 3, 4, 5)}
    assert sf.arrays.ols(patients().x, patients().z).formula is None


@pytest.mark.parametrize("name", [name for name in MODELS if "time_varying" not in name])
def test_the_design_gives_the_linear_predictor(name):
    fit, data = fitted(name), patients()
    X = fit.design(data)
    assert X.shape == (len(data), len(fit.columns))
    assert_array_equal(fit.design(), X)
    if fit.levels is None:
        offset = np.log(data.weight) if "offset" in fit.formula else 0
        assert_allclose(X @ fit.coef + offset, fit.predict(data, "link"), atol=1e-12)
    fit.design()[:] = 0
    assert fit.design().any()


FITS = [
    (sf.ols, "level ~ ", {}),
    (sf.ols, "level ~ ", {"cov": "model"}),
    (sf.ols, "level ~ ", {"cluster": "pair"}),
    (sf.logistic, "case ~ ", {}),
    (sf.logistic, "case ~ ", {"weights": "weight"}),
    (sf.glm, "visits ~ ", {"family": "poisson", "cluster": "pair"}),
    (sf.cox, SURV, {}),
]


@pytest.mark.parametrize(("function", "outcome", "options"), FITS)
@pytest.mark.parametrize("method", [None, "wald"])
def test_a_hypothesis_is_a_test_of_terms_in_other_columns(function, outcome, options, method):
    fit = function(outcome + "x + z + treated", patients(), **options)
    # With b_x = a + b_z + 0.3 and b_treated = c - 0.2, the hypothesis is a = c = 0.
    terms = "x + I(x + z) + treated + offset(0.3 * x - 0.2 * treated)"
    recoded = function(outcome + terms, patients(), **options)
    rows = [{"x": 1, "z": -1}, {"treated": 1}]
    found, expected = fit.contrast(rows, null=[0.3, -0.2], method=method), recoded.test
    expected = expected("x", "treated", method=method)
    for field in "statistic", "pvalue", "df", "df_denominator":
        assert getattr(found, field) == pytest.approx(getattr(expected, field), rel=1e-5)
    one, same = (
        fit.contrast(rows[0], 0.9, method, null=0.3),
        recoded.contrast({"x": 1}, 0.9, method),
    )
    assert (one.pvalue, one.lower - 0.3) == pytest.approx((same.pvalue, same.lower), rel=1e-5)
    assert "test of 0.3" in repr(one)


def test_forms_of_a_matrix():
    fit = fitted("binomial")
    expected = fit.test("arm", "spared")
    matrix = np.eye(len(fit.names))[[*fit.terms["arm"], *fit.terms["spared"]]]
    frame = pd.DataFrame(matrix, columns=fit.names).iloc[:, ::-1]
    for weights in matrix, matrix.tolist(), frame, pd.DataFrame(matrix):
        assert fit.contrast(weights) == expected
    mixed = np.triu(np.ones((3, 3))) @ matrix
    assert fit.contrast(mixed).pvalue == pytest.approx(expected.pvalue, rel=1e-6)
    for weights, null, message in (
        (matrix[[0, 0]], 0, "combination of the others"),
        (matrix[:, 1:], 0, "one for each coefficient"),
        (matrix[:0], 0, "one for each coefficient"),
        (matrix, [1, 2], "null must be"),
        (matrix[0], np.nan, "null must be"),
        (matrix[0], "high", "null"),
    ):
        with pytest.raises(sf.InputError, match=message):
            fit.contrast(weights, null=null)


def test_tests_of_any_value_agree_with_limits_that_the_penalty_has_opened():
    rare = np.arange(400) < 3  # none has an event, yet the penalty makes the odds ratio exceed 1
    data = {"x": rare, "y": np.isin(np.arange(400), [10, 20, 30])}
    fit = sf.logistic("y ~ x", data)
    result = fit.contrast({"x": 1})
    assert result.lower < 0 < result.estimate
    for null in result.lower, result.upper:
        assert fit.contrast({"x": 1}, null=null).pvalue == pytest.approx(0.05, rel=1e-4)
        assert fit.contrast([{"x": 1}], null=null).pvalue == pytest.approx(0.05, rel=1e-4)
    assert fit.contrast({"x": 1}, null=result.estimate / 2).pvalue == 1


@pytest.mark.parametrize("name", ["binomial", "cox", "ordinal", "conditional_logistic"])
def test_the_profile_meets_the_limits(name):
    fit = fitted(name)
    values = [fit.coef[1], *fit.conf_int(0.9, "profile")[1]]
    assert_allclose(fit.profile(fit.names[1], values), chi2.ppf([0, 0.9, 0.9], 1), atol=1e-5)
    assert fit.profile(fit.names[1], []).shape == (0,)
    for bad in [np.inf], [[1]], None:
        with pytest.raises(sf.InputError, match="values"):
            fit.profile(fit.names[1], bad)


def test_the_profile_by_refitting():
    fit = sf.logistic("case ~ x + z", patients(), firth=False)
    held = sf.logistic("case ~ z + offset(2 * x)", patients(), firth=False)
    assert_allclose(fit.profile("x", 2), [2 * (fit.loglik - held.loglik)])
    linear = sf.ols("level ~ x + z", patients(), cov="model")
    assert_allclose(linear.profile("x", 2), ((linear.coef[1] - 2) / linear.se[1]) ** 2)


@pytest.mark.parametrize(  # from R's summary(lm(..., mtcars, weights = drat))
    ("terms", "expected"),
    [
        ("wt + hp", (0.832468581213, 0.820914690262)),
        ("0 + wt", (0.714867760916, 0.705669946752)),
        ("wt + offset(qsec)", (0.799203774623, 0.792510567111)),
        ("wt | cyl", (0.837140140074, 0.819690869367)),
    ],
)
def test_r_squared_is_rs(terms, expected):
    fit = sf.ols(f"mpg ~ {terms}", load("datasets.mtcars"), weights="drat")
    assert (fit.r_squared, fit.adjusted_r_squared) == pytest.approx(expected, rel=1e-10)


def test_r_squared_counts_frequencies_and_is_only_for_least_squares():
    data = patients()
    counted = sf.ols("level ~ x", data, frequencies="copies")
    repeated = sf.ols("level ~ x", data.loc[data.index.repeat(data.copies)])
    assert counted.adjusted_r_squared == pytest.approx(repeated.adjusted_r_squared)
    assert fitted("binomial").r_squared is None
    assert sf.ols("level ~ x", data.assign(level=3)).r_squared is None


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_fit_loads_without_solving(name, monkeypatch):
    fit = fitted(name)
    table, pickled = fit.table(), pickle.dumps(fit)
    with monkeypatch.context() as patch:
        patch.setattr(estimate, "_solve", pytest.fail)
        again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
        assert_array_equal(again.vcov, fit.vcov)
        assert_array_equal(again.table(), table)
        assert again.loglik == fit.loglik
    assert_allclose(again.conf_int(0.8), fit.conf_int(0.8), rtol=1e-5)


def test_a_pickled_fit_holds_its_rows_once():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.exponential(size=(5000, 4)), columns=list("xzyw"))
    for fit in (
        sf.ols("y ~ x:z + ns(x, df=3)", data, weights="w"),
        sf.arrays.ols(data[["x", "z"]], data.y, weights=data.w),
    ):
        fit.table()
        assert len(pickle.dumps(fit)) < 1.1 * data.to_numpy().nbytes
    drawn = sf.ols("y ~ I(x + np.random.normal(size=5000))", data)
    assert_array_equal(pickle.loads(pickle.dumps(drawn)).design(), drawn.design())


def test_each_literal_lists_what_its_option_takes():
    data, cox, binomial = patients(), fitted("cox"), fitted("binomial")
    ordinal = fitted("ordinal")
    calls = {
        "ApproximateTies": [lambda v: sf.fine_gray("", data, competing="", ties=v)],
        "CollinearityMethod": [lambda v: sf.collinearity_test(binomial, data, method=v)],
        "CovName": [cox.with_cov],
        "Criterion": [lambda v: sf.select(binomial, criterion=v)],
        "Dependent": [lambda v: sf.ols("x ~ z", data, dependent=v)],
        "Family": [lambda v: sf.glm("", data, family=v)],
        "IntervalMethod": [lambda v: cox.conf_int(method=v)],
        "Kernel": [lambda v: sf.HAC(kernel=v)],
        "Link": [lambda v, f=f: sf.glm("", data, family=f, link=v) for f in ("binomial", "gamma")],
        "PredictionKind": [lambda v: binomial.predict(kind=v)],
        "ResidualKind": [cox.residuals, binomial.residuals, ordinal.residuals],
        "TestMethod": [cox.pvalues],
        "Ties": [lambda v: sf.cox("", data, ties=v)],
        "TimeTransform": [cox.check_ph],
    }
    for name, ways in calls.items():
        offered = set()
        for call in ways:
            with pytest.raises(sf.InputError, match="Choose from") as error:
                call("unknown")
            offered |= {*re.findall("'(.*?)'", str(error.value).partition("Choose from")[2])}
        assert offered == {*get_args(getattr(sf.types, name))}
