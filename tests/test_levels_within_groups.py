"""Multinomial and ordinal models with strata, against enumeration and R's clogit."""

import pickle
from functools import partial
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import steadfit as sf
from checks import assert_are_profile_limits, assert_close, assert_same_bits, assert_same_fit
from datasets import reference, repeat_rows, simulate_visits
from grouped import Choices, conditional_logistic

COLUMNS = ["x", "treated"]
FORMULA = "y ~ x + treated + offset(shift) + strata(person)"
each_model = pytest.mark.parametrize("fit", [sf.multinomial, sf.ordinal])


def members(data):
    return [np.flatnonzero(data.person == person) for person in np.unique(data.person)]


def enumerated_multinomial(data, firth=True, weights=None):
    """Every distinct way to share a person's levels among their rows."""
    y, levels, X = data.y.to_numpy(), data.y.max() + 1, data[COLUMNS].to_numpy()
    choices = np.vstack([np.kron(np.eye(levels)[:, 1:], row) for row in X])
    offset = np.outer(data["shift"], np.arange(levels) > 0).ravel()
    sets = [
        (
            rows * levels + np.array(list(dict.fromkeys(permutations(y[rows])))),
            1 if weights is None else weights[rows[0]],
        )
        for rows in members(data)
    ]
    return Choices(choices, sets, offset, firth)


def blown_up(data):
    splits = [data.assign(case=data.y > cut, cut=cut) for cut in range(data.y.max())]
    stacked = pd.concat(splits, ignore_index=True)
    return stacked.assign(set=stacked.person * data.y.max() + stacked.cut)


def enumerated_ordinal(data, firth=True, weights=None):
    long, weights = blown_up(data), np.ones(len(data)) if weights is None else weights
    repeated = np.tile(weights, data.y.max())
    of_levels = weights @ (data.y - data.groupby("person").y.transform("mean")) ** 2
    of_splits = repeated @ (long.case - long.groupby("set").case.transform("mean")) ** 2
    scaled, options = repeated * of_splits / of_levels, {"offset": long["shift"], "firth": firth}
    return conditional_logistic(long[COLUMNS], long.case, long.set, scaled, **options)


ENUMERATED = {sf.multinomial: enumerated_multinomial, sf.ordinal: enumerated_ordinal}


def person_shares(fit, data, coef):
    """Each person's score and information."""
    whole = ENUMERATED[fit](data)
    shares = []
    for sums, chances, times in whole._chances(coef):
        centred = sums - chances @ sums
        shares.append((times * centred[0], times * (centred.T * chances) @ centred))
    each = len(shares) // data.person.nunique()
    return [
        np.reshape(part, (-1, each, *part[0].shape)).sum(1) for part in zip(*shares, strict=True)
    ]


@each_model
@pytest.mark.parametrize("firth", [True, False])
def test_the_estimate_is_that_of_enumeration(fit, firth):
    data = simulate_visits()
    found, definition = fit(FORMULA, data, firth=firth), ENUMERATED[fit](data, firth)
    assert definition.distance_to_stationary(found.coef) < 1e-7
    if fit is sf.multinomial:
        assert_allclose(found.vcov, definition.vcov(found.coef), rtol=1e-7, atol=1e-11)
        assert_allclose(found.loglik, definition.loglik(found.coef), rtol=1e-10)


@each_model
def test_weights_of_people(fit):
    data = simulate_visits()
    found = fit(FORMULA, data, firth=False, weights="weight")
    definition = ENUMERATED[fit](data, False, data.weight.to_numpy())
    assert definition.distance_to_stationary(found.coef) < 1e-7
    assert_same_fit(
        fit(FORMULA, data, weights=9 * data.weight), fit(FORMULA, data, weights="weight")
    )
    with pytest.raises(sf.InputError, match="vary within a stratum"):
        fit(FORMULA, data, weights="copies")


@each_model
@pytest.mark.parametrize(("cov", "power"), [("CR0", 0), ("CR2", 0.5), ("CR3", 1)])
def test_the_sandwich_is_its_definition(fit, cov, power):
    data = simulate_visits()
    found = fit(FORMULA, data, firth=False, cov=cov, cluster=data.person // 2)
    scores, parts = (
        part.reshape(-1, 2, *part.shape[1:]).sum(1) for part in person_shares(fit, data, found.coef)
    )
    root, meat = np.linalg.cholesky(np.linalg.inv(parts.sum(0))), 0
    for score, part in zip(scores, parts, strict=True):
        shares, axes = np.linalg.eigh(root.T @ part @ root)
        adjusted = (axes * (1 - shares) ** -power) @ axes.T @ root.T @ score
        meat = meat + np.outer(adjusted, adjusted)
    assert_allclose(found.vcov, root @ meat @ root.T, rtol=1e-6, atol=1e-10)
    by_person = pd.DataFrame(found.residuals("score")).groupby(data.person // 2).sum()
    assert_allclose(by_person, scores, atol=1e-7)
    assert_allclose(found.leverage.sum(), len(found.coef))


@each_model
def test_against_clogit_on_the_expanded_data(fit):
    expected = reference("levels_within")[fit is sf.ordinal]
    found = fit(FORMULA, simulate_visits(), firth=False)
    assert_allclose(found.coef, expected["coef"], atol=1e-7)
    assert_allclose(
        (found if fit is sf.multinomial else found.with_cov("HC0")).se, expected["se"], atol=1e-7
    )


def test_profile_limits_are_those_of_enumeration():
    data = simulate_visits(25, 3, 4)
    found, definition = sf.multinomial(FORMULA, data), enumerated_multinomial(data)
    assert_are_profile_limits(found.conf_int()[1], definition, found.coef, np.eye(4)[1])


@each_model
def test_two_levels_are_conditional_logistic_regression(fit):
    data = simulate_visits(levels=2, most=60).assign(person=lambda d: d.person % 9)
    expected = sf.logistic(FORMULA, data, cluster=data.person // 2)
    assert_same_fit(fit(FORMULA, data, cluster=data.person // 2), expected)


@each_model
@pytest.mark.parametrize("cov", [None, "HC2"])
def test_invariances(fit, cov):
    data, fit = simulate_visits(), partial(fit, FORMULA, cov=cov)
    plain = fit(data)
    assert_same_fit(fit(data.sample(frac=1, random_state=0)), plain)
    assert_same_fit(fit(data.assign(x=data.x + 1e4 * data.person)), plain)
    assert_same_fit(fit(data, frequencies="copies"), fit(repeat_rows(data, data.copies)))
    alike = data.assign(person=data.person + 100, y=data.person % 4)
    assert_same_fit(fit(pd.concat([data, alike], ignore_index=True)), plain)
    scaled, units = fit(data.assign(x=data.x * 1e-5)), np.resize([1e-5, 1], len(plain.coef))
    assert_close([scaled.coef * units, scaled.se * units], [plain.coef, plain.se], 1e-7)


def test_the_reference_level_does_not_matter():
    data, terms = simulate_visits(), "~ x + treated + strata(person)"
    plain = sf.multinomial(f"y {terms}", data, cov="HC2")
    other = sf.multinomial(f"C(y, levels=[2, 0, 1, 3]) {terms}", data, cov="HC2")
    assert_close([other.coef[:2], other.se[:2]], [-plain.coef[2:4], plain.se[2:4]], 1e-7)


@each_model
def test_arrays_sparse_columns_and_nearly_dependent_ones(fit):
    data, arrays = simulate_visits(150, 3), getattr(sf.arrays, fit.__name__)
    X = np.column_stack([data.x, np.eye(18)[data.index % 18, 1:]])
    found = arrays(X, data.y, strata=data.person, cov="HC2")
    thin = arrays(sparse.csr_array(X), data.y, strata=data.person, cov="HC2")
    assert_close([thin.coef, thin.se], [found.coef, found.se], 1e-7)
    by_formula = fit("y ~ x + C(week) | person", data.assign(week=data.index % 18), cov="HC2")
    assert_close([by_formula.coef, by_formula.se], [found.coef, found.se], 1e-7)
    plain = arrays(data[COLUMNS], data.y, strata=data.person)
    near = arrays(np.c_[data.x, data.x + 1e-6 * data.treated], data.y, strata=data.person)
    assert_close(
        [near.coef[1::2] * 1e-6, near.se[1::2] * 1e-6], [plain.coef[1::2], plain.se[1::2]], 1e-6
    )
    assert_close(near.residuals(), plain.residuals(), 1e-6)


@each_model
def test_threads_give_the_same_bits_on_many_rows(fit):
    data = simulate_visits(8_000, 3)
    assert_same_bits(fit(FORMULA, data, threads=1), fit(FORMULA, data, threads=2))


def diverging_by_linear_programs(definition, names):
    gaps = np.vstack([sums - sums[0] for sums, *_ in definition.sets])
    reach = np.zeros((len(names), 2), bool)
    for j, side in product(range(len(names)), (0, 1)):
        aim = np.eye(len(names))[j] * (-1, 1)[side]
        reach[j, side] = linprog(aim, gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun < -1e-7
    return {
        name: int(up) - int(down)
        for name, (up, down) in zip(names, reach, strict=True)
        if up or down
    }


@each_model
def test_separation_is_that_of_linear_programs(fit):
    separated = 0
    for seed in range(14):
        data = simulate_visits(5, 3, 5, seed)
        try:
            found = fit(FORMULA, data)
        except sf.InputError:
            continue
        if len(found.levels) == 3:
            assert found.separation == diverging_by_linear_programs(
                ENUMERATED[fit](data), found.names
            )
            separated += bool(found.separation)
    assert separated >= 3


def test_separation_allows_for_exchanges_among_three_rows():
    X = np.array([[0, 0], [1, -1.5], [2, 3]])
    data = pd.DataFrame(X, columns=COLUMNS).assign(person=0, y=[0, 1, 2], shift=0.0)
    for seed in range(6):
        rows = pd.concat([data.assign(person=k) for k in range(3)], ignore_index=True)
        rows[COLUMNS] += np.random.RandomState(seed).normal(0, 2, (9, 2))
        found = sf.multinomial(FORMULA, rows)
        assert found.separation == diverging_by_linear_programs(
            enumerated_multinomial(rows), found.names
        )


@each_model
def test_fitted_chances_keep_each_person_s_counts(fit):
    data = simulate_visits()
    found = fit(FORMULA, data)
    chances = found.predict(kind="response")
    assert chances.min() >= -1e-12
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(found.residuals(), np.eye(4)[data.y] - chances, atol=1e-12)
    assert_allclose(pd.DataFrame(found.residuals()).groupby(data.person).sum(), 0, atol=1e-9)
    eta = data[COLUMNS].to_numpy() @ found.coef.reshape(-1, 2).T + data[["shift"]].to_numpy()
    assert_allclose(found.predict(data), eta.squeeze())
    for call in (found.predict, found.predict_interval):
        with pytest.raises(sf.InputError, match="group's intercept"):
            call(data, kind="response")


@each_model
def test_what_follows_a_fit(fit):
    data = simulate_visits(60, 3).assign(sex=lambda d: d.person % 2)
    found = fit(FORMULA, data)
    idle = data.groupby("person").y.nunique() == 1
    rows = idle[data.person].sum()
    assert f"60 strata ({idle.sum()} without information: {rows} rows)" in " ".join(
        str(found).split()
    )
    assert "treated" in str(sf.paper_table(found))
    assert_array_equal(pickle.loads(pickle.dumps(found)).conf_int(), found.conf_int())
    assert_allclose(sf.effect(found, "treated", exponentiate=False).estimate, found.coef[1::2])
    assert_allclose(sf.pool([found, found]).coef, found.coef)
    assert_allclose(found.test("x").pvalue, found.contrast(np.eye(len(found.coef))[::2]).pvalue)
    for call in (sf.select, partial(sf.standardize, exposure="treated"), sf.validate):
        with pytest.raises(sf.InputError, match="does not take"):
            call(found)
    with pytest.raises(sf.InputError, match=r"is for ordinal fits|needs the cuts"):
        found.check_proportional_odds()


@each_model
def test_refits_of_terms_and_subgroups(fit):
    data = simulate_visits(60, 3)
    found, alone = fit(FORMULA, data), fit(FORMULA.replace("x + ", "", 1), data)
    table = sf.univariable(found)["univariable"].loc[list(alone.names)]
    assert_close(table[["lower", "upper"]], alone.conf_int(), 1e-5)
    table = sf.subgroups(found, "treated", data.person % 2, exponentiate=False)
    halves = [fit(FORMULA, data[data.person % 2 == k]).coef[1::2] for k in (0, 1)]
    assert_close(np.sort(table.estimate), np.sort(np.ravel(halves)), 1e-7)


def test_one_coefficient_has_one_test():
    found = sf.ordinal(FORMULA, simulate_visits())
    assert_allclose([found.test(name).pvalue for name in COLUMNS], found.pvalues())
    assert_same_fit(found.with_cov(cluster="person"), found)
    assert_allclose(found.contrast({"x": 1}, null=found.conf_int()[0, 1]).pvalue, 0.05, atol=1e-5)


def test_a_composite_likelihood_is_never_taken_for_a_true_one():
    found = sf.ordinal(FORMULA, simulate_visits())
    assert "CR2 sandwich" in " ".join(str(found).split())
    assert "composite log-likelihood" in str(found)
    assert "AICF" not in str(found)
    for call in (
        lambda: found.aicf,
        lambda: found.profile("x", 0),
        lambda: found.with_cov("model"),
        lambda: found.pvalues("lr"),
        lambda: found.conf_int(method="profile"),
        lambda: found.test(method="lr"),
    ):
        with pytest.raises(sf.InputError, match=r"composite|would ignore") as error:
            call()
        assert "with_cov('model')" not in str(error.value)


@each_model
def test_what_cannot_be_estimated_is_named(fit):
    data = simulate_visits().assign(sex=lambda d: d.person % 2)
    with pytest.raises(sf.InputError, match="'sex' is constant within"):
        fit(f"{FORMULA} + sex", data)
    assert_same_fit(fit(f"{FORMULA} + sex", data, dependent="drop"), fit(FORMULA, data))
    with pytest.raises(sf.InputError, match="There is no stratum with"):
        fit(FORMULA, data.assign(y=data.person % 3))
    with pytest.raises(sf.InputError, match="only one factor"):
        fit("y ~ x | person + copies", data)
    with pytest.raises(sf.InputError, match="a term"):
        fit("y ~ strata(person)", data)


def test_a_level_that_cannot_be_compared_is_named():
    data = simulate_visits(levels=3)
    with pytest.raises(sf.InputError, match="no stratum with one of 3 and one of 0, 1"):
        sf.multinomial(FORMULA, data.assign(y=data.y.mask(data.person == 7, 3)))
    data["z"] = data.x**2 * (data.groupby("person").y.transform("max") < 2)
    with pytest.raises(sf.InputError, match="'z' is constant within the strata that compare some"):
        sf.multinomial(f"{FORMULA} + z", data)


def test_large_strata_are_refused_with_advice_that_works():
    data = simulate_visits(150).assign(person=lambda d: d.person % 3)
    with pytest.raises(sf.InputError, match="parts of at most 43 observations"):
        sf.multinomial(FORMULA, data)
    data["part"] = data.groupby("person").cumcount() // 43
    parts = sf.multinomial("y ~ x + strata(person, part)", data)
    dummies = sf.multinomial("y ~ x + C(person)", data)
    assert np.abs((parts.coef - dummies.coef[1::4]) / parts.se).max() < 0.5


def test_a_level_with_only_some_effects_does_not_join_the_reference():
    data = simulate_visits(levels=3)
    is_rare = (data.groupby("person").y.transform("max") < 2) & (data.index % 2 == 0)
    data["drug"] = np.where(is_rare, "c", np.where(data.x > 0, "b", "a"))
    formula = "y ~ drug + strata(person)"
    with pytest.raises(sf.InputError, match=r"'drug\[T.c\]' is constant .* only some of its"):
        sf.multinomial(formula, data)
    assert not sf.multinomial(formula, data[~is_rare]).omitted
    assert sf.multinomial(formula, data, dependent="drop").omitted == ("drug[T.c]",)
