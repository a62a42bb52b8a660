"""Pooled imputations agree with logistf and mice, and with the fits that they are made of."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

import steadfit as sf
from datasets import load, reference
from grouped import simulate_panel

R = {case["source"]: case for case in reference("pooling")}


@pytest.fixture(scope="module")
def sets():
    return [rows for _, rows in load("simulated.imputations").groupby("imputation")]


@pytest.fixture(scope="module")
def pooled(sets):
    return sf.pool(sf.logistic("case ~ rare + x + z", rows) for rows in sets)


def test_profiles_are_pooled_as_in_logistf(pooled):
    expected = R["CLIP.confint"]
    assert 0 < pooled.separated["rare"] < 6
    assert f"separated in {pooled.separated['rare']} of 6 imputations" in str(pooled)
    assert_allclose(pooled.coef, expected["coef"], atol=1e-6)
    assert_allclose(pooled.conf_int(), expected["limits"], atol=2e-4)  # R's uniroot stops there
    assert_allclose(pooled.pvalues(), expected["pvalue"], rtol=1e-5)


@pytest.mark.parametrize(
    ("source", "model", "method"),
    [
        ("mice lm", partial(sf.ols, "level ~ rare + x + z", cov="model"), None),
        ("mice glm", partial(sf.logistic, "case ~ x + z", firth=False), "wald"),
    ],
)
def test_rubins_rules_are_those_of_mice(source, model, method, sets):
    result, expected = sf.pool(map(model, sets)), R[source]
    found = {"coef": result.coef, "se": result.se, "df": result.df}
    found |= {"limits": result.conf_int(method=method), "pvalue": result.pvalues(method)}
    for name, values in {**found, "missing": result.missing_information}.items():
        assert_allclose(values, expected[name], rtol=2e-5, err_msg=name)


def test_joint_test_is_that_of_mitml(sets):
    test = sf.pool(sf.logistic("case ~ x + z", rows, firth=False) for rows in sets).test()
    for name in ("statistic", "df_denominator", "pvalue"):
        assert getattr(test, name) == pytest.approx(R["D2"][name], rel=1e-6)


def test_cox_limits_are_quantiles_of_the_mean_distribution(sets):
    model = partial(sf.cox, firth=False)
    result = sf.pool(model("Surv(cost, case) ~ x + z", rows) for rows in sets)
    for limit, share in zip(result.conf_int(0.9)[0], (0.05, 0.95), strict=True):
        held = [model("Surv(cost, case) ~ z", rows, offset=limit * rows.x) for rows in sets]
        roots = [
            np.sign(limit - fit.coef[0]) * np.sqrt(2 * (fit.loglik - other.loglik))
            for fit, other in zip(result.fits, held, strict=True)
        ]
        assert ndtr(roots).mean() == pytest.approx(share, abs=1e-6)


MODELS = [
    partial(sf.logistic, "case ~ rare + x + C(site)"),
    partial(sf.logistic, "case ~ rare + x + C(site)", cluster=np.arange(80) % 12),
    partial(sf.glm, "visits ~ rare + x + C(site)", family="poisson"),
    partial(sf.ols, "level ~ rare + x + C(site)"),
    partial(sf.cox, "Surv(cost, case) ~ rare + x + C(site)"),
    partial(sf.logistic, "case ~ rare + x + C(site) + strata(treated)"),
    partial(sf.fine_gray, "Surv(cost, copies == 1) ~ rare + x + C(site)", competing="copies == 2"),
    partial(sf.glm, "visits ~ rare + x + C(site)", family="negative_binomial"),
    partial(sf.ordinal, "trials ~ rare + x + C(site)"),
    partial(sf.multinomial, "copies ~ rare + x + C(site)"),
]


@pytest.mark.parametrize("model", MODELS)
def test_copies_of_a_fit_give_that_fit(model, sets):
    fit = model(sets[0])
    result = sf.pool([fit] * 3)
    columns = ["estimate", "se", "lower", "upper", "pvalue"]
    assert_allclose(result.table()[columns], fit.table()[columns], atol=1e-9)
    assert result.test("site").pvalue == pytest.approx(fit.test("site").pvalue)
    assert_allclose(result.predict(), fit.predict())
    assert_allclose(sf.effect(result, "site")[columns], sf.effect(fit, "site")[columns], atol=1e-9)
    assert sf.paper_table(result).frame.equals(sf.paper_table(fit).frame)


@pytest.mark.parametrize("model", MODELS[:8])
def test_a_limit_is_0_at_the_level_of_the_pvalue(model, sets):
    result = sf.pool(map(model, sets[:3]))
    for name in ("rare", "x"):
        (pvalue,) = result.pvalues(terms=name)
        assert np.abs(result.conf_int(1 - pvalue, terms=name)).min() < 1e-5
        assert result.test(name).pvalue == pytest.approx(pvalue)
        assert str(result.test(name)).startswith("Pooled test")
        doubled = result.contrast({name: -2})
        assert_allclose(
            [doubled.upper, doubled.lower], -2 * result.conf_int(terms=name)[0], atol=1e-5
        )


def test_an_estimate_against_the_data_is_no_evidence():
    y = np.arange(400) < 4
    fits = [sf.arrays.logistic(np.arange(400) >= 400 - k, y) for k in (2, 3, 4)]
    result, own = sf.pool(fits), np.array([fit.conf_int()[1] for fit in fits])
    assert result.coef[1] > 0
    assert result.pvalues()[1] == 1
    assert (own.min(axis=0) < result.conf_int()[1]).all()
    assert (result.conf_int()[1] < own.max(axis=0)).all()


@pytest.mark.parametrize("cov", ["model", "HC0", "augmented"])
def test_copies_keep_the_rule_for_the_penalty_alone(cov):
    fit = sf.arrays.logistic(np.arange(400) >= 397, np.arange(400) < 4, cov=cov)
    result = sf.pool([fit, fit])
    assert_allclose(result.conf_int(), fit.conf_int())
    assert result.pvalues()[1] == result.contrast([0, 1]).pvalue == 1


def test_an_outcome_may_be_imputed(sets):
    filled = [
        rows.assign(level=rows.level.where(np.arange(80) > 9, k)) for k, rows in enumerate(sets)
    ]
    fits = [sf.ols("level ~ x", rows) for rows in filled]
    assert_allclose(sf.pool(fits).coef, np.mean([fit.coef for fit in fits], axis=0))


def test_table_averages_counts_and_pools_the_unadjusted_fits(pooled, sets):
    frame = sf.paper_table(pooled, univariable=True).frame
    events, n = np.mean([[(s.rare * s.case).sum(), s.rare.sum()] for s in sets], axis=0)
    assert frame.iloc[2, 0] == f"{events:.0f}/{n:.0f}"
    alone = sf.paper_table(sf.pool(sf.logistic("case ~ x", rows) for rows in sets)).frame
    assert frame.loc["x", "Univariable"].tolist() == alone.iloc[0, 1:].tolist()
    assert "Heinze G, Ploner M" in pooled.describe()


def test_fits_that_differ_are_refused(sets):
    first, second = sets[:2]
    model = partial(sf.logistic, "case ~ x")
    for message, fits in {
        "at least two": model(first),
        "not of DataFrame": sets,
        "only one has 'z'": [model(first), sf.logistic("case ~ x + z", second)],
        "number of rows": [model(first), model(second[1:])],
        "no row in common": [sf.ols("level ~ x", part) for part in (first[:40], first[40:])],
        "dropped rows": [model(first.assign(x=first.x.shift(k))) for k in (1, -1)],
        "their model": [model(first), model(second, firth=False)],
        "their outcome": [model(first), sf.logistic("treated ~ x", second)],
        "covariance": [model(first), model(second, cov="HC3")],
        "knots or centres": [sf.logistic("case ~ ns(x, df=3)", rows) for rows in sets],
    }.items():
        with pytest.raises(sf.InputError, match=message):
            sf.pool(fits)
    curve = sf.pool(sf.logistic("case ~ rcs(x, [-1, 0, 1]) + ns(z, df=2)", rows) for rows in sets)
    assert curve.test("x").df == 2


def test_fits_with_other_groups_are_refused():
    data, groups = simulate_panel(), ("person", "state")
    with pytest.raises(sf.InputError, match="differ in their strata"):
        sf.pool([sf.ols(f"wage ~ x | {group}", data) for group in groups])
    matched = [data, data.assign(person=data.person // 2)]
    fits = [sf.ols("wage ~ x | person", own, cluster="person") for own in matched]
    assert_allclose(sf.pool(fits).coef, np.mean([fit.coef for fit in fits]))
