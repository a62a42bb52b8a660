"""Cox's model on enough rows to be sorted and swept in many parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from steadfit._data.times import tie_tolerance, time_ranks

TIMES = {
    "continuous": lambda rng, n: rng.exponential(size=n),
    "days": lambda rng, n: rng.integers(0, 400, n).astype(float),
    "constant": lambda rng, n: np.full(n, 3.0),
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, -1.5, 2.0], n),
    "both signs": lambda rng, n: rng.standard_cauchy(n),
    "mostly zero": lambda rng, n: rng.random(n) * (rng.random(n) < 1e-3),
    "an outlier": lambda rng, n: np.append(1.7e9 + 1e3 * rng.random(n - 1), 1e-3),
    "nearly tied": lambda rng, n: rng.integers(1, 50, n) + 3e-11 * rng.integers(0, 9, n) ** 2,
    "descending": lambda rng, n: np.linspace(1e5, 1, n) ** 3,
}


@pytest.mark.parametrize("n", [1, 2, 70, 5000, 70_000])
@pytest.mark.parametrize("kind", TIMES)
def test_ranks_on_threads_are_those_of_a_plain_sort(kind, n):
    times = TIMES[kind](np.random.default_rng(n), n)
    order = times.argsort()
    is_new = np.diff(times[order]) >= (tie_tolerance(times.min(), times.max()) or np.inf)
    assert_array_equal(time_ranks(times, threads=3)[order], np.append(0, is_new.cumsum()))


def survival(seed, n, options):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.random(n) < 0.1, rng.exponential(size=n)])
    time = rng.exponential(np.exp(-X @ [0.5, 1, -0.3]))
    data = {"time": time, "event": rng.random(n) < 0.2}
    if "strata" in options:
        data["strata"] = rng.choice(5, n, p=[0.6, 0.3, 0.09, 0.008, 0.002])
    if "start" in options:
        data["start"] = time * rng.random(n) * (rng.random(n) < 0.8)
    if "offset" in options:  # risks that overflow, and late entrants that dwarf all others
        data["offset"] = 900.0 * (time < 0.3) + 25 * (time < 0.1) * data["event"] - 400
    return X, data


OPTIONS = ["", "strata", "start", "offset", "start strata", "start offset"]


@pytest.mark.parametrize("options", OPTIONS)
def test_distinct_times_meet_the_definition(options):
    X, data = survival(1, 4000, options)
    fit = sf.arrays.cox(X, **data, firth=False)
    time, events = data["time"], np.flatnonzero(data["event"])
    strata, eta = data.get("strata", 0 * time), X @ fit.coef + data.get("offset", 0)
    now = time[events, None]
    at_risk = (data.get("start", 0) < now) & (now <= time) & (strata == strata[events, None])
    top = np.where(at_risk, eta, -np.inf).max(1)
    risks = np.exp(np.where(at_risk, eta - top[:, None], -np.inf))
    shares = risks / risks.sum(1, keepdims=True)
    means = shares @ X
    information = X.T * shares.sum(0) @ X - means.T @ means
    assert_allclose(fit.loglik, (eta[events] - top - np.log(risks.sum(1))).sum(), rtol=1e-11)
    assert_allclose((X[events] - means).sum(0) * fit.se, 0, atol=1e-7)
    assert_allclose(fit.se, np.linalg.inv(information).diagonal() ** 0.5, rtol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("options", OPTIONS)
def test_repeated_rows_equal_frequencies_on_any_threads(options, ties):
    X, data = survival(2, 400, options)
    copies = np.random.default_rng(3).choice([1, 30, 1500], 400, p=[0.5, 0.48, 0.02])
    exact = sf.arrays.cox(X, **data, ties=ties, frequencies=copies)
    repeated = {name: values.repeat(copies) for name, values in data.items()}
    one, three = (
        sf.arrays.cox(X.repeat(copies, 0), **repeated, ties=ties, threads=count) for count in (1, 3)
    )
    assert_allclose((one.coef - exact.coef) / exact.se, 0, atol=1e-5)
    assert_allclose(one.se, exact.se, rtol=1e-6)
    assert_array_equal([one.coef, one.se], [three.coef, three.se])


@pytest.mark.parametrize("model", ["cox", "logistic"])
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_from_a_pilot_ends_where_one_from_zero_does(model, seed):
    X, data = survival(seed, 30_000, "")
    outcome = data.values() if model == "cox" else [data["time"] < 0.3]
    quick = getattr(sf.arrays, model)(X, *outcome)
    plain = getattr(sf.arrays, model)(X, *outcome, init=0 * quick.coef)
    assert_allclose((quick.coef - plain.coef) / plain.se, 0, atol=3e-6)
    assert_allclose(quick.se, plain.se, rtol=1e-7)


@pytest.mark.parametrize("model", ["cox", "logistic"])
@pytest.mark.parametrize("unusual", ["", "skewed", "rare", "weighted"])
def test_a_last_step_from_the_sample_leaves_the_limits_in_place(model, unusual):
    rng = np.random.default_rng(0)
    X, data = survival(0, 200_000, "")
    if unusual in ("skewed", "rare"):
        X[:, 0] = np.exp(X[:, 0]) if unusual == "skewed" else rng.random(len(X)) < 2e-3
    copies = rng.choice([1, 30, 1500], len(X), p=[0.9, 0.099, 0.001])
    options = {"frequencies": copies} if unusual == "weighted" else {}
    outcome = data.values() if model == "cox" else [data["time"] < 0.3]
    quick = getattr(sf.arrays, model)(X, *outcome, **options)
    plain = getattr(sf.arrays, model)(X, *outcome, **options, init=quick.coef)
    assert_allclose((quick.conf_int() - plain.conf_int()) / plain.se[:, None], 0, atol=1e-5)
    assert_allclose(quick.se, plain.se, rtol=5e-6)
