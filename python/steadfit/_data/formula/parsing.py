"""From a formula's text to its outcome, terms, strata and offsets."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize

from steadfit._base import InputError
from steadfit._base.sizes import MAX_COLUMNS
from steadfit._data.frames.frame import unknown_column

from .expressions import Expression, translate
from .quoting import Quoting

_SPECIAL = re.compile(r"(strata|offset)\(")
_BRACKETED = re.compile(r"\([^|]*\)|\([^()]*\)")
_SURV = "Surv(time, event) or Surv(start, stop, event)"


@dataclass(frozen=True)
class ParsedTerm:
    label: str
    source: str  # Text that parses to this term.
    factors: tuple[Expression, ...]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(name for factor in self.factors for name in factor.variables)


@dataclass(frozen=True)
class Parsed:
    outcome: dict[str, Expression]  # "y", and for survival "time" and perhaps "start".
    outcome_source: str
    adds_outcomes: bool  # As in a + b ~ x, which some packages read as two outcomes.
    intercept: bool
    terms: tuple[ParsedTerm, ...]
    # The factors whose levels have their own intercepts, each the combination of some variables.
    groupings: tuple[tuple[Expression, ...], ...]
    offsets: tuple[Expression, ...]
    special_sources: tuple[str, ...]
    absorbed: tuple[ParsedTerm, ...]  # The strata() that are terms of their own, as factors.
    bar_source: str  # The | and what follows it, if any.

    @property
    def strata(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(e for grouping in self.groupings for e in grouping))

    def with_terms(self, sources: list[str]) -> str:
        """The formula with only these terms. Groups and offsets stay."""
        sources = [*sources, *self.special_sources]
        right = " + ".join((sources or ["1"]) if self.intercept else ["0", *sources])
        return f"{self.outcome_source} ~ {right}{self.bar_source}"

    @property
    def group_labels(self) -> list[str]:
        return [" by ".join(part.label for part in grouping) for grouping in self.groupings]

    def defines_strata(self, column: str) -> bool:
        return any(column in expression.variables for expression in self.strata)

    def predictors(self, *, strata: bool = True) -> list[Expression]:
        factors = (factor for term in self.terms for factor in term.factors)
        return [*factors, *self.offsets, *(self.strata if strata else ())]

    def variables(self) -> list[str]:
        expressions = (*self.outcome.values(), *self.predictors())
        return list(dict.fromkeys(name for e in expressions for name in e.variables))


@lru_cache(maxsize=64)
def parse(formula: str, names: tuple[str, ...], survival: bool, reserved: frozenset[str]) -> Parsed:
    """Parse against these column names. `.` leaves out `reserved` and others with a role."""
    quoting = Quoting(names)
    left, right = _sides(" ".join(quoting.hide(formula).split()))
    right, bar = _split_at_bar(right)
    terms, specials, absorbed = [], [], []
    strata: list[Expression] = []
    offsets: list[Expression] = []
    with _syntax_errors(formula, quoting):
        outcome = _outcome(left, survival, quoting)
        crossed = [] if bar is None else _groupings(bar, quoting)
        roles = (*outcome.values(), *(e for grouping in crossed for e in grouping))
        taken = reserved.union(*(e.variables for e in roles))
        products = _expand(right, taken, quoting)
        for codes in filter(None, products):
            for code in filter(_SPECIAL.match, codes):
                if code.startswith("strata"):
                    strata += _special_arguments(code, quoting)
                elif len(codes) == 1:
                    offsets += _special_arguments(code, quoting)
                else:
                    raise InputError(
                        "offset() cannot be part of an interaction. Multiply inside it, as in "
                        "offset(a * b)."
                    )
                specials.append(quoting.show(code, "formula"))
            if not all(map(_SPECIAL.match, codes)):
                terms.append(_term(codes, quoting))
            elif codes[0].startswith("strata"):
                absorbed.append(_term(codes, quoting))
    if any(term.factors[0].label == outcome["y"].label for term in terms if len(term.factors) == 1):
        raise InputError(f"{outcome['y'].label} is the outcome. Remove it from the right of the ~.")
    groupings = [tuple(dict.fromkeys(strata))] * bool(strata) + crossed
    return Parsed(
        outcome,
        quoting.show(left, "formula"),
        len(outcome["y"].variables) > 1 and _is_sum(left),
        survival or bool(groupings) or () in products,
        tuple(terms),
        tuple({frozenset(grouping): grouping for grouping in groupings}.values()),
        tuple(offsets),
        tuple(dict.fromkeys(specials)),
        tuple(absorbed),
        "" if bar is None else f" | {quoting.show(bar, 'formula')}",
    )


def too_wide(subject: str) -> InputError:
    return InputError(
        f"{subject} needs more than the limit of {MAX_COLUMNS:,} columns. Use fewer terms, "
        "interactions or levels."
    )


@contextmanager
def _syntax_errors(formula: str, quoting: Quoting) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error).split("\n")[0]
        raise InputError(
            f"The formula {formula!r} cannot be read: {quoting.show(reason, 'typed').rstrip('.')}. "
            "Join terms with +, put arithmetic and comparisons in I(...), and put names that "
            "have spaces or symbols between backticks."
        ) from error


def _sides(formula: str) -> tuple[str, str]:
    for tilde in re.finditer("~", formula):
        left, right = formula[: tilde.start()].strip(), formula[tilde.end() :].strip()
        if left and right and sum(map(left.count, "([{")) <= sum(map(left.count, ")]}")):
            return left, right
    raise InputError('The formula needs an outcome, a ~ and terms, as in "y ~ x" or "y ~ 1".')


def _split_at_bar(right: str) -> tuple[str, str | None]:
    """The terms, and the groups that follow a | outside any brackets."""
    for bar in re.finditer(r"\|", right):
        terms, groups = right[: bar.start()].strip(), right[bar.end() :].strip()
        if sum(map(terms.count, "([{")) > sum(map(terms.count, ")]}")):
            continue
        if not terms or not groups or re.search(r"[|~^]", _BRACKETED.sub("", groups)):
            raise _bar_error()
        return terms, groups
    return right, None


def _groupings(code: str, quoting: Quoting) -> list[tuple[Expression, ...]]:
    if "." in list(tokenize(code)):
        raise _bar_error()
    groupings = []
    for codes in filter(None, _expand(code, frozenset(), quoting)):
        grouping: list[Expression] = []
        for part in codes:
            node = ast.parse(part, mode="eval").body
            if part.startswith("offset(") or isinstance(node, ast.Subscript):
                raise _bar_error()
            if _SPECIAL.match(part):
                grouping += _special_arguments(part, quoting)
            else:
                grouping.append(translate(node, quoting.show(part, "label"), quoting))
        groupings.append(tuple(dict.fromkeys(grouping)))
    if not groupings:
        raise _bar_error()
    return groupings


def _bar_error() -> InputError:
    return InputError(
        "One | parts the terms from the groups to absorb, as in y ~ x | firm + region:year, where "
        "region:year has a group for each combination. Offsets and slopes for each group, as in "
        "x:C(firm), are terms. For either of two conditions write I((a == 1) | (b == 1))."
    )


def _outcome(code: str, survival: bool, quoting: Quoting) -> dict[str, Expression]:
    match ast.parse(code, mode="eval").body:
        case ast.Call(ast.Name(id="Surv"), args, keywords) if survival:
            order = ["start", "time", "time2", "stop", "event"]
            named = {quoting.show(k.arg or "", "label"): k.value for k in keywords}
            nodes = [*args, *(named[key] for key in order if key in named)]
            if len(nodes) not in (2, 3) or named.keys() - order:
                raise InputError(f"Write the outcome as {_SURV}.")
        case _ if survival:
            raise InputError(f"The outcome of a survival model must be {_SURV}.")
        case ast.Set([node]) | node:
            nodes = [node]
    labels = [quoting.show(ast.get_source_segment(code, node) or "", "typed") for node in nodes]
    roles = ("start", "time", "y")[-len(nodes) :]
    return {
        role: translate(node, label, quoting)
        for role, node, label in zip(roles, nodes, labels, strict=True)
    }


def _is_sum(code: str) -> bool:
    node = ast.parse(code, mode="eval").body
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)


def _expand(code: str, taken: frozenset[str], quoting: Quoting) -> list[tuple[str, ...]]:
    """Each term as the code of its factors, lowest order first. The intercept has none."""
    tokens = list(tokenize(code))
    for token in tokens:
        word = token.token
        if _SPECIAL.match(word):
            taken = taken.union(*(e.variables for e in _special_arguments(word, quoting)))
        elif token.kind is token.Kind.NAME:  # Also those that `-` removes.
            name = quoting.show(word, "label")
            if name not in quoting.known:
                raise unknown_column(name, quoting.names)
    free = [name for name in quoting.names if name not in taken] if "." in tokens else []
    context = {"__formulaic_variables_available__": [quoting.column_token(name) for name in free]}
    parser = DefaultFormulaParser(
        _BoundedOperators(), feature_flags=DefaultFormulaParser.FeatureFlags.NONE
    )
    terms: Any = parser.get_terms(code, context=context).root
    if len(terms) > MAX_COLUMNS + 1:
        raise too_wide("The formula")
    products = [tuple(factor.expr for factor in term.factors if factor != "1") for term in terms]
    if any(_SPECIAL.match(token.token) and _is_removed(token.token, products) for token in tokens):
        raise InputError(
            "strata() and offset() cannot follow a -. Delete the term to leave it out, or write "
            "+ offset(-x) to subtract x."
        )
    return sorted(dict.fromkeys(products), key=len)


def _is_removed(code: str, products: list[tuple[str, ...]]) -> bool:
    tidy = ast.unparse(ast.parse(code, mode="eval"))
    return not any(tidy in codes for codes in products)


def _term(codes: tuple[str, ...], quoting: Quoting) -> ParsedTerm:
    factors, labels, sources = [], [], []
    for code in codes:
        node = ast.parse(code, mode="eval").body
        source = quoting.show(code, "formula")
        sources.append(source if isinstance(node, ast.Name | ast.Call) else f"{{{source}}}")
        labels.append(quoting.show(code, "label"))
        if isinstance(node, ast.Call) and _SPECIAL.match(code):
            factors += [_stratum_factor(argument, quoting) for argument in node.args]
        else:
            factors.append(translate(node, labels[-1], quoting))
    return ParsedTerm(":".join(labels), ":".join(sources), tuple(dict.fromkeys(factors)))


def _stratum_factor(node: ast.expr, quoting: Quoting) -> Expression:
    label = f"strata({quoting.show(ast.unparse(node), 'label')})"
    code = f"C({ast.unparse(node)})"
    return translate(ast.parse(code, mode="eval").body, label, quoting)


def _special_arguments(code: str, quoting: Quoting) -> list[Expression]:
    match ast.parse(code, mode="eval").body:
        case ast.Call(ast.Name(id=name), [_, *more] as args, []) if name == "strata" or not more:
            return [translate(a, quoting.show(ast.unparse(a), "label"), quoting) for a in args]
    raise InputError(f"Write {quoting.show(code, 'typed')} in the form strata(a, b) or offset(x).")


class _BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    """formulaic's operators, stopped before a product of sums grows without bound."""

    @property
    def operators(self) -> list[Any]:
        operators: list[Any] = super().operators
        for operator in operators:
            if operator.symbol in ("*", ":"):
                operator._to_terms = _bounded(operator._to_terms)
            elif operator.symbol in ("**", "^"):
                operator._to_terms = _power
        return operators


def _bounded(product: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def bounded(left: Any, right: Any) -> Any:
        if max(len(left), len(right)) > MAX_COLUMNS or len(left) * len(right) > 25 * MAX_COLUMNS:
            raise too_wide("The formula")
        return product(left, right)

    return bounded


def _power(terms: Any, exponent: Any) -> Any:
    text = "+".join(map(str, exponent))
    if len(terms) == 1 or not text.isdigit() or int(text) < 1:
        raise InputError(
            "In a formula, (a + b) ** 2 means interactions up to a whole order. For a power of a "
            "column, write I(x ** 2)."
        )
    cross = _bounded(lambda left, right: type(terms)(a * b for a in left for b in right))
    result = terms
    for _ in range(min(int(text), len(terms)) - 1):
        result = cross(result, terms)
    return result
