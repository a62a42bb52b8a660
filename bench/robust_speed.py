"""Times robust errors: `python bench/robust_speed.py ols` or `cox`."""

import sys
from functools import partial

import numpy as np

import steadfit as sf
from timing import best_times


def linear_data(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X @ np.linspace(-1, 1, p) + rng.normal(size=n) * np.exp(X[:, 0] / 2)


def against_plain(name, fit, n):
    rng = np.random.default_rng(1)
    contenders = {"plain": partial(fit, cov="model"), "HC3": partial(fit, cov="HC3")}
    for count in (10, 100_000):
        contenders[f"{count:,} clusters"] = partial(fit, cluster=rng.integers(count, size=n))
    times = best_times(contenders)
    for label, seconds in times.items():
        print(f"{name}, {label}: {seconds:.3f} s ({seconds / times['plain']:.1f} plain fits)")


def main(part, n=1_000_000, p=20):
    X, y = linear_data(n, p)
    if part == "ols":
        against_plain("OLS", partial(sf.arrays.ols, X, y), n)
        return
    rng = np.random.default_rng(2)
    time = rng.exponential(size=n) / np.exp(X @ np.linspace(-0.2, 0.2, p))
    censoring = rng.exponential(size=n)
    cox = partial(sf.arrays.cox, X, np.minimum(time, censoring), time < censoring)
    against_plain("Cox", cox, n)


if __name__ == "__main__":
    main(sys.argv[1])
