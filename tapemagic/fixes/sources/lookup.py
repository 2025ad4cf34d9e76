"""The user's expression for a source, and where it was made."""

from __future__ import annotations

import ast

from tapemagic.fixes import actions
from tapemagic.fixes.program import Program
from tapemagic.fixes.recording.repeats import history
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names
from tapemagic.trace import Trace


def assigned(program: Program, name: ast.expr) -> ast.expr | None:
    """What the last statement to bind the name gave it, if that statement always runs."""
    if not (code := names.dotted(name)):
        return None
    earlier = history(program, program.statement_of(name))
    if (
        "." not in code
        and program.owner(code, name) is None
        and not isinstance(program.scope_of(name), ast.Module)
    ):
        earlier = [each for module in program.neighbours(name) for each in module.tree.body]
    while earlier:
        each = earlier.pop()
        if code not in names.written(each):
            continue
        if isinstance(each, ast.With):
            earlier += each.body
        elif isinstance(each, ast.Assign):
            target, value = each.targets[0], each.value
            pairs = zip(getattr(target, "elts", [target]), getattr(value, "elts", ()), strict=False)
            return (
                value
                if names.same(target, name)
                else next((b for a, b in pairs if names.same(a, name)), None)
            )
        elif code in names.bound(each) or not actions.updates_weights(program, each):
            return None
    return None


def leaves(program: Program, nest: ast.expr) -> list[ast.expr]:
    """The items of a list that is written out, there or where its name was bound."""
    value = assigned(program, nest) or nest
    if isinstance(value, ast.List | ast.Tuple):
        return [leaf for each in value.elts for leaf in leaves(program, each)]
    return [nest]


def expression(program: Program, tape: Tape, trace: Trace, position: int) -> ast.expr | None:
    """None for one that the call takes from a list that it does not spell out."""
    items = leaves(program, tape.sources)
    if len(items) == len(trace.sources):
        return items[position]
    parts = (each for each in names.inside(*items) if isinstance(each, ast.expr))
    return next((each for each in parts if ast.unparse(each) == trace.sources[position].name), None)
