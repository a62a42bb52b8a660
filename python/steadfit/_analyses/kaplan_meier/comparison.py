"""The log-rank test of equal hazards, and Gray's (1988) test of equal cumulative incidence."""

import numpy as np
from scipy import special

from steadfit import _core
from steadfit._base import InputError, Ints
from steadfit._inference.significance import Test, format_pvalue, p_relation

_NO_VARIANCE = 1e-10  # relative to the largest


class CurvesTest(Test):
    """Its `method` is `"log-rank"` or `"gray"`."""

    def __repr__(self) -> str:
        name, p = "Gray's" if self.method == "gray" else "Log-rank", format_pvalue(self.pvalue)
        return f"{name} test: chi-square({self.df}) = {self.statistic:.4g}, {p_relation(p)}"


def compare(rows: _core.FollowUp, group: Ints, strata: Ints | None, *, has_competing: bool) -> Test:
    score, variance = rows.scores(group, strata)
    values, axes = np.linalg.eigh(variance)
    seen = values > _NO_VARIANCE * max(values[-1], 1e-3)
    if not seen.any():
        raise InputError(
            "The groups cannot be compared: that needs an event while rows of two groups are at "
            "risk, in one stratum. Put a column with two or more values on the right of the ~."
        )
    statistic, df = float(np.sum((score @ axes)[seen] ** 2 / values[seen])), int(seen.sum())
    pvalue = float(special.chdtrc(df, statistic))
    return CurvesTest(statistic, df, pvalue, "gray" if has_competing else "log-rank")
