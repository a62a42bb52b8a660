"""Gamma, negative binomial, probit and cloglog fits within groups."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import gammaln, ndtr

import steadfit as sf
from checks import assert_close, assert_same_bits, assert_same_fit
from datasets import reference, repeat_rows
from grouped import simulate_panel

DATA = simulate_panel()
# The options, the outcome and the groups.
MODELS = {
    "gamma": ({"family": "gamma"}, "cost", "person"),
    "negative_binomial": ({"family": "negative_binomial"}, "falls", "person"),
    "probit": ({"family": "binomial", "link": "probit"}, "case", "firm"),
    "cloglog": ({"family": "binomial", "link": "cloglog"}, "case", "firm"),
}
each_model = pytest.mark.parametrize("model", MODELS)
each_penalized = pytest.mark.parametrize("model", list(MODELS)[1:])


def fit(model, data=DATA, terms="x + treated + offset(shift)", **more):
    options, outcome, groups = MODELS[model]
    return sf.glm(f"{outcome} ~ {terms} | {groups}", data, **options, **more)


def with_foregone_pair(x, shift=0.0):
    """Its case has much the higher linear predictor."""
    pair = DATA[:2].assign(firm=100, case=[0, 1], x=[-x, x], treated=0.0, shift=[-shift, shift])
    return pd.concat([DATA, pair], ignore_index=True)


class Definition:
    """Group by group, from the law and the inverse link alone."""

    def __init__(self, model, data, found, firth):
        _, outcome, groups = MODELS[model]
        self.model, self.shape, self.firth = model, found.shape, firth
        self.is_binary = outcome == "case"
        parts = [part for _, part in data.groupby(groups) if len(part) > 1]
        self.parts = [
            (part[["x", "treated"]].to_numpy(), part["shift"].to_numpy(), y, part.index)
            for part in parts
            if (y := part[outcome].to_numpy()).any() and not (self.is_binary and y.all())
        ]
        self.held = None
        first = climb(self.objective, found.coef)
        self.held = [self.terms(eta, y) for eta, (*_, y, _) in self.each(first)]
        self.dispersion = 1
        if model == "gamma":
            self.dispersion = optimize.brentq(self.excess_squares, 0.01, 10, xtol=1e-14)

    def terms(self, eta, y):
        """The log-likelihood, the score, dμ/dη and V. They take complex predictors."""
        if self.model == "probit":
            mean, slope = ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
        elif self.model == "cloglog":
            mean, slope = 1 - np.exp(-np.exp(eta)), np.exp(eta - np.exp(eta))
        else:
            mean = slope = np.exp(eta)
        if self.is_binary:
            loglik, variance = np.log(np.where(y, mean, 1 - mean)), mean * (1 - mean)
        elif self.model == "gamma":
            loglik, variance = -eta - y / mean, mean**2
        else:
            loglik = y * eta - (y + self.shape) * np.log(mean + self.shape)
            variance = mean + mean**2 / self.shape
        return loglik, (y - mean) * slope / variance, slope, variance

    def observed(self, eta, y):
        return -self.terms(eta + 1e-20j, y)[1].imag * 1e20

    def each(self, beta):
        for part in self.parts:
            X, offset, y, _ = part
            eta = X @ beta + offset
            eta, step = eta - eta.mean(), 1
            while abs(step) > 1e-9:
                score = self.terms(eta + 1e-20j, y)[1].sum()
                eta = eta + (step := np.clip(-1e-20 * score.real / score.imag, -1, 1))
            yield eta, part

    def excess_squares(self, dispersion):
        sizes = np.array([len(score) for _, score, *_ in self.held])
        expected = (sizes - 1) * sizes * dispersion / (sizes + dispersion)
        return sum(score @ score for _, score, *_ in self.held) - expected.sum()

    def factor(self, k):
        if self.held is None:
            return 1
        _, _, slope, variance = self.held[k]
        weight = slope**2 / variance
        if self.model == "gamma":
            kappa = np.ones(len(weight))
        elif self.model == "negative_binomial":
            kappa = slope / (slope + self.shape)
        else:
            kappa = np.abs(self.held_kappa(k))
        size, squared = (self.dispersion * weight @ kappa**power for power in (1, 2))
        return 1 - squared / (weight.sum() ** 2 + size)

    def held_kappa(self, k):
        _, _, slope, variance = self.held[k]
        y, score = self.parts[k][2], self.held[k][1]
        mean = y - score * variance / slope
        eta = stats.norm.ppf(mean) if self.model == "probit" else np.log(-np.log1p(-mean))
        return (slope**2 / variance - self.observed(eta, y)) / score

    def shares(self, beta):
        """Each group's log-likelihood, its rows' scores, and its information."""
        for k, (eta, (X, _, y, _)) in enumerate(self.each(beta)):
            loglik, score, slope, variance = self.terms(eta, y)
            weight, total = slope**2 / variance, loglik.sum()
            within = X - np.average(X, axis=0, weights=weight)
            if self.is_binary and self.held is not None:  # Severini's term
                covariance = self.held[k][2] @ (slope / variance)
                gain = np.log(self.observed(eta, y).sum()) / 2 - np.log(covariance)
                total += gain * min(1, self.held[k][3].sum() / 0.03)
            yield total, within * score[:, None], self.factor(k) * (within.T * weight) @ within

    def objective(self, beta):
        logliks, _, informations = zip(*self.shares(beta), strict=True)
        return sum(logliks) + self.firth * np.linalg.slogdet(sum(informations))[1] / 2


def slope_of(objective, beta):
    return np.array([objective(beta + h) - objective(beta - h) for h in 1e-5 * np.eye(2)]) / 2e-5


def climb(objective, beta):
    """Newton's method with the curvature at the start, which is near."""
    slope = slope_of(objective, beta)
    curvature = [(slope - slope_of(objective, beta + h)) * 1e3 for h in 1e-3 * np.eye(2)]
    while np.abs(step := np.linalg.solve(curvature, slope)).max() > 1e-8:
        slope = slope_of(objective, beta := beta + step)
    return beta + step


@pytest.mark.parametrize(
    ("model", "firth"),
    [("gamma", False), ("negative_binomial", True), ("probit", True), ("cloglog", False)],
)
def test_the_fit_is_its_definition(model, firth):
    data = with_foregone_pair(1, 2.7) if MODELS[model][1] == "case" else DATA
    found = fit(model, data, firth=firth, cov="model")
    definition = Definition(model, data, found, firth)
    assert_close(slope_of(definition.objective, found.coef) * found.se, 0, 1e-6)

    _, scores, informations = zip(*definition.shares(found.coef), strict=True)
    bread = np.linalg.inv(sum(informations))
    contrasts = sum(len(part) - 1 for part in scores)
    dispersion = definition.dispersion * contrasts / (contrasts - 2) if model == "gamma" else 1
    assert_allclose(found.vcov, dispersion * bread, rtol=1e-6)

    null = found.coef + 2 * found.se
    ratio = 2 * (definition.objective(found.coef) - definition.objective(null)) / dispersion
    moved = data.assign(shift=data["shift"] + data[["x", "treated"]] @ null)
    test = fit(model, moved, firth=firth, cov="model").test("x", "treated", method="lr")
    assert_allclose(test.statistic, ratio, rtol=1e-5)

    if not firth:
        years = np.concatenate([data.year[part[3]] for part in definition.parts])
        totals = pd.DataFrame(np.vstack(scores)).groupby(years).sum().to_numpy() @ bread
        assert_allclose(found.with_cov("CR0", cluster="year").vcov, totals.T @ totals, rtol=1e-5)


@pytest.mark.parametrize("case", reference("profiled"), ids=lambda case: case["family"])
def test_the_slopes_are_those_of_r_with_a_column_for_each_group(case):
    found = fit(case["family"], firth=False)
    assert_allclose(found.coef, case["coef"], atol=1e-7)
    assert_allclose(found.shape, case.get("shape", found.shape), rtol=1e-6)


def test_a_gamma_fit_has_the_likelihood_of_its_ratios():
    found = fit("gamma")
    scaled = DATA.cost / np.exp(found.predict(kind="link"))
    shares = [part / part.sum() for _, part in scaled.groupby(DATA.person) if len(part) > 1]

    def loss(k):
        return sum(
            len(u) * gammaln(k) - gammaln(len(u) * k) - k * np.log(u.values).sum() for u in shares
        )

    assert_allclose(found.loglik, -optimize.minimize_scalar(loss, bounds=(0.1, 10)).fun)


def simulate(model, groups, size, level=0.0, effect=0.5, shape=1.0, seed=0):
    rng, group = np.random.default_rng(seed), np.repeat(range(groups), size)
    x = rng.normal(size=len(group))
    eta = effect * x + rng.normal(level, 0.7, groups)[group]
    cost, risk = rng.gamma(shape, np.exp(eta) / shape), -np.expm1(-np.exp(eta))
    case = rng.random(len(x)) < (ndtr(eta) if model == "probit" else risk)
    columns = {"x": x, "cost": cost, "falls": rng.poisson(cost), "case": case}
    return pd.DataFrame({**columns, "person": group, "firm": group})


def test_gamma_pairs_have_the_right_shape_and_errors():
    """A pair's information is k / (2 + 1/k) times its squared difference times k."""
    data = simulate("gamma", 20_000, 2, shape=0.5)
    found = fit("gamma", data, "x")
    se = (np.square(np.diff(data.x)[::2]).sum() * 0.25 / 2) ** -0.5
    assert_allclose(found.shape, 0.5, rtol=0.03)
    assert_allclose([found.se[0], found.with_cov("model").se[0]], se, rtol=0.03)
    assert abs(found.coef[0] - 0.5) < 3 * se


def test_small_groups_hardly_bias_the_shape_of_counts():
    assert_allclose(
        fit("negative_binomial", simulate("", 3000, 4, 2, shape=3), "x").shape, 3, rtol=0.06
    )


def test_counts_without_overdispersion_give_the_poisson_fit():
    data = DATA.assign(falls=DATA.successes)
    found = fit("negative_binomial", data)
    poisson = sf.glm("falls ~ x + treated + offset(shift) | person", data, family="poisson")
    assert_same_fit(found, poisson)
    assert found.shape == np.inf
    assert "this is the Poisson fit" in str(found)


@pytest.mark.parametrize(
    ("model", "design", "advice"),
    [
        ("probit", (100, 2), {"family": "binomial", "link": "logit"}),
        ("cloglog", (100, 2, 0, 0), {"family": "binomial", "link": "logit"}),  # even with no effect
        ("probit", (2000, 10, -3), {"family": "binomial", "link": "logit"}),
        ("negative_binomial", (3000, 2, 0, 0.7, 0.5), {"family": "poisson"}),
    ],
)
def test_a_design_that_would_be_biased_is_refused(model, design, advice):
    data, (_, outcome, groups) = simulate(model, *design), MODELS[model]
    with pytest.raises(sf.InputError, match="could bias the coefficients") as refusal:
        fit(model, data, "x")
    name, value = list(advice.items())[-1]
    assert f"{name}={value!r}" in str(refusal.value)
    assert np.isfinite(sf.glm(f"{outcome} ~ x | {groups}", data, **advice).se).all()


def test_a_spread_that_would_bias_a_gamma_fit_is_refused():
    data = simulate("gamma", 2000, 5).assign(steady=np.arange(10_000) % 2)
    data["cost"] *= np.random.default_rng(1).gamma(2, 0.5, len(data)) ** (1 - data.steady)
    with pytest.raises(sf.InputError, match="family='poisson' with firth=False"):
        fit("gamma", data, "x + steady")
    assert sf.scan(fit("gamma", data, "x"), data[["steady"]]).status.item() == "biased"
    advised = sf.glm("cost ~ x + steady | person", data, family="poisson", firth=False)
    assert advised.pvalues()[1] > 0.05


@each_model
def test_rows_may_be_moved_scaled_or_repeated(model):
    options, outcome, groups = MODELS[model]
    plain = fit(model)
    assert_same_fit(fit(model, DATA.sample(frac=1, random_state=0)), plain)
    X, inputs = DATA[["x", "treated"]], {"strata": DATA[groups], "offset": DATA["shift"]}
    assert_same_fit(sf.arrays.glm(X, DATA[outcome], **options, **inputs), plain)
    moved = fit(model, DATA.assign(x=DATA.x * 1e-4 + DATA[groups], shift=DATA["shift"] + 9))
    assert_close(moved.conf_int() * [[1e-4], [1]], plain.conf_int(), 1e-5)
    assert_same_fit(fit(model, frequencies="copies"), fit(model, repeat_rows(DATA, DATA.copies)))


@each_model
def test_a_weight_repeats_its_group(model):
    groups = MODELS[model][2]
    twice = DATA[DATA[groups] % 2 == 1]
    repeated = fit(model, pd.concat([DATA, twice.assign(**{groups: -twice[groups]})]), firth=False)
    weighted = fit(model, weights=1.0 + DATA[groups] % 2, firth=False)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-7)
    assert "HC3w" in str(weighted)
    with pytest.raises(sf.InputError, match="vary within a stratum"):
        fit(model, weights="weight")


@pytest.mark.parametrize("model", ["probit", "cloglog"])
def test_trials_are_repeated_rows(model):
    cases = repeat_rows(DATA, DATA.successes).assign(case=1)
    others = repeat_rows(DATA, DATA.trials - DATA.successes).assign(case=0)
    grouped = fit(model, DATA.assign(case=DATA.successes), trials="trials", cov="model")
    assert_same_fit(grouped, fit(model, pd.concat([cases, others], ignore_index=True)))
    with pytest.raises(sf.InputError, match="trials="):
        fit(model, DATA.assign(case=DATA.successes / DATA.trials), firth=False)


@each_model
def test_groups_without_information_are_counted_and_change_nothing(model):
    _, outcome, groups = MODELS[model]
    idle = {"cost": ([100, 101], 1.0), "falls": ([100, 100], 0), "case": ([100, 101], [0, 1])}
    more = DATA[:2].assign(**dict(zip((groups, outcome), idle[outcome], strict=True)))
    plain, padded = fit(model), fit(model, pd.concat([DATA, more], ignore_index=True))
    assert_close([padded.coef, padded.se], [plain.coef, plain.se], 1e-7)
    assert "without information" in str(padded)
    assert_close([padded.residuals(kind)[-2:] for kind in ("pearson", "deviance")], 0, 1e-7)


@pytest.mark.parametrize("model", ["probit", "cloglog"])
@pytest.mark.parametrize("distance", [100, 1000])
def test_a_group_whose_outcomes_are_certain_changes_nothing(model, distance):
    plain = fit(model, firth=False)
    padded = fit(model, with_foregone_pair(distance), firth=False)
    assert_close([*padded.coef, padded.loglik], [*plain.coef, plain.loglik], 1e-6)


@pytest.mark.parametrize("model", ["probit", "cloglog"])
def test_intercepts_are_found_far_in_the_tails(model):
    for seed in range(20):
        data = simulate(model, 10, 30, seed=seed)
        far = np.random.default_rng(seed).lognormal(0, 2.5, len(data))
        data = data.assign(far=far, case=data.case & (far < 2) | (far < 0.1))
        assert np.isfinite(fit(model, data, "x + far", firth=False).se).all()


@each_model
def test_an_absorbed_column_is_named_and_crossed_factors_are_sent_to_terms(model):
    options, outcome, groups = MODELS[model]
    with pytest.raises(sf.InputError, match="'fixed' is constant within every stratum"):
        fit(model, DATA.assign(fixed=np.sin(DATA[groups])), "x + fixed")
    with pytest.raises(sf.InputError, match=r"C\(b\) \| a"):
        sf.glm(f"{outcome} ~ x | {groups} + year", DATA, **options)
    assert len(fit(model, terms="x + C(year)").conf_int()) == 6
    assert "strata" in str(fit(model, terms="1"))


@each_penalized
def test_separation_is_found_and_the_penalty_keeps_the_estimate_finite(model):
    data = DATA.assign(spared=(DATA[MODELS[model][1]] == 0) & (DATA.index % 9 == 0))
    found = fit(model, data.astype({"spared": float}), "x + spared")
    assert found.separation == {"spared": -1}
    assert np.isfinite(found.conf_int()).all()
    with pytest.raises(sf.SeparationError, match="spared"):
        fit(model, data, "x + spared", firth=False)


@each_model
def test_threads_give_the_same_bits(model):
    run = partial(fit, model, simulate(model, 400, 50), "x")
    one, two = run(threads=1), run(threads=2)
    assert_same_bits(one, two)
    assert (one.conf_int() == two.conf_int()).all()
