"""The core's paths depend on a design's width and height. Each must give the right answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import steadfit as sf
from brute_force import GLM, Cox, with_intercept
from checks import assert_are_profile_limits, assert_close

# Every remainder of a register and of a block of them, and more than one block.
WIDTHS = [*range(1, 14), 16, 20, 23, 24, 28, 33, 53]


def columns(n, p, seed=0):
    rng = np.random.default_rng([n, p, seed])
    X = rng.normal(size=(n, p)) + 0.3 * rng.normal(size=(n, 1))
    return rng, X, X @ rng.normal(0, 0.5 / p**0.5, p)


def assert_is_least_squares(fit, X, y):
    Q, R = np.linalg.qr(with_intercept(X))
    residuals, leverage = y - Q @ (Q.T @ y), np.square(Q).sum(axis=1)
    half = np.linalg.solve(R, Q.T * residuals / (1 - leverage))
    assert_close(fit.coef, np.linalg.solve(R, Q.T @ y), 1e-12)
    assert_allclose(fit.se, np.linalg.norm(half, axis=1), rtol=1e-9)


@pytest.mark.parametrize("p", WIDTHS)
def test_every_width(p):
    n = 130 + 5 * p  # the last tile's height varies too
    rng, X, eta = columns(n, p)
    y, event = eta + rng.normal(size=n), rng.random(n) < expit(eta)
    time = np.ceil(8 * rng.exponential(np.exp(-eta)))
    assert_is_least_squares(sf.arrays.ols(X, y), X, y)
    for fit, model in [
        (sf.arrays.logistic(X, event), GLM(with_intercept(X), event)),
        (sf.arrays.cox(X, time, event), Cox(X, time, event)),
    ]:
        assert model.distance_to_stationary(fit.coef) < 1e-8
        assert_allclose(fit.se, model.se(fit.coef), rtol=1e-8)
        assert_close(fit.loglik, model.loglik(fit.coef), 1e-9)


@pytest.mark.parametrize("noise", 10.0 ** np.arange(-5, 2))
def test_least_squares_keeps_its_digits_however_close_the_fit(noise):
    rng, X, eta = columns(5_000, 6)
    y = eta + noise * rng.normal(size=len(X))
    fit = sf.arrays.ols(X, y)
    assert_is_least_squares(fit, X, y)
    squares = np.linalg.lstsq(with_intercept(X), y, rcond=None)[1].item()
    assert_close(fit.loglik / len(y), -(np.log(2 * np.pi * squares / len(y)) + 1) / 2, 1e-10)


@pytest.mark.parametrize("n", [70_000, 560_000])
def test_a_large_fit_is_untouched_by_those_whose_memory_it_takes_or_leaves(n):
    rng, X, eta = columns(n, 7)
    y = eta + rng.normal(size=n)
    sf.arrays.ols(1e30 * X[::-1], y)
    fit = sf.arrays.ols(X[100:, :6], y[100:])
    sf.arrays.ols(-X, y)
    assert_is_least_squares(fit.with_cov("HC3"), X[100:, :6], y[100:])


@pytest.mark.parametrize("n", [2_000, 40_000])
def test_both_limits_of_a_skewed_profile_on_many_rows(n):
    rng, X, eta = columns(n, 1)
    X = np.column_stack([X, rng.random(n) < 0.05])
    y = rng.random(n) < expit(eta + X[:, 1] - 2)
    fit, model = sf.arrays.logistic(X, y), GLM(with_intercept(X), y)
    assert_are_profile_limits(fit.conf_int()[2], model, fit.coef, np.eye(3)[2])


def test_more_threads_than_processors_give_the_same_bits():
    rng, X, eta = columns(30_000, 9)
    time, event = rng.exponential(np.exp(-eta)), rng.random(len(X)) < 0.4
    one, many = (sf.arrays.cox(X, time, event, threads=threads) for threads in (1, 11))
    assert_array_equal(one.conf_int(), many.conf_int())
