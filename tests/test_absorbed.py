"""Least squares and Poisson regression with absorbed effects."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import steadfit as sf
from brute_force import gradient
from checks import assert_are_profile_limits, assert_close, assert_same_bits, assert_same_fit
from datasets import case_id, load, reference, repeat_rows
from grouped import multinomial_poisson, simulate_panel

FROM_R = [case for case in reference("groups") if case["source"] in ("feols", "fepois")]
poisson = partial(sf.glm, family="poisson")
MODELS = {"wage": sf.ols, "visits": partial(poisson, firth=False)}
DUMMIES = {
    "person": "C(person)",
    "year + person": "C(person) + C(year)",
    "person + firm + region:year": "C(person) + C(firm) + C(region):C(year)",
}


@pytest.fixture
def data():
    return simulate_panel()


def both_ways(data, outcome, groups, terms="x + treated", **options):
    """The fit with absorbed effects, and the one with an indicator for each level."""
    if outcome == "visits":
        data = data[data.groupby("person").visits.transform("sum") > 0]
    fit = partial(MODELS[outcome], data=data, **options)
    dummies = fit(f"{outcome} ~ {DUMMIES[groups]} + {terms}", dependent="drop")
    absorbed = fit(f"{outcome} ~ {terms} | {groups}")
    return absorbed, dummies, [dummies.names.index(name) for name in absorbed.names]


@pytest.mark.parametrize("case", FROM_R, ids=case_id)
def test_cr1_is_fixests(case):
    fit = MODELS[case["formula"].split()[0]](case["formula"], load(case["data"]), **case["options"])
    assert_allclose(fit.coef, case["expect"]["coef"], rtol=1e-7)
    assert_allclose(fit.se, case["expect"]["se"], rtol=1e-7)


@pytest.mark.parametrize("outcome", MODELS)
@pytest.mark.parametrize("groups", DUMMIES)
@pytest.mark.parametrize("sizes", [{}, {"weights": "weight", "frequencies": "copies"}])
def test_errors_for_rows_equal_those_with_dummies(data, outcome, groups, sizes):
    absorbed, dummies, own = both_ways(data, outcome, groups, **sizes)
    assert_close(absorbed.coef, dummies.coef[own], 1e-8)
    assert_close(absorbed.residuals(), dummies.residuals(), 1e-7)
    for cov in ("model", "HC0", "HC1", "HC2", "HC3", "HC4"):
        expected = dummies.with_cov(cov).vcov[np.ix_(own, own)]
        assert_allclose(absorbed.with_cov(cov).vcov, expected, rtol=1e-6, equal_nan=False)
    assert_close(absorbed.leverage, dummies.leverage, 1e-7)


@pytest.mark.parametrize("outcome", MODELS)
@pytest.mark.parametrize("groups", DUMMIES)
@pytest.mark.parametrize("cluster", ["person", "state", "firm", "pair"])
def test_errors_for_clusters_equal_those_with_dummies(data, outcome, groups, cluster):
    data["pair"] = np.arange(len(data)) // 2
    absorbed, dummies, own = both_ways(data, outcome, groups, weights="weight")
    for cov in ("CR0", "CR3", "CR2"):
        found, expected = (fit.with_cov(cov, cluster) for fit in (absorbed, dummies))
        assert_allclose(found.vcov, expected.vcov[np.ix_(own, own)], rtol=1e-7, equal_nan=False)
        if cov != "CR0":
            assert_allclose(found.df, expected.df[own], rtol=1e-7)
    tests = [fit.test("x", "treated", method="wald").pvalue for fit in (found, expected)]
    assert_allclose(*tests, rtol=1e-6)


def test_many_nested_clusters_and_long_chains_of_levels():
    rng = np.random.default_rng(1)
    person = np.arange(1500) // 3
    data = pd.DataFrame({"person": person, "year": person // 5 + rng.integers(0, 2, 1500)})
    data = data.assign(x=rng.normal(size=1500), wage=rng.normal(size=1500))
    absorbed, dummies, own = both_ways(data, "wage", "year + person", "x", cov="model")
    assert_allclose([absorbed.coef, absorbed.se], [dummies.coef[own], dummies.se[own]], rtol=1e-9)
    assert absorbed.df[0] == dummies.df[0]


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_one_treated_cluster_has_no_error(data, cov):
    data["treated"] = (data.state == 3) & (data.year > 2)
    fit = sf.ols("wage ~ x + treated | person + year", data, cluster="state", cov=cov)
    assert_array_equal(np.isnan(fit.se), [False, True])


@pytest.mark.parametrize("separated", [False, True])
def test_penalized_counts_are_multinomial_within_groups(separated):
    data = simulate_panel(80)
    data["treated"] *= (data.visits == 0) | (not separated)
    fit = poisson("visits ~ x + treated + offset(shift) + strata(person)", data, cov="model")
    model = multinomial_poisson(
        data[["x", "treated"]], data.visits, data.person, offset=data["shift"]
    )
    assert model.distance_to_stationary(fit.coef) < 1e-7
    assert_allclose(fit.vcov, model.vcov(fit.coef), rtol=1e-7)
    assert_are_profile_limits(fit.conf_int()[1], model, fit.coef, np.array([0, 1]))
    assert fit.separation == ({"treated": -1} if separated else {})


def test_crossed_counts_penalize_only_the_slopes(data):
    fit = poisson("visits ~ x + treated | person + year", data, cov="model")
    data = data[data.groupby("person").visits.transform("sum") > 0]
    X = data[["x", "treated"]].to_numpy()
    D = np.hstack([pd.get_dummies(data.person), pd.get_dummies(data.year, drop_first=True)]) * 1.0

    def objective(beta):
        effects = np.zeros(D.shape[1])
        for _ in range(20):
            mean = np.exp(X @ beta + D @ effects)
            effects = effects + np.linalg.solve(D.T * mean @ D, D.T @ (data.visits.values - mean))
        left = X - D @ np.linalg.solve(D.T * mean @ D, D.T * mean @ X)
        log_det = np.log(np.linalg.det(left.T * mean @ left))
        return data.visits.values @ np.log(mean) - mean.sum() + log_det / 2

    assert_close(gradient(objective, fit.coef) * fit.se, 0, 1e-7)


def test_separation_through_the_effects_is_found(data):
    data["both"] = data.year % 2 + np.sin(data.person) - data.treated * (data.visits == 0)
    assert poisson("visits ~ x + both | person + year", data).separation == {"both": 1}
    with pytest.raises(sf.SeparationError, match="both"):
        poisson("visits ~ x + both | person + year", data, firth=False)


@pytest.mark.parametrize("step", [1, -1])
def test_a_separated_row_may_come_first_in_its_group(step):
    data = pd.DataFrame({"a": np.arange(300) // 15, "b": np.arange(300) % 15, "z": 0})
    data["y"] = np.random.default_rng(0).poisson(3, 300)
    data.loc[[5, 30], ["z", "y"]] = 1, 0
    assert poisson("y ~ z | a + b", data[::step]).separation == {"z": -1}


def test_a_column_that_varies_only_among_tiny_flows_is_estimated():
    rng = np.random.default_rng(0)
    a, b = np.divmod(np.arange(300), 15)
    z = (rng.random(300) < 0.3) * (a >= 7)
    data = pd.DataFrame({"a": a, "b": b, "z": z})
    data["y"] = rng.poisson(5 * np.exp(z / 2) * np.where(a < 7, 1e13, 1))
    dummies = poisson("y ~ z + C(b) | a", data, firth=False)
    assert_allclose(poisson("y ~ z | a + b", data, firth=False).coef, dummies.coef[0], rtol=1e-5)


def sparse_counts(seed, n=None):
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(20, 120))
    data = pd.DataFrame({"g": rng.integers(0, n // 3, n), "b": rng.integers(0, n // 6, n)})
    data["x"], data["z"] = rng.normal(size=n).round(2), (rng.random(n) < 0.1) * 1
    return data.assign(y=rng.poisson(0.35, n), c=rng.integers(0, 3 + seed % 8, n))


def signs_by_linear_program(data, factors):
    """A coefficient can move if no row with events need move with it, and no other rise."""
    X = np.c_[data[["x", "z"]], pd.get_dummies(data[factors].astype(str))].astype(float)
    empty, fixed, signs = X[data.y == 0], X[data.y > 0], {}
    for j, name in enumerate("xz"):
        can = []
        for side in (1, -1):
            bounds = [(side, side) if k == j else (None, None) for k in range(X.shape[1])]
            found = linprog(0 * X[0], empty, 0 * empty[:, 0], fixed, 0 * fixed[:, 0], bounds)
            can.append(found.success)
        signs |= {name: can[0] - can[1]} if any(can) else {}
    return signs


@pytest.mark.parametrize("factors", [["g", "b"], ["g", "b", "c"]])
def test_separation_of_sparse_counts_is_that_of_a_linear_program(factors):
    verdicts = []
    for seed in [*range(40), 163, 811]:
        data = sparse_counts(seed)
        expected = signs_by_linear_program(data, factors)
        try:
            verdicts.append(poisson(f"y ~ x + z | {' + '.join(factors)}", data).separation)
        except sf.InputError:
            assert 0 in expected.values()
        else:
            assert verdicts[-1] == expected
    assert sum(map(bool, verdicts)) > 5


def test_separation_among_thousands_of_sparse_levels_is_found():
    data = sparse_counts(0, 12_000)
    data["z"] *= data.y == 0
    with pytest.raises(sf.SeparationError, match=r"z \(to -inf"):
        poisson("y ~ x + z | g + b", data, firth=False)


@pytest.mark.parametrize(("seed", "factors"), [(42, "g + b"), (482, "g + b"), (6, "g + b + c")])
def test_a_column_that_varies_only_in_emptied_rows_is_named(seed, factors):
    with pytest.raises(sf.InputError, match="once the absorbed effects are taken out"):
        poisson(f"y ~ x + z | {factors}", sparse_counts(seed))


def test_rows_that_the_effects_alone_separate_change_nothing(data):
    early = data.person < 30
    data["year"] += 6 * early
    bridge = data[early].head(5).assign(year=0, visits=0)
    fit = partial(poisson, "visits ~ x + treated | person + year", cov="model")
    assert_same_fit(fit(pd.concat([data, bridge])), fit(data))


@pytest.mark.parametrize("outcome", MODELS)
def test_frequencies_are_repeated_rows(data, outcome):
    fit = partial(MODELS[outcome], f"{outcome} ~ x + treated | person + year")
    for options in ({"cov": "model"}, {"cov": "CR1", "cluster": "state"}, {"cluster": "firm"}):
        counted = fit(data, frequencies="copies", **options)
        assert_same_fit(counted, fit(repeat_rows(data, data.copies), **options))


def test_one_factor_is_strata_on_either_route(data):
    fit = sf.ols("wage ~ x + treated | person", data)
    assert fit.names == ("x", "treated")
    assert_same_bits(sf.ols("wage ~ 0 + x + treated + strata(person)", data), fit)
    assert_same_bits(sf.arrays.ols(data[["x", "treated"]], data.wage, strata=data.person), fit)
    assert sf.ols("wage ~ . | person", data[["wage", "x", "treated", "person"]]).names == fit.names


@pytest.mark.parametrize("outcome", MODELS)
def test_an_absorbed_column_is_named(data, outcome):
    data["age"] = data.year + np.sqrt(data.person)
    data["mixed"] = data.age + 2 * data.x
    fit = partial(MODELS[outcome], data=data)
    with pytest.raises(sf.InputError, match="'age' is constant once the absorbed effects"):
        fit(f"{outcome} ~ x + age | person + year")
    with pytest.raises(sf.InputError, match=r"'mixed' is a linear combination of 'x'\."):
        fit(f"{outcome} ~ x + treated + mixed | person + year")
    dropped = fit(f"{outcome} ~ x + age + mixed + treated | person + year", dependent="drop")
    assert dropped.omitted == ("age", "mixed")
    assert_same_fit(dropped, fit(f"{outcome} ~ x + treated | person + year"))


@pytest.mark.parametrize(
    "groups", ["", "person | year", "person^year", "person[x]", "offset(x)", "."]
)
def test_what_may_follow_the_bar(data, groups):
    with pytest.raises(sf.InputError, match="groups to absorb"):
        sf.ols(f"wage ~ x | {groups}", data)


@pytest.mark.parametrize("outcome", MODELS)
def test_thousands_of_levels_give_the_same_bits_on_any_threads(outcome):
    rng, n = np.random.default_rng(2), 40_000
    data = pd.DataFrame({"a": rng.integers(0, 6000, n), "b": rng.integers(0, 5200, n)})
    data["x"] = rng.normal(size=n) + np.sin(data.b)
    data[outcome] = rng.poisson(np.exp(0.3 * data.x + np.cos(data.a) + np.sin(data.b) + 1))
    fit = partial(MODELS[outcome], f"{outcome} ~ x | a + b", data, cov="CR1", cluster="a")
    one = fit(threads=1)
    assert_same_bits(fit(threads=2), one)
    assert outcome == "wage" or abs(one.coef[0] - 0.3) < 4 * one.se[0]


@pytest.mark.parametrize("weighted", [False, True])
def test_default_errors_of_pairs_are_those_of_their_differences(weighted):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2, 30, 2)), rng.normal(size=(2, 30))
    weights = rng.uniform(0.5, 3, (2, 30)) if weighted else None
    pairs = sf.arrays.ols(
        X.reshape(60, 2),
        y.ravel(),
        strata=np.tile(np.arange(30), 2),
        weights=weights.ravel() if weighted else None,
    )
    precisions = 1 / (1 / weights).sum(axis=0) if weighted else None
    differences = sf.arrays.ols(X[1] - X[0], y[1] - y[0], intercept=False, weights=precisions)
    assert_allclose(pairs.vcov, differences.vcov, rtol=1e-9)
    assert "HC3w" in pairs.describe()


@pytest.mark.parametrize("outcome", MODELS)
def test_default_errors_take_frequencies_for_repeated_rows(data, outcome):
    formula = f"{outcome} ~ x + treated | person + year"
    counted = MODELS[outcome](formula, data, frequencies="copies")
    assert_same_fit(counted, MODELS[outcome](formula, repeat_rows(data, data.copies)))


@pytest.mark.parametrize("outcome", MODELS)
def test_crossed_factors_within_clusters_have_the_errors_of_dummies(data, outcome):
    data["year"] = 2 * data.state + data.year % 2
    absorbed, dummies, own = both_ways(data, outcome, "year + person", cluster="state")
    assert_allclose([absorbed.se, absorbed.df], [dummies.se[own], dummies.df[own]], rtol=1e-7)


def test_select_ranks_pairs_by_their_contrasts():
    """By their rows, a term would seem to gain twice what it does."""
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 13)), columns=[*"abcdefghijkly"])
    full = sf.ols(f"y ~ {' + '.join('abcdefghijkl')} | pair", data.assign(pair=data.index // 2))
    assert sf.select(full, top=1).best.names == sf.select(full, top=4096).best.names
