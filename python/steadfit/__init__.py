"""Regression inference that stays right where the textbook fit breaks."""

from ._errors import ConvergenceError, InputError, SeparationError

__all__ = ["ConvergenceError", "InputError", "SeparationError"]
