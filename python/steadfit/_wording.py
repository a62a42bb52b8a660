"""Pieces of messages."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher


def listing(values: Sequence[object], limit: int = 5) -> str:
    shown = ", ".join(_clipped(repr(value)) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _clipped(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def directions(separation: Mapping[str, int], limit: int = 20) -> str:
    """Coefficients without a finite estimate, each with the way that it goes."""
    ways = {1: "to +inf", -1: "to -inf", 0: "either way"}
    named = [f"{name} ({ways[sign]})" for name, sign in separation.items()]
    more = f" and {len(named) - limit:,} more" if len(named) > limit else ""
    return ", ".join(named[:limit]) + more


def nearest(name: str, known: Iterable[str]) -> list[str]:
    """The known names, those most like `name` first."""
    return sorted(known, key=lambda other: -SequenceMatcher(None, name, other).ratio())
