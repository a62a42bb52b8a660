"""What follows a fit with groups equals the single fits, or says why it cannot be done."""

import pickle
from functools import partial
from itertools import combinations

import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from checks import assert_same_fit
from grouped import simulate_panel

poisson = partial(sf.glm, family="poisson")
MODELS = {
    "conditional": (sf.logistic, "case ~ {} + strata(person)"),
    "multinomial": (partial(poisson, cov="model"), "visits ~ {} | person"),
    "counts": (poisson, "visits ~ {} | person + year"),
    "linear": (sf.ols, "wage ~ {} | person + year"),
    "gamma": (partial(sf.glm, family="gamma"), "cost ~ {} | person"),
    "overdispersed": (partial(sf.glm, family="negative_binomial"), "falls ~ {} | person"),
    "probit": (partial(sf.glm, family="binomial", link="probit"), "case ~ {} | state"),
    "exact": (partial(sf.cox, ties="exact"), "Surv(year + 1, case) ~ {} | region"),
}
pytestmark = pytest.mark.parametrize("model", MODELS)
PROFILED = "gamma", "overdispersed", "probit"
DATA = simulate_panel()


def fit(model, terms, data=DATA):
    function, formula = MODELS[model]
    return function(formula.format(terms), data)


def test_scan(model):
    data = DATA.assign(gappy=DATA.weight.where(DATA.index % 7 > 0))
    found = sf.scan(fit(model, "x"), data[["treated", "gappy", "region"]])
    assert found.status["region"] == "dependent"
    for name in ("treated", "gappy"):
        single = fit(model, f"x + {name}", data).table().loc[name]
        columns = ["estimate", "se", "pvalue"]
        assert_allclose(found.loc[name, columns].astype(float), single[columns], rtol=2e-3)


def test_select(model):
    terms = ["x", "treated", "weight"]
    subsets = [" + ".join(some) or "1" for k in range(4) for some in combinations(terms, k)]
    best = min((fit(model, subset) for subset in subsets), key=lambda each: each.bicf)
    if model in PROFILED:
        with pytest.raises(sf.InputError, match="aicf or bicf"):
            sf.select(best)
        assert {"x", "weight"} & set(best.names) == {"x"}
        return
    assert_same_fit(sf.select(fit(model, " + ".join(terms)), "BICF").best, best)


def test_tables_and_pickles(model):
    both = fit(model, "x + treated")
    assert "treated" in str(sf.paper_table(both))
    assert_allclose(
        sf.univariable(both, exponentiate=False).iloc[0, 0], fit(model, "x").coef[0], rtol=1e-6
    )
    by_size = sf.subgroups(both, "x", DATA.person < 30, exponentiate=False)
    assert_allclose(
        by_size.estimate.iloc[-1],
        fit(model, "x + treated", DATA[DATA.person < 30]).coef[0],
        rtol=1e-6,
    )
    assert_same_fit(pickle.loads(pickle.dumps(both)), both)


def test_what_needs_the_intercepts_or_a_law_is_refused(model):
    both = fit(model, "x + treated")
    with pytest.raises(sf.InputError, match="no calibration"):
        sf.collinearity_test(both, DATA[["weight"]])
    with pytest.raises(sf.InputError, match=r"intercept|ties='efron'"):
        sf.standardize(both, "treated", **({"times": 2} if model == "exact" else {}))
    with pytest.raises(sf.InputError, match="validate"):
        sf.validate(both)
    with pytest.raises(sf.InputError, match=r"break up the groups|drawn twice|own correction"):
        sf.select(both).stability()
    if model != "exact":
        with pytest.raises(sf.InputError, match="intercept"):
            both.predict(DATA, "response")
        outcome = DATA[MODELS[model][1].split()[0]]
        assert_allclose(both.predict(kind="response") + both.residuals(), outcome, atol=1e-12)


def test_concordance_counts_pairs_within_groups(model):
    both = fit(model, "x + treated")
    if model not in ("conditional", "exact", "probit"):
        with pytest.raises(sf.InputError, match="concordance"):
            both.concordance()
        return
    rows = DATA.assign(risk=both.predict(kind="link"))
    pairs = rows[rows.case == 1].merge(
        rows, on={"exact": "region", "probit": "state"}.get(model, "person")
    )
    compares = pairs.case_y == 0
    if model == "exact":
        compares = (pairs.year_y > pairs.year_x) | (compares & (pairs.year_y == pairs.year_x))
    assert_allclose(both.concordance().estimate, (pairs.risk_x > pairs.risk_y)[compares].mean())
