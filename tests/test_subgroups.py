from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, log_softmax, xlogy

import steadfit as sf
from datasets import load, simulate_outcomes, simulate_survival
from grouped import simulate_panel

COLUMNS = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]


@pytest.fixture
def trial():
    return simulate_outcomes(300).assign(ward=np.arange(300) % 25)


@pytest.mark.parametrize(
    ("model", "left", "options"),
    [
        (sf.cox, "Surv(stop, event)", {"ties": "breslow"}),
        (sf.cox, "Surv(start, stop, event)", {"cluster": "ward"}),
        (sf.logistic, "case", {"frequencies": "copies", "offset": "shift"}),
        (sf.logistic, "case", {"firth": False, "weights": "weight"}),
        (sf.glm, "successes", {"family": "binomial", "link": "probit", "trials": "trials"}),
        (sf.glm, "visits", {"family": "poisson"}),
        (sf.ols, "level", {"cluster": "ward"}),
    ],
)
def test_equals_the_fits_written_out(trial, model, left, options):
    data = simulate_survival(300).assign(ward=trial.ward) if model is sf.cox else trial
    data.loc[:9, "x"] = np.nan
    table = sf.subgroups(model(f"{left} ~ treated + x", data, **options), "treated", data.site)
    for site, part in data.groupby("site"):
        within = model(f"{left} ~ treated + x", part, **options)
        row = table.loc["site", str(site), "treated"]
        np.testing.assert_allclose(row[COLUMNS].astype(float), within.table().loc["treated"], 1e-5)
        assert (row["n"], row.get("events"), row["status"]) == (within.n, within.events, "ok")
    right = "(treated + x) * C(site)"
    if model is sf.cox:
        right = "treated + x + treated:C(site) + x:C(site) + strata(site)"
    pooled = model(f"{left} ~ {right}", data, **options).test("treated:C(site)")
    np.testing.assert_allclose(table.interaction_pvalue, pooled.pvalue, rtol=1e-5)


@pytest.mark.parametrize(("model", "left"), [(sf.logistic, "case"), (sf.ols, "level")])
def test_many_subgroups_are_tested_as_the_interaction_written_out(model, left):
    data = simulate_outcomes(900).assign(ward=np.arange(900) % 9)
    data.loc[data.ward == 4, "z"] = 2.5
    table = sf.subgroups(model(f"{left} ~ treated + x + z", data), "treated", data.ward)
    pooled = model(f"{left} ~ (x + z + treated) * C(ward)", data, dependent="drop")
    assert len(pooled.omitted) == 1
    expected = pooled.test("treated:C(ward)").pvalue
    np.testing.assert_allclose(table.interaction_pvalue, expected, rtol=1e-5)


def test_a_series_keeps_its_gaps(trial):
    fit = sf.ols("level ~ treated", trial, cov=sf.HAC(4))
    part = trial[trial.site == 0]
    expected = sf.ols("level ~ treated", part, cov=sf.HAC(4, time=part.index.to_numpy())).se[1]
    assert sf.subgroups(fit, "treated", trial.site).se.iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize("adjustment", ["C(site)", "site"])
def test_the_grouping_may_be_a_covariate(trial, adjustment):
    table = sf.subgroups(sf.logistic(f"case ~ treated + {adjustment}", trial), "treated", "site")
    expected = sf.subgroups(sf.logistic("case ~ treated", trial), "treated", trial.site)
    pd.testing.assert_frame_equal(table, expected, rtol=1e-5)


def test_the_grouping_may_be_the_strata():
    data = simulate_survival(200)
    fit = sf.cox("Surv(stop, event) ~ treated + strata(site)", data)
    pooled = sf.cox("Surv(stop, event) ~ treated + treated:C(site) + strata(site)", data)
    found = sf.subgroups(fit, "treated", "site").interaction_pvalue
    np.testing.assert_allclose(found, pooled.test("treated:C(site)").pvalue, rtol=1e-5)


def test_subgroups_with_nothing_to_estimate_say_so_and_stay_out_of_the_test(trial):
    group = np.select(
        [
            trial.spared == 1,
            (trial.x > 1) & (trial.treated == 1),
            (trial.z > 3) & (trial.case == 1),
        ],
        ["spared", "treated", "cases"],
        np.where(trial.site == 0, "a", "b"),
    )
    table = sf.subgroups(sf.logistic("case ~ treated", trial), "treated", group).droplevel([0, 2])
    assert table.status.to_dict() == {
        "a": "ok",
        "b": "ok",
        "cases": "only events",
        "spared": "no events",
        "treated": "not estimable",
    }
    assert (table.estimate.isna() == (table.status != "ok")).all()
    rest = trial.assign(group=group).query("group in ['a', 'b']")
    expected = sf.logistic("case ~ treated * group", rest).test("treated:group").pvalue
    np.testing.assert_allclose(table.interaction_pvalue, expected, rtol=1e-5)


def test_a_missing_reference_level_is_never_replaced_by_another(trial):
    group = np.array(["no 0", "no 2", "all"])[trial.index % 3]
    trial = trial.assign(group=group)[group != "no " + trial.site.astype(str)]
    table = sf.subgroups(sf.ols("level ~ C(site) + x", trial), "C(site)", trial.group).droplevel(0)
    assert table.loc["no 0"].status.tolist() == ["not estimable"] * 2
    assert table.loc["no 2"].status.tolist() == ["ok", "not estimable"]
    expected = sf.ols("level ~ C(site) + x", trial[trial.group == "no 2"]).coef[1]
    assert table.loc["no 2"].estimate.iloc[0] == pytest.approx(expected)


def test_separation_is_marked_or_without_the_penalty_reported(trial):
    trial.loc[(trial.site == 0) & (trial.treated == 1), "case"] = 0
    firth = sf.subgroups(sf.logistic("case ~ treated", trial), "treated", trial.site)
    assert firth.separated.tolist() == [True, False, False]
    plain = sf.subgroups(sf.logistic("case ~ treated", trial, firth=False), "treated", trial.site)
    assert plain.status.tolist() == ["separated: use firth=True", "ok", "ok"]
    assert plain.interaction_pvalue.isna().all()
    assert plain.interaction_status.str.startswith("separated").all()


def test_a_subgroup_of_one_cluster_says_so(trial):
    fit = sf.ols("level ~ treated", trial, cluster="site")
    table = sf.subgroups(fit, "treated", trial.site == 0)
    assert table.status.iloc[0] == "ok"
    assert "one cluster" in table.status.iloc[1]
    assert table.interaction_status.iloc[0] == "fewer than two subgroups have an estimate"


def test_every_way_of_giving_groups_agrees(trial):
    trial["sex"] = np.where(trial.z > 2, "F", "M")
    fit = sf.ols("level ~ treated + sex + C(site)", trial)
    expected = sf.subgroups(fit, "treated", ["sex", "site"])
    columns = {"sex": trial.sex.tolist(), "site": trial.site.to_numpy(float)}
    for by in (trial[["sex", "site"]], columns, pl.DataFrame(columns)):
        pd.testing.assert_frame_equal(sf.subgroups(fit, "treated", by), expected)


@pytest.mark.parametrize("dtype", ["float", "Int64", "category"])
def test_rows_without_a_label_are_left_out(trial, dtype):
    by = trial.site.where(trial.index >= 40).astype(dtype)
    table = sf.subgroups(sf.ols("level ~ treated", trial), "treated", by)
    expected = sf.subgroups(sf.ols("level ~ treated", trial[40:]), "treated", trial.site[40:])
    pd.testing.assert_frame_equal(table, expected)
    assert "site is missing in 40 rows." in sf.paper_table(table).notes


@pytest.mark.parametrize(
    ("right", "by", "message"),
    [
        ("treated + x", "site", r"by=data\['site'\]"),
        ("treated + x", "x", "80 distinct values"),
        ("treated + x", [0, 1], "2 values, but the data passed to the fit had 80 rows"),
        ("treated + x", [1] * 80, "1 distinct value"),
        ("treated + x", ["Yes", "yes ", "no", "no"] * 20, "differ only in case"),
        ("treated + x", None, "by must be"),
        ("treated * C(site)", "site", "without the interaction"),
        ("x + C(site)", "site", "no term 'treated'"),
    ],
)
def test_bad_input_is_explained(right, by, message):
    fit = sf.logistic(f"case ~ {right}", load("simulated.outcomes"))
    with pytest.raises(sf.InputError, match=message):
        sf.subgroups(fit, "treated", by)


@pytest.mark.parametrize(
    ("right", "term"),
    [
        ("C(treated) + x + treated:x", "C(treated)"),
        ("treated + x + I(treated * x)", "treated"),
        ("x + I(x**2)", "x"),
    ],
)
def test_a_term_whose_column_is_in_another_has_no_effect_of_its_own(trial, right, term):
    with pytest.raises(sf.InputError, match="no effect of its own"):
        sf.subgroups(sf.logistic(f"case ~ {right}", trial), term, trial.site)


@pytest.mark.parametrize(("model", "left"), [(sf.ols, "level"), (sf.logistic, "case")])
def test_each_subgroup_has_its_own_effects_of_a_crossed_factor(model, left):
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(600), 6)
    treated = 1 * (year >= rng.integers(1, 8, 100)[unit])
    level = treated + 0.6 * year * (unit % 2) + rng.logistic(size=600)
    columns = {"unit": unit, "year": year, "treated": treated, "level": level, "case": level > 1}
    data = pd.DataFrame(columns)
    absorbed, written_out = (
        sf.subgroups(model(f"{left} ~ {right}", data, cluster="unit"), "treated", unit % 2)
        for right in ("treated | unit + year", "treated + C(year) | unit")
    )
    np.testing.assert_allclose(
        absorbed.interaction_pvalue, written_out.interaction_pvalue, rtol=1e-5
    )


def graded(arms):
    """One effect for all, but the middle grade is narrow at one site and wide at the other."""
    rng = np.random.default_rng(1)
    arm, site = rng.integers(0, arms, 900), rng.integers(0, 2, 900)
    latent = (arm > 0) + rng.logistic(size=900)
    y = np.where(site, np.digitize(latent, [0, 0.5]), np.digitize(latent, [-1.5, 2.5]))
    return pd.DataFrame({"y": y, "arm": arm, "site": site, "ward": np.arange(900) % 30})


@pytest.mark.parametrize("arms", [2, 3])
def test_each_subgroup_has_its_own_cuts(arms):
    data = graded(arms)
    X, y, site = np.eye(arms)[data.arm, 1:], data.y.to_numpy(), data.site.to_numpy()

    def deviance(values):
        cuts = np.insert(np.exp(values[:4]).reshape(2, 2).cumsum(1) - 9, [0, 2], [-99, 99], axis=1)
        eta = (X * values[4:].reshape(-1, arms - 1).take(site, 0, mode="clip")).sum(axis=1)
        return -2 * np.log(expit(cuts[site, y + 1] - eta) - expit(cuts[site, y] - eta)).sum()

    start = np.r_[2, 1.4, 2.2, -0.7, np.zeros(2 * arms - 2)]
    common, separate = (
        minimize(deviance, own, bounds=[(-2, 2.5)] * len(own), tol=1e-13).fun
        for own in (start[: 3 + arms], start)
    )
    table = sf.subgroups(sf.ordinal("y ~ C(arm)", data, firth=False), "arm", data.site)
    np.testing.assert_allclose(table.interaction_pvalue, chdtrc(arms - 1, common - separate), 1e-4)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"cluster": "ward", "cov": "CR1"}, 1e-5),
        ({"cluster": ["ward", "month"], "cov": "CR1"}, 1e-5),
        ({"cov": sf.HAC(3)}, 1e-5),
        ({"cluster": "ward"}, 0.02),  # the degrees of freedom are approximate
        ({"cluster": "ward", "cov": "CR3", "frequencies": "copies"}, 0.02),
    ],
)
def test_fits_side_by_side_are_the_interaction_written_out(trial, monkeypatch, options, tolerance):
    """A logistic fit can be tested both ways."""
    trial["month"] = np.arange(300) // 15
    pooled = sf.logistic("case ~ (treated + x) * C(site)", trial, **options)
    monkeypatch.setattr("steadfit._analyses.subgroups._has_cuts", lambda _: True)
    table = sf.subgroups(sf.logistic("case ~ treated + x", trial, **options), "treated", trial.site)
    expected = pooled.test("treated:C(site)").pvalue
    np.testing.assert_allclose(table.interaction_pvalue, expected, rtol=tolerance)


def test_ordinal_subgroups_may_share_clusters():
    rng, rejected = np.random.default_rng(0), 0
    ward, sex, arm = np.indices((12, 2, 16)).reshape(3, -1) % [[12], [2], [2]]
    for _ in range(300):
        effects = rng.normal(0.5, 1.5, (12, 1)) + rng.normal(0, 0.7, (12, 2))
        latent = effects[ward, sex] * (arm - 0.5) + rng.logistic(size=len(arm))
        fit = sf.ordinal("y ~ arm", {"y": np.digitize(latent, [-1, 1]), "arm": arm}, cluster=ward)
        rejected += sf.subgroups(fit, "arm", sex).interaction_pvalue.iloc[0] < 0.05
    assert 7 <= rejected <= 25  # taking the fits to be independent rejects almost none


def test_independent_ordinal_subgroups_add_their_variances():
    data = graded(2)
    fit = sf.ordinal("y ~ arm", data, cluster=data.ward + 30 * data.site)
    table = sf.subgroups(fit, "arm", data.site)
    wald = np.diff(table.estimate) ** 2 / (table.se**2).sum()
    np.testing.assert_allclose(table.interaction_pvalue, chdtrc(1, wald)[0], atol=0.03)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_shares_and_amounts_are_not_shown_as_events(family):
    rows = np.arange(80)
    data = {"y": np.random.default_rng(0).random(80), "arm": rows % 2}
    fit = sf.glm("y ~ arm", data, family=family, firth=False)
    frame = sf.subgroups(fit, "arm", rows < 40)
    for result in (fit, frame):
        table = sf.paper_table(result)
        assert "Events" not in str(table)
        assert set(table.frame.iloc[:, 0]) == {"", "40"}
    assert frame.attrs["arms"]["arm",] == ((None, 40), (None, 40))


def test_an_estimate_per_unit_has_no_arms():
    rows = np.arange(80)
    for step, has_arms in ((1, True), (10, False)):
        fit = sf.logistic("y ~ dose", {"y": rows % 3 == 0, "dose": step * (rows % 2)})
        assert bool(sf.subgroups(fit, "dose", rows < 40).attrs["arms"]) == has_arms


@pytest.mark.parametrize("family", ["gaussian", "gamma", "negative_binomial"])
def test_a_small_noisy_subgroup_has_its_own_dispersion(family):
    rng, rows = np.random.default_rng(0), np.arange(200)
    arm, is_small, rejected = rows % 2, rows < 40, 0
    model = sf.ols if family == "gaussian" else partial(sf.glm, family=family)
    for _ in range(200):
        shape = np.where(is_small, 1, 8)
        y = rng.gamma(shape, 5 * np.exp(0.4 * arm) / shape)
        data = {"y": rng.poisson(y) if family == "negative_binomial" else y, "arm": arm}
        table = sf.subgroups(model("y ~ arm", data, cov="model"), "arm", is_small)
        rejected += table.interaction_pvalue.iloc[0] < 0.05
    assert 3 <= rejected <= 19
    assert "dispersion" in table.attrs["methods"][-1]


def with_a_rare_level(rare):
    """The arm acts only at site 2, which has no row at the rare level."""
    rng, site = np.random.default_rng(0), np.arange(600) // 200
    arm = rng.integers(2, size=600)
    y = 2 * np.digitize(2 * arm * (site == 2) + rng.logistic(size=600), [-0.5, 1]) + 1
    y[:20] = y[200:220] = rare
    return pd.DataFrame({"y": y, "arm": arm, "site": site, "ward": np.arange(600) % 20})


@pytest.mark.parametrize("cluster", [None, "ward"])
@pytest.mark.parametrize(
    ("model", "formula", "rare"),
    [
        *((sf.ordinal, "y ~ arm", rare) for rare in (0, 2, 6)),
        *((sf.multinomial, f"y ~ arm{more}", 2) for more in ("", " + strata(ward)")),
    ],
)
def test_a_subgroup_is_fitted_to_the_levels_that_it_has(model, formula, rare, cluster):
    data = with_a_rare_level(rare)
    table = sf.subgroups(model(formula, data, cluster=cluster), "arm", data.site)
    found = table.xs("2", level="subgroup").droplevel("by").query("status == 'ok'")
    alone = model(formula, data[data.site == 2], cluster=cluster).table().filter(like="arm", axis=0)
    columns = ["estimate", "lower", "upper", "pvalue"]
    assert list(found.index) == list(alone.index)
    np.testing.assert_allclose(found[columns], alone[columns], rtol=1e-6)
    if cluster and "strata" in formula:
        assert "must have the same levels" in table.interaction_status.iloc[0]
    else:
        assert (table.interaction_pvalue < 0.05).all()


def test_an_empty_cell_adds_nothing_to_the_likelihood_ratio():
    data = with_a_rare_level(2)
    counts = np.zeros((3, 2, 4))
    np.add.at(counts, (data.site, data.arm, np.unique(data.y, return_inverse=True)[1]), 1)
    absent = np.where(counts.sum(axis=1, keepdims=True) > 0, 0, -1e3)

    def deviance(b):
        logits = absent + b[:12].reshape(3, 1, 4) + np.outer([0, 1], b[12:])
        fitted = (counts * log_softmax(logits, axis=2)).sum()
        return 2 * (xlogy(counts, counts / counts.sum(2, keepdims=True)).sum() - fitted)

    table = sf.subgroups(sf.multinomial("y ~ arm", data, firth=False), "arm", data.site)
    expected = chdtrc(5, minimize(deviance, np.zeros(16)).fun)
    np.testing.assert_allclose(table.interaction_pvalue, expected, rtol=1e-4)


def test_the_table_says_when_the_test_leaves_a_subgroup_out():
    for rare, is_left_out in ((0, True), (2, False)):
        data = with_a_rare_level(rare)
        table = sf.subgroups(sf.multinomial("y ~ arm", data), "arm", data.site)
        assert ("no rows at 0" in set(table.status)) == is_left_out
        assert ("leaves out" in " ".join(str(sf.paper_table(table)).split())) == is_left_out


def test_the_rows_that_subgroups_part_from_their_sets_are_counted():
    data = simulate_panel().assign(side=lambda d: d.firm % 2)
    fit = sf.logistic("case ~ x + strata(person)", data)
    whole, split = (
        (data.groupby(keys).case.transform("nunique") == 2).sum()
        for keys in ("person", ["person", "side"])
    )
    notes = sf.subgroups(fit, "x", data[["side", "region"]]).attrs["methods"]
    (note,) = (note for note in notes if "splits strata" in note)
    assert note.startswith(f"'side' splits strata, which leaves {whole - split} rows")
