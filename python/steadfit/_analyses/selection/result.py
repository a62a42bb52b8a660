"""The result of a search for the best subsets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from scipy import special

from steadfit._analyses.effects import with_same_covariance
from steadfit._analyses.resampling import draws_and_seed
from steadfit._base import counted
from steadfit._inference.criteria import IS_PENALIZED
from steadfit._inference.refits import fit_terms
from steadfit._result.fit import Fit
from steadfit._summary.sheet import Sheet

from .stability import Stability, stability
from .terms import Terms, sum_of

if TYPE_CHECKING:
    import pandas as pd

# The criteria that divide the log-likelihood by the dispersion, and those that they adapt.
QUASI = {"QAICF": "AICF", "QBICF": "BICF"}
_MOST_PRINTED = 30
_SIGNIFICANCE = 0.01  # of overdispersion


class Dispersion(NamedTuple):
    """Pearson's estimate, from the full model."""

    value: float
    df: int

    @property
    def is_excessive(self) -> bool:
        return bool(special.chdtrc(self.df, self.value * self.df) < _SIGNIFICANCE)


class Ranked(NamedTuple):
    terms: tuple[str, ...]
    p: int
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The best subsets of a fit's terms. It prints as a table, and as HTML in a notebook.

    Attributes:
        criterion: The name of the criterion.
        examined: How many fits the search made, counting the rough ones that gave its bounds.
    """

    _full: Fit
    criterion: str
    _terms: Terms
    _ranked: Sequence[Ranked]
    examined: int
    _dispersion: Dispersion | None

    @property
    def ranking(self) -> pd.DataFrame:
        """A frame, best first, of `terms` (a tuple), `p`, `value` and `delta`.

        `p` counts the coefficients, and `delta` is the value less the best one.
        """
        import pandas as pd

        ranking = pd.DataFrame(self._ranked)
        return ranking.assign(delta=ranking["value"] - self._ranked[0].value)

    @cached_property
    def best(self) -> Fit:
        """The best model, on the same rows and with the same kind of covariance.

        Its limits and p-values ignore the selection, as its summary says.
        """
        full = self._full._estimate
        problem = replace(full.problem, chosen_by=self.criterion)
        estimate = fit_terms(problem, full.columns, self._ranked[0].terms)
        return with_same_covariance(self._full, estimate)

    def stability(self, draws: int = 1000, seed: int = 0) -> Stability:
        """Repeat the search in bootstrap samples, for limits that allow for the choosing.

        Args:
            draws: How many samples. Each costs about one search.
            seed: The same seed gives the same result, for any number of threads.
        """
        is_quasi, dispersion = self.criterion in QUASI, self._dispersion
        scale = max(1.0, dispersion.value) if is_quasi and dispersion else 1.0
        search = self._terms, QUASI.get(self.criterion, self.criterion), scale
        return stability(self._full, self.best, *search, *draws_and_seed(draws, seed))

    def __repr__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    def _sheet(self) -> Sheet:
        problem, least = self._terms.problem, self._ranked[0].value
        title = f"Best subsets by {self.criterion}: {problem.spec.name}"
        sizes = [counted(len(problem.rows), "row")]
        if self._full.events is not None:
            sizes.append(counted(self._full.events, "event"))
        facts = [", ".join([*sizes, f"{counted(len(self._terms.bits), 'term')} to choose from"])]
        if self._terms.kept:
            facts.append(f"In every model: {sum_of(self._terms.labels(0))}")
        rows = [
            (sum_of(terms), str(p), f"{value:.2f}", f"{value - least:.2f}")
            for terms, p, value in self._ranked[:_MOST_PRINTED]
        ]
        return Sheet(title, facts, ("terms", "p", self.criterion, "delta"), rows, [*self._notes()])

    def _notes(self) -> Iterator[str]:
        if len(self._ranked) > _MOST_PRINTED:
            yield f"The first {_MOST_PRINTED} of {len(self._ranked):,} are shown: see .ranking."
        if IS_PENALIZED.get(self.criterion):
            yield (
                f"{self.criterion} misleads, and is for comparison with SAS only. It subtracts the "
                "log-determinant of the information, which depends on the columns' units and grows "
                "like p log n. So AIC* picks the largest model once n is large, and BIC* does not "
                "settle on the true one. Use AICF or BICF."
            )
        if self._dispersion is not None:
            yield self._dispersion_note(self._dispersion)
        elif self._full._covariance.checks_trials:
            yield (
                f"{self.criterion} takes a row's trials to be independent, although "
                "the fit's limits do not. If they are alike, large models are favoured."
            )
        elif self._full._covariance.kind.startswith("HC"):
            is_linear = self._terms.problem.kind.is_quadratic
            assumed = "errors of equal variance" if is_linear else "the model's own variance"
            yield f"{self.criterion} assumes {assumed}, although the standard errors do not."
        yield (
            "The p-values and limits of a selected model ignore the selection, so they overstate "
            "the evidence for its terms. stability() allows for it."
        )

    def _dispersion_note(self, dispersion: Dispersion) -> str:
        found = f"The full model's Pearson dispersion is {dispersion.value:.2f}"
        if self.criterion in QUASI:
            return f"{found}. The log-likelihood is divided by {max(1, dispersion.value):.2f}."
        if not dispersion.is_excessive:
            return f"{found}. {self.criterion} assumes the Poisson value of 1."
        return (
            f"The counts are overdispersed. {found}, where {self.criterion} assumes 1, so this "
            f"ranking favours models that are too large. Use criterion='Q{self.criterion[:3]}F'."
        )
