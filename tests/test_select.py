"""Best subsets against plain enumeration with separately fitted models."""

import _thread
import itertools
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from datasets import load, repeat_rows

CRITERIA = ("AICF", "BICF", "AIC*", "BIC*")
TERMS = ("x", "z", "spared", "C(site)", "treated", "x:treated", "C(site):treated")

MODELS = {
    "cox": (sf.cox, "Surv(stop, event)", {}),
    "cox-start-stop": (sf.cox, "Surv(start, stop, event)", {"ties": "breslow"}),
    "logit": (sf.logistic, "case", {}),
    "probit": (sf.glm, "successes", {"family": "binomial", "link": "probit", "trials": "trials"}),
    "cloglog": (sf.glm, "case", {"family": "binomial", "link": "cloglog"}),
    "poisson": (sf.glm, "visits", {"family": "poisson", "offset": "shift"}),
    "ols": (sf.ols, "level", {"frequencies": "copies"}),
}


def fitter(model, data=None, **more):
    fit, outcome, options = MODELS[model]
    if data is None:
        data = load("simulated.survival" if fit is sf.cox else "simulated.outcomes")
    return lambda terms: fit(f"{outcome} ~ {' + '.join(terms) or 1}", data, **options, **more)


def subsets(terms):
    for size in range(len(terms) + 1):
        for chosen in itertools.combinations(terms, size):
            if all(part in chosen for term in chosen for part in term.split(":") if part in terms):
                yield chosen


def assert_ranks(selection, values, top):
    """`values` has the criterion of every allowed model."""
    ranking = selection.ranking
    assert_allclose(ranking.value, sorted(values.values())[:top], rtol=0, atol=1e-6)
    assert_allclose(ranking.value, [values[terms] for terms in ranking.terms], rtol=0, atol=1e-6)
    assert ranking.terms.is_unique


@pytest.mark.parametrize("model", MODELS)
def test_ranking_is_that_of_separately_fitted_formulas(model):
    fit = fitter(model)
    full, fits = fit(TERMS), {terms: fit(terms) for terms in subsets(TERMS)}
    assert model == "ols" or "spared" in full.separation
    for criterion, top in itertools.product(CRITERIA, (1, 5, 1000)):
        selection = sf.select(full, criterion, top=top)
        assert_ranks(selection, {t: f.criteria()[criterion] for t, f in fits.items()}, top)
        ranking, best = selection.ranking, fits[selection.ranking.terms[0]]
        assert list(ranking.p) == [len(fits[terms].names) for terms in ranking.terms]
        assert_allclose(ranking.delta, ranking.value - ranking.value[0])
        assert selection.best.names == best.names
        assert_allclose(selection.best.coef, best.coef, atol=1e-7)
        assert_allclose(selection.best.vcov, best.vcov, rtol=1e-5, atol=1e-9)


def hard_problem(model, seed):
    """A function that fits any of 7 correlated columns, with separation or outliers by turns."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([30, 60, 200]))
    X = rng.normal(size=(n, 7)) + rng.uniform(0, 2) * rng.normal(size=(n, 1))
    eta = X @ (rng.normal(size=7) * rng.choice([0, 0.3, 0.6], 7))
    noise = rng.logistic(size=n) * (seed % 4 != 1)  # without it, the separation is complete
    y = eta + noise > np.quantile(eta + noise, 0.6)
    if seed % 4 == 0:  # the group without events is the reference level
        level = np.where(~y & (np.cumsum(~y) <= 4), 0, rng.integers(1, 3, n))
        X[:, 0], X[:, 1] = level == 1, level == 2
    if seed % 4 == 2:
        X[np.argmax(eta), :2] *= 10 ** rng.uniform(1, 4)
    if seed % 4 == 3:
        X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    counts = y * (1 + rng.poisson(1, n))
    fit = {
        "cox": lambda X, names: sf.arrays.cox(X, np.exp(-(eta + noise) / 9), y, names=names),
        "poisson": lambda X, names: sf.arrays.glm(X, counts, family="poisson", names=names),
        "ols": lambda X, names: sf.arrays.ols(X + 1e3, eta + noise + y, names=names),
    }.get(model, lambda X, names: sf.arrays.glm(X, y, family="binomial", link=model, names=names))
    return lambda names: fit(X[:, ["abcdefg".index(name) for name in names]], names)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("model", ["cox", "logit", "probit", "cloglog", "poisson", "ols"])
def test_bounds_lose_no_model_on_hard_data(model, seed):
    fit = hard_problem(model, seed)
    full = fit(tuple("abcdefg"))
    for criterion in ("AICF", "BICF"):
        every = sf.select(full, criterion, top=128).ranking  # with room for all, none is bounded
        for top in (1, 6):
            selection = sf.select(full, criterion, top=top)
            assert_ranks(selection, dict(zip(every.terms, every.value, strict=True)), top)
        alone = [fit(terms).criteria()[criterion] for terms in every.terms[:3]]
        assert_allclose(every.value[:3], alone, rtol=0, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", ["logit", "ols"])
def test_bounds_lose_no_model_among_many_weak_correlated_effects(model, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 10)) @ (np.eye(10) + 0.15 * seed * rng.normal(size=(10, 10)))
    level = 0.1 * X.sum(axis=1) + rng.logistic(size=400)
    data = pd.DataFrame(X, columns=list("abcdefghij")).assign(level=level, case=level > 0, copies=1)
    full = fitter(model, data)([*"abcdefgh", "a:b", "bs(i, df=3)", "C(j > 0)", "c:C(j > 0)"])
    every = sf.select(full, top=4096).ranking
    for top in (1, 10):
        assert_ranks(
            sf.select(full, top=top), dict(zip(every.terms, every.value, strict=True)), top
        )


def wide_fit(terms, rows=400, threads=None, effect=0.0, separated=False):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, terms))
    y = X[:, :4].sum(axis=1) + effect * X[:, 4:].sum(axis=1) + rng.logistic(size=rows) > 0
    if separated:
        X[:, -1] = ~y & (rng.uniform(size=rows) < 0.1)
    return sf.arrays.logistic(X, y, threads=threads)


@pytest.mark.parametrize("separated", [False, True])
def test_few_models_are_fitted_and_threads_change_nothing(separated):
    one, three = (sf.select(wide_fit(18, threads=k, separated=separated)) for k in (1, 3))
    pd.testing.assert_frame_equal(one.ranking, three.ranking, check_exact=True)
    assert one.examined == three.examined < 2**18 / 100


def test_unpenalized_fit_has_unpenalized_submodels():
    fit, terms = fitter("logit", firth=False), ("x", "z", "treated", "C(site)")
    selection = sf.select(fit(terms), top=4)
    assert_ranks(selection, {chosen: fit(chosen).aicf for chosen in subsets(terms)}, 4)
    assert "Firth" not in repr(selection.best)


@pytest.mark.parametrize(
    ("model", "cov"), [("ols", "model"), ("ols", "HC1"), ("logit", "augmented")]
)
def test_best_keeps_the_kind_of_covariance(model, cov):
    fit = fitter(model, cov=cov)
    selection = sf.select(fit(TERMS))
    assert_allclose(selection.best.se, fit(selection.ranking.terms[0]).se, rtol=1e-6)
    assert ("equal variance" in repr(selection)) == (cov == "HC1")


def test_best_predicts_from_its_own_columns():
    data, fit = load("simulated.outcomes"), fitter("logit")
    selection = sf.select(fit(("x", "copies", "weight")), "BICF")
    assert_allclose(selection.best.predict(data[["x"]]), fit(["x"]).predict(data), rtol=1e-6)


def test_keep_forces_a_term_and_its_main_effects():
    fit = fitter("cox")
    values = {terms: fit(terms).bicf for terms in subsets(TERMS) if "x:treated" in terms}
    assert_ranks(sf.select(fit(TERMS), "BICF", keep="x:treated", top=3), values, 3)
    assert list(sf.select(fit(TERMS), keep=TERMS).ranking.terms) == [TERMS]


def test_strata_offsets_splines_and_rows_stay():
    data = load("simulated.survival")
    data.loc[:9, "weight"] = np.nan
    terms, fixed = ("x", "bs(z, df=4)", "weight"), ("strata(site)", "offset(shift)")
    complete = fitter("cox", data.dropna())
    selection = sf.select(fitter("cox", data)(terms + fixed), "BICF", top=7)
    assert_ranks(selection, {t: complete(t + fixed).bicf for t in subsets(terms)}, 7)
    assert "weight" not in selection.best.names
    assert list(selection.best.dropped) == list(range(10))


@pytest.mark.parametrize("model", ["cox", "logit", "poisson"])
def test_frequencies_equal_repeated_rows(model):
    data = load("simulated.survival" if model == "cox" else "simulated.outcomes")
    counted = sf.select(fitter(model, data, frequencies="copies")(TERMS), "BICF")
    repeated = sf.select(fitter(model, repeat_rows(data, data.copies))(TERMS), "BICF")
    pd.testing.assert_frame_equal(counted.ranking, repeated.ranking, atol=1e-6)
    assert repr(counted).split("\n")[2:] == repr(repeated).split("\n")[2:]


def test_the_empty_model_can_win():
    rng = np.random.default_rng(2)
    X, y, time = rng.normal(size=(300, 3)), np.arange(300) % 2, rng.exponential(size=300)
    for fit in (sf.arrays.cox(X, time, y), sf.arrays.logistic(X, y, intercept=False)):
        selection = sf.select(fit, "BICF", top=2)
        assert selection.ranking.terms[0] == selection.best.names == ()
        assert selection.best.bicf == pytest.approx(selection.ranking.value[0])
        assert "(no terms)" in repr(selection)
    assert selection.ranking.value[0] == pytest.approx(600 * np.log(2))


def test_formula_whose_coding_would_change_is_refused_unless_kept():
    fit = fitter("ols")
    for first, second, rest in (("C(site)", "C(treated)", "0"), ("x:C(site)", "x:C(treated)", "1")):
        full = fit((rest, "z", first, second))
        with pytest.raises(sf.InputError, match=r"columns of .*treated.* depend on"):
            sf.select(full)
        selection = sf.select(full, keep=[first], top=3)
        allowed = (terms for terms in subsets(("z", first, second)) if first in terms)
        assert_ranks(selection, {terms: fit((rest, *terms)).aicf for terms in allowed}, 3)


def test_overdispersed_counts_are_flagged_and_have_their_own_criteria():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, 6))
    y = rng.poisson(np.exp(2 + 0.5 * X[:, 0]) * rng.gamma(1, size=400))
    full = sf.arrays.glm(X, y, family="poisson")
    mean = np.exp(full.coef[0] + X @ full.coef[1:])
    dispersion = np.sum((y - mean) ** 2 / mean) / (400 - 7)
    values = {}
    for columns in subsets(tuple("012345")):
        fit = sf.arrays.glm(X[:, list(map(int, columns))], y, family="poisson")
        value = -2 * fit.loglik / dispersion + len(fit.coef) * np.log(400)
        values[tuple(f"x{j}" for j in columns)] = value
    quasi, plain = sf.select(full, "QBICF"), sf.select(full, "BICF")
    assert_ranks(quasi, values, 5)
    assert quasi.ranking.terms[0] == ("x0",) != plain.ranking.terms[0]
    assert "overdispersed" in repr(plain)
    assert "QBICF" in repr(plain)
    assert "overdispersed" not in repr(sf.select(fitter("poisson")(TERMS)))


def test_printing_and_pickling():
    data = load("simulated.outcomes").rename(columns={"x": "<b>"})
    full = sf.logistic("case ~ `<b>` + z", data)
    selection = sf.select(full)
    text = " ".join(repr(selection).split())
    assert f"{selection.ranking.value[1]:.2f} {selection.ranking.delta[1]:.2f}" in text
    assert "ignore the selection" in text
    assert "misleads" not in text
    assert "AIC* misleads" in repr(sf.select(full, "AIC*"))
    assert "&lt;b&gt;" in selection._repr_html_()
    assert repr(pickle.loads(pickle.dumps(selection))) == repr(selection)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"criterion": "AIC"}, "Choose from 'AICF'"),
        ({"criterion": "QAICF"}, "for Poisson fits"),
        ({"top": 0}, "top must be"),
        ({"top": 2.5}, "top must be"),
        ({"keep": ["age"]}, "no term 'age'"),
        ({"keep": 3}, "keep must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.select(fitter("logit")(["x", "z"]), **arguments)


def test_unsuitable_fits_are_refused():
    with pytest.raises(sf.InputError, match="takes a fit"):
        sf.select("case ~ x")
    with pytest.raises(sf.InputError, match="with weights"):
        sf.select(fitter("logit", weights="weight")(["x"]))
    with pytest.raises(sf.InputError, match="clusters or serial"):
        sf.select(fitter("ols", cluster="site")(["x"]))
    with pytest.raises(sf.InputError, match="clusters or serial"):
        sf.select(sf.ols("level ~ x", load("simulated.outcomes"), cov=sf.HAC()))
    with pytest.raises(sf.InputError, match="exact"):
        sf.select(sf.arrays.ols(np.arange(9.0), 2 * np.arange(9.0)))
    with pytest.raises(sf.InputError, match=r"among 40 terms.* 1 more term in keep="):
        sf.select(wide_fit(41))
    with pytest.raises(sf.InputError, match="among 20 terms"):
        sf.select(wide_fit(21), "AIC*")
    assert len(sf.select(wide_fit(41), keep=[f"x{j}" for j in range(38)]).ranking) == 5


def test_ctrl_c_stops_a_long_search():
    fit = wide_fit(40, rows=2000, effect=0.07)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        sf.select(fit, top=100_000)
    timer.join()


@pytest.mark.parametrize("right", ["C(a) + x + a:x", "a + x + I(a * x)", "I(a * x) + a + x"])
def test_a_product_needs_its_parts_however_they_are_written(right):
    x, noise = np.random.default_rng(0).normal(size=(2, 80))
    a = np.arange(80) % 2
    fit = sf.ols(f"y ~ {right}", {"a": a, "x": x, "y": a * x + noise})
    models = sf.select(fit, top=8).ranking.terms
    assert sorted(map(len, models)) == [0, 1, 1, 2, 3]
    assert all(len(terms) == 3 for terms in models if any(":" in t or "*" in t for t in terms))


@pytest.mark.parametrize("cov", [None, "model"])
def test_best_model_treats_trials_as_the_full_one_does(cov):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 2)), columns=["x", "z"])
    data = data.assign(k=rng.binomial(50, rng.beta(2, 2, 60)), trials=50)
    options = {"family": "binomial", "trials": "trials", "cov": cov}
    selection = sf.select(sf.glm("k ~ x + z", data, **options), keep=["x"])
    by_hand = sf.glm("k ~ " + " + ".join(selection.best.terms), data, **options)
    assert_allclose(selection.best.table(), by_hand.table(), rtol=1e-6)
    assert ("trials" in str(selection)) == (cov is None)
