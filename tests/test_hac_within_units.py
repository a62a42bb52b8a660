"""HAC with cluster=: each unit is a series of its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from grouped import simulate_panel

KERNELS = {
    "bartlett": lambda x: np.maximum(1 - x, 0),
    "quadratic-spectral": lambda x: np.divide(
        3 * (np.sinc(1.2 * x) - np.cos(1.2 * np.pi * x)),
        (1.2 * np.pi * x) ** 2,
        np.ones(x.shape),
        where=x > 0,
    ),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("formula", ["wage ~ x + treated", "wage ~ x + treated | person"])
@pytest.mark.parametrize("time", ["year", None])
def test_it_sums_over_pairs_of_rows_in_one_unit(formula, kernel, time):
    data = simulate_panel()
    fit = sf.ols(formula, data, cov=sf.HAC(2, kernel, time), cluster="person")
    period = (data.year if time else data.groupby("person").cumcount()).to_numpy()
    same = np.equal.outer(data.person.to_numpy(), data.person.to_numpy())
    weights = same * KERNELS[kernel](np.abs(period - period[:, None]) / 3)
    influence = fit.residuals("dfbeta")
    assert_allclose(fit.vcov, influence.T @ weights @ influence, rtol=1e-8)


def test_refits_keep_the_units():
    data = simulate_panel()
    errors = {"cov": sf.HAC(time="year"), "cluster": "person"}
    found = sf.scan(sf.ols("wage ~ x", data, **errors), data[["treated"]])
    assert_allclose(found.se, sf.ols("wage ~ x + treated", data, **errors).se[-1])


@pytest.mark.parametrize("formula", ["wage ~ x + treated", "wage ~ x + treated | person"])
def test_by_default_many_units_stay_whole(formula):
    fit = sf.ols(formula, simulate_panel(), cov=sf.HAC(time="year"), cluster="person")
    assert_allclose(fit.conf_int(), fit.with_cov("CR2", "person").conf_int())
    assert "Arellano 1987" in fit.describe()


def test_by_default_few_long_units_are_cut_in_proportion():
    rng, lengths = np.random.default_rng(0), [200, 120, 70, 10]
    unit, time = np.repeat(range(4), lengths), np.concatenate([np.arange(n) for n in lengths])
    block = 10 * unit + time * np.array([10, 6, 3, 1])[unit] // np.array(lengths)[unit]
    order, (x, y) = rng.permutation(400), rng.normal(size=(2, 400))
    fit = sf.arrays.ols(x, y, cov=sf.HAC(time=time[order]), cluster=unit[order])
    assert_allclose(fit.conf_int(), fit.with_cov("CR3", block[order]).conf_int())
