"""Translates one expression of a formula into calls on an `evaluation.Scope`."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from steadfit._base import InputError
from steadfit._data.frames.frame import unknown_column

from .functions import ADVICE, CONSTANTS, FUNCTIONS, MODULES
from .quoting import Quoting

_CATEGORICAL = re.compile(r"C\(([^,]*)\)")
_LOGIC = "Join conditions with & and |, each in brackets: (a == 1) & (b > 2)."
_ON_MISSING = ("isna", "isnull", "isnan", "notna", "notnull", "fillna", "ffill", "nan_to_num")


@dataclass(frozen=True)
class Expression:
    label: str
    variables: tuple[str, ...]
    # Python over the scope `_`, a saved model's function of it, or None for a bare column.
    code: str | Callable[[Any], Any] | None
    uses_methods: bool = False  # Methods and NumPy functions might look across rows.


def plain_name(factor: Expression) -> str:
    """Without the `C()` and the contrasts that only tell the formula how to code it."""
    if len(factor.variables) == 1:
        column = re.escape(factor.variables[0])
        if re.fullmatch(rf"`?{column}`?|C\(`?{column}`?(,.*)?\)", factor.label):
            return factor.variables[0]
    wrapped = _CATEGORICAL.fullmatch(factor.label)
    return wrapped[1] if wrapped else factor.label


def translate(node: ast.expr, label: str, quoting: Quoting) -> Expression:
    translator = _Translator(label, quoting)
    if (name := translator.column_name(node)) is not None:
        return Expression(label, (name,), None)
    code = ast.unparse(translator.visit(node))
    return Expression(label, tuple(translator.variables), code, translator.uses_methods)


def _on_scope(method: str, *arguments: Any) -> ast.Call:
    nodes = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Attribute(ast.Name("_", ast.Load()), method, ast.Load()), nodes, [])


class _Translator(ast.NodeTransformer):
    def __init__(self, label: str, quoting: Quoting) -> None:
        self.label = label
        self.quoting = quoting
        self.variables: dict[str, None] = {}
        self.uses_methods = False
        self.calls = 0

    def column_name(self, node: ast.expr) -> str | None:
        """The column that this node names, if it is just a name."""
        match node:
            case ast.Name(id=word) if word not in self.quoting.strings:
                name = self.quoting.columns.get(word, word)
                if word in CONSTANTS and name not in self.quoting.known:
                    return None
            case ast.Call(ast.Name(id="Q"), [ast.Name(id=word)], []) if (
                word in self.quoting.strings
            ):
                name = self.quoting.strings[word]
            case _:
                return None
        if name not in self.quoting.known:
            raise unknown_column(name, self.quoting.names)
        self.variables[name] = None
        return name

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.quoting.strings:
            return ast.Constant(self.quoting.strings[node.id])
        name = self.column_name(node)
        return node if name is None else _on_scope("operand", name)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        dotted = self.quoting.show(ast.unparse(node), "label")
        if node.attr in _ON_MISSING:
            raise InputError(
                f"{self.label} would see no missing value, because incomplete rows are dropped "
                "first. Add it to the data as a column."
            )
        match node.value:
            case ast.Name(id=word) if word in MODULES:
                self.uses_methods |= word == "np"
                return node
            case ast.Name(id=word) if word not in self.quoting.known | {*self.quoting.columns}:
                raise unknown_column(dotted, self.quoting.names)
        self.uses_methods = True
        name = self.column_name(node.value)
        owner = self.visit(node.value) if name is None else _on_scope("series", name)
        return ast.Attribute(owner, self.quoting.show(node.attr, "label"), ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (name := self.column_name(node)) is not None:
            return _on_scope("operand", name)
        match node:
            case ast.Call(ast.Attribute(ast.Name(id="np"), "isin"), [tested, values], []) | (
                ast.Call(ast.Attribute(tested, "isin"), [values], [])
            ):
                return _on_scope("among", *self._compared(tested), self.visit(values))
        called = self.quoting.show(ast.unparse(node.func), "label")
        if called in ADVICE or (isinstance(node.func, ast.Name) and called not in FUNCTIONS):
            known = ", ".join(f for f in FUNCTIONS if f not in MODULES + CONSTANTS)
            advice = ADVICE.get(called, f"A formula can call np.* and {known}.")
            raise InputError(f"The formula cannot use {called}() in {self.label}. {advice}")
        if called == "rcs" and len(node.args) == 2:  # A second argument is taken for a size.
            node.keywords.append(ast.keyword("knots", node.args.pop()))
        function = node.func if isinstance(node.func, ast.Name) else self.visit(node.func)
        arguments = [
            self._stored(argument) if called == "C" and i == 0 else self.visit(argument)
            for i, argument in enumerate(node.args)
        ]
        self.calls += 1
        call = _on_scope("call", self.calls, function, *arguments)
        call.keywords = [
            ast.keyword(k.arg and self.quoting.show(k.arg, "label"), self.visit(k.value))
            for k in node.keywords
        ]
        return call

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if len(node.ops) > 1:
            raise InputError(f"{self.label} chains comparisons. {_LOGIC}")
        left, operator, right = node.left, node.ops[0], node.comparators[0]
        test: ast.expr
        if isinstance(operator, ast.Eq | ast.NotEq) and self._is_literal(left):
            left, right = right, left
        if isinstance(operator, ast.Eq | ast.NotEq) and self._is_literal(right):
            test = _on_scope("among", *self._compared(left), ast.List([self.visit(right)]))
        elif isinstance(operator, ast.In | ast.NotIn):
            test = _on_scope("among", *self._compared(left), self.visit(right))
        else:
            sides = [_on_scope("comparable", *self._compared(side)) for side in (left, right)]
            return ast.Compare(sides[0], [operator], [sides[1]])
        negated = isinstance(operator, ast.NotEq | ast.NotIn)
        return ast.UnaryOp(ast.Invert(), test) if negated else test

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if isinstance(node.op, ast.BitXor):
            raise InputError(f"{self.label} uses ^. Write a power with **, as in I(x ** 2).")
        logical = isinstance(node.op, ast.BitAnd | ast.BitOr)
        if logical and (self._is_literal(node.left) or self._is_literal(node.right)):
            raise InputError(f"In {self.label}, & or | binds before the comparison. {_LOGIC}")
        method = "truth" if logical else "number"
        left, right = (_on_scope(method, self.visit(side)) for side in (node.left, node.right))
        return ast.BinOp(left, node.op, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Not | ast.Invert):
            return ast.UnaryOp(ast.Invert(), _on_scope("truth", operand))
        return ast.UnaryOp(node.op, _on_scope("number", operand))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.uses_methods = True
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        raise InputError(f"{self.label} uses 'and' or 'or'. {_LOGIC}")

    def _stored(self, node: ast.expr) -> ast.expr:
        """A bare column in its stored form, or else the expression's value."""
        name = self.column_name(node)
        value: ast.expr = self.visit(node) if name is None else _on_scope("stored", name)
        return value

    def _compared(self, node: ast.expr) -> tuple[str, ast.expr]:
        name = self.column_name(node)
        subject = self.quoting.show(ast.unparse(node), "label")
        return subject if name is None else f"Column {name!r}", self._stored(node)

    def _is_literal(self, node: ast.expr) -> bool:
        if isinstance(node, ast.UnaryOp):
            return self._is_literal(node.operand)
        is_string = isinstance(node, ast.Name) and node.id in self.quoting.strings
        return is_string or isinstance(node, ast.Constant)
