import numpy as np
import pandas as pd
import pytest

import steadfit as sf
from datasets import load

COLUMNS = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]


def assert_same_rows(found, fit, **options):
    expected = fit.table(**options).drop("Intercept", errors="ignore")
    np.testing.assert_allclose(found.loc[expected.index, COLUMNS], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "data", "left", "extra", "options"),
    [
        (sf.cox, "survival", "Surv(stop, event)", " + strata(treated)", {"ties": "breslow"}),
        (sf.cox, "survival", "Surv(start, stop, event)", "", {"cluster": "stop", "cov": "CR1"}),
        (sf.logistic, "outcomes", "case", " + offset(shift)", {"frequencies": "copies"}),
        (sf.logistic, "outcomes", "case", "", {"firth": False, "weights": "weight"}),
        (sf.glm, "outcomes", "visits", "", {"family": "poisson"}),
        (sf.ols, "outcomes", "level", "", {"cluster": "trials"}),
        (sf.ols, "outcomes", "level", "", {"cov": "model"}),
        (sf.ols, "outcomes", "level", "", {"cov": sf.HAC(3)}),
    ],
)
def test_each_term_equals_its_own_fit_on_the_same_rows(model, data, left, extra, options):
    data = load(f"simulated.{data}")
    data.loc[:6, "z"] = np.nan
    fit = model(f"{left} ~ x + z + C(site){extra}", data, **options)
    table = sf.univariable(fit, exponentiate=True, level=0.9)
    assert_same_rows(table["adjusted"], fit, exponentiate=True, level=0.9)
    for term in ("x", "z", "C(site)"):
        alone = model(f"{left} ~ {term}{extra}", data.dropna(), **options)
        assert_same_rows(table["univariable"], alone, exponentiate=True, level=0.9)


@pytest.mark.parametrize(
    ("right", "name", "smaller"),
    [
        ("x * C(site) + z", "x:C(site)[T.1]", "x * C(site)"),
        ("x * C(site) + z", "x", "x"),
        ("x + I(x**2) + z", "x", "x + I(x**2)"),
        ("z + x:C(site) + x:C(treated)", "x:C(treated)[T.1]", "x:C(site) + x:C(treated)"),
    ],
)
def test_a_term_keeps_those_that_give_it_meaning(right, name, smaller):
    data = load("simulated.outcomes")
    table = sf.univariable(sf.ols(f"level ~ {right}", data))
    expected = sf.ols(f"level ~ {smaller}", data).table().loc[name]
    np.testing.assert_allclose(table["univariable"].loc[name, COLUMNS].astype(float), expected)


def test_separation_is_judged_in_each_model():
    data = pd.DataFrame({"a": [0, 1, 2, 3, 0, 1, 2, 3], "b": [2, 1, 0, -1, 4, 3, 2, 1]})
    table = sf.univariable(sf.arrays.logistic(data, data.a + data.b > 3))
    assert table["adjusted"].separated.all()
    assert not table["univariable"].separated.any()


def test_a_model_without_an_intercept_or_terms_is_refused():
    data = load("simulated.outcomes")
    with pytest.raises(sf.InputError, match="with an intercept"):
        sf.univariable(sf.logistic("case ~ 0 + C(site) + C(treated)", data))
    with pytest.raises(sf.InputError, match="no terms"):
        sf.univariable(sf.logistic("case ~ 1", data))
    with pytest.raises(sf.InputError, match="takes a fit"):
        sf.univariable(data)
