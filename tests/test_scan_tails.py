"""The small p-values of rare candidates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import steadfit as sf

N = 400


@pytest.fixture
def skewed():
    """An outcome, and a candidate whose 6 carriers are among its largest 40 values."""
    y = np.sort(np.random.default_rng(0).exponential(size=N))
    return y, np.isin(np.arange(N), N - np.array([9, 14, 20, 26, 33, 40])).astype(float)


def single_pvalue(y, g):
    return sf.arrays.ols(g, y, cov="model").pvalues()[1]


def test_the_tail_is_that_of_residuals_drawn_at_random(skewed):
    y, g = skewed
    found = sf.scan(sf.arrays.ols(np.empty((N, 0)), y, cov="model"), np.c_[g, 2 - g])
    # The carriers' sum, by convolution on a fine grid.
    steps = np.round(y * 200).astype(int)
    law = np.fft.irfft(np.fft.rfft(np.bincount(steps) / N, 2**14) ** 6)
    exact = 2 * law[int(steps @ g) :].sum()
    assert exact > 10 * single_pvalue(y, g)
    assert_allclose(found.pvalue, exact, rtol=0.15)
    assert_allclose(found.pvalue_fdr, stats.false_discovery_control(found.pvalue))


def test_frequencies_and_missing_values_count_as_rows_do(skewed):
    y, g = skewed
    copies, x = 1 + (np.arange(N) % 3 == 0), np.cos(np.arange(N))
    g[:300:7], each = np.nan, np.repeat(np.arange(N), copies)
    counted = sf.scan(sf.arrays.ols(x, y, frequencies=copies, cov="model"), g[:, None])
    repeated = sf.scan(sf.arrays.ols(x[each], y[each], cov="model"), g[each, None])
    assert_allclose(counted.pvalue, repeated.pvalue, rtol=1e-6)
    assert counted.pvalue.iloc[0] > 10 * 2 * stats.t.sf(counted.statistic.iloc[0], N)


def test_the_tail_does_not_depend_on_where_the_missing_rows_lie(skewed):
    y, g = np.repeat(skewed[0], 4), np.full(4 * N, np.nan)
    base = sf.arrays.ols(np.empty((4 * N, 0)), y, cov="model")
    g[::4] = skewed[1]
    found = sf.scan(base, np.column_stack([np.roll(g, shift) for shift in range(4)]))
    assert_allclose(found.pvalue, found.pvalue.iloc[0], rtol=1e-6)
    assert found.pvalue.min() > 10 * single_pvalue(*skewed)


def test_common_and_continuous_candidates_keep_the_single_fits_pvalue(skewed):
    y, rng = skewed[0], np.random.default_rng(1)
    noisy = y + 3 * rng.normal(size=N)
    candidates = np.c_[noisy, noisy > np.median(noisy)]
    found = sf.scan(sf.arrays.ols(np.empty((N, 0)), y, cov="model"), candidates)
    assert (found.pvalue < 0.01).all()
    assert_allclose(found.pvalue, [single_pvalue(y, g) for g in candidates.T], rtol=1e-6)


def test_sparse_designs_and_sparse_candidates_give_the_same_tail(skewed):
    y, g = skewed
    X = np.c_[np.arange(N)[:, None] % 20 == np.arange(1, 20), np.arange(N) % 7 + 2000.0]
    values = np.c_[g, np.where(np.arange(N) % 50 == 0, np.nan, g)]
    expected = sf.scan(sf.arrays.ols(X, y, cov="model"), values).pvalue
    assert expected.iloc[0] > 3 * sf.arrays.ols(np.c_[X, g], y, cov="model").pvalues()[-1]
    base = sf.arrays.ols(sparse.csc_array(X), y, cov="model")
    assert_allclose(sf.scan(base, sparse.csc_array(values)).pvalue, expected, rtol=1e-6)


def test_a_tail_that_underflows_still_bounds_the_logarithm():
    rows, carriers = 40_000, 190
    y = np.r_[np.ones(200), np.zeros(rows - 200)]
    g = np.roll(np.arange(rows) < carriers, 20)  # 180 of them are cases
    found = sf.scan(sf.arrays.ols(np.empty((rows, 0)), y, cov="model"), g).iloc[0]
    drawn_at_random = -stats.binom.logpmf(180, carriers, y.mean()) / np.log(10)
    assert found.pvalue == 0
    assert found.neg_log10_pvalue == pytest.approx(drawn_at_random, rel=0.03)
