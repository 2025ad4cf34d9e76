"""Collects the changes of one fix, addressed by the nodes of the syntax tree."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tapemagic.fixes import layout
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.splices import Position, Splice, parses, spliced
from tapemagic.report import Safety
from tapemagic.source.modules import Located, Module, Modules
from tapemagic.trace import Line

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.ListComp, ast.Dict, ast.Constant)
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Attribute, ast.Await, ast.Starred)


@dataclass(frozen=True)
class Fix:
    splices: frozenset[Splice]
    safety: Safety
    new_names: frozenset[tuple[str, ast.AST]] = frozenset()  # each with the node that it is for
    caution: str | None = None  # what else it changes


FOLLOWS = Fix(frozenset(), "exact")  # for a fault that goes away with the others of its report


class Draft:
    """Change inner nodes before outer ones: `text` and a move carry the changes made so far.

    The nodes must come from earlier cells, or from the files of `lines` and their callers.
    """

    def __init__(self, modules: Modules, *lines: Line | None) -> None:
        self.program = Program(modules, lines)
        self.changes_values = False  # set by a rewrite that cannot be exact
        self.caution: str | None = None
        self._splices: set[Splice] = set()
        self._without_tf: set[Module] = set()
        self._new_names: dict[str, ast.AST] = {}

    def finish(self, safety: Safety = "exact") -> Fix:
        for module in self._without_tf:
            if any(each.filename == module.filename and "tf." in each.text for each in self._splices):
                first = next(each for each in module.tree.body if not _must_be_first(each))
                self.insert_before(first, "import tensorflow as tf", (-3,))
        safety = "review" if self.changes_values else safety
        return Fix(frozenset(need(self._splices)), safety, frozenset(self._new_names.items()), self.caution)

    def new_name(self, wanted: str, purpose: ast.AST) -> str:
        """One that the program does not have. Two fixes of a report never give it to different things."""
        name = self.program.fresh_name(wanted, purpose)
        need(self._new_names.setdefault(name, purpose) is purpose)
        return name

    def name(self, full_name: str, at: ast.AST) -> str:
        """How to write "tensorflow.stack" or "keras.losses" with what is imported at `at`."""
        return self.program.spelling(full_name, at)

    def tf(self, at: ast.AST) -> str:
        """Where TensorFlow is not imported and `tf` is free, the fix imports it."""
        if not self.program.can_spell("tensorflow", at) and self.program.fresh_name("tf", at) == "tf":
            self._without_tf.add(self.program.module_of(at))
            return "tf"
        return self.name("tensorflow", at)

    def text(self, node: Located) -> str:
        module, start, end = self._span(node)
        text = spliced(module, start, end, self._within(module, start, end))
        needs_brackets = isinstance(node, ast.expr) and "\n" in text and not parses(text, "eval")
        return f"({text})" if needs_brackets else text

    def operand(self, node: ast.expr) -> str:
        """Its text, in brackets if an operator or a dot next to it would split it."""
        return bracketed(self.text(node))

    def replace(self, node: Located | ast.arg, code: str) -> None:
        """Puts `code` in the node's place, in brackets where they are needed."""
        module, start, end = self._span(node)
        if isinstance(node, ast.expr) and self._binds_tightly(node, module, start, end):
            code = bracketed(code)
        self._splices -= self._within(module, start, end)
        self._add(Splice(module.filename, start, end, start[0], end[0], (), code))

    def set_arguments(self, call: ast.Call, changes: Mapping[int | str, str | None]) -> None:
        """Sets, adds or, for None, drops the arguments at these positions and keywords."""
        need(
            not any(isinstance(each, ast.Starred) for each in call.args),
            "the call passes its arguments with `*`",
        )
        need(all(each.arg for each in call.keywords), "the call's `**` may pass that keyword already")
        self.replace(call, layout.with_arguments(self.text(call), changes))

    def set_argument(self, call: ast.Call, keyword: str, code: str, position: int | None = None) -> None:
        """`position` is where the parameter stands, in case the call passes it without its keyword."""
        is_positional = position is not None and position < len(call.args)
        self.set_arguments(call, {position if position is not None and is_positional else keyword: code})

    def insert_before(self, statement: ast.stmt, code: str, order: Sequence[int] = ()) -> None:
        """`code` is one or more statements, with blocks indented by four spaces.

        Insertions at one place come in the order that they were made, after any with a negative `order`.
        """
        first = self._first_with_comments(statement)
        self._insert(statement, first, first, self._fitted(code, statement), order)

    def insert_after(
        self, statement: ast.stmt, code: str, order: Sequence[int] = (), apart: bool = False
    ) -> None:
        last = self._lines(statement)[-1]
        self._insert(statement, last + 1, last, "\n" * apart + self._fitted(code, statement), order)

    def delete(self, statement: ast.stmt) -> None:
        self._remove(statement, self._lines(statement)[0])

    def rewrite(self, statement: ast.stmt, code: str) -> None:
        """Puts statements in the place of one. A comment at the end of its line stays."""
        self.replace(statement, self._fitted(code, statement).lstrip())

    def copy(self, statements: Sequence[ast.stmt], anchor: ast.stmt, after: bool = False) -> None:
        """Repeats them before or after `anchor`, at its indentation."""
        for statement in statements:
            is_short = statement.lineno == statement.end_lineno  # so it may share its line
            text = (
                self.text(statement) if is_short else self._whole_lines(statement, self._lines(statement)[0])
            )
            self._place(statement, text, anchor, after)

    def move(self, statements: Sequence[ast.stmt], anchor: ast.stmt, after: bool = False) -> None:
        """They take the comments above them along, and keep their order."""
        for statement in statements:
            first = self._first_with_comments(statement)
            self._place(statement, self._whole_lines(statement, first), anchor, after)
            self._remove(statement, first)

    def unwrap(self, block: ast.With) -> None:
        """Its body takes its place."""
        first = block.items[-1].context_expr.end_lineno or 0
        need(first == block.lineno and block.body[0].lineno > first)
        body = layout.reindented(self._whole_lines(block, first + 1), self.indent_of(block))
        self._remove(block, first, body + "\n")

    def enclose(self, statements: Sequence[ast.stmt], header: str) -> None:
        """Makes a run of statements the body of a new block."""
        indent, first = self.indent_of(statements[0]), self._lines(statements[0])[0]
        inner_indent = indent + (self._unit(statements[0]) or "    ")
        body = layout.reindented(self._whole_lines(statements[-1], first), inner_indent)
        self._remove(statements[-1], first, f"{indent}{header}\n{body}\n")

    def indent_of(self, statement: ast.stmt) -> str:
        line = self.program.module_of(statement).text(statement.lineno)
        return line[: len(line) - len(line.lstrip())]

    def _whole_lines(self, statement: ast.stmt, first: int) -> str:
        module = self.program.module_of(statement)
        start, end = (first, 0), (self._lines(statement)[-1] + 1, 0)
        return spliced(module, start, end, self._within(module, start, end)).removesuffix("\n")

    def _place(self, statement: ast.stmt, text: str, anchor: ast.stmt, after: bool) -> None:
        text = layout.reindented(text, self.indent_of(anchor))
        line = self._lines(anchor)[-1] if after else self._first_with_comments(anchor)
        self._insert(anchor, line + after, line, text, (0, *self.program.position(statement)))

    def _insert(self, anchor: ast.stmt, at: int, beside: int, text: str, order: Sequence[int]) -> None:
        filename = self.program.module_of(anchor).filename
        # After a block's last line, what belongs to the block comes before what follows it.
        key = (-len(self.indent_of(anchor)), *(order or (1, len(self._splices))))
        self._add(Splice(filename, (at, 0), (at, 0), beside, beside, key, text + "\n"))

    def _remove(self, statement: ast.stmt, first: int, text: str = "") -> None:
        module, last = self.program.module_of(statement), self._lines(statement)[-1]
        self._splices -= self._within(module, (first, 0), (last + 1, 0))
        self._add(Splice(module.filename, (first, 0), (last + 1, 0), first, last, (), text))

    def _add(self, new: Splice) -> None:
        for each in self._splices - {new}:
            is_apart = each.filename != new.filename or each.end <= new.start or new.end <= each.start
            need(is_apart, "two parts of the edit would overlap")
        self._splices.add(new)

    def _within(self, module: Module, start: Position, end: Position) -> set[Splice]:
        """Lines that are inserted at either end lie outside."""
        return {
            each
            for each in self._splices
            if each.filename == module.filename and start <= each.start < end and start < each.end <= end
        }

    def _span(self, node: Located | ast.arg) -> tuple[Module, Position, Position]:
        module = self.program.module_of(node)
        start, end = (
            (number or 0, len(module.text(number or 0).encode()[:column].decode(errors="ignore")))
            for number, column in ((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))
        )
        if any(isinstance(each, ast.JoinedStr) for each in module.ancestors(node)):
            # Before Python 3.12, the columns inside an f-string can be wrong.
            need(spliced(module, start, end, ()) == ast.unparse(node))
        return module, start, end

    def _lines(self, statement: ast.stmt) -> range:
        """Refuses a statement that shares a line with another."""
        module, start, end = self._span(statement)
        before, after = module.text(start[0])[: start[1]], module.text(end[0])[end[1] :]
        is_elif = isinstance(statement, ast.If) and module.text(start[0]).lstrip().startswith("elif")
        need(
            not (before.strip() or is_elif) and after.lstrip("; \t")[:1] in ("", "#"),
            "a statement that must move shares its line with another",
        )
        first = min([start[0], *(each.lineno for each in getattr(statement, "decorator_list", ()))])
        return range(first, end[0] + 1)

    def _first_with_comments(self, statement: ast.stmt) -> int:
        module, first = self.program.module_of(statement), self._lines(statement)[0]
        block = self.program.block_of(statement)
        floor = (block[block.index(statement) - 1].end_lineno or 0) if statement is not block[0] else 1
        while first - 1 > floor:
            above = module.text(first - 1)
            is_comment = above.startswith(self.indent_of(statement) + "#") and "%%" not in above
            if not is_comment:
                break
            first -= 1
        return first

    def _fitted(self, code: str, anchor: ast.stmt) -> str:
        if "\n" in code:
            self._lines(anchor)
        return layout.reindented(code, self.indent_of(anchor), self._unit(anchor))

    def _unit(self, near: ast.stmt) -> str | None:
        """One level of indentation, as the file has it."""
        blocks = (getattr(each, "body", None) for each in self.program.module_of(near).tree.body)
        return next(filter(None, (self.indent_of(each[0]) for each in blocks if each)), None)

    def _binds_tightly(self, node: ast.expr, module: Module, start: Position, end: Position) -> bool:
        parent = self.program.parent(node)
        is_owner = node in (getattr(parent, "func", None), isinstance(parent, ast.Subscript) and parent.value)
        before, after = module.text(start[0])[: start[1]].rstrip(), module.text(end[0])[end[1] :].lstrip()
        return (isinstance(parent, _OPERATORS) or is_owner) and before[-1:] + after[:1] != "()"


def bracketed(code: str) -> str:
    """The expression, in brackets unless nothing can split it."""
    node = ast.parse(f"(\n{code}\n)", mode="eval").body
    is_wrapped = (node.lineno, node.col_offset) != (2, 0)
    return code if isinstance(node, _ATOMS) or is_wrapped else f"({code})"


def _must_be_first(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or getattr(statement, "module", None) == "__future__"
