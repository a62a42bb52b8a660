"""Assertions shared by the tests of fitting."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from brute_force import CHI2_95


def assert_close(actual, expected, atol):
    assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)


def assert_is_maximum_of(fit, model):
    """The fit reports the maximum of a brute-force `model`, with its errors and likelihoods."""
    best = model.maximize()
    assert_close(fit.coef, best, 1e-7)
    assert_allclose(fit.vcov, model.vcov(fit.coef), rtol=1e-8, atol=1e-11)
    assert_allclose(fit.se, model.se(fit.coef), rtol=1e-8)
    assert_close(fit.loglik, model.loglik(fit.coef), 1e-9)
    if model.firth:
        assert_close(fit.penalized_loglik, model.penalized_loglik(best), 1e-9)


def assert_are_profile_limits(limits, model, estimate, contrast, cutoff=CHI2_95):
    lower, upper = limits
    assert lower < contrast @ estimate < upper
    assert_close([model.deviance(estimate, contrast, limit) for limit in limits], cutoff, 1e-5)


def assert_same_fit(fit, other):
    """Two routes to one model agree in all that they report about it."""
    assert_close(fit.coef, other.coef, 1e-7)
    assert_allclose(fit.se, other.se, rtol=1e-7, equal_nan=False)
    assert_close(fit.loglik, other.loglik, 1e-6)
    assert_close(fit.conf_int(), other.conf_int(), 1e-5)
    assert_close(fit.pvalues(), other.pvalues(), 1e-6)


def assert_same_bits(fit, other):
    assert np.isfinite(fit.vcov).all()
    for member in ("coef", "vcov", "loglik"):
        assert_array_equal(getattr(fit, member), getattr(other, member))
