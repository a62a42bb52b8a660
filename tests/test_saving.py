"""A saved model says what its fit does, and holds none of its rows."""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import steadfit as sf
from odd_inputs import Case
from odd_refusals import why_unfitted
from saved_models import FOLDER, MODELS, SURV, TIMES, answers, fitted, patients, save
from steadfit._models import Kind, catalogue
from steadfit._result.saving.operations import OPERATIONS


@pytest.fixture
def reloaded(tmp_path):
    def reload(fit, **options):
        fit.save(tmp_path / "model.json", **options)
        return sf.load(tmp_path / "model.json")

    return reload


def test_a_selected_model_still_says_that_it_was_chosen(reloaded):
    fit = sf.ols("cost ~ x + z + arm", patients())
    assert "chosen by BICF" in str(reloaded(sf.select(fit, "BICF").best))
    assert "chosen" not in str(reloaded(fit))


def varied():
    data = patients().copy()
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.index * 11, "D")
    data["local"] = data.day.dt.tz_localize("Europe/Paris")
    data["seen"] = data.day + pd.to_timedelta(data.stop, "D")
    data["quarter"] = data.day.dt.to_period("Q")
    data["wave"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(data.site, "D")
    data["band"] = pd.cut(data.z, [-np.inf, 1, 2.5, np.inf])
    data["stage"] = pd.Categorical(data.arm, ["placebo", "low", "high", "unused"], ordered=True)
    data["single"], data["flag"] = data.x.astype(np.float32), data.treated > 0
    data["many"] = data.index % 20
    return data


TERMS = [
    "1",
    "0 + arm",
    "x * arm + z:treated",
    "C(site) + flag + single",
    "C(many) + x",
    "C(arm, Treatment('low')) + C(site, contr.poly) + C(week, levels=[1, 0])",
    "C(arm, Helmert) + C(site, Diff):x + C(grade, [[1], [0], [2], [-1]])",
    "band + quarter",
    "C(wave) + stage",
    "log(weight) + np.sqrt(cost) + exp10(shift) + abs(x) + np.log1p(falls) + np.sin(2 * np.pi * z)",
    "I(x**2) + I(-z / 3 + 1) + I(stop // 4) + I(stop % 3) + I(2**shift) + I(flag + flag * x)",
    "I((x > 0) & ~(z <= 1) | (site == 2)) + I(arm != 'low') + I(x < z) + I(stage >= 'high')",
    "I(arm in ['low', 'high']) + I(site.isin([0, 1])) + I(stop not in range(5))",
    "np.where(x > 0, x, 0) + np.maximum(z, 1) + z.clip(upper=1.5) + np.clip(shift, -0.2, 0.3)",
    "x.round(1) + np.round(z) + I(z.between(1, 3)) + C((x > 0).astype(int)) + np.floor(weight)",
    "C(np.where(x > 0, 'up', 'down')) + C(arm.str.upper() + '!')",
    "I(arm.str.startswith('p'))",
    "center(x) + scale(z) + standardize(log(weight)) + I(scale(shift) ** 2)",
    "I(x - x.mean()) + I(z > z.quantile([0.3, 0.6])[0.6]) + I(weight / np.std(weight))",
    "poly(x, 3) + poly(z, 2, raw=True) + poly(log(weight), degree=2):treated",
    "ns(x, df=4) + ns(z, knots=[1, 3], boundary_knots=[0, 4]) + rcs(weight, 4) + ns(shift)",
    "bs(x, df=5) + bs(z, knots=[2], degree=1, lower_bound=0, extrapolation='clip')",
    "0 + bs(x, df=4, include_intercept=True, extrapolation='extend')",
    "cr(x, df=4) + cc(z, df=4) + cs(weight, df=3, constraints='center')",
    "I(day.dt.year) + C(day.dt.quarter) + I((seen - day).dt.days) + I(local.dt.day_of_week)",
    "I(day > '2021-01-01') + I((day - day.min()).dt.total_seconds()) + I(wave == '2021-03-02')",
    "I(local > local.median()) + I((seen - day) / np.timedelta64(1, 'D')) + I(quarter.dt.year)",
    "x + offset(z) + offset(log(weight))",
    "C(site) * C(grade) * flag",
]


@pytest.mark.isolated
def test_a_fresh_process_gives_the_same_bits(tmp_path):
    data = varied()
    fits = {name: fitted(name) for name in MODELS}
    for name in MODELS:
        save(name, tmp_path)
    for k, terms in enumerate(TERMS):
        fits[str(k)] = sf.ols(f"level ~ {terms}", data)
        fits[str(k)].save(tmp_path / f"{k}.json")
    rows = data[::-7]
    rows.to_pickle(tmp_path / "rows")
    script = (
        "import json, sys, pandas, steadfit, saved_models\n"
        "rows = pandas.read_pickle('rows')\n"
        "models = {name: steadfit.load(name + '.json') for name in sys.argv[1:]}\n"
        "print(json.dumps({k: saved_models.answers(m, rows) for k, m in models.items()}))"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-c", script, *fits]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
    for name, fit in fits.items():
        expected = answers(fit, rows)
        assert "predict link" in expected or "predict at a time" in expected
        np.testing.assert_equal(found[name], expected, err_msg=fit.formula)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.json")), ids=lambda path: path.stem)
def test_files_of_every_version_still_load(path):
    expected = json.loads(path.with_suffix(".expected").read_text())
    found = answers(sf.load(path), pd.DataFrame(expected["rows"]))
    assert found.keys() >= expected["answers"].keys()
    for name, values in expected["answers"].items():
        np.testing.assert_allclose(found[name], values, rtol=1e-10, atol=1e-13, err_msg=name)


def test_every_model_has_a_name_and_a_stored_file():
    def models(base):
        for kind in base.__subclasses__():
            yield from [kind] * hasattr(kind, "family") + list(models(kind))

    assert set(models(Kind)) == {kind for kind, _ in catalogue.MODELS.values()}
    stored = {json.loads(path.read_bytes())["model"]["name"] for path in FOLDER.glob("*/*.json")}
    assert stored == set(catalogue.MODELS)


def test_the_manual_lists_every_model_and_operation():
    page = (Path(__file__).parents[1] / "docs" / "saved-format.md").read_text("utf-8")
    assert {*catalogue.MODELS, *OPERATIONS} <= {*" ".join(re.findall("`(.*?)`", page)).split()}


@pytest.mark.parametrize("name", MODELS)
def test_what_was_fitted_survives_saving_and_pickling(name, tmp_path):
    fit, loaded = fitted(name), sf.load(path := save(name, tmp_path))
    members = "formula family link firth columns terms n events shape levels omitted separation"
    for model in loaded, pickle.loads(pickle.dumps(loaded)):
        for member in members.split():
            assert getattr(model, member) == getattr(fit, member)
        assert model.table().attrs == fit.table().attrs
        term = list(fit.terms)[-1]
        assert_frame_equal(model.table(True, terms=term), fit.table(True, terms=term))
        assert fit.names[-1] in repr(model)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["binomial", "probit", "multinomial", "ordinal", "cox"])
@pytest.mark.parametrize("method", [None, "wald"])
def test_limits_of_predictions_are_the_fits(name, method, reloaded):
    fit, rows = fitted(name), patients()[5:20]
    expected, found = (m.predict_interval(rows, method=method) for m in (fit, reloaded(fit)))
    assert_frame_equal(found, expected, rtol=1e-13)
    assert found.attrs == expected.attrs


def test_rows_with_their_own_degrees_of_freedom_get_the_fewest(reloaded):
    data = patients().assign(exposed=lambda d: d.pair < 3)
    fit = sf.ols("level ~ exposed + x", data, cluster="pair")
    own, found = fit.predict_interval(data), reloaded(fit).predict_interval(data)
    widths = (found.upper - found.lower) / (own.upper - own.lower)
    assert widths.min() == pytest.approx(1)
    assert "degrees of freedom" in found.attrs["note"]


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_whole_curves_come_without_bands(cov, reloaded):
    fit, rows = fitted("cox").with_cov(cov), patients()[:6]
    loaded = reloaded(fit)
    found = loaded.survival(rows)
    assert list(found) == ["row", "stratum", "time", "survival"]
    assert "times=" in found.attrs["note"]
    assert_frame_equal(found, fit.survival(rows)[list(found)], check_exact=True)
    assert_frame_equal(loaded.baseline_hazard(), fit.baseline_hazard(), check_exact=True)
    assert ("lower" in reloaded(fit, times=TIMES).survival(rows)) == (cov == "model")


@pytest.mark.parametrize(("name", "curve"), [("cox", "survival"), ("fine_gray", "incidence")])
def test_chosen_times_keep_their_bands_and_no_others(name, curve, reloaded):
    fit, rows, times = fitted(name), patients()[:6], [0, *TIMES, 99]
    own, loaded = getattr(fit, curve), getattr(reloaded(fit, times=times), curve)
    assert_frame_equal(loaded(rows), own(rows, times), rtol=1e-13)
    options = {"level": 0.8, "method": "wald"}
    assert_frame_equal(loaded(rows, [11, 6], **options), own(rows, [11, 6], **options), rtol=1e-13)
    with pytest.raises(sf.InputError, match=r"saved for the times .* and not 7\.0"):
        loaded(rows, 7)


def test_fits_from_arrays(reloaded):
    data = patients()
    X = np.column_stack([data.x, data.z, data.x + data.z])
    options = {"dependent": "drop", "offset": data["shift"].to_numpy()}
    fit = sf.arrays.logistic(sparse.csr_array(X), data.case, **options)
    loaded = reloaded(fit)
    np.testing.assert_array_equal(loaded.predict(X, offset=0.5), fit.predict(X, offset=0.5))
    outcome = {"event": data.case, "offset": 0}
    assert loaded.concordance(X, **outcome) == fit.concordance(X, **outcome)
    with pytest.raises(sf.InputError, match="new rows need it too"):
        loaded.predict(X)
    with pytest.raises(sf.InputError, match="not estimable"):
        loaded.predict([1, 1, 1], offset=0)

    for strata in data.arm, data.site:  # one stratum has no rows left, and one no events
        inputs = {"strata": strata, "frequencies": strata != min(strata)}
        fit = sf.arrays.cox(
            X[:, :2], data.stop, (data.status == 1) & (strata != max(strata)), **inputs
        )
        found = reloaded(fit).survival(X[:2, :2]).astype({"stratum": object})
        expected = fit.survival(X[:2, :2])[list(found)].astype({"stratum": object})
        assert_frame_equal(found, expected, check_exact=True)


def test_rows_that_the_fit_refuses_are_refused(reloaded):
    data = patients()[lambda d: (d.arm != "low") | (d.site != 1)]
    loaded = reloaded(sf.cox(SURV + "bs(x, df=3) + arm * strata(site)", data))
    row = data[:1].assign(arm="low", site=0)
    assert len(loaded.survival(row, 3)) == 1
    for change, message in (
        ({"site": 1}, "not estimable"),
        ({"arm": "other"}, "not among the fitted levels"),
        ({"x": 99.0}, "extrapolation"),
        ({"x": np.nan}, "incomplete"),
        ({"x": "high"}, "had numbers there"),
    ):
        with pytest.raises(sf.InputError, match=message):
            loaded.survival(row.assign(**change), 3)


def test_what_needs_the_rows_is_refused_by_name(reloaded):
    loaded = reloaded(fitted("binomial"))
    assert isinstance(fitted("binomial"), sf.Predictor)
    for name in {n for n in dir(sf.Fit) if n[0] != "_"} - set(dir(sf.Predictor)):
        assert not hasattr(loaded, name)
        with pytest.raises(sf.InputError, match=f"^{name} needs the fitted rows"):
            getattr(loaded, name)
    for call in (
        loaded.predict,
        loaded.design,
        loaded.concordance,
        lambda: loaded.conf_int(0.9),
        lambda: loaded.pvalues("lr"),
        lambda: sf.select(loaded),
        lambda: sf.standardize(loaded, "arm"),
    ):
        with pytest.raises(sf.InputError, match="fitted rows"):
            call()
    with pytest.raises(sf.InputError, match="needs a baseline hazard"):
        loaded.survival(patients())


def test_the_default_limits_can_be_left_out(reloaded):
    loaded = reloaded(fit := fitted("binomial"), limits=False)
    np.testing.assert_array_equal(loaded.conf_int(method="wald"), fit.conf_int(method="wald"))
    assert "lower" not in repr(reloaded(loaded))
    with pytest.raises(sf.InputError, match="without its default limits"):
        loaded.table()


def test_risks_that_the_fit_cannot_correct_do_not_stop_a_save(reloaded):
    fit = sf.logistic("case ~ x", patients().assign(case=0))
    np.testing.assert_array_equal(
        *(m.predict(patients(), "response") for m in (fit, reloaded(fit)))
    )
    with pytest.raises(sf.InputError, match="kind='response'"):
        reloaded(fit).predict(patients())


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "np.cumsum(x)",
        "C(arm.map({'low': 1, 'high': 1, 'placebo': 0}))",
        "I(x.values[::-1])",
        "scale(poly(x, 2))",
        "x.where(x > 0, 0)",
        "C(site.astype(str))",
    ],
)
def test_a_formula_beyond_the_list_is_refused(term, tmp_path):
    with pytest.raises(sf.InputError, match=r"cannot be saved: .* uses .* as a column"):
        sf.ols(f"level ~ {term}", patients()).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_names_and_levels_stay_text(reloaded):
    odd = ["1 / 0", "<b>$x$</b>", "a\"b'\\ {c}\n", "größe 年齢", "inf"]
    data = pd.DataFrame(
        {name: np.array(odd)[patients().index // 2**k % 5] for k, name in enumerate(odd)}
    )
    data = data.iloc[:, :3].assign(**{odd[3]: patients().x, "y": patients().level})
    fit = sf.ols("y ~ . + abs(`größe 年齢`)", data)
    loaded = reloaded(fit)
    assert loaded.names == fit.names
    np.testing.assert_array_equal(loaded.predict(data), fit.predict(data))
    assert "<b>$" not in loaded._repr_html_()
    broken = sf.arrays.ols(patients().x, patients().level, names=["half \ud800"])
    assert reloaded(broken).names == broken.names


def numbers_in(path):
    return np.array(re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?", path.read_text()), float)


@pytest.mark.parametrize(
    ("function", "formula", "options", "times"),
    [
        (sf.ols, "y ~ x + z", {"weights": "w", "cluster": "name"}, None),
        (sf.ols, "y ~ x + z | name", {}, None),
        (sf.logistic, "e ~ x + I(2 * x) + z", {"offset": "w", "dependent": "drop"}, None),
        (sf.logistic, "e ~ x + z + strata(name)", {}, None),
        (sf.cox, "Surv(t, e) ~ x + z", {}, [0.5, 1]),
        (sf.cox, "Surv(t, e) ~ x + z + strata(name)", {"ties": "exact"}, None),
        (sf.cox, "Surv(t, e) ~ x + z + I(x > 0):log(t)", {}, None),
        (sf.cox, "Surv(t, e) ~ x + z", {}, None),
    ],
)
def test_a_file_holds_no_rows(function, formula, options, times, tmp_path):
    rng, sizes, path = np.random.default_rng(0), [], tmp_path / "model"
    for n in 100, 1000:
        data = pd.DataFrame(rng.exponential(size=(n, 5)), columns=list("yxztw")) - [0, 1, 0, 0, 0]
        data = data.assign(e=rng.random(n) < 0.5, name=[f"patient {i // 4}" for i in range(n)])
        function(formula, data, **options).save(path, times=times)
        sizes.append(len(numbers := numbers_in(path)))
        found = {c: np.isclose(data[[c]], numbers, 1e-10, 0).any(axis=1) for c in "yxztw"}
        if has_steps := '"steps"' in path.read_text():
            assert (found.pop("t") == data.e | (data.t == data.t.max())).all()
        assert not np.any(list(found.values()))
        assert "patient" not in path.read_text()
    assert has_steps or sizes[1] <= sizes[0] + 1


def test_labels_that_no_coefficient_names_are_not_written(tmp_path):
    data = pd.concat([patients()] * 2).assign(name=pd.Categorical([f"P{k}" for k in range(160)]))
    with pytest.raises(sf.InputError, match="160 labels of 'name'"):
        sf.ols("level ~ name.str.endswith('1')", data).save(tmp_path / "model")
    sf.ols("level ~ name", data.iloc[[0, 0, 1, 1]]).save(tmp_path / "model")
    assert "P2" not in (tmp_path / "model").read_text()


def test_omitted_measurements_of_groups_are_not_written(tmp_path):
    data = patients().assign(two=lambda d: d.index // 2)
    data["age"] = data.groupby("two").z.transform("first")
    with pytest.raises(sf.InputError, match="omitted 'age' would put the values of 40 groups"):
        sf.ols("level ~ x + age | two", data, dependent="drop").save(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    before = (path := save("ordinal", tmp_path)).read_bytes()

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fitted("gamma").save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_paths_that_are_no_files(tmp_path):
    for path in tmp_path, tmp_path / "absent" / "model", 3, None, "a\0b":
        with pytest.raises(sf.InputError, match="path must"):
            fitted("ordinal").save(path)
        with pytest.raises(sf.InputError, match=r"no file|path must"):
            sf.load(path)
    with pytest.raises(sf.InputError, match="times= is for Cox fits"):
        fitted("ordinal").save(Path(tmp_path, "model"), times=1)


@pytest.mark.parametrize("seed", [seed for seed in range(1000, 1050) if not why_unfitted(seed)])
def test_odd_fits_can_be_saved(seed, reloaded):
    case = Case.draw(seed)
    case.options.pop("offset", None)
    fit = case.by_formula() if seed % 2 else case.by_arrays()
    rows = case.data if seed % 2 else case.data[case.terms]
    np.testing.assert_equal(answers(reloaded(fit), rows), answers(fit, rows))
    if case.model == "cox":
        np.testing.assert_equal(answers(reloaded(fit, times=TIMES), rows), answers(fit, rows))


@pytest.mark.parametrize("weights", [None, "w"])
def test_predictions_allow_for_trials_that_are_alike(weights, reloaded):
    rng, n = np.random.default_rng(0), 200
    data = pd.DataFrame({"arm": np.arange(n) % 2, "x": rng.normal(size=n), "row": np.arange(n)})
    data = data.assign(k=rng.binomial(50, rng.beta(2, 2, n)), trials=50, w=rng.uniform(1, 2, n))
    fit = sf.glm("k ~ arm + x", data, family="binomial", trials="trials", weights=weights)
    rows = data.head(8)
    found = fit.predict_interval(rows)
    by_row = fit.with_cov(cluster="row").predict_interval(rows)
    np.testing.assert_allclose(found.se, by_row.se, rtol=0.03)
    assert "alike" in found.attrs["note"]
    assert_frame_equal(reloaded(fit).predict_interval(rows), found, rtol=1e-3)
    plain = fit.predict_interval(rows, method="wald")
    assert (plain.se < found.se / 2).all()
    trusting = fit.with_cov("model").predict_interval(rows)
    assert (trusting.se < found.se / 2).all()
