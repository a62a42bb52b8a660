"""Names for readers: `stage`, where the formula says `C(stage)`."""

import itertools
import re
from collections.abc import Mapping, Sequence, Set

from steadfit._base import InputError
from steadfit._base.types import Relabelling
from steadfit._data.formula.expressions import Expression, plain_name
from steadfit._data.frames.labels import level_name
from steadfit._models import Problem


class Labeller:
    """The user's labels, and readable defaults for the rest."""

    def __init__(self, labels: Relabelling = None) -> None:
        if not isinstance(labels, Mapping | None):
            raise InputError('labels must be a dict, as in {"bili": "Bilirubin, mg/dl"}.')
        self._given = {
            tuple(map(level_name, key)) if isinstance(key, tuple) else key: str(label)
            for key, label in (labels or {}).items()
        }

    def name(self, *keys: str) -> str:
        """The label of the first key that has one, or else the last key itself."""
        return next((self._given[key] for key in keys if key in self._given), keys[-1])

    def level(self, column: str, level: str) -> str:
        return self._given.get((column, level), level)

    def value(self, column: str, value: object) -> str:
        """A level's label, or a number with no more digits than a reader wants."""
        name = level_name(value)
        is_long = isinstance(value, float) and len(name) > 6 and 1e-3 < abs(value) < 1e4
        return self._given.get((column, name), f"{value:.4g}" if is_long else name)

    def setting(self, values: Mapping[str, object]) -> str:
        """As in `sex = f, age = 50`."""
        return ", ".join(f"{self.name(key)} = {self.value(key, v)}" for key, v in values.items())

    def term(self, problem: Problem, term: str) -> str:
        if problem.encoder is None:
            return self.name(term)
        factors = (factor for factor, _ in problem.encoder.layout[term][0].parts)
        return self.name(term, " × ".join(self.factor(problem, f) for f in factors))

    def curve(self, problem: Problem, term: str) -> str:
        """For a key of `curves`."""
        is_polynomial = len(curves(problem)[term]) > 1
        return self.term(problem, term) + " (polynomial)" * is_polynomial

    def where(self, problem: Problem, term: str) -> str:
        """As in ` (at sex = f)`: what the term's interactions hold fixed. Empty without any."""
        if (encoder := problem.encoder) is None:
            return ""
        return self.held(problem, encoder.terms[term].factors)

    def held(self, problem: Problem, own: Set[str], free: Sequence[Expression] = ()) -> str:
        """The same for the product of these factors, while the `free` ones vary."""
        encoder = problem.encoder
        assert encoder is not None
        larger = (label for label, other in encoder.terms.items() if other.factors > own)
        parts = (part for label in larger for part in encoder.layout[label][0].parts)
        held = dict.fromkeys(f for f, _ in parts if f.label not in own and f not in free)
        return f" (at {', '.join(self._origin(problem, f) for f in held)})" if held else ""

    def levels(self, problem: Problem, term: str, levels: tuple[str, ...]) -> list[str]:
        if problem.encoder is None:
            return [self.level(term, level) for level in levels]
        ((factor, _),) = problem.encoder.layout[term][0].parts
        return [self.level(plain_name(factor), level) for level in levels]

    def coefficients(self, problem: Problem, term: str) -> list[str]:
        """A label for each of the term's columns that can be read on its own."""
        if problem.encoder is None:
            return [self.name(term)]
        defaults: list[str] = []
        for block in problem.encoder.layout[term]:
            parts = [[self._part(f, name) for name in coding.names] for f, coding in block.parts]
            defaults += (" × ".join(p[::-1]) for p in itertools.product(*parts[::-1]))
        names = (problem.columns[j] for j in problem.term_columns[term])
        return list(map(self.name, names, defaults))

    def comparison(self, name: str, parts: tuple[str, ...]) -> str:
        """As in `arm: active vs placebo`, from an entry of `comparisons`."""
        column, *levels = parts
        versus = " vs ".join(self.level(column, level) for level in reversed(levels))
        return self.name(name, self.name(column) + f": {versus}" * bool(levels))

    def coefficient(self, problem: Problem, name: str) -> str:
        column = problem.names.index(name)
        terms = (term for term, columns in problem.terms.items() if column in columns)
        return next((self.comparison(name, comparisons(problem, t)[name]) for t in terms), name)

    def factor(self, problem: Problem, factor: Expression) -> str:
        if not is_basis(problem, factor):
            return self._expression(factor)
        form = "polynomial" if factor.label.startswith("poly") else "spline"
        return self.name(factor.label, f"{self.name(factor.variables[0])} ({form})")

    def _expression(self, factor: Expression) -> str:
        """A column's label also takes its place inside the likes of log(x)."""
        text = plain_name(factor)
        if text in factor.variables:
            return self.name(factor.label, text)
        if labelled := [re.escape(column) for column in factor.variables if column in self._given]:
            name = "|".join(sorted(labelled, key=len, reverse=True))
            pattern = rf"""(?<![\w.'"])`?({name})`?(?![\w('"])"""
            text = re.sub(pattern, lambda found: self._given[found[1]], text)
        return self._given.get(factor.label, self._given.get(plain_name(factor), text))

    def _origin(self, problem: Problem, expression: Expression) -> str:
        """Where all of a factor's columns are 0."""
        assert problem.encoder is not None
        factor, name = problem.encoder.factor_of(expression), self._expression(expression)
        if is_basis(problem, expression):
            column = expression.variables[0]
            if (origin := problem.encoder.origin_of(expression)) is None:
                return f"the origin of {self.factor(problem, expression)}"
            return self.setting({column: origin})
        if factor.levels is None:
            return f"{name} = {self.level(plain_name(expression), '0')}"
        coding = factor.reduced or factor.full
        others = [level for k, level in enumerate(factor.levels) if k not in coding.picks]
        if coding.contrasts is not None or not others:
            return f"the origin of the contrasts of {name}"
        return f"{name} = {self.level(plain_name(expression), level_name(others[0]))}"

    def _part(self, factor: Expression, name: str) -> str:
        label, field = self._expression(factor), name[len(factor.label) + 1 : -1]
        return (
            f"{label}: {self.level(plain_name(factor), field.removeprefix('T.'))}"
            if field
            else label
        )


def comparisons(problem: Problem, term: str) -> dict[str, tuple[str, ...]]:
    """What each coefficient compares: a factor's column, reference and level, or just a label."""
    names = [problem.names[j] for j in problem.terms[term]]
    levels = problem.encoder.levels(term) if problem.encoder else None
    parts: list[tuple[str, ...]]
    if levels is None:
        parts = [(label,) for label in Labeller().coefficients(problem, term)]
    else:
        others = list(levels.labels)
        column, reference = Labeller().term(problem, term), others.pop(levels.columns.index(None))
        parts = [(column, reference, level) for level in others]
    if headings := problem.comparisons:
        parts = [(f"{heading}, {first}", *rest) for heading in headings for first, *rest in parts]
    return dict(zip(names, parts, strict=True))


def curves(problem: Problem) -> dict[str, tuple[str, ...]]:
    """The terms whose coefficients mean nothing singly, each with all the terms of its curve."""
    if (encoder := problem.encoder) is None:
        return {}
    found: dict[str, tuple[str, ...]] = {}
    for term in encoder.parsed.terms:
        if any(is_basis(problem, factor) for factor in term.factors):
            found[term.label] = (term.label,)
        elif term.variables == {column := term.label.strip("`")}:
            power = re.compile(rf"I\(`?{re.escape(column)}`? *\*\* *\d+\)")
            if powers := tuple(filter(power.fullmatch, encoder.terms_of(column))):
                found |= dict.fromkeys((term.label, *powers), (term.label, *powers))
    return found


def is_basis(problem: Problem, expression: Expression) -> bool:
    assert problem.encoder is not None
    factor = problem.encoder.factor_of(expression)
    return factor.levels is None and len(factor.full.names) > 1 == len(expression.variables)


def count_heading(problem: Problem) -> str:
    if not problem.shows_events:
        return "N"
    return problem.kind.wording.counts if problem.rows.start is None else "Events/rows"
