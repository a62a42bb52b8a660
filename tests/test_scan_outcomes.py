"""A scan of outcomes reports what a fit of each reports, and its table and figure show that."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import steadfit as sf

ROWS = 240
MEASURES = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]
EVENTS = ["nausea", "skin rash", "only on drug", "prostate", "never", "unknown", "treated only"]


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"drug": np.arange(ROWS) % 2, "age": rng.normal(60, 8, ROWS)})
    data["sex"], data["site"] = rng.choice(["f", "m"], ROWS), rng.integers(12, size=ROWS)
    data["arm"], data["copies"] = rng.choice(["a", "b", "c"], ROWS), rng.integers(1, 3, ROWS)
    data.loc[4, "age"] = np.nan
    chance = rng.random((4, ROWS))
    data["nausea"], data["skin rash"] = chance[0] < 0.15 + 0.2 * data.drug, 1 * (chance[1] < 0.1)
    data["only on drug"] = chance[2] < 0.05 * data.drug
    data["prostate"] = np.where(data.sex == "m", chance[3] < 0.2, np.nan)
    data["never"], data["unknown"] = 0, np.nan
    data["treated only"] = data.nausea.astype("boolean").where(data.drug == 1)
    return data


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "binomial", "link": "probit", "frequencies": "copies"},
        {"family": "poisson", "cluster": "site"},
        {"family": "gaussian", "weights": "copies"},
    ],
    ids=str,
)
def test_each_row_is_the_single_fit(options, trial):
    found = sf.scan_outcomes("~ drug + age + sex", trial, EVENTS[:4], term="drug", **options)
    function = sf.glm
    if options["family"] == "gaussian":
        function, options = sf.ols, {"weights": "copies"}
    for name in EVENTS[:4]:
        single = function(
            f"`{name}` ~ drug + age" + " + sex" * (name != "prostate"), trial, **options
        )
        assert_allclose(found.loc[name, MEASURES].astype(float), single.table().loc["drug"], 1e-6)
        assert found.n[name] == single.n
    assert list(found.omitted) == ["", "", "", "sex[T.m]"]
    assert_allclose(found.pvalue_fdr, stats.false_discovery_control(found.pvalue))
    assert_allclose(found.neg_log10_pvalue, -np.log10(found.pvalue))


def test_counts_statuses_and_other_frames(trial):
    found = sf.scan_outcomes("~ drug + age", trial, EVENTS, term="drug")
    assert list(found.status[3:]) == ["ok", "no events", "no rows", "not estimable"]
    assert list(found.separated[:3]) == [False, False, True]
    for drug, group in enumerate(["reference", "exposed"]):
        part = trial.dropna(subset="age").query(f"drug == {drug}")[EVENTS]
        assert found[f"n_{group}"].tolist() == part.count().tolist()
        assert found[f"events_{group}"].tolist() == part.sum().tolist()
    other = pl.from_pandas(trial[["drug", "age", *EVENTS]])
    assert_frame_equal(sf.scan_outcomes("~ .", other, EVENTS, term="drug"), found)
    plain = sf.scan_outcomes("~ drug", trial, EVENTS[:3], term="drug", firth=False)
    assert plain.status["only on drug"].startswith("separated")


def test_a_factor_keeps_its_reference_level(trial):
    trial["no a"] = trial.nausea.where(trial.arm != "a")
    trial["no c"] = trial.nausea.where(trial.arm != "c")
    found = sf.scan_outcomes("~ arm", trial, ["no a", "no c"], term="arm")
    assert list(found.status) == ["not estimable", "not estimable", "ok", "not estimable"]
    expected = sf.logistic("nausea ~ arm", trial[trial.arm != "c"]).coef[1]
    assert_allclose(found.estimate.iloc[2], expected)
    assert "arm: b vs a" in repr(sf.paper_table(found))


def test_the_table_and_the_forest_plot(trial):
    found = sf.scan_outcomes("~ drug + sex", trial, EVENTS, term="drug", exponentiate=True)
    table, row = sf.paper_table(found, labels={"nausea": "Nausea"}), found.loc["nausea"]
    counts, ratio, _ = table.frame.loc["Nausea"]
    assert counts == f"{row.events_exposed}/120 vs {row.events_reference}/120"
    assert ratio.startswith(f"{row.estimate:.2f} ({row.lower:.2f}")
    assert table.frame.loc["never"].iloc[1] == "No events"
    assert any("prostate is not adjusted for sex" in note for note in table.notes)
    pyplot.switch_backend("agg")
    ax = sf.plot.forest(found.nsmallest(2, "pvalue"))
    assert counts in [text.get_text() for text in ax.texts]
    pyplot.close("all")


@pytest.mark.parametrize(
    ("formula", "outcomes", "options", "message"),
    [
        ("nausea ~ drug", ["never"], {}, "must begin with the ~"),
        ("~ drug + agee", ["nausea"], {}, "nearest names are 'age'"),
        ("~ drug", ["nausia"], {}, "outcomes needs 'nausia'"),
        ("~ age", ["nausea"], {}, "'drug'"),
        ("~ drug", [], {}, "list of columns"),
        ("~ drug", ["nausea", "nausea"], {}, "repeats 'nausea'"),
        ("~ drug + nausea", ["nausea"], {}, "cannot explain itself"),
        ("~ drug", ["nausea", "sex"], {}, "Outcome 'sex'"),
        ("~ drug", ["nausea", "copies"], {}, "`copies` must"),
        ("~ drug", ["nausea"], {"cov": "HC9"}, "cov"),
    ],
)
def test_bad_arguments_are_named(formula, outcomes, options, message, trial):
    with pytest.raises(sf.InputError, match=message):
        sf.scan_outcomes(formula, trial, outcomes, term="drug", **options)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
@pytest.mark.parametrize("groups", ["+ strata(site)", "| sex + arm"])
def test_absorbed_groups_are_those_of_the_single_fit(family, groups, trial):
    trial = trial[:90]
    names, terms = ["nausea", "prostate"], f"~ drug + age {groups}"
    found = sf.scan_outcomes(terms, trial, names, term="drug", family=family)
    function = sf.ols if family == "gaussian" else partial(sf.glm, family=family)
    for name in names:
        expected = function(name + terms, trial).table().loc["drug"]
        assert_allclose(found.loc[name, MEASURES].astype(float), expected, 1e-6)


def test_an_exposure_without_its_logarithm_is_refused(trial):
    with pytest.raises(sf.InputError, match="log"):
        sf.scan_outcomes("~ drug", trial, ["nausea"], term="drug", family="poisson", offset="age")


def test_table_says_what_each_estimate_and_count_is():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"arm": np.arange(80) % 2, "age": rng.normal(50, 9, 80)})
    data = data.assign(dose=10 * data.arm, share=rng.random(80))
    data = data.assign(rash=rng.integers(0, 2, 80), cough=rng.integers(0, 2, 80))

    def table(formula, term, outcomes=("rash",)):
        return sf.paper_table(sf.scan_outcomes(formula, data, outcomes, term=term, firth=False))

    assert not any("per unit" in n or "holds" in n for n in table("~ arm + age", "arm").notes)
    assert any("holds at age = 0." in note for note in table("~ arm * age", "arm").notes)
    assert any("per unit" in note for note in table("~ dose", "dose").notes)
    mixed = table("~ arm", "arm", ["share", "rash", "cough"])
    counts = mixed.frame.iloc[:, 0]
    assert counts.iloc[0] == "40 vs 40"
    assert counts.iloc[1].startswith(f"{data.rash[data.arm == 1].sum()}/40 vs")
    assert any(note.startswith("Logistic regression. Profile") for note in mixed.notes)
    assert any(note.startswith("For 'share'") and "Wald" in note for note in mixed.notes)
    assert "Events" not in str(table("~ arm", "arm", ["share"]))
