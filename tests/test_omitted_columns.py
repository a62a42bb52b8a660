"""Redundant columns are left out, and everything after the fit knows it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from datasets import load, reference
from grouped import simulate_panel

R = {case["name"]: case for case in reference("formulas")}
CELLS = "mpg ~ C(cyl) * C(gear) + wt"


def panel(units=12, periods=4):
    rng = np.random.default_rng(0)
    unit, period = np.divmod(np.arange(units * periods), periods)
    columns = {"x": rng.normal(size=len(unit)), "y": rng.normal(size=len(unit))}
    return pd.DataFrame({"unit": unit, "period": period, "treated": unit % 2, **columns})


@pytest.mark.parametrize(
    ("name", "terms", "sign"),
    [
        ("within strata", "C(trt):celltype + strata(celltype)", -1),  # R's reference is the last
        ("within strata", "C(trt):strata(celltype)", -1),
        ("within strata", "C(trt):strata(celltype) + strata(celltype)", -1),
        ("by strata", "karno:strata(celltype)", 1),
        ("crossed strata", "C(trt) * strata(celltype)", 1),
        ("margin of strata", "C(trt) * celltype + strata(celltype)", 1),
    ],
)
def test_interactions_with_strata_equal_r(name, terms, sign):
    data = load("survival.veteran")
    fit = sf.cox(f"Surv(time, status) ~ {terms}", data, firth=False)
    assert_allclose(sign * fit.coef, R[name]["coef"], atol=1e-7)
    assert_allclose(fit.loglik, R[name]["loglik"])
    assert_allclose(fit.predict(data), fit.predict(), atol=1e-12)
    assert_allclose(fit.survival(data, [50]).survival, fit.survival(times=[50]).survival)
    assert sf.paper_table(fit, univariable=True)
    assert fit.describe()
    assert fit.check_ph().pvalue > 0
    assert sf.select(fit).best.loglik <= fit.loglik + 1e-9


@pytest.mark.parametrize(
    ("name", "formula"), [("empty cell", CELLS), ("empty cells", "mpg ~ C(cyl) * C(carb)")]
)
def test_empty_cells_lose_the_columns_that_r_does(name, formula):
    fit = sf.ols(formula, load("datasets.mtcars"))
    assert_allclose(fit.coef, R[name]["coef"], atol=1e-9)
    assert len(fit.omitted) == len(R[name]["omitted"])
    assert not set(fit.omitted) & set(fit.names)


def test_a_row_in_an_empty_cell_is_refused():
    cars = load("datasets.mtcars")
    fit = pickle.loads(pickle.dumps(sf.ols(CELLS, cars).with_cov("model")))
    assert fit.omitted == ("C(cyl)[T.8]:C(gear)[T.4]",)
    assert fit.omitted[0] in str(fit)
    assert fit.omitted[0] in fit.describe()
    assert fit.test("C(cyl):C(gear)").df == 3
    assert_allclose(fit.predict(cars), fit.predict())
    with pytest.raises(sf.InputError, match=r"not estimable for 1 row \(at 1\)"):
        fit.predict({"cyl": [8, 8], "gear": [3, 4], "wt": [3, 3]})
    with pytest.raises(sf.InputError, match="not estimable"):
        sf.standardize(fit, "gear")
    difference = sf.standardize(fit, "wt", values=[2, 3]).difference.estimate.item()
    assert_allclose(difference, fit.coef[fit.names.index("wt")])


def test_an_empty_reference_cell_is_refused_too():
    cars = load("datasets.mtcars").query("am == 1 or vs == 1")
    fit = sf.ols("mpg ~ am * vs", cars)
    assert fit.omitted == ("am:vs",)
    assert list(sf.univariable(fit).index) == ["am", "vs"]
    with pytest.raises(sf.InputError, match="not estimable"):
        fit.predict({"am": [0], "vs": [0]})


def test_an_event_study_and_the_analyses_after_it():
    data = panel()
    fit = sf.ols("y ~ x + C(period):treated + C(unit) + C(period)", data)
    for k in range(3):
        data[f"d{k}"] = data.treated * (data.period == k)
    plain = sf.ols("y ~ x + C(unit) + C(period) + d0 + d1 + d2", data)
    assert fit.omitted == ("C(period)[3]:treated",)
    assert_allclose(fit.table(), plain.table(), atol=1e-9)
    candidate = np.random.default_rng(1).normal(size=(len(data), 1))
    assert_allclose(sf.scan(fit, candidate).pvalue, sf.scan(plain, candidate).pvalue)
    halves = data.unit < 6
    assert_allclose(sf.subgroups(fit, "x", halves).se, sf.subgroups(plain, "x", halves).se)
    # Without the units, the omitted column is needed again.
    alone = sf.ols("y ~ C(period):treated + C(period)", data)
    assert_allclose(sf.univariable(fit)["univariable"].estimate[-3:], alone.coef[-4:-1])
    with pytest.raises(sf.InputError, match=r"C\(unit\).*keep="):
        sf.select(fit)
    chosen = sf.select(fit, keep=["C(unit)", "C(period):treated"])
    assert chosen.best.omitted == fit.omitted
    assert_allclose(chosen.best.aicf, chosen.ranking.value[0])


@pytest.mark.parametrize(
    "terms",
    [
        "treated + C(unit)",
        "C(unit) + treated",
        "C(treated) + C(unit)",
        "treated * period + C(unit)",
        "x + I(2 * x)",
        "x + bs(x, df=4)",
        "treated + C(unit):C(period < 2)",
        "x:C(period) + I(2 * x):C(period)",
    ],
)
def test_a_supplied_column_is_dropped_only_on_request(terms):
    with pytest.raises(sf.InputError, match='dependent="drop"'):
        sf.ols(f"y ~ {terms}", panel())
    fit = sf.ols(f"y ~ {terms}", panel(), dependent="drop")
    assert fit.omitted
    assert str(sf.paper_table(fit, univariable=True))


def test_a_column_that_the_strata_absorb_is_refused():
    with pytest.raises(sf.InputError, match="constant within every risk set"):
        sf.cox("Surv(time, status) ~ celltype + strata(celltype)", load("survival.veteran"))


def test_periods_of_follow_up_absorb_their_own_columns():
    data = load("survival.veteran")
    early = data.assign(t0=0, t1=data.time.clip(upper=90), e=data.status * (data.time <= 90))
    late = data.assign(t0=90, t1=data.time, e=data.status).query("time > 90")
    rows = pd.concat([early, late], ignore_index=True)
    fit = sf.cox("Surv(t0, t1, e) ~ C(trt):C(t0)", rows)
    each = [sf.cox("Surv(t0, t1, e) ~ C(trt)", part).coef[0] for part in (early, late)]
    assert_allclose(fit.coef, each, atol=1e-7)


@pytest.mark.parametrize("model", ["cox", "logistic", "glm", "ols"])
def test_arrays_keep_their_original_columns(model):
    rng = np.random.default_rng(2)
    a, b, c = rng.normal(size=(3, 60))
    X = np.column_stack([a, np.full(60, 7), b, a - 2 * b + 1, c])
    outcome = [rng.exponential(size=60)] * (model == "cox") + [rng.random(60) < 0.5]
    options = {"family": "poisson"} if model == "glm" else {}
    function = getattr(sf.arrays, model)
    with pytest.raises(sf.InputError, match='dependent="drop"'):
        function(X, *outcome, **options)
    fit = function(X, *outcome, dependent="drop", **options)
    assert fit.omitted == ("x1", "x3")
    assert_allclose(fit.predict(X), function(X[:, ::2], *outcome, **options).predict(), atol=1e-9)
    with pytest.raises(sf.InputError, match="not estimable"):
        fit.predict(X + np.eye(5)[3])


def test_hundreds_of_columns_go_in_one_refit(monkeypatch):
    rng = np.random.default_rng(3)
    data = {"a": rng.integers(20, size=200), "b": rng.integers(20, size=200)}
    data["y"] = rng.normal(size=200)
    calls, solve = [], sf._core.fit
    monkeypatch.setattr(sf._core, "fit", lambda *args: calls.append(1) or solve(*args))
    fit = sf.ols("y ~ C(a) * C(b)", data, cov="model")
    assert len(fit.omitted) > 200
    assert len(calls) == 2
    assert_allclose(fit.predict(data), pd.DataFrame(data).groupby(["a", "b"]).y.transform("mean"))


def cells(empty):
    """Level B raises y by 0, 1 and 3 at u, v and w. Its rows at one of those are moved to v."""
    rng = np.random.default_rng(0)
    a, b = rng.choice(list("ABC"), 300), rng.choice(list("uvw"), 300)
    y = (a == "B") * ((b == "v") + 3 * (b == "w")) + rng.normal(0, 0.1, 300)
    return pd.DataFrame({"y": y, "a": a, "b": np.where((a == "B") & (b == empty), "v", b)})


def table_lines(fit):
    return [" ".join(line.split()) for line in str(sf.paper_table(fit)).splitlines()]


def test_a_table_gives_no_effect_in_an_empty_cell():
    known, unknown = (sf.ols("y ~ a * b", cells(empty)) for empty in "wu")
    assert known.omitted == unknown.omitted
    assert_allclose([known.coef[1], unknown.coef[1]], [0, 3], atol=0.1)
    assert "Not estimable" not in str(sf.paper_table(known))
    _, heading, _, of_b, of_c, *rest = table_lines(unknown)
    assert heading == "a (at b = u)"  # without a test
    assert of_b.endswith("Not estimable")
    assert " to " in of_c
    assert rest[-1].endswith("the reference of 'a: B × b: v': 'a: B × b: w'.")
    assert "changes the meaning of 'a[T.B]', 'a[T.B]:b[T.v]'." in str(unknown)
    with pytest.raises(sf.InputError, match="for different reasons"):
        sf.pool([known, unknown])


def test_a_table_names_the_level_that_replaces_a_reference_without_information():
    data = cells("v").assign(g=lambda d: np.where(d.a == "A", 9, d.index % 5))
    lines = table_lines(sf.ols("y ~ a | g", data))
    assert not any("Reference" in line for line in lines)
    assert lines[-1] == "Omitted as redundant, and so the reference of 'a: B': 'a: C'."


def test_a_column_that_stands_in_for_an_omitted_one_has_no_effect():
    data = panel()
    with pytest.raises(sf.InputError, match="'treated' is not estimable"):
        sf.subgroups(sf.ols("y ~ treated + C(unit)", data, dependent="drop"), "treated", data.x > 0)
    X = np.column_stack([data.x, data.treated, data.period, data.treated + data.period])
    fit = sf.arrays.ols(X, data.y, dependent="drop")
    assert_allclose(sf.effect(fit, "x0", [0, 1]).estimate, fit.coef[1])
    for analysis in sf.effect, sf.standardize:
        with pytest.raises(sf.InputError, match="'x1' alone is not estimable"):
            analysis(fit, "x1")


def test_a_table_names_an_interaction_that_is_omitted_whole():
    data = simulate_panel().assign(a=lambda d: 1 * (d.x > 1))
    data["b"] = data.treated.where(data.a == 1, 1)
    assert "fitted without: 'a × b'" in str(sf.paper_table(sf.logistic("case ~ a * b", data)))


def test_lines_against_an_omitted_level_are_called_changes():
    data = simulate_panel().assign(late=lambda d: d.year > 2, arm=lambda d: d.person % 2)
    text = str(sf.paper_table(sf.ols("wage ~ C(late) + C(arm):C(late) | person + firm", data)))
    assert "changes the other's effect" in text
    assert "within each level" not in text
    assert "Comparisons are within levels of person and firm." in text
