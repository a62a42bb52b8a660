"""Time models with groups: against R's fixest, and against a plain logistic fit.

python bench/absorbed.py [ROWS] [cpu]

It needs an Rscript with fixest, on the path or named by RSCRIPT. Both sides get one thread, and
with `cpu` their processor time is measured in place of the wall's.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import steadfit as sf

ROUNDS = 2
CLOCK = time.process_time if "cpu" in sys.argv else time.perf_counter
# For each line that it reads, it fits a model and prints the times, coefficients and errors.
PEER = """
library(fixest); setFixest_nthreads(1); setFixest_notes(FALSE)
arguments <- commandArgs(TRUE); names <- arguments[-(1:2)]; rows <- as.integer(arguments[2])
data <- as.data.frame(matrix(readBin(arguments[1], "double", rows * length(names)), rows))
names(data) <- names; data$a <- as.integer(data$a); data$b <- as.integer(data$b)
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  spent <- system.time(errors <- se(fit <- eval(str2lang(line))))
  cat(format(c(spent[3], sum(spent[1:2]), coef(fit), errors), digits = 15), "\\n"); flush(stdout())
}
"""


def timed(run):
    start = CLOCK()
    answer = run()
    return CLOCK() - start, answer


def crossed(rows, first, second, columns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(0, first, rows), "b": rng.integers(0, second, rows)})
    effects = rng.normal(0, 0.5, first)[data.a] + rng.normal(0, 0.5, second)[data.b]
    for j in range(columns):
        column = rng.normal(size=rows) + effects
        data[f"x{j}"] = (column > 0.5).astype(float) if j % 3 == 2 else column
    eta = effects + 0.3 * data.x0 - 0.2 * data.x1
    return data.assign(level=eta + rng.normal(size=rows), visits=rng.poisson(np.exp(eta)))


def against_fixest(rows, first, second, columns):
    data, terms = crossed(rows, first, second, columns), " + ".join(f"x{j}" for j in range(columns))
    models = {
        "feols": (f"level ~ {terms} | a + b", sf.ols),
        "fepois": (f"visits ~ {terms} | a + b", partial(sf.glm, family="poisson", firth=False)),
    }
    with tempfile.TemporaryDirectory() as folder:
        values, script = Path(folder, "values"), Path(folder, "peer.R")
        data.to_numpy(float).T.tofile(values)
        script.write_text(PEER)
        command = [os.environ.get("RSCRIPT", "Rscript"), script, values, str(rows), *data.columns]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as peer:
            for name, (formula, model) in models.items():
                fit, times = partial(model, formula, data, cluster="a", threads=1), []
                for _ in range(1 + ROUNDS):
                    print(f"{name}({formula}, data, cluster = ~a)", file=peer.stdin, flush=True)
                    wall, cpu, *theirs = map(float, peer.stdout.readline().split())
                    (cr1, ours), (cr2, _) = timed(partial(fit, cov="CR1")), timed(fit)
                    np.testing.assert_allclose([*ours.coef, *ours.se], theirs, 1e-4, 1e-6)
                    times.append([cpu if "cpu" in sys.argv else wall, cr1, cr2])
                theirs, cr1, cr2 = np.min(times[1:], axis=0)
                cells = [f"{own:.2f} s, {theirs / own:.1f}x" for own in (cr1, cr2)]
                shape = f"{rows:,} x {columns}, {first:,} + {second:,} levels"
                print("|", " | ".join([name, shape, f"{theirs:.2f} s", *cells]), "|", flush=True)


def against_plain_logistic(rows, size, columns=10):
    rng = np.random.default_rng(1)
    X, strata = rng.normal(size=(rows, columns)), np.arange(rows) // size
    X[:, 2::3] = X[:, 2::3] > 0.3
    latent = X @ rng.normal(0, 0.3, columns) + rng.logistic(size=rows)
    y = latent + np.sin(strata) > 1
    if size == 2:  # every pair has one case
        y = latent == np.repeat(latent.reshape(-1, 2).max(axis=1), 2)
    fits = [partial(sf.arrays.logistic, X, y, strata=given, threads=1) for given in (None, strata)]
    plain, own = np.min([[timed(fit)[0] for fit in fits] for _ in range(1 + ROUNDS)][1:], axis=0)
    print(f"| {rows:,} x {columns} | {size:,} | {plain:.3f} s | {own:.3f} s | {own / plain:.1f} |")


def crossed_logistic(rows, first, second):
    data = crossed(rows, first, second, 2)
    data["case"] = data.visits > 0
    fitting, fit = timed(partial(sf.logistic, "case ~ x0 + x1 | a + b", data, threads=1))
    shape = f"{rows:,} x 2, {first:,} + {second:,} levels"
    print(f"| {shape} | {fitting:.2f} s | {timed(partial(str, fit))[0]:.2f} s |", flush=True)


def profiled(rows, family, link, size, columns=5):
    rng = np.random.default_rng(2)
    X, strata = rng.normal(size=(rows, columns)), np.arange(rows) // size
    eta = X @ rng.normal(0, 0.1, columns) + np.sin(strata) / 2
    y = eta > rng.normal(size=rows) if link else rng.gamma(3, np.exp(eta))
    if family == "negative_binomial":
        y = rng.poisson(y)
    cells = [link or family.replace("_", " "), f"{rows:,} x {columns}", f"{size}"]
    for given in (None, strata):
        model = partial(sf.arrays.glm, X, y, family=family, link=link, strata=given, threads=1)
        fitting, fit = min((timed(model) for _ in range(1 + (rows < 1e5))), key=lambda run: run[0])
        cells += [f"{fitting:.3g} s", f"{timed(partial(str, fit))[0]:.3g} s"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(rows):
    print("| Rows | In a group | Plain | Conditional | Plain fits |\n|---|--:|--:|--:|--:|")
    for size in (2, 10, rows // 10):
        against_plain_logistic(rows, size)
    print("\n| Model | Data | fixest, CR1 | CR1 | CR2 |\n|---|---|--:|--:|--:|")
    against_fixest(rows // 2, rows // 20, 500, 4)
    against_fixest(rows // 5, rows // 100, 20, 8)
    against_fixest(rows // 5, rows // 50, rows // 400, 3)
    print("\n| Logistic, crossed | Fit | Summary |\n|---|--:|--:|")
    crossed_logistic(rows // 50, rows // 400, rows // 2000)
    print("\n| Model | Rows | In a group | Plain fit | Summary | Within groups | Summary |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for model in ("gamma", None, 2), ("negative_binomial", None, 10), ("binomial", "probit", 50):
        for count in (rows // 1000, rows):
            profiled(count, *model)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 1_000_000)
