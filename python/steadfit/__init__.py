"""Regression inference that stays right where the textbook fit breaks."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import arrays
from ._errors import ConvergenceError, InputError, SeparationError
from ._from_formula import cox, glm, logistic, ols
from ._results.fit import Fit
from ._results.tests import Contrast, Test

__version__ = "0.1.0"

# Loaded on first use, because they bring pandas, matplotlib or scikit-learn with them.
_HOMES = {
    "HAC": "._covariance",
    "CollinearityTest": "._collinearity",
    "collinearity_test": "._collinearity",
    "Selection": "._selection",
    "select": "._selection",
    "scan": "._scan",
    "Standardized": "._analyses.standardize",
    "standardize": "._analyses.standardize",
    "subgroups": "._analyses.subgroups",
    "univariable": "._analyses.univariable",
    "paper_table": "._reports.paper",
}

__all__ = [
    "Contrast",
    "ConvergenceError",
    "Fit",
    "InputError",
    "SeparationError",
    "Test",
    "arrays",
    "cox",
    "glm",
    "logistic",
    "ols",
]

if not _TYPE_CHECKING:

    def __getattr__(name):
        if name in ("estimators", "plot"):
            return _import_module(f".{name}", __name__)
        if name in _HOMES:
            return getattr(_import_module(_HOMES[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
