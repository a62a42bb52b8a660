"""Pieces of error messages."""

from collections.abc import Sequence


def listing(values: Sequence[object], limit: int = 5) -> str:
    shown = ", ".join(_clipped(repr(value)) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _clipped(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."
