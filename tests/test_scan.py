"""A scan reports what a loop of single fits reports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import integrate, sparse, stats

import steadfit as sf
from datasets import simulate_outcomes, simulate_survival

ROWS = 150
MEASURES = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]
CASE, VISITS, LEVEL = "case ~ x + z", "visits ~ x + z", "level ~ x + z"
SURVIVAL, COUNTING = "Surv(stop, event) ~ x + z", "Surv(start, stop, event) ~ x + strata(site)"
POISSON = {"family": "poisson"}
MODELS = [
    (sf.logistic, CASE, {}),
    (sf.logistic, CASE, {"firth": False}),
    (sf.logistic, CASE, {"cov": "augmented"}),
    (sf.logistic, CASE, {"weights": "weight"}),
    (sf.logistic, CASE, {"weights": "weight", "cov": "model"}),
    (sf.logistic, CASE, {"cluster": "clinic"}),
    (sf.logistic, "case ~ 0 + x", {"frequencies": "copies", "offset": "shift"}),
    (sf.logistic, "case ~ I(x + 1e-5 * z) + x", {}),
    (sf.glm, "successes ~ x", {"family": "binomial", "link": "probit", "trials": "trials"}),
    (sf.glm, "successes ~ x", {"family": "binomial", "trials": "trials", "cov": "HC2"}),
    (sf.glm, VISITS, POISSON),
    (sf.glm, VISITS, {**POISSON, "cov": "model", "firth": False}),
    (sf.glm, VISITS, {**POISSON, "cov": "HC4", "frequencies": "copies"}),
    (sf.ols, LEVEL, {}),
    (sf.ols, "level ~ 1", {"cov": "model", "frequencies": "copies"}),
    (sf.ols, LEVEL, {"cov": "model", "weights": "weight"}),
    (sf.ols, LEVEL, {"cov": "HC1"}),
    (sf.ols, LEVEL, {"cluster": "clinic", "cov": "CR1"}),
    (sf.ols, LEVEL, {"cov": sf.HAC(lags=3)}),
    (sf.cox, SURVIVAL, {}),
    (sf.cox, SURVIVAL, {"firth": False, "ties": "breslow"}),
    (sf.cox, SURVIVAL, {"weights": "weight"}),
    (sf.cox, "Surv(stop, event) ~ 1", {}),
    (sf.cox, "Surv(stop, event) ~ 1", {"cluster": "clinic"}),
    (sf.cox, "Surv(stop, event) ~ 1", {"weights": "weight"}),
    (sf.cox, COUNTING, {"frequencies": "copies", "offset": "shift"}),
    (sf.cox, COUNTING, {"cluster": "clinic"}),
]


def study(function=sf.logistic):
    """Data with two incomplete rows, and candidates: common, rare, separated and with gaps."""
    data = (simulate_survival if function is sf.cox else simulate_outcomes)(ROWS)
    rng = np.random.default_rng(0)
    data.loc[[3, 40], "x"] = np.nan
    data["clinic"], data["year"] = rng.integers(15, size=(2, ROWS))
    gaps = np.where(rng.uniform(size=ROWS) < 0.2, np.nan, 0)
    candidates = {
        "common": data.pop("treated"),
        "separated": data.pop("spared"),
        "rare": np.isin(np.arange(ROWS), [5, 17, 60, 88]) * 1.0,
        "single": (np.arange(ROWS) == 9) * 1.0,
        "distant": 1e6 + rng.normal(size=ROWS) + gaps,
        "gappy": rng.binomial(2, 0.3, ROWS) + gaps[::-1],
    }
    return data, pd.DataFrame(candidates)


def model_id(value):
    return getattr(value, "__name__", str(value).replace(" ", ""))


@pytest.mark.parametrize(("function", "formula", "options"), MODELS, ids=model_id)
def test_equals_a_loop_of_single_fits(function, formula, options):
    data, candidates = study(function)
    found = sf.scan(function(formula, data, **options), candidates, level=0.9)
    assert list(found.index) == list(candidates)
    assert (found.status[["common", "distant", "gappy"]] == "ok").all()
    for name, row in found.iterrows():
        try:
            single = function(f"{formula} + {name}", data.join(candidates), **options)
        except sf.SeparationError:
            assert row.status == "separated"
            assert row[MEASURES].isna().all()
            continue
        expected = single.table(level=0.9).loc[name, MEASURES]
        assert row.status == ("se not estimable" if np.isnan(expected.se) else "ok")
        assert row.n == single.n
        if name not in ("common", "distant", "gappy") and "note" in found.attrs:
            expected["pvalue"] = raised_if_small(expected.pvalue, row.pvalue)
        assert_allclose(row[MEASURES].astype(float), expected, rtol=1e-5, atol=1e-6, err_msg=name)


def raised_if_small(single, scanned):
    """A scan may raise the small p-value of a rare candidate: see test_scan_tails.py."""
    return max(single, scanned) if single < 0.01 else single


def large_study(model, spread):
    """A function that fits the base and any more columns, then the rows' risks and events."""
    rng = np.random.default_rng(5)
    X, strata, copies = rng.normal(size=(900, 3)), *rng.integers(1, 4, (2, 900))
    time = rng.exponential(np.exp(1 - spread * X[:, 0]))
    event, time = time < 1, np.ceil(20 * np.minimum(time, 1))

    def fit(*more, rows=slice(None)):
        columns, options = np.column_stack([X, *more])[rows], {"frequencies": copies[rows]}
        if model == "cox":
            return sf.arrays.cox(columns, time[rows], event[rows], strata=strata[rows], **options)
        family = "poisson" if model == "log" else "binomial"
        fitted = sf.arrays.glm(columns, event[rows], family=family, link=model, **options)
        return fitted.with_cov("model")

    return fit, X[:, 0], event


@pytest.mark.parametrize("model", ["cox", "logit", "cloglog", "log"])
def test_rare_variants_in_large_data_equal_single_fits(model):
    fit, _, event = large_study(model, spread=0.5)
    rng = np.random.default_rng(6)
    variants = np.zeros((len(event), 16))
    for j, column in enumerate(variants.T):
        pool = np.flatnonzero([event | True, event | True, event, ~event][j % 4])
        column[rng.choice(pool, 1 + j * j // 4, replace=False)] = 1 + j % 2
        column[rng.choice(np.flatnonzero(column == 0), 9 * (j % 3))] = np.nan
    variants[:, -1] = 2 - variants[:, -1]
    found = sf.scan(fit(), variants, level=0.95)
    for column, row in zip(variants.T, found[MEASURES].to_numpy(), strict=True):
        expected = fit(column, rows=~np.isnan(column)).table().iloc[-1]
        assert_allclose(row[:4], expected[:4], rtol=0, atol=1e-5 * expected.se)
        if model == "cox":
            expected["pvalue"] = raised_if_small(expected.pvalue, row[5])
        assert_allclose(row[4:], expected[4:], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("model", ["logit", "cloglog"])
def test_carriers_of_very_different_risk_which_give_two_maxima(model):
    fit, risk, _ = large_study(model, spread=1.5)
    by_risk, variants = np.argsort(risk), np.zeros((len(risk), 20))
    for j, column in enumerate(variants.T):
        column[by_risk[[10 * j, -1 - 10 * j]]] = 1, 1.1
    singles = [fit(column) for column in variants.T]
    found = sf.scan(fit(), variants)
    assert_allclose(found.estimate, [single.coef[-1] for single in singles], atol=1e-5)
    assert_allclose(found.pvalue, [single.test("x3").pvalue for single in singles], atol=1e-6)


@pytest.mark.parametrize("function", [sf.logistic, sf.cox])
def test_separation_stops_only_unpenalized_fits(function):
    data, candidates = study(function)
    formula = SURVIVAL if function is sf.cox else CASE
    for firth, status in [(True, "ok"), (False, "separated")]:
        found = sf.scan(function(formula, data, firth=firth), candidates)
        assert found.status["separated"] == status


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [(sf.logistic, CASE, {}), (sf.ols, LEVEL, {"cluster": "clinic"}), (sf.cox, SURVIVAL, {})],
    ids=model_id,
)
def test_faulty_candidates_get_a_status_and_spoil_nothing(function, formula, options):
    data, candidates = study(function)
    good, first = candidates[["common", "rare", "gappy"]], np.arange(ROWS) == 0
    faulty = [
        ("constant", np.zeros(ROWS)),
        ("constant", np.where(first, np.nan, 7)),
        ("constant", data.x.isna() * 1.0),
        ("dependent", 2 * data.x - data.z + 1),
        ("too few rows", np.full(ROWS, np.nan)),
        ("too few rows", np.where(np.arange(ROWS) < 2, np.arange(ROWS), np.nan)),
        ("out of range", np.where(first, np.inf, good.common)),
        ("out of range", np.where(first, -np.inf, np.where(good.common, np.inf, 0))),
        ("out of range", 1e200 * good.common),
        ("out of range", 1e-200 * good.common),
    ]
    base = function(formula, data, **options)
    found = sf.scan(base, good.assign(**{f"bad{j}": v for j, (_, v) in enumerate(faulty)}))
    assert list(found.status[3:]) == [status for status, _ in faulty]
    assert found[3:].loc[:, :"pvalue_fdr"].isna().all(axis=None)
    assert_frame_equal(found[:3], sf.scan(base, good), check_exact=True)


def test_two_way_clusters_follow_the_complete_rows():
    data, candidates = study()
    ways = (data.clinic, data.year)
    found = sf.scan(sf.ols(LEVEL, data).with_cov("CR1", ways), candidates, level=0.95)
    single = sf.ols(f"{LEVEL} + gappy", data.join(candidates)).with_cov("CR1", ways)
    assert_allclose(found.loc["gappy", MEASURES].astype(float), single.table().loc["gappy"])


def test_complete_rows_without_events_or_in_one_cluster():
    data, candidates = study(sf.cox)
    censored = candidates.common.where(~data.event)
    assert sf.scan(sf.cox(SURVIVAL, data), censored).status.item() == "too few rows"
    one_site = candidates.common.where(data.site == 0)
    found = sf.scan(sf.cox(SURVIVAL, data, cluster="site"), one_site)
    assert found.status.item() == "se not estimable"
    assert np.isnan(found.pvalue.item())


@pytest.mark.parametrize("cov", ["model", "HC3"])
def test_a_candidate_that_fits_exactly(cov):
    data, _ = study()
    found = sf.scan(sf.ols(LEVEL, data, cov=cov), data.level / 2).iloc[0]
    assert_allclose(found.estimate, 2)
    assert 0 < found.se < 1e-12


def test_false_discovery_rates_match_scipy():
    data, _ = study()
    candidates = np.random.default_rng(1).normal(size=(ROWS, 60))
    candidates[:, :10] += data[["level"]].to_numpy() / 3
    candidates[:, 20], candidates[:, 30] = candidates[:, 21], 0
    found = sf.scan(sf.ols(LEVEL, data), candidates).drop("x30")
    assert_allclose(found.pvalue_fdr, stats.false_discovery_control(found.pvalue), rtol=1e-13)


def test_containers_blocks_and_threads_give_the_same_bits(tmp_path, monkeypatch):
    data, _ = study()
    variants = np.random.default_rng(2).binomial(2, 0.1, (ROWS, 40)).astype(np.int8)
    expected = sf.scan(sf.logistic(CASE, data, threads=1), variants.astype(float))
    np.save(tmp_path / "variants.npy", variants)
    monkeypatch.setattr("steadfit._analyses.scan.table._USUAL_CELLS", 1)
    base = sf.logistic(CASE, data, threads=3)
    for container in (
        np.load(tmp_path / "variants.npy", mmap_mode="r"),
        np.asfortranarray(variants, np.float32),
        variants[::-1, ::-1].copy()[::-1, ::-1],
        sparse.csr_array(variants),
    ):
        assert_frame_equal(sf.scan(base, container), expected, check_exact=True)


def test_single_fits_on_threads_give_the_same_bits(monkeypatch):
    data, candidates = study()
    monkeypatch.setattr("steadfit._analyses.scan.blocks._CELLS_WORTH_THREADS", 0)
    one, three = (sf.ols(LEVEL, data, cluster="clinic", threads=count) for count in (1, 3))
    assert_frame_equal(sf.scan(three, candidates), sf.scan(one, candidates), check_exact=True)


def test_masked_values_are_missing():
    data, candidates = study()
    codes = candidates.gappy.fillna(-127).to_numpy(np.int8)
    base = sf.logistic(CASE, data)
    found = sf.scan(base, np.ma.masked_equal(codes, -127))
    assert_frame_equal(found, sf.scan(base, candidates.gappy.to_numpy()), check_exact=True)
    assert found.n.item() < base.n


def test_bad_arguments_are_named():
    data, candidates = study()
    base = sf.logistic(CASE, data)
    with pytest.raises(sf.InputError, match="first argument must be one steadfit fit"):
        sf.scan(candidates, base)
    with pytest.raises(sf.InputError, match="level must be between"):
        sf.scan(base, candidates, level=95)
    with pytest.raises(sf.InputError, match="Transpose"):
        sf.scan(base, candidates.to_numpy().T)


@pytest.mark.parametrize("function", [sf.logistic, sf.cox])
def test_carriers_and_their_events_are_counted_in_observations(function):
    data, candidates = study(function)
    formula, event = (SURVIVAL, data.event) if function is sf.cox else (CASE, data.case)
    candidates["listed"] = candidates.rare.mask(data.index == 17)
    found = sf.scan(function(formula, data, frequencies="copies"), candidates)
    carries = candidates.fillna(0).ne(0).mul(data.copies * data.x.notna(), axis=0)
    assert found.carriers.tolist() == carries.sum().tolist()
    assert found.carrier_events.tolist() == carries.mul(event, axis=0).sum().tolist()


def test_min_count_goes_by_the_rarer_allele_and_spares_the_adjustment():
    data, candidates = study()
    candidates = candidates.assign(flipped=2 - candidates.rare, none=0.0)
    base = sf.logistic(CASE, data)
    assert sf.scan(base, candidates, min_count=4).status[["rare", "flipped"]].eq("ok").all()
    found = sf.scan(base, candidates, min_count=5)
    assert list(found.index[found.status == "too rare"]) == ["rare", "single", "flipped"]
    assert found.status["none"] == "constant"
    kept = found.index[found.status == "ok"]
    assert_frame_equal(found.loc[kept], sf.scan(base, candidates[kept]))
    with pytest.raises(sf.InputError, match="min_count"):
        sf.scan(base, candidates, min_count=0.01)


@pytest.mark.parametrize("options", [{"cov": "model"}, {"cov": "HC1"}])
def test_a_p_value_that_underflows_keeps_its_logarithm(options):
    rng = np.random.default_rng(7)
    x = rng.normal(size=400)
    found = sf.scan(sf.ols("y ~ 1", {"y": x + 0.01 * rng.normal(size=400)}, **options), x).iloc[0]
    grid = found.statistic * np.geomspace(1, 1.2, 200_001)
    density = stats.t.logpdf(grid, 398)
    log_tail = density[0] + np.log(2 * integrate.trapezoid(np.exp(density - density[0]), grid))
    assert found.pvalue == 0
    assert_allclose(found.neg_log10_pvalue, -log_tail / np.log(10), rtol=1e-9)


def test_so_does_that_of_a_likelihood_ratio():
    rng = np.random.default_rng(8)
    x = rng.normal(size=(3000, 2))
    found = sf.scan(sf.logistic("y ~ 1", {"y": 5 * x[:, 0] + rng.logistic(size=3000) > 0}), x)
    assert found.pvalue.iloc[0] == 0
    expected = -(np.log(2) + stats.norm.logsf(np.sqrt(found.statistic))) / np.log(10)
    assert_allclose(found.neg_log10_pvalue, expected)
