"""Multinomial, ordinal and negative binomial fits: speed, coverage, and hard data.

python bench/outcomes.py speed [ROWS ...]    beside scikit-learn, statsmodels and R
python bench/outcomes.py coverage [SAMPLES]  of the default limits, where a cell is often empty
python bench/outcomes.py within [SAMPLES]    the same with strata
python bench/outcomes.py slopes [SAMPLES]    the same for ordinal fits with many slopes
python bench/outcomes.py hard [SAMPLES]      how often a fit and a coefficient's limits converge
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import steadfit as sf
from survival_speed import time_in_r
from timing import best_times, duration

Floats = NDArray[np.float64]
FITS: dict[str, Callable[..., sf.Fit]] = {
    "multinomial": sf.arrays.multinomial,
    "ordinal": sf.arrays.ordinal,
    "negative_binomial": partial(sf.arrays.glm, family="negative_binomial"),
}
COVERAGE_DESIGNS = [*((model, 40, 3) for model in FITS), ("ordinal", 100, 40)]
WITHIN_DESIGNS = [
    *(
        (model, *shape, 3)
        for model in ("multinomial", "ordinal")
        for shape in ((40, 2), (15, 4), (6, 10))
    ),
    ("multinomial", 20, 6, 4),
    ("ordinal", 20, 2, 5),
    ("ordinal", 15, 4, 12),
]
SLOPES_DESIGNS = [
    (40, 8, 30, 0.5),
    (40, 8, 30, 1.5),
    (40, 8, 5, 1),
    (40, 8, 3, 1),
    (100, 8, 30, 1.5),
    (120, 8, 30, 1.5),
    (120, 8, 5, 3),
    (45, 3, 20, 3),
    (60, 3, 30, 4),
    (120, 3, 30, 4),
    (200, 12, 10, 2),
]
# Each gives the last slope.
R_CALLS = {
    "ordinal": {"MASS": "tail(coef(MASS::polr(factor(y) ~ ., d)), 1)"},
    "negative_binomial": {"MASS": "tail(coef(MASS::glm.nb(y ~ ., d)), 1)"},
}


def draw(
    model: str, X: Floats, slopes: Floats, levels: int, rng: np.random.Generator, shape: float = 1.5
) -> tuple[Any, Floats]:
    """An outcome, and the true coefficients."""
    eta = X @ slopes
    if model == "ordinal":
        cuts = np.linspace(-0.5, 2, levels - 1)
        return np.digitize(eta + rng.logistic(size=len(X)), cuts), np.append(slopes, cuts)
    if model == "multinomial":
        truth = np.outer(np.arange(levels) / (levels - 1), np.append(-0.5, slopes))
        utilities = truth[:, 0] + X @ truth[:, 1:].T + rng.gumbel(size=(len(X), levels))
        return utilities.argmax(axis=1), truth[1:].ravel()
    means = np.exp(eta.clip(max=20))
    return rng.poisson(rng.gamma(shape, means / shape)), np.append(0, slopes)


def peers(model: str, X: Floats, y: Any) -> dict[str, Callable[[], object]]:
    """Each gives its coefficients in our order, at a tolerance that is loose but adequate."""
    from sklearn.linear_model import LogisticRegression
    from statsmodels.discrete.discrete_model import MNLogit, NegativeBinomial
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    with_ones = np.column_stack([np.ones(len(X)), X])

    def scikit_learn(solver: str, tolerance: float) -> Floats:
        fit = LogisticRegression(C=np.inf, solver=solver, tol=tolerance).fit(X, y)
        coef = np.column_stack([fit.intercept_, fit.coef_])
        return np.asarray(coef[1:] - coef[0]).ravel()

    def ordered() -> Floats:
        peer = OrderedModel(y, X, distr="logit")
        found = peer.fit(method="lbfgs", maxiter=200, disp=0, skip_hessian=True).params
        return np.append(found[: X.shape[1]], peer.transform_threshold_params(found)[1:-1])

    if model == "multinomial":
        return {
            "scikit-learn lbfgs": partial(scikit_learn, "lbfgs", 1e-5),
            "scikit-learn newton": partial(scikit_learn, "newton-cholesky", 1e-4),
            "statsmodels": lambda: MNLogit(y, with_ones).fit(disp=0).params.T.ravel(),
        }
    if model == "ordinal":
        return {"statsmodels": ordered}
    return {"statsmodels": lambda: NegativeBinomial(y, with_ones).fit(disp=0).params[:-1]}


def speed(sizes: list[int]) -> None:
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    print("| Model | Rows | steadfit | Times as fast as |\n|---|--:|--:|---|")
    for rows in sizes or [1_000, 100_000]:
        for model, fit in FITS.items():
            rng = np.random.default_rng(rows)
            X = rng.normal(size=(rows, 9)) + 0.5 * rng.normal(size=(rows, 1))
            X[:, :3] = X[:, :3] > 0.5
            y = draw(model, X, rng.normal(0, 0.3, 9), 4, rng)[0]
            plain = fit(X, y, firth=False, cov="model")

            def agree(answers: dict[str, Any], plain: sf.Fit = plain) -> None:
                for name, coef in answers.items():
                    assert name == "steadfit" or np.abs((coef - plain.coef) / plain.se).max() < 0.05

            contenders = {"steadfit": partial(fit, X, y, threads=1), **peers(model, X, y)}
            with threadpool_limits(1):
                times = best_times(contenders, agree, rounds=2)
            for name, call in R_CALLS.get(model, {}).items():
                data = pd.DataFrame(X).add_prefix("x").assign(y=y)
                slope, times[name] = time_in_r(call, data)
                assert abs(slope - plain.contrast({"x8": 1}).estimate) < 1e-3
            ours = times.pop("steadfit")
            others = ", ".join(f"{name} {time / ours:.1f}x" for name, time in times.items())
            print(f"| {model} | {rows:,} | {duration(ours)} | {others} |", flush=True)


def coverage(samples: int) -> None:
    """A fifth of the rows are in a group that seldom has the highest level or any event."""
    print("| Model | Rows | Separated | `x` | The group | Intercepts or cuts |")
    print("|---|--:|--:|--:|--:|--:|")
    for model, rows, levels in COVERAGE_DESIGNS:
        rng, covered, separated = np.random.default_rng(0), list[Any](), 0
        while len(covered) < samples:
            X = np.column_stack([rng.normal(size=rows), np.arange(rows) < rows / 5])
            y, truth = draw(model, X, np.array([0.5, -2]), levels, rng)
            if len(set(y)) >= 3:
                found = FITS[model](X, y, names=["x", "group"])
                # A level without rows takes its cut with it, so only the slopes can be compared.
                names = found.names[: None if levels == 3 else 2]
                lower, upper = found.conf_int(terms=names).T
                covered.append((lower <= truth[: len(names)]) & (truth[: len(names)] <= upper))
                separated += bool(found.separation)
        cells: dict[str, list[str]] = {"x": [], "group": [], "other": []}
        for name, rate in zip(names, 100 * np.mean(covered, axis=0), strict=True):
            cells.get(name.split(": ")[-1], cells["other"]).append(f"{rate:.1f}")
        label = model.replace("_", " ").capitalize() + f", {levels} levels" * (levels != 3)
        shown = " | ".join(map(", ".join, cells.values()))
        print(f"| {label} | {rows} | {100 * separated / samples:.0f} | {shown} |", flush=True)


def within(samples: int) -> None:
    """Intercepts go with the mean of `x`. A fifth of the rows seldom have a high level."""
    print(
        "| Model | Strata | Rows | Levels | Refused | Separated | `x` | `rare` | Jointly | n.e. |"
    )
    print("|---" + "|--:" * 9 + "|")
    for model, strata, size, levels in WITHIN_DESIGNS:
        rng, covered, separated, refused = np.random.default_rng(0), list[Any](), 0, 0
        group, jointly = np.repeat(np.arange(strata), size), []
        while len(covered) < samples:
            own = rng.normal(size=strata)[group]
            x, rare = rng.normal(size=len(own)) + own, rng.uniform(size=len(own)) < 0.2
            y, truth = draw(model, np.c_[x, rare, own], np.array([0.5, -2, 0.5]), levels, rng)
            truth = truth[:2] if model == "ordinal" else truth.reshape(-1, 4)[:, 1:3].ravel()
            try:
                found = FITS[model](np.c_[x, rare], y, strata=group)
            except sf.InputError:  # some coefficient has no information at all
                refused += 1
                continue
            if len(found.coef) == len(truth):
                lower, upper = found.conf_int().T
                covered.append(
                    np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper))
                )
                separated += bool(found.separation)
                if not np.isnan(lower).any():
                    jointly.append(found.contrast(np.eye(len(truth)), null=truth).pvalue > 0.05)
        rates = 100 * np.nanmean(covered, axis=0).reshape(-1, 2).T
        shares = 100 * np.array([refused / (samples + refused), separated / samples])
        cells = [model.capitalize(), strata, size, levels, *(f"{share:.0f}" for share in shares)]
        cells += [", ".join(f"{rate:.1f}" for rate in column) for column in rates]
        cells += [f"{100 * np.mean(share):.1f}" for share in (jointly, np.isnan(covered))]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def slopes(samples: int) -> None:
    """Normal columns, of which every other has this effect. The levels are equally common."""
    print(
        "| Rows | Slopes | Levels | Effect | Slopes of 0 | The others |\n|--:|--:|--:|--:|--:|--:|"
    )
    for rows, width, levels, effect in SLOPES_DESIGNS:
        rng, covered = np.random.default_rng(0), list[Any]()
        truth = effect * (np.arange(width) % 2)
        latent = np.linalg.norm(truth) * rng.normal(size=100_000) + rng.logistic(size=100_000)
        cuts = np.quantile(latent, np.arange(1, levels) / levels)
        for _ in range(samples):
            X = rng.normal(size=(rows, width))
            found = sf.arrays.ordinal(X, np.digitize(X @ truth + rng.logistic(size=rows), cuts))
            lower, upper = found.conf_int(terms=found.names[:2]).T
            covered.append((lower <= truth[:2]) & (truth[:2] <= upper))
        null, others = 100 * np.mean(covered, axis=0)
        print(f"| {rows} | {width} | {levels} | {effect} | {null:.1f} | {others:.1f} |", flush=True)


def hard_case(model: str, seed: int) -> tuple[Floats, Any]:
    """Few rows, strong effects, and rare, skewed or nearly collinear columns."""
    rng = np.random.default_rng(seed)
    while True:
        rows, width = rng.choice([10, 20, 50]), rng.integers(1, 5)
        columns = [
            rng.normal(size=rows),
            rng.permutation(rows) < rng.integers(1, 4),
            rng.lognormal(0, 2, rows),
            rng.standard_cauchy(rows),
        ]
        X = np.column_stack(columns)[:, rng.permutation(4)[:width]]
        if width > 1 and rng.uniform() < 0.25:
            X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
        slopes = rng.normal(0, rng.choice([1, 5]), width)
        y = draw(model, X, slopes, rng.integers(3, 6), rng, 10 ** rng.uniform(-1.5, 2))[0]
        if len(set(y)) > 1:
            return X, y


def hard(samples: int) -> None:
    print("| Model | Cases | Converged |\n|---|--:|--:|")
    for model, fit in FITS.items():
        failures = Counter[str]()
        for seed in range(samples):
            stage = "fit"
            try:
                found = fit(*hard_case(model, seed), cov="model")
                stage = "limits or tests"
                found.table(terms=found.names[seed % len(found.names)])  # in turn, to save time
                stage = "separation"
                found.separation  # noqa: B018
            except sf.ConvergenceError:
                failures[stage] += 1
                print(f"{model}, seed {seed}: {stage}", file=sys.stderr)
        print(f"| {model} | {samples} | {samples - failures.total()} |", flush=True)


if __name__ == "__main__":
    study, numbers = sys.argv[1] if sys.argv[1:] else "speed", list(map(int, sys.argv[2:]))
    if study == "speed":
        speed(numbers)
    else:
        studies = {"coverage": coverage, "within": within, "slopes": slopes, "hard": hard}
        studies[study](numbers[0] if numbers else 300)
