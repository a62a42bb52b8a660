"""Time Fine-Gray fits, time-varying effects and Kaplan-Meier curves, beside their peers and Cox.

python bench/survival_speed.py [ROWS ...]

The default sizes are 1000 and 100000. R's cmprsk and survival are the peers, run by $RSCRIPT or
Rscript. Their fits take time in proportion to rows × event times. So on large data they are timed
only where the times are rounded to 12 visits, beside ours on the same data.
"""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

import steadfit as sf
from timing import best_times, duration

COLUMNS = [f"x{j}" for j in range(10)]
TERMS = " + ".join(COLUMNS)
MOST_ROWS_IN_R = {"Fine-Gray": 20_000, "time-varying": 3_000}
R_CALLS = {
    "Fine-Gray": "crr(d$time, d$status, X, variance = FALSE)$coef[1]",
    "time-varying": f"coef(coxph(Surv(time, status == 1) ~ {TERMS} + tt(x0), d,"
    "tt = function(x, t, ...) x * log(t)))[1]",
    "Fine-Gray, 12 times": "crr(d$time, d$status, X, variance = FALSE)$coef[1]",
    "time-varying, 12 times": "{s <- survSplit(Surv(time, status == 1) ~ ., d, cut = 1:11);"
    "s$trend <- s$x0 * log(s$time);"
    f"coef(coxph(Surv(tstart, time, event) ~ {TERMS} + trend, s))[1]}}",
    "Kaplan-Meier": "{survfit(Surv(time, status == 1) ~ x0, d);"
    "survdiff(Surv(time, status == 1) ~ x0, d)$chisq}",
    "Aalen-Johansen": "cuminc(d$time, d$status, d$x0)$Tests[1, 1]",
}


def simulate(rows):
    """A third each of events, competing events and censoring. A third of the columns are 0/1."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, len(COLUMNS)))
    X[:, ::3] = X[:, ::3] > 0.3
    ends = rng.exponential(size=(3, rows))
    ends[1] /= np.exp(X @ rng.normal(0, 0.2, len(COLUMNS)))
    return pd.DataFrame(X, columns=COLUMNS).assign(time=ends.min(0), status=ends.argmin(0))


def curves(data, competing=None):
    result = sf.kaplan_meier("Surv(time, status == 1) ~ x0", data, competing=competing)
    return result.median, result.test.statistic


def time_in_r(call, data):
    """Its answer on the frame d, and its best processor time. A slow call runs only once."""
    script = f"""suppressMessages({{library(cmprsk); library(MASS)}})
        d <- read.csv(file("stdin")); X <- as.matrix(d[startsWith(names(d), "x")])
        run <- function() {call}
        spent <- function(n) sum(system.time(for (k in seq_len(n)) answer <<- run())[1:2]) / n
        best <- spent(1)
        if (best < 1) best <- min(replicate(3, spent(ceiling(0.1 / max(best, 0.001)))))
        cat(format(answer, digits = 15), best)"""
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", script]
    output = subprocess.check_output(command, input=data.to_csv(index=False), text=True)
    return map(float, output.split())


def main(rows):
    data, formula = simulate(rows), f"Surv(time, status == 1) ~ {TERMS}"
    fits = {
        "Cox": partial(sf.cox, formula, data, threads=1),
        "Fine-Gray": partial(sf.fine_gray, formula, data, competing="status == 2", threads=1),
        "time-varying": partial(sf.cox, f"{formula} + x0:log(time)", data, threads=1),
    }
    if rows > min(MOST_ROWS_IN_R.values()):
        visits = data.assign(time=np.ceil(12 * data.time.rank(pct=True)))
        for name in MOST_ROWS_IN_R:
            call = fits[name]
            fits[f"{name}, 12 times"] = partial(call.func, call.args[0], visits, **call.keywords)
    unadjusted = {
        "Kaplan-Meier": partial(curves, data),
        "Aalen-Johansen": partial(curves, data, competing="status == 2"),
    }
    ours = best_times(fits | unadjusted)
    for name, seconds in ours.items():
        ratio = ""
        if name in R_CALLS and rows <= MOST_ROWS_IN_R.get(name, 200_000):
            theirs, their_seconds = time_in_r(R_CALLS[name], (fits | unadjusted)[name].args[-1])
            answer = fits[name](firth=False).coef[0] if name in fits else unadjusted[name]()[1]
            np.testing.assert_allclose(answer, theirs, rtol=1e-3)
            ratio = f"{their_seconds / seconds:.1f}x"
        cells = name, f"{rows:,}", duration(seconds), f"{seconds / ours['Cox']:.1f}", ratio
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Work | Rows | steadfit | In Cox fits | Times as fast as R |\n|---|--:|--:|--:|--:|")
    for size in sys.argv[1:] or (1000, 100_000):
        main(int(size))
