"""Checks of the options that choose a model."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from .._errors import InputError
from .._limits import MAX_THREADS
from .._problem import Spec
from .._wording import listing

LINKS = {"binomial": ("logit", "probit", "cloglog"), "poisson": ("log",)}


def choice(value: object, name: str, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        options = listing(list(allowed), limit=20)
        raise InputError(f"{name}={listing([value])} is not known. Choose from {options}.")
    return value


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {listing([value])}.")
    return bool(value)


def optional_text(value: object, name: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise InputError(f"{name} must be text, not {type(value).__name__}.")


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (is_integer and least <= value <= most):
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {listing([value])}."
        )
    return operator.index(value)


def confidence_level(level: object) -> float:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {listing([level])}.")
    return float(level)


def cox_spec(ties: object, firth: object, threads: object) -> Spec:
    ties = choice(ties, "ties", ("efron", "breslow"))
    return Spec("cox", "log", ties, flag(firth, "firth"), False, _threads(threads))


def glm_spec(
    family: object, link: object, firth: object, intercept: object, threads: object
) -> Spec:
    if isinstance(family, str) and family == "gaussian":
        raise InputError("family='gaussian' is least squares. Use ols() for it.")
    family = choice(family, "family", LINKS)
    link = LINKS[family][0] if link is None else choice(link, "link", LINKS[family])
    return Spec(
        family, link, None, flag(firth, "firth"), flag(intercept, "intercept"), _threads(threads)
    )


def ols_spec(intercept: object, threads: object) -> Spec:
    return Spec(
        "gaussian", "identity", None, False, flag(intercept, "intercept"), _threads(threads)
    )


def _threads(threads: object) -> int | None:
    return None if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)
