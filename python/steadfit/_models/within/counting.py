"""Counts of groups, and of those that carry information."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType

import numpy as np

from steadfit import _core
from steadfit._base import Bools, InputError, Ints, counted
from steadfit._data.rows import Rows
from steadfit._models.glm.model import Glm
from steadfit._models.kind import NullLaws

NO_NULL_LAWS = NullLaws((), (), is_cosine=False)
NO_INTERCEPTS: Mapping[str, str] = MappingProxyType(
    {
        "standardize": "It needs the groups' intercepts, which this fit does not estimate. If the "
        "groups are large, fit with C(g) in place of strata(g).",
        **dict.fromkeys(
            ("validate", "stability"),
            "It resamples rows, which would break up the groups. Compare the aicf or bicf of a few "
            "fits.",
        ),
    }
)
CROSSED = " once the absorbed effects are taken out"  # where a column must vary


def informative_rows(model: _core.Model) -> Bools:
    assert isinstance(model, _core.GroupedModel)
    return model.informative()


def rows_with_information(kind: Glm, rows: Rows, factors: list[Ints]) -> Bools:
    """The same, before there is a model."""
    outcome = rows.response, rows.repeats
    return _core.rows_with_information(len(rows), *kind.core_family, factors, *outcome)


def require_information(model: _core.GroupedModel, need: str) -> None:
    if not model.informative_count:
        raise InputError(
            f"No group carries information, which takes {need}. Check the outcome, and that the "
            "groups are not labels of single rows."
        )


def distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether the rows of each inner level share their outer one."""
    of_level = np.empty(inner.max() + 1, outer.dtype)
    of_level[inner] = outer
    return bool((of_level[inner] == outer).all())


class Counts:
    """What the `Groups` of these models share."""

    def __init__(self, rows: Rows, model: _core.Model) -> None:
        self.rows, self.informative = rows, informative_rows(model)
        self.used = slice(None) if self.informative.all() else self.informative

    def observations_in(self, chosen: Bools) -> int:
        repeats = self.rows.repeats
        return int(np.count_nonzero(chosen)) if repeats is None else round(repeats[chosen].sum())

    @cached_property
    def informative_observations(self) -> int:
        return self.observations_in(self.informative)

    def counts_text(self, crossed: str) -> str:
        factors, idle = self.rows.factors, int(np.count_nonzero(~self.informative))
        levels = [distinct(codes) for codes in factors]
        lost = sum(levels) - sum(distinct(codes[self.used]) for codes in factors)
        if len(factors) == 1:
            text = f"{levels[0]:,} {'stratum' if levels[0] == 1 else 'strata'}"
        else:
            text = f"{' + '.join(f'{count:,}' for count in levels)} {crossed}"
        return f"{text} ({lost:,} without information: {counted(idle, 'row')})" if idle else text

    def cluster_count(self, codes: Ints) -> int:
        if (count := distinct(codes[self.used])) < 2:
            raise InputError(
                "All the groups that carry information lie in one cluster, and a sandwich needs "
                "at least two. Use cov='model', without cluster=."
            )
        return count
