"""Grambsch and Therneau's (1994) test that hazards are proportional.

Each coefficient is given a slope on a function g of time, and the slopes get a score test.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from steadfit._base import Floats, InputError, frame_text
from steadfit._data.follow_up import stop_times
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._data.times import time_ranks
from steadfit._inference.covariance import Covariance
from steadfit._inference.covariance.bartlett import bartlett_factor
from steadfit._inference.covariance.two_way import TwoWay
from steadfit._models import Problem
from steadfit._models.cox.sums import CoxSums
from steadfit._result.predictions.variance import Units, groupings_of, is_robust

if TYPE_CHECKING:
    import pandas as pd

# Whitened, and with g standardized, a slope's information is of order 1.
_NO_INFORMATION = 1e-9


@dataclass(frozen=True, eq=False)
class PHCheck:
    """Tests of proportional hazards. A small p-value says that a hazard ratio changes with time.

    Attributes:
        table: A frame of `statistic, df, pvalue` for each term, and last for all of them at once,
            as `GLOBAL`. `df` counts only the slopes that the data can show; with none, `pvalue`
            is 1. With G clusters the statistic is Hotelling's F, on `df` and a further column
            `df_denominator` = G - `df`. It is NaN unless the clusters outnumber the slopes.
        residuals: The scaled Schoenfeld residuals: a frame with a column for each coefficient and
            a row for each event, indexed and sorted by time. Their smooth estimates the
            coefficient at each time.
        transformed_time: The scale on which the trend was tested, for each of those rows.
        weights: Each of those rows' weight times its frequency, for such a smooth.
        transform: The name of that scale.
        robust: Whether the variance of the score is a sandwich.
        scaled: Whether the statistics have Bartlett's factor for a model with many columns.
        remedy: What to fit instead, if a test rejects at 5%.
    """

    table: pd.DataFrame
    residuals: pd.DataFrame
    transformed_time: Floats
    weights: Floats
    transform: str
    robust: bool
    scaled: bool = False
    remedy: str = ""

    @property
    def pvalue(self) -> float:
        """That of the global test."""
        return float(self.table["pvalue"].iloc[-1])

    def __repr__(self) -> str:
        title = f"{'Robust score' if self.robust else 'Score'} tests of proportional hazards"
        body = frame_text(self.table, names=False)
        if self.table["pvalue"].isna().any():
            body += "\nNaN: a test needs more clusters than it has degrees of freedom."
        if self.scaled:
            body += (
                "\nWith under 15 rows a column (steadfit's own cutoff), the statistics have "
                "Bartlett's (1937) factor.\nmethod='score' leaves it out."
            )
        body += f"\n{self.remedy}" * bool(self.remedy)
        return f"{title}, against a trend on the {self.transform!r} scale of time\n{body}"


@dataclass(frozen=True)
class _Slopes:
    """The slopes' score and its variance, whitened, and net of estimating the coefficients."""

    score: Floats
    information: Floats
    variance: Floats
    clusters: int | None = None  # with two ways, the smaller number

    def test(self, directions: Floats, subjects: float) -> dict[str, float]:
        basis = np.linalg.qr(directions)[0]
        statistic, df = self._chi_square(basis, self.variance)
        if self.clusters is None:
            statistic *= float(bartlett_factor(subjects, len(self.score), df, added=df))
            pvalue = float(special.chdtrc(df, statistic)) if df else 1.0
            return {"statistic": statistic, "df": df, "pvalue": pvalue}
        # The sandwich's own rank is below the number of clusters, however many the slopes.
        slopes = self._chi_square(basis, self.information)[1]
        if slopes >= self.clusters:
            return {"statistic": math.nan, "df": slopes, "df_denominator": 0, "pvalue": math.nan}
        spare = self.clusters - df
        statistic *= spare / (self.clusters * max(df, 1))
        pvalue = float(special.fdtrc(df, spare, statistic)) if df else 1.0
        return {"statistic": statistic, "df": df, "df_denominator": spare, "pvalue": pvalue}

    def _chi_square(self, basis: Floats, variance: Floats) -> tuple[float, int]:
        values, axes = np.linalg.eigh(basis.T @ variance @ basis)
        seen = values > _NO_INFORMATION
        return float(np.sum((self.score @ basis @ axes)[seen] ** 2 / values[seen])), int(seen.sum())


def check_ph(covariance: Covariance, transform: str, method: str | None) -> PHCheck:
    import pandas as pd

    is_textbook = method is not None and choice(method, "method", ("score",))
    subjects = math.inf if is_textbook else covariance.subjects
    estimate = covariance.estimate
    sums, problem = estimate.kind.risk_sums(estimate, "check_ph()"), estimate.problem
    if not problem.names:
        raise InputError("The model has no terms whose hazard ratio could change. Add one.")
    scale = _transformed(
        problem.rows, choice(transform, "transform", ("km", "rank", "identity", "log"))
    )
    slopes = _slopes(covariance, sums, sums.for_risk_rows(scale))

    groups = [*map(list, problem.terms.values()), list(range(len(problem.names)))]
    tests = [slopes.test(estimate.factor[:, columns], subjects) for columns in groups]
    index = pd.Index([*problem.terms, "GLOBAL"], name="term")
    table = pd.DataFrame(tests, index)

    order = stop_times(problem.rows)[sums.events].argsort(kind="stable")
    events = sums.events[order]
    times = pd.Index(stop_times(problem.rows)[events], name="time")
    residuals = pd.DataFrame(sums.scaled_schoenfeld()[order], times, list(problem.names))
    robust = is_robust(covariance)
    remedy = _remedy(problem, table["pvalue"].iloc[:-1])
    weights, scaled = sums.weights[events], subjects < math.inf
    return PHCheck(table, residuals, scale[events], weights, transform, robust, scaled, remedy)


def _remedy(problem: Problem, pvalues: pd.Series[float]) -> str:
    """For the term with the smallest p-value."""
    if not pvalues.min() < 0.05:
        return ""
    term, encoder = str(pvalues.idxmin()), problem.encoder
    text = f"The ratio of {term} may change with time."
    if "plot.hazard_ratio" in problem.kind.refusals:
        return f"{text} A factor can move into the strata; otherwise read its ratio as an average."
    if encoder is None or (time := encoder.parsed.outcome["time"]).code is not None:
        return f"{text} With the time as a column, a formula can let it: x + x:log(time)."
    source = next(own.source for own in encoder.parsed.terms if own.label == term)
    clock = time.label if time.label.isidentifier() else f"`{time.variables[0]}`"
    if stop_times(problem.rows).min() > 0:
        clock = f"log({clock})"
    return f"{text} Add {source}:{clock} to the formula, and see plot.hazard_ratio()."


def _transformed(rows: Rows, transform: str) -> Floats:
    """g at each row's time. As in R it ignores strata and weights, but frequencies count."""
    time, events = stop_times(rows), rows.y > 0
    ranks = time_ranks(time if rows.start is None else np.concatenate([time, rows.start]))
    stop, size = ranks[: len(time)], int(ranks.max()) + 1
    if np.ptp(stop[events]) == 0:
        raise InputError("All the events are at one time, so no change over time can be seen.")
    if transform == "identity":
        return time
    if transform == "log":
        if time[events].min() <= 0:
            raise InputError("transform='log' needs event times above 0. Use transform='km'.")
        return np.log(np.where(events, time, 1))

    copies = rows.copies
    ending = np.bincount(stop, copies, size)
    if transform == "rank":
        return np.asarray(ending.cumsum() - (ending - 1) / 2)[stop]
    starting = 0 if rows.start is None else np.bincount(ranks[len(time) :], copies, size)
    at_risk = (ending - starting)[::-1].cumsum()[::-1]
    hazard = np.bincount(stop, copies * rows.y, size) / np.maximum(at_risk, 1)
    return np.concatenate([[0], 1 - np.cumprod(1 - hazard)])[stop]


def _slopes(covariance: Covariance, sums: CoxSums, g: Floats) -> _Slopes:
    count, root = sums.count, covariance.estimate.root
    if np.ptp(g) == 0:
        raise InputError("This transform gives all the events one value. Use transform='rank'.")
    g = (g - np.average(g, weights=count)) / np.ptp(g)  # squares of raw times may underflow
    g /= np.sqrt(np.average(g**2, weights=count))
    Z, means = sums.X @ root, sums.means @ root
    counts = np.column_stack([count, count * g, count * g**2])
    expected = sums.up(counts)
    shared, own = (
        (Z.T * expected[:, power]) @ Z - (means.T * counts[:, power]) @ means for power in (1, 2)
    )
    observed = sums.weights[sums.events, None] * (sums.schoenfeld @ root)
    g_observed = sums.at_events(g[:, None]) * observed
    # With Firth's penalty the coefficients' own score is not 0, so its effect is taken out.
    score = g_observed.sum(axis=0) - observed.sum(axis=0) @ shared
    information = own - shared @ shared
    if not is_robust(covariance):
        return _Slopes(score, information, information)

    terms = sums.up(counts[:, 1:2] * means - counts[:, :1] * means @ shared)
    terms -= expected[:, 1:2] * Z - expected[:, :1] * Z @ shared
    terms[sums.events] += g_observed - observed @ shared
    clusters = int(covariance.cluster_df) + 1 if covariance.clusters else None
    return _Slopes(score, information, _meat(covariance, terms), clusters)


def _meat(covariance: Covariance, terms: Floats) -> Floats:
    repeats = covariance.estimate.problem.rows.repeats
    totals = (Units(codes, repeats).totals(terms) for codes in groupings_of(covariance))
    if covariance.clusters:  # Uncentred, the statistic could not exceed the number of clusters.
        totals = (total - total.mean(axis=0) for total in totals)
    meats = [total.T @ total for total in totals]
    if len(meats) == 1:
        return meats[0]
    first, second, shared = meats
    return TwoWay(first, second, shared, np.zeros_like(shared)).within(np.eye(len(shared)))
