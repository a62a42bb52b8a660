"""What the tables and estimators cost on a million rows, in fits of the full model."""

import sys
from functools import partial

import numpy as np

import steadfit as sf
from timing import best_times

ROWS, COLUMNS, GROUPS = 1_000_000, 5, 4


def main(model):
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(ROWS, COLUMNS)), rng.integers(GROUPS, size=ROWS)
    time = rng.exponential(size=ROWS) * np.exp(-0.2 * X.sum(axis=1))
    event = time < 0.3
    if model == "cox":
        time = np.minimum(time, 0.3)
        fit = partial(sf.arrays.cox, X, time, event)
        estimator = partial(sf.estimators.FirthCox().fit, X, np.rec.fromarrays([event, time]))
    else:
        fit = partial(sf.arrays.logistic, X, event)
        estimator = partial(sf.estimators.FirthLogistic().fit, X, event)
    fitted = fit()
    contenders = {
        "fit": fit,
        "fit and its printed table": lambda: repr(fit()),
        "fit and paper_table": lambda: sf.paper_table(fit()),
        f"univariable, {COLUMNS} models": lambda: sf.univariable(fitted),
        f"subgroups, {GROUPS} + 1 models": lambda: sf.subgroups(fitted, "x0", group),
        "estimator": estimator,
    }
    times = best_times(contenders, seconds=0, rounds=2)
    for name, seconds in times.items():
        print(f"{model:9}{name:28}{seconds:6.2f} s {seconds / times['fit']:6.1f} fits")


if __name__ == "__main__":
    for model in sys.argv[1:] or ("logistic", "cox"):
        main(model)
