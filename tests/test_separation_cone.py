"""The separation check against linear programs that list every constraint."""

import numpy as np
import pytest
from scipy.optimize import linprog

import steadfit as sf
from grouped import simulate_sparse_crossing
from steadfit._models.cox.separation import cox_separation
from steadfit._models.glm import separation


def glm_separation(X, y, family, trials):
    most = np.inf if family == "poisson" else 1 if trials is None else trials
    return separation.glm_separation(X, cannot_fall=y > 0, cannot_rise=y < most)


def listed_signs(constraints):
    """Push each coefficient both ways within {d: constraints @ d >= 0, |d| <= 1}."""
    signs = {}
    for j, axis in enumerate(np.eye(constraints.shape[1])):
        up, down = (
            linprog(-s * axis, -constraints, np.zeros(len(constraints)), bounds=(-1, 1)).fun < -1e-7
            for s in (1, -1)
        )
        if up or down:
            signs[j] = int(up) - int(down)
    return signs


def small_design(rng):
    """Small integers: full of exact ties, and safe for a simplex solver's tolerances."""
    n, p = rng.integers(6, 25), rng.integers(1, 6)
    X = np.where(rng.random(p) < 0.6, rng.random((n, p)) < 0.3, rng.integers(-3, 4, (n, p)))
    return X.astype(float), X @ rng.integers(-2, 3, p) + rng.choice([0, 0.5, 2]) * rng.normal(
        size=n
    )


def glm_case(rng, family):
    X, risk = small_design(rng)
    if rng.random() < 0.7:
        X = np.column_stack([np.ones(len(X)), X])
    if family == "poisson":
        y = rng.poisson(np.exp(np.minimum(risk - 2, 2)))
        return X, y, None, np.vstack([X[y > 0], -X])
    trials = rng.integers(1, 3, len(X))
    y = rng.binomial(trials, 1 / (1 + np.exp(-3 * risk)))
    return X, y, trials, np.vstack([X[y > 0], -X[y < trials]])


def cox_case(rng):
    X, risk = small_design(rng)
    n = len(X)
    stop = np.argsort(np.argsort(-risk)) // rng.integers(1, 3)
    start = stop - rng.integers(1, rng.choice([5, 100]), n)
    stratum = rng.integers(rng.integers(1, 3), size=n)
    event = (rng.random(n) < rng.uniform(0.1, 0.8)) | (stop == 0)
    times = np.unique((1000 * stratum - stop)[event])
    enters, leaves = np.searchsorted(times, [1000 * stratum - stop, 1000 * stratum - start])
    at_risk = (start < stop[:, None]) & (stop[:, None] <= stop) & (stratum == stratum[:, None])
    failing, surviving = np.nonzero(at_risk & event[:, None])
    return X, enters, leaves, event, X[failing] - X[surviving]


def ordered_cox(X, event):
    """Rows fail or are censored one at a time, the last row first."""
    return cox_separation(X, np.cumsum(event) - event, np.full(len(X), event.sum()), event)


def logistic(y, *columns):
    X = np.column_stack([np.ones(len(y)), *columns])
    return glm_separation(X, y.astype(float), family="binomial", trials=None)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_glm_matches_listed_constraints_in_any_units(family):
    rng, seen = np.random.default_rng(1), set()
    for _ in range(50):
        X, y, trials, constraints = glm_case(rng, family)
        if np.linalg.matrix_rank(X) == X.shape[1]:
            expected = listed_signs(constraints)
            seen |= set(expected.values()) or {None}
            for units in (1.0, 10 ** rng.uniform(-4, 6, X.shape[1])):
                assert glm_separation(X * units, y, family=family, trials=trials) == expected
    assert seen == {None, -1, 0, 1}


def test_cox_matches_all_pairs_in_any_units():
    rng, seen = np.random.default_rng(2), set()
    for _ in range(70):
        X, enters, leaves, event, constraints = cox_case(rng)
        if np.linalg.matrix_rank(constraints) == X.shape[1]:
            expected = listed_signs(constraints)
            seen |= set(expected.values()) or {None}
            for moved in (X, (X + 2000) * 10 ** rng.uniform(-4, 6, X.shape[1])):
                assert cox_separation(moved, enters, leaves, event) == expected
    assert seen == {None, -1, 0, 1}


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("outlier", [3.0, 1e12])
def test_one_narrow_gap_decides(gap, outlier):
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(1, 3, 20_000))
    x[-1] = outlier
    z, y = rng.normal(size=len(x)), np.arange(len(x)) >= 7_000
    x[7_000:] += 0.01
    z[7_000] = z[6_999]
    for step, glm, cox in [(gap, {0: -1, 1: 1, 2: 0}, {0: 1}), (-gap, {}, {})]:
        x[7_000] = x[6_999] + step
        assert logistic(y, x, z) == glm
        assert ordered_cox(x[:, None], np.ones(len(x), dtype=bool)) == cox


def test_narrow_overlap_leaves_only_the_empty_group():
    rng = np.random.default_rng(4)
    x = np.linspace(1, 3, 5_000)
    y = x > 2
    x[2_500] = x[2_499] - 1e-9
    group = ~y & (rng.random(len(x)) < 0.1) & (x < 1.9)
    assert logistic(y, x, group) == {2: -1}


def test_raw_years_and_their_squares():
    year = np.repeat(np.arange(2000.0, 2021), 3)
    y = np.abs(year - 2010) < 4
    assert logistic(y, year, year**2) == {0: -1, 1: 1, 2: -1}
    y[year == 2006] = [True, False, True]
    y[year == 2014] = [True, False, True]
    assert logistic(y, year, year**2) == {0: -1, 1: 1, 2: -1}
    y[np.argmax(year == 2010)] = False
    assert logistic(y, year, year**2) == {}


def test_empty_levels_among_many_columns():
    rng = np.random.default_rng(5)
    level = rng.integers(40, size=4_000)
    X = np.column_stack([level[:, None] == np.arange(1, 40), rng.normal(size=(4_000, 20))])
    X[0, -1] = 1e13
    event = (rng.random(4_000) < 0.4) & ~np.isin(level, [3, 17])
    assert ordered_cox(X, event) == {2: -1, 16: -1}
    assert logistic(event, X) == {3: -1, 17: -1}
    event &= level != 0
    rising = dict.fromkeys(range(1, 40), 1)
    assert logistic(event, X) == {0: -1, **rising, 3: 0, 17: 0}


def test_arguments_are_left_unchanged():
    X = np.asfortranarray([[1.0, 5], [2, 3], [4, 9], [7, 1]])
    before = X.copy()
    ordered_cox(X, np.ones(4, dtype=bool))
    glm_separation(X, np.array([0.0, 1, 0, 1]), family="poisson", trials=None)
    np.testing.assert_array_equal(X, before)


def test_tied_constraints_of_many_sparse_levels():
    data = simulate_sparse_crossing(64, 7)
    fit = sf.logistic("y ~ x + C(b) | a", data)
    X, (case, control) = fit.design(), (data[data.y == y].reset_index() for y in (True, False))
    pairs = case.merge(control, on="a")
    signs = listed_signs(X[pairs.index_x] - X[pairs.index_y])
    assert fit.separation == {fit.names[j]: sign for j, sign in signs.items()}
