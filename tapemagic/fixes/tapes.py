"""A tape as the user wrote it: its `with` block, its construction, and a call of one of its methods."""

from __future__ import annotations

import ast
from functools import cached_property

from tapemagic.fixes import actions
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import need
from tapemagic.source import names
from tapemagic.source.modules import argument
from tapemagic.trace import Line

GRADIENT_METHODS = ("gradient", "jacobian", "batch_jacobian")


class Tape:
    def __init__(self, draft: Draft, line: Line, methods: tuple[str, ...] = GRADIENT_METHODS) -> None:
        self._draft = draft
        self._program = program = draft.program
        self.call = need(program.modules[line.filename].call_at(line, *methods))
        self._receiver: ast.expr = need(getattr(self.call.func, "value", None))

    @property
    def target(self) -> ast.expr:
        return need(argument(self.call, 0, "target"))

    @property
    def sources(self) -> ast.expr:
        return need(argument(self.call, 1, "sources", "source"))

    @cached_property
    def blocks(self) -> list[ast.With]:
        """Those that open it, in order. A tape that was passed around is known if it is the only one."""
        program = self._program
        every = sorted(program.nodes(ast.With, self.call), key=program.position)
        own = [
            each
            for each in every
            if program.scope_of(each) is program.scope_of(self.call)
            and program.position(each) < program.position(self.call)
            and self._item_of(each)
        ]
        if not own:
            own = [each for each in every if _makes_a_tape(each)]
            need(len(own) == 1 and len(own[0].items) == 1)
        renewals = [at for at, each in enumerate(own) if _makes_a_tape(each)]
        if len(own) > 1 and renewals:  # the last must be the one that ran
            need(program.holder_in(program.block_of(self.outermost(own[-1])), self.call))
        return own[max(renewals, default=0) :]

    @property
    def block(self) -> ast.With:
        return self.blocks[-1]

    @property
    def item(self) -> ast.withitem:
        return self._item_of(self.blocks[0]) or self.blocks[0].items[0]

    @property
    def name(self) -> str:
        """As its block knows it."""
        return ast.unparse(self.item.optional_vars or self.item.context_expr)

    @property
    def is_at_home(self) -> bool:
        """Whether the call is in the same function as the block, so that they share their names."""
        return self._program.scope_of(self.block) is self._program.scope_of(self.call)

    @cached_property
    def constructor(self) -> ast.Call:
        made = [self.item.context_expr]
        if not actions.makes_tape(made[0]):
            assignments = sorted(self._program.nodes(ast.Assign, self.call), key=self._program.position)
            made = [each.value for each in assignments if names.same(each.targets[0], made[0])]
        last = need(made)[-1]
        return need(last if isinstance(last, ast.Call) and actions.makes_tape(last) else None)

    def make_persistent(self) -> None:
        given = argument(self.constructor, 0, "persistent")
        if getattr(given, "value", None) is not True:
            self._draft.set_argument(self.constructor, "persistent", "True", position=0)

    def calls_in(self, *nodes: ast.AST, methods: tuple[str, ...] = GRADIENT_METHODS) -> list[ast.Call]:
        return [
            each
            for each in names.inside(*nodes)
            if isinstance(each, ast.Call)
            and names.dotted(each.func) in [f"{self.name}.{one}" for one in methods]
        ]

    def is_watch(self, statement: ast.stmt) -> bool:
        return getattr(statement, "value", None) in self.calls_in(statement, methods=("watch",))

    def outermost(self, block: ast.With) -> ast.With:
        """The block, or the `with` blocks that end where it ends."""
        while isinstance(outer := self._program.parent(block), ast.With) and outer.body[-1] is block:
            block = outer
        return block

    def _item_of(self, block: ast.With) -> ast.withitem | None:
        named = (
            each
            for each in block.items
            if names.same(each.optional_vars or each.context_expr, self._receiver)
        )
        return next(named, None)


def _makes_a_tape(block: ast.With) -> bool:
    return any(actions.makes_tape(each.context_expr) for each in block.items)
