"""The condition that marks a competing event, read as one more part of the outcome."""

import ast
from dataclasses import replace
from functools import lru_cache

from steadfit._base import InputError

from .expressions import Expression, translate
from .parsing import Parsed, parse
from .quoting import Quoting


@lru_cache(maxsize=64)
def parse_with_competing(
    formula: str, condition: str, names: tuple[str, ...], reserved: frozenset[str]
) -> Parsed:
    competing = _expression(condition, Quoting(names))
    parsed = parse(formula, names, True, reserved.union(competing.variables))
    return replace(parsed, outcome={**parsed.outcome, "competing": competing})


def _expression(text: str, quoting: Quoting) -> Expression:
    if text in quoting.known:
        return Expression(text, (text,), None)
    try:
        node = ast.parse(quoting.hide(text).strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise InputError(
            f'competing={text!r} cannot be read. Pass a condition such as "status == 2", with '
            "names that have spaces or symbols between backticks."
        ) from None
    return translate(node, text.strip(), quoting)
