"""A printed result: a title, some facts, a table and notes, as text or as HTML."""

import math
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from steadfit._base import printable

# These HTML classes keep a notebook from reading dollar signs in names as mathematics.
NO_MATH = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Sheet:
    title: str
    facts: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # the first cell is a label, and the rest are numbers
    notes: Sequence[str]

    def text(self) -> str:
        rows = [self.header, *self.rows] if self.rows else []
        table = [list(map(printable, row)) for row in rows]
        widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
        lines = []
        for label, *cells in table:
            first = label + " " * (widths[0] - _width(label))
            rest = (" " * (w - _width(c)) + c for c, w in zip(cells, widths[1:], strict=True))
            lines.append("  ".join([first, *rest]).rstrip())
        notes = [textwrap.fill(printable(note), 92, break_on_hyphens=False) for note in self.notes]
        blocks = [list(map(printable, [self.title, *self.facts])), lines, notes]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            numbers = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells[1:])
            return f'<tr><th style="text-align: left">{escape(cells[0])}</th>{numbers}</tr>'

        heading = "<br>".join([f"<b>{escape(self.title)}</b>", *map(escape, self.facts)])
        body = "".join(row(cells, "td") for cells in self.rows)
        table = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        notes = "<br>".join(map(escape, self.notes))
        return f'<div class="{NO_MATH}"><p>{heading}</p>{table}<p>{notes}</p></div>'


def number(value: float, digits: int = 4) -> str:
    """`digits` significant figures, with whole numbers written out up to a million."""
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}".rstrip(".")


def ratio(log_ratio: float, digits: int = 4) -> str:
    """exp(log_ratio), even where that is beyond the range of a double."""
    if abs(log_ratio) < 700 or not math.isfinite(log_ratio):
        return number(math.exp(log_ratio), digits)
    exponent, fraction = divmod(log_ratio / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+d}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
