"""What a fit reports when maximum-likelihood estimates do not exist."""

from functools import partial

import numpy as np
import pytest

import steadfit as sf
from datasets import load

PBC = "Surv(time, status == 1) ~ age + C(stage) + C(edema)"
SHIPS = "incidents ~ type * C(year) + offset(log(service))"

# Diverging coefficients by position, from linear programs that list every constraint, and a term
# that the error must name.
SEPARATED = {
    "survival.pbc": (partial(sf.cox, PBC), {1: 1, 2: 1, 3: 1, 5: -1}, "stage"),
    "MASS.motors": (partial(sf.cox, "Surv(time, cens) ~ C(temp)"), {0: 1, 1: 1, 2: 1}, "temp"),
    "survival.cgd": (
        partial(sf.cox, "Surv(tstart, tstop, status) ~ treat + center"),
        {2: -1, 11: -1},
        "center",
    ),
    "medicaldata.strep_tb": (
        partial(sf.logistic, "improved ~ arm + baseline_condition"),
        {0: 1, 2: -1, 3: -1},
        "baseline_condition",
    ),
    "medicaldata.indo_rct": (partial(sf.logistic, "pancreatitis ~ rx + site"), {4: -1}, "site"),
    "datasets.mtcars": (
        partial(sf.logistic, "am ~ wt + C(gear)"),
        {0: 0, 1: -1, 2: 1, 3: 1},
        "gear",
    ),
    "MASS.ships": (
        partial(sf.glm, SHIPS, family="poisson", cov="model"),
        dict(enumerate([-1, 1, 1, 0, 0, 1, 1, 1, -1, -1, 0, 0, -1, -1, 0, 0, -1, -1, 0, 0])),
        "year",
    ),
}
each_data_set = pytest.mark.parametrize("name", SEPARATED)


@each_data_set
def test_names_exactly_the_diverging_coefficients(name):
    model, signs, _ = SEPARATED[name]
    fit = model(load(name))
    assert fit.separation == {fit.names[j]: sign for j, sign in signs.items()}
    assert np.isfinite(fit.conf_int()).all()
    assert "only through the penalty" in str(fit)


@each_data_set
def test_unpenalized_fit_names_the_terms_and_points_to_firth(name):
    model, _, term = SEPARATED[name]
    with pytest.raises(sf.SeparationError, match=term) as error:
        model(load(name), firth=False)
    assert "firth" in str(error.value).lower()


def test_ordinary_data_is_not_marked():
    data = load("survival.heart")
    for firth in (True, False):
        fit = sf.cox("Surv(start, stop, event) ~ age + surgery + transplant", data, firth=firth)
        assert fit.separation == {}
        assert "only through the penalty" not in str(fit)


def fit_of_events(model, X, event, rng):
    time = rng.exponential(size=len(X))
    if model == "cox":
        return sf.arrays.cox(X, time, event)
    if model == "fine_gray":
        return sf.arrays.fine_gray(X, time, event, competing=~event & (time < 0.3))
    if model == "matched":
        return sf.arrays.logistic(X, event, strata=np.arange(len(X)) // 4)
    if model == "multinomial":
        return sf.arrays.multinomial(X, event * rng.integers(1, 3, len(X)))
    return sf.arrays.glm(X, event, family=model, firth=True, cov="model")


@pytest.mark.parametrize(
    "model", ["binomial", "poisson", "cox", "fine_gray", "matched", "multinomial"]
)
@pytest.mark.parametrize("share", [1e-3, 0.1, 0.9])
def test_curvature_proves_large_data_finite_unless_a_group_is_empty(model, share):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=20_000), rng.random(20_000) < share])
    event = rng.random(len(X)) < 0.3
    assert fit_of_events(model, X[:, :1], event, rng)._estimate.solution.proves_finite_estimate()
    separated = fit_of_events(model, X, event & (X[:, 1] == 0), rng)
    assert not separated._estimate.solution.proves_finite_estimate()
    assert any("x1" in name for name in separated.separation)


def test_estimate_that_follows_the_data_is_not_said_to_oppose_it():
    assert "opposes" not in str(sf.cox("Surv(time, cens) ~ C(temp)", load("MASS.motors")))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_combination_of_columns_that_overlap_one_by_one(link):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] - X[:, 1] > 1
    fit = partial(sf.arrays.glm, y=y, family="binomial", link=link)
    assert fit(X).separation == {"Intercept": -1, "x0": 1, "x1": -1}
    assert fit(X[:, :1]).separation == fit(X[:, 1:]).separation == {}
    with pytest.raises(sf.SeparationError):
        fit(X, firth=False)


@pytest.mark.parametrize("gap", [1e-2, 1e-6])
def test_a_huge_finite_estimate_is_not_separation(gap):
    x, y = np.linspace(1, 2, 40), np.arange(40) >= 20
    x[20] = x[19] - gap
    for firth in (True, False):
        assert sf.arrays.logistic(x[:, None], y, firth=firth).separation == {}
    x[20] = x[19] + gap
    assert sf.arrays.logistic(x[:, None], y).separation == {"Intercept": -1, "x0": 1}
    with pytest.raises(sf.SeparationError):
        sf.arrays.logistic(x[:, None], y, firth=False)


def test_strata_and_late_entry_decide_who_is_compared():
    X, time, event = np.array([[1.0], [0], [3], [2]]), np.arange(1.0, 5), np.ones(4, dtype=bool)
    fit = partial(sf.arrays.cox, X, time, event)
    assert fit().separation == {}
    assert fit(strata=np.array([0, 0, 1, 1])).separation == {"x0": 1}
    assert fit(start=np.array([0.0, 0, 2, 2])).separation == {"x0": 1}
    assert fit(start=np.array([0.0, 0, 1.5, 2])).separation == {}


def test_tied_events_must_share_their_predictor():
    X, event = np.array([[3.0], [2], [1], [0]]), np.ones(4, dtype=bool)
    assert sf.arrays.cox(X, np.array([1.0, 2, 3, 4]), event).separation == {"x0": 1}
    assert sf.arrays.cox(X, np.array([1.0, 2, 2, 4]), event).separation == {}
