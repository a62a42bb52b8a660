"""The whitened directions that one row or cluster alone determines. A sandwich is blind in them."""

from collections.abc import Sequence

import numpy as np

from steadfit._base import Bools, Floats

# A contrast may have this part of its model-based variance in blind directions.
_NEGLIGIBLE = 1e-6
_PROBES = 8


def basis_of(directions: Sequence[Floats]) -> Floats | None:
    """Orthonormal rows that span the directions, which may repeat."""
    if not directions:
        return None
    units = _of_unit_length(np.array(directions))
    if len(units) <= units.shape[1] and np.abs(units @ units.T - np.eye(len(units))).max() < 1e-10:
        return units  # as those of different clusters usually are
    _, lengths, axes = np.linalg.svd(units, full_matrices=False)
    basis: Floats = axes[lengths > 1e-4]
    return basis


def touches(contrasts: Floats, basis: Floats) -> Bools:
    """Which whitened contrasts reach into the span of these orthonormal rows."""
    reaches = plainly_touches(contrasts, basis)
    rest = contrasts[~reaches]
    inside = np.square(rest @ basis.T).sum(axis=1)
    reaches[~reaches] = inside > _NEGLIGIBLE * np.square(rest).sum(axis=1)
    return reaches


def plainly_touches(contrasts: Floats, directions: Floats) -> Bools:
    """Most of those, and no others, from a few mixtures of directions that may be hundreds."""
    if len(directions) > _PROBES:
        directions = np.random.default_rng(0).normal(size=(_PROBES, len(directions))) @ directions
    inside = np.square(contrasts @ _of_unit_length(directions).T).max(axis=1, initial=0)
    reaches: Bools = inside > 2 * _NEGLIGIBLE * np.einsum("ij,ij->i", contrasts, contrasts)
    return reaches


def _of_unit_length(rows: Floats) -> Floats:
    units: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return units
