"""The collinearity test with 10,000 Gaussian draws, against the same steps in NumPy's float32."""

from functools import partial

import numpy as np

import steadfit as sf
from timing import best_times

DRAWS = 10_000
BATCH = 1_000  # NumPy is fastest when its products are made a batch of draws at a time


def with_numpy(X, y, candidates):
    n, rng = len(y), np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(n), X]))[0].astype(np.float32)

    def unit_residuals(columns):
        columns = columns - basis @ (basis.T @ columns)
        return columns / np.sqrt(np.einsum("ij,ij->j", columns, columns))

    def maxima(responses):
        cosines = unit_residuals(responses).T @ units
        return n * np.abs(cosines, out=cosines).max(axis=1) ** 2

    units = unit_residuals(candidates)
    statistic = maxima(y.astype(np.float32)[:, None]).item()
    drawn = [maxima(rng.standard_normal((n, BATCH), np.float32)) for _ in range(DRAWS // BATCH)]
    return statistic, np.mean(np.concatenate(drawn) >= statistic)


def with_steadfit(X, y, candidates):
    test = sf.collinearity_test(sf.arrays.ols(X, y), candidates, method="gaussian", draws=DRAWS)
    return test.statistic, test.pvalue


def check(answers):
    np.testing.assert_allclose(answers["steadfit"][0], answers["NumPy"][0], rtol=1e-4)
    np.testing.assert_allclose(answers["steadfit"][1], answers["NumPy"][1], atol=0.03)


def main():
    print("| Rows × candidates | NumPy, s | steadfit, s | Ratio |\n|---|--:|--:|--:|")
    for n, k in ((100, 1_000), (1_000, 20_000)):
        rng = np.random.default_rng(0)
        data = rng.normal(size=(n, 2)), rng.normal(size=n), rng.standard_normal((n, k), np.float32)
        contenders = {
            "NumPy": partial(with_numpy, *data),
            "steadfit": partial(with_steadfit, *data),
        }
        peer, ours = best_times(contenders, check).values()
        print(f"| {n:,} × {k:,} | {peer:.3g} | {ours:.3g} | {peer / ours:.1f}x |")


if __name__ == "__main__":
    main()
