"""How time and memory grow: each feature at a usual size and at ten times that. Linux only.

Usage: python bench/scaling.py [part of a feature's name ...]

Each measurement is a forked process with capped memory and time. Times are CPU seconds.
The time to start Python and import steadfit comes last.
"""

import multiprocessing
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import steadfit as sf
from memory import resident_bytes
from timing import best_times
from workloads import binary_outcome, continuous_outcome, covariates, survival_times

ROWS, MOST_BYTES, MOST_SECONDS = 20_000, 4 << 30, 60
COLUMNS = [f"x{j}" for j in range(8)]
TERMS = " + ".join(["arm", *COLUMNS])
SURVIVAL = f"Surv(time, event) ~ {TERMS}"


def cohort(n: int) -> pd.DataFrame:
    X, eta = covariates(n, len(COLUMNS))
    data, row = pd.DataFrame(X, columns=COLUMNS), np.arange(n)
    data["time"], data["event"] = survival_times(eta)
    return data.assign(
        start=data.time / 2,
        case=binary_outcome(eta),
        y=continuous_outcome(eta),
        arm=row % 2 == 1,
        site=row // 2 % 20,
        pair=row // 2,
        label=[f"family {i}" for i in row // 2],
        weight=1 + row % 3 / 2,
    )


cox = partial(sf.cox, SURVIVAL)
matched = partial(sf.cox, f"{SURVIVAL} + strata(pair)")
logistic = partial(sf.logistic, f"case ~ {TERMS}")
ols = partial(sf.ols, f"y ~ {TERMS}")


def with_eventless_arm(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(arm=data.index < 40, case=data.case * (data.index >= 40))


def noise(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, columns))


def screen(function: Callable, data: pd.DataFrame, candidates: int, **options) -> Callable:
    return partial(function, logistic(data), noise(len(data), candidates), **options)


# Each takes the data and returns the call to measure.
FEATURES: dict[str, Callable[[pd.DataFrame], Callable[[], object]]] = {
    "Cox fit, printed": lambda d: lambda: str(cox(d)),
    "Cox fit, start/stop rows": lambda d: partial(sf.cox, f"Surv(start, time, event) ~ {TERMS}", d),
    "Cox fit, matched pairs": lambda d: partial(matched, d),
    "Cox fit, 20 clusters": lambda d: partial(cox, d, cluster="site"),
    "Cox fit, clusters of two": lambda d: partial(cox, d, cluster="pair"),
    "Logistic fit, printed": lambda d: lambda: str(logistic(d)),
    "Logistic fit, separated, printed": lambda d: lambda: str(logistic(with_eventless_arm(d))),
    "Logistic fit, a frame as X": lambda d: partial(
        sf.arrays.logistic, d[["arm", *COLUMNS]], d.case
    ),
    "Least squares, HC3": lambda d: partial(ols, d),
    "Least squares, HAC": lambda d: partial(ols, d, cov=sf.HAC()),
    "Least squares, two-way CR2": lambda d: partial(ols, d, cluster=["site", "pair"]),
    "Least squares, text clusters of two": lambda d: partial(ols, d, cluster="label"),
    "Joint test, clusters of two": lambda d: ols(d, cluster="pair").test,
    "predict_interval": lambda d: partial(logistic(d).predict_interval, d),
    "predict_interval, 20 clusters": lambda d: logistic(d, cluster="site").predict_interval,
    "predict, FLAC": lambda d: partial(logistic(d).predict, kind="flac"),
    "residuals, dfbeta": lambda d: partial(cox(d).residuals, "dfbeta"),
    "survival, 2 rows": lambda d: partial(cox(d).survival, d[:2]),
    "survival, 2 rows, weighted": lambda d: partial(cox(d, weights="weight").survival, d[:2]),
    "survival, all rows": lambda d: partial(cox(d).survival, times=[0.5, 1]),
    "survival, all rows, 20 clusters": lambda d: partial(cox(d, cluster="site").survival, times=1),
    "survival, all matched pairs": lambda d: partial(matched(d).survival, times=1),
    "survival, all weighted pairs": lambda d: partial(
        matched(d, weights="weight").survival, times=1
    ),
    "concordance": lambda d: cox(d).concordance,
    "check_ph": lambda d: cox(d, cluster="pair").check_ph,
    "standardize, risks": lambda d: partial(sf.standardize, logistic(d), "arm"),
    "standardize, curves": lambda d: partial(sf.standardize, cox(d), "arm"),
    "standardize, matched pairs": lambda d: partial(sf.standardize, matched(d), "arm"),
    "paper_table, univariable": lambda d: partial(sf.paper_table, logistic(d), univariable=True),
    "subgroups": lambda d: partial(sf.subgroups, cox(d), "arm", d.site % 4),
    "select": lambda d: partial(sf.select, logistic(d)),
    "scan, more rows": lambda d: screen(sf.scan, d, 10),
    "scan, more candidates": lambda d: screen(sf.scan, d[:500], len(d) // 40),
    "collinearity_test, more rows": lambda d: screen(sf.collinearity_test, d, 10, draws=499),
    "collinearity_test, more candidates": lambda d: screen(
        sf.collinearity_test, d[:500], len(d) // 10, draws=499
    ),
    "collinearity_test, more draws": lambda d: screen(
        sf.collinearity_test, d[:500], 100, draws=len(d) // 2
    ),
}


def measure(name: str, data: pd.DataFrame, pipe) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.alarm(MOST_SECONDS)  # RLIMIT_CPU would make the CPU clock coarse
    call = FEATURES[name](data)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = resident_bytes("VmRSS"), time.process_time()
    call()
    pipe.send((time.process_time() - start, (resident_bytes("VmHWM") - before) / 1e6))


def in_a_process(name: str, data: pd.DataFrame) -> tuple[float, float]:
    """Seconds and megabytes, or infinities if it hit a cap."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=measure, args=(name, data, theirs))
    process.start()
    process.join()
    return ours.recv() if process.exitcode == 0 else (np.inf, np.inf)


def print_import_times() -> None:
    runs = {
        modules: partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True)
        for modules in ("steadfit", "numpy, scipy.special")
    }
    for modules, seconds in best_times(runs, rounds=5).items():
        print(f"import {modules}: {seconds:.3f} s")


if __name__ == "__main__":
    names = [name for name in FEATURES if any(part in name for part in sys.argv[1:] or [""])]
    few, usual, large = cohort(1000), cohort(ROWS), cohort(10 * ROWS)
    print(f"{'':38}{'seconds':>8}{'at 10×':>8}{'ratio':>7}{'MB':>7}{'at 10×':>8}")
    for name in names:
        if "draws" not in name:
            FEATURES[name](few)()  # imports are not what is measured
        (seconds, size), (longer, larger) = in_a_process(name, usual), in_a_process(name, large)
        times = f"{seconds:8.3f}{longer:8.3f}{longer / seconds:7.1f}"
        print(f"{name:38}{times}{size:7.0f}{larger:8.0f}", flush=True)
    print_import_times()
