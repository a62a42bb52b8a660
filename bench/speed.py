"""Time the headline work beside its fastest peers, and write the results into the docs.

python bench/speed.py            every row, then docs/performance.md and its chart
python bench/speed.py logistic   only the rows that mention this, printed
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

import peers
import steadfit as sf
from memory import peak_over_input
from report import Row, write_chart, write_section
from timing import best_times
from workloads import binary_outcome, continuous_outcome, covariates, survival_times


@dataclass(frozen=True)
class Target:
    work: str
    race: Callable[..., dict[str, Callable[[], np.ndarray]]]
    n: int
    p: int
    goal: float


def with_limits(fit: sf.Fit) -> np.ndarray:
    return np.column_stack([fit.coef, fit.conf_int(), fit.pvalues()])


def cox(n, p, *, firth=True, limits=False):
    X, eta = covariates(n, p)
    time, event = survival_times(eta, 145 / 1073 if n == 1073 else 0.5)
    fit = partial(sf.arrays.cox, X, time, event, ties="breslow")
    if not firth:  # our penalized fit against their plain one: the answers differ by O(1/n)
        return {"steadfit": lambda: fit().coef, "survival": peers.survival_cox(X, time, event)}
    ours = (lambda: with_limits(fit())) if limits else (lambda: fit().coef)
    return {"steadfit": ours, "firthmodels": peers.firthmodels_cox(X, time, event, limits)}


def logistic(n, p, *, limits=False):
    X, eta = covariates(n, p)
    y = binary_outcome(eta)
    fit = partial(sf.arrays.logistic, X, y)
    ours = (lambda: with_limits(fit())) if limits else (lambda: fit().coef)
    return {"steadfit": ours, "firthmodels": peers.firthmodels_logistic(X, y, limits)}


def robust_ols(n, p):
    X, eta = covariates(n, p)
    y = continuous_outcome(eta)
    return {
        "steadfit": lambda: sf.arrays.ols(X, y).se * np.sqrt(n),
        "statsmodels": peers.statsmodels_hc3(X, y),
        "pyfixest": peers.pyfixest_hc3(X, y),
    }


def collinearity(n, k, draws=10_000):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 2)), rng.normal(size=n)
    candidates = rng.standard_normal((n, k), np.float32)

    def ours():
        test = sf.collinearity_test(sf.arrays.ols(X, y), candidates, method="gaussian", draws=draws)
        return test.statistic, test.pvalue

    def answer(run):
        # The p-values come from different draws, so they need agree only to 0.03.
        return lambda: np.multiply(run(), [1, 1 / 30])

    return {
        "steadfit": answer(ours),
        "NumPy": answer(partial(peers.numpy_collinearity, X, y, candidates, draws)),
    }


def targets() -> Iterator[Target]:
    large, limited = [(10**5, 20), (10**5, 50), (10**6, 20)], {"limits": True}
    for n, p in large:
        yield Target("Firth Cox fit", cox, n, p, 20)
    for n, p in large:
        yield Target("Firth Cox against unpenalized Cox", partial(cox, firth=False), n, p, 8)
    for size in [(1073, 12, 6), (10**4, 20, 30), (10**5, 20, 30)]:
        yield Target("Firth Cox with limits and tests", partial(cox, **limited), *size)
    for n, p in [(10**5, 20), (10**5, 100), (10**6, 20)]:
        yield Target("Firth logistic fit", logistic, n, p, 8)
    for size in [(1000, 20, 4), (10**5, 20, 30)]:
        yield Target("Firth logistic with limits and tests", partial(logistic, **limited), *size)
    for n, p in [(10**5, 20), (10**6, 20)]:
        yield Target("OLS with HC3", robust_ols, n, p, 15)
    for n, p in [(100, 4), (500, 10)]:
        yield Target("Small Firth Cox fit", cox, n, p, 4)
        yield Target("Small Firth logistic fit", logistic, n, p, 4)
    for n, k in [(100, 1_000), (1_000, 20_000)]:
        yield Target("Collinearity test, 10,000 Gaussian draws", collinearity, n, k, 2)


def measure(target: Target) -> Row:
    def same_answers(answers):
        for name, answer in answers.items():
            np.testing.assert_allclose(answer, answers["steadfit"], 0, 1e-3, err_msg=name)

    times = best_times(target.race(target.n, target.p), same_answers, seconds=2)
    ours, peer = times.pop("steadfit"), min(times, key=times.get)
    size = f"{target.n:,} × {target.p:,}"
    row = Row(target.work, size, ours, peer, times[peer], target.goal)
    print(row.markdown(), flush=True)
    return row


if __name__ == "__main__":
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    rows = [measure(t) for t in targets() if wanted in f"{t.work} {t.n}x{t.p}."]
    if not wanted:
        peaks = ", ".join(f"{m} {peak_over_input(m):.2f}" for m in ("cox", "logistic", "ols"))
        memory = f"Peak extra memory of a 1,000,000 × 20 fit, in sizes of X (goal 2): {peaks}."
        write_section("targets", [Row.HEADER, *(row.markdown() for row in rows), "", memory])
        write_chart(rows)
