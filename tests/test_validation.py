"""The bootstrap validation equals one done by hand, on the same samples."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

import steadfit as sf
from datasets import load, repeat_rows
from resampling import samples


def area_under_curve(risk, y, w):
    pairs = np.outer(w * y, w * (1 - y))
    return (pairs * (np.sign(np.subtract.outer(risk, risk).round(12)) + 1) / 2).sum() / pairs.sum()


def binary_measures(fit, data, weights, link):
    risk, y = fit.predict(data), data.case.to_numpy()
    w = data[weights].to_numpy() if weights else np.ones(len(y))
    eta = np.log(risk / (1 - risk)) if link == "logit" else np.log(-np.log1p(-risk))
    plain = partial(sf.glm, family="binomial", link=link, firth=False, weights=weights)
    slope = plain("case ~ eta", data.assign(eta=eta)).coef[1]
    intercept = plain("case ~ offset(eta)", data.assign(eta=eta)).coef[0]
    brier = np.average((y - risk) ** 2, weights=w)
    return np.array([area_under_curve(risk, y, w), brier, slope, intercept])


def corrected(apparent, in_sample, in_data):
    in_sample, in_data = np.mean(in_sample, axis=0), np.mean(in_data, axis=0)
    return [*(apparent - in_sample + in_data)[:2], *in_data[2:]]


@pytest.mark.parametrize(
    "options", [{}, {"firth": False}, {"link": "cloglog"}, {"weights": "weight", "firth": False}]
)
def test_binomial_equals_a_bootstrap_by_hand(options):
    data = load("simulated.outcomes")
    model = partial(sf.glm, "case ~ x + z + treated + offset(shift)", family="binomial", **options)
    judge = partial(
        binary_measures, weights=options.get("weights"), link=options.get("link", "logit")
    )
    fit, refits = model(data), [(model(rows), rows) for rows in samples(model(data), data, 4, 7)]
    table, apparent = sf.validate(fit, 4, 7).table(), judge(fit, data)
    assert_allclose(table.apparent, apparent, atol=1e-6)
    expected = corrected(apparent, [judge(*r) for r in refits], [judge(f, data) for f, _ in refits])
    assert_allclose(table.corrected, expected, atol=1e-6)
    assert_allclose(table.apparent - table.optimism, table.corrected)
    assert fit.concordance().estimate == pytest.approx(apparent[0])


def censoring_weights(data, horizon):
    def followed(time):
        chance = 1.0
        for t in np.unique(data.stop[~data.event & (data.stop < time)]):
            censored = ((data.stop == t) & ~data.event).sum()
            chance *= 1 - censored / (censored + (data.stop > t).sum())
        return chance

    is_known = data.event | (data.stop >= horizon)
    return is_known / np.array([followed(min(t, horizon)) for t in data.stop])


@pytest.mark.parametrize(("ties", "strata"), [("breslow", ""), ("efron", " + strata(site)")])
def test_cox_equals_a_bootstrap_by_hand(ties, strata):
    data = load("simulated.survival")
    data["w"], horizon = censoring_weights(data, 6), 6
    model = partial(sf.cox, "Surv(stop, event) ~ x + z + offset(shift)" + strata, ties=ties)

    def judge(fit, rows):
        had_event = rows.event & (rows.stop <= horizon)
        risk = 1 - fit.survival(rows, horizon).survival
        with_eta = rows.assign(eta=fit.predict(rows))
        slope = sf.cox("Surv(stop, event) ~ eta" + strata, with_eta, ties=ties, firth=False).coef[0]
        curves = fit.survival(rows, np.arange(1, horizon + 1)).survival.to_numpy()
        ends = np.minimum(rows.stop, horizon).astype(int) - 1
        expected = -np.log(curves.reshape(len(rows), -1)[rows.index, ends]).sum()
        index = fit.concordance(rows, time="stop", event="event").estimate
        brier = np.average((had_event - risk) ** 2, weights=rows.w)
        return np.array([index, brier, slope, np.log(had_event.sum() / expected)])

    fit, refits = model(data), [(model(rows), rows) for rows in samples(model(data), data, 3)]
    table, apparent = sf.validate(fit, 3, time=horizon).table(), judge(fit, data)
    expected = corrected(apparent, [judge(*r) for r in refits], [judge(f, data) for f, _ in refits])
    known = 4 if ties == "breslow" else 3  # Efron's tied events are at risk for less
    assert_allclose(table.apparent[:known], apparent[:known], atol=1e-6)
    assert_allclose(table.corrected[:known], expected[:known], atol=1e-6)
    assert table.apparent.calibration_intercept == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("whole", ["strata", "clusters"])
def test_groups_are_drawn_whole_and_a_repeated_stratum_is_a_new_one(whole):
    data = load("simulated.survival").assign(group=np.arange(80) // 4, copy=0)
    if whole == "strata":
        model = partial(sf.cox, "Surv(stop, event) ~ x + z + strata(group, copy)")
    else:
        model = partial(sf.cox, "Surv(start, stop, event) ~ x + z", cluster="group")
    fit, optimism = model(data), []
    for rows in samples(fit, data, 4):
        assert (rows.groupby(["group", "copy"]).size() == 4).all()
        refit = model(rows)
        fixed = data.assign(eta=data[["x", "z"]] @ refit.coef)
        formula = fit._estimate.problem.encoder.formula.replace("x + z", "offset(eta)")
        optimism.append(
            refit.concordance().estimate - sf.cox(formula, fixed).concordance().estimate
        )
    result = sf.validate(fit, 4)
    assert result.table().optimism.concordance == pytest.approx(np.mean(optimism))
    assert f"of the {whole}" in str(result)
    assert "no risks are judged" in str(result).replace("\n", " ")
    with pytest.raises(sf.InputError, match="no risks"):
        result.calibration()


@pytest.mark.parametrize("model", ["logistic", "cox"])
def test_pure_noise_is_corrected_towards_a_half(model):
    rng, found = np.random.default_rng(5), []
    for _ in range(10):
        X, y = rng.normal(size=(150, 10)), rng.random(150) < 0.4
        fit = (
            sf.arrays.logistic(X, y)
            if model == "logistic"
            else sf.arrays.cox(X, rng.random(150), y)
        )
        found.append(sf.validate(fit, 40).table().loc["concordance"])
    apparent, _, fixed = np.mean(found, axis=0)
    assert abs(fixed - 0.5) < (apparent - 0.5) / 2


def test_an_absent_level_or_a_narrower_range_breaks_no_sample():
    data = load("simulated.outcomes").assign(level=["a", "z"] + ["b", "c"] * 39)
    result = sf.validate(sf.logistic("case ~ bs(x, df=4) + level", data), 60)
    assert result.draws == 60
    assert np.isfinite(result.table()).all(axis=None)


def test_trials_and_frequencies_are_observations():
    data = load("simulated.outcomes")
    single = repeat_rows(data, data.copies * data.trials)
    position = np.concatenate([np.arange(n) for n in data.copies * data.trials])
    single["case"] = position % single.trials < single.successes
    short = sf.glm(
        "successes ~ x + z", data, family="binomial", trials="trials", frequencies="copies"
    )
    long = sf.logistic("case ~ x + z", single)
    assert_allclose(sf.validate(short, 5).table(), sf.validate(long, 5).table(), atol=1e-6)
    assert_allclose(*([*vars(fit.concordance()).values()] for fit in (short, long)), rtol=1e-8)


def test_rows_of_alike_trials_are_drawn_whole():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=30), "n": 20, "copies": 1 + np.arange(30) % 2})
    data["k"] = rng.binomial(20, rng.beta(np.exp(data.x / 2), 1))
    model = partial(sf.glm, "k ~ x", family="binomial", trials="n")
    fit, rows = model(data, frequencies="copies"), repeat_rows(data, data.copies)
    clustered, trusting = model(rows, cluster=np.arange(len(rows))), model(rows, cov="model")
    assert_allclose(sf.validate(fit, 9).table(), sf.validate(clustered, 9).table(), atol=1e-6)
    assert fit.concordance().se == pytest.approx(clustered.concordance().se)
    assert fit.concordance().se > 2 * trusting.concordance().se
    assert "rows of trials" in str(sf.select(fit).stability(9))
    assert "of the observations" in str(sf.validate(trusting, 9))


def test_binomial_concordance_of_new_rows():
    data = load("simulated.outcomes")
    fit, new = sf.logistic("case ~ treated + site", data[:50]), data[50:]
    expected = area_under_curve(fit.predict(new), new.case, 1)
    assert fit.concordance(new, event="case").estimate == pytest.approx(expected)
    with pytest.raises(sf.InputError, match="event="):
        fit.concordance(new)
    with pytest.raises(sf.InputError, match="time="):
        fit.concordance(new, event="case", time="z")


def test_the_seed_alone_decides_the_result():
    data = load("simulated.outcomes")
    one, two = (sf.logistic("case ~ x + z", data, threads=threads) for threads in (1, 3))
    assert_array_equal(sf.validate(one, 100, 1).table(), sf.validate(two, 100, 1).table())
    assert not sf.validate(one, 100, 1).table().equals(sf.validate(one, 100, 2).table())


def test_groups_of_risk_and_their_figure():
    data = load("simulated.outcomes")
    model = partial(sf.logistic, "case ~ x + z")
    fit = model(data)
    result = sf.validate(fit, 5)
    groups, risk = result.calibration(), fit.predict()
    ordered, ends = np.sort(risk), groups.n.cumsum()[:-1]
    cuts = (ordered[ends - 1] + ordered[ends]) / 2

    def means(pairs):
        rows = pd.concat(rows.assign(risk=refit.predict(rows)) for refit, rows in pairs)
        return rows.groupby(cuts.searchsorted(rows.risk))[["risk", "case"]].mean().to_numpy()

    assert_allclose(groups[["predicted", "observed"]], means([(fit, data)]), atol=1e-6)
    refits = [(model(rows), rows) for rows in samples(fit, data, 5)]
    optimism = np.diff(means(refits) - means((refit, data) for refit, _ in refits)).ravel()
    assert_allclose(groups.corrected, groups.observed - optimism, atol=1e-6)
    for row in groups.itertuples():
        limits = binomtest(round(row.n * row.observed), row.n).proportion_ci(method="wilson")
        assert_allclose([row.lower, row.upper], limits)

    pyplot.switch_backend("agg")
    assert_allclose(
        sf.plot.calibration(result).lines[2].get_xydata().T, [groups.predicted, groups.corrected]
    )
    pyplot.close("all")


def test_refusals():
    data, timed = load("simulated.outcomes"), load("simulated.survival")
    fit, cox = sf.logistic("case ~ x", data), sf.cox("Surv(stop, event) ~ x", timed)
    few = data.assign(few=data.index.isin([*data.index[data.case > 0][:1], data.case.idxmin()]))
    for message, call in {
        "binomial or Cox": lambda: sf.validate(sf.ols("level ~ x", data)),
        "time= is for survival": lambda: sf.validate(fit, time=1),
        "first event": lambda: sf.validate(cox, time=100),
        "no terms": lambda: sf.validate(sf.logistic("case ~ 1", data)),
        "not subjects": lambda: sf.validate(sf.cox("Surv(start, stop, event) ~ x", timed)),
        "at least 5": lambda: sf.validate(fit.with_cov(cluster="site")),
        "independent units": lambda: sf.validate(fit.with_cov(sf.HAC())),
        "firth=True": lambda: sf.validate(sf.logistic("case ~ few", few, firth=False), 30),
        "draws": lambda: sf.validate(fit, 0),
    }.items():
        with pytest.raises(sf.InputError, match=message):
            call()


def test_a_row_censored_before_the_first_event_is_in_no_group():
    data = load("simulated.outcomes")
    data.loc[data.index[data.case == 0][:5], "cost"] = 1e-6
    early = data.cost < data.cost[data.case == 1].min()
    result = sf.validate(sf.cox("Surv(cost, case) ~ x", data), 5)
    assert result.calibration().n.sum() == (~early).sum()


def test_survival_without_censoring_is_resampled():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 2)), columns=["x", "z"]).assign(event=1)
    data["time"] = rng.exponential(np.exp(-data.x))
    fit = sf.cox("Surv(time, event) ~ x + z", data)
    assert sf.validate(fit, 20).draws == sf.select(fit).stability(20).draws == 20


def test_the_slope_of_a_weak_model_does_not_swing_with_the_seed():
    rng = np.random.default_rng(2)
    x = rng.normal(size=100)
    y = rng.uniform(size=100) < 1 / (1 + np.exp(-0.2 * x))
    found = [sf.validate(sf.arrays.logistic(x, y), seed=seed) for seed in range(8)]
    slopes = [each.table().corrected["calibration_slope"] for each in found]
    assert np.ptp(slopes) < 1  # plain means span 14
    assert "too weak" in str(found[0])
    assert "too weak" not in str(sf.validate(sf.arrays.logistic(x + 2 * y, y)))
