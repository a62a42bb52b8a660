"""Regression inference that stays right where the textbook fit breaks."""

import importlib
import typing

from . import arrays, types
from ._base import VERSION, ConvergenceError, InputError, SeparationError
from ._fitting.categories import multinomial, ordinal
from ._fitting.formulas import cox, fine_gray, glm, logistic, ols
from ._inference.covariance import HAC
from ._inference.significance import Contrast, Test
from ._result.fit import Fit
from ._result.predictor import Predictor, load
from ._result.proportional_odds import ProportionalOddsCheck

__version__ = VERSION

__all__ = [
    "HAC",
    "CollinearityTest",
    "Concordance",
    "Contrast",
    "ConvergenceError",
    "Fit",
    "Genotypes",
    "InputError",
    "KaplanMeier",
    "PHCheck",
    "PaperTable",
    "Pooled",
    "Predictor",
    "ProportionalOddsCheck",
    "Selection",
    "SeparationError",
    "Stability",
    "Standardized",
    "Test",
    "Validation",
    "arrays",
    "collinearity_test",
    "cox",
    "effect",
    "fine_gray",
    "glm",
    "kaplan_meier",
    "load",
    "logistic",
    "multinomial",
    "ols",
    "ordinal",
    "paper_table",
    "pool",
    "read_plink",
    "scan",
    "scan_outcomes",
    "select",
    "standardize",
    "subgroups",
    "types",
    "univariable",
    "validate",
]

# The rest are loaded on first use, because they bring pandas, matplotlib or scikit-learn along.
if typing.TYPE_CHECKING:
    from . import estimators as estimators
    from . import plot as plot
    from ._analyses.chosen_values.effect import effect
    from ._analyses.collinearity import CollinearityTest, collinearity_test
    from ._analyses.kaplan_meier import KaplanMeier, kaplan_meier
    from ._analyses.pooling import Pooled, pool
    from ._analyses.scan import scan
    from ._analyses.selection import Selection, Stability, select
    from ._analyses.standardization.standardize import Standardized, standardize
    from ._analyses.subgroups import subgroups
    from ._analyses.univariable import univariable
    from ._analyses.validation import Validation, validate
    from ._data.candidates.plink import Genotypes, read_plink
    from ._fitting.outcomes import scan_outcomes
    from ._paper.table import PaperTable, paper_table
    from ._result.survival.concordance import Concordance
    from ._result.survival.proportionality import PHCheck
else:
    _HOMES = {
        "._analyses.standardization.standardize": ("Standardized", "standardize"),
        "._analyses.chosen_values.effect": ("effect",),
        "._analyses.pooling": ("Pooled", "pool"),
        "._analyses.subgroups": ("subgroups",),
        "._analyses.univariable": ("univariable",),
        "._analyses.collinearity": ("CollinearityTest", "collinearity_test"),
        "._data.candidates.plink": ("Genotypes", "read_plink"),
        "._fitting.outcomes": ("scan_outcomes",),
        "._paper.table": ("PaperTable", "paper_table"),
        "._analyses.kaplan_meier": ("KaplanMeier", "kaplan_meier"),
        "._analyses.scan": ("scan",),
        "._analyses.selection": ("Selection", "Stability", "select"),
        "._analyses.validation": ("Validation", "validate"),
        "._result.survival.concordance": ("Concordance",),
        "._result.survival.proportionality": ("PHCheck",),
    }

    def __getattr__(name):
        if name in ("estimators", "plot"):
            return importlib.import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(home, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
