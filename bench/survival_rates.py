"""Coverage in small samples, and convergence on hard data, of Fine-Gray and time-varying fits.

python bench/survival_rates.py coverage [SAMPLES]
python bench/survival_rates.py curves [SAMPLES]
python bench/survival_rates.py hard [SEEDS]        for each of 12 kinds of data
"""

import sys
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import steadfit as sf
from hard_cases import KINDS, hard_case

RATIOS = np.array([-1.0, 0.5])  # of a group of a fifth of the rows, and of a normal column


def competing_risks(rng, rows, share=0.25):
    """Fine and Gray's (1999) design, in which a baseline row has the event with this chance."""
    data = pd.DataFrame({"g": 1.0 * (np.arange(rows) % 5 == 0), "x": rng.normal(size=rows)})
    risk, draw = np.exp(data.to_numpy() @ RATIOS), rng.random(rows)
    reached = (1 - (1 - draw) ** (1 / risk)) / share
    has_event = reached < 1
    time = np.where(has_event, -np.log1p(-reached * has_event), rng.exponential(size=rows) / risk)
    end = rng.uniform(0, 3, rows)
    return data.assign(time=np.minimum(time, end), status=(time < end) * (2 - has_event))


def covers(limits, truth):
    return (limits[:, 0] <= truth) & (truth <= limits[:, 1])


def fine_gray_sample(rng):
    fit = sf.fine_gray(
        "Surv(time, status == 1) ~ g + x", competing_risks(rng, 60), competing="status == 2"
    )
    curve = fit.incidence({"g": [0, 1], "x": [0, 0]}, 1)[["lower", "upper"]].to_numpy()
    truth = 1 - (1 + 0.25 * np.expm1(-1)) ** np.exp([0, RATIOS[0]])
    found = *covers(fit.conf_int(), RATIOS), *covers(curve, truth), bool(fit.separation)
    return dict(
        zip(("g", "x", "incidence, g=0", "incidence, g=1", "separated"), found, strict=True)
    )


def time_varying_sample(rng, rows=60, cluster=None):
    """The group's ratio is 1/e until time 1, and 1 after it."""
    g, x = 1.0 * (np.arange(rows) % 4 == 0), rng.normal(size=rows)
    needed, early = rng.exponential(size=rows) / (0.25 * np.exp(0.5 * x)), np.exp(-g)
    time, end = (
        np.where(needed < early, needed / early, 1 + needed - early),
        rng.uniform(1, 4, rows),
    )
    data = {"g": g, "x": x, "time": np.minimum(time, end), "event": time < end}
    fit = sf.cox("Surv(time, event) ~ g + x + g:I(time > 1)", data, cluster=cluster)
    found = *covers(fit.conf_int(), np.array([-1, 0.5, 1])), bool(fit.separation)
    return dict(zip(("g", "x", "change", "separated"), found, strict=True))


def crossing_survival(g, x, time):
    """The group's hazard ratio is 1.5 √t / 2, which passes 1 at t = 1.8."""
    return np.exp(-0.3 * np.exp(0.5 * x) * np.where(g, time**1.5 / 2, time))


def curves_sample(rng, rows, cluster):
    g, x = np.arange(rows) % 2, rng.normal(size=rows)
    needed, end = rng.exponential(size=rows) / (0.3 * np.exp(0.5 * x)), rng.uniform(2, 6, rows)
    time = np.where(g, (2 * needed) ** (1 / 1.5), needed)
    data = {"g": g, "x": x, "time": np.minimum(time, end), "event": time < end}
    fit = sf.cox("Surv(time, event) ~ x + g * log(time)", data, cluster=cluster)

    times, values = np.array([0.5, 3]), np.array([[0], [1]])
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    grid = (np.arange(600) + 0.5) / 200
    average, fine = (
        crossing_survival(values[..., None], nodes, t[:, None]) @ weights / weights.sum()
        for t in (times, grid)
    )
    areas = 3 * fine.mean(axis=1)
    curves, means = sf.standardize(fit, "g", times=times), sf.standardize(fit, "g", horizon=3)
    of_rows = fit.survival({"g": [0, 1], "x": [0, 0]}, times)
    limits_and_truths = {
        "Survival": (of_rows, crossing_survival(values, 0, times)),
        "Adjusted": (curves.estimates, average),
        "Their difference": (curves.difference, average[1] - average[0]),
        "Restricted mean": (means.estimates, areas),
        "Its difference": (means.difference, np.diff(areas)),
    }
    return {
        name: covers(frame[["lower", "upper"]].to_numpy(), truth.ravel())
        for name, (frame, truth) in limits_and_truths.items()
    }


def curves(samples):
    for k, (rows, clusters) in enumerate([(60, None), (60, 20), (300, None)]):
        rng, cluster = np.random.default_rng(0), clusters and np.arange(rows) // (rows // clusters)
        found = pd.DataFrame([curves_sample(rng, rows, cluster) for _ in range(samples)])
        if k == 0:
            print(f"| Rows | Clusters | {' | '.join(found)} |\n{'|--:' * 7}|")
        rates = (100 * np.mean(list(column), axis=0) for column in found.to_numpy().T)
        cells = (", ".join(f"{rate:.1f}" for rate in own) for own in rates)
        print(f"| {rows} | {clusters or ''} | {' | '.join(cells)} |", flush=True)


def hard_fits(kind, seed):
    case = hard_case("cox", kind, seed)
    data = pd.DataFrame(case["X"]).add_prefix("x")
    formula = f"Surv(time, event) ~ {' + '.join(data)}"
    data = data.assign(time=case["time"], event=case["event"])
    competing = (data.event == 0) & (np.random.default_rng(seed).random(len(data)) < 0.5)
    return {
        "Fine-Gray": lambda: sf.fine_gray(formula, data, competing=competing),
        "time-varying": lambda: sf.cox(f"{formula} + x0:log(time + 1)", data),
    }


def outcome_of(fit, seed):
    """Of the fit, and of the limits of one coefficient after another, which saves time."""
    try:
        found = fit()
        limits = found.conf_int(terms=found.names[-1 - seed % len(found.names)])
        return "converged" if np.isfinite(limits).all() else "failed"
    except sf.InputError:
        return "not identified"
    except sf.ConvergenceError:
        return "failed"


def coverage(samples):
    designs = {
        "Fine-Gray": fine_gray_sample,
        "Time-varying": time_varying_sample,
        "Time-varying, 20 clusters": partial(time_varying_sample, cluster=np.arange(60) // 3),
    }
    print("| Model | Rows | Separated | `x` | The group | Others |\n|---|--:|--:|--:|--:|---|")
    for name, sample in designs.items():
        rng = np.random.default_rng(0)
        rates = dict(100 * pd.DataFrame([sample(rng) for _ in range(samples)]).mean())
        cells = f"{rates.pop('separated'):.0f} | {rates.pop('x'):.1f} | {rates.pop('g'):.1f}"
        others = "; ".join(f"{what}: {rate:.1f}" for what, rate in rates.items())
        print(f"| {name} | 60 | {cells} | {others} |", flush=True)


def hard(seeds):
    counts = Counter(
        (model, outcome_of(fit, seed))
        for kind in KINDS["cox"]
        for seed in range(seeds)
        for model, fit in hard_fits(kind, seed).items()
    )
    print("| Model | Cases | Converged |\n|---|--:|--:|")
    for model in ("Fine-Gray", "time-varying"):
        converged = counts[model, "converged"]
        print(f"| {model} | {converged + counts[model, 'failed']} | {converged} |")


if __name__ == "__main__":
    studies = {"coverage": (coverage, 1000), "curves": (curves, 1000), "hard": (hard, 10)}
    study, size = studies[[*sys.argv, "coverage"][1]]
    study(int(sys.argv[2]) if sys.argv[2:] else size)
