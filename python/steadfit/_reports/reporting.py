"""The ways in which a fit presents itself."""

from .._results.inference import Inference
from .summary import summarize


class Reporting(Inference):
    __slots__ = ()

    def __repr__(self) -> str:
        return summarize(self).text()

    def _repr_html_(self) -> str:
        return summarize(self).html()
