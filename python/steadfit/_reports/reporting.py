"""The ways in which a fit presents itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from .._results.inference import Inference
from .methods import describe
from .summary import summarize

if TYPE_CHECKING:
    import pandas as pd


class Reporting(Inference):
    __slots__ = ()

    def describe(self) -> str:
        """Sentences for a paper's methods section, true to the options used, with references."""
        return describe(self)

    def __repr__(self) -> str:
        return summarize(self).text()

    def _repr_html_(self) -> str:
        return summarize(self).html()

    # The rest is maketables' plug-in format, through which its ETable compares fits.

    __maketables_default_stat_keys__: ClassVar = ["N", "events", "se_type"]
    __maketables_stat_labels__: ClassVar = {"events": "Events", "aicf": "AICF", "bicf": "BICF"}

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        names = {"estimate": "b", "lower": "ci95l", "upper": "ci95u", "pvalue": "p"}
        table = self.table().rename(columns=names).drop(columns="statistic")
        return table.assign(t=self.coef / self.se).rename_axis("Coefficient")

    @property
    def __maketables_depvar__(self) -> str:
        encoder = self._estimate.problem.encoder
        return "y" if encoder is None else encoder.parsed.outcome_source

    def __maketables_stat__(self, key: str) -> object:
        if key == "se_type":
            return self._covariance.kind
        members = {"N": "n", "events": "events", "ll": "loglik", "aicf": "aicf", "bicf": "bicf"}
        return getattr(self, members[key]) if key in members else None
