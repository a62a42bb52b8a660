"""What all generalized linear models share. A family says the rest."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints
from steadfit._data.blocks import Columns
from steadfit._data.options import choice
from steadfit._data.rows import Rows
from steadfit._models.fitted import Fitted
from steadfit._models.kind import Covariances, Kind

_SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "HC4", "HC4m", "HC5", "CR0", "CR1", "CR2", "CR3")
ROBUST_BY_DEFAULT = Covariances("HC3", "CR2", ("model", *_SANDWICHES, "HAC"), None, True)


class Terms(NamedTuple):
    """For one observation of weight 1."""

    mean: Floats
    loglik: Floats  # less that of a perfect fit to a single observation
    score: Floats
    weight: Floats


class Glm(Kind):
    links: tuple[str, ...]  # the first is the default
    is_timed = False
    row_residuals: tuple[str, ...] = ("pearson", "deviance", "response")
    residual_kinds: tuple[str, ...] = ("response", "pearson", "deviance")

    def __init__(self, link: object = None) -> None:
        self.link = self.links[0] if link is None else choice(link, "link", self.links)

    @property
    def core_family(self) -> tuple[str, str]:
        """The core's names for the family and the link."""
        return self.family, self.link

    def terms(self, eta: Floats, y: Floats) -> Terms:
        return Terms(*_core.family_terms(*self.core_family, eta, y))

    def build(
        self,
        blocks: Sequence[Columns],
        rows: Rows,
        weights: Floats | None,
        intercept: bool,
        threads: int,
    ) -> _core.Model:
        outcome = *self.core_family, rows.response, weights, rows.offset
        return _core.Glm(blocks, len(rows), intercept, *outcome, threads, rows.trials is not None)

    def squared_scores(self, rows: Rows) -> Floats:
        y = rows.response
        squares: Floats = (y - np.average(y, weights=rows.total_weights)) ** 2
        return squares if rows.trials is None else squares + y * (1 - y)

    def shared_constants(self, rows: Rows, intercept: bool) -> Ints | None:
        return np.zeros(len(rows), np.int64) if intercept else None

    def sample_size(self, rows: Rows) -> int:
        return rows.observations

    def predictors(self, fit: Fitted) -> Floats:
        """Each row's whole linear predictor."""
        return fit.eta

    def residuals(self, fit: Fitted, kind: str) -> Floats:
        rows, y = fit.rows, fit.rows.response
        terms = self.terms(self.predictors(fit), y)
        if kind == "response":
            return y - terms.mean
        if kind == "pearson":  # score / √weight is (y - μ) / √V, without the cancellation in 1 - μ
            with np.errstate(divide="ignore"):
                unit = np.divide(
                    terms.score, np.sqrt(terms.weight), np.zeros(len(y)), where=terms.score != 0
                )
        else:
            unit = np.sign(terms.score) * np.sqrt(np.maximum(self.unit_deviance(y, terms), 0))
        if fit.weights is not None:
            unit *= np.sqrt(fit.weights / (1 if rows.frequencies is None else rows.frequencies))
        return np.asarray(unit)

    def unit_deviance(self, y: Floats, terms: Terms) -> Floats:
        return -2 * terms.loglik

    def pearson_dispersion(self, fit: Fitted) -> float:
        return fit.total(self._pearson_squares) / fit.residual_df

    def _pearson_squares(self, fit: Fitted) -> float:
        squares, counts = self.residuals(fit, "pearson") ** 2, fit.rows.frequencies
        return float(squares.sum() if counts is None else squares @ counts)

    def risk_sums(self, fit: Fitted, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} is for Cox fits, and this is a {self.wording.short} fit. Fit times to "
            "an event with cox()."
        )

    def for_drawing(self) -> Kind:
        return self


def exponential(eta: Floats) -> tuple[Floats, Floats]:
    """The inverse of the log link, and its derivative."""
    with np.errstate(over="ignore"):
        mean = np.exp(eta)
    return mean, mean
