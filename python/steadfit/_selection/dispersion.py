"""Whether counts vary more than the Poisson likelihood allows."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._estimate import Estimate

_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Dispersion:
    """Pearson's estimate, from the full model."""

    value: float
    df: int

    @property
    def is_excessive(self) -> bool:
        return bool(special.chdtrc(self.df, self.value * self.df) < _SIGNIFICANCE)


def poisson_dispersion(estimate: Estimate) -> Dispersion | None:
    """None for other families, and when no degrees of freedom are left to estimate it."""
    rows, df = estimate.problem.rows, estimate.residual_df
    if estimate.problem.spec.family != "poisson" or df < 1:
        return None
    mean = np.maximum(np.exp(estimate.eta), np.finfo(float).tiny)
    average = np.average((rows.y - mean) ** 2 / mean, weights=rows.repeats)
    return Dispersion(float(average) * rows.observations / df, df)
