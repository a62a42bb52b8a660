"""The effect of one variable at chosen values: a ratio, or the curve of a spline."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from steadfit._analyses.pooling import Pooled, fits_of, notes_for_table
from steadfit._base import Floats, InputError
from steadfit._base.progress import progress_bar
from steadfit._data.options import confidence_level, flag
from steadfit._result.fit import Fit, require_fit

from .comparisons import comparisons

COLUMNS = ["estimate", "se", "lower", "upper", "pvalue"]
OUTCOME = "outcome"  # the column for a model that has several sets of slopes


def effect(
    fit: Fit | Pooled,
    exposure: str,
    values: Sequence[object] | None = None,
    *,
    at: Mapping[str, object] | None = None,
    level: float = 0.95,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """The effect of a column at chosen values, through every term that uses it.

    Its limits and tests are of the fit's own kind, as in
    [`Fit.contrast`][steadfit.Fit.contrast]. Offsets are no part of an effect.

    Args:
        fit: Any fit, or pooled fits.
        exposure: A column of the data.
        values: Each is compared with the first. By default a factor's levels, the two values of a
            binary column, or the median and then a grid over the central 95% of the rows.
        at: Values of other columns, as in `{"age": [50, 70]}`. Every combination is used. A column
            that interacts with the exposure is by default held at each of its levels, or at its
            median. An effect that changes with time needs the time's column here.
        level: The confidence level.
        exponentiate: Give the estimate and its limits as ratios. `se` stays on the log scale.

    Returns:
        A frame with a column for the exposure and for each that is held, and `estimate, se, lower,
        upper, pvalue`. `attrs["reference"]` is the first value. Where the model cannot tell a value
        from that one, the effect is exactly none and has no p-value. A multinomial fit adds
        a column `outcome`.
    """
    require_fit(fits_of(fit)[0], "effect")
    level, exponentiate = confidence_level(level), flag(exponentiate, "exponentiate")
    problem = fit._estimate.problem
    compared = comparisons(fit._estimate, exposure, values, at)
    if taken := [
        name for name in compared.keys if name in COLUMNS + [OUTCOME] * len(problem.comparisons)
    ]:
        raise InputError(f"The result has its own column {taken[0]!r}. Rename that of the data.")
    keys, weights = compared.keys, compared.differences
    if (by_level := problem.kind.by_level) is not None:
        sets = range(len(problem.comparisons) or 1)
        weights = np.vstack([by_level.predictor_gradient(weights, k) for k in sets])
    if problem.comparisons:
        keys = pd.concat(
            [keys.assign(**{OUTCOME: c}) for c in problem.comparisons], ignore_index=True
        )
    found = np.array(list(_contrasts(fit, weights, level)))
    if exponentiate:
        with np.errstate(over="ignore"):
            found[:, [0, 2, 3]] = np.exp(found[:, [0, 2, 3]])
    frame = pd.concat([keys, pd.DataFrame(found, columns=COLUMNS)], axis=1)
    separated = [j for j, name in enumerate(fit.names) if name in fit.separation]
    frame.attrs = {
        "exposure": compared.exposure,
        "reference": compared.reference,
        "at": list(keys.columns[1:]),
        "is_curve": compared.is_curve,
        "separated": [fit.names[j] for j in separated if weights[:, j].any()],
        "level": level,
        "ratio": problem.kind.wording.ratio,
        "exponentiated": exponentiate,
        "methods": list(notes_for_table(fit)),
    }
    return frame


def _contrasts(fit: Fit | Pooled, weights: Floats, level: float) -> Iterator[list[float]]:
    """Multiples of one contrast, as along a straight line, share its profile."""
    known: dict[tuple[str, ...], list[float]] = {}
    with progress_bar("Effects", len(weights)) as progress:
        for done, row in enumerate(weights):
            progress(done)
            if not row.any():
                yield [0, 0, 0, 0, np.nan]
                continue
            size = row[np.abs(row).argmax()]
            key = tuple(f"{weight + 0.0:.12g}" for weight in row / size)
            if key not in known:
                contrast = fit._inference.contrast(row / size, level, None)
                known[key] = [getattr(contrast, name) for name in COLUMNS]
            estimate, se, *limits, pvalue = known[key]
            lower, upper = (size * limit for limit in (limits if size > 0 else limits[::-1]))
            yield [size * estimate, abs(size) * se, lower, upper, pvalue]
