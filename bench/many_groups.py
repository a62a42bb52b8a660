"""Time the calls with many sparse groups.

python bench/many_groups.py [WORD ...]    # only the calls whose names have one of the words
"""

import contextlib
import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import steadfit as sf


def grouped(rows, levels, seed=0):
    """Groups of unequal size and risk, of which many have no events."""
    rng = np.random.default_rng(seed)
    sizes = rng.gamma(2, size=levels)
    g = np.r_[np.arange(levels), rng.choice(levels, rows - levels, p=sizes / sizes.sum())]
    d = pd.DataFrame({"g": rng.permutation(g), "age": rng.normal(60, 10, rows)})
    d["x"], d["drug"] = rng.normal(size=rows), rng.integers(2, size=rows)
    eta = 0.5 * d.x + 0.02 * (d.age - 60) - 0.4 * d.drug + 0.7 * rng.normal(size=levels)[d.g]
    d["y"] = rng.random(rows) < expit(eta - (2.7 if rows < 50 * levels else 4.5))
    d["wage"], t = eta + rng.normal(size=rows), rng.exponential(np.exp(-eta))
    d["t"], d["event"] = np.minimum(t, 0.08), t < 0.08
    d["family"] = rng.integers(2_000, size=rows)
    return d


def logistic_summary(rows, levels):
    d = grouped(rows, levels)
    return lambda: str(sf.logistic("y ~ x + age + drug + C(g)", d))


def levels_summary(model):
    d = grouped(2_000, 100)
    d["grade"] = np.digitize(d.wage, [1, 2])
    return lambda: str(model("grade ~ x + age + drug + C(g)", d))


def cox_summary():
    d = grouped(2_000, 120)
    return lambda: str(sf.cox("Surv(t, event) ~ x + age + drug + C(g)", d))


def years():
    rng = np.random.default_rng(0)
    year = rng.integers(44, size=98_000)
    d = {"year": 1975 + year, "y": rng.random(len(year)) < 0.001 * year}
    return lambda: str(sf.logistic("y ~ C(year)", d))


def breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return lambda: str(sf.arrays.logistic(X, y))


def hospitals(firth):
    d = grouped(100_000, 500)

    def call():
        with contextlib.suppress(sf.SeparationError):
            sf.logistic("y ~ x + age + drug + C(g)", d, firth=firth)

    return call


def indicators():
    rng = np.random.default_rng(0)
    X = sparse.random_array((50_000, 1_000), density=0.005, rng=rng, format="csr")
    X.data[:] = 1
    y = rng.random(50_000) < expit(X @ rng.normal(0, 0.3, 1_000) - 3)
    return lambda: sf.arrays.logistic(X, y)


def person_dummies():
    d = grouped(4_360, 545).assign(g=np.arange(4_360) // 8)
    return lambda: sf.ols("wage ~ x + age + drug + C(g)", d, cluster="g").se


def clustered_factor(report):
    d = grouped(20_000, 130)
    return lambda: str(report(sf.ols("wage ~ x + age + drug + C(g)", d, cluster="family")))


def separation_check():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(5_000, 130)), rng.random((5_000, 70)) < 0.004]
    y = rng.random(5_000) < expit(0.1 * X.sum(axis=1) - 2)
    fit = sf.arrays.logistic(X, y)
    return lambda: fit.separation


CALLS = {
    "logistic summary, 100 levels": lambda: logistic_summary(2_000, 100),
    "logistic summary, 200 levels": lambda: logistic_summary(2_000, 200),
    "logistic summary, 1,000 levels": lambda: logistic_summary(10_000, 1_000),
    "multinomial summary, 100 levels": lambda: levels_summary(sf.multinomial),
    "ordinal summary, 100 levels": lambda: levels_summary(sf.ordinal),
    "Cox summary, 120 levels": cox_summary,
    "summary of 44 years, 98,000 rows": years,
    "breast cancer summary": breast_cancer,
    "fit of 500 hospitals": lambda: hospitals(firth=True),
    "fit of 1,000 indicators": indicators,
    "545 person dummies, CR2": person_dummies,
    "130 levels in 2,000 clusters, summary": lambda: clustered_factor(str),
    "130 levels in 2,000 clusters, paper_table": lambda: clustered_factor(sf.paper_table),
    "SeparationError of 500 hospitals": lambda: hospitals(firth=False),
    "separation check, 5,000 × 200": separation_check,
}


def main(words):
    warm = grouped(300, 20)  # so that no call pays for the imports
    str(sf.paper_table(sf.logistic("y ~ x + C(g)", warm)))
    print("| Call | Seconds | CPU seconds |\n|---|--:|--:|")
    for name, prepare in CALLS.items():
        if words and not any(word in name for word in words):
            continue
        call = prepare()
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"| {name} | {wall:.3g} | {cpu:.3g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
