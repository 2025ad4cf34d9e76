"""Maps the code that AutoGraph generates back to the user's own, down to the expression."""

from __future__ import annotations

import ast
import linecache
from collections import Counter
from typing import NamedTuple

from tapemagic.source.modules import Located, Module, Modules, callee_name
from tapemagic.tf.internals import autograph, frames
from tapemagic.trace import Line

_KEPT_AS_WRITTEN = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.AugAssign)
_ADDED_NAMES = ("dict", "tuple")  # they gather a call's arguments


class Origin(NamedTuple):
    line: Line
    is_call: bool


class GeneratedFile:
    def __init__(self, filename: str) -> None:
        self._filename = filename
        origins = {at: origin for (file, at), origin in frames.source_map().items() if file == filename}
        start = min((number for _, number, _ in origins.values()), default=0)
        self._lines = {
            at: Line(file, autograph.unjoined(file, start, number), function)
            for at, (file, number, function) in origins.items()
        }
        self._module: Module | None = None

    def line_behind(self, number: int) -> Line | None:
        """A line that AutoGraph added counts as the one before it."""
        known = [each for each in self._lines if each <= number] or [*self._lines][:1]
        return self._lines[max(known)] if known else None

    def origin(self, running: Line, modules: Modules) -> Origin:
        """The source map has no columns, so the expression is found by what it is made of."""
        line = self.line_behind(running.number) or running
        self._module = self._module or Module(self._filename, "".join(linecache.getlines(self._filename)))
        node, module = self._module.node_at(running), modules[line.filename]
        is_call = _is_converted_call(node)
        written, generated = module.statement_at(line.number), self._module.statement_at(running.number)
        if node is None or not (written and generated) or not (is_call or isinstance(node, _KEPT_AS_WRITTEN)):
            return Origin(line, is_call)
        rivals = [each for each in _alike(generated, node) if not is_call or _is_converted_call(each)]
        matches = _alike(written, node)[rivals.index(node) :]
        if not matches:  # statements may share a line
            around = _alike(module.scope_of(written), node)
            matches = [each for each in around if each.lineno == line.number]
        span = module.line_of(matches[0]) if matches else line
        return Origin(Line(line.filename, span.number, line.function, span.span), is_call)


def _is_converted_call(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and callee_name(node) == frames.CONVERTED_CALL


def _alike(tree: ast.AST, model: Located) -> list[Located]:
    """In the order of the text."""
    wanted = _ingredients(model)
    found = [each for each in ast.walk(tree) if type(each) is type(model) and _ingredients(each) == wanted]
    return sorted(found, key=lambda each: (each.lineno, each.col_offset))


def _ingredients(expression: ast.AST) -> Counter[object]:
    """What the conversion keeps: names, numbers and arithmetic."""
    found: Counter[object] = Counter()
    for node in ast.walk(expression):
        if isinstance(node, ast.Name) and not (_is_autographs(node) or node.id in _ADDED_NAMES):
            found[node.id] += 1
        elif isinstance(node, ast.Attribute) and not _is_autographs(node.value):
            found[node.attr] += 1
        elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            found[node.value] += 1
        elif isinstance(node, ast.operator | ast.USub):
            found[type(node)] += 1
    return found


def _is_autographs(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and bool(frames.GENERATED_NAMES.fullmatch(node.id))
