"""How often gamma, negative binomial, probit and cloglog fits within groups are accepted, and how
often their default 95% intervals then cover.

python bench/profiled_coverage.py [DRAWS]
"""

import sys
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

import steadfit as sf

TRUTH = np.array([0.5, -0.3])


class Design(NamedTuple):
    model: str
    groups: int
    size: int
    level: float = 0  # the mean intercept
    shape: float | None = None
    strength: float = 1  # a factor on both effects
    is_skewed: bool = False  # the measurement, so that some groups' outcomes are all but certain


DESIGNS = [
    Design("gamma", 30, 2, shape=1),
    Design("gamma", 300, 2, shape=0.5),
    Design("gamma", 60, 5, shape=2),
    Design("gamma", 15, 20, shape=1),
    Design("negative_binomial", 30, 2, 1, 2),
    Design("negative_binomial", 300, 2, 1, 2),
    Design("negative_binomial", 1000, 2, 0, 0.5),
    Design("negative_binomial", 60, 5, 0, 1),
    Design("negative_binomial", 15, 20, 0, 1),
    Design("negative_binomial", 500, 10, -4.5, 1),
    *(
        design
        for link, rare in (("probit", -2.6), ("cloglog", -4.5))
        for design in (
            Design(link, 20, 2),
            Design(link, 100, 2),
            Design(link, 30, 5),
            Design(link, 200, 5),
            Design(link, 50, 10),
            Design(link, 25, 20),
            Design(link, 25, 20, strength=3),
            Design(link, 30, 5, strength=3),
            Design(link, 30, 5, strength=4),
            Design(link, 50, 10, is_skewed=True),
            Design(link, 500, 10, rare),
            Design(link, 100, 50, 1.3 * rare),
        )
    ),
]


def draw(rng, design):
    """A 0/1 exposure and a measurement, which both go with the groups' intercepts."""
    groups = np.repeat(range(design.groups), design.size)
    level, n = rng.normal(size=design.groups)[groups], len(groups)
    X = np.column_stack([rng.random(n) < expit(level - 0.5), rng.normal(size=n) + level])
    if design.is_skewed:
        X[:, 1] = np.exp(X[:, 1])
    eta = X @ TRUTH * design.strength + design.level + 0.6 * level
    if design.shape is None:
        risk = ndtr(eta) if design.model == "probit" else -np.expm1(-np.exp(eta))
        return X, rng.random(n) < risk, groups
    mean = rng.gamma(design.shape, np.exp(eta) / design.shape)
    return X, mean if design.model == "gamma" else rng.poisson(mean), groups


def examine(rng, design):
    """Whether each slope is covered by default, and then with clusters; and 1 / shape."""
    X, y, groups = draw(rng, design)
    model = {"family": design.model} if design.shape else {"link": design.model}
    fit = sf.arrays.glm(X, y, strata=groups, **{"family": "binomial", **model})
    limits = np.vstack([fit.conf_int(), fit.with_cov("CR2", cluster=groups).conf_int()])
    truth = np.tile(TRUTH * design.strength, 2)
    return [*((limits[:, 0] < truth) & (truth < limits[:, 1])), 1 / (fit.shape or np.inf)]


def main(draws):
    print("| Model | Groups | Intercepts | Shape | Its estimate | Accepted | Covers | Clustered |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for design in DESIGNS:
        rng, results = np.random.default_rng(0), []
        for _ in range(draws):
            with suppress(sf.InputError):
                results.append(examine(rng, design))
        shape = covers = clustered = ""
        if len(results) >= draws / 10:
            means = np.mean(results, axis=0)
            covers, clustered = (f"{a:.1%}, {b:.1%}" for a, b in (means[:2], means[2:4]))
            shape = f"{1 / means[4]:.2f}" if design.shape else ""
        name = design.model.replace("_", " ") + f", effects × {design.strength}" * (
            design.strength > 1
        )
        name += ", skewed" * design.is_skewed
        cells = name, f"{design.groups:,} of {design.size}", f"{design.level:.2g}"
        cells += f"{design.shape or ''}", shape, f"{len(results) / draws:.0%}", covers, clustered
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
