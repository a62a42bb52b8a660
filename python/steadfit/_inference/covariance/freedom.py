"""Degrees of freedom that match the mean and variance of a sandwich's variance."""

from dataclasses import dataclass

import numpy as np

from steadfit import _core
from steadfit._base import Floats, InputError, Ints
from steadfit._base.sizes import MAX_DF_TERMS
from steadfit._inference.estimate import Estimate

from .blind import plainly_touches

# The values that the core may hold for the contrasts of one pass: 128 MB, and at most 1 GB.
_USUAL_VALUES = 1 << 24
_MOST_VALUES = 1 << 27
_CLUSTERS_AT_ONCE = 64  # the fewest for which the core holds each contrast's terms
_MOST_PRODUCTS = 1e14  # for all contrasts' degrees of freedom: about a quarter of an hour
_UNBIASED = 1e-9
_FEWEST_SCREENED = 32  # contrasts, for a first pass to pay


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """Contrasts are whitened, one a row. With two ways of clustering, the smaller result holds."""

    estimate: Estimate
    clusters: tuple[Ints, ...]
    power: float

    def each(self, contrasts: Floats) -> Floats:
        clusters = sum(int(codes.max()) + 1 for codes in self.clusters)
        if len(contrasts) > len(self.estimate.coef) and len(contrasts) * clusters > MAX_DF_TERMS:
            raise InputError(
                f"Degrees of freedom for {len(contrasts):,} rows over {clusters:,} clusters would "
                "take too long. Ask for fewer rows at a time, or use cov='CR1'."
            )
        core = self.estimate.sandwich()
        ways = [meat_and_df(core, codes, self.power, contrasts)[1] for codes in self.clusters]
        df: Floats = np.min(ways, axis=0)
        return df

    def joint(self, contrasts: Floats) -> float:
        """Those of the Wishart distribution that Pustejovsky and Tipton's HTZ test assumes."""
        count, size = contrasts.shape
        most_clusters = max(int(codes.max()) + 1 for codes in self.clusters)
        if count * size * min(most_clusters, count * size / 2) > _MOST_VALUES:
            raise InputError(
                f"A small-sample joint test of {count:,} among {size:,} coefficients would need "
                "over 1 GB. Test fewer at a time, or use cov='CR1' with so many clusters."
            )
        core, variance = self.estimate.sandwich(), 0.0
        for codes in self.clusters:
            moments = core.cluster_meat(codes, self.power, contrasts, count)
            mean = moments.mean.reshape(count, count)
            if np.abs(mean - np.eye(count)).max() > _UNBIASED:  # CR2 usually needs no second pass
                standard = np.linalg.solve(np.linalg.cholesky(mean), contrasts)
                moments = core.cluster_meat(codes, self.power, standard, count)
            variance = max(variance, moments.variance.item())
        return float(count * (count + 1) / variance)


def plain_df(estimate: Estimate) -> float:
    return estimate.residual_df if estimate.kind.estimates_dispersion else np.inf


def meat_and_df(
    core: _core.Sandwich, codes: Ints, power: float, contrasts: Floats
) -> tuple[_core.Meat, Floats]:
    """One way's meat, and each contrast's degrees of freedom, from as few passes as fit."""
    size, clusters = contrasts.shape[1], int(codes.max()) + 1
    # Memory in proportion to the design keeps the passes few when every row is a contrast.
    room = max(_USUAL_VALUES, 2 * len(codes) * size)
    batch = max(1, room // (size * min(size + _CLUSTERS_AT_ONCE, clusters)))
    df, wanted = np.ones(len(contrasts)), np.arange(len(contrasts))
    if min(contrasts.shape) >= _FEWEST_SCREENED:  # levels within clusters have no errors to judge
        blind = core.cluster_meat(codes, power, contrasts[:0], 1).meat.blind
        wanted = wanted[~plainly_touches(contrasts, np.reshape(blind, (-1, size)))]
    if len(wanted) * clusters * size**2 > _MOST_PRODUCTS:
        raise InputError(
            f"With {size:,} coefficients and {clusters:,} clusters, Satterthwaite's degrees of "
            "freedom would take too long. Use cov='CR1', which is sound with many clusters."
        )
    for first in range(0, max(1, len(wanted)), batch):
        part = wanted[first : first + batch]
        result = core.cluster_meat(codes, power, contrasts[part], 1)
        variance = np.where(result.variance > 0, result.variance, np.inf)
        df[part] = 2 * result.mean[:, 0] ** 2 / variance
    return result.meat, np.maximum(df, 1)
