"""The errors that steadfit raises."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""

    __module__ = "steadfit"
    _dependent: tuple[int, ...] = ()  # if that is the cause: the last is a combination of the rest
    _is_biased = False  # whether the cause is that the groups would bias the estimate


class SeparationError(ArithmeticError):
    """No finite maximum-likelihood estimate exists, and the fit was asked not to penalize."""

    __module__ = "steadfit"


class ConvergenceError(ArithmeticError):
    """The solver failed. A fit that is returned has always converged."""

    __module__ = "steadfit"


def too_large_to_be_dense(rows: int, columns: int) -> InputError:
    """For whatever has no sparse form. The core raises it too."""
    return InputError(
        f"This needs {rows:,} rows by {columns:,} columns as a dense matrix, which would take over "
        "4 GB. Use fewer rows, or put the factor with most levels in strata()."
    )
