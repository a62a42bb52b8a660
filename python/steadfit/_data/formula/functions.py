"""What a formula may call."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from .splines import ns, rcs


@dataclass(frozen=True)
class Categorical:
    """The arguments of `C()`. formulaic's own would build a dummy matrix before any check."""

    data: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None
    spans_intercept: bool = True


def _exp10(x: Any) -> Any:
    return np.power(10.0, x)


FUNCTIONS: dict[str, Any] = {
    # lag() would reach across dropped rows, and hashed() merges levels.
    **{name: value for name, value in TRANSFORMS.items() if name not in ("lag", "hashed", "Q")},
    **{f.__name__: f for f in (abs, bool, float, int, len, list, max, min, range, round, str)},
    "C": Categorical,
    "exp10": _exp10,  # formulaic's is x ** 10.
    "ns": ns,
    "rcs": rcs,
    "sqrt": np.sqrt,
}
MODULES = ("np", "contr")
# Names that make sense as arguments; any other bare name must be a column.
CONSTANTS = ("Treatment", "Poly", "Sum", "Helmert", "Diff", "bool", "float", "int", "str")

_SPLINE = "There are no penalized splines. ns(x, df=4) is another model, without a penalty."
ADVICE = {
    "factor": "Write C(x).",
    "as.factor": "Write C(x).",
    "relevel": 'Write C(x, Treatment("reference")).',
    "c": "Write a list, as in [1, 2].",
    "pspline": _SPLINE,
    "s": _SPLINE,
    "tt": "Use the outcome's time in the term, as in Surv(time, event) ~ x + x:log(time).",
    "ifelse": "Write np.where(condition, a, b).",
    "cluster": "Pass the column to a regression, such as cox(), as its argument cluster=.",
    "cut": "Write C(np.digitize(x, [30, 90], right=True)), with the inner cuts only.",
    "cbind": "Put the successes on the left, and pass successes plus failures as trials= to glm().",
    "lag": "Add the lagged values to the data as a column.",
    "Q": 'It takes one column name in quotes, as in Q("a b").',
    "Surv": "It must be the whole left-hand side, and only of a survival model.",
    "strata": "It must be a term of its own, added with +, or a part of an interaction.",
    "offset": "It must be a term of its own, added with +.",
}
