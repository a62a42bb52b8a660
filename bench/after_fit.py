"""What each analysis of a fit costs, in multiples of the fit's own time."""

import numpy as np
import pandas as pd

import steadfit as sf
from timing import best_times, duration
from workloads import covariates, outcome_of


def analyses(model, rows):
    X, eta = covariates(rows, 10, seed=3)
    data = pd.DataFrame(X).add_prefix("x")
    formula = f"{'Surv(time, y)' if model == 'cox' else 'y'} ~ {' + '.join(data)}"
    data = data.assign(**dict(zip(("y", "time"), outcome_of(model, eta)[::-1], strict=False)))
    rng = np.random.default_rng(3)
    sites, candidates = rng.integers(40, size=rows), rng.integers(3, size=(rows, 10), dtype="i1")

    def fitted():
        return getattr(sf, model)(formula, data)

    fit = fitted()
    # A fit keeps what it has computed, so some of these start from a new one.
    shared = {
        "The fit": fitted,
        "Fit and `print`": lambda: str(fitted()),
        "Fit and `predict`": lambda: fitted().predict(data),
        "Fit and `paper_table`": lambda: sf.paper_table(fitted()),
        "`with_cov`, HC3": lambda: fit.with_cov("HC3"),
        "`with_cov`, 40 clusters": lambda: fit.with_cov(cluster=sites),
        "`residuals`, dfbeta": lambda: fit.residuals("dfbeta"),
        "`standardize`": lambda: sf.standardize(fit, "x2"),
        "`univariable`": lambda: sf.univariable(fit),
        "`subgroups`, two": lambda: sf.subgroups(fit, "x2", "x5"),
        "`select`": lambda: sf.select(fit),
        "`scan`, 10 candidates": lambda: sf.scan(fit, candidates),
        "`collinearity_test`, the same, 99 draws": lambda: sf.collinearity_test(
            fit, candidates, draws=99
        ),
    }
    survival = {
        "`survival`, two rows": lambda: fit.survival(data[:2]),
        "`concordance`": fit.concordance,
        "`check_ph`": fit.check_ph,
    }
    return shared | survival if model == "cox" else shared


def after_fit(sizes):
    columns = {}
    for model in ("cox", "logistic"):
        for rows in sizes:
            times = best_times(analyses(model, rows), seconds=0.5)
            cells = {name: f"{seconds / times['The fit']:.1f}" for name, seconds in times.items()}
            columns[f"{model}, {rows:,}"] = cells | {"The fit": duration(times["The fit"])}
    yield f"| Model, rows | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|\n"
    for name in next(iter(columns.values())):
        yield f"| {name} | {' | '.join(cells.get(name, '') for cells in columns.values())} |\n"


if __name__ == "__main__":
    print(*after_fit((100, 10_000, 1_000_000)), sep="", end="")
