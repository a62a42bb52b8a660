"""How often 95% intervals hold the truth, and how often check_ph rejects a true model.

python bench/prediction_coverage.py [data sets for each design]
"""

import sys

import numpy as np
from scipy.special import expit, ndtr

import steadfit as sf

TIME = 0.5
# Name: model, rows, intercept, and how the rows are sampled.
DESIGNS = {
    "Logistic, 200 rows, 35% risk": ("logistic", 200, -1.3, "plain"),
    "Logistic, 300 rows, 5% risk": ("logistic", 300, -3.6, "plain"),
    "Logistic, 300 rows, weighted": ("logistic", 300, -1.3, "weighted"),
    "Logistic, 20 clusters of 15": ("logistic", 300, -1.3, "clustered"),
    "Poisson, 200 rows, overdispersed": ("poisson", 200, -0.5, "plain"),
    "Cox, 200 rows": ("cox", 200, -0.8, "plain"),
    "Cox, 300 rows, few events": ("cox", 300, -3.2, "plain"),
    "Cox, 300 rows, weighted": ("cox", 300, -0.8, "weighted"),
    "Cox, 20 clusters of 15": ("cox", 300, -0.8, "clustered"),
}
MEANS = {"logistic": expit, "poisson": np.exp, "cox": lambda eta: np.exp(-TIME * np.exp(eta))}


def predictor(intercept, treated, x):
    return intercept + 0.7 * treated + 0.8 * x


def true_means(model, intercept):
    x, weights = np.polynomial.hermite_e.hermegauss(60)
    return [np.average(MEANS[model](predictor(intercept, a, x)), weights=weights) for a in (0, 1)]


def simulate(model, n, intercept, sampling, rng):
    """x confounds the treatment. Clusters share part of x and of the noise, by a normal copula."""
    cluster = np.arange(n) // 15

    def normal():
        shared = 0.2 if sampling == "clustered" else 0
        return shared**0.5 * rng.normal(size=n)[cluster] + (1 - shared) ** 0.5 * rng.normal(size=n)

    x, options = normal(), {"cluster": cluster} if sampling == "clustered" else {}
    if sampling == "weighted":  # high values of x are oversampled
        x = x + 0.5
        options = {"weights": np.exp(-0.5 * x)}
    treated = rng.uniform(size=n) < expit(0.5 * x)
    X, eta, uniform = (
        np.column_stack([treated, x]),
        predictor(intercept, treated, x),
        ndtr(normal()),
    )
    if model == "logistic":
        return sf.arrays.logistic(X, uniform < expit(eta), **options)
    if model == "poisson":
        counts = rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, n))
        return sf.arrays.glm(X, counts, family="poisson", **options)
    time, censoring = -np.log(uniform) / np.exp(eta), rng.uniform(0, 2, n)
    return sf.arrays.cox(X, np.minimum(time, censoring), time < censoring, **options)


def outcomes(fit, model, intercept):
    def holds(row, truth):
        return row["lower"] <= truth <= row["upper"]

    is_cox, (untreated, treated) = model == "cox", true_means(model, intercept)
    result = sf.standardize(fit, "x0", times=TIME if is_cox else None)
    one_row = fit.survival([1, 0], TIME) if is_cox else fit.predict_interval([1, 0])
    return [
        holds(one_row.iloc[0], MEANS[model](predictor(intercept, 1, 0))),
        holds(result.estimates.iloc[0], untreated),
        holds(result.difference.iloc[0], treated - untreated),
        holds(result.ratio.iloc[0], treated / untreated),
        *([fit.check_ph().pvalue < 0.05] if is_cox else []),
    ]


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| Design | Events | One row | Untreated | Difference | Ratio | check_ph rejects |")
    for name, (model, n, intercept, sampling) in DESIGNS.items():
        rng = np.random.default_rng(0)
        fits = (simulate(model, n, intercept, sampling, rng) for _ in range(repeats))
        events, *rates = np.mean([[f.events, *outcomes(f, model, intercept)] for f in fits], axis=0)
        print(f"| {name} | {events:.0f} |", *(f"{100 * rate:.1f} |" for rate in rates), flush=True)
