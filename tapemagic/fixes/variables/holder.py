"""A name or an attribute that holds a variable, with every place that mentions it."""

from __future__ import annotations

import ast
from functools import cached_property

from tapemagic.fixes import actions, calls
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.tapes import GRADIENT_METHODS
from tapemagic.fixes.variables.writes import Write, write_through
from tapemagic.source import names
from tapemagic.source.modules import callee_name

_OF_TENSORS_TOO = ("shape", "dtype", "numpy", "get_shape")
READERS = ("value", "read_value")
_WANT_VARIABLES = (*GRADIENT_METHODS, "apply_gradients", "apply", "minimize", "Checkpoint")


class Holder:
    def __init__(self, program: Program, mention: ast.expr) -> None:
        self._program = program
        self._mention = mention
        self.code = need(names.dotted(mention))
        self.last_name = self.code.rpartition(".")[2]

    @cached_property
    def _all(self) -> list[ast.expr]:
        program, at = self._program, self._mention
        if isinstance(at, ast.Name):
            return list(program.mentions(at.id, at))
        found = [each for each in program.nodes(ast.Attribute, at) if each.attr == self.last_name]
        own = program.class_of(at)
        mine = (each for each in found if own is None or program.class_of(each) in (own, None))
        return sorted((each for each in mine if not program.qualified(each)), key=program.position)

    @cached_property
    def binding(self) -> ast.Assign | None:
        """The one statement that gives it its variable."""
        program = self._program
        stores = [each for each in self._all if isinstance(getattr(each, "ctx", None), ast.Store)]
        stores = [each for each in stores if not _is_result_of_write(program.parent(each), self.code)]
        if isinstance(self._mention, ast.Name) and len(stores) > 1:
            near = [each for each in stores if program.module_of(each) is program.module_of(self._mention)]
            stores = near or stores[-1:]
        match [program.parent(each) for each in stores]:
            case [ast.Assign(targets=[_]) as statement]:
                return statement
        return None

    @cached_property
    def mentions(self) -> list[ast.expr]:
        """But for its binding, and for code that had finished by then."""
        binding = self.binding
        if binding is None:
            return self._all
        return [
            each
            for each in self._all
            if each not in binding.targets and self._program.is_current(each, binding)
        ]

    @cached_property
    def writes(self) -> list[Write]:
        return list(filter(None, (write_through(self._program, each) for each in self.mentions)))

    @property
    def reads(self) -> list[ast.expr]:
        written = [each.variable for each in self.writes]
        return [each for each in self.mentions if each not in written and names.is_read(each)]

    @property
    def is_kept_by_reference(self) -> bool:
        """Whether a list collects it, which shows a variable's last value and a tensor's own."""
        parents = map(self._program.parent, self.reads)
        return any(isinstance(each, ast.Call) and callee_name(each) == "append" for each in parents)

    def wants_value(self, mention: ast.expr) -> bool:
        """Whether a tensor would do there."""
        program, parent = self._program, self._program.parent(mention)
        if isinstance(parent, ast.Attribute):
            return parent.attr in (*_OF_TENSORS_TOO, *READERS)
        for call in (each for each in program.around(mention) if isinstance(each, ast.Call)):
            is_target = bool(call.args) and program.holds(call.args[0], mention)
            if callee_name(call) in _WANT_VARIABLES and not (
                is_target and callee_name(call) in GRADIENT_METHODS
            ):
                return False
        function = calls.callee(program, parent) if isinstance(parent, ast.Call) else None
        return function is None or not actions.updates_weights(program, function)


def _is_result_of_write(statement: ast.AST, code: str) -> bool:
    """As in `out = out[i].assign(value)`, which leaves the name its variable."""
    call = statement.value if isinstance(statement, ast.Assign) else None
    is_write = isinstance(call, ast.Call) and callee_name(call).startswith("assign")
    return (
        is_write
        and isinstance(call, ast.Call)
        and code in {names.root(each) for each in names.read(call.func)}
    )
