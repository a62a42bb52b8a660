"""Multinomial and ordinal regression."""

import io
import pickle
import subprocess
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from brute_force import gradient
from brute_force_outcomes import Multinomial, Ordinal
from checks import assert_are_profile_limits, assert_close, assert_is_maximum_of, assert_same_fit
from datasets import case_id, load, reference, repeat_rows, simulate_outcomes

COLUMNS = ["x", "treated", "spared"]
TERMS = " + ".join(COLUMNS)
MODELS = {"multinomial": (Multinomial, "choice"), "ordinal": (Ordinal, "grade")}
each_model = pytest.mark.parametrize("model", MODELS)


def example(model, n=80):
    data = simulate_outcomes(n)
    return getattr(sf, model), data.assign(y=data[MODELS[model][1]])


@pytest.mark.parametrize(
    "case", [case for case in reference("outcomes") if case["model"] in MODELS], ids=case_id
)
def test_unpenalized_fits_are_those_of_r(case):
    fit = getattr(sf, case["model"])(
        case["formula"], load(case["data"]), firth=False, **case["options"]
    )
    expect = case["expect"]
    assert_close(fit.coef, expect["coef"], 2e-6)
    assert_close(fit.loglik, expect["loglik"], 1e-8)
    assert_close(fit.predict()[:6], expect["predictions"], 1e-6)
    if "se" in expect:
        assert_allclose(fit.se, expect["se"], rtol=1e-5)
    else:  # R interpolates between the points of its profile
        assert_close(fit.conf_int()[: len(expect["profile"])], expect["profile"], 1e-3)


@pytest.mark.parametrize(
    "case", [case for case in reference("outcomes") if case["model"] == "brmultinom"], ids=case_id
)
def test_the_penalized_multinomial_fit_is_that_of_brglm2(case):
    fit = sf.multinomial(case["formula"], load(case["data"]))
    assert_close([fit.coef, fit.se], [case["expect"]["coef"], case["expect"]["se"]], 1e-6)


@each_model
def test_the_penalized_fit_is_that_of_brute_force(model):
    fit, data = example(model)
    found = fit(f"y ~ {TERMS}", data, offset="shift")
    definition = MODELS[model][0](data[COLUMNS], data.y, offset=data["shift"])
    assert_is_maximum_of(found, definition)
    each, limits = np.eye(len(found.coef)), found.conf_int(method="profile")
    for j in (2, -1):
        assert_are_profile_limits(limits[j], definition, found.coef, each[j])
    own = ["spared" in name for name in found.names]
    statistic = found.test("spared", method="lr").statistic
    assert_close(statistic, definition.deviance(found.coef, each[own]), 1e-5)


def test_a_saturated_multinomial_table_gets_half_a_count_in_each_cell():
    counts = np.array([[5, 3, 0], [2, 6, 4]])
    table = pd.DataFrame({"g": np.repeat([0, 1], 3), "y": list("abc") * 2, "n": counts.ravel()})
    fit = sf.multinomial("y ~ g", table, frequencies="n")
    assert fit.names == ("b: Intercept", "b: g", "c: Intercept", "c: g")
    assert fit.levels == ("a", "b", "c")
    assert fit.separation == {"c: Intercept": -1, "c: g": 1}
    expected = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    assert_close(fit.predict({"g": [0, 1]}), expected, 1e-8)


@each_model
@pytest.mark.parametrize("cov", ["model", "HC0", "HC3", "CR2"])
def test_two_levels_are_logistic_regression(model, cov):
    data = simulate_outcomes()
    options = {"cov": cov, "cluster": np.arange(80) % 9 if cov == "CR2" else None}
    fit, plain = (f(f"case ~ {TERMS}", data, **options) for f in (getattr(sf, model), sf.logistic))
    order, signs = ([3, 0, 1, 2], [-1, 1, 1, 1]) if model == "ordinal" else (slice(None), 1)
    assert_close([fit.coef[order] * signs, fit.se[order]], [plain.coef, plain.se], 1e-7)
    assert_close(fit.leverage, plain.leverage, 1e-8)
    assert_close(fit.predict()[:, 1], plain.predict(kind="response"), 1e-8)


def test_the_reference_level_changes_no_probability():
    _, data = example("multinomial")
    plain = sf.multinomial(f"y ~ {TERMS}", data)
    other = sf.multinomial(f"C(y, levels=[2, 0, 1]) ~ {TERMS}", data)
    assert other.levels == (2, 0, 1)
    assert_close(other.predict(), plain.predict()[:, [2, 0, 1]], 1e-8)
    assert_close(other.test("x").statistic, plain.test("x").statistic, 1e-5)


def test_reversing_the_order_flips_every_sign():
    _, data = example("ordinal")
    plain, other = sf.ordinal(f"y ~ {TERMS}", data), sf.ordinal(f"I(-y) ~ {TERMS}", data)
    assert plain.names == (*COLUMNS, "0|1", "1|2", "2|3")
    assert_close(other.coef, -plain.coef[[0, 1, 2, 5, 4, 3]], 1e-7)


@each_model
def test_every_way_to_hold_the_outcome_gives_one_fit(model):
    fit, data = example(model)
    plain, arrays = fit(f"y ~ {TERMS}", data), getattr(sf.arrays, model)
    levels = ["none", "mild", "bad", "worst"][: data.y.max() + 1]
    text = np.array(levels)[data.y]
    ordered = pd.Categorical(text, levels, ordered=True)
    for y in (data.y, data.y.to_numpy(), list(data.y), data.y.to_numpy() / 3 - 7, ordered):
        assert_close(arrays(data[COLUMNS], y).coef, plain.coef, 1e-9)
    assert_same_fit(fit(f"y ~ {TERMS}", data.assign(y=ordered)), plain)
    assert_same_fit(fit(f"C(y, levels={levels}) ~ {TERMS}", data.assign(y=text)), plain)
    assert_same_fit(pickle.loads(pickle.dumps(plain)), plain)
    assert fit(f"y ~ {TERMS}", data.assign(y=data.y.mask(data.index < 3))).names == plain.names


@pytest.mark.isolated
def test_the_array_route_loads_no_pandas():
    code = (
        "import sys, steadfit as sf\n"
        "for fit in sf.arrays.multinomial, sf.arrays.ordinal:\n"
        "    found = fit([1, 2, 3, 4, 5, 6], [0, 1, 2, 2, 1, 0.]); found.predict(); repr(found)\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@each_model
def test_separation(model):
    fit, data = example(model)
    with pytest.raises(sf.SeparationError, match="spared"):
        fit(f"y ~ {TERMS}", data, firth=False)
    assert fit("y ~ x + treated", data).separation == {}
    line = pd.DataFrame({"x": np.arange(9.0) + 100, "y": np.repeat([0, 1, 2], 3)})
    found = fit("y ~ x", line)
    signs = [-1, 1, -1, 1] if model == "multinomial" else [1, 1, 1]
    assert found.separation == dict(zip(found.names, signs, strict=True))
    assert np.isfinite(found.conf_int()).all()


@each_model
def test_dependent_columns(model):
    fit, data = example(model)
    data = data.assign(both=0.1 * data.x + 0.3 * data.treated, one=0.1 + 0.2)
    with pytest.raises(sf.InputError, match=r"'both' is a linear combination of 'x'.* 'treated'"):
        fit("y ~ x + treated + both", data)
    with pytest.raises(sf.InputError, match="'one' is constant"):
        fit("y ~ x + one", data)
    dropped = fit("y ~ x + one + treated + both + z", data, dependent="drop")
    assert dropped.omitted == ("one", "both")
    assert_same_fit(dropped, fit("y ~ x + treated + z", data))


@each_model
def test_nearly_collinear_columns_lose_no_digits(model):
    fit, data = example(model)
    clusters = np.arange(80) % 11
    plain = fit("y ~ x + z + spared", data, cluster=clusters)
    near = fit("y ~ x + z + spared", data.assign(z=data.x + 1e-7 * data.z), cluster=clusters)
    assert_close(near.predict(), plain.predict(), 1e-7)
    assert_close(near.table(terms="spared"), plain.table(terms="spared"), 1e-5)


@each_model
def test_intervals_of_predictions_follow_the_delta_method(model):
    fit, data = example(model)
    found, new = fit(f"y ~ {TERMS} + offset(shift)", data), data.iloc[[7, 3]]
    definition = MODELS[model][0](new[COLUMNS], [0, data.y.max()], offset=new["shift"])
    chances = definition.chances(found.coef)[0].ravel()
    slopes = gradient(lambda beta: definition.chances(beta)[0].ravel(), found.coef).T
    se = np.sqrt(np.einsum("ia,ab,ib->i", slopes, found.vcov, slopes))
    table = found.predict_interval(new, level=0.9)
    assert table.index.tolist() == [(row, k) for row in (7, 3) for k in found.levels]
    assert_close([table.estimate, table.se], [chances, se], 1e-10)
    odds = chances / (1 - chances) * np.exp(1.6448536269514722 * se / (chances * (1 - chances)))
    assert_close(table.upper, odds / (1 + odds), 1e-10)
    link = found.predict_interval(new, "link")
    assert_close(link.estimate, found.predict(new, "link").ravel(), 1e-12)
    assert_close(found.residuals().sum(axis=1), 0, 1e-12)


@each_model
def test_tables_and_plots(model):
    fit, data = example(model)
    found = fit("y ~ x + C(site) + spared", data)
    table, frame = found.table(exponentiate=True), sf.paper_table(found, univariable=True).frame
    prefixes = ["1: ", "2: "] if model == "multinomial" else [""]
    cells = frame.loc[["x"], ("Adjusted", "Odds ratio (95% CI)")]
    for prefix, cell in zip(prefixes, cells, strict=True):
        assert cell.startswith(f"{table.estimate[prefix + 'x']:.2f} (")
    assert ("Outcome: 2 vs 0" in frame.index) == (model == "multinomial")
    alone = sf.univariable(found)["univariable"].estimate
    own = [prefix + "x" for prefix in prefixes]
    assert_close(alone[own], fit("y ~ x", data).table().estimate[own], 1e-8)
    assert "spared *" in repr(found)
    assert "no finite estimate exists" in found.describe()
    sf.plot.forest(found)
    sf.plot.profile(found, own[0])
    sf.plot.profile(fit("y ~ x", data), own[0])
    plt.close("all")


@each_model
@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_standardized_probabilities(model, cov):
    fit, data = example(model)
    found = fit("y ~ x + treated", data, cov=cov)

    def difference(beta):
        arms = (MODELS[model][0](data[["x"]].assign(arm=arm), data.y) for arm in (1, 0))
        return np.subtract(*(arm.chances(beta)[0].mean(axis=0) for arm in arms))

    result, slopes = sf.standardize(found, "treated", data=data), gradient(difference, found.coef)
    assert result.difference.index.tolist() == [(1, level) for level in found.levels]
    assert_close(result.difference.estimate, difference(found.coef), 1e-12)
    assert_close(result.difference.se, np.sqrt(np.diag(slopes.T @ found.vcov @ slopes)), 1e-10)
    from_arrays = getattr(sf.arrays, model)(data[["x", "treated"]], data.y, cov=cov)
    sampled = [sf.standardize(each, "treated").ratio for each in (found, from_arrays)]
    assert_close(*sampled, 1e-8)
    assert_allclose(sampled[0].se, result.ratio.se, rtol=0.1)


def test_effect_has_a_row_for_each_set_of_slopes():
    _, data = example("ordinal")
    fit = sf.ordinal("y ~ x + treated", data)
    found = sf.effect(fit, "x", [0, 2]).iloc[-1]
    assert_close([found.lower, found.upper], 2 * fit.conf_int()[0], 1e-5)
    fit = sf.multinomial("y ~ x + treated", data)
    found = sf.effect(fit, "x", [0, 2])
    assert found.outcome.is_unique
    assert_close(found[["lower", "upper"]], 2 * fit.conf_int(terms="x"), 1e-5)


@each_model
def test_a_column_in_one_cluster_has_no_error(model):
    fit, data = example(model)
    clusters = np.where(data.spared, 0, np.arange(80) % 9)
    found = fit(f"y ~ {TERMS}", data, cluster=clusters)
    assert np.isnan(found.se).tolist() == ["spared" in name for name in found.names]


@each_model
def test_a_wide_factor_is_its_dummies(model):
    fit, data = example(model, n=1500)
    data["ward"] = np.arange(1500) % 40
    X = np.column_stack([np.eye(40)[data.ward, 1:], data.x])
    options = {"cluster": np.arange(1500) % 7, "cov": "CR1"}
    found, dense = (
        fit("y ~ C(ward) + x", data, **options),
        getattr(sf.arrays, model)(X, data.y, **options),
    )
    assert_close([found.coef, found.se], [dense.coef, dense.se], 1e-7)


def test_rank_residuals_are_the_score_of_the_linear_predictor():
    _, data = example("ordinal")
    fit = sf.ordinal("y ~ x", data)
    assert_close(fit.residuals("rank") * data.x, fit.residuals("score")[:, 0], 1e-10)
    assert sf.plot.residuals(fit).get_xlabel() == "Linear predictor"
    plt.close("all")


@each_model
def test_subgroups_are_separate_fits(model):
    fit, data = example(model, n=200)
    frame = sf.subgroups(fit("y ~ treated", data), "treated", data.site)
    within = fit("y ~ treated", data[data.site == 1]).table(terms="treated")
    assert_close(frame.xs("1", level="subgroup").estimate, within.estimate, 1e-7)
    if model == "multinomial":  # no formula gives each site its own cuts: see test_subgroups.py
        test = fit("y ~ treated * C(site)", data).test("treated:C(site)")
        assert_close(frame.interaction_pvalue, test.pvalue, 1e-6)
    assert "treated" in repr(sf.paper_table(frame))


@each_model
def test_analyses_of_one_predictor_say_why_they_refuse(model):
    fit, data = example(model)
    found, z = fit("y ~ x", data), data[["z"]]
    for analysis in (
        sf.select,
        partial(sf.scan, candidates=z),
        partial(sf.collinearity_test, candidates=z),
    ):
        with pytest.raises(sf.InputError, match="one linear predictor"):
            analysis(found)


@each_model
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(0 * y) ~ x", "only the level 0"),
        ("I(x + z) ~ treated", "has 150 levels"),
        ("C(y, levels=[0, 1, 2, 3, 9]) ~ x", "no rows at .*9"),
        ("gap ~ x", "no rows at 'never'"),
        ("C(y, Treatment(1)) ~ x", "List its levels"),
        ("y ~ x + y", "is the outcome"),
        ("y ~ 0", "intercept"),
    ],
)
def test_bad_outcomes(model, formula, message):
    fit, data = example(model, n=150)
    data["gap"] = pd.Categorical(np.where(data.y, "a", "b"), ["a", "never", "b"], ordered=True)
    with pytest.raises(sf.InputError, match=message):
        fit(formula, data)


@each_model
def test_bad_outcomes_in_arrays(model):
    fit, x = getattr(sf.arrays, model), np.arange(4.0)
    for y, options, message in [
        ([0, 1, 2, np.nan], {}, "y"),
        (["a", None, "b", "c"], {}, "missing"),
        ([0, 1, 2], {}, "y"),
        (None, {}, "y"),
        (np.eye(4), {}, "y"),
        ([0, 1, 2, 0], {"frequencies": [1, 0, 2, 1]}, "no rows at 1"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            fit(x, y, **options)


def test_an_ordinal_outcome_needs_a_stated_order():
    text = np.array(["low", "high", "middle"] * 4)
    for y in (text, pd.Categorical(text)):
        with pytest.raises(sf.InputError, match="no stated order"):
            sf.ordinal("y ~ x", {"y": y, "x": np.arange(12.0)})
        with pytest.raises(sf.InputError, match="no stated order"):
            sf.arrays.ordinal(np.arange(12.0), y)


def test_a_level_of_little_weight_keeps_its_cuts_apart():
    x, y, weights = np.arange(7.0), [0, 2, 0, 1, 2, 0, 2], [1, 1, 1, 0.1, 1, 1, 1]
    fit = sf.arrays.ordinal(x, y, weights=weights)
    assert np.diff(fit.coef[1:]) > 0
    assert Ordinal(x[:, None], y, weights=weights).distance_to_stationary(fit.coef) < 1e-6


def test_many_sparse_levels_do_not_shrink_the_slope():
    """The whole Jeffreys penalty would give a mean of about 0.9."""
    rng, slopes = np.random.default_rng(0), []
    for x in rng.normal(size=(60, 60)):
        y = np.round(3 * (1.5 * x + rng.logistic(size=60)))
        slopes.append(sf.arrays.ordinal(x, y).coef[0])
    assert abs(np.mean(slopes) - 1.5) < 0.12


def test_few_rows_a_slope_get_bartletts_factor():
    _, data = example("ordinal", 30)
    fit = sf.ordinal(f"y ~ {TERMS}", data)
    factor = 1 - (3 + 0.5) / 30
    assert_close(fit.test("x").statistic, factor * fit.test("x", method="lr").statistic, 1e-9)


def test_limits_of_a_strong_slope_allow_for_its_bias():
    """The plain profile's hold the truth about 85% of the time."""
    rng, covered = np.random.default_rng(0), []
    for X in rng.normal(size=(150, 180, 12)):
        fit = sf.arrays.ordinal(X, np.round(4 * X[:, 0] + rng.logistic(size=180)))
        scale = fit._covariance.calibration().scale[0]
        covered.append(fit.profile(fit.names[0], 4)[0] / np.array([1, scale]) < 3.84)
    plain, default = np.mean(covered, axis=0)
    assert plain < 0.9
    assert default > 0.92
    found = fit.contrast({fit.names[0]: 1})
    assert found.method == "scaled profile"
    assert "squared bias" in " ".join(str(fit).split())
    assert_close(fit.test(fit.names[0]).statistic, found.statistic, 1e-9)
    assert_close(fit.contrast({fit.names[0]: 1}, null=found.lower).pvalue, 0.05, 1e-4)


def test_the_penalty_alone_is_no_evidence_between_two_separated_levels():
    """The small group b has no rows at 2, where the reference has none at 1 either."""
    counts = {("a", 0): 400, ("a", 2): 2, ("b", 0): 3, ("b", 1): 1, ("c", 1): 5, ("c", 2): 5}
    table = pd.DataFrame([(*cell, n) for cell, n in counts.items()], columns=["g", "y", "n"])
    fit = sf.multinomial("y ~ C(g, levels=['c', 'a', 'b'])", table, frequencies="n")
    recoded = sf.multinomial("y ~ g", table, frequencies="n")
    found = fit.contrast({fit.names[5]: 1, fit.names[4]: -1})
    expected = recoded.contrast({"2: g[T.b]": 1})
    assert found.estimate > 0
    assert found.pvalue == expected.pvalue == 1
    assert_close([found.lower, found.upper], [expected.lower, expected.upper], 1e-4)


def spread(n, seed, scale):
    """Proportional odds hold for x, and for g only if the scale is 1."""
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), np.arange(n) % 2
    latent = 0.7 * x + 0.5 * g + rng.logistic(size=n) * scale**g
    return pd.DataFrame({"x": x, "g": g, "y": np.digitize(latent, [-1, 0.2, 1.4])})


def test_the_check_of_proportional_odds_holds_its_size_and_finds_a_failure():
    samples = (spread(150, seed, 1) for seed in range(150))
    fits = (sf.arrays.ordinal(data[["x", "g"]], data.y.to_numpy()) for data in samples)
    tables = np.array([fit.check_proportional_odds().table for fit in fits])
    assert tables[0, :, 1].tolist() == [2, 2, 4]
    assert_allclose(tables[:, :, 0].mean(axis=0), [2, 2, 4], rtol=0.2)
    pvalues = sf.ordinal("y ~ x + g", spread(600, 0, 2.5)).check_proportional_odds().table.pvalue
    assert pvalues["g"] < 1e-6 < 0.01 < pvalues["x"]


def test_the_check_of_proportional_odds_follows_repeats_and_clusters():
    data = spread(400, 1, 1.3).assign(copies=3)
    once = sf.ordinal("y ~ x + g", data, firth=False).check_proportional_odds()
    counted = sf.ordinal("y ~ x + g", data, firth=False, frequencies="copies")
    assert_allclose(counted.check_proportional_odds().table.statistic, 3 * once.table.statistic)
    repeated = repeat_rows(data.assign(id=data.index), data.copies)
    clustered = sf.ordinal("y ~ x + g", repeated, firth=False, cluster="id")
    table = clustered.check_proportional_odds().table
    assert_allclose(table.statistic * table.df, once.table.statistic, rtol=0.25)
    for other in (sf.multinomial("y ~ x", data), sf.ols("y ~ x", data)):
        with pytest.raises(sf.InputError, match="for ordinal fits"):
            other.check_proportional_odds()


def test_the_clustered_check_of_proportional_odds_can_reject_with_few_clusters():
    data = spread(3000, 2, 2.5).assign(site=lambda data: data.index // 2 % 10)
    table = sf.ordinal("y ~ x + g", data, cluster="site").check_proportional_odds().table
    # Without centring, F could not pass (10 - 4) / 4, and p would be at least 0.31.
    assert table.pvalue["GLOBAL"] < 1e-3


@pytest.mark.parametrize("option", ["weights", "cluster"])
def test_an_empty_rare_cell_is_no_evidence_against_proportional_odds(option):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(200):
        group = rng.random((1000, 1)) < 0.1
        y = np.digitize(0.3 * group[:, 0] + rng.logistic(size=1000), [-1, 1, 4.3])
        value = rng.uniform(1, 2, 1000) if option == "weights" else np.arange(1000) % 100
        pvalues.append(
            sf.arrays.ordinal(group, y, **{option: value}).check_proportional_odds().pvalue
        )
    assert np.mean(np.less(pvalues, 0.05)) < 0.08


def test_a_level_that_pandas_read_as_missing_can_be_restored():
    text = "grade,x\n" + "None,1\nSome,2\nMarked,4\nNone,3\n" * 3
    formula = "C(grade, levels=['None', 'Some', 'Marked']) ~ x"
    with pytest.raises(sf.InputError, match="keep_default_na=False"):
        sf.ordinal(formula, pd.read_csv(io.StringIO(text)))
    data = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""])
    assert sf.ordinal(formula, data).n == 12


def test_standardizing_beside_a_factor_that_is_held_sparsely():
    _, data = example("ordinal", 400)
    data["site"] = np.arange(400) % 40
    fit = sf.ordinal("y ~ treated + C(site)", data)
    expected = fit.predict(data.assign(treated=1)).mean(axis=0)
    assert_close(sf.standardize(fit, "treated").estimates.estimate[1], expected, 1e-10)
