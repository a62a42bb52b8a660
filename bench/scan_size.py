"""How often a scan of rare candidates with no effect gives a small p-value, by covariance."""

import numpy as np

import steadfit as sf

ROWS, CANDIDATES = 1_000, 4_000


def main() -> None:
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(ROWS, 2)), rng.normal(size=ROWS)
    fit = sf.arrays.ols(X, y)
    bases = [fit.with_cov("HC3"), fit.with_cov("model"), fit.with_cov("CR2", np.arange(ROWS))]
    print("| Carriers | HC3 | model | CR2 by row |")
    for carriers in (2, 5, 10, 30):
        variants = np.zeros((ROWS, CANDIDATES), np.int8)
        for column in variants.T:
            column[rng.choice(ROWS, carriers, replace=False)] = 1
        pvalues = [sf.scan(base, variants).pvalue for base in bases]
        rates = [f"{(p < 0.05).mean():.1%}, {(p < 1e-4).mean():.2%}" for p in pvalues]
        print(f"| {carriers} | {' | '.join(rates)} |")


if __name__ == "__main__":
    main()
