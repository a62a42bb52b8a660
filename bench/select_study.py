"""How the four criteria choose Cox models: python bench/select_study.py

It prints the figures behind docs/model-choice.md and draws docs/figures/model-choice.png.
"""

import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import steadfit as sf

SIZES = (50, 100, 200, 500, 1000, 2000)
CENSORING = (0.0, 0.5, 0.9)
REPLICATES = 500
PREVALENCE = np.array([0.5, 0.5, 0.2, 0.5, 0.5, 0.2])
EFFECTS = np.log([2, 2, 0.5, 1, 1, 1])
TRUE_TERMS = ("x0", "x1", "x2")
STYLES = {"AICF": "C0o-", "AIC*": "C0x:", "BICF": "C1o-", "BIC*": "C1x:"}
FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "model-choice.png"


def simulate(rng, n, end=np.inf):
    X = (rng.uniform(size=(n, len(EFFECTS))) < PREVALENCE).astype(float)
    time = rng.exponential(size=n) / np.exp(X @ EFFECTS)
    order = np.argsort(-time)
    return X[order], np.minimum(time[order], end), time[order] < end


def excess_deviance(data, coef):
    """−2 log partial likelihood, less that at the truth. The rows are in falling order of time."""
    X, _, event = data
    eta = X @ np.column_stack([coef, EFFECTS])
    fitted, true = (eta - np.log(np.cumsum(np.exp(eta), axis=0)))[event].sum(axis=0)
    return -2 * (fitted - true)


def replicate(full, data, new):
    # Both data sets have the same mean deviance at the truth, so taking it off each removes most
    # of the noise and none of the bias.
    optimism = excess_deviance(new, full.coef) - excess_deviance(data, full.coef)
    for criterion, value in full.criteria().items():
        best = sf.select(full, criterion, top=1).best
        coef = np.zeros(len(EFFECTS))
        coef[[full.names.index(name) for name in best.names]] = best.coef
        yield {
            "criterion": criterion,
            "largest": best.names == full.names,
            "true": best.names == TRUE_TERMS,
            "bias": value + 2 * full.loglik - optimism,
            "loss": excess_deviance(new, coef),
            "events": full.events,
        }


def run():
    rng, records, refused = np.random.default_rng(0), [], 0
    population = simulate(rng, 200_000)[1]
    for censoring, n in itertools.product(CENSORING, SIZES):
        end = np.quantile(population, 1 - censoring) if censoring else np.inf
        for k in range(REPLICATES):
            data, new = simulate(rng, n, end), simulate(rng, n, end)
            try:
                full = sf.arrays.cox(*data, threads=1)
            except sf.InputError:  # no events, or a constant column
                refused += 1
                continue
            cell = {"censoring": censoring, "n": n, "replicate": k}
            records += [cell | record for record in replicate(full, data, new)]
    print(f"{refused} data sets could not be fitted")
    return pd.DataFrame(records)


def draw(means, errors):
    panels = {
        "largest": ("Picks the largest model", ("AICF", "AIC*")),
        "bias": ("Criterion less the\ndeviance on new data", ("AICF", "AIC*")),
        "loss": ("Chosen model's excess\ndeviance on new data", ("AICF", "AIC*")),
        "true": ("Picks the true model", ("BICF", "BIC*")),
    }
    figure, axes = plt.subplots(4, 3, figsize=(8, 8), sharex=True, sharey="row", layout="tight")
    for row, (measure, (label, criteria)) in zip(axes, panels.items(), strict=True):
        for ax, censoring in zip(row, CENSORING, strict=True):
            for criterion in criteria:
                mean, error = (t.loc[censoring, measure][criterion] for t in (means, errors))
                ax.errorbar(SIZES, mean, 2 * error, fmt=STYLES[criterion], ms=4, label=criterion)
            ax.axhline(0, color="0.8", lw=0.8, zorder=0)
            ax.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(label)
        row[0].legend(frameon=False)
    for top, bottom, censoring in zip(axes[0], axes[-1], CENSORING, strict=True):
        top.set_title(f"{censoring:.0%} censored")
        bottom.set(xscale="log", xlabel="Rows")
        bottom.set_xticks(SIZES, map(str, SIZES), fontsize=8)
        bottom.minorticks_off()
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURE, dpi=90)


if __name__ == "__main__":
    results = run().set_index(["censoring", "n", "replicate", "criterion"]).astype(float).unstack()
    results["gain", "AICF"] = results["loss", "AIC*"] - results["loss", "AICF"]
    cells = results.groupby(["censoring", "n"])
    means, errors = cells.mean(), cells.sem()
    print(means.round(2).to_string())
    print("Standard errors", errors[["bias", "gain"]].round(2).to_string(), sep="\n")
    draw(means, errors)
