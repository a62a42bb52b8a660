"""Times robust errors: `python bench/robust_speed.py peers`, `ols` or `cox`."""

import sys
from functools import partial

import numpy as np

import steadfit as sf
from timing import best_times


def linear_data(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X @ np.linspace(-1, 1, p) + rng.normal(size=n) * np.exp(X[:, 0] / 2)


def against_peers(n, p):
    import pandas as pd
    import pyfixest
    import statsmodels.api as sm

    X, y = linear_data(n, p)
    with_ones, frame = sm.add_constant(X), pd.DataFrame(X).add_prefix("x").assign(y=y)
    formula = "y ~ " + " + ".join(frame.columns[:-1])

    def check(errors):
        for se in errors.values():  # pyfixest adds a factor of n / (n - p)
            np.testing.assert_allclose(se, errors["steadfit"], rtol=2 * p / n)

    contenders = {
        "steadfit": lambda: sf.arrays.ols(X, y).se,
        "statsmodels": lambda: sm.OLS(y, with_ones).fit(cov_type="HC3").bse,
        "pyfixest": lambda: pyfixest.feols(formula, frame, vcov="HC3").se(),
    }
    times = best_times(contenders, check, rounds=2)
    ours = times.pop("steadfit")
    peers = ", ".join(f"{name} {t:.3f} s ({t / ours:.1f}x)" for name, t in times.items())
    print(f"OLS with HC3, {n:,} x {p}: {ours:.4f} s; {peers}")


def against_plain(name, fit, n):
    rng = np.random.default_rng(1)
    contenders = {"plain": partial(fit, cov="model"), "HC3": partial(fit, cov="HC3")}
    for count in (10, 100_000):
        contenders[f"{count:,} clusters"] = partial(fit, cluster=rng.integers(count, size=n))
    times = best_times(contenders)
    for label, seconds in times.items():
        print(f"{name}, {label}: {seconds:.3f} s ({seconds / times['plain']:.1f} plain fits)")


def main(part, n=1_000_000, p=20):
    if part == "peers":
        against_peers(n // 10, p)
        against_peers(n, p)
        return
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
