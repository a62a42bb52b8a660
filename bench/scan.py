"""A scan of rare variants against a loop of firthmodels, per candidate.

Usage: python bench/scan.py {logistic,cox} [--rows N] [--candidates K] [--threads T] [--alone]
"""

import argparse

import numpy as np
from numpy.testing import assert_allclose

import steadfit as sf
from timing import best_times

COVARIATES = 10
PEER_CANDIDATES = 40


def simulate(rows: int, candidates: int) -> tuple[np.ndarray, ...]:
    """About 10% have the outcome. Allele frequencies are log-uniform from 0.05% to 1%."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, COVARIATES))
    risk = np.exp(X @ np.linspace(-0.3, 0.3, COVARIATES))
    onset, censoring = rng.exponential(11 / risk), rng.uniform(0, 2, rows)
    variants = np.zeros((rows, candidates), np.int8, order="F")
    for column, frequency in zip(variants.T, np.geomspace(5e-4, 1e-2, candidates), strict=True):
        np.add.at(column, rng.integers(rows, size=max(1, rng.binomial(2 * rows, frequency))), 1)
    return X, np.minimum(onset, censoring), onset < censoring, variants


def peer_loop(model, X, time, event, variants) -> np.ndarray:
    from firthmodels import FirthCoxPH, FirthLogisticRegression

    found = []
    for variant in variants.T:
        both = np.column_stack([X, variant])
        if model == "cox":
            fit = FirthCoxPH().fit(both, (event, time))
        else:
            fit = FirthLogisticRegression().fit(both, event)
        fit.lrt(COVARIATES)
        found.append([fit.coef_[COVARIATES], fit.lrt_pvalues_[COVARIATES]])
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["logistic", "cox"])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--candidates", type=int, default=5_000)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--alone", action="store_true", help="leave out firthmodels")
    options = parser.parse_args()
    X, time, event, variants = simulate(options.rows, options.candidates)
    # The peer is timed on a sample that spans the allele frequencies.
    sample = np.linspace(0, options.candidates - 1, PEER_CANDIDATES).astype(int)

    def scan() -> np.ndarray:
        if options.model == "cox":
            base = sf.arrays.cox(X, time, event, ties="breslow", threads=options.threads)
        else:
            base = sf.arrays.logistic(X, event, threads=options.threads)
        return sf.scan(base, variants)[["estimate", "pvalue"]].to_numpy()

    def check(answers) -> None:
        assert np.isfinite(answers["steadfit"]).all()
        if not options.alone:
            assert_allclose(answers["steadfit"][sample], answers["firthmodels"], atol=1e-3)

    contenders = {"steadfit": scan}
    if not options.alone:
        contenders["firthmodels"] = lambda: peer_loop(
            options.model, X, time, event, variants[:, sample]
        )
    counts = {"steadfit": options.candidates, "firthmodels": PEER_CANDIDATES}
    each = {name: t / counts[name] for name, t in best_times(contenders, check, rounds=2).items()}
    for name, seconds in each.items():
        print(f"{name:12} {1e3 * seconds:8.3f} ms a candidate  {seconds / each['steadfit']:5.1f}x")


if __name__ == "__main__":
    main()
